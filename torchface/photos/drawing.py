"""What ``predict`` draws: copies of photos with each face boxed and named, and sheets of the rejected faces."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw
from torch import Tensor

from torchface.data.images import PathLike, open_image
from torchface.fonts import load_font, shorten
from torchface.photos.match import Match

Rectangle = tuple[float, float, float, float]

_USUAL_SIDE, _LONGEST_SIDE = 1600, 4000
_LEAST_TEXT = 12
_LONGEST_LABEL = 18
"""In multiples of the text's size."""

_GREEN, _RED, _INK = "#1a7f37", "#cf222e", "#1d2330"
_FACE, _CAPTION, _GAP, _LINE, _COLUMNS = 160, 230, 12, 24, 3


class Layout(NamedTuple):
    """Where a photo's labels go.

    Attributes:
        scale: Of the copy, against the photo.
        text_size: In pixels of the copy.
        labels: Each face's text, and the rectangle that it fills in the copy.
    """

    scale: float
    text_size: int
    labels: list[tuple[str, Rectangle]]


def annotate(path: PathLike, matches: Sequence[Match]) -> Image.Image:
    """A copy of a photo, given each face's best match: green for an accepted face, and red for a rejected one."""
    with Path(path).open("rb") as file:
        photo, factor = open_image(file, path, "RGB")
    full = (photo.width * factor, photo.height * factor)
    scale, size, labels = lay_out(full, matches)
    photo = photo.resize(_scaled(full, scale), reducing_gap=2)
    pen, font = ImageDraw.Draw(photo), load_font(size)
    for match in matches:
        pen.rectangle([edge * scale for edge in match.box], outline=_colour(match), width=size // 5)
    for match, (text, (left, top, right, bottom)) in zip(matches, labels, strict=True):
        pen.rectangle((left, top, right - 1, bottom - 1), _colour(match))
        pen.text(((left + right) / 2, (top + bottom) / 2), text, "white", font, "mm")
    return photo


def lay_out(size: tuple[int, int], matches: Sequence[Match]) -> Layout:
    """Fit the labels of a photo of this (width, height) so that none covers another label or another face.

    The copy is at most 1,600 pixels long. If the labels do not fit, the text shrinks, and then the copy grows.
    """
    texts = [_name(match) if match.accepted else f"unknown {number}" for number, match in enumerate(matches, 1)]
    scale = min(1, _USUAL_SIDE / max(size))
    text_size = max(_LEAST_TEXT, int(scale * max(size)) // 40)
    while True:
        boxes = [tuple(edge * scale for edge in match.box) for match in matches]
        labels, fits = _place(texts, boxes, _scaled(size, scale), text_size)
        if fits or (text_size == _LEAST_TEXT and 1.25 * scale * max(size) > _LONGEST_SIDE):
            return Layout(scale, text_size, labels)
        if text_size > _LEAST_TEXT:
            text_size = max(_LEAST_TEXT, int(text_size / 1.25))
        else:
            scale *= 1.25


def draw_rejected(matches: Sequence[Match], faces: Tensor) -> Image.Image | None:
    """Each rejected face as the recogniser saw it, with the nearest person, the score and the reason.

    Args:
        matches: Each face's best match. The faces are numbered as in `annotate`.
        faces: The ``(K, 1, height, width)`` aligned faces, in 0..1.

    Returns:
        None if no face was rejected.
    """
    rejected = [index for index, match in enumerate(matches) if not match.accepted]
    if not rejected:
        return None
    size = _scaled((faces.shape[3], faces.shape[2]), _FACE / max(faces.shape[2:]))
    columns = min(len(rejected), _COLUMNS)
    width, height = size[0] + _CAPTION + 2 * _GAP, _FACE + _GAP
    sheet = Image.new("RGB", (_GAP + columns * width, _GAP + -(-len(rejected) // columns) * height), "white")
    pen, font = ImageDraw.Draw(sheet), load_font(14)
    pixels = (faces[:, 0].cpu() * 255).round().clamp(0, 255).byte().numpy()
    for place, index in enumerate(rejected):
        left, top, match = _GAP + place % columns * width, _GAP + place // columns * height, matches[index]
        sheet.paste(Image.fromarray(pixels[index]).resize(size), (left, top))
        lines = [f"unknown {index + 1}", f"nearest: {_name(match)}", f"score: {match.score:.3g}", str(match.reason)]
        for row, line in enumerate(lines):
            corner = (left + size[0] + _GAP, top + row * _LINE)
            pen.text(corner, shorten(line, font, _CAPTION), _INK if row else _RED, font)
    return sheet


def _place(
    texts: list[str], boxes: Sequence[Sequence[float]], frame: tuple[int, int], size: int
) -> tuple[list[tuple[str, Rectangle]], bool]:
    """Put each label above, below or inside its box, within the frame, and say whether all found a free place."""
    font, labels, fits = load_font(size), list[tuple[str, Rectangle]](), True
    for index, (text, (left, top, right, bottom)) in enumerate(zip(texts, boxes, strict=True)):
        text = shorten(text, font, _LONGEST_LABEL * size)
        width, height = font.getlength(text) + size / 2, 1.4 * size
        x = max(0, min((left + right - width) / 2, frame[0] - width))
        tops = [max(0, min(y, frame[1] - height)) for y in (top - height, bottom, top, bottom - height)]
        places = [(x, y, x + width, y + height) for y in tops]
        others = [*(place for _, place in labels), *map(_middle, boxes[:index]), *map(_middle, boxes[index + 1 :])]
        free = next((place for place in places if not any(_meet(place, other) for other in others)), None)
        fits &= free is not None and width <= frame[0] and height <= frame[1]
        labels.append((text, free or places[0]))
    return labels, fits


def _middle(box: Sequence[float]) -> Rectangle:
    """The part of a box with the eyes, nose and mouth. The boxes of neighbours may overlap, but these do not."""
    left, top, right, bottom = box
    across, down = (right - left) / 4, (bottom - top) / 4
    return left + across, top + down, right - across, bottom - down


def _meet(first: Rectangle, second: Rectangle) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _name(match: Match) -> str:
    return " ".join(str(match.person).split())


def _colour(match: Match) -> str:
    return _GREEN if match.accepted else _RED
