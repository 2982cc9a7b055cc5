"""Which images train and which probe, decided by the labels and a seed alone."""

from typing import NamedTuple

import torch
from torch import Tensor

from torchface.checks import Labels, number_people
from torchface.functional.chunking import in_chunks
from torchface.settings import check_choice, check_count

MAX_DRAWS = 10**8
"""The most runs times images in one protocol."""


class Protocol(NamedTuple):
    """Splits of a data set. A column of `train` or `probes` belongs to the same person in every run.

    Attributes:
        train: ``(runs, n)`` image numbers.
        probes: ``(runs, m)`` image numbers.
        turns: ``(m,)`` each column's place among its person's probes, from 0.
    """

    train: Tensor
    probes: Tensor
    turns: Tensor


def seeded(seed: int) -> torch.Generator:
    """A CPU generator, so that a seed means the same on every device."""
    if check_count("seed", seed, 0) >= 2**32:
        raise ValueError(f"seed must be below 2**32; got {seed}")
    return torch.Generator(device="cpu").manual_seed(seed)


def draw_splits(
    labels: Labels,
    runs: int = 1,
    train_per_person: int | str = 5,
    split: str = "random",
    probes_per_person: int | None = None,
    seed: int = 0,
) -> Protocol:
    """Divide each person's images into training images and probes, `runs` times.

    Smaller protocols are part of larger ones: fewer `runs` give the first runs, and fewer `probes_per_person` the
    first turns. So a slow method and a fast one can be compared on the same splits and probes.

    Args:
        labels: One for each image.
        runs: The number of splits.
        train_per_person: A number, or ``half`` (rounded up). A person with no more than that gives no probes.
        split: ``random``, or ``first`` to train on each person's first images in every run.
        probes_per_person: The most probes of one person in a run; all the other images if `None`.
        seed: Decides the draw.

    Example:
        >>> draw_splits(["ann", "bob", "ann", "bob"], train_per_person=1, split="first").train
        tensor([[0, 1]])
    """
    owners = number_people(labels)
    check_choice("split", split, ("random", "first"))
    if check_count("runs", runs) * len(owners) > MAX_DRAWS:
        raise ValueError(f"runs times images may be at most {MAX_DRAWS:,}; got {runs:,} x {len(owners):,}")
    most = len(owners) if probes_per_person is None else check_count("probes_per_person", probes_per_person)

    people, by_person = owners.sort(stable=True)
    counts = people.bincount()
    place = torch.arange(len(people), device="cpu") - (counts.cumsum(0) - counts)[people]
    half = train_per_person == "half"
    turns = place - ((counts[people] + 1) // 2 if half else check_count("train_per_person", train_per_person))  # type: ignore[arg-type]
    trains, probes = turns < 0, (turns >= 0) & (turns < most)

    generator = seeded(seed)

    def shuffle(chunk: Tensor) -> Tensor:
        keys = torch.rand(len(chunk), len(people), generator=generator, dtype=torch.float64, device="cpu")
        if split == "first":
            keys[:, trains] = -0.5
        return by_person[(2 * people + keys).argsort(dim=1, stable=True)]

    order = in_chunks(shuffle, torch.arange(runs, device="cpu"), row_bytes=32 * len(people))
    return Protocol(order[:, trains], order[:, probes], turns[probes])
