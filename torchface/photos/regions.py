"""The region check: a match must rest on more than one part of the face.

A discriminant rewards whatever sets a person apart. If only Ann wears dark glasses in the gallery, or only her photos
are noisy, then a stranger who shares that scores high for Ann. Such a score comes from a few bands of the face, or
from bands that look like nobody's face, whereas a true match is supported nearly everywhere.
"""

from torch import Tensor

from torchface.functional.gallery import spread_over_people
from torchface.methods import Recognizer
from torchface.methods.robust import RobustFaces

LEAST_SUPPORT = 1 / 3
"""The share of a match's lead that its weakest bands must have."""

_WEAKEST = 3
"""So many of the five bands are averaged. One or two may differ in a true match, under a shadow or a smile."""

_PENALTY = 2
"""The weight of the weakest bands' resemblance to faces in general. It was chosen on development data."""

_SAMPLE = 16
"""So many gallery faces show how similar different people usually are."""


class RegionCheck:
    """Measures how evenly a face supports its match in a gallery of two people or more."""

    def __init__(self, model: RobustFaces) -> None:
        self._model, self._match_bands = model, model.band_matcher()
        sample = spread_over_people(model.owners, _SAMPLE)
        self._usual = self._to_others(self._match_bands(model.features[sample]), model.owners[sample]).mean(0)

    @classmethod
    def of(cls, model: Recognizer) -> "RegionCheck | None":
        """The check for a model, if it compares faces by region and has people to tell apart."""
        return cls(model) if isinstance(model, RobustFaces) and len(model.people) > 1 else None

    def support(self, features: Tensor, scores: Tensor, columns: Tensor) -> Tensor:
        """``(B,)`` the weakest bands' share of the lead of the person in `columns`, given all ``(B, P)`` `scores`."""
        bands = self._match_bands(features)
        to_others = self._to_others(bands, columns)
        band_leads = ((bands - to_others[:, None]) * self._model.weights[0].T[columns, :, None]).sum(1)
        lead = scores.gather(1, columns[:, None])[:, 0] - scores.mean(1)
        return (_weakest(band_leads) + _PENALTY * _weakest(to_others - self._usual)) / lead.clamp(min=1e-6)

    def _to_others(self, bands: Tensor, columns: Tensor) -> Tensor:
        """``(B, bands)`` mean similarities to the images of everyone but the person in `columns`."""
        others = (self._model.owners != columns[:, None])[..., None]
        return (bands * others).sum(1) / others.sum(1)


def _weakest(values: Tensor) -> Tensor:
    return values.topk(_WEAKEST, largest=False).values.mean(1)
