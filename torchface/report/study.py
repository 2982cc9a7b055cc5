"""Group a sweep's jobs into studies: those that share their splits, and so can be compared in pairs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from torchface.evaluation import Comparison, Evaluation, align, compare
from torchface.report.results import Job
from torchface.report.tables import MISSING, Table, percent

_DATA_TITLES = {"orl": "ORL", "bioid": "BioID", "yale": "Yale", "yale_b": "Yale B"}
_OF_THE_SPLITS = ("data.root", "data.folders", "seed", "protocol.train_per_person", "protocol.split")
_NOT_OF_THE_METHOD = (
    *_OF_THE_SPLITS,
    *("data", "member", "experiment", "method", "eye_error", "device", "save", "pictures"),
    *("detector_error", "detected_eyes", "true_eyes"),
)


@dataclass
class Study:
    """Jobs on the same splits.

    Attributes:
        title: The data set, and what else sets the study apart within its sweep.
        jobs: By eye error and then by name: the method's, followed by any options that vary.
    """

    title: str
    jobs: dict[float, dict[str, Job]]

    @property
    def levels(self) -> list[float]:
        """The eye errors, rising."""
        return sorted(self.jobs)

    @property
    def methods(self) -> dict[str, str]:
        """For each name, its method's config."""
        return dict(sorted((name, job.metrics["method"]) for row in self.jobs.values() for name, job in row.items()))

    @property
    def first(self) -> Job:
        """A job that stands for all in what they share: the data and the splits."""
        return next(iter(self.jobs[self.levels[0]].values()))

    def nearest(self, eye_error: float) -> float:
        """The level closest to an eye error."""
        return min(self.levels, key=lambda level: abs(level - eye_error))

    def aligned(
        self, levels: Iterable[float], names: Collection[str] | None = None, same_runs: bool = True
    ) -> dict[float, dict[str, Evaluation]]:
        """These jobs' evaluations, cut down to the probes, and with `same_runs` the runs, that all of them scored."""
        cells = [(level, name) for level in levels for name in sorted(self.jobs[level]) if not names or name in names]
        result: dict[float, dict[str, Evaluation]] = defaultdict(dict)
        if cells:
            evaluations = align([self.jobs[level][name].outcome.evaluation for level, name in cells], same_runs)
            for (level, name), evaluation in zip(cells, evaluations, strict=True):
                result[level][name] = evaluation
        return dict(result)

    def errors(self, level: float, names: Collection[str] | None = None, group: str | None = None) -> dict[str, Tensor]:
        """Each run's error by name, on the splits and probes that these methods share at a level."""
        among = None if group is None else self.first.outcome.groups[group]
        return {name: result.errors(among) for name, result in self.aligned([level], names).get(level, {}).items()}

    def best(self, level: float, names: Iterable[str], group: str | None = None) -> str:
        """The best of these methods, of which at least one ran at this level."""
        return best_of(self.jobs[level].keys() & set(names), lambda some: self.errors(level, some, group))

    def duel(self, level: float, name: str, rival: str) -> dict[str, str]:
        """Table cells that compare two methods on all the splits and probes that both scored."""
        pair = self.aligned([level], [name, rival])[level]
        own, other = pair[name].errors(), pair[rival].errors()
        comparison = compare(own, other)
        spread = "" if comparison.standard_error is None else f" ± {percent(comparison.standard_error)}"
        return {
            "runs x probes": "{} x {}".format(*pair[name].ranks.shape),
            "errors %": f"{mean_percent(own)} / {mean_percent(other)}",
            "ratio": ratio(own, other),
            "difference ± SE": f"{100 * comparison.difference:+.2f}{spread}",
            "runs won-lost": f"{comparison.wins}-{comparison.losses}",
            "p": p_value(comparison),
        }


def find_studies(jobs: Sequence[Job]) -> list[Study]:
    """Group finished jobs. Of two with the same options, the one that scored more stands, and else the later."""
    by_splits = defaultdict(list)
    for job in sorted(jobs, key=_precedence):
        by_splits[job.metrics["splits"]].append(job)
    studies = []
    for members in by_splits.values():
        varying = _varying(members, lambda key: key not in _NOT_OF_THE_METHOD and not key.startswith("protocol."))
        grid: dict[float, dict[str, Job]] = defaultdict(dict)
        for job in members:
            grid[float(job.metrics["eye_error"])][_name(job, "method", varying)] = job
        alike = [other[0] for other in by_splits.values() if other[0].metrics["data"] == members[0].metrics["data"]]
        studies.append(Study(_name(members[0], "data", _varying(alike, _OF_THE_SPLITS.__contains__)), dict(grid)))
    titles = Counter(study.title for study in studies)
    for study in studies:
        if titles[study.title] > 1:  # the detector left photos out, or the folder changed between sweeps
            study.title += f", {study.first.metrics['images']} images"
    return sorted(studies, key=lambda study: study.title)


def _precedence(job: Job) -> tuple[int, str]:
    return len(job.metrics["errors"]) * job.metrics["probes"], job.metrics.get("finished", "")


def _varying(jobs: Sequence[Job], counts: Callable[[str], bool]) -> list[str]:
    """The options that the jobs were given differently. One that merely repeats a default does not count."""
    keys = {key for job in jobs for key in job.options if counts(key)}
    given = {key for key in keys if len({job.options.get(key) for job in jobs}) > 1}
    return sorted(key for key in given if len({repr(_setting(job, key)) for job in jobs}) > 1)


def _setting(job: Job, key: str) -> Any:
    if key == "template" or "/" in key:
        return job.options.get(key)
    value = job.metrics["config"]
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else job.options.get(key)
    return value


def _name(job: Job, kind: str, keys: Sequence[str]) -> str:
    name = _DATA_TITLES.get(job.metrics[kind], job.metrics[kind]) if kind == "data" else job.metrics[kind]
    return " ".join([name, *(f"{key}={job.options[key]}" for key in keys if key in job.options)])


def ranked(errors: Mapping[str, Tensor]) -> list[str]:
    """Names by mean error, the lowest first."""
    return sorted(errors, key=lambda name: round(float(errors[name].mean()), 12))


def best_of(names: Collection[str], errors: Callable[[Collection[str]], Mapping[str, Tensor]]) -> str:
    """The name with the lowest mean error, where `errors` gives those of any names on what they all scored.

    The leader then meets each rival alone, so that two fast methods are not judged on the few runs of a slow third.
    """
    best, *rivals = ranked(errors(names))
    for rival in rivals:
        pair = errors([best, rival])
        best = ranked({best: pair[best], rival: pair[rival]})[0]
    return best


def mean_percent(errors: Tensor) -> str:
    """The mean of per-run errors, as a percentage."""
    return percent(float(errors.mean()))


def ratio(errors: Tensor, rival: Tensor) -> str:
    """One mean error over another."""
    return f"{errors.mean() / rival.mean():.2f}" if rival.any() else MISSING


def p_value(comparison: Comparison) -> str:
    """The sign test's p, to the precision that matters."""
    return "<0.001" if comparison.p_value < 0.001 else f"{comparison.p_value:.3f}"


class Claim(NamedTuple):
    """A statement of a paper, checked against the results: it ``holds``, ``fails`` or is ``undecided``."""

    text: str
    verdict: str
    evidence: str


def check_lead(text: str, values: Mapping[str, Tensor], name: str, highest: bool = False, what: str = "error") -> Claim:
    """Check that `name` has the lowest mean of `values`, or the `highest`, by a sign test against its best rival."""
    rivals = ranked({other: errors for other, errors in values.items() if other != name})
    rival = rivals[-1 if highest else 0]
    comparison = compare(values[name], values[rival])
    leads = comparison.difference > 0 if highest else comparison.difference < 0
    verdict = "undecided" if not comparison.significant else "holds" if leads else "fails"
    figures = f"{name} {mean_percent(values[name])}, {rival} {mean_percent(values[rival])}"
    return Claim(text, verdict, f"{what}: {figures} (p {p_value(comparison)})")


def claims_table(checked: list[Claim], note: str) -> Table:
    """A paper's claims, with the verdict and evidence for each."""
    return Table("The paper's claims", ["claim", "verdict", "evidence, in %"], list(map(list, checked)), note, 3)
