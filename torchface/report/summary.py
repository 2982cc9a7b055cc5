"""From a sweep's folder to its report.html, results.csv and figures."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torchface.files import replacing, write_csv, write_text
from torchface.report.comparison import describe, one_level
from torchface.report.page import Figure, Section, render_html, render_text
from torchface.report.registration import BOX_LEVEL, advice, matrices, over_levels
from torchface.report.results import REPORTED_FARS, Job, find_jobs
from torchface.report.study import Study, find_studies
from torchface.report.tables import Table, level, result_columns, table_of
from torchface.report.zhang import zhang_blocks

_TITLES = {
    "registration2006": "Face registration errors (Rentzeperis et al. 2006)",
    "zhang1997": "Eigenfaces, elastic matching and nets (Zhang et al. 1997)",
}
_COLUMNS = (
    *("job", "status", "method", "data", "template", "eye_error", "seed", "people", "runs", "probes"),
    *("error", "notch_low", "notch_high", "mean_error", "eer", *(f"tar_at_far_{far}" for far in REPORTED_FARS)),
)


def write_report(
    sweep: str | os.PathLike[str], output: str | os.PathLike[str] | None = None, detector_error: float | None = None
) -> str:
    """Write ``report.html``, ``results.csv`` and the figures of the jobs under `sweep`, finished or not.

    Args:
        sweep: A folder that holds train.py's jobs at any depth.
        output: Where to write; by default, into `sweep`.
        detector_error: A detector's RMS eye error, for which the report names the method to use.

    Returns:
        The report's tables as text.
    """
    if not (jobs := find_jobs(Path(sweep))):
        raise ValueError(f"found no jobs of train.py in {sweep}")
    output = Path(sweep if output is None else output)
    output.mkdir(parents=True, exist_ok=True)
    _write_results(jobs, output / "results.csv")

    done = [job for job in jobs if job.problem is None]
    sections = list(_sections(jobs, find_studies(done), detector_error))
    seen: Counter[str] = Counter()
    drawn = [block for section in sections for block in section.blocks if isinstance(block, Figure)]
    for figure in drawn:
        seen[figure.name] += 1
        name = figure.name if seen[figure.name] == 1 else f"{figure.name}_{seen[figure.name]}"
        for suffix, content in figure.files.items():
            with replacing(output / f"{name}.{suffix}", private=figure.shows_faces) as draft:
                draft.write_bytes(content)
    experiments = {job.metrics["experiment"] for job in done}
    title = _TITLES.get(experiments.pop(), "Sweep report") if len(experiments) == 1 else "Sweep report"
    introduction = _introduction(jobs, done)
    page = render_html(title, introduction, sections)
    write_text(output / "report.html", page, private=any(figure.shows_faces for figure in drawn))
    return f"\n{render_text(sections)}\n\n{introduction}\nSaved {output / 'report.html'}"


def _sections(jobs: Sequence[Job], studies: Sequence[Study], detector_error: float | None) -> Iterator[Section]:
    if problems := [[job.name, " ".join(job.overrides), job.problem] for job in jobs if job.problem]:
        yield Section("Jobs without results", [Table("", ["job", "options", "problem"], problems, labels=3)])
    if detector_error is not None and studies:
        caveat = "The sweep's eye errors come on top of any in the data set's own eyes (about 3% for ORL's)."
        yield Section("Your detector", [*(advice(study, detector_error) for study in studies), caveat])
    zhang = [study for study in studies if study.first.metrics["experiment"] == "zhang1997" and len(study.levels) == 1]
    if zhang:
        yield Section("Each data set, and their union", zhang_blocks(zhang))
    for study in (study for study in studies if not any(study is other for other in zhang)):
        focus = study.nearest(BOX_LEVEL)
        if len(study.levels) == 1:
            yield Section(study.title, [describe(study), *one_level(study, focus)])
        else:
            yield Section(f"{study.title} by eye error", [describe(study), *over_levels(study)])
            yield Section(f"{study.title} at {level(focus)}", one_level(study, focus))
            yield Section(f"{study.title} in full", list(matrices(study)))
    if rows := list(_job_rows(studies)):
        yield Section("Every job", [table_of("", rows, labels=2)], detail=True)


def _job_rows(studies: Sequence[Study]) -> Iterator[dict[str, str]]:
    for study in studies:
        for name in study.methods:
            for eye_error in (eye_error for eye_error in study.levels if name in study.jobs[eye_error]):
                metrics = study.jobs[eye_error][name].metrics
                cells = {"data": study.title, "method": name, "eye error": level(eye_error)}
                yield cells | result_columns(metrics | {"groups": {}}) | {"seconds": f"{metrics['seconds']:.1f}"}


def _introduction(jobs: Sequence[Job], done: Sequence[Job]) -> str:
    text = f"{len(done)} of the {len(jobs)} jobs that began have results."
    if not done:
        return text
    hardware = "; ".join(sorted({job.metrics["hardware"] for job in done}))
    versions = "; ".join(sorted({"torchface {torchface}, torch {torch}".format(**j.metrics["versions"]) for j in done}))
    return (
        f"{text} They took {sum(job.metrics['seconds'] for job in done):,.0f} s on {hardware}, with {versions}. "
        "The splits reuse the same images, so notches and p-values measure split noise only."
    )


def _write_results(jobs: Sequence[Job], path: Path) -> None:
    """A row for each job. Rates are fractions."""
    rows = [_result_row(job) for job in jobs]
    groups = sorted({column for row in rows for column in row if column.startswith("mean_error_")})
    header = [*_COLUMNS, *groups, "seconds", "device", "overrides"]
    write_csv(path, header, ([row.get(column) for column in header] for row in rows))


def _result_row(job: Job) -> dict[str, Any]:
    row = {"job": job.name, "status": job.problem or "finished", "overrides": " ".join(job.overrides)}
    if not (metrics := job.metrics):
        return row | {"method": job.options.get("method")}
    return {
        **metrics,
        **row,
        "runs": len(metrics["errors"]),
        **dict(zip(("notch_low", "notch_high"), metrics["notch"], strict=True)),
        **{f"tar_at_far_{far}": rate for far, rate in metrics["tar_at_far"].items()},
        **{f"mean_error_{name.replace(' ', '_')}": group["mean_error"] for name, group in metrics["groups"].items()},
    }
