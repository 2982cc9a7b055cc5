"""Copies of photos with each face boxed and named."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from torchface.data.images import PathLike, from_pil, is_deep, upright
from torchface.fonts import load_font
from torchface.photos.match import Match

_LONGEST_SIDE = 1600


def annotate(path: PathLike, matches: Sequence[Match]) -> Image.Image:
    """An upright copy of a photo, at most 1,600 pixels long: green for an accepted face, and red for a stranger."""
    with Image.open(path) as opened:
        photo = Image.fromarray(from_pil(opened)[0].numpy()) if is_deep(opened) else upright(opened).copy()
    width = photo.width
    photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    photo = photo.convert("RGBA").convert("RGB")
    draw, size = ImageDraw.Draw(photo), max(11, max(photo.size) // 40)
    font = load_font(size)
    for match in reversed(matches):
        left, top, right, bottom = (edge * photo.width / width for edge in match.box)
        colour = "#1a7f37" if match.accepted else "#cf222e"
        draw.rectangle((left, top, right, bottom), outline=colour, width=size // 5)
        text, corner = str(match.person) if match.accepted else "unknown", (left + 2, max(0, top - size))
        draw.rectangle(draw.textbbox(corner, text, font, stroke_width=2), fill=colour)
        draw.text(corner, text, "white", font)
    return photo
