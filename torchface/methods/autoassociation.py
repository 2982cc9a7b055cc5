"""The autoassociation and classification nets (Zhang, Yan and Lades 1997, II-C)."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torchface.functional.gallery import images_per_person
from torchface.functional.neighbours import safe_root
from torchface.functional.subspace import principal_axes
from torchface.functional.vectors import face_vectors
from torchface.methods.picture import Picture
from torchface.methods.recognizer import Recognizer
from torchface.methods.settings import check_choice, check_count, check_flag, check_number, check_size

__all__ = ["AutoassociationNet"]

_CODE_SCALE = 15.0  # the RMS of the linear net's codes, at which its classifier learns at the same rate
_DECAY = 0.002  # of the linear classifier's weights, times the number of people


class AutoassociationNet(Recognizer):
    """One net learns to reproduce faces through a narrow hidden layer, and a second names faces from that layer.

    Both are trained with Lightning, on all images at once, and again whenever the gallery changes.

    Args:
        hidden: The number of hidden units, or ``people`` for one a person (Table 3c).
        size: The (height, width) to which faces are resized.
        activation: ``linear`` nets have no biases, so the first learns the eigenface subspace (eq. 23). Its codes are
            divided by the face's length, and the classifier minimises cross-entropy. ``sigmoid`` nets are the
            paper's, with biases and squared error for both; inputs and units range from -1/2 to 1/2.
        optimizer: ``adam``, whose rate falls to zero, or ``sgd``, which is plain back-propagation.
        rate: The learning rate.
        cycles: The most passes over the images, for each net.
        target_error: Stop a net at this mean squared error an output; 0 runs all cycles.
        standardize: Give each face a mean of 0 and a variance of 1 first.
        trainer: Arguments of Lightning's `Trainer`, such as ``precision`` or ``logger``. One of its epochs is 100
            cycles. A model file keeps those that are plain values.
        seed: Of the first weights.
        lighting: See `Recognizer`.

    Attributes:
        encoder: ``(d, hidden)`` weights. In sigmoid nets, each matrix has one more row, the biases.
        decoder: ``(hidden, d)`` weights.
        classifier: ``(hidden, P)`` weights.
        mean: ``(d,)`` the mean face, which is subtracted from each input.
        scale: ``(1,)`` what an input is then divided by.

    Example:
        >>> faces = torch.rand(4, 1, 28, 23, generator=torch.Generator().manual_seed(0))
        >>> AutoassociationNet().fit(faces, ["ann", "ann", "bob", "bob"]).predict(faces[1:3])
        ['ann', 'bob']
    """

    encoder: Tensor
    decoder: Tensor
    classifier: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        hidden: int | str = 64,
        size: Sequence[int] = (28, 23),
        activation: str = "linear",
        optimizer: str = "adam",
        rate: float = 0.005,
        cycles: int = 12,
        target_error: float = 0.0,
        standardize: bool = True,
        trainer: Mapping[str, Any] | None = None,
        seed: int = 0,
        lighting: str = "none",
    ) -> None:
        super().__init__(lighting)
        self.hidden = hidden if hidden == "people" else check_count("hidden", hidden)  # type: ignore[arg-type]
        self.size = check_size("size", size)
        self.activation = check_choice("activation", activation, ("linear", "sigmoid"))
        self.optimizer = check_choice("optimizer", optimizer, ("adam", "sgd"))
        self.rate = check_number("rate", rate, 1e-12)
        self.cycles = check_count("cycles", cycles)
        self.target_error = check_number("target_error", target_error)
        self.standardize = check_flag("standardize", standardize)
        self.trainer = dict(trainer or {})
        self.seed = check_count("seed", seed, 0)
        self.register_fitted("encoder", "decoder", "classifier", "mean", "scale")

    def settings(self) -> dict[str, Any]:
        """The arguments that would build this module again, less any callbacks and loggers."""
        plain = {k: v for k, v in self.trainer.items() if isinstance(v, str | int | float | None)}
        return super().settings() | {"trainer": plain}

    def transform(self, images: Tensor) -> Tensor:
        """The ``(B, hidden)`` outputs of the hidden layer for ``(B, 1 or 3, H, W)`` faces."""
        return self._on_probes(lambda x: self._layer(self._inputs(self._extract(x)), self.encoder), images, "codes")

    def _extract(self, faces: Tensor) -> Tensor:
        return face_vectors(faces, self.size, self.standardize)

    def _solve(self) -> None:
        from torchface.training import Schedule, descend

        people, pixels, linear = len(self.people), self.features.shape[1], self.activation == "linear"
        hidden = self.hidden if isinstance(self.hidden, int) else people
        self.mean = self.features.mean(0)
        rows = self.features - self.mean
        self.scale = (rows.square().sum(1).mean().sqrt() if linear else 2 * rows.abs().max()).clamp_min(1e-4)[None]
        inputs = self._inputs(self.features)
        encoder, decoder, classifier = self._first_weights(inputs, hidden, people)

        def schedule(outputs: int, decay: float = 0) -> Schedule:
            return Schedule(self.optimizer, self.rate, self.cycles, self.target_error * outputs / 2, decay)

        self.encoder, self.decoder = descend(
            self._squared_error, inputs, inputs, [encoder, decoder], schedule(pixels), self.trainer
        )
        codes = self._codes(inputs)
        if linear:
            shares = len(codes) / (people * images_per_person(self.owners, people).to(codes.dtype))
            codes *= _CODE_SCALE / (spread := safe_root(codes.square().mean()))
            (classifier,) = descend(
                partial(_cross_entropy, shares),
                codes,
                self.owners,
                [classifier],
                schedule(0, _DECAY / people),
                self.trainer,
            )
            length = spread * hidden**0.5 * classifier.square().sum(0).mean().sqrt()
            self.classifier = classifier / length.clamp_min(1e-12)  # scores like cosines, for any number of people
        else:
            targets = (self.owners[:, None] == torch.arange(people, device=self.device)).to(codes.dtype) - 0.5
            (self.classifier,) = descend(
                self._squared_error, codes, targets, [classifier], schedule(people), self.trainer
            )

    def _match(self, features: Tensor) -> Tensor:
        """The classifier's outputs before their sigmoid, which would round confident scores to ties."""
        return self._net_input(self._codes(self._inputs(features)), self.classifier)

    def _first_weights(self, inputs: Tensor, hidden: int, people: int) -> tuple[Tensor, Tensor, Tensor]:
        """Random weights for the first net, and zeros for the classifier."""
        generator, pixels = torch.Generator().manual_seed(self.seed), inputs.shape[1]

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device="cpu").to(inputs)

        if self.activation == "linear":  # mixtures of the faces: weights outside their span would never be unlearned
            mixtures = draw(hidden, pixels) @ inputs.T @ inputs
            axes = principal_axes(mixtures)
            turn = F.normalize(mixtures @ axes, dim=0)  # to the orthonormal rows that lie nearest to the mixtures
            return axes @ turn.T, turn @ axes.T, inputs.new_zeros(hidden, people)
        small = 0.25 / pixels**0.5
        return small * draw(pixels + 1, hidden), small * draw(hidden + 1, pixels), inputs.new_zeros(hidden + 1, people)

    def _inputs(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.scale

    def _codes(self, inputs: Tensor) -> Tensor:
        return self._layer(F.normalize(inputs, eps=1e-6) if self.activation == "linear" else inputs, self.encoder)

    def _net_input(self, rows: Tensor, weights: Tensor) -> Tensor:
        return (rows if self.activation == "linear" else F.pad(rows, (0, 1), value=1.0)) @ weights

    def _layer(self, rows: Tensor, weights: Tensor) -> Tensor:
        sums = self._net_input(rows, weights)
        return sums if self.activation == "linear" else sums.sigmoid() - 0.5

    def _squared_error(self, rows: Tensor, targets: Tensor, *layers: Tensor) -> Tensor:
        for weights in layers:
            rows = self._layer(rows, weights)
        return F.mse_loss(rows, targets, reduction="sum") / 2

    def _pictures(self, faces: Tensor) -> dict[str, Picture]:
        inputs = self._inputs(features := self._extract(faces))
        outputs = self._layer(self._layer(inputs, self.encoder), self.decoder) * self.scale + self.mean
        pairs = torch.stack([features, outputs], 1).view(-1, *self.size)
        units = self.decoder[: min(16, self.encoder.shape[1])].unflatten(1, self.size)
        return {
            "basis": Picture("What the first hidden units add to the output", units),
            "reconstructions": Picture("Probes and the first net's outputs", pairs, ["probe", "output"] * len(faces)),
        }


def _cross_entropy(shares: Tensor, codes: Tensor, owners: Tensor, weights: Tensor) -> Tensor:
    """Weighted by `shares`, so that a person with few images counts as much as one with many."""
    return F.cross_entropy(codes @ weights, owners, shares.to(codes), reduction="sum")
