"""From scores to an answer: the checks that a face must pass to be accepted, and the reason if it fails one."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from torchface.checks import Label
from torchface.methods import Recognizer
from torchface.methods.robust import RobustFaces
from torchface.photos.cohort import Cohort
from torchface.photos.match import Reason
from torchface.photos.quality import is_blank, is_blurred
from torchface.photos.regions import RegionCheck, match_and_check

_ENOUGH_OTHERS = 5
"""The region check needs so many photos of other people than the candidate."""

Candidate = tuple[Label, float, Reason]


class Rules(NamedTuple):
    """What a face must pass.

    Attributes:
        threshold: The least score that is accepted; infinite if there is none.
        own: Whether that is the user's own, which decides alone on any face that is not blank.
        quality: Whether blank and blurred faces are rejected.
    """

    threshold: float
    own: bool
    quality: bool


class Judge:
    """Decides on faces against a gallery as it was at one moment, whatever happens to the recogniser afterwards.

    Args:
        model: A fitted method.
        cohort: Supplies other people for the region check, if the gallery has too few.
    """

    def __init__(self, model: Recognizer, cohort: Callable[[], Cohort | None]) -> None:
        self.model, self._cohort = copy.copy(model), cohort

    def is_for(self, model: Recognizer) -> bool:
        """Whether the model still has this gallery, on the same device and in the same precision."""
        return model.revision is self.model.revision and model.features is self.model.features

    @torch.no_grad()
    def decide(self, faces: Tensor, top_k: int, rules: Rules) -> list[list[Candidate]]:
        """The `top_k` best candidates for each of ``(B, 1, H, W)`` faces, with their scores and the reasons."""
        threshold, own, quality = rules
        regions = None if own else self._regions
        table, supported = match_and_check(self.model, regions, self.model.extract(faces), threshold)
        scores, columns = table.cpu().topk(min(top_k, len(self.model.people)))
        reached = scores[:, 0].double() >= threshold
        failures = {
            Reason.BLANK: is_blank(faces) & quality,
            Reason.BLURRED: is_blurred(faces) & (quality and not own),
            Reason.NO_THRESHOLD: torch.full_like(reached, threshold == torch.inf),
            Reason.LOW_SCORE: ~reached,
            Reason.PARTIAL: ~supported,
            Reason.ACCEPTED: reached,
        }
        reasons = list(failures)
        firsts = torch.stack([failed.cpu() for failed in failures.values()], 1).byte().argmax(1)
        return [
            [
                (self.model.people[column], score, Reason.NOT_BEST if rank else reasons[first])
                for rank, (column, score) in enumerate(zip(ranked, ranked_scores, strict=True))
            ]
            for ranked, ranked_scores, first in zip(columns.tolist(), scores.tolist(), firsts.tolist(), strict=True)
        ]

    @cached_property
    def _regions(self) -> RegionCheck | None:
        model = self.model
        few = len(model.owners) - int(model.owners.cpu().bincount().max()) < _ENOUGH_OTHERS
        if few and isinstance(model, RobustFaces) and (cohort := self._cohort()) is not None:
            faces, owners = cohort.faces.cpu(), cohort.owners.cpu()
            others = ~torch.isin(owners, owners[model(faces).argmax(0).cpu()])  # the most alike may be the same people
            prefix = max(map(str, model.people), key=len)  # so that no name is an enrolled person's
            model = copy.copy(model).enroll(faces[others], [f"{prefix} {owner}" for owner in owners[others].tolist()])
        return RegionCheck.of(model)
