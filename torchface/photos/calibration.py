"""Choosing the threshold that rejects strangers, from a gallery's own stored features.

A stranger is accepted if their best score for anyone reaches the threshold. So people are held out of the gallery
and scored against the rest, and the threshold goes above all but a share `far` of their best scores.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor

from torchface.checks import Label, NotFittedError
from torchface.data import ORL
from torchface.functional.lighting import blur
from torchface.methods import Recognizer
from torchface.photos.holdout import OWN_SPLITS, distinct_images, hold_out_people, hold_out_photos
from torchface.photos.registration import register_faces
from torchface.photos.template import Template
from torchface.settings import check_number

_TAIL = 10
"""Strangers' photos are scored until this many are expected above the threshold."""

_ENOUGH_PEOPLE = 10
"""Fewer people than this say too little about how alike two people can be, however many photos they have."""

_BLUR = 3 / 64
"""The Gaussian's deviation for a face far out of focus, as a fraction of the template's width."""

_LOW_RATE = 0.7
"""Under this true-accept rate, a misfiled face is suspected of having pushed the threshold up."""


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
        lookalikes: Two people who score as alike as one person's photos do, if that costs many true accepts.
    """

    far: float
    people: int
    images: int
    threshold: float | None = None
    true_accept_rate: float | None = None
    strangers: int = 0
    established: bool = False
    lookalikes: list[Label] | None = None

    def summary(self) -> str:
        """The same in words, on one line."""
        if self.lookalikes is None:
            return self._finding()
        first, second = self.lookalikes
        return (
            f"{self._finding()} {first} and {second} score like one person: check that they are two, and that "
            "neither is the largest face in a photo of the other."
        )

    def _finding(self) -> str:
        gallery = (
            f"{self.images} photo{'s' * (self.images > 1)} of {self.people} {'people' if self.people > 1 else 'person'}"
        )
        if self.threshold is None:
            return f"No threshold: {gallery} cannot set one, so every face is rejected. Enrol more, or other photos."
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


def check_far(far: float) -> float:
    """Return a share of strangers' photos that a threshold can be set for."""
    return check_number("far", far, 1e-6, 0.5)


def calibrate(recognizer: Recognizer, far: float, template: Template | None = None) -> Calibration:
    """Find the threshold at which a share `far` of strangers' photos would be accepted as anyone.

    Args:
        recognizer: A fitted method.
        far: The share.
        template: The frame of its faces. With it, the gallery is also tried against the ORL faces.
    """
    if not recognizer.people:
        raise NotFittedError("this FaceIdentifier is not fitted; call fit(photos, labels) first")
    result = Calibration(check_far(far), len(recognizer.people), len(recognizer.owners))
    images = distinct_images(recognizer)
    own, right = hold_out_photos(recognizer, images)
    strangers, share, most_alike = hold_out_people(recognizer, images, enough=math.ceil(_TAIL / far))
    few = result.people < _ENOUGH_PEOPLE
    established = len(strangers) + 1 >= 1 / far and not few

    floor = upper_tail(_score_outsiders(recognizer, template), far) if few and template is not None else -math.inf
    threshold: float | None
    if len(strangers) == 0:
        threshold = _from_own_photos(own, floor)
    else:
        threshold = upper_tail(strangers, far * share)  # a smaller gallery gave a stranger fewer chances
        threshold = threshold if established else _with_margins(threshold, floor, recognizer, len(strangers))
    if threshold is not None and template is not None:
        threshold = _against_blur(threshold, recognizer, template, far)

    rate = None if threshold is None or len(own) == 0 else int((right & (own >= threshold)).sum()) / len(own)
    misfiled = most_alike and len(own) and (rate or 0) < _LOW_RATE and strangers.max() >= own.quantile(0.25)
    return result._replace(
        threshold=threshold,
        true_accept_rate=rate,
        strangers=len(strangers),
        established=established,
        lookalikes=most_alike if misfiled else None,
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


def _from_own_photos(own: Tensor, floor: float) -> float | None:
    """With nobody to be told from, the best held-out score of the person's own photos, if there are enough."""
    return max(float(own.max()), floor) if len(own) >= OWN_SPLITS and own.max() > own.min() else None


def _with_margins(threshold: float, floor: float, recognizer: Recognizer, strangers: int) -> float | None:
    """Move a threshold toward the score of an enrolled photo itself: once for few photos, and once for few people.

    The constants and each method's `caution` were chosen on ORL, Yale and BioID's odd-numbered people.
    """
    images = torch.arange(len(recognizer.owners), device="cpu")[None]
    some = images[:, :: 1 + images.numel() // 64]
    itself = float(recognizer.score_gallery(images, some, relearn=not recognizer.refit_differs).amax(2).median())
    if itself <= threshold:
        return None
    threshold = max(floor, threshold + min(0.5, 0.06 + 4 / strangers**2) * (itself - threshold))
    return threshold + recognizer.caution / len(recognizer.people) * max(0, itself - threshold)


def _score_outsiders(recognizer: Recognizer, template: Template) -> Tensor:
    """Best scores of three photos each of the ORL people. They come from another camera, so they give only a floor.

    For each enrolled person, the one most like them is left out, in case the two are the same.
    """
    with torch.no_grad():
        scores = recognizer(_outsiders(template, (0, 3, 6))).cpu().unflatten(0, (-1, 3))
    others = torch.ones(len(scores), dtype=torch.bool, device="cpu").index_fill_(0, scores.amax(1).argmax(0), False)
    return scores[others].amax(2).flatten()


def _against_blur(threshold: float, recognizer: Recognizer, template: Template, far: float) -> float:
    """Raise a threshold until the ORL faces that it rejects stay rejected when they are blurred.

    One blurred photo in a gallery attracts every blurred stranger, and the gallery's sharp photos cannot show that.
    """
    faces = _outsiders(template, (0,))
    with torch.no_grad():
        rejected = faces[recognizer(faces).amax(1).cpu() < threshold]
        if len(rejected) < len(faces) / 2:  # the gallery is ORL itself
            return threshold
        scores = recognizer(blur(rejected, _BLUR * template.size[1])).amax(1).cpu()
    return max(threshold, upper_tail(scores, max(far, 1 / len(scores))))  # a normal tail could pass the best score


def _outsiders(template: Template, photos: tuple[int, ...]) -> Tensor:
    """These of each ORL person's ten faces."""
    orl = ORL()
    return register_faces(orl.subset([index for index in range(len(orl)) if index % 10 in photos]), template).images
