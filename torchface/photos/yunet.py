"""kornia's YuNet as a detector."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from torchface.functional.geometry import rescale_points, resize
from torchface.photos.detection import Detections
from torchface.serialization import Persistent
from torchface.settings import check_count, check_number

_SMALLEST = 64
"""The shortest side that the network takes."""


class YuNetDetector(Persistent):
    """A pretrained network that also finds turned faces. kornia downloads its weights on first use.

    The weights are not part of a model file. This class has been tested only against a stand-in for the network.

    Args:
        confidence: The least score of a face, from 0 to 1.
        search_size: Photos are reduced until their longer side has at most this many pixels.
    """

    def __init__(self, confidence: float = 0.8, search_size: int = 640) -> None:
        super().__init__()
        self.confidence = check_number("confidence", confidence, 0, 1)
        self.search_size = check_count("search_size", search_size, _SMALLEST)
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    def forward(self, photos: list[Tensor]) -> list[Detections]:
        """The faces in each uint8 ``(1, H, W)`` photo."""
        return [self._find(photo) for photo in photos]

    def _find(self, photo: Tensor) -> Detections:
        device = self.get_buffer("_anchor").device
        scale = min(1, self.search_size / max(photo.shape[1:]))
        height, width = (max(1, round(side * scale)) for side in photo.shape[1:])
        reduced = resize(photo[None].to(device).float(), (height, width))
        padded = F.pad(reduced, (0, max(0, _SMALLEST - width), 0, max(0, _SMALLEST - height)))
        [rows] = _network(self.confidence, device)(padded.expand(1, 3, -1, -1))
        factors = rows.new_tensor([photo.shape[2] / width, photo.shape[1] / height])
        points = rescale_points(rows[:, :8].unflatten(1, (4, 2)), factors)  # two corners, then the eyes
        return Detections(points[:, :2].flatten(1), points[:, 2:])


@cache
def _network(confidence: float, device: torch.device) -> nn.Module:
    from kornia.contrib import FaceDetector

    try:
        return FaceDetector(confidence_threshold=confidence).to(device).eval()
    except (OSError, RuntimeError) as error:
        raise OSError(f"kornia could not fetch YuNet's weights ({error}); detector=cascade works offline") from error
