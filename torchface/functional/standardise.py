"""Removing an image's overall brightness and contrast."""

from torch import Tensor


def standardise(images: Tensor) -> Tensor:
    """Bring each ``(..., H, W)`` image to mean 0 and variance 1. An image that is flat but for rounding becomes 0.

    Example:
        >>> import torch
        >>> standardise(torch.tensor([[[0.0, 255.0]], [[9.0, 9.0]]]))
        tensor([[[-1.,  1.]],
        <BLANKLINE>
                [[ 0.,  0.]]])
    """
    mean = images.mean((-2, -1), keepdim=True)
    centred = images - mean
    variance = centred.square().mean((-2, -1), keepdim=True)
    varied = variance > (1e-5 * mean).square() + 1e-20
    return centred * (variance.where(varied, 1).rsqrt() * varied)
