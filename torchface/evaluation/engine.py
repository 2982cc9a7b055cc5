"""Evaluate a recogniser on many splits, in as few batched calls as memory allows."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from torchface.checks import Labels, check_images, check_labels, number_people
from torchface.evaluation import metrics
from torchface.evaluation.protocol import Protocol
from torchface.functional.chunking import in_chunks
from torchface.methods.recognizer import Recognizer

FAR_GRID = tuple(10 ** (step / 10) for step in range(-40, 1))
"""The false-accept rates, from 0.0001 to 1, at which an `Evaluation` keeps the ROC."""

MAX_SCORES = 2**26
"""The most scores asked of a recogniser at once. Features are extracted once for each such call."""


class Evaluation(NamedTuple):
    """What became of every probe of every run, on the CPU.

    Verification treats each probe as a claim to be each person, so its rates are shares of comparisons. They are NaN
    for a gallery of one person.

    Attributes:
        probes: ``(runs, m)`` image numbers.
        turns: ``(m,)`` each column's place among its person's probes.
        ranks: ``(runs, m)`` the place of the true person among the scores; 1 is a correct answer.
        eers: ``(runs,)`` equal error rates.
        tars: ``(runs, len(FAR_GRID))`` true-accept rates.
    """

    probes: Tensor
    turns: Tensor
    ranks: Tensor
    eers: Tensor
    tars: Tensor

    def errors(self, among: Tensor | None = None) -> Tensor:
        """Each run's share of misnamed probes; `among` is an ``(N,)`` mask of the images that count."""
        counted = torch.ones_like(self.probes, dtype=torch.bool) if among is None else among[self.probes]
        return ((self.ranks > 1) & counted).sum(1).double() / counted.sum(1)

    def limit(self, runs: int | None = None, probes_per_person: int | None = None) -> "Evaluation":
        """The ranks that a smaller protocol would give. `eers` and `tars` remain those of all of a run's probes."""
        kept = self.turns < (len(self.turns) if probes_per_person is None else probes_per_person)
        probes, ranks = self.probes[:runs, kept], self.ranks[:runs, kept]
        return Evaluation(probes, self.turns[kept], ranks, self.eers[:runs], self.tars[:runs])


def evaluate(
    recognizer: Recognizer, images: Tensor, labels: Labels, protocol: Protocol, landmarks: Tensor | None = None
) -> Evaluation:
    """Fit `recognizer` to each split of `protocol` and score its probes. The recogniser itself is left as it is.

    Args:
        recognizer: Any method, on the device that is to do the work.
        images: ``(N, 1 or 3, H, W)`` faces.
        labels: N labels.
        protocol: From `draw_splits`.
        landmarks: ``(N, L, 2)`` points; a split reads only those of its training images.

    Example:
        >>> from torchface import Eigenfaces
        >>> from torchface.evaluation import draw_splits
        >>> images, labels = torch.eye(3).repeat(4, 1).view(12, 1, 1, 3), [0, 1, 2] * 4
        >>> evaluate(Eigenfaces(), images, labels, draw_splits(labels, runs=3, train_per_person=2)).errors()
        tensor([0., 0., 0.], dtype=torch.float64)
    """
    owners = number_people(check_labels(labels, len(check_images(images))))
    if protocol.probes.numel() == 0:
        raise ValueError("no images are left to probe; lower train_per_person")
    people = len(owners.unique())
    if len(owners[protocol.train[0]].unique()) != people:
        raise ValueError("every person needs a training image in every split")

    step = max(1, MAX_SCORES // (protocol.probes.shape[1] * people))
    ranks, rates = [], []
    for train, probes in zip(protocol.train.split(step), protocol.probes.split(step), strict=True):
        scores = _score(recognizer, images, owners, train, probes, landmarks)
        if scores.sum().isnan() and scores.isnan().any():
            raise ValueError(f"{type(recognizer).__name__} gave NaN scores")
        truth, row_bytes = owners[probes].to(scores.device), 4 * scores[0].nbytes
        ranks.append(in_chunks(metrics.true_ranks, scores, truth, row_bytes=row_bytes).cpu())
        rates.append(in_chunks(_verification, scores, truth, row_bytes=row_bytes))
    verification = torch.cat(rates)
    return Evaluation(protocol.probes, protocol.turns, torch.cat(ranks), verification[:, 0], verification[:, 1:])


def align(evaluations: Sequence[Evaluation], same_runs: bool = True) -> list[Evaluation]:
    """Cut evaluations of one data set and seed down to the probes, and with `same_runs` the runs, that all scored."""
    runs = min(len(evaluation.ranks) for evaluation in evaluations)
    turns = min(int(evaluation.turns.max()) for evaluation in evaluations) + 1
    aligned = [evaluation.limit(runs if same_runs else None, turns) for evaluation in evaluations]
    if not all(torch.equal(evaluation.probes[:runs], aligned[0].probes[:runs]) for evaluation in aligned):
        raise ValueError("these evaluations were not made on the same splits")
    return aligned


def _score(
    recognizer: Recognizer, images: Tensor, owners: Tensor, train: Tensor, probes: Tensor, landmarks: Tensor | None
) -> Tensor:
    """`score_splits`, without extracting features of images that these splits do not use."""
    used = torch.cat([train, probes], 1).flatten().bincount(minlength=len(images)) > 0
    if not used.all():
        images, owners, landmarks = images[used], owners[used], None if landmarks is None else landmarks[used]
        renumbered = used.cumsum(0) - 1
        train, probes = renumbered[train], renumbered[probes]
    return recognizer.score_splits(images, owners, train, probes, landmarks)


def _verification(scores: Tensor, truth: Tensor) -> Tensor:
    """For each run, the equal error rate and then the true-accept rates of `FAR_GRID`."""
    if scores.shape[-1] == 1:
        return torch.full((len(scores), 1 + len(FAR_GRID)), torch.nan, dtype=torch.float64, device="cpu")
    curve = metrics.roc(*metrics.split_scores(scores, truth))
    rates = metrics.true_accept_rate(*curve, curve[0].new_tensor(FAR_GRID))
    return torch.cat([metrics.equal_error_rate(*curve)[:, None], rates], 1)
