"""What Eigenfaces, Fisherfaces and Laplacianfaces share: project onto a basis, then find the nearest gallery image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.chunking import in_chunks
from torchface.functional.gallery import best_per_person
from torchface.functional.neighbours import safe_root, squared_distances
from torchface.functional.subspace import Span, rounding_level
from torchface.functional.vectors import face_vectors, reduced_size
from torchface.methods.picture import Picture
from torchface.methods.recognizer import Recognizer
from torchface.methods.settings import check_choice, check_count, check_flag
from torchface.methods.splits import Splits

_LARGEST_GRAM = 2**27  # entries that splits may share; past it they are fitted one by one


class Subspace(Recognizer):
    """A linear projection, solved again whenever the gallery changes. A method supplies `_weights`.

    Args:
        metric: ``euclidean`` scores minus the distance between codes. ``cosine`` ranks people as the cosine between
            codes does, but half of the probe's squared length is measured before projecting. A face that the basis
            does not describe then scores low, even where a single direction makes every cosine ±1.
        standardize: Give each face a mean of 0 and a variance of 1 first.
        pixels: Shrink larger faces to about this many pixels first; None keeps them whole.
        lighting: See `Recognizer`.

    Attributes:
        mean: ``(d,)`` the mean face.
        basis: ``(k, d)`` the directions, each scaled as it is used.
        codes: ``(N, k)`` the gallery images as they are matched.
        gain: The gallery's energy after projecting, over that before.
    """

    center = True
    mean: Tensor
    basis: Tensor
    codes: Tensor
    gain: Tensor

    def __init__(self, metric: str, standardize: bool, pixels: int | None, lighting: str) -> None:
        super().__init__(lighting)
        self.metric = check_choice("metric", metric, ("cosine", "euclidean"))
        self.standardize = check_flag("standardize", standardize)
        self.pixels = None if pixels is None else check_count("pixels", pixels, 4)
        self.register_fitted("mean", "basis", "codes", "gain")

    @property
    def face_size(self) -> tuple[int, int]:
        """The (height, width) of `mean` and of each row of `basis`."""
        return reduced_size(self.image_size, self.pixels)

    def transform(self, images: Tensor) -> Tensor:
        """The ``(B, k)`` codes of ``(B, 1 or 3, H, W)`` faces."""
        return self._on_probes(lambda faces: (self._extract(faces) - self.mean) @ self.basis.T, images, "codes")

    def _weights(self, span: Span, owners: Tensor, people: int) -> Tensor:
        """The directions to project onto, as weights of `span`, which may be a batch of training sets."""
        raise NotImplementedError

    def _extract(self, faces: Tensor) -> Tensor:
        return face_vectors(faces, self.face_size, self.standardize)

    def _solve(self) -> None:
        rows, self.mean = self.features, torch.zeros_like(self.features[0])
        if self.center:
            rows = rows - rows[0]  # in two steps, so that equal images leave zeros and no rounding
            self.mean = self.features[0] + (shift := rows.mean(0))
            rows -= shift
        span = Span.of(rows)
        weights = self._weights(span, self.owners, len(self.people))
        weights = weights[:, weights.any(0)]
        self.basis = weights.T @ rows if span.dual else weights.T.contiguous()
        self.codes, self.gain = self._gallery(span.loadings @ weights, _energy(rows))

    def _match(self, features: Tensor) -> Tensor:
        def score(some: Tensor) -> Tensor:
            rows = some - self.mean
            probes = rows @ self.basis.T
            return self._compare(probes, _energy(rows), self.codes, self.gain, self.owners, len(self.people))

        return in_chunks(score, features, row_bytes=len(self.codes) * features.itemsize)

    def _score_splits(self, features: Tensor, splits: Splits, landmarks: Tensor | None) -> Tensor:
        """Take every split's Gram matrix, and its probes' loadings, from one table of inner products."""
        used, slots = splits.train.unique(return_inverse=True)
        size = len(splits.owners)
        if size > features.shape[1] or len(used) * len(features) > _LARGEST_GRAM:
            return super()._score_splits(features, splits, landmarks)
        if self.center:  # any origin gives the same result, and one among the faces keeps the precision
            features = features - features[splits.train[0]].mean(0)
        products, energies = features[used] @ features.T, _energy(features)

        def score(slots: Tensor, train: Tensor, probes: Tensor) -> Tensor:
            images = torch.cat([train, probes], 1)
            loadings = F.embedding(slots, products).gather(2, images[:, None].expand(-1, size, -1))
            energy, noise = energies[images], rounding_level(loadings[..., :size])
            if self.center:
                along_mean = loadings.mean(1)
                energy = energy - 2 * along_mean + along_mean[:, :size].mean(1, keepdim=True)
                loadings -= along_mean[:, None]
                loadings -= loadings[..., :size].mean(2, keepdim=True)
            weights = self._weights(Span(loadings[..., :size], True, noise), splits.owners, splits.people)
            codes = loadings.mT @ weights
            gallery, gain = self._gallery(codes[:, :size], energy[:, :size])
            return self._compare(codes[:, size:], energy[:, size:], gallery, gain, splits.owners, splits.people)

        row_bytes = 2 * size * (len(features) + splits.probes.shape[1] + size) * features.itemsize
        return in_chunks(score, slots, splits.train, splits.probes, row_bytes=row_bytes, label="splits")

    def _gallery(self, codes: Tensor, energy: Tensor) -> tuple[Tensor, Tensor]:
        """`codes` and `gain`, from the training images' codes and their squared lengths before projecting."""
        tiny, kept = torch.finfo(codes.dtype).tiny, _energy(codes)
        gain = kept.sum(-1, keepdim=True) / energy.sum(-1, keepdim=True).clamp_min(tiny)
        return codes / safe_root(kept)[..., None] if self.metric == "cosine" else codes, gain

    def _compare(
        self, probes: Tensor, energy: Tensor, gallery: Tensor, gain: Tensor, owners: Tensor, people: int
    ) -> Tensor:
        if self.metric == "euclidean":
            return -safe_root(-best_per_person(-squared_distances(probes, gallery), owners, people))
        length = safe_root((_energy(probes) + gain * energy) / 2)
        return best_per_person(probes @ gallery.mT, owners, people) / length[..., None]

    def _pictures(self, faces: Tensor) -> dict[str, Picture]:
        panels = torch.cat([self.mean[None], self.basis[:15]]).unflatten(1, self.face_size)
        captions = ["mean", *(str(number) for number in range(1, len(panels)))]
        return {"basis": Picture(f"{type(self).__name__}: the mean and the first basis faces", panels, captions)}


def _energy(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=-1).square()
