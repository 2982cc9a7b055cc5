"""What a method shows of itself, as tensors. `torchface.report` draws them."""

from typing import NamedTuple

from torch import Tensor


class Picture(NamedTuple):
    """A sheet of small panels.

    Attributes:
        title: What the panels show.
        images: ``(K, H, W)`` grey panels, each drawn on its own scale.
        captions: A line under each panel.
        points: ``(K, L, 2)`` graph nodes in (x, y) pixels, drawn over the panels.
        edges: ``(E, 2)`` pairs of node numbers to join.
        regions: ``(K, h, w)`` integer labels, tinted and stretched over the panels.
    """

    title: str
    images: Tensor
    captions: list[str] | None = None
    points: Tensor | None = None
    edges: Tensor | None = None
    regions: Tensor | None = None
