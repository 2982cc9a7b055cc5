"""What an identifier knows about one revision of its gallery, and how a model file holds that."""

from dataclasses import dataclass
from typing import Any, Self

from torchface.photos.calibration import Calibration, Suspect


@dataclass
class Record:
    """The names of a gallery's photos, and its calibration.

    Attributes:
        revision: The recogniser's. It is None while a file is being loaded.
        photos: A name for each gallery image, if any is known.
        calibration: None until it is first needed.
        cohort: The identifier's `cohort` when that was made.
        earlier: The rate and the threshold of a format 1 file. The threshold is kept unless it proves too low.
    """

    revision: object
    photos: list[str] | None = None
    calibration: Calibration | None = None
    cohort: object = None
    earlier: list[float | None] | None = None

    def to_plain(self, cohort: object) -> dict[str, Any]:
        """Plain values for a model file that holds this `cohort`."""
        calibration = self.calibration._asdict() if self.calibration and self.cohort == cohort else None
        return {"calibration": calibration, "photos": self.photos, "earlier": self.earlier}

    @classmethod
    def from_plain(cls, saved: dict[str, Any] | None) -> Self:
        """Undo `to_plain`, or read format 1, which held a calibration alone."""
        if saved is None or "photos" not in saved:
            return cls(None, earlier=[saved["far"], saved["threshold"]] if saved else None)
        record = cls(None, saved["photos"], earlier=saved["earlier"])
        if fields := saved["calibration"]:
            record.calibration = Calibration(**fields | {"suspects": [Suspect(*each) for each in fields["suspects"]]})
        return record
