"""Summaries over runs. Runs share their images, so these measure split noise and nothing else."""

import math
from typing import NamedTuple

from torch import Tensor

SIGNIFICANCE = 0.05


class Notch(NamedTuple):
    """A median, and the ends of its notch. Medians whose notches do not overlap differ at about the 5% level."""

    median: float
    low: float
    high: float


class Comparison(NamedTuple):
    """One method's errors against another's on the same splits.

    Attributes:
        difference: The mean of the first's error minus the second's.
        standard_error: Of `difference`; `None` for a single run.
        wins: Runs in which the first erred less.
        losses: Runs in which it erred more.
        p_value: Of the two-sided sign test, which leaves ties out.
    """

    difference: float
    standard_error: float | None
    wins: int
    losses: int
    p_value: float

    @property
    def significant(self) -> bool:
        """Whether the sign test tells the two apart at the 5% level, in the direction of `difference`."""
        return self.p_value < SIGNIFICANCE and (self.difference < 0) == (self.wins > self.losses)


def median_notch(values: Tensor) -> Notch:
    """The median of ``(n,)`` values, plus and minus ``1.57 * IQR / sqrt(n)`` (McGill, Tukey and Larsen 1978).

    Example:
        >>> import torch
        >>> median_notch(torch.tensor([1.0, 2.0, 4.0, 9.0])).median
        3.0
    """
    values = values.cpu().double()
    lower, median, upper = values.quantile(values.new_tensor([0.25, 0.5, 0.75])).tolist()
    half = 1.57 * (upper - lower) / math.sqrt(len(values))
    return Notch(median, median - half, median + half)


def compare(first: Tensor, second: Tensor) -> Comparison:
    """Compare two methods' ``(runs,)`` errors run by run.

    Example:
        >>> import torch
        >>> compare(torch.zeros(6), torch.ones(6))
        Comparison(difference=-1.0, standard_error=0.0, wins=6, losses=0, p_value=0.03125)
    """
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(f"errors must both have shape (runs,), got {tuple(first.shape)} and {tuple(second.shape)}")
    differences = first.cpu().double() - second.cpu().double()
    wins, losses = int((differences < 0).sum()), int((differences > 0).sum())
    spread = float(differences.std()) / math.sqrt(len(first)) if len(first) > 1 else None
    return Comparison(float(differences.mean()), spread, wins, losses, _sign_test(wins, losses))


def _sign_test(wins: int, losses: int) -> float:
    trials, ways, tail = wins + losses, 1, 0
    for heads in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (trials - heads) // (heads + 1)
    return min(1.0, 2 * tail / 2**trials)
