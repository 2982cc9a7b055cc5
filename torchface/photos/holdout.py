"""Scoring a gallery's own images as if they were new: whole people as strangers, and single photos as their owners'."""

import logging
import math

import torch
from torch import Tensor

from torchface.checks import Label
from torchface.functional.chunking import in_chunks
from torchface.functional.gallery import spread_over_people
from torchface.methods import Recognizer

_log = logging.getLogger(__name__)

OWN_SPLITS = 5
"""The most photos of one person that are held out, each in a split of its own."""

_FOLDS = 4
_ENOUGH_OWN, _MOST_OWN = 40, 200

_CROWD = 100
"""Among so many people, a score hardly depends on whether its own face helped to train the shared part."""


def distinct_images(recognizer: Recognizer) -> Tensor:
    """The gallery's image numbers, less those of photos that were enrolled again, which are no new evidence."""
    features, owners = recognizer.features, recognizer.owners
    ramp = torch.linspace(0, 1, features[0].numel(), device=features.device)
    keys = in_chunks(lambda rows: (rows.flatten(1) * ramp).sum(1), features, row_bytes=2 * ramp.nbytes)
    order = keys.argsort()
    order = order[owners[order].argsort(stable=True)]  # copies are now neighbours

    def differ(earlier: Tensor, later: Tensor) -> Tensor:
        first, second = (features[rows].flatten(1).float() for rows in (earlier, later))
        return (owners[earlier] != owners[later]) | ((first - second).norm(dim=1) > 1e-3 * first.norm(dim=1))

    new = in_chunks(differ, order[:-1], order[1:], row_bytes=3 * ramp.nbytes)
    return torch.cat([order[:1], order[1:][new]]).sort().values.cpu()


def hold_out_people(recognizer: Recognizer, images: Tensor, enough: int) -> tuple[Tensor, float, list[Label] | None]:
    """Score each quarter of the people against the rest, until there are `enough` scores.

    Returns:
        Their best scores, the mean share of images that stayed in, and the two people of the highest score.
    """
    owners, folds = recognizer.owners.cpu()[images], min(_FOLDS, len(recognizer.people))
    scores, pairs, shares = [], [], []
    for fold in range(folds):
        out = owners % folds == fold
        tried = spread_over_people(owners[out], enough)
        best, columns = _best(recognizer, images[~out][None], images[out][tried][None])
        if len(best):
            scores.append(best)
            pairs.append(torch.stack([owners[out][tried], owners[~out].unique()[columns]], 1))
            shares.append(1 - int(out.sum()) / len(owners))
        if sum(map(len, scores)) >= enough:
            break
    if sum(map(len, scores)) < 2:  # one score shows no spread
        return torch.empty(0, device="cpu"), 1, None
    best = torch.cat(scores)
    most_alike = [recognizer.people[column] for column in sorted(torch.cat(pairs)[best.argmax()].tolist())]
    return best, sum(shares) / len(shares), most_alike


def hold_out_photos(recognizer: Recognizer, images: Tensor) -> tuple[Tensor, Tensor]:
    """Best scores of one image at a time of people who have several, and whether each was for the right person."""
    owners = recognizer.owners.cpu()[images]
    counts = owners.bincount()
    several = (counts > 1).nonzero()[:, 0]
    several = several[spread_over_people(several, _MOST_OWN)]
    splits = min(OWN_SPLITS, int(counts.max()), math.ceil(_ENOUGH_OWN / max(1, len(several))))
    turns = torch.arange(splits, device="cpu")[:, None] * counts[several] // splits
    probes = owners.argsort(stable=True)[(counts.cumsum(0) - counts)[several] + turns]
    kept = torch.ones(splits, len(owners), dtype=torch.bool, device="cpu").scatter_(1, probes, False)
    scores, columns = _best(recognizer, images[kept.nonzero()[:, 1].view(splits, -1)], images[probes])
    return scores, columns == owners[probes.flatten()[: len(scores)]]


def _best(recognizer: Recognizer, train: Tensor, probes: Tensor) -> tuple[Tensor, Tensor]:
    """Each probe's best score and its column. There are none if either side is empty or too small for the method.

    A shared part that is learned again has not seen the probes, but may be on another scale than the model's own.
    The model's own may have seen them, which can lower their scores. Where the two differ, the higher score counts.
    """
    nothing = torch.empty(0, device="cpu"), torch.empty(0, dtype=torch.long, device="cpu")
    if train.numel() == 0 or probes.numel() == 0:
        return nothing
    ways = [True]
    if recognizer.refit_differs:
        ways = [False] if len(recognizer.people) >= _CROWD else [False, True]
    try:
        tables = [recognizer.score_gallery(train, probes, relearn).flatten(0, 1).max(1) for relearn in ways]
    except ValueError as error:  # a method of the user's own may need more people or photos than are left
        _log.warning("could not hold part of the gallery out to set the threshold: %s", error)
        return nothing
    scores, way = torch.stack([table.values for table in tables]).max(0)
    return scores.cpu(), torch.stack([table.indices for table in tables]).gather(0, way[None])[0].cpu()
