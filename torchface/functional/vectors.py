"""Faces as plain pixels: resized, standardised and flattened."""

from torch import Tensor

from torchface.functional.geometry import resize


def z_score(images: Tensor) -> Tensor:
    """Bring each ``(..., H, W)`` image to mean 0 and variance 1. An image that is flat but for rounding becomes 0.

    Example:
        >>> import torch
        >>> z_score(torch.tensor([[[0.0, 255.0]], [[9.0, 9.0]]]))
        tensor([[[-1.,  1.]],
        <BLANKLINE>
                [[ 0.,  0.]]])
    """
    mean = images.mean((-2, -1), keepdim=True)
    centred = images - mean
    variance = centred.square().mean((-2, -1), keepdim=True)
    varied = variance > (1e-5 * mean).square() + 1e-20
    return centred * (variance.where(varied, 1).rsqrt() * varied)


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
    faces = resize(faces, size)
    return (z_score(faces) if standardize else faces).flatten(1)
