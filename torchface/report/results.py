"""What a job leaves in its folder, and reading it back."""

import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml
from torch import Tensor

from torchface import drafts
from torchface.evaluation import FAR_GRID, Evaluation, cmc, median_notch
from torchface.files import replacing

METRICS, OUTCOMES, FAILURE = "metrics.json", "outcomes.npz", "error.txt"

CMC_DEPTH = 20
REPORTED_FARS = (0.001, 0.01, 0.1)

_CONFIG, _OVERRIDES = Path(".hydra", "config.yaml"), Path(".hydra", "overrides.yaml")


class Outcome(NamedTuple):
    """What a report needs of a job besides its metrics.

    Attributes:
        evaluation: Every probe's rank.
        groups: ``(N,)`` masks of images whose error is also given apart.
        light_angles: ``(N,)`` degrees, if the data set has them.
        sample: ``(K, H, W)`` uint8 faces of one person, as they were registered.
        sample_eyes: ``(2, 2)`` where the template puts the eyes in them.
    """

    evaluation: Evaluation
    groups: dict[str, Tensor]
    light_angles: Tensor | None = None
    sample: Tensor | None = None
    sample_eyes: Tensor | None = None

    def save(self, folder: Path) -> None:
        """Write the job's ``outcomes.npz``."""
        tensors = self._asdict() | self.evaluation._asdict()
        arrays: dict[str, Any] = {name: value.numpy() for name, value in tensors.items() if isinstance(value, Tensor)}
        for name in ("probes", "ranks"):
            arrays[name] = arrays[name].astype(np.min_scalar_type(arrays[name].max()))
        arrays["group_names"] = np.array(list(self.groups), dtype=str)
        arrays["group_masks"] = np.array([mask.numpy() for mask in self.groups.values()])
        with replacing(folder / OUTCOMES) as draft:
            np.savez_compressed(draft, **arrays)

    @classmethod
    def load(cls, folder: Path) -> "Outcome":
        """Read what `save` wrote."""
        with np.load(folder / OUTCOMES) as file:
            names = file["group_names"].tolist()
            saved = {name: torch.from_numpy(file[name]) for name in file if name != "group_names"}
        saved |= {name: saved[name].int() for name in ("probes", "ranks")}
        evaluation = Evaluation(*(saved[name] for name in Evaluation._fields))
        return cls(evaluation, dict(zip(names, saved["group_masks"], strict=True)), *map(saved.get, cls._fields[2:]))


def summarize(outcome: Outcome | None, people: int) -> dict[str, Any]:
    """The measured part of ``metrics.json``. Rates are fractions; those that are not lists are medians over runs."""
    if outcome is None:
        return {"error": None, "errors": [], "eer": None}
    evaluation = outcome.evaluation
    tars = evaluation.tars.quantile(0.5, dim=0).tolist() if people > 1 else [None] * len(FAR_GRID)
    return _errors(evaluation.errors()) | {
        "probes": evaluation.ranks.shape[1],
        "eer": median_notch(evaluation.eers).median if people > 1 else None,
        "tar_at_far": {str(far): tars[FAR_GRID.index(far)] for far in REPORTED_FARS},
        "cmc": cmc(evaluation.ranks.flatten(), min(people, CMC_DEPTH)).tolist(),
        "roc": {"far": FAR_GRID, "tar": tars},
        "groups": {name: _errors(evaluation.errors(mask)) for name, mask in outcome.groups.items()},
    }


def _errors(errors: Tensor) -> dict[str, Any]:
    median, *notch = median_notch(errors)
    return {"error": median, "notch": notch, "mean_error": float(errors.mean()), "errors": errors.tolist()}


@dataclass
class Job:
    """A folder in which train.py ran.

    Attributes:
        folder: Where it is.
        name: Its path within the sweep.
        overrides: Its command-line options.
        metrics: Its ``metrics.json``; empty unless it finished.
        problem: Why it has no results.
    """

    folder: Path
    name: str
    overrides: list[str]
    metrics: dict[str, Any]
    problem: str | None = None

    @cached_property
    def outcome(self) -> Outcome:
        """Its ``outcomes.npz``."""
        return Outcome.load(self.folder)

    @property
    def options(self) -> dict[str, str]:
        """The overrides by name, and the template, which other options can imply."""
        pairs = (override.partition("=") for override in self.overrides)
        implied = {"template": self.metrics["template"]} if "template" in self.metrics else {}
        return implied | {name.lstrip("+"): value.strip("'") for name, _, value in pairs}


def finished(folder: Path, key: str, files: Sequence[str] = ()) -> dict[str, Any] | None:
    """The metrics in `folder`, if a job with this key finished there and its `files` are still there."""
    job = read_job(folder, folder.name)
    whole = job.problem is None and job.metrics.get("key") == key and all((folder / name).is_file() for name in files)
    return job.metrics if whole else None


def find_jobs(sweep: Path) -> list[Job]:
    """Every job that began anywhere under `sweep`, in the order of their names."""
    folders = []
    for place, subfolders, files in os.walk(sweep):
        subfolders[:] = [name for name in subfolders if not name.startswith(drafts.PREFIX)]
        config = place / _CONFIG
        if OUTCOMES in files or FAILURE in files or (config.is_file() and b"\nprotocol:" in config.read_bytes()):
            folders.append(Path(place))
    return [read_job(folder, folder.relative_to(sweep).as_posix()) for folder in sorted(folders)]


def read_job(folder: Path, name: str) -> Job:
    """Read a job's folder in whatever state it is."""
    job = Job(folder, name, [], {})
    try:
        if (folder / _OVERRIDES).is_file():
            job.overrides = yaml.safe_load((folder / _OVERRIDES).read_bytes()) or []
        if (folder / FAILURE).is_file():
            job.problem = f"failed: {(folder / FAILURE).read_text(encoding='utf-8').strip()}"
        elif not (folder / METRICS).is_file():
            job.problem = "unfinished: stopped, or still running"
        elif (metrics := json.loads((folder / METRICS).read_bytes()))["error"] is None:
            job.problem = "not evaluated: too few images"
        else:
            job.outcome  # noqa: B018 (read now, to find damage)
            job.metrics, job.overrides = metrics, metrics["overrides"]
    except (OSError, EOFError, ValueError, KeyError, TypeError, yaml.YAMLError, zipfile.BadZipFile) as error:
        job.problem = f"unreadable: {' '.join(str(error).split())}"
    return job
