"""The answer for one face."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple, Self

from torchface.checks import Label

Box = tuple[int, int, int, int]


class Reason(StrEnum):
    """Why a candidate was accepted or not. Each equals its text, which the ``reason`` column holds."""

    ACCEPTED = "accepted"
    LOW_SCORE = "score below threshold"
    PARTIAL = "only part of the face matches"
    NO_THRESHOLD = "no threshold"
    BLANK = "blank image"
    BLURRED = "too blurred"
    NOT_BEST = "not the best candidate"


class _Fields(NamedTuple):
    box: Box
    person: Label
    score: float
    accepted: bool


class Match(_Fields):
    """A candidate for one face. It is a named tuple of the first four attributes.

    Attributes:
        box: The face's left, top, right and bottom, in pixels of the upright photo.
        person: The candidate.
        score: The recogniser's score; higher is more alike.
        accepted: Whether the face is taken to be this person. If not, do not use the name.
        reason: Why it is or is not.
    """

    reason: Reason

    def __new__(cls, box: Box, person: Label, score: float, accepted: bool, reason: Reason | None = None) -> Self:
        """Without a `reason`, the score is taken to have decided."""
        match = super().__new__(cls, box, person, score, accepted)
        match.reason = reason or (Reason.ACCEPTED if accepted else Reason.LOW_SCORE)
        return match

    @classmethod
    def _make(cls, iterable: Iterable[Any]) -> Self:  # type: ignore[override]
        return cls(*iterable)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, reason={self.reason.value!r})"

    def _replace(self, /, **changes: Any) -> Self:
        kept: dict[str, Any] = {} if "accepted" in changes else {"reason": self.reason}
        return type(self)(**(self._asdict() | kept | changes))
