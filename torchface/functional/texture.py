"""Local texture descriptors: Gabor energy in small cells, whitened in patches of 2x2 cells.

Maps are ``(..., h, w, channels)``, so that a patch is a row of a matrix product.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.gabor import GaborBank, gabor_magnitudes
from torchface.functional.geometry import resize
from torchface.functional.lighting import blur as blur
from torchface.functional.subspace import leading_eigenpairs

CELL = 4
"""The side of a cell, in pixels."""


def local_contrast(images: Tensor, sigma: float) -> Tensor:
    """The logarithm of ``(..., H, W)`` images, standardised in a Gaussian window of `sigma` pixels."""
    lifted = images - images.amin((-2, -1), keepdim=True).clamp(max=0)
    mean = lifted.mean((-2, -1), keepdim=True)
    logs = (lifted / mean.where(mean > 0, 1) + 0.05).log()
    detail = logs - blur(logs, sigma)
    return detail * (blur(detail.square(), sigma) + 1e-3).rsqrt()


def gabor_cells(images: Tensor, bank: GaborBank) -> Tensor:
    """``(N, H / 4, W / 4, K)`` roots of the pooled Gabor magnitudes of ``(N, H, W)`` images."""
    height, width = images.shape[-2:]
    magnitudes = gabor_magnitudes(images, bank, CELL // 2, (height + 16, width + 16))
    pooled = resize(magnitudes, (height // CELL, width // CELL)).permute(0, 2, 3, 1).contiguous()
    return ((pooled + 1e-6) / (pooled.mean(-1, keepdim=True) + 1e-4)).sqrt()


def mirror_cells(cells: Tensor, directions: int) -> Tensor:
    """The `gabor_cells` of the mirrored images, without filtering again."""
    return cells.unflatten(-1, (-1, directions)).flip(-3, -1).roll(1, -1).flatten(-2)


def cell_patches(cells: Tensor) -> Tensor:
    """Every 2x2 patch of ``(..., h, w, K)`` cells: ``(..., h - 1, w - 1, 4 K)``."""
    sides = (slice(None, -1), slice(1, None))
    return torch.cat([cells[..., rows, columns, :] for rows in sides for columns in sides], -1)


def learn_whitening(patches: Tensor, components: int, floor: float) -> Tensor:
    """An affine map ``(S, D + 1, components)`` from ``(S, n, D)`` patches to whitened principal components."""
    mean = patches.mean(1, keepdim=True)
    centred = patches - mean
    values, axes = leading_eigenpairs(centred.mT @ centred / patches.shape[1])
    gains = (values + floor * values.mean(1, keepdim=True) + 1e-6).rsqrt()
    linear = (axes * gains[:, None])[..., :components]
    return torch.cat([linear, -mean @ linear], 1)


def describe(cells: Tensor, whitening: Tensor) -> Tensor:
    """``(S, ..., h - 1, w - 1, components)`` whitened patches of ``(S, ..., h, w, K)`` cells, at unit length."""
    patches = cell_patches(cells)
    whitened = torch.baddbmm(whitening[:, -1:], patches.flatten(1, -2), whitening[:, :-1])
    return F.normalize(whitened, dim=-1).view(*patches.shape[:-1], -1)
