"""Faces as vectors of pixels, for the holistic methods."""

import torch.nn.functional as F
from torch import Tensor

from torchface.functional.geometry import resize

FLAT_VARIANCE = 1e-8
"""Added to a face's variance before dividing by its root, so that a constant face stays zero."""


def reduced_size(size: tuple[int, int], pixels: int | None) -> tuple[int, int]:
    """A (height, width) of the same shape with about `pixels` pixels, unless `size` has fewer.

    Example:
        >>> reduced_size((112, 92), 1024)
        (35, 29)
    """
    height, width = size
    scale = 1 if pixels is None else min(1, (pixels / max(height * width, 1)) ** 0.5)
    return max(1, round(height * scale)), max(1, round(width * scale))


def face_vectors(faces: Tensor, size: tuple[int, int], standardize: bool) -> Tensor:
    """Resize ``(B, 1, H, W)`` faces with antialiasing and flatten them, optionally to mean 0 and variance 1 each."""
    rows = resize(faces, size).flatten(1)
    return F.layer_norm(rows, rows.shape[1:], eps=FLAT_VARIANCE) if standardize else rows
