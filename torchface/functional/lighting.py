"""Lighting corrections for ``(..., C, H, W)`` images."""

from torch import Tensor

LIGHTING = ("none", "equalize", "clahe", "tan_triggs")


def to_grey(images: Tensor) -> Tensor:
    """Luma (ITU-R BT.601) of ``(..., 3, H, W)`` float images; grey images pass through."""
    if images.shape[-3] == 1:
        return images
    red, green, blue = images.split(1, -3)
    return green + 0.299 * (red - green) + 0.114 * (blue - green)


def correct_lighting(images: Tensor, lighting: str) -> Tensor:
    """Apply the correction of this name."""
    if lighting == "none":
        return images
    raise NotImplementedError
