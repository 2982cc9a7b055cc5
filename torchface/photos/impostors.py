"""A gallery's impostor scores: what each held-out person's photos score as strangers, on one scale."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from torchface.functional.gallery import mean_per_person, spread_over_people
from torchface.methods import Recognizer
from torchface.photos.cohort import LEAST_PEOPLE, Cohort
from torchface.photos.holdout import hold_out_people, joined
from torchface.photos.tail import COHORT_PEOPLE, CONFIDENCE, equal_shares, upper_bound, weighted_quantile

_SELF_MATCHES = 32
"""So many enrolled photos are scored to find the top of the scale."""


class Scale(NamedTuple):
    """Scores as levels: minus the logarithm of their distance from the best that a face can score.

    An exponential tail of levels is a Weibull tail of distances, which is the law of a nearest neighbour's. No bound
    on a level can pass the top.

    Attributes:
        top: The highest score of an enrolled photo for its own person.
        least: Smaller distances count as this.
    """

    top: float
    least: float

    def level(self, scores: Tensor) -> Tensor:
        """The levels of scores."""
        return -(self.top - scores).clamp(min=self.least).log()

    def score(self, level: float) -> float:
        """The score at a level."""
        return self.top - math.exp(-level)


class Impostors(NamedTuple):
    """The best wrong candidates of held-out people's photos, as the whole gallery's model would score them.

    Attributes:
        rows: ``(B,)`` the photos.
        owners: ``(B,)`` their people.
        columns: ``(B,)`` their best candidates.
        levels: ``(B,)`` the scores of those, on `scale`.
        cohort: ``(C,)`` the levels of the cohort's faces, if there is a cohort.
        scale: From scores to levels and back.
    """

    rows: Tensor
    owners: Tensor
    columns: Tensor
    levels: Tensor
    cohort: Tensor | None
    scale: Scale

    def bound(self, rate: float, confidence: float = CONFIDENCE) -> float:
        """The level that at most this share of strangers' photos reach. It is infinite if nothing shows that."""
        if self.cohort is None:  # nothing corrected for the folds, which gave a stranger a quarter fewer chances
            rate *= 0.75
        return upper_bound(self.levels, self.owners, rate, self.cohort, confidence)

    def only(self, kept: Tensor) -> "Impostors":
        """The photos that a mask keeps."""
        rows, owners, columns, levels = (part[kept] for part in (self.rows, self.owners, self.columns, self.levels))
        return Impostors(rows, owners, columns, levels, self.cohort, self.scale)


def score_impostors(model: Recognizer, rows: Tensor, deal: Tensor, cohort: Cohort | None, enough: int) -> Impostors:
    """Hold the people out, and bring each fold's scores onto the scale of the whole gallery's model.

    A model of fewer people scores on another scale, by far if two people became one. The cohort is scored by both, and
    Z-normalisation maps its mean and spread under the fold's model to those under the whole.
    """
    features = model.features[:0] if cohort is None else model.extract(cohort.faces)
    folds, owners = hold_out_people(model, rows, deal, features, enough), model.owners.cpu()
    selves = model.features[spread_over_people(model.owners, _SELF_MATCHES)]
    best = model.match(torch.cat([features, selves])).amax(1).cpu().double()
    raw, top = joined(folds), float(best.max())
    scale = Scale(top, max(1e-3 * (top - float(torch.cat([best, raw.scores]).min())), 1e-30))
    outside, levels = scale.level(best[: len(features)]), scale.level(raw.scores)
    if cohort is None or (kept := _not_enrolled(outside, cohort.owners.cpu(), levels, owners[raw.rows])) is None:
        return Impostors(raw.rows, owners[raw.rows], raw.columns, levels, None, scale)

    outside, normalised = outside[kept], []
    for fold in folds:
        spread, mean = torch.std_mean(scale.level(fold.cohort[kept]))
        if spread > 0:  # a classifier of one person gives every face the same score
            z_scores = (scale.level(fold.scores) - mean) / spread
            normalised.append(fold._replace(scores=outside.mean() + outside.std() * z_scores))
    held = joined(normalised)
    return Impostors(held.rows, owners[held.rows], held.columns, held.scores, outside, scale)


def _not_enrolled(cohort: Tensor, cohort_owners: Tensor, levels: Tensor, owners: Tensor) -> Tensor | None:
    """Mask the cohort's faces, leaving out people who are also enrolled. It is None if too few people are left.

    Such a person's mean level is beyond Tukey's fence for the held-out people's `levels` and the cohort's together.
    """
    weights = [equal_shares(owners) * len(owners.unique()), equal_shares(cohort_owners) * COHORT_PEOPLE]
    low, high = (weighted_quantile(torch.cat([levels, cohort]), torch.cat(weights), share) for share in (0.25, 0.75))
    means = mean_per_person(cohort[:, None], cohort_owners, int(cohort_owners.max()) + 1)[cohort_owners, 0]
    kept = means <= high + 1.5 * (high - low)
    return kept if len(cohort_owners[kept].unique()) >= LEAST_PEOPLE else None
