"""The faces that the benchmark works on: ORL as it is, and galleries of any size made from it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.data import ORL

PEOPLE, IMAGES_EACH, FRAME = 40, 10, (112, 92)


class Task(NamedTuple):
    """uint8 ``(N, 1, H, W)`` gallery images and probes, with integer labels."""

    images: Tensor
    labels: Tensor
    probes: Tensor
    truth: Tensor

    def to(self, device: torch.device) -> "Task":
        """The same task, on `device`."""
        return Task(*(tensor.to(device) for tensor in self))

    def accuracy(self, predicted: object) -> float:
        """The share of probes that `predicted`, a sequence of labels, gets right."""
        return float((torch.as_tensor(predicted).cpu() == self.truth.cpu()).double().mean())


def orl_frames() -> tuple[Tensor, Tensor]:
    """All 400 frames, ten a person in order, and their people as numbers."""
    return torch.stack([image for image, _ in ORL()]), torch.arange(PEOPLE).repeat_interleave(IMAGES_EACH)


def orl_task() -> Task:
    """The standard job: each person's images 1 to 5 to train, and 6 to 10 to probe."""
    images, labels = orl_frames()
    first = torch.arange(len(images)) % IMAGES_EACH < 5
    return Task(images[first], labels[first], images[~first], labels[~first])


def orl_splits(count: int) -> tuple[Tensor, Tensor]:
    """``(count, 200)`` training and probe numbers of random splits with five training images a person."""
    order = torch.rand(count, PEOPLE, IMAGES_EACH, generator=torch.Generator().manual_seed(0)).argsort(2)
    order += IMAGES_EACH * torch.arange(PEOPLE)[:, None]
    return order[..., :5].flatten(1), order[..., 5:].flatten(1)


def blended_task(people: int, images_each: int, probes: int, size: tuple[int, int] = FRAME) -> Task:
    """A task of any size. Each person is a fixed blend of three ORL people, and each image a shifted, noisy shot."""
    generator = torch.Generator().manual_seed(0)
    frames = F.interpolate(orl_frames()[0].float(), size, mode="bilinear", antialias=True)
    parents = torch.randint(PEOPLE, (people, 3), generator=generator)
    shares = torch.randn(people, 3, generator=generator).softmax(1)
    labels = torch.cat([torch.arange(people).repeat_interleave(images_each), torch.arange(probes) % people])
    images = torch.empty(len(labels), 1, *size, dtype=torch.uint8)
    for batch, who in zip(images.split(50), labels.split(50), strict=True):
        shots = IMAGES_EACH * parents[who] + torch.randint(IMAGES_EACH, (len(who), 3), generator=generator)
        faces = torch.einsum("nk,nkchw->nchw", shares[who], frames[shots])
        faces = faces.roll(torch.randint(-2, 3, (2,), generator=generator).tolist(), (2, 3))
        batch.copy_((faces + 2 * torch.randn(faces.shape, generator=generator)).clamp(0, 255))
    count = people * images_each
    return Task(images[:count], labels[:count], images[count:], labels[count:])
