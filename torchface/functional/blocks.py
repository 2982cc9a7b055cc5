"""Block matching: each block of one face is looked for near its own place in another.

Maps are ``(..., h, w, d)``, with a unit descriptor at each place. A reach is the largest shift (down, across).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.gabor import Size

BLOCK = 4
"""The side of a block, in places."""


def block_origins(side: int) -> range:
    """Where the blocks start along a side: as many as fit, centred.

    Example:
        >>> list(block_origins(19))
        [1, 5, 9, 13]
    """
    return range(side % BLOCK // 2, side - BLOCK + 1, BLOCK)


def cut_blocks(maps: Tensor, reach: Size = (0, 0)) -> Tensor:
    """Tile maps with blocks, each with `reach` more places on every side, which are zero beyond the map.

    Returns:
        A ``(..., rows, columns, BLOCK + 2 down, BLOCK + 2 across, d)`` view.
    """
    top, left = (block_origins(side).start for side in maps.shape[-3:-1])
    down, across = reach
    padded = F.pad(maps, (0, 0, across - left, across, down - top, down))
    return padded.unfold(-3, BLOCK + 2 * down, BLOCK).unfold(-3, BLOCK + 2 * across, BLOCK).movedim(-3, -1)


def correlate_blocks(maps: Tensor, blocks: Tensor, reach: Size) -> Tensor:
    """Slide every block of every gallery face over its part of every map, as one grouped convolution.

    Args:
        maps: ``(S, B, h, w, d)`` for S galleries.
        blocks: ``(S, blocks, n, BLOCK, BLOCK, d)`` from n faces each.
        reach: How far a block may move.

    Returns:
        ``(B, shifts, S, blocks, n)`` inner products. The shifts are in reading order, from the top left.
    """
    windows = cut_blocks(maps, reach).permute(1, 4, 5, 0, 2, 3, 6).flatten(3).permute(0, 3, 1, 2)
    found = F.conv2d(windows, blocks.flatten(0, 2).permute(0, 3, 1, 2), groups=blocks.shape[:2].numel())
    return found.permute(0, 2, 3, 1).reshape(len(found), -1, *blocks.shape[:3])


def match_blocks(maps: Tensor, blocks: Tensor, reach: Size) -> Tensor:
    """``(S, B, n)`` mean cosines of the descriptors, with each block at its best shift. See `correlate_blocks`."""
    return correlate_blocks(maps, blocks, reach).amax(1).mean(2).transpose(0, 1) / BLOCK**2


def place_blocks(maps: Tensor, blocks: Tensor, reach: Size) -> tuple[Tensor, Tensor]:
    """Where the ``(B, blocks, BLOCK, BLOCK, d)`` blocks of one face each are found in ``(B, h, w, d)`` maps.

    Returns:
        The blocks' ``(B, blocks, 2)`` centres in (x, y) places, and the ``(E, 2)`` pairs of neighbouring blocks.
    """
    ys, xs = (maps.new_tensor(block_origins(side)) + (BLOCK - 1) / 2 for side in maps.shape[1:3])
    down, across = (torch.arange(-steps, steps + 1, device=maps.device) for steps in reach)
    homes, shifts = torch.cartesian_prod(ys, xs), torch.cartesian_prod(down, across)
    best = correlate_blocks(maps[:, None], blocks[:, :, None], reach)[0, ..., 0].argmax(0)
    edges = ((homes[:, None] - homes).abs().sum(2) == BLOCK).triu().nonzero()
    return (homes + shifts[best]).flip(-1), edges
