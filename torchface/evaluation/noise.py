"""Eye error, as the 2006 paper defines it: the RMS distance of an eye from its place, over the eye distance."""

import torch
from torch import Tensor

from torchface.evaluation.protocol import seeded
from torchface.methods.checks import check_number

MAX_EYE_ERROR = 0.5
"""Past this the two eyes trade places; a larger number is more likely a percentage."""


def check_eye_error(name: str, error: float) -> float:
    """Return a setting that is an eye error."""
    return check_number(f"{name} (a fraction of the eye distance: 0.04 for 4%)", error, 0, MAX_EYE_ERROR)


def perturb_eyes(eyes: Tensor, error: float, seed: int = 0) -> Tensor:
    """Add Gaussian noise of deviation ``error * distance / sqrt(2)`` to each coordinate of ``(N, 2, 2)`` eyes.

    One seed moves each eye in the same direction at every `error`, so a curve over errors is smooth.

    Example:
        >>> eyes = torch.tensor([[18.0, 26.0], [46.0, 26.0]]).expand(5000, 2, 2)
        >>> round(rms_eye_error(perturb_eyes(eyes, 0.04), eyes), 3)
        0.04
    """
    check_eye_error("eye_error", error)
    generator = seeded(seed)
    generator.manual_seed(int(torch.randint(2**32, (), generator=generator, device="cpu")))  # not the splits' stream
    noise = torch.randn(eyes.shape, generator=generator, device="cpu").to(eyes.device)
    return eyes + noise * (error * 0.5**0.5) * _distance(eyes)[:, None, None]


def rms_eye_error(detected: Tensor, true: Tensor) -> float:
    """The eye error of ``(N, 2, 2)`` detected eyes against the true ones."""
    if detected.shape != true.shape or true.shape[1:] != (2, 2) or len(true) == 0:
        raise ValueError(f"eyes must both have shape (N, 2, 2), got {tuple(detected.shape)} and {tuple(true.shape)}")
    return float(((detected - true).norm(dim=2) / _distance(true)[:, None]).square().mean().sqrt())


def _distance(eyes: Tensor) -> Tensor:
    return (eyes[:, 1] - eyes[:, 0]).norm(dim=1)
