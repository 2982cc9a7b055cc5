"""A study over eye errors, as in Rentzeperis et al. (2006): its figures, its Table 1, and advice for a detector."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

from torch import Tensor

from torchface.evaluation import compare, median_notch
from torchface.report import figures
from torchface.report.comparison import MAX_PLOTTED, PAIRED_NOTE
from torchface.report.page import Block, Figure
from torchface.report.study import Claim, Study, best_of, check_lead, claims_table, mean_percent, ratio
from torchface.report.tables import MISSING, Table, level, percent, table_of

T = TypeVar("T")

SUBSPACE = ("eigenfaces", "eigenfaces_drop3", "fisherfaces", "laplacianfaces")
PAPER = (*SUBSPACE, "ebgm", "hmm", "mace")
"""The paper's seven curves, as method configs."""

BOX_LEVEL, FACES_LEVEL = 0.02, 0.04
"""The eye errors of the paper's Fig. 3 and Fig. 1."""


def papers_methods(study: Study) -> list[str]:
    """The names in a study that are forms of the paper's methods."""
    return [name for name, method in study.methods.items() if method in (*PAPER, "fisherfaces_textbook", "ebgm_2006")]


def over_levels(study: Study) -> list[Block]:
    """The curves, the best method for each range of eye error, and the paper's claims."""
    paper = papers_methods(study)
    newcomers = [name for name in study.methods if name not in paper]
    scopes = {"the paper's methods": paper, "all methods": paper + newcomers if newcomers else []}
    blocks: list[Block] = [*_faces(study), _curves(study), _best_by_range(study, scopes)]
    blocks += [_best_by_level(study, scope, names) for scope, names in scopes.items()]
    blocks += [_against_paper(study, name, paper) for name in newcomers if paper]
    if study.first.metrics["experiment"] == "registration2006":
        note = "On the splits and probes that the methods of a row share. Undecided: the sign test's p is 0.05 or more."
        blocks.append(claims_table(list(claims(study)), note))
    return [block for block in blocks if not isinstance(block, Table) or block.rows]


def advice(study: Study, detector_error: float) -> str:
    """The method to use with a detector, and the error to expect, interpolated between the two nearest levels."""
    detector = f"On {study.title}, for a detector with an RMS eye error of {level(detector_error)}"
    below = [eye_error for eye_error in study.levels if eye_error <= detector_error + 1e-9]
    above = [eye_error for eye_error in study.levels if eye_error >= detector_error - 1e-9]
    if not below or not above:
        measured = " to ".join(dict.fromkeys(map(level, (study.levels[0], study.levels[-1]))))
        return f"{detector}, there is no advice: the sweep measured {measured}. Add eye_error={detector_error:.3g}."
    low, high = below[-1], above[0]
    if not (names := study.jobs[low].keys() & study.jobs[high].keys()):
        return f"{detector}, there is no advice: no method finished at both {level(low)} and {level(high)}."
    weight = (detector_error - low) / (high - low or 1)

    def errors(some: Collection[str]) -> dict[str, Tensor]:
        ends = study.aligned({low, high}, some)
        return {name: ends[low][name].errors().lerp(ends[high][name].errors(), weight) for name in sorted(some)}

    best, expected = best_of(names, errors), {name: mean_percent(errors([name])[name]) for name in names}
    text = f"{detector}, use method={best} and expect {expected[best]}% of faces to be misnamed."
    if others := names - {best}:
        second = best_of(others, errors)
        if not compare(*errors([best, second]).values()).significant:
            text += f" These runs do not tell it apart from {second} ({expected[second]}%)."
    if (paper := names & set(papers_methods(study))) and best not in paper:
        rival = best_of(paper, errors)
        text += f" The best of the 2006 paper's methods is {rival}, at {expected[rival]}%."
    return text


def claims(study: Study) -> Iterator[Claim]:
    """The paper's claims, as far as the study has the methods and levels that they speak of."""

    def has(eye_error: float, names: Collection[str]) -> bool:
        return set(names) <= study.jobs.get(eye_error, {}).keys()

    def lowest(text: str, eye_error: float, name: str, among: Collection[str]) -> Iterator[Claim]:
        if has(eye_error, {name, *among}):
            pair = study.errors(eye_error, [name, study.best(eye_error, set(among) - {name})])
            yield check_lead(f"At {level(eye_error)}, {text}", pair, name)

    def steepest(text: str, eye_error: float, name: str, among: Collection[str]) -> Iterator[Claim]:
        if has(0, among) and has(eye_error, among):
            ends = study.aligned([0, eye_error], among)
            rises = {other: ends[eye_error][other].errors() - ends[0][other].errors() for other in among}
            yield check_lead(text, rises, name, highest=True, what=f"rise from 0 to {level(eye_error)}")

    yield from steepest("MACE is the most sensitive to eye error", 0.07, "mace", PAPER)
    yield from steepest("Laplacianfaces is the next most sensitive", 0.07, "laplacianfaces", set(PAPER) - {"mace"})
    yield from lowest("Fisherfaces is the best", 0.02, "fisherfaces", PAPER)
    yield from lowest("EBGM is the best apart from Fisherfaces", 0.02, "ebgm", set(PAPER) - {"fisherfaces"})
    if has(0.02, tied := ("eigenfaces", "eigenfaces_drop3", "hmm")):
        notches = {name: median_notch(errors) for name, errors in study.errors(0.02, tied).items()}
        overlap = max(notch.low for notch in notches.values()) <= min(notch.high for notch in notches.values())
        evidence = ", ".join(f"{name} {percent(low)} to {percent(high)}" for name, (_, low, high) in notches.items())
        text = "At 2%, both forms of eigenfaces and the HMM are alike"
        yield Claim(text, "holds" if overlap else "fails", f"notches: {evidence}")
    text = "Of eigenfaces' two forms and Fisherfaces, eigenfaces without 3 declines first"
    yield from steepest(text, 0.03, "eigenfaces_drop3", SUBSPACE[:3])
    for eye_error in (0.03, 0.04):
        yield from lowest("EBGM errs less than Fisherfaces", eye_error, "ebgm", ["fisherfaces"])
        yield from lowest("EBGM is the best", eye_error, "ebgm", PAPER)
    for eye_error in (0.05, 0.06, 0.07):
        yield from lowest("the HMM is the best", eye_error, "hmm", PAPER)
    yield from lowest("eigenfaces beats Fisherfaces", 0.07, "eigenfaces", ["fisherfaces"])
    yield from lowest("eigenfaces beats textbook Fisherfaces", 0.07, "eigenfaces", ["fisherfaces_textbook"])


def _curves(study: Study) -> Figure:
    aligned = study.aligned(study.levels, same_runs=False)
    curves = {
        name: {eye_error: median_notch(row[name].errors()) for eye_error, row in aligned.items() if name in row}
        for name in study.methods
    }
    best = sorted(curves, key=lambda name: sum(notch.median for notch in curves[name].values()) / len(curves[name]))
    metrics = study.first.metrics
    title = f"{study.title}: {metrics['people']} people, {metrics['protocol']['train_per_person']} training faces each"
    caption = (
        "Median error against eye error, as in the paper's Fig. 2; the bands are notches. Training faces and probes "
        "are both misregistered. Each curve uses all of its method's runs, and the probes that all methods scored."
    )
    shown = {name: curve for name, curve in curves.items() if name in best[:MAX_PLOTTED]}
    return Figure("error_curves", caption, figures.error_curves(shown, title))


def _best_by_range(study: Study, scopes: Mapping[str, list[str]]) -> Table:
    rows = []
    for scope, names in scopes.items():
        measured = [eye_error for eye_error in study.levels if study.jobs[eye_error].keys() & set(names)]
        winners, start = {eye_error: study.best(eye_error, names) for eye_error in measured}, None
        for best, group in itertools.groupby(winners, winners.__getitem__):
            levels = list(group)
            opening = f"[{level(levels[0])}" if start is None else f"({level(start)}"
            ends = dict.fromkeys(percent(study.jobs[levels[end]][best].metrics["mean_error"]) for end in (0, -1))
            cells = {"among": scope, "eye error": f"{opening}, {level(start := levels[-1])}]", "best method": best}
            if absent := [name for name in names if any(name not in study.jobs[eye_error] for eye_error in levels)]:
                cells["no results yet for"] = ", ".join(absent)
            rows.append(cells | {"its mean error %": " to ".join(ends)})
    note = (
        "By mean error, each pair of finished jobs being compared on the splits and probes that both scored. "
        "The paper has Fisherfaces up to 2%, EBGM up to 4%, and the HMM beyond."
    )
    labels = max(map(len, rows), default=1) - 1
    return table_of("Table 1: the best method for each range of eye error", rows, note, labels)


def _best_by_level(study: Study, scope: str, names: list[str]) -> Table:
    rows = []
    for eye_error in study.levels:
        if len(present := study.jobs[eye_error].keys() & set(names)) > 1:
            best = study.best(eye_error, present)
            second = study.best(eye_error, present - {best})
            cells = {"eye error": level(eye_error), "best": best, "second": second}
            rows.append(cells | study.duel(eye_error, best, second))
    return table_of(f"The best two of {scope}", rows, PAIRED_NOTE, labels=3)


def _against_paper(study: Study, name: str, paper: list[str]) -> Table:
    rows = []
    for eye_error in study.levels:
        if name in study.jobs[eye_error] and study.jobs[eye_error].keys() & set(paper):
            best = study.best(eye_error, paper)
            cells = {"eye error": level(eye_error), "paper's best": best} | study.duel(eye_error, name, best)
            del cells["difference ± SE"]
            for group in study.first.outcome.groups:
                rival = study.best(eye_error, paper, group)
                own, other = map(study.errors(eye_error, [name, rival], group).__getitem__, (name, rival))
                cells[group] = f"{mean_percent(own)} / {mean_percent(other)} = {ratio(own, other)}"
            rows.append(cells)
    note = "Mean errors on the splits and probes that both scored."
    if study.first.outcome.groups:
        note += " A group's column is for its probes alone, against the paper's method that is best on them."
    return table_of(f"{name} against the paper's best method", rows, note, labels=2)


def matrices(study: Study) -> Iterator[Table]:
    """Tables of methods by levels."""

    def matrix(title: str, rows: Mapping[float, Mapping[str, T]], cell: Callable[[T], str], note: str = "") -> Table:
        cells = [
            [name, *(cell(rows[eye_error][name]) if name in rows[eye_error] else MISSING for eye_error in study.levels)]
            for name in study.methods
        ]
        return Table(title, ["method", *map(level, study.levels)], cells, note)

    shared = study.aligned(study.levels)
    runs, probes = next(iter(shared[study.levels[0]].values())).ranks.shape
    title = f"Mean error % on the same {runs} splits and {probes} probes a split"
    yield matrix(title, shared, lambda evaluation: mean_percent(evaluation.errors()))
    for group, among in study.first.outcome.groups.items():
        errors = {eye_error: {name: e.errors(among) for name, e in row.items()} for eye_error, row in shared.items()}
        yield matrix(f"The same for one group of probes: {group}", errors, mean_percent)
    own = "% on each method's own runs and probes"
    yield matrix(f"Median error {own}", study.jobs, lambda job: percent(job.metrics["error"]))
    yield matrix(f"Mean error {own}", study.jobs, lambda job: percent(job.metrics["mean_error"]))


def _faces(study: Study) -> Iterator[Figure]:
    rows = {}
    for eye_error in sorted({study.levels[0], study.nearest(FACES_LEVEL), study.levels[-1]}):
        for job in study.jobs[eye_error].values():
            if job.outcome.sample is not None and job.outcome.sample_eyes is not None:
                rows[eye_error] = job.outcome.sample, job.outcome.sample_eyes
    if rows:
        caption = "One person's faces at each RMS eye error, as in the paper's Fig. 1. The eyes belong at the crosses."
        yield Figure("misregistered_faces", caption, figures.registered_faces(rows), shows_faces=True)
