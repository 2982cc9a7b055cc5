"""Keeping full floating-point precision whatever the caller has switched on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
    cudnn, cuda = backends.cudnn, device.type == "cuda"
    switches = [backends.cuda.matmul, backends.mkldnn.matmul]
    switches += [cudnn.conv, cudnn.rnn] if cuda else [backends.mkldnn.conv]
    with ExitStack() as undo:
        for switch in switches:
            undo.callback(_restore, switch, switch.fp32_precision)
        # torch has older flags for the same things, and reading one raises if it disagrees with the switches. A user's
        # network may read them, so they change too, unless the caller has already made them unreadable.
        with suppress(RuntimeError):
            if (products := torch.get_float32_matmul_precision()) != "highest":
                torch.set_float32_matmul_precision("highest")
                undo.callback(torch.set_float32_matmul_precision, products)
        with suppress(RuntimeError):
            if cuda and cudnn.allow_tf32:
                cudnn.allow_tf32 = False
                undo.callback(setattr, cudnn, "allow_tf32", True)
        for switch in switches:
            if switch.fp32_precision in ("tf32", "bf16"):
                switch.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield


def _restore(switch: Any, precision: str) -> None:
    """Put a switch back. It is first left to inherit its value, so that it goes on following the global switch."""
    for value in ("none", precision):
        if switch.fp32_precision != precision:
            switch.fp32_precision = value
