"""Block matching: each block of a face is looked for near its own place in another face."""

import torch.nn.functional as F
from torch import Tensor

NODES = 3
SPACING = 2
_PITCH = NODES * SPACING
_SPAN = _PITCH - SPACING + 1


def cut_blocks(maps: Tensor, reach: int = 0) -> Tensor:
    """Tile ``(..., h, w, d)`` maps with blocks, each with `reach` cells around it: ``(..., blocks, side, side, d)``."""
    top, left = ((side - _SPAN) % _PITCH // 2 for side in maps.shape[-3:-1])
    padded = F.pad(maps, (0, 0, reach - left, reach, reach - top, reach))
    side = _SPAN + 2 * reach
    return padded.unfold(-3, side, _PITCH).unfold(-3, side, _PITCH).movedim(-3, -1).flatten(-5, -4)


def block_templates(maps: Tensor) -> Tensor:
    """``(..., blocks, 3, 3, d)`` the nodes of each block."""
    return cut_blocks(maps)[..., ::SPACING, ::SPACING, :].contiguous()


def match_blocks(maps: Tensor, templates: Tensor, reach: int) -> Tensor:
    """``(S, B, n)`` from ``(S, B, views, h, w, d)`` maps and ``(S, n, blocks, 3, 3, d)`` templates."""
    splits, count, blocks = templates.shape[:3]
    windows = cut_blocks(maps, reach).permute(1, 2, 4, 5, 0, 3, 6).flatten(4).flatten(0, 1)
    filters = templates.transpose(1, 2).flatten(0, 2)
    found = F.conv2d(windows.permute(0, 3, 1, 2), filters.permute(0, 3, 1, 2), dilation=SPACING, groups=splits * blocks)
    best = found.permute(0, 2, 3, 1).reshape(maps.shape[1], -1, splits, blocks, count).amax(1)
    return best.mean(2).transpose(0, 1) / NODES**2
