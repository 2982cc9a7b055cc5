"""From rows of images to rows of people. `owners` gives each image's person as a number from 0 to ``people - 1``."""

import torch
from torch import Tensor


def best_per_person(scores: Tensor, owners: Tensor, people: int) -> Tensor:
    """Keep each person's highest score: ``(..., N)`` scores against images become ``(..., people)``.

    Example:
        >>> best_per_person(torch.tensor([[1.0, 5.0, 3.0]]), torch.tensor([0, 1, 0]), 2)
        tensor([[3., 5.]])
    """
    best = scores.new_full((*scores.shape[:-1], people), -torch.inf)
    return best.scatter_reduce(-1, owners.expand_as(scores), scores, "amax")


def mean_per_person(rows: Tensor, owners: Tensor, people: int) -> Tensor:
    """Average each person's rows: ``(..., N, D)`` becomes ``(..., people, D)``.

    Example:
        >>> mean_per_person(torch.tensor([[1.0], [5.0], [3.0]]), torch.tensor([0, 1, 0]), 2)
        tensor([[2.],
                [5.]])
    """
    sums = rows.new_zeros(*rows.shape[:-2], people, rows.shape[-1]).index_add_(-2, owners, rows)
    return sums / images_per_person(owners, people)[:, None]


def images_per_person(owners: Tensor, people: int) -> Tensor:
    """Count each person's images. Unlike `torch.bincount`, this does not wait for the device."""
    return owners.new_zeros(people).index_add_(0, owners, torch.ones_like(owners))
