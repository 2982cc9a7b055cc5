"""The default detector: OpenCV's Haar cascade proposes faces, and the eye locator places and confirms them."""

import threading
from typing import Any

import torch
from torch import Tensor

from torchface.functional.geometry import eye_distance, rescale_points, transform_points
from torchface.photos.detection import Detections, boxes_around, eyes_within
from torchface.photos.locator import WEIGHTS, EyeLocator
from torchface.serialization import Persistent, load
from torchface.settings import check_count

_WINDOW = 20
"""The side of the smallest face that the cascade can see, in pixels."""

_SURE = 20
"""A face that fewer of the cascade's windows saw than this needs that much more evidence from the locator."""

_PER_THREAD = threading.local()


class CascadeDetector(Persistent):
    """Finds upright or tilted, near-frontal faces and their eyes. It needs no download.

    The cascade is run leniently, and the locator throws out what is no face. A photo that yields none is searched
    again for one large face: with a margin, turned either way, and as a tight crop.

    Args:
        search_size: Photos are reduced until their longer side has at most this many pixels. A face must be 20
            pixels wide after that, so raise it for crowds. Photos of 256 pixels a side or more are at least halved.
        locator: By default, the one that comes with the package. A model file holds its weights.
    """

    def __init__(self, search_size: int = 640, locator: EyeLocator | None = None) -> None:
        super().__init__()
        self.search_size = check_count("search_size", search_size, 2 * _WINDOW)
        self.locator: EyeLocator = load(WEIGHTS) if locator is None else locator

    def forward(self, photos: list[Tensor]) -> list[Detections]:
        """The faces in each uint8 ``(1, H, W)`` photo."""
        found = self._confirm(photos, [propose(photo, self.search_size) for photo in photos])
        if missed := [index for index, eyes in enumerate(found) if len(eyes) == 0]:
            again = [photos[index] for index in missed]
            for index, eyes in zip(missed, self._confirm(again, list(map(_propose_harder, again))), strict=True):
                found[index] = eyes[:1]
        return [Detections(boxes_around(eyes), eyes) for eyes in found]

    def _confirm(self, photos: list[Tensor], proposals: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
        """The eyes of each photo's distinct faces, the surest first."""
        counts = [len(eyes) for eyes, _ in proposals]
        if not any(counts):
            return [eyes for eyes, _ in proposals]
        sources = [photo for photo, count in zip(photos, counts, strict=True) for _ in range(count)]
        guesses, windows = map(torch.cat, zip(*proposals, strict=True))
        eyes = guesses
        for _ in range(2):
            located = self.locator.refine(sources, eyes)
            sound = _plausible(located.eyes, guesses)
            eyes = located.eyes.where(sound[:, None, None], guesses)
        evidence = (located.evidence + 2 * ((windows + 1) / _SURE).log()).where(sound, -torch.inf)
        return list(map(_distinct, eyes.split(counts), evidence.split(counts)))


def propose(photo: Tensor, search_size: int = 640, neighbours: int = 2) -> tuple[Tensor, Tensor]:
    """The cascade's guesses at the ``(K, 2, 2)`` eyes in a uint8 ``(1, H, W)`` photo, and how many windows saw each."""
    sides = photo.shape[1:]
    scale = min(1, max(0.5, 128 / min(sides)), search_size / max(sides))
    return _scan(photo, scale, neighbours=neighbours)


def _scan(
    photo: Tensor, scale: float, margin: int = 0, degrees: float = 0, neighbours: int = 2
) -> tuple[Tensor, Tensor]:
    """Run the cascade on a photo that is reduced by `scale`, given a margin and turned."""
    import cv2

    opencv: Any = cv2
    if not hasattr(_PER_THREAD, "cascade"):  # a classifier cannot be shared between threads
        _PER_THREAD.cascade = opencv.CascadeClassifier(opencv.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    height, width = (max(1, round(side * scale)) for side in photo.shape[1:])
    pixels = cv2.resize(photo[0].cpu().numpy(), (width, height), interpolation=cv2.INTER_AREA)
    view = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1) + [0, 0, margin]  # noqa: RUF005
    if margin or degrees:
        pixels = cv2.warpAffine(
            pixels, view, (width + 2 * margin, height + 2 * margin), borderMode=cv2.BORDER_REPLICATE
        )
    found, counts = _PER_THREAD.cascade.detectMultiScale2(pixels, 1.2, neighbours - 1, minSize=(_WINDOW, _WINDOW))
    rows = sorted((int(n), x, y, x + w, y + h) for n, (x, y, w, h) in zip(counts, found, strict=True))
    table = torch.tensor(rows, dtype=torch.float32, device="cpu").view(-1, 5)
    eyes = transform_points(eyes_within(table[:, 1:]), table.new_tensor(cv2.invertAffineTransform(view)))
    return rescale_points(eyes, table.new_tensor([photo.shape[2] / width, photo.shape[1] / height])), table[:, 0]


def _propose_harder(photo: Tensor) -> tuple[Tensor, Tensor]:
    """`propose` for one large face that is tilted or touches the border, and the guess that it fills the frame."""
    scale = min(96 / min(photo.shape[1:]), 256 / max(photo.shape[1:]))
    scans = [_scan(photo, scale, 16, degrees) for degrees in (0, -25, 25)]
    height, width = photo.shape[1:]
    frame = torch.tensor([[0.0, (height - width) / 2, width, (height + width) / 2]], device="cpu")
    eyes, windows = map(torch.cat, zip(*scans, (eyes_within(frame), frame.new_zeros(1)), strict=True))
    return eyes, windows


def _plausible(eyes: Tensor, guesses: Tensor) -> Tensor:
    """Whether refined eyes are still side by side, and about as far apart as was guessed."""
    growth = eye_distance(eyes) / eye_distance(guesses)
    return (growth > 0.5) & (growth < 2) & (eyes[:, 1, 0] - eyes[:, 0, 0] > 0.5 * eye_distance(eyes))


def _distinct(eyes: Tensor, evidence: Tensor) -> Tensor:
    """The faces with positive evidence that have no surer one within an eye distance."""
    order = evidence.argsort(descending=True, stable=True)[: int((evidence > 0).sum())]
    middles, distances = eyes[order].mean(1), eye_distance(eyes[order])
    close = (middles[:, None] - middles).norm(dim=-1) < distances.maximum(distances[:, None])
    return eyes[order[~close.tril(-1).any(1)]]
