"""What a detector is: any callable from photos to the faces in them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor


class Detections(NamedTuple):
    """The faces in one photo.

    Attributes:
        boxes: ``(K, 4)`` as left, top, right and bottom, in pixels.
        eyes: ``(K, 2, 2)`` eye centres in (x, y) pixels.
    """

    boxes: Tensor
    eyes: Tensor


Detector = Callable[[list[Tensor]], Sequence[Detections]]
"""Takes a list of uint8 ``(1, H, W)`` photos, and gives ``(boxes, eyes)`` for each."""


def detect(detector: Detector, photos: list[Tensor]) -> list[Detections]:
    """Run a detector."""
    return list(detector(photos))
