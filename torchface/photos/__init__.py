"""Photos in, names out: detectors, templates, calibration and the `FaceIdentifier` that holds them."""

from torchface.photos.detection import Detections, Detector
from torchface.photos.identifier import FaceIdentifier
from torchface.photos.registration import Faces, register_faces, with_eyes
from torchface.photos.template import Template

__all__ = ["Detections", "Detector", "FaceIdentifier", "Faces", "Template", "register_faces", "with_eyes"]
