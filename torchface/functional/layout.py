"""Where the grid of elastic matching lies on a face. Nodes, placements and cells are numbered row by row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Grid(NamedTuple):
    """A grid of nodes and the room that it has on a field: a lattice of Gabor magnitudes. Lengths are its steps.

    Attributes:
        shape: The rows and columns of nodes.
        gap: The distance between neighbours.
        reach: A node moves at most this far in x and in y.
        slack: A template's own nodes lie at most this far from the regular grid.
        placements: The rows and columns of places for the rigid grid, numbered row by row.
    """

    shape: tuple[int, int]
    gap: int
    reach: int
    slack: int
    placements: tuple[int, int]

    @property
    def margin(self) -> int:
        """How far the field extends beyond the outermost placement."""
        return self.reach + self.slack

    @property
    def span(self) -> tuple[int, int]:
        """The height and width of the part of the field that one node can get to."""
        return self.placements[0] + 2 * self.margin, self.placements[1] + 2 * self.margin

    def edges(self) -> Tensor:
        """``(E, 2)`` pairs of neighbours, on the CPU."""
        nodes = torch.arange(math.prod(self.shape), device="cpu").view(self.shape)
        across, down = nodes.unfold(1, 2, 1), nodes.unfold(0, 2, 1)
        return torch.cat([across.reshape(-1, 2), down.reshape(-1, 2)])

    def nodes(self, placement: Tensor) -> Tensor:
        """``(..., L, 2)`` the regular grid's (x, y) on the field, at each of ``(...)`` placements."""
        number = torch.arange(math.prod(self.shape), device=placement.device)
        return (
            self.gap * cell_points(number, self.shape[1])
            + cell_points(placement, self.placements[1])[..., None, :]
            + self.margin
        )


class Layout(NamedTuple):
    """A grid on a frame.

    Attributes:
        grid: The grid and its room.
        first: The placement at which templates are cut.
        corner: The lattice's first point, in (x, y) pixels.
        pitch: A step of the lattice, in pixels.
    """

    grid: Grid
    first: int
    corner: tuple[float, float]
    pitch: float


def lay_out(
    size: Sequence[int],
    shape: Sequence[int],
    spacing: int,
    reach: int,
    step: int,
    origin: Sequence[float] | None,
    saliency: bool,
) -> Layout:
    """Put a grid of `shape` on a frame of `size`. `ElasticMatching` describes the other arguments."""
    # The scale that leaves a spacing to spare all round. A grid grows only a quarter at a time.
    scale = min(side / (nodes + 1) for side, nodes in zip(size, shape, strict=True)) / spacing
    scale = scale if scale < 1 else math.floor(4 * scale) / 4
    pitch, gap, moves = scale * step, spacing // step, reach // step

    rooms = [side - 1 - (nodes - 1) * gap * pitch for side, nodes in zip(size, shape, strict=True)]
    starts = [room / 2 for room in rooms] if origin is None else origin[::-1]
    if any(start > room for start, room in zip(starts, rooms, strict=True)):
        raise ValueError(f"origin {origin} puts the grid outside the image; it can be up to {rooms[::-1]}")

    # It may slide two spacings each way, as long as it stays inside.
    up, left = (min(int(start / pitch), 2 * gap) for start in starts)
    down, right = (min(int((room - start) / pitch), 2 * gap) for start, room in zip(starts, rooms, strict=True))
    grid = Grid((shape[0], shape[1]), gap, moves, moves if saliency else 0, (up + 1 + down, left + 1 + right))
    corner = (starts[1] - pitch * (left + grid.margin), starts[0] - pitch * (up + grid.margin))
    return Layout(grid, up * grid.placements[1] + left, corner, pitch)


def cell_points(cells: Tensor, width: int) -> Tensor:
    """The ``(..., 2)`` (x, y) of numbered cells."""
    return torch.stack([cells % width, cells // width], -1)


def cell_numbers(points: Tensor, width: int) -> Tensor:
    """The numbers of the cells at ``(..., 2)`` (x, y)."""
    return points[..., 0] + width * points[..., 1]
