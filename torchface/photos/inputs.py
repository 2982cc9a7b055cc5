"""Photos as callers give them: paths, Pillow images or tensors."""

import os
from collections.abc import Iterable, Iterator

import torch
from PIL import Image
from torch import Tensor

from torchface.data.images import PathLike, check_photo_size, from_pil, read_image
from torchface.functional.geometry import to_float
from torchface.functional.lighting import to_grey

Photo = PathLike | Image.Image | Tensor
Photos = Photo | Iterable[Photo]

BATCH_PHOTOS, BATCH_PIXELS = 64, 2**24
"""A batch of photos ends at this many photos, or once it holds this many pixels."""

_STRIP = 256
"""Rows of a tensor that are turned to grey at a time, so that a large photo never exists as floats."""


def each_photo(photos: Photos) -> Iterator[Photo]:
    """The photos of a list, an iterator or an ``(N, C, H, W)`` batch. One photo alone counts as a list of one."""
    alone = photos.ndim != 4 if isinstance(photos, Tensor) else isinstance(photos, str | os.PathLike | Image.Image)
    return iter([photos] if alone or not isinstance(photos, Iterable) else photos)


def read_photo(photo: Photo) -> Tensor:
    """A photo as an upright uint8 ``(1, H, W)`` tensor on the CPU. A tensor is uint8, or floats in 0..1."""
    if isinstance(photo, str | os.PathLike):
        return read_image(photo)
    if isinstance(photo, Image.Image):
        return from_pil(photo)
    if not isinstance(photo, Tensor):
        raise TypeError(f"a photo must be a path, a Pillow image or a tensor, got {type(photo).__name__}")
    pixels = photo.detach().as_subclass(Tensor)
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or len(pixels) not in (1, 3) or not (pixels.dtype == torch.uint8 or pixels.is_floating_point()):
        raise ValueError(
            f"a photo must be uint8 or float, of shape (1 or 3, H, W); got {photo.dtype} {tuple(photo.shape)}"
        )
    check_photo_size(*pixels.shape[1:])
    if pixels.is_floating_point() and not -0.25 <= pixels.min() <= pixels.max() <= 1.25:  # resampling overshoots
        raise ValueError(f"a float photo must lie in 0..1, got pixels from {pixels.min():.3g} to {pixels.max():.3g}")
    if pixels.dtype != torch.uint8 or len(pixels) == 3:
        strips = (to_grey(to_float(strip).float()) * 255 for strip in pixels.split(_STRIP, 1))
        pixels = torch.cat([strip.round().clamp(0, 255).to(torch.uint8) for strip in strips], 1)
    return pixels.cpu()


def in_batches(photos: Iterable[Tensor], most: int = BATCH_PHOTOS) -> Iterator[list[Tensor]]:
    """Gather photos, as they are read, into lists of bounded size."""
    batch, pixels = [], 0
    for photo in photos:
        batch.append(photo)
        pixels += photo.numel()
        if len(batch) == most or pixels >= BATCH_PIXELS:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch
