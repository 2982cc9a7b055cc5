"""RobustFaces: block matching on learned texture descriptors, under a kernel ridge discriminant."""

import math
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.blocks import block_templates, match_blocks
from torchface.functional.chunking import in_chunks
from torchface.functional.gabor import GaborBank
from torchface.functional.geometry import resize
from torchface.functional.texture import (
    cell_patches,
    describe,
    gabor_cells,
    learn_whitening,
    local_contrast,
    mirror_cells,
)
from torchface.methods.checks import check_count, check_number
from torchface.methods.recognizer import Recognizer
from torchface.methods.splits import Splits

__all__ = ["RobustFaces"]

_SIZE = (96, 80)
_BANK = GaborBank(scales=4, directions=8, sigma=4.5, wavelength=3.0, cutoff=3.0)
_WHITENING_FACES = 64


class RobustFaces(Recognizer):
    """The default method."""

    margin: ClassVar[int] = 8

    whitening: Tensor
    blocks: Tensor
    weights: Tensor

    def __init__(self, components: int = 64, reach: int = 3, ridge: float = 0.1, lighting: str = "none") -> None:
        super().__init__(lighting)
        self.components = check_count("components", components)
        self.reach = check_count("reach", reach, 0)
        self.ridge = check_number("ridge", ridge, 1e-3)
        self.register_fitted("whitening", "blocks", "weights")

    def _extract(self, faces: Tensor) -> Tensor:
        def extract(some: Tensor) -> Tensor:
            return gabor_cells(local_contrast(resize(some, _SIZE)[:, 0], 4.0), _BANK)

        return in_chunks(extract, faces, row_bytes=2**20)

    def _solve(self) -> None:
        self.whitening, self.blocks, self.weights = self._train(self.features[None], self.owners, len(self.people))

    def _match(self, features: Tensor) -> Tensor:
        return (self._kernel(features[None], self.whitening, self.blocks) @ self.weights)[0]

    def _score_splits(self, features: Tensor, splits: Splits, landmarks: Tensor | None) -> Tensor:
        def score(train: Tensor, probes: Tensor) -> Tensor:
            whitening, blocks, weights = self._train(features[train], splits.owners, splits.people)
            return self._kernel(features[probes], whitening, blocks) @ weights

        row_bytes = (splits.train.shape[1] + splits.probes.shape[1]) * features[0].nbytes
        return in_chunks(score, splits.train, splits.probes, row_bytes=row_bytes, label="splits")

    def _train(self, cells: Tensor, owners: Tensor, people: int) -> tuple[Tensor, Tensor, Tensor]:
        sample = self._views(cells[:, :: math.ceil(len(owners) / _WHITENING_FACES)])
        whitening = learn_whitening(cell_patches(sample)[..., ::2, ::2, :].flatten(1, -2), self.components, 0.3)
        blocks = block_templates(describe(cells, whitening))
        kernel = self._kernel(cells, whitening, blocks)
        eye = torch.eye(len(owners), dtype=cells.dtype, device=cells.device)
        targets = F.one_hot(owners, people).to(cells.dtype).expand(len(cells), -1, -1)
        return whitening, blocks, torch.linalg.solve(kernel + self.ridge * eye, targets)

    def _views(self, cells: Tensor) -> Tensor:
        return torch.stack([cells, mirror_cells(cells, _BANK.directions)], 2)

    def _kernel(self, cells: Tensor, whitening: Tensor, blocks: Tensor) -> Tensor:
        def compare(some: Tensor) -> Tensor:
            maps = describe(self._views(some.transpose(0, 1)), whitening)
            return match_blocks(maps, blocks, self.reach).transpose(0, 1)

        return in_chunks(compare, cells.transpose(0, 1), row_bytes=len(cells) * 2**20).transpose(0, 1)
