"""Bounded working memory: run a batched function on as many rows at a time as suit the device."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from torch import Tensor

from torchface.functional.progress import progress

CPU_BUDGET = 16 * 2**20
"""Bytes of working memory on a CPU: about what its last cache holds."""

GPU_BUDGET = 4 * 2**30
"""Bytes of working memory on an accelerator: enough to hide the cost of launching kernels."""

_BUDGET: ContextVar[int | None] = ContextVar("memory_budget", default=None)


@contextmanager
def memory_budget(size: int) -> Iterator[None]:
    """Use `size` bytes of working memory a chunk inside the block, on any device."""
    if size < 1:
        raise ValueError(f"the memory budget must be a positive number of bytes, got {size}")
    token = _BUDGET.set(size)
    try:
        yield
    finally:
        _BUDGET.reset(token)


def chunk_rows(row_bytes: float, device: torch.device) -> int:
    """How many rows, each needing `row_bytes` of working memory, fit the budget of `device`; at least one."""
    budget = _BUDGET.get() or (CPU_BUDGET if device.type == "cpu" else GPU_BUDGET)
    return max(1, int(budget / max(row_bytes, 1)))


def in_chunks(
    function: Callable[..., Tensor],
    *tensors: Tensor,
    row_bytes: float,
    label: str | None = None,
    device: torch.device | None = None,
    out: Tensor | None = None,
    bounds: Sequence[int] | None = None,
) -> Tensor:
    """Compute ``function(*tensors)`` a few rows at a time. If the device runs out of memory, the chunk is halved.

    Args:
        function: Maps slices of `tensors` along their first axis to one result row for each input row.
        *tensors: Tensors of equal length.
        row_bytes: The working memory that `function` needs for one row.
        label: Names the step in a progress bar.
        device: Where the work is done, if not where the first tensor lies.
        out: Room for the result. `function` then gets its rows of that as a last argument, and fills them itself.
        bounds: For rows of unequal cost, rising from 0: row i needs ``bounds[i + 1] - bounds[i]`` times `row_bytes`.

    Example:
        >>> with memory_budget(16):
        ...     in_chunks(torch.square, torch.arange(5), row_bytes=8)
        tensor([ 0,  1,  4,  9, 16])
    """
    total = len(tensors[0])
    bounds = range(total + 1) if bounds is None else bounds
    room = chunk_rows(row_bytes, device or tensors[0].device)
    result, start, tensors = out, 0, tensors if out is None else (*tensors, out)
    with progress(label if room < bounds[-1] else None, total) as advance:
        while result is None or start < total:
            stop = max(start + 1, bisect_right(bounds, bounds[start] + room) - 1)
            try:
                part = function(*(tensor[start:stop] for tensor in tensors))
            except RuntimeError as error:
                if stop == start + 1 or not _out_of_memory(error):
                    raise
                room = (bounds[stop] - bounds[start]) // 2
                continue
            if result is None:
                if stop >= total:
                    return part
                result = allocate(part, total)
            if out is None:
                result[start:stop] = part
            advance(stop - start)
            start = stop
    return result


def _out_of_memory(error: RuntimeError) -> bool:
    """On Apple's GPUs, only the message says so."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def allocate(part: Tensor, rows: int) -> Tensor:
    """Room for `rows` rows like those of `part`.

    NumPy asks the system for huge pages and torch does not, which makes a large array several times faster to fill.
    """
    shape = (rows, *part.shape[1:])
    size = part.itemsize * rows * part.shape[1:].numel()
    if part.device.type != "cpu" or size < 2**23:
        return part.new_empty(shape)
    return torch.from_numpy(np.empty(size, np.uint8)).view(part.dtype).view(shape).detach()
