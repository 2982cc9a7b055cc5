"""Thresholds."""

from typing import NamedTuple


class Calibration(NamedTuple):
    """What holding people out established."""

    far: float
    people: int
    images: int
    threshold: float | None = None
    true_accept_rate: float | None = None

    def summary(self) -> str:
        """One line for the user."""
        return "not calibrated"


def calibrate(recognizer, far):
    return Calibration(far, len(recognizer.people), len(recognizer.owners))
