"""Checks of settings. Each returns the value, so that a constructor checks and keeps it in one line.

NumPy's numbers come back as Python's, which a model file can hold.
"""

from collections.abc import Collection, Sequence
from numbers import Integral, Real

from torchface.checks import MAX_PIXELS


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Return a setting that is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def check_count(name: str, value: int, least: int = 1) -> int:
    """Return a setting that is a whole number, `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}")
    return int(value)


def check_number(name: str, value: float, least: float = 0, most: float = 1e30) -> float:
    """Return a setting that lies from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= value <= most:
        limits = f"from {least:g} to {most:g}" if most < 1e30 else f"of at least {least:g}"
        raise ValueError(f"{name} must be a number {limits}; got {value!r}")
    return int(value) if isinstance(value, Integral) else float(value)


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
