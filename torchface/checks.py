"""What a recogniser accepts: images, labels, landmarks and splits."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

Label = str | int
Labels = Sequence[str] | Sequence[int] | Sequence[Label] | Tensor

MAX_PIXELS = 1024 * 1024
"""The largest face, in pixels. Photos are larger, and a template brings them down to size."""


class NotFittedError(ValueError, RuntimeError):
    """A model was used before `fit`."""


def check_images(images: Tensor) -> Tensor:
    """Check the type and shape of a batch, and return it as a plain tensor."""
    if not isinstance(images, Tensor):
        raise TypeError(f"images must be a tensor of shape (N, 1 or 3, H, W), got {type(images).__name__}")
    if images.ndim != 4 or images.shape[1] not in (1, 3):
        raise ValueError(f"images must have shape (N, 1 or 3, H, W), got {tuple(images.shape)}")
    if images.dtype != torch.uint8 and not images.is_floating_point():
        raise ValueError(f"images must be uint8 or floating point, got {images.dtype}")
    if images.shape[2] * images.shape[3] > MAX_PIXELS:
        raise ValueError(f"a face may have at most {MAX_PIXELS:,} pixels, got {tuple(images.shape[2:])}; resize it")
    return images.as_subclass(Tensor)


def check_pixels(images: Tensor, fitted_peak: float | None, lighting: str) -> float:
    """Check the values of a batch that is not empty, with one wait for the device, and return its largest magnitude.

    Pixels on another scale than the gallery's would give chance accuracy without a sign. The limits tell 0..1 from
    0..255 either way, and let dark and constant images through.
    """
    pixels = images.detach()
    low, high = pixels.amin((1, 2, 3)).float(), pixels.amax((1, 2, 3)).float()
    peaks = torch.maximum(low.abs(), high.abs())
    varied = high > low
    summary = [low.min(), peaks.max(), peaks.where(varied, torch.inf).min(), peaks.where(varied, 0).max()]
    lowest, peak, faintest, brightest = (torch.stack(summary) / (255 if images.dtype == torch.uint8 else 1)).tolist()
    if not peak < torch.inf:
        raise ValueError("images hold NaN or infinite pixels")
    if lowest < 0 and lighting != "none":
        raise ValueError(f"lighting={lighting!r} needs non-negative pixels, got {lowest:.3g}; do not normalise first")
    if fitted_peak is not None:
        too_bright = brightest > 16 * max(fitted_peak, 1)
        if too_bright or (fitted_peak > 16 and 64 * faintest < fitted_peak):
            raise ValueError(
                f"the model was fitted on pixels up to {fitted_peak:.3g} and got an image with pixels up to "
                f"{brightest if too_bright else faintest:.3g}; use one scale for both (uint8 is divided by 255)"
            )
    return peak


def check_labels(labels: Labels | Label, count: int | None = None) -> list[Label]:
    """Return labels as plain strings and integers. A single label stands for all `count` images.

    Without `count`, the labels only refer to people, and may be blank.
    """
    if count is not None and isinstance(labels, set | frozenset):
        raise ValueError(f"labels must be in the order of the images, got a {type(labels).__name__}")
    plain = _plain(labels)
    if isinstance(plain, str) or not isinstance(plain, Iterable):
        plain = [plain] * (1 if count is None else count)
    result = [_plain(label) for label in plain]
    for label in result:
        if not isinstance(label, str | int):
            raise ValueError(f"labels must be strings or integers, got {label!r}")
        if count is not None and not str(label).strip():
            raise ValueError(f"a person's name must not be blank, got {label!r}")
    if count is not None and len(result) != count:
        raise ValueError(f"got {count} images and {len(result)} labels")
    return result


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def sort_people(labels: Iterable[Label]) -> list[Label]:
    """The distinct labels in order, numbers before names."""
    return sorted(set(labels), key=lambda label: (isinstance(label, str), label))


def columns_of(labels: Iterable[Label], people: Sequence[Label]) -> Tensor:
    """Each label's place among `people`, or -1 if it has none, on the CPU."""
    column = {person: index for index, person in enumerate(people)}
    return torch.tensor([column.get(label, -1) for label in labels], dtype=torch.long, device="cpu")


def number_people(labels: Labels) -> Tensor:
    """Each label's place among the sorted people, which is its column in a recogniser's scores."""
    names = check_labels(labels)
    return columns_of(names, sort_people(names))


def check_landmarks(landmarks: Tensor, count: int) -> Tensor:
    """Check ``(count, L, 2)`` finite points."""
    landmarks = torch.as_tensor(landmarks).detach().as_subclass(Tensor)
    if landmarks.ndim != 3 or landmarks.shape[::2] != (count, 2):
        raise ValueError(f"landmarks must have shape ({count}, L, 2), got {tuple(landmarks.shape)}")
    if not landmarks.isfinite().all():
        raise ValueError("landmarks hold NaN or infinite coordinates")
    return landmarks


def check_indices(name: str, indices: Tensor, count: int) -> Tensor:
    """Check a ``(splits, n)`` table of image numbers, and return it on the CPU."""
    indices = torch.as_tensor(indices, device="cpu")
    if indices.ndim != 2 or indices.numel() == 0 or indices.dtype not in (torch.int32, torch.int64):
        raise ValueError(f"{name} must be integers of shape (splits, n), got {indices.dtype} {tuple(indices.shape)}")
    if indices.min() < 0 or indices.max() >= count:
        raise ValueError(f"{name} must number the images from 0 to {count - 1}")
    return indices.long()
