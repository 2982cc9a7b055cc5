"""From a caller's photos to faces in a template."""

import logging
import os
from itertools import compress

import torch
from torch import Tensor

from torchface.checks import Label, Labels, check_labels
from torchface.data import FaceDataset
from torchface.photos.detection import Detector, detect
from torchface.photos.inputs import Photos, each_photo, in_batches, read_photo
from torchface.photos.match import Box
from torchface.photos.registration import Faces, detection_notes, register_faces, with_eyes
from torchface.photos.template import Template

_log = logging.getLogger(__name__)


def find_faces(photos: list[Tensor], template: Template, detector: Detector | None) -> tuple[list[list[Box]], Tensor]:
    """Each photo's boxes, the largest first, and all their faces in the template."""
    frames = [(0, 0, photo.shape[2], photo.shape[1]) for photo in photos]
    if detector is None:
        return [[frame] for frame in frames], template(photos)
    found = detect(detector, photos)
    boxes = [_within(each.boxes, frame) for each, frame in zip(found, frames, strict=True)]
    sources = [photo for photo, each in zip(photos, found, strict=True) for _ in each.boxes]
    return boxes, template(sources, torch.cat([each.eyes for each in found]))


def gallery_faces(
    photos: Photos | FaceDataset, labels: Labels | Label | None, template: Template, detector: Detector | None
) -> tuple[Faces, list[str]]:
    """The largest face of each photo that has one, and for each face the photo's path or its place in the list."""
    if isinstance(photos, FaceDataset) != (labels is None):
        raise ValueError("give photos and their labels, or a data set alone")
    if isinstance(photos, FaceDataset):
        dataset = photos if detector is None else with_eyes(photos, detector)
        for note in dataset.notes:
            _log.warning(note)
        return register_faces(dataset, template), list(map(str, dataset.paths))
    assert labels is not None
    given = list(each_photo(photos))
    names = check_labels(labels, len(given))
    counts: list[int] = []
    largest = []
    for batch in in_batches(map(read_photo, given)):
        boxes, found = find_faces(batch, template, detector)
        counts += map(len, boxes)
        largest += [part[:1].clone() for part in found.split(list(map(len, boxes)))]
    titles = [str(photo) if isinstance(photo, str | os.PathLike) else f"photo {i}" for i, photo in enumerate(given)]
    for note in detection_notes(titles, names, counts):
        _log.warning(note)
    if not any(counts):
        raise ValueError(f"found no face in any of the {len(given)} photos")
    return Faces(torch.cat(largest), list(compress(names, counts)), None), list(compress(titles, counts))


def _within(boxes: Tensor, frame: Box) -> list[Box]:
    """``(K, 4)`` boxes as whole pixels, cut to the frame."""
    return [tuple(box) for box in boxes.round().clamp(min=0).minimum(boxes.new_tensor(frame[2:] * 2)).long().tolist()]
