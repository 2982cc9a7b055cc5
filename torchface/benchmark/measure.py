"""One piece of work, timed in a process of its own so that nothing else shares its memory or its threads."""

import ctypes
import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import torch

from torchface.benchmark.floor import Arithmetic, peak_rate
from torchface.process import tune_allocator


class Work(NamedTuple):
    """Something to time, with its imports done and its input in memory.

    Attributes:
        run: Does the work once, and returns the accuracy if there is one.
        fit: A first part of the work, if `run` is only the scoring.
        share: The part of the whole job that `run` does. A peer that needs minutes is timed on a part.
        in_torch: Whether torch does the work, so that its arithmetic can be counted.
    """

    run: Callable[[], float | None]
    fit: Callable[[], object] = lambda: None
    share: float = 1.0
    in_torch: bool = False


Contender = Callable[[torch.device], Work]
"""Prepares work for a device. It must be picklable: a module's function, or a `functools.partial` of one."""


class Measurement(NamedTuple):
    """Median seconds for the whole job and for its scoring, peak bytes above the imports and input, and accuracy.

    The floors are the seconds that the job's and the scoring's torch operations would take at the device's best rate.
    """

    seconds: float
    scoring_seconds: float
    peak_bytes: int
    accuracy: float | None
    extrapolated: bool
    floor_seconds: float = 0
    scoring_floor_seconds: float = 0


def measure(contender: Contender, device: torch.device, repeats: int, threads: int | None = None) -> Measurement:
    """Run the work once to warm up and to find its peak memory, then time it up to `repeats` times."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_here, contender, device, repeats, threads).result()


def measure_here(contender: Contender, device: torch.device, repeats: int, threads: int | None = None) -> Measurement:
    """`measure` in this process. Repeats stop after five seconds, and a first run that long is itself the figure."""
    tune_allocator()
    if threads:
        torch.set_num_threads(threads)
    work = contender(device)
    with _peak_memory(device) as peak:
        first = _timed(work, device)
    runs = [first] if first[0] > 5 else []
    while len(runs) < repeats and sum(run[0] for run in runs) < 5:
        runs.append(_timed(work, device))
    seconds, scoring = (statistics.median(part) / work.share for part in zip(*(run[:2] for run in runs), strict=True))
    floors = _floors(work, device) if work.in_torch else ()
    return Measurement(seconds, scoring, peak[0], first[2], work.share < 1, *floors)


def _floors(work: Work, device: torch.device) -> tuple[float, float]:
    with Arithmetic() as fitting:
        work.fit()
    with Arithmetic() as scoring:
        work.run()
    rate = peak_rate(device, lambda call: _timed(Work(lambda: None, call), device)[0])
    return (fitting.operations + scoring.operations) / rate, scoring.operations / rate


def _timed(work: Work, device: torch.device) -> tuple[float, float, float | None]:
    """Seconds in all, seconds after the fit, and accuracy."""

    def now() -> float:
        torch.get_device_module(device).synchronize(*([device] if device.type == "cuda" else []))
        return time.perf_counter()

    start = now()
    work.fit()
    fitted = now()
    accuracy = work.run()
    end = now()
    return end - start, end - fitted, accuracy


@contextmanager
def _peak_memory(device: torch.device) -> Iterator[list[int]]:
    """Yield a list whose one item is, afterwards, the block's peak: CUDA memory, or else sampled resident memory."""
    peak = [0]
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        yield peak
        peak[0] = torch.cuda.max_memory_allocated(device) - before
        return
    import psutil

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # or the work would reuse, unseen, the memory that preparing its input freed
    process, done = psutil.Process(), threading.Event()
    before = process.memory_info().rss

    def sample() -> None:
        finished = False
        while not finished:
            finished = done.wait(0.002)
            peak[0] = max(peak[0], process.memory_info().rss - before)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()
