"""The region check: a match must rest on more than one part of the face.

A discriminant rewards whatever sets a person apart. If only Ann wears dark glasses in the gallery, or only her photos
are noisy, then a stranger who shares that scores high for Ann. Such a score comes from a few bands of the face, or
from bands that look like nobody's face, whereas a true match is supported nearly everywhere.
"""

import torch
from torch import Tensor

from torchface.functional.gallery import spread_over_people
from torchface.functional.precision import full_precision
from torchface.methods import Recognizer
from torchface.methods.robust import RobustFaces

_LEAST_SUPPORT = 0.35
"""The share of a match's lead that its weakest bands must have. It was chosen on development data."""

_WEAKEST = 3
"""So many of the five bands are averaged. One or two may differ in a true match, under a shadow or a smile."""

_PENALTY = 2
"""The weight of the weakest bands' resemblance to faces in general. So was this."""

_SAMPLE = 16
"""So many gallery faces show how similar different people usually are."""


class RegionCheck:
    """Measures how evenly a face supports its match, in a gallery of two people or more."""

    def __init__(self, model: RobustFaces) -> None:
        self.model, self._match_bands = model, model.band_matcher()
        sample = spread_over_people(model.owners, _SAMPLE)
        self._usual = self._to_others(self._match_bands(model.features[sample]), model.owners[sample]).mean(0)

    @classmethod
    def of(cls, model: Recognizer) -> "RegionCheck | None":
        """The check for a model, if it compares faces by region and has people to tell apart."""
        return cls(model) if isinstance(model, RobustFaces) and len(model.people) > 1 else None

    def support(self, features: Tensor, similarities: Tensor, columns: Tensor) -> Tensor:
        """``(B,)`` the weakest bands' share of the lead of the people in `columns`.

        A lead is what a score gains from the face being more similar to that person's images than to the others.
        """
        parts = torch.cat([similarities[..., None], self._match_bands(features)], 2)  # the whole face, then its bands
        to_others = self._to_others(parts, columns)
        leads = ((parts - to_others[:, None]) * self.model.weights[0].T[columns, :, None]).sum(1)
        evidence = _weakest(leads[:, 1:]) + _PENALTY * _weakest(to_others[:, 1:] - self._usual)
        return evidence / leads[:, 0].clamp(min=1e-6)

    def _to_others(self, parts: Tensor, columns: Tensor) -> Tensor:
        """Average ``(B, N, K)`` similarities over the images of everyone but the person in `columns`."""
        others = (self.model.owners != columns[:, None])[..., None]
        return (parts * others).sum(1) / others.sum(1)


def match_and_check(
    model: Recognizer, regions: RegionCheck | None, features: Tensor, least: float = -torch.inf
) -> tuple[Tensor, Tensor]:
    """``(B, P)`` scores, and whether each face's best match passes the region check.

    Args:
        model: The fitted method.
        regions: The check, on `model` or on a copy in which more people were enrolled. With None, every face passes.
        features: Of the faces.
        least: Faces that score less are not matched again, and pass.
    """
    passed = torch.ones(len(features), dtype=torch.bool, device=features.device)
    if regions is None or len(features) == 0:
        return model.match(features), passed
    similarities = regions.model.similarities(features)
    with full_precision(features.device):
        scores = similarities @ regions.model.weights[0] if regions.model is model else model.match(features)
    best, columns = scores.max(1)
    if len(rows := (best >= least).nonzero()[:, 0]):
        passed[rows] = regions.support(features[rows], similarities[rows], columns[rows]) >= _LEAST_SUPPORT
    return scores, passed


def _weakest(values: Tensor) -> Tensor:
    return values.topk(_WEAKEST, largest=False).values.mean(1)
