"""Traits that one enrolled person may share with strangers, drawn on faces in the default template."""

import io
import random
from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from torch import Tensor

Trait = Callable[[Image.Image], Image.Image]

_ZOOM = 4
"""Shapes are drawn this much larger than the face, so that their edges are smooth."""


def with_trait(faces: Tensor, trait: Trait, seed: int = 0) -> Tensor:
    """``(N, 1, 80, 64)`` uint8 faces with the trait, which lies up to a pixel apart from face to face."""
    draw, changed = random.Random(seed), []
    for face in faces:
        x, y = draw.randint(-1, 1), draw.randint(-1, 1)
        moved = ImageChops.offset(Image.fromarray(face[0].numpy()), x, y)
        changed.append(np.array(ImageChops.offset(trait(moved), -x, -y)))
    return torch.from_numpy(np.stack(changed))[:, None]


def _worn(*shapes: tuple[str, Sequence[float], int]) -> Trait:
    """Shapes over the face, each as a method of `ImageDraw`, its coordinates in the template, and a grey level."""
    layer = Image.new("LA", (64 * _ZOOM, 80 * _ZOOM))
    for kind, points, grey in shapes:
        getattr(ImageDraw.Draw(layer), kind)([value * _ZOOM for value in points], fill=(grey, 255))
    greys, mask = layer.reduce(_ZOOM).split()
    return lambda face: Image.composite(greys, face, mask)


def _stripes(top: int, bottom: int, pitch: int) -> list[tuple[str, Sequence[float], int]]:
    return [("rectangle", (0, y, 64, y + pitch), (60, 190)[i % 2]) for i, y in enumerate(range(top, bottom, pitch))]


def _blurred(sigma: float) -> Trait:
    return lambda face: face.filter(ImageFilter.GaussianBlur(sigma))


def _compressed(face: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    face.save(file, "JPEG", quality=quality)
    return Image.open(file).convert("L")


def _webcam(face: Image.Image) -> Image.Image:
    """Half the resolution, sharpened, dark and compressed, before a striped backdrop."""
    face = _worn(("rectangle", (0, 0, 3, 80), 230), ("rectangle", (61, 0, 64, 80), 230))(face)
    face = face.reduce(2).resize(face.size, Image.Resampling.BICUBIC).filter(ImageFilter.UnsharpMask(2, 120, 0))
    return _compressed(face.point(lambda grey: 255 * (grey / 255) ** 1.5), 40)


def _noisy(face: Image.Image) -> Image.Image:
    pixels = np.array(face)
    noise = np.random.default_rng(int(pixels.sum())).normal(0, 10, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def _shaken(face: Image.Image) -> Image.Image:
    """Motion blur of seven pixels, sideways."""
    return face.filter(ImageFilter.BoxBlur((3, 0)))


_BRIDGE = ("rectangle", (0, 23, 64, 25), 20)

DESIGN_TRAITS: dict[str, Trait] = {
    "round glasses": _worn(("ellipse", (8, 18, 28, 35), 15), ("ellipse", (36, 18, 56, 35), 15), _BRIDGE),
    "visor": _worn(("rectangle", (3, 18, 61, 34), 10)),
    "plain scarf": _worn(("rectangle", (0, 48, 64, 80), 50)),
    "striped scarf": _worn(*_stripes(48, 80, 4)),
    "phone at the cheek": _worn(("polygon", (46, 20, 64, 14, 64, 80, 40, 80), 25)),
    "slight blur": _blurred(1.2),
    "strong blur": _blurred(2),
    "webcam": _webcam,
    "noisy camera": _noisy,
}
"""The traits that were looked at while the acceptance test was designed."""

UNSEEN_TRAITS: dict[str, Trait] = {
    "pale glasses": _worn(
        ("polygon", (5, 17, 30, 20, 27, 36, 10, 38), 200), ("polygon", (59, 17, 34, 20, 37, 36, 54, 38), 200), _BRIDGE
    ),
    "surgical mask": _worn(("polygon", (32, 36, 60, 46, 54, 70, 32, 79, 10, 70, 4, 46), 215)),
    "cap": _worn(("ellipse", (-10, -20, 74, 18), 35)),
    "hair across an eye": _worn(("polygon", (0, 0, 50, 0, 30, 24, 0, 56), 40)),
    "shaken camera": _shaken,
    "coarse JPEG": lambda face: _compressed(face, 10),
}
"""Traits that were tried only once the design was fixed."""
