"""The font of the figures that Pillow draws."""

from importlib.util import find_spec
from pathlib import Path

from PIL import ImageFont


def load_font(size: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which covers many scripts, from matplotlib's files but without the time to import it."""
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None  # noqa: PT018
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", size)


def shorten(text: str, font: ImageFont.FreeTypeFont, width: float) -> str:
    """The text, cut off with an ellipsis if it is wider than `width` pixels."""
    if font.getlength(text) <= width:
        return text
    return next((text[:end] + "…" for end in range(60, 0, -1) if font.getlength(text[:end] + "…") <= width), "")
