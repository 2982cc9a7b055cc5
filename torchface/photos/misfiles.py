"""Finding pairs of enrolled people who score like one: a photo in the wrong folder, or one person under two names."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchface.photos.holdout import RELIABLE, Fold
from torchface.photos.impostors import Impostors

_MOST_PAIRS = 32

_WRONGLY_LEFT_OUT, _WRONGLY_NAMED = 0.05, 0.25
"""The most pairs of a sound gallery that are expected to be left out, and the most photos to be named."""


def misfiled_pairs(impostors: Impostors) -> Tensor:
    """Mask the impostor scores between people whose best score is an outlier.

    Each of the highest pairs is tested against the scores that are left without it and those above it. The last that
    fails takes those above with it, so that two misfiles cannot hide each other (Rosner's test).
    """
    pairs, levels = _pair_numbers(impostors.owners, impostors.columns), impostors.levels
    misfiled = tested = torch.zeros_like(pairs, dtype=torch.bool)
    for _ in range(min(_MOST_PAIRS, len(impostors.owners.unique()) - 1)):
        level, row = levels.masked_fill(tested, -torch.inf).max(0)
        tested = tested | (pairs == pairs[row])
        if tested.all():
            break
        if level > impostors.only(~tested).bound(_WRONGLY_LEFT_OUT / len(levels)):
            misfiled = tested
    return misfiled


def without_misfiles(impostors: Impostors, misfiled: Tensor, own: Fold, owners: Tensor) -> Impostors:
    """Leave the `misfiled` scores out, if the method names the other people's photos reliably.

    A method that often errs gives such scores to different people too, and the threshold must allow for them.
    """
    people = torch.cat([impostors.owners[misfiled], impostors.columns[misfiled]])
    others = own.only(~torch.isin(owners[own.rows], people))
    reliable = (others.columns == owners[others.rows]).sum() >= RELIABLE * len(others.rows)
    return impostors.only(~misfiled) if reliable else impostors


def photos_to_check(searched: Sequence[tuple[Impostors, Tensor]], own: Fold, owners: Tensor) -> list[tuple[int, int]]:
    """The photos that may be under the wrong name, as (row, column of the person whom it matches).

    They are the held-out photos that were taken for someone else with an outlying score, the surest first. A misfiled
    pair that has no such photo gives that of its best score.

    Args:
        searched: One or more sets of impostor scores, each with its mask from `misfiled_pairs`.
        own: The held-out photos.
        owners: The person of each row of the gallery.
    """
    (impostors, misfiled), mistaken = searched[0], own.only(own.columns != owners[own.rows])
    fence = impostors.only(~misfiled).bound(_WRONGLY_NAMED / max(len(mistaken.rows), 1))
    mistaken = mistaken.only(impostors.scale.level(mistaken.scores) > fence)
    photos = _surest_first(mistaken.rows, mistaken.columns, mistaken.scores)
    explained = {frozenset((int(owners[row]), column)) for row, column in photos}
    for outliers in (each.only(mask) for each, mask in searched):
        for row, column in _surest_first(outliers.rows, outliers.columns, outliers.levels):
            if (pair := frozenset((int(owners[row]), column))) not in explained:
                explained.add(pair)
                photos.append((row, column))
    return photos


def _surest_first(rows: Tensor, columns: Tensor, scores: Tensor) -> list[tuple[int, int]]:
    order = scores.argsort(descending=True)
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def _pair_numbers(first: Tensor, second: Tensor) -> Tensor:
    """One number for each unordered pair of people."""
    return first.minimum(second) << 32 | first.maximum(second)
