"""Photos in, names out."""

import copy
from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor

from torchface.checks import Label, Labels
from torchface.data import FaceDataset
from torchface.functional.lighting import blur
from torchface.methods import Recognizer
from torchface.methods.robust import RobustFaces
from torchface.photos.calibration import Calibration, calibrate, check_far
from torchface.photos.cascade import CascadeDetector
from torchface.photos.detection import Detector
from torchface.photos.finding import find_faces, gallery_faces
from torchface.photos.inputs import BATCH_PHOTOS, Photo, Photos, each_photo, in_batches, read_photo
from torchface.photos.match import Match
from torchface.photos.template import Template
from torchface.serialization import Persistent, from_json_tensor, to_json_tensor
from torchface.settings import check_count, check_number

_BLANK = 4 / 255
"""A face whose pixels span less than this shows nobody, whatever it scores."""

_LEAST_DETAIL = 0.48
"""Nor does one with less fine detail than this for its coarse detail. The development faces have 0.57 or more."""


class FaceIdentifier(Persistent):
    """Finds the faces in photos, names the people that it knows, and rejects strangers.

    A photo is a path, a Pillow image, or a ``(1 or 3, H, W)`` tensor of uint8 or of floats in 0..1.

    Args:
        recognizer: Any method, fitted on faces in `template` or not yet fitted. By default, `RobustFaces`.
        template: By default the face template. With a whole-frame template, each photo is taken to be one face.
        detector: Finds the eyes for the template: a `Detector`, by default a `CascadeDetector`.
        far: The share of strangers' photos that may be accepted as anyone.

    Example:
        >>> import torchface
        >>> orl = torchface.data.ORL()
        >>> known = orl.subset([index for index in range(100) if index % 10 < 5])
        >>> identifier = FaceIdentifier(torchface.Fisherfaces()).fit(known)
        >>> [[match]] = identifier.identify([orl[16][0]])
        >>> match.person
        's2'
    """

    def __init__(
        self,
        recognizer: Recognizer | None = None,
        template: Template | None = None,
        detector: Detector | None = None,
        far: float = 0.01,
    ) -> None:
        super().__init__()
        self.recognizer: Recognizer = RobustFaces() if recognizer is None else recognizer
        self.template = Template() if template is None else template
        if self.recognizer.people and self.recognizer.image_size != self.template.size:
            raise ValueError(
                f"the recogniser was fitted on faces of {self.recognizer.image_size}, "
                f"and the template gives {self.template.size}"
            )
        if detector is not None and self.template.eyes is None:
            raise ValueError("a whole-frame template has no use for a detector; use the face template, or no detector")
        self.detector = CascadeDetector() if detector is None and self.template.eyes is not None else detector
        self.far = check_far(far)
        self._calibration: Calibration | None = None

    @property
    def people(self) -> list[Label]:
        """Everyone who is enrolled."""
        return self.recognizer.people

    @property
    def calibration(self) -> Calibration:
        """The threshold and what to expect of it. It is worked out afresh if `far` or the gallery's size changed."""
        known, wanted = self._calibration, (self.far, len(self.people), len(self.recognizer.owners))
        return known if known and (known.far, known.people, known.images) == wanted else self.calibrate()

    @property
    def threshold(self) -> float:
        """The least score that is accepted. It is infinite if the gallery could establish none."""
        threshold = self.calibration.threshold
        return torch.inf if threshold is None else threshold

    def calibrate(self) -> Calibration:
        """Set the threshold from the stored features, by holding people out. `fit`, `enroll` and `remove` do this."""
        self._calibration = calibrate(self.recognizer, self.far, self.template)
        return self._calibration

    def fit(self, photos: Photos | FaceDataset, labels: Labels | Label | None = None) -> Self:
        """Learn from a data set, or from photos and their labels, forgetting any earlier fit.

        The largest face of each photo is used. A photo with none is left out, with a warning in the log.
        """
        faces, _ = gallery_faces(photos, labels, self.template, self.detector)
        if self.template.eye_fractions:
            self.recognizer.expect_eyes(self.template.eye_fractions)
        self.recognizer.fit(*faces)
        self.calibrate()
        return self

    def enroll(self, photos: Photos | FaceDataset, labels: Labels | Label | None = None) -> Self:
        """Add people, or more photos of known ones, given as for `fit`. One label may stand for all the photos."""
        self.recognizer.enroll(*gallery_faces(photos, labels, self.template, self.detector)[0])
        self.calibrate()
        return self

    def remove(self, people: Labels | Label) -> Self:
        """Take a person, or a list of people, out of the gallery."""
        self.recognizer.remove(people)
        self.calibrate()
        return self

    def identify(self, photos: Photos, top_k: int = 1, threshold: float | None = None) -> list[list[Match]]:
        """For each photo, the matches of its faces, the largest face first; no face gives an empty list.

        Args:
            photos: One photo, or any number of them. They are read a few at a time.
            top_k: How many candidates to list for each face, the best first.
            threshold: Your own, in place of the calibrated one.
        """
        return list(self.stream(photos, top_k, threshold))

    def forward(self, photos: Photos) -> list[list[Match]]:
        """`identify`."""
        return self.identify(photos)

    def stream(
        self, photos: Photos, top_k: int = 1, threshold: float | None = None, batch_size: int = BATCH_PHOTOS
    ) -> Iterator[list[Match]]:
        """`identify`, yielding each photo's matches in turn, so that memory does not grow with their number.

        Up to `batch_size` photos are read before the first of them is answered. For a camera, set it to 1.
        """
        return (matches for matches, _ in self.inspect(photos, top_k, threshold, batch_size))

    def inspect(
        self, photos: Photos, top_k: int = 1, threshold: float | None = None, batch_size: int = BATCH_PHOTOS
    ) -> Iterator[tuple[list[Match], Tensor]]:
        """`stream`, with each photo's ``(K, 1, height, width)`` faces as the recogniser saw them."""
        count = min(check_count("top_k", top_k), len(self.people))
        least = self.threshold if threshold is None else check_number("threshold", threshold, -1e30)
        for batch in in_batches(map(read_photo, each_photo(photos)), check_count("batch_size", batch_size)):
            boxes, faces = find_faces(batch, self.template, self.detector)
            with torch.no_grad():
                scores, columns = self.recognizer(faces).cpu().topk(count)
            accepted = (scores[:, 0] >= least) & _legible(faces)
            rows = zip(columns.tolist(), scores.tolist(), accepted.tolist(), strict=True)
            for photo_boxes, photo_faces in zip(boxes, faces.split(list(map(len, boxes))), strict=True):
                matches = [
                    Match(box, self.people[column], score, good and rank == 0)
                    for box, (ranked, ranked_scores, good) in zip(photo_boxes, rows, strict=False)
                    for rank, (column, score) in enumerate(zip(ranked, ranked_scores, strict=True))
                ]
                yield matches, photo_faces

    def verify(self, photo: Photo, person: Label) -> bool:
        """Whether the photo's largest face is accepted as this person. A photo with no face is not."""
        if person not in self.people:
            raise ValueError(f"{person!r} is not enrolled")
        [matches] = self.identify([photo])
        return bool(matches) and matches[0].accepted and matches[0].person == person

    def compare(self, first: Photo, second: Photo) -> float:
        """How alike the largest faces of two photos are; the people need not be enrolled.

        Each face is enrolled in a copy of the recogniser and the other is scored against it, and the two scores are
        averaged. The result is on the scale of `threshold`, but one photo matches less well than a gallery does.
        """
        faces = []
        for which, photo in (("first", first), ("second", second)):
            faces.append(find_faces([read_photo(photo)], self.template, self.detector)[1][:1])
            if len(faces[-1]) == 0:
                raise ValueError(f"found no face in the {which} photo")
        guest = "?" + max(map(str, self.people), key=len, default="")  # longer than any name, so nobody's
        with torch.no_grad():
            scores = [copy.deepcopy(self.recognizer).enroll(a, guest)(b)[0, -1] for a, b in (faces, faces[::-1])]
        return float(sum(scores)) / 2

    def get_extra_state(self) -> Tensor:
        """The calibration."""
        return to_json_tensor(self._calibration and self._calibration._asdict())

    def set_extra_state(self, state: Tensor) -> None:
        """Restore what `get_extra_state` gave."""
        saved = from_json_tensor(state)
        self._calibration = saved and Calibration(**saved)


def _legible(faces: Tensor) -> Tensor:
    """Whether each face is neither blank nor a smudge. Smudges score well against one another, whoever they are."""
    unit = max(1, faces.shape[-1] / 64)
    fine, coarse = torch.stack([blur(faces, unit * sigma) for sigma in (1, 2, 4)]).diff(dim=0).flatten(2).norm(dim=2)
    return (faces.amax((1, 2, 3)) - faces.amin((1, 2, 3)) >= _BLANK) & (fine >= _LEAST_DETAIL * coarse)
