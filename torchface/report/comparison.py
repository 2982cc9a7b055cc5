"""What a report says of any methods that ran on the same splits."""

import itertools

from torchface.report import figures
from torchface.report.page import Block, Figure
from torchface.report.study import Study, ranked
from torchface.report.tables import level, percent, result_columns, table_of

MAX_PLOTTED = 12
"""A figure shows at most this many methods: the best."""

LIGHT_BANDS = (0, 12.5, 25.5, 40, 52, 65, 78, 180)
"""Degrees. The cuts at 12.5, 25.5, 52 and 78 are those of Yale B's usual five subsets."""

PAIRED_NOTE = (
    "Mean errors of each pair on the splits and probes that both scored. Differences are in points, with their "
    "standard error over runs; p is the two-sided sign test's."
)


def describe(study: Study) -> str:
    """The data and the protocol, in a sentence."""
    metrics = study.first.metrics
    protocol = metrics["protocol"]
    templates = sorted({job.metrics["template"] for row in study.jobs.values() for job in row.values()})
    return (
        f"{metrics['images']:,} images of {metrics['people']:,} people; training images a person: "
        f"{protocol['train_per_person']} ({protocol['split']}); seed {metrics['seed']}; "
        f"template: {' in some jobs and '.join(templates)}{' in others' * (len(templates) > 1)}."
    )


def one_level(study: Study, eye_error: float) -> list[Block]:
    """The methods at one eye error: their results, each against the best, their spread and their curves."""
    errors, jobs = study.errors(eye_error), study.jobs[eye_error]
    names = ranked(errors)
    at = f" at {level(eye_error)} eye error" if eye_error or len(study.levels) > 1 else ""
    note = (
        "Each on its own runs and probes. The error, EER and TAR are medians over runs, and a group's error is a mean. "
        "Verification rates count comparisons of a probe with a person."
    )
    rows = [{"method": name} | result_columns(jobs[name].metrics) for name in names]
    blocks: list[Block] = [table_of(f"Results{at}", rows, note)]
    if len(names) > 1 and len(errors[names[0]]) > 1:
        best = study.best(eye_error, names)
        rows = [{"method": name} | study.duel(eye_error, name, best) for name in names if name != best]
        blocks.append(table_of(f"Each method against {best}{at}", rows, PAIRED_NOTE))

    shown = study.aligned([eye_error], names[:MAX_PLOTTED], same_runs=False)[eye_error]
    if all(len(evaluation.ranks) > 1 for evaluation in shown.values()):
        caption = (
            "The runs' errors, on the probes that all methods scored. "
            "Medians whose notches do not overlap differ at about the 5% level."
        )
        spread = {name: shown[name].errors() for name in names[:MAX_PLOTTED]}
        blocks.append(Figure("boxes", caption, figures.boxes(spread, study.title + at)))
    if study.first.metrics["people"] > 1:
        curves = {name: (jobs[name].metrics["cmc"], jobs[name].metrics["roc"]["tar"]) for name in shown}
        caption = "Identification within each rank, and the median ROC, each on the method's own runs and probes."
        blocks.append(Figure("cmc_roc", caption, figures.cmc_and_roc(curves, study.title + at)))
    return blocks + light(study, eye_error)


def light(study: Study, eye_error: float) -> list[Block]:
    """Error against the angle of the light, if the data set gives angles."""
    if (angles := study.first.outcome.light_angles) is None:
        return []
    evaluations = study.aligned([eye_error])[eye_error]
    probed = angles[next(iter(evaluations.values())).probes]
    bands = {
        f"{low:g}-{high:g}°" if high < LIGHT_BANDS[-1] else f"over {low:g}°": inside
        for low, high in itertools.pairwise(LIGHT_BANDS)
        if (inside := (probed >= low) & (probed < high)).any()
    }
    errors = {
        name: [float((evaluation.ranks[inside] > 1).double().mean()) for inside in bands.values()]
        for name, evaluation in evaluations.items()
    }
    rows = [{"method": name} | dict(zip(bands, map(percent, row), strict=True)) for name, row in errors.items()]
    rows.append({"method": "(probes)"} | {band: str(int(inside.sum())) for band, inside in bands.items()})
    centres = [float(probed[inside].mean()) for inside in bands.values()]
    drawn = figures.light_curves(centres, dict(itertools.islice(errors.items(), MAX_PLOTTED)), study.title)
    caption = "Error against the angle of the probe's light. Each point is a band of the table, at its mean angle."
    return [Figure("light_curves", caption, drawn), table_of("Error % by the angle of the light", rows)]
