"""The quality check: faces that show too little to be anyone's, whatever they score."""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.lighting import blur

_LEAST_RANGE = 4 / 255

_LEAST_DETAIL = 0.41
"""Of fine detail, as a share of coarse detail. Sharp development faces have 0.53 or more."""


def is_blank(faces: Tensor) -> Tensor:
    """Whether each of ``(B, 1, H, W)`` faces in 0..1 spans less than four grey levels."""
    return faces.amax((1, 2, 3)) - faces.amin((1, 2, 3)) < _LEAST_RANGE


def is_blurred(faces: Tensor) -> Tensor:
    """Whether each face is far out of focus. Such faces score well against one another, whoever they are."""
    unit, edge = max(1, faces.shape[-1] / 64), min(faces.shape[-2:]) // 16  # the filters are one-sided at the edge
    smoothed = F.pad(torch.stack([blur(faces, unit * sigma) for sigma in (0.7, 1.4, 2.8)]), (-edge,) * 4)
    fine, coarse = smoothed.diff(dim=0).flatten(2).norm(dim=2)
    return fine < _LEAST_DETAIL * coarse
