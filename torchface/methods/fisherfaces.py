"""Fisherfaces (Belhumeur, Hespanha and Kriegman 1997; Rentzeperis et al. 2006, 2.2)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.subspace import Frame, Span, class_scatters, discriminants, rounding_level
from torchface.methods.subspace import Subspace
from torchface.settings import check_count, check_flag, check_number

__all__ = ["Fisherfaces"]


class Fisherfaces(Subspace):
    """The nearest gallery image on the directions that best tell people apart: ``S_b w = λ (S_w + ridge) w``.

    Args:
        components: How many directions to keep, at most one fewer than there are people; None keeps that many.
        ridge: Added to the within-person scatter, as a share of its mean eigenvalue.
        pca: Solve on this many principal components. ``textbook`` takes N - c of them for N distinct images of c
            people, and None takes the whole space, which needs a ridge.
        unit_length: Scale the directions to unit length, instead of to unit within-person variance.
        metric: ``cosine`` or ``euclidean``; see `Subspace`.
        standardize: Give each face a mean of 0 and a variance of 1 first.
        pixels: Shrink larger faces to about this many pixels first; None keeps them whole.
        lighting: See `Recognizer`.

    Example:
        >>> faces = torch.rand(6, 1, 8, 8, generator=torch.Generator().manual_seed(0))
        >>> model = Fisherfaces().fit(faces, ["ann", "ann", "bob", "bob", "eve", "eve"])
        >>> model.predict(faces[1:3]), model.transform(faces).shape
        (['ann', 'bob'], torch.Size([6, 2]))
    """

    def __init__(
        self,
        components: int | None = 200,
        ridge: float = 0.5,
        pca: int | str | None = None,
        unit_length: bool = False,
        metric: str = "cosine",
        standardize: bool = True,
        pixels: int | None = 640,
        lighting: str = "none",
    ) -> None:
        super().__init__(metric, standardize, pixels, lighting)
        self.components = None if components is None else check_count("components", components)
        self.ridge = check_number("ridge", ridge)
        if isinstance(pca, str) and pca != "textbook":
            raise ValueError(f"pca must be a count, 'textbook' or None; got {pca!r}")
        self.pca = pca if pca is None or isinstance(pca, str) else check_count("pca", pca)
        self.unit_length = check_flag("unit_length", unit_length)

    def _weights(self, span: Span, owners: Tensor, people: int) -> Tensor:
        if people == 1:  # there is nobody to tell apart yet, and the person's own variation is all that is known
            return span.principal(self.components).axes()
        coordinates, lift = self._frame(span, owners, people)
        count = min(self.components or people, people - 1)
        directions = discriminants(*class_scatters(coordinates, owners, people), self.ridge, count)
        return lift(F.normalize(directions, dim=-2) if self.unit_length else directions)

    def _frame(self, span: Span, owners: Tensor, people: int) -> Frame:
        if self.pca is None:
            return span.whole()
        if isinstance(self.pca, int):
            return span.principal(self.pca)
        # N - c is the rank of the within-person scatter, which repeated images do not add to
        coordinates, lift = span.principal(max(len(owners) - 1, 1))
        _, scatter = class_scatters(coordinates, owners, people)
        noise = rounding_level(coordinates.mT @ coordinates / len(owners))
        rank = (torch.linalg.eigvalsh(scatter)[..., None, :] > noise).sum(-1, keepdim=True)
        kept = torch.arange(scatter.shape[-1], device=scatter.device) < rank.clamp_min(people - 1)
        return Frame(coordinates * kept, lift)
