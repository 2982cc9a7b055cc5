"""Finding image files, and reading them as upright 8-bit grey tensors."""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from PIL import ExifTags, Image
from torch import Tensor

PathLike = str | os.PathLike[str]

MAX_PHOTO_PIXELS = 80_000_000
"""The largest image. It is refused from its header, before any memory is taken for its pixels."""

_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP")
_SUFFIXES = re.compile(r"\.(jpe?g|jfif|png|p[bgpn]m|bmp|gif|tiff?|webp|hei[cf]|avif)", re.IGNORECASE)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error)
_TURNS = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)


def read_image(path: PathLike) -> Tensor:
    """Read a JPEG, PNG, PGM, BMP, GIF, TIFF or WebP file, whatever its name, as an upright uint8 ``(1, H, W)`` tensor.

    Raises:
        ValueError: If the file is damaged, is no such image, or has more than `MAX_PHOTO_PIXELS`. It names the file.
    """
    with Path(path).open("rb") as file:
        return decode_image(file, path)


def decode_image(file: BinaryIO, name: PathLike) -> Tensor:
    """`read_image` for a file that is open; `name` is for messages."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            image.draft("L", None)  # a JPEG then decodes its luma alone
            return from_pil(image)
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"cannot read {name}: damaged, or not JPEG, PNG, PGM, BMP, GIF, TIFF or WebP") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ValueError(f"cannot read {name}: an image may have at most {MAX_PHOTO_PIXELS:,} pixels") from error
    except _DAMAGE as error:
        raise ValueError(f"cannot read {name}: {error}") from error


def from_pil(image: Image.Image) -> Tensor:
    """A Pillow image as an upright uint8 ``(1, H, W)`` tensor. Alpha is dropped; 16 bits and 0..1 floats are scaled."""
    check_photo_size(image.height, image.width)
    image = upright(image)
    if is_deep(image):
        pixels = torch.from_numpy(np.array(image, dtype=np.float32))
        white = 1 if image.mode == "F" else 65535
        if not 0 <= pixels.min() <= pixels.max() <= white:
            raise ValueError(f"its pixels lie outside 0..{white}; save it with 8 or 16 bits")
        return pixels.mul_(255 / white).round_().to(torch.uint8)[None]
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to grey, a palette with transparency warns
    return torch.from_numpy(np.array(image if image.mode == "L" else image.convert("L")))[None]


def upright(image: Image.Image) -> Image.Image:
    """Undo an EXIF rotation. Pillow's ``exif_transpose`` also rewrites the other tags, and fails on odd ones."""
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(Image.Transpose[turn])


def is_deep(image: Image.Image) -> bool:
    """Whether an image has more than 8 bits a pixel, which Pillow's conversions would clip."""
    return image.mode == "F" or image.mode.startswith("I")


def check_photo_size(height: int, width: int) -> None:
    """Refuse an image with no pixels, or with more than `MAX_PHOTO_PIXELS`."""
    if not 0 < height * width <= MAX_PHOTO_PIXELS:
        raise ValueError(f"an image must have from 1 to {MAX_PHOTO_PIXELS:,} pixels, got {width} x {height}")


def is_image(path: Path) -> bool:
    """Whether a file is named as an image or begins as one. So a damaged ``1.jpg`` is reported, not passed over."""
    if not path.is_file():
        return False
    if _SUFFIXES.fullmatch(path.suffix):
        return True
    with path.open("rb") as file:
        try:
            Image.open(file, formats=_FORMATS)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            return True
        except _DAMAGE:
            return False
    return True


def find_images(folder: PathLike) -> tuple[list[Path], int]:
    """The images under a folder in natural order (2 before 10), and a count of what was passed over.

    That is other files, empty folders, whatever is hidden or is a system's own, such as ``__MACOSX``, and the folders
    that earlier runs and sweeps wrote, whose figures show faces.
    """
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"there is no folder at {folder}")
    entries = list(_walk(Path(folder), ()))
    images = [path for path in entries if path is not None]
    return images, len(entries) - len(images)


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path | None]:
    """Each image, and None for each thing that is passed over. Links are followed, but not in a circle."""
    entries = [] if folder.resolve() in above else sorted(folder.iterdir(), key=_natural_order)
    if not entries:
        yield None
    for path in entries:
        if path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir", "Thumbs.db"):
            yield None
        elif not path.is_dir():
            yield path if is_image(path) else None
        elif (path / ".hydra").exists() or (path / "multirun.yaml").exists():
            yield None
        else:
            yield from _walk(path, (*above, folder.resolve()))


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name)
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)], path.name
