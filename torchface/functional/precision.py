"""Keeping full floating-point precision whatever the caller has switched on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


def widest_float(device: torch.device) -> torch.dtype:
    """float64, except on Apple's GPUs, which lack it."""
    return torch.float32 if device.type == "mps" else torch.float64


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Suspend autocast and reduced-precision products (TF32, bfloat16) inside the block.

    Gram matrices, likelihoods and phases lose their small differences at ten bits of mantissa.
    """
    backends: Any = torch.backends
    switches = (
        (backends.cuda.matmul, backends.cudnn.conv)
        if device.type == "cuda"
        else (backends.mkldnn.matmul, backends.mkldnn.conv)
    )
    reduced = [(switch, switch.fp32_precision) for switch in switches if switch.fp32_precision in ("tf32", "bf16")]
    for switch, _ in reduced:
        switch.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for switch, precision in reduced:
            switch.fp32_precision = precision
