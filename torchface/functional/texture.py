"""Texture descriptors: Gabor energy in small cells, whitened in patches of 2x2 cells.

Maps are ``(..., h, w, channels)``, so that a patch is a row of a matrix product.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.gabor import GaborBank, gabor_magnitudes
from torchface.functional.geometry import resize
from torchface.functional.lighting import blur
from torchface.functional.subspace import leading_eigenpairs

CELL = 4
"""The side of a cell, in pixels."""


def log_brightness(images: Tensor) -> Tensor:
    """``log(pixel / mean + 0.3)`` of ``(..., H, W)`` images. One with negative pixels is lifted until it has none.

    Light multiplies a face by a factor that changes slowly. The logarithm makes it a term, which Gabor kernels reject.
    """
    lifted = images - images.amin((-2, -1), keepdim=True).clamp(max=0)
    mean = lifted.mean((-2, -1), keepdim=True)
    return (lifted / mean.where(mean > 0, 1) + 0.3).log()


def gabor_cells(images: Tensor, bank: GaborBank, balance: bool = True) -> Tensor:
    """For each cell of ``(N, H, W)`` images, the logarithm of each kernel's share of the Gabor magnitude.

    Args:
        images: At least one cell high and wide.
        bank: The kernels.
        balance: Whether each kernel's magnitudes are first divided by their mean over the image. That cancels what
            scales a whole band of frequencies: blur, sharpening, a lower resolution.

    Example:
        >>> gabor_cells(torch.rand(2, 96, 80), GaborBank(scales=3)).shape
        torch.Size([2, 24, 20, 24])
    """
    height, width = images.shape[-2:]
    magnitudes = gabor_magnitudes(images, bank, CELL // 2, period=(height + 4 * CELL, width + 4 * CELL))
    pooled = resize(magnitudes, (height // CELL, width // CELL)).permute(0, 2, 3, 1).contiguous() + 1e-4
    if balance:
        pooled = pooled / pooled.mean((1, 2), keepdim=True)
    return (pooled / pooled.mean(-1, keepdim=True) + 0.3).log()


def fine_cells(cells: Tensor, sigma: float = 1.5) -> Tensor:
    """``(..., h, w, K)`` cells less their local mean, a Gaussian of `sigma` cells.

    Noise, blur and compression add about the same to every cell, and so does `balance` when part of a face is covered.
    """
    return cells - blur(cells.movedim(-1, -3), sigma).movedim(-3, -1)


def mirror_cells(cells: Tensor, directions: int) -> Tensor:
    """The `gabor_cells` of the mirrored images, without filtering again: direction d becomes direction -d."""
    return cells.unflatten(-1, (-1, directions)).flip(-3, -1).roll(1, -1).flatten(-2)


def cell_patches(cells: Tensor) -> Tensor:
    """Every 2x2 patch of ``(..., h, w, K)`` cells: ``(..., h - 1, w - 1, 4 K)``."""
    sides = (slice(None, -1), slice(1, None))
    return torch.cat([cells[..., rows, columns, :] for rows in sides for columns in sides], -1)


def patch_projection(cells: Tensor, components: int, whiten: bool) -> Tensor:
    """The principal components of all patches of ``(S, ..., h, w, K)`` cells, for S galleries.

    Returns:
        ``(S, 4 K + 1, components)`` affine maps, the offset last. If `whiten`, a component is divided by the root of
        its variance plus a tenth of the mean variance.
    """
    patches = cell_patches(cells).flatten(1, -2)
    mean = patches.mean(1, keepdim=True)
    centred = patches.sub_(mean)
    variances, axes = leading_eigenpairs(centred.mT @ centred / patches.shape[1])
    if whiten:
        axes = axes * (variances + 0.1 * variances.mean(1, keepdim=True) + 1e-4).rsqrt()[:, None]
    return torch.cat([axes, -mean @ axes], 1)[..., :components].contiguous()


def describe_patches(cells: Tensor, projection: Tensor) -> Tensor:
    """The projected patches of ``(S, ..., h, w, K)`` cells at unit length: ``(S, ..., h - 1, w - 1, components)``."""
    patches = cell_patches(cells)
    projected = torch.baddbmm(projection[:, -1:], patches.flatten(1, -2), projection[:, :-1])
    return F.normalize(projected, dim=-1, eps=1e-3).view(*patches.shape[:-1], -1)
