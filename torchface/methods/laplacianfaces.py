"""Laplacianfaces (He, Yan, Hu, Niyogi and Zhang 2005; Rentzeperis et al. 2006, 2.6)."""

import torch.nn.functional as F
from torch import Tensor

from torchface.functional.subspace import Span, discriminants, graph_scatters, neighbour_graph
from torchface.methods.subspace import Subspace
from torchface.settings import check_choice, check_count, check_flag, check_number

__all__ = ["Laplacianfaces"]


class Laplacianfaces(Subspace):
    """The nearest gallery image on the directions that keep neighbours close: ``(XᵀLX + ridge) w = λ XᵀDX w``.

    L is the Laplacian and D holds the degrees of a graph on the gallery's images. The smallest λ are kept.

    Args:
        components: How many directions to keep, at most the rank; None keeps all.
        graph: ``supervised`` joins an image to its nearest images of the same person, ``knn`` to those of anyone.
        neighbours: How many each image is joined to.
        heat: The heat kernel's squared width, as a share of the mean squared distance between images. None weighs
            all edges alike.
        ridge: Added to ``XᵀLX``, as a share of its mean eigenvalue.
        pca: Solve on this many principal components. None takes the whole space, which needs a ridge.
        unit_length: Scale the directions to unit length, instead of to unit variance along the edges.
        metric: ``cosine`` or ``euclidean``; see `Subspace`.
        standardize: Give each face a mean of 0 and a variance of 1 first.
        pixels: Shrink larger faces to about this many pixels first; None keeps them whole.
        lighting: See `Recognizer`.

    Example:
        >>> import torch
        >>> faces = torch.rand(6, 1, 8, 8, generator=torch.Generator().manual_seed(0))
        >>> Laplacianfaces().fit(faces, ["ann", "ann", "bob", "bob", "eve", "eve"]).predict(faces[1:3])
        ['ann', 'bob']
    """

    def __init__(
        self,
        components: int | None = 200,
        graph: str = "supervised",
        neighbours: int = 5,
        heat: float | None = 1.0,
        ridge: float = 0.5,
        pca: int | None = None,
        unit_length: bool = False,
        metric: str = "cosine",
        standardize: bool = True,
        pixels: int | None = 640,
        lighting: str = "none",
    ) -> None:
        super().__init__(metric, standardize, pixels, lighting)
        self.components = None if components is None else check_count("components", components)
        self.graph = check_choice("graph", graph, ("supervised", "knn"))
        self.neighbours = check_count("neighbours", neighbours)
        self.heat = None if heat is None else check_number("heat", heat, 0.01)
        self.ridge = check_number("ridge", ridge)
        self.pca = None if pca is None else check_count("pca", pca)
        self.unit_length = check_flag("unit_length", unit_length)

    def _weights(self, span: Span, owners: Tensor, people: int) -> Tensor:
        coordinates, lift = span.whole() if self.pca is None else span.principal(self.pca)
        graph = neighbour_graph(coordinates, self.neighbours, self.heat, owners if self.graph == "supervised" else None)
        # Of a batch of splits only the scores are seen, and a dual span leaves out unsupported directions by itself.
        ordered = self.unit_length or coordinates.ndim == 2 or not span.dual
        directions = discriminants(*graph_scatters(coordinates, *graph), self.ridge, self.components, ordered)
        return lift(F.normalize(directions, dim=-2) if self.unit_length else directions)
