"""The device that a job computes on, and how a sweep's workers share the GPUs."""

import functools
import itertools
import logging
import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout

_HELD = ExitStack()
"""The locks that this process holds until it ends."""

_log = logging.getLogger(__name__)


def resolve_device(name: str, sweep: Path | None) -> torch.device:
    """The device for ``auto``, ``cpu``, ``cuda[:N]`` or ``mps``, in a single run or in a job of this sweep."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d*))?", str(name)):
        raise ValueError(f"device must be auto, cpu, cuda, cuda:N or mps; got {name!r}")
    if name == "mps":
        return _apple_gpu()
    if name == "cpu" or (name == "auto" and not _gpus()):
        return torch.device("cpu")
    gpus, number = _gpus(), name.partition(":")[2]
    if int(number or 0) >= gpus:
        raise ValueError(f"device={name} is not available: torch sees {gpus} CUDA devices")
    shared = not number and sweep is not None and gpus > 1
    device = torch.device("cuda", _worker_number(sweep) % gpus if shared else int(number or 0))
    try:
        torch.ones(1, device=device).item()  # torch also lists the cards for which it has no kernels
    except RuntimeError as error:
        reason = f"torch {torch.__version__} cannot run on {device} ({str(error).strip().splitlines()[0]})"
        if name != "auto":
            raise ValueError(f"device={name} is not available: {reason}") from error
        _log.warning("using the CPU: %s", reason)
        return torch.device("cpu")
    return device


def count_workers(name: str) -> int:
    """How many jobs to run side by side with ``device=name``: one per GPU, or up to four on a CPU."""
    if name not in ("auto", "cpu", "cuda"):
        return 1
    return (name != "cpu" and _gpus()) or min(4, os.cpu_count() or 1)


def _gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _apple_gpu() -> torch.device:
    if not torch.backends.mps.is_available():
        raise ValueError("device=mps is not available on this machine")
    if torch.__version__ < "2.14":  # compared as versions
        raise ValueError(f"device=mps needs torch 2.14 or later, for eigendecompositions; this is {torch.__version__}")
    return torch.device("mps")


@functools.cache
def _worker_number(sweep: Path) -> int:
    """The lowest number that no other live worker of the sweep holds. A restarted worker gets the one set free."""
    for number in itertools.count():
        with suppress(Timeout):
            _HELD.enter_context(FileLock(sweep / ".workers" / f"{number}.lock", timeout=0))
            break
    return number
