"""An upper confidence bound on a high quantile of impostor scores, with people as the independent samples."""

import math
from statistics import NormalDist

import torch
from torch import Tensor

CONFIDENCE = 0.95

COHORT_PEOPLE = 7
"""A cohort comes from another camera, so it counts as only this many of the gallery's own people."""

_TAIL_PEOPLE = 8
"""The tail is the upper half of the scores, or this many people's share of them if that is less."""


def upper_bound(
    scores: Tensor, owners: Tensor, rate: float, cohort: Tensor | None = None, confidence: float = CONFIDENCE
) -> float:
    """A level that at most a share `rate` of new people's scores will reach.

    This is the peaks-over-threshold method with an exponential tail. The top share ``a`` of the scores starts at ``u``
    and has the mean excess ``b``, so the quantile is ``u + b log(a / rate)``. The standard errors of ``u`` and ``b``
    count people and not scores, so the bound widens as the people get fewer.

    Args:
        scores: ``(N,)`` the best impostor score of each photo.
        owners: ``(N,)`` the person in each photo. Every person has the same weight.
        rate: The share, at most one half.
        cohort: Other people's scores, which steady ``b``. They are strangers too, so ``u`` is at least their median.
        confidence: The probability with which the bound holds.

    Returns:
        The level. It is infinite if the scores are too few, or too alike, to show a spread.

    Example:
        >>> scores = torch.empty(20_000).exponential_(generator=torch.Generator().manual_seed(0))
        >>> [round(upper_bound(scores, torch.arange(20_000) % people, 0.01), 1) for people in (2, 20, 20_000)]
        [21.7, 6.4, 4.7]
    """
    people = len(owners.unique())
    share = max(rate, min(0.5, _TAIL_PEOPLE / max(people, 1)))
    start, excess = _tail(scores, equal_shares(owners), share) if people else (-math.inf, 0)
    weight = max(2 * share * people, len(owners[scores > start].unique()))  # the people whom the tail rests on
    freedom = max(weight - 1, 0)
    excess *= weight
    if cohort is not None:
        median, cohort_excess = _tail(cohort, torch.full_like(cohort, 1 / len(cohort)), 0.5)
        start = max(start, median)
        excess, freedom = excess + COHORT_PEOPLE * cohort_excess, freedom + COHORT_PEOPLE
    if not (freedom and excess > 0):
        return math.inf
    reach = math.log(share / rate)
    error = math.sqrt(2 * (1 - share) / max(weight, 1) + reach**2 / freedom)
    return start + excess / freedom * (reach + NormalDist().inv_cdf(confidence) * error)


def equal_shares(owners: Tensor) -> Tensor:
    """Weights of photos that sum to 1, and to the same for each person."""
    people, numbers, counts = owners.unique(return_inverse=True, return_counts=True)
    return 1 / (len(people) * counts[numbers].double())


def weighted_quantile(scores: Tensor, weights: Tensor, share: float) -> float:
    """The least score that has this share of the total weight at or below it."""
    ordered, order = scores.sort()
    below = weights[order].cumsum(0)
    return float(ordered[torch.searchsorted(below, share * below[-1]).clamp(max=len(scores) - 1)])


def _tail(scores: Tensor, weights: Tensor, share: float) -> tuple[float, float]:
    """Where the top `share` of the scores starts, and their mean excess over that."""
    start = weighted_quantile(scores, weights, 1 - share)
    return start, float((weights * (scores - start).clamp(min=0)).sum()) / share
