"""Kernel ridge regression from faces to the people who own them."""

import math

import torch
from torch import Tensor

from torchface.functional.gallery import images_per_person


def kernel_ridge(kernel: Tensor, owners: Tensor, people: int, ridge: float) -> Tensor:
    """Weights ``(kernel + ridge I)⁻¹ Y``, where row i of Y is 1 for the owner of image i and 0 for everyone else.

    Args:
        kernel: ``(..., n, n)``, row i holding the similarities of image i as a probe. It need not be symmetric.
        owners: ``(n,)`` each image's person.
        people: The number of people.
        ridge: Keeps the system regular when images repeat.

    Returns:
        ``(..., n, people)``. A probe's similarities times these are its scores.

    Example:
        >>> kernel_ridge(torch.tensor([[1.0, 0.5], [0.5, 1.0]]), torch.tensor([0, 1]), 2, ridge=0.5)
        tensor([[ 0.7500, -0.2500],
                [-0.2500,  0.7500]])
    """
    regular = kernel + ridge * torch.eye(len(owners), dtype=kernel.dtype, device=kernel.device)
    targets = kernel.new_zeros(len(owners), people).scatter_(1, owners[:, None], 1)
    return torch.linalg.solve(regular, targets.expand(*kernel.shape[:-1], people))


def deal_people(owners: Tensor, people: int, images: int) -> tuple[Tensor, ...]:
    """Deal people in turn into groups of about `images` images at most, and return each group's image numbers.

    Example:
        >>> deal_people(torch.tensor([0, 0, 1, 1, 2, 2]), 3, images=4)
        (tensor([0, 1, 4, 5]), tensor([2, 3]))
    """
    count = min(people, math.ceil(len(owners) / images))
    groups = owners % count
    return groups.argsort(stable=True).split(images_per_person(groups, count).tolist())
