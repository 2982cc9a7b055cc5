"""torchvision's classification networks as backbones of `Embedding`."""

from typing import Any

import torch
from torch import Tensor, nn

UNTRAINED = "untrained"
"""The name that asks for random weights."""


class TorchvisionBackbone(nn.Module):
    """A network of `torchvision.models` without its last linear layer, after the normalisation that its weights expect.

    Building it downloads nothing, so a model file loads offline. `fetch` brings the weights unless a state has.

    Attributes:
        size: The (height, width) that the weights were trained at or that the network is built for, or None.
        min_size: The smallest that it takes.
    """

    def __init__(self, name: str, weights: str | None, seed: int) -> None:
        from torchvision import models

        super().__init__()
        if name not in (names := models.list_models(models)):
            raise ValueError(f"backbone must be an nn.Module or one of {', '.join(names)}; got {name!r}")
        choices = models.get_model_weights(name).__members__
        if weights not in (allowed := [*choices, UNTRAINED]):
            raise ValueError(f"{name} needs weights: one of {', '.join(allowed)}; got {weights!r}")
        trained = weights != UNTRAINED
        self.name, self.weights, self.waiting = name, weights, trained
        chosen = choices[weights if trained else "DEFAULT"]
        recipe = chosen.transforms()
        side, self.min_size = recipe.crop_size[0], chosen.meta["min_size"]
        self.size = (side, side) if trained or self.min_size[0] >= side else None
        options: dict[str, Any] = {}
        if name.startswith("vit_"):
            options = {"image_size": side}
        elif name in ("googlenet", "inception_v3"):  # torchvision sets these only when it is given weights
            options = {"transform_input": trained, "init_weights": not trained}
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.layers = models.get_model(name, **options)
        for head in [path for path, layer in self.layers.named_modules() if isinstance(layer, nn.Linear)][-1:]:
            self.layers.set_submodule(head, nn.Identity())
        self.register_buffer("mean", torch.tensor(recipe.mean)[:, None, None])
        self.register_buffer("deviation", torch.tensor(recipe.std)[:, None, None])

    def forward(self, images: Tensor) -> Tensor:
        """Vectors of ``(B, 3, H, W)`` images in 0..1."""
        images = (images - self.get_buffer("mean")) / self.get_buffer("deviation")
        return self.layers(images.contiguous(memory_format=torch.channels_last))  # the faster layout for pooling

    def fetch(self) -> None:
        """Load the weights from torchvision's cache, which downloads them the first time."""
        from torchvision import models

        if not self.waiting:
            return
        try:
            with torch.random.fork_rng(devices=[]):
                trained = models.get_model(self.name, weights=self.weights)
        except OSError as error:
            raise OSError(f"cannot fetch the {self.weights} weights of {self.name}: {error}") from error
        self.layers.load_state_dict(trained.state_dict(), strict=False)  # the heads differ
        self.waiting = False

    def get_extra_state(self) -> Tensor:
        """Whether the weights are still to be fetched."""
        return torch.tensor([self.waiting], device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        """Restore what `get_extra_state` gave."""
        self.waiting = bool(state)
