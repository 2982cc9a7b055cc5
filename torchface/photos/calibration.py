"""Choosing the threshold that rejects strangers, from a gallery's own stored features.

A stranger is accepted if their best score for anyone reaches the threshold. So people are held out of the gallery
and scored against the rest, and the threshold goes above all but a share `far` of their best scores.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor

from torchface.data import ORL
from torchface.methods import Recognizer
from torchface.methods.checks import NotFittedError
from torchface.photos.registration import register_faces
from torchface.photos.template import Template

_FOLDS = 4
_ENOUGH_PEOPLE = 10
"""Fewer people than this say too little about how alike two people can be, however many photos they have."""

_OWN_SPLITS, _ENOUGH_OWN = 5, 40


class Calibration(NamedTuple):
    """What holding people and photos out of a gallery established.

    Attributes:
        far: The share of strangers' photos that may be accepted, as asked for.
        people: The people in the gallery.
        images: The images in the gallery.
        threshold: The least score that is accepted. None rejects everyone.
        true_accept_rate: The share of enrolled people's held-out photos that were named and accepted, if anyone has
            a photo to spare.
        strangers: How many photos were scored as strangers'.
        established: Whether those were enough to support `far`. If not, the threshold has a safety margin.
    """

    far: float
    people: int
    images: int
    threshold: float | None = None
    true_accept_rate: float | None = None
    strangers: int = 0
    established: bool = False

    def summary(self) -> str:
        """The same in words, on one line."""
        gallery = (
            f"{self.images} photo{'s' * (self.images > 1)} of {self.people} {'people' if self.people > 1 else 'person'}"
        )
        if self.threshold is None:
            return f"No threshold: {gallery} cannot set one for this method, so every face is rejected. Enrol more."
        if self.established:
            claim = f"expect it to accept about {100 * self.far:g}% of strangers' photos"
        elif self.strangers:
            claim = (
                f"{gallery} are too few to establish far={self.far:g}. Held out as strangers, they support about "
                f"{100 * max(self.far, 1 / (self.strangers + 1)):.2g}% for people like these, so it was raised to err "
                "toward rejecting"
            )
        else:
            claim = f"{gallery} establish nothing about strangers, so it is very strict. Enrol more people"
        rate = "unknown" if self.true_accept_rate is None else f"about {self.true_accept_rate:.0%}"
        return f"Threshold {self.threshold:.4g}: {claim}. True-accept rate for enrolled people: {rate}."


def calibrate(recognizer: Recognizer, far: float, template: Template | None = None) -> Calibration:
    """Find the threshold at which a share `far` of strangers' photos would be accepted as anyone.

    Args:
        recognizer: A fitted method.
        far: The share.
        template: The frame of its faces. With it, a gallery of few people is also tried against the ORL faces.
    """
    if not recognizer.people:
        raise NotFittedError("this FaceIdentifier is not fitted; call fit(photos, labels) first")
    result = Calibration(far, len(recognizer.people), len(recognizer.owners))
    own, right = _hold_out_photos(recognizer)
    strangers, share = _hold_out_people(recognizer, enough=10 / far)
    established = len(strangers) + 1 >= 1 / far and result.people >= _ENOUGH_PEOPLE
    threshold: float | None
    if len(strangers) == 0:
        threshold = float(own.max()) if len(own) >= _OWN_SPLITS and own.max() > own.min() else None
    else:
        threshold = upper_tail(strangers, far * share)  # a smaller gallery gave a stranger fewer chances
        if not established:
            threshold = _with_margin(threshold, recognizer, len(strangers))
    if threshold is not None and template is not None and result.people < _ENOUGH_PEOPLE:
        threshold = max(threshold, upper_tail(_score_outsiders(recognizer, template), far))
    rate = None if threshold is None or len(own) == 0 else int((right & (own >= threshold)).sum()) / len(own)
    return result._replace(
        threshold=threshold, true_accept_rate=rate, strangers=len(strangers), established=established
    )


def upper_tail(scores: Tensor, share: float) -> float:
    """A score that about `share` of such scores will reach, and no more.

    A new score passes the k-th highest of n with probability k / (n + 1). Where even the highest is passed too often,
    a normal tail goes on from there.

    Example:
        >>> round(upper_tail(torch.arange(99.0), 0.05))
        94
    """
    rank = int(share * (len(scores) + 1))
    bound = scores.topk(max(rank, 1)).values[-1]
    if rank == 0:
        bound = bound.maximum(scores.mean() + NormalDist().inv_cdf(1 - share) * scores.std())
    return float(bound.nextafter(bound + 1 + bound.abs()))


def _with_margin(threshold: float, recognizer: Recognizer, strangers: int) -> float | None:
    """Move a threshold toward the score of an enrolled photo itself, the further the fewer the strangers.

    The constants were chosen with the default method on ORL, Yale and BioID's odd-numbered people.
    """
    images = torch.arange(len(recognizer.owners), device="cpu")[None]
    itself = float(recognizer.score_gallery(images, images[:, :: 1 + images.numel() // 64]).amax(2).median())
    margin = min(0.5, 0.06 + 4 / strangers**2)
    return threshold + margin * (itself - threshold) if itself > threshold else None


def _score_outsiders(recognizer: Recognizer, template: Template) -> Tensor:
    """Best scores of three photos each of the ORL people. They come from another camera, so they give only a floor.

    For each enrolled person, the one most like them is left out, in case the two are the same.
    """
    orl = ORL()
    faces = register_faces(orl.subset([index for index in range(len(orl)) if index % 10 in (0, 3, 6)]), template)
    with torch.no_grad():
        scores = recognizer(faces.images).cpu().unflatten(0, (-1, 3))
    others = torch.ones(len(scores), dtype=torch.bool, device="cpu").index_fill_(0, scores.amax(1).argmax(0), False)
    return scores[others].amax(2).flatten()


def _hold_out_people(recognizer: Recognizer, enough: float) -> tuple[Tensor, float]:
    """Best scores of each quarter of the people against the rest, and the mean share of images that stayed in."""
    owners, folds = recognizer.owners.cpu(), min(_FOLDS, len(recognizer.people))
    scores = []
    for fold in range(folds):
        out = owners % folds == fold
        scores.append(_best(recognizer, (~out).nonzero().T, out.nonzero().T)[0])
        if sum(map(len, scores)) >= enough:
            break
    best = torch.cat(scores)
    share = 1 - len(best) / (len(scores) * len(owners))
    return best if len(best) > 1 else best[:0], share  # one score shows no spread


def _hold_out_photos(recognizer: Recognizer) -> tuple[Tensor, Tensor]:
    """Best scores of one image at a time of everyone who has several, and whether each was for the right person."""
    owners = recognizer.owners.cpu()
    counts = owners.bincount()
    several = counts > 1
    splits = min(_OWN_SPLITS, int(counts.max()), math.ceil(_ENOUGH_OWN / max(1, int(several.sum()))))
    turns = torch.arange(splits, device="cpu")[:, None] * counts[several] // splits
    probes = owners.argsort(stable=True)[(counts.cumsum(0) - counts)[several] + turns]
    kept = torch.ones(splits, len(owners), dtype=torch.bool, device="cpu").scatter_(1, probes, False)
    scores, columns = _best(recognizer, kept.nonzero()[:, 1].view(splits, -1), probes)
    return scores, columns == owners[probes.flatten()[: len(scores)]]


def _best(recognizer: Recognizer, train: Tensor, probes: Tensor) -> tuple[Tensor, Tensor]:
    """Each probe's best score and its column. There are none if either side is empty or too small for the method."""
    try:
        scores, columns = recognizer.score_gallery(train, probes).flatten(0, 1).cpu().max(1)
    except ValueError:
        return torch.empty(0, device="cpu"), torch.empty(0, dtype=torch.long, device="cpu")
    return scores, columns
