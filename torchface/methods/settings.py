"""Checks of settings that are not single numbers."""

from collections.abc import Sequence

from torchface.methods.checks import MAX_PIXELS, check_count


def check_flag(name: str, value: bool) -> bool:
    """Return a setting that is true or false."""
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false; got {value!r}")
    return value


def check_size(name: str, value: Sequence[int], least: int = 1) -> tuple[int, int]:
    """Return a setting that is a (height, width), each `least` or more."""
    if not isinstance(value, Sequence) or len(value) != 2:
        raise ValueError(f"{name} must be (height, width); got {value!r}")
    height, width = (check_count(f"each side of {name}", side, least) for side in value)
    if height * width > MAX_PIXELS:
        raise ValueError(f"{name} may have at most {MAX_PIXELS:,} pixels; got {value!r}")
    return height, width
