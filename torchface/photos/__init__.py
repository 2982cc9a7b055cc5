"""Photos in, names out: detectors, templates, calibration and the `FaceIdentifier` that holds them."""

from torchface.photos.calibration import Calibration
from torchface.photos.cascade import CascadeDetector
from torchface.photos.cohort import Cohort
from torchface.photos.detection import Detections, Detector
from torchface.photos.identifier import FaceIdentifier
from torchface.photos.locator import EyeLocator
from torchface.photos.match import Match, Reason
from torchface.photos.registration import Faces, register_faces, with_eyes
from torchface.photos.template import Template
from torchface.photos.yunet import YuNetDetector

__all__ = [
    "Calibration",
    "CascadeDetector",
    "Cohort",
    "Detections",
    "Detector",
    "EyeLocator",
    "FaceIdentifier",
    "Faces",
    "Match",
    "Reason",
    "Template",
    "YuNetDetector",
    "register_faces",
    "with_eyes",
]
