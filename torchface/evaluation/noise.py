"""Eye error, as the 2006 paper defines it: the RMS distance of an eye from its place, over the eye distance."""

import os

import torch
from torch import Tensor

from torchface.data.annotations import eyes_of, read_eyes
from torchface.evaluation.protocol import seeded
from torchface.functional.geometry import eye_distance
from torchface.settings import check_number

MAX_EYE_ERROR = 0.5
"""Past this the two eyes trade places; a larger number is more likely a percentage."""


def check_eye_error(name: str, error: float) -> float:
    """Return a setting that is an eye error."""
    return check_number(f"{name} (a fraction of the eye distance: 0.04 for 4%)", error, 0, MAX_EYE_ERROR)


def eye_offsets(count: int, error: float, seed: int = 0) -> Tensor:
    """``(count, 2, 2)`` Gaussian moves of the eyes, as fractions of the eye distance, for `register_faces`.

    Each coordinate has deviation ``error / sqrt(2)``. One seed moves each eye in the same direction at every `error`,
    so a curve over errors is smooth.

    Example:
        >>> round(eye_offsets(5000, 0.04).square().sum(2).mean().sqrt().item(), 3)
        0.04
    """
    check_eye_error("eye_error", error)
    generator = seeded(seed)
    generator.manual_seed(int(torch.randint(2**32, (), generator=generator, device="cpu")))  # not the splits' stream
    return torch.randn(count, 2, 2, generator=generator, device="cpu") * (error * 0.5**0.5)


def rms_eye_error(detected: Tensor, true: Tensor) -> float:
    """The eye error of ``(N, 2, 2)`` detected eyes against the true ones."""
    if detected.shape != true.shape or true.shape[1:] != (2, 2) or len(true) == 0:
        raise ValueError(f"eyes must both have shape (N, 2, 2), got {tuple(detected.shape)} and {tuple(true.shape)}")
    return float(((detected - true).norm(dim=2) / eye_distance(true)[:, None]).square().mean().sqrt())


def eye_file_error(detected: str | os.PathLike[str], true: str | os.PathLike[str]) -> float:
    """The eye error of one eye file against another, which must have a row for each of the first one's images."""
    found = read_eyes(detected)
    return rms_eye_error(torch.stack(list(found.values())), eyes_of(list(found), true))
