"""Comparing Gabor jets, and estimating how far apart they were taken (Wiskott et al. 1997; Bolme 2003).

With amplitudes a and phases p, the similarity of a model jet and a probe jet at a displacement d is

    S(d) = sum_j a_j a'_j cos(p_j - p'_j - d·k_j) / (|a| |a'|),

from -1 to 1. Where S is highest, the model's feature lies d from the place where the probe jet was taken.

Conventions:
    `model` and `probe` are ``(..., K)`` complex jets that broadcast, and `waves` is ``(K, 2)``, from
    ``GaborBank.wave_vectors``. Displacements are (x, y) in the unit of `waves`. A flat region's jet is like no other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.chunking import in_chunks
from torchface.functional.gabor import carrier

FLAT = 1e-6
"""Jets shorter than this are rounding noise. One grey level of an 8-bit image gives a thousand times more."""

NARROWING = (2.0, 2.0, 1.0, 1.0, 0.5, 0.25)
"""The steps of the local search, in turn."""


class Displacement(NamedTuple):
    """Where a model jet fits best.

    Attributes:
        offset: ``(..., 2)`` the displacement d.
        similarity: ``(...)`` S(d).
    """

    offset: Tensor
    similarity: Tensor


def unit_jets(jets: Tensor, power: float = 1.0, dim: int = -1) -> Tensor:
    """Complex jets, or their magnitudes, with the amplitudes raised to `power` and then scaled to unit length.

    A power below 1 keeps the few strongest kernels from deciding a comparison.
    """
    energy = (jets.real.square() + jets.imag.square() if jets.is_complex() else jets.square()) + FLAT**2
    raised = energy**power
    return jets * (raised / energy / raised.sum(dim, keepdim=True)).sqrt()


def magnitude_similarity(model: Tensor, probe: Tensor) -> Tensor:
    """The cosine between the amplitudes, from 0 to 1. It changes slowly with position."""
    return (unit_jets(model).abs() * unit_jets(probe).abs()).sum(-1)


def phase_similarity(model: Tensor, probe: Tensor) -> Tensor:
    """S(0)."""
    return _cross(model, probe).real.sum(-1)


def predictive_step(model: Tensor, probe: Tensor, waves: Tensor) -> Displacement:
    """The peak of the second-order expansion of S. It reaches half the shortest wavelength."""
    cross = _cross(model, probe)
    waves = waves.to(cross.real)
    weights, phases = cross.abs(), (cross + FLAT**2).angle()
    x, y = ((weights * phases) @ waves).unbind(-1)
    xx, xy, _, yy = (weights @ (waves[:, :, None] * waves[:, None]).flatten(1)).unbind(-1)
    xx, yy = xx + FLAT, yy + FLAT
    offset = torch.stack([yy * x - xy * y, xx * y - xy * x], -1) / (xx * yy - xy * xy)[..., None]
    return _at(offset, cross, waves)


def local_search(model: Tensor, probe: Tensor, waves: Tensor, steps: Sequence[float] = NARROWING) -> Displacement:
    """Climb S from zero: for each of `steps`, stay or move that far to the best of the eight neighbours."""
    cross = _cross(model, probe)
    shape, waves = cross.shape[:-1], waves.to(cross.real)
    cross, neighbours = cross.reshape(-1, len(waves)), square(1, waves).roll(-4, 0)  # staying wins a tie
    offset = waves.new_zeros(len(cross), 2)
    for step in steps:
        turns = carrier(step * neighbours @ waves.T)
        best = (_pairs(cross.detach()) @ _pairs(turns).T).max(1).indices
        cross = cross * turns.conj().resolve_conj().index_select(0, best)
        offset = offset.add(neighbours.index_select(0, best), alpha=step)
    return Displacement(offset.view(*shape, 2), cross.real.sum(1).view(shape))


def grid_search(model: Tensor, probe: Tensor, waves: Tensor, reach: float = 8.0, step: float = 0.5) -> Displacement:
    """Try every displacement up to `reach` in x and y, `step` apart.

    Example:
        >>> from torchface.functional.gabor import STANDARD_BANK, gabor_jets
        >>> image = torch.rand(96, 96, generator=torch.Generator().manual_seed(0))
        >>> model, probe = gabor_jets(image, torch.tensor([[50.0, 47.0], [47.0, 48.5]]))
        >>> grid_search(model, probe, STANDARD_BANK.wave_vectors()).offset
        tensor([ 3.0000, -1.5000])
    """
    cross = _cross(model, probe)
    offsets = step * square(int(reach / step), cross.real)
    table = _pairs(carrier(offsets @ waves.to(offsets).T))
    rows = _pairs(cross.detach()).reshape(-1, table.shape[1])
    best = in_chunks(lambda part: _product(part, table).argmax(1), rows, row_bytes=len(table) * table.element_size())
    return _at(offsets[best].view(*cross.shape[:-1], 2), cross, waves)


def grid_similarity(model: Tensor, probe: Tensor, waves: Tensor, reach: float = 8.0, step: float = 0.5) -> Tensor:
    """The similarity that `grid_search` finds, several times faster for not saying where.

    S is an even part plus an odd part, so the better of S(d) and S(-d) is ``even + |odd|``: half the grid will do.
    """
    cross = _cross(model, probe)
    offsets = step * square(int(reach / step), cross.real)
    phases = offsets[len(offsets) // 2 :] @ waves.to(offsets).T
    cos, sin = phases.cos(), phases.sin()

    def peak(rows: Tensor) -> Tensor:
        return _product(rows.imag, sin).abs_().add_(_product(rows.real, cos)).amax(1)

    row_bytes = 4 * len(phases) * phases.element_size()
    return in_chunks(peak, cross.reshape(-1, len(waves)), row_bytes=row_bytes).view(cross.shape[:-1])


def square(reach: int, like: Tensor) -> Tensor:
    """``(n, 2)`` whole-number points up to `reach` in x and y. Reversing their order negates them."""
    side = torch.arange(-reach, reach + 1, dtype=like.dtype, device=like.device)
    return torch.stack(torch.meshgrid(side, side, indexing="xy"), -1).view(-1, 2)


def _at(offset: Tensor, cross: Tensor, waves: Tensor) -> Displacement:
    return Displacement(offset, (cross * carrier(-offset @ waves.to(offset).T)).real.sum(-1))


def _cross(model: Tensor, probe: Tensor) -> Tensor:
    return unit_jets(model) * unit_jets(probe).conj().resolve_conj()


def _pairs(jets: Tensor) -> Tensor:
    """Real and imaginary parts side by side: the dot product of two such rows is the real part of ``a * conj(b)``."""
    return torch.view_as_real(jets).flatten(-2)


def _product(rows: Tensor, table: Tensor) -> Tensor:
    """``rows @ table.T``, as a convolution: on CPUs with AVX-512, torch's kernels for that are twice as fast.

    The stride moves nowhere, but without it torch would turn the convolution back into its matrix product.
    """
    if len(rows) == 0:
        return rows @ table.T
    line = rows.contiguous()[None, None].permute(0, 3, 1, 2)
    return F.conv2d(line, table[:, :, None, None], stride=(2, 1))[0, :, 0].T
