"""Eigenfaces."""

import torch
from torch import Tensor

from torchface.functional.gallery import best_per_person
from torchface.methods.checks import check_count
from torchface.methods.picture import Picture
from torchface.methods.recognizer import Recognizer

__all__ = ["Eigenfaces"]


class Eigenfaces(Recognizer):
    """Nearest neighbour among principal components."""

    mean: Tensor
    basis: Tensor
    codes: Tensor

    def __init__(self, components: int = 200, drop: int = 0, lighting: str = "none") -> None:
        super().__init__(lighting)
        self.components = check_count("components", components)
        self.drop = check_count("drop", drop, 0)
        self.register_fitted("mean", "basis", "codes")

    def _extract(self, faces: Tensor) -> Tensor:
        return faces.flatten(1)

    def _solve(self) -> None:
        self.mean = self.features.mean(0)
        rows = self.features - self.mean
        values, vectors = torch.linalg.eigh(rows @ rows.T)
        scale = values.rsqrt().where(values > 1e-6 * values[-1], 0)
        self.basis = (vectors * scale).flip(1)[:, self.drop : self.drop + self.components].T @ rows
        self.codes = rows @ self.basis.T

    def _match(self, features: Tensor) -> Tensor:
        distances = torch.cdist((features - self.mean) @ self.basis.T, self.codes)
        return best_per_person(-distances, self.owners, len(self.people))

    def _pictures(self, faces: Tensor) -> dict[str, Picture]:
        return {"basis": Picture("Eigenfaces", self.basis[:16].view(-1, *self.image_size))}
