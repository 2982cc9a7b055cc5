"""Low-frequency cosine transforms of overlapping image blocks."""

import math

import torch
from torch import Tensor


def block_dct(images: Tensor, block: int, stride: int, coefficients: int) -> Tensor:
    """The first coefficients, in JPEG's zigzag order, of the orthonormal 2-D DCT-II of every block.

    The transform is separable, so it takes two small products, and frequencies that are not kept cost nothing.

    Args:
        images: ``(..., H, W)`` float images.
        block: The side of a block, in pixels.
        stride: The step between blocks, in pixels.
        coefficients: How many to keep, the DC term being the first. 3, 6, 10 and 15 are whole diagonals.

    Returns:
        ``(..., rows, columns, coefficients)``.

    Example:
        >>> block_dct(torch.ones(112, 92), block=12, stride=4, coefficients=6).shape
        torch.Size([26, 21, 6])
    """
    if not 1 <= coefficients <= block * block:
        raise ValueError(f"a block of {block} x {block} has 1 to {block * block} coefficients; got {coefficients}")
    kept = _zigzag(block)[:coefficients]
    order = max(map(max, kept)) + 1
    basis = _cosines(block, order).to(images)
    across = images.unfold(-1, block, stride) @ basis
    both = across.unfold(-3, block, stride) @ basis  # (..., rows, columns, horizontal, vertical)
    return both.flatten(-2)[..., [u * order + v for v, u in kept]]


def _zigzag(block: int) -> list[tuple[int, int]]:
    """All (vertical, horizontal) frequencies, a diagonal at a time."""
    pairs = [(v, u) for v in range(block) for u in range(block)]
    return sorted(pairs, key=lambda pair: (sum(pair), pair[0] if sum(pair) % 2 else pair[1]))


def _cosines(block: int, order: int) -> Tensor:
    """The ``(block, order)`` lowest vectors of the orthonormal 1-D basis."""
    pixels = torch.arange(block, dtype=torch.float64, device="cpu") + 0.5
    frequencies = torch.arange(order, dtype=torch.float64, device="cpu") * (math.pi / block)
    basis = torch.outer(pixels, frequencies).cos()
    return basis / basis.norm(dim=0)
