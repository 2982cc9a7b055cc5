"""The benchmark's jobs as torchface does them, through its public interface and with its default settings."""

from collections.abc import Callable
from typing import Any

import torch

import torchface
from torchface.benchmark.measure import Work
from torchface.benchmark.tasks import Task, orl_frames, orl_splits, orl_task
from torchface.functional.gabor import gabor_magnitudes


def recognizer(method: str, device: torch.device, task: Callable[[], Task] = orl_task, **settings: Any) -> Work:
    """Fit the class of this name, then predict."""
    faces = task().to(device)
    model = getattr(torchface, method)(**settings).to(device)
    model.fit(faces.images[:4], [0, 0, 1, 1]).predict(faces.probes[:1])  # brings in what the method imports
    return Work(
        lambda: faces.accuracy(model.predict(faces.probes)),
        lambda: model.fit(faces.images, faces.labels),
        in_torch=True,
    )


def splits(method: str, device: torch.device, **settings: Any) -> Work:
    """400 random splits of ORL in one call."""
    images, labels = (tensor.to(device) for tensor in orl_frames())
    train, probes = orl_splits(400)
    model, truth = getattr(torchface, method)(**settings).to(device), labels[probes]

    def run() -> float:
        return float((model.score_splits(images, labels, train, probes).argmax(2) == truth).float().mean())

    return Work(run, in_torch=True)


def gabor(device: torch.device) -> Work:
    """40 float32 magnitude maps of 100 frames, padded to 128x128."""
    images = orl_frames()[0][:100, 0].to(device) / 255

    def run() -> None:
        gabor_magnitudes(images, period=(128, 128))

    return Work(run, in_torch=True)
