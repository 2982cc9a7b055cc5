"""Running a suite, and its results as Markdown."""

import platform
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import torch

from torchface.benchmark.measure import Measurement, measure
from torchface.benchmark.suites import Job
from torchface.functional.progress import progress
from torchface.report.tables import Table

PEERS = ("scikit-learn", "scipy", "opencv-contrib-python-headless", "hmmlearn")


class Row(NamedTuple):
    """A job, and what each side measured."""

    job: Job
    ours: Measurement
    theirs: Measurement | None

    def seconds(self, side: Measurement) -> float:
        """The time that this job compares."""
        return side.scoring_seconds if self.job.scoring else side.seconds

    @property
    def speedup(self) -> float | None:
        """Their time over ours."""
        return self.seconds(self.theirs) / self.seconds(self.ours) if self.theirs else None

    @property
    def met(self) -> bool | None:
        """Whether the speed target is met, if there is one."""
        return self.speedup >= self.job.speedup if self.speedup and self.job.speedup else None

    def as_json(self) -> dict[str, Any]:
        """The row as plain values."""
        return {
            "method": self.job.method,
            "case": self.job.case,
            "ours": self.ours._asdict(),
            "peer": self.job.peer or None,
            "theirs": self.theirs._asdict() if self.theirs else None,
            "speedup": self.speedup,
            "target": self.job.speedup,
            "met": self.met,
        }


def run_jobs(jobs: Sequence[Job], device: torch.device, repeats: int) -> list[Row]:
    """Measure both sides of each job, one after the other. A side that several jobs share is measured once."""
    once, rows = cache(measure), []
    with progress("benchmark", len(jobs)) as advance:
        for job in jobs:
            theirs = once(job.theirs, torch.device("cpu"), repeats, job.threads) if job.theirs else None
            rows.append(Row(job, once(job.ours, device, repeats), theirs))
            advance(1)
    return rows


def describe_machine(device: torch.device) -> str:
    """The hardware and the libraries' versions, in a line."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    card = [torch.cuda.get_device_name(device)] if device.type == "cuda" else []
    found = (found for name in ("torch", *PEERS) for found in metadata.distributions(name=name))
    versions = dict.fromkeys(f"{package.name} {package.version}" for package in found)
    return ", ".join([*card, f"{cpu} ({torch.get_num_threads()} threads)", *versions])


def markdown(rows: Sequence[Row]) -> str:
    """A table beside the peers if there are any, and otherwise one of fitting and scoring times."""
    if not any(row.theirs for row in rows):
        header = ["method", "people x images, probes", "fit", "its floor", "scoring", "its floor", "peak memory"]
        return Table("", header, [_alone(row) for row in rows], labels=len(header)).text()
    header = ["job", "floor", "time", "memory", "correct", "peer", "its time", "its memory", "correct"]
    header += ["ratio", "target", ""]
    return Table("", header, [_beside(row, row.theirs) for row in rows if row.theirs], labels=len(header)).text()


def _alone(row: Row) -> list[str]:
    ours = row.ours
    fit = ours.seconds - ours.scoring_seconds, ours.floor_seconds - ours.scoring_floor_seconds
    times = map(_time, (*fit, ours.scoring_seconds, ours.scoring_floor_seconds))
    return [row.job.method, row.job.case, *times, _memory(ours)]


def _beside(row: Row, theirs: Measurement) -> list[str]:
    def side(measured: Measurement) -> list[str]:
        time = _time(row.seconds(measured)) + " (extrapolated)" * measured.extrapolated
        return [time, _memory(measured), "" if measured.accuracy is None else f"{measured.accuracy:.1%}"]

    def ratio(speedup: float | None) -> str:
        if speedup is None:
            return ""
        return f"{1 / speedup:.2g} L" if row.job.peer == "L" else f"{speedup:.3g}x"

    name = ", ".join(filter(None, [row.job.method, row.job.case]))
    verdict = {True: "met", False: "**missed**", None: ""}[row.met]
    floor = _time(row.ours.scoring_floor_seconds if row.job.scoring else row.ours.floor_seconds)
    comparison = [ratio(row.speedup), ratio(row.job.speedup), verdict]
    return [name, floor, *side(row.ours), row.job.peer, *side(theirs), *comparison]


def _time(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _memory(measured: Measurement) -> str:
    return f"{measured.peak_bytes / 1e6:,.0f} MB"
