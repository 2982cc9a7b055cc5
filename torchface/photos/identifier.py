"""Photos in, names out."""

from torchface.methods import Recognizer
from torchface.photos.calibration import Calibration
from torchface.photos.detection import Detector
from torchface.photos.template import Template
from torchface.serialization import Persistent


class FaceIdentifier(Persistent):
    """A recogniser with the template and the detector that feed it."""

    def __init__(
        self, recognizer: Recognizer, template: Template, detector: Detector | None = None, far: float = 0.01
    ) -> None:
        super().__init__()
        self.recognizer, self.template, self.detector, self.far = recognizer, template, detector, far

    def calibrate(self) -> Calibration:
        """Set the threshold."""
        return Calibration()
