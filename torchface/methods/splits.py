"""Many training sets in the form that lets a method fit them as one batch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from torchface.checks import Label, check_indices, columns_of, sort_people


class Splits(NamedTuple):
    """Splits whose training slots belong to the same people. The probes' labels are not in it, so they cannot leak.

    Attributes:
        train: ``(S, n)`` image numbers, ordered by person.
        probes: ``(S, m)`` image numbers.
        owners: ``(n,)`` the person of each training slot, rising from 0.
        people: The number of people.
    """

    train: Tensor
    probes: Tensor
    owners: Tensor
    people: int


def arrange_splits(labels: Sequence[Label], train: Tensor, probes: Tensor, device: torch.device) -> Splits:
    """Check tables of training and probe image numbers, and order each split's training images by person."""
    train, probes = check_indices("train", train, len(labels)), check_indices("probes", probes, len(labels))
    if len(train) != len(probes):
        raise ValueError(f"train has {len(train)} splits and probes has {len(probes)}")
    people = sort_people(labels[i] for i in train[0].tolist())
    owners, order = columns_of(labels, people)[train].sort(dim=1, stable=True)
    if (owners != owners[0]).any():
        raise ValueError("every split must train on the same number of images of each person")
    return Splits(train.gather(1, order).to(device), probes.to(device), owners[0].to(device), len(people))
