"""Labelled photos as callers give them: two lists, or a torch data set or loader of (image, label)."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Subset

from torchface.checks import Label, Labels, check_labels
from torchface.data import FaceDataset
from torchface.data.images import read_all
from torchface.photos.inputs import Photo, Photos, as_photos, read_numbered

_Item = tuple[Photo, Label, object]
"""A photo, its person, and the path of its file if that is known."""


class Labelled(NamedTuple):
    """A photo that has been read.

    Attributes:
        photo: uint8 ``(1, H, W)``.
        label: Its person.
        title: Its path, or else its place in the list.
    """

    photo: Tensor
    label: Label
    title: str


def read_labelled(photos: Photos | Dataset, labels: Labels | Label | None) -> Iterator[Labelled]:
    """Read each photo when it is asked for. One error names all that cannot be read."""
    if labels is None and isinstance(photos, DataLoader | IterableDataset):
        return read_all(_read, enumerate(partial(_given, *pair) for pair in _streamed(photos)))
    if labels is None and isinstance(photos, Dataset):
        return read_all(_read, enumerate(partial(_item, photos, index) for index in range(len(photos))))  # type: ignore[arg-type]
    if labels is None or (isinstance(photos, Dataset) and not isinstance(photos, IterableDataset)):
        raise ValueError("give photos and their labels, or a data set alone")
    given = list(as_photos(photos))
    pairs = zip(given, check_labels(labels, len(given)), strict=True)
    return read_all(_read, enumerate(partial(_given, *pair) for pair in pairs))


def _read(numbered: tuple[int, Callable[[], _Item]]) -> Labelled:
    index, fetch = numbered
    try:
        photo, label, path = fetch()
    except OSError as error:  # a data set's own loader need not name the file
        raise ValueError(f"photo {index}: {error}") from error
    title = str(path) if isinstance(path, str | os.PathLike) else f"photo {index}"
    return Labelled(read_numbered(index, photo), label, title)


def _given(photo: Photo, label: Label) -> _Item:
    return photo, label, photo


def _item(dataset: Any, index: int) -> _Item:
    """An item of a data set, labelled by the innermost set, which is the one that knows the names of its classes."""
    if isinstance(dataset, Subset):
        return _item(dataset.dataset, int(dataset.indices[index]))
    if isinstance(dataset, ConcatDataset):
        starts = [0, *dataset.cumulative_sizes]
        part = sum(start <= index for start in starts) - 1
        return _item(dataset.datasets[part], index - starts[part])
    photo, label = _pair(dataset[index])
    [name] = _names(dataset, check_labels(label, 1))
    if isinstance(dataset, FaceDataset):
        return photo, name, dataset.paths[index]
    return photo, name, dataset.imgs[index][0] if hasattr(dataset, "imgs") else photo


def _streamed(source: DataLoader | IterableDataset) -> Iterator[tuple[Photo, Label]]:
    """The photos and labels of a source that yields them singly or in batches."""
    for images, labels in map(_pair, source):
        batch = list(as_photos(images))
        yield from zip(batch, _names(source, check_labels(labels, len(batch))), strict=True)


def _pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise ValueError(f"a data set must give (image, label) pairs, got a {type(item).__name__}")
    return item[0], item[1]


def _names(source: Any, labels: list[Label]) -> list[Label]:
    """The class names in place of the numbers, if the source has `classes` and leaves its numbers as they are."""
    classes = _classes(source)
    return [classes[label] if isinstance(label, int) and 0 <= label < len(classes) else label for label in labels]


def _classes(source: Any) -> list[Label]:
    if isinstance(source, DataLoader | Subset):
        return _classes(source.dataset)
    if isinstance(source, ConcatDataset):
        first, *others = map(_classes, source.datasets)
        if any(other != first for other in others):
            raise ValueError("the loader's data sets number their classes differently; give the data set itself")
        return first
    return [] if getattr(source, "target_transform", None) else getattr(source, "classes", [])
