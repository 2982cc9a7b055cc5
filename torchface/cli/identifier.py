"""What ``predict`` and ``enroll`` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, ListConfig

import torchface
from torchface.cli.command import choose_device

if TYPE_CHECKING:
    from torchface.photos import FaceIdentifier


def load_identifier(config: DictConfig) -> "FaceIdentifier":
    """The model that `config.model` names, on `config.device`, with `config.far` or `config.threshold` if set."""
    identifier = torchface.load(Path(str(config.model)).expanduser())
    if not isinstance(identifier, torchface.FaceIdentifier):
        raise ValueError(
            f"{config.model} holds a bare {type(identifier).__name__}, which cannot read photos; "
            "save it inside a torchface.FaceIdentifier, as train does"
        )
    if config.far is not None:
        identifier.far, identifier.threshold = config.far, None
    if config.threshold is not None:
        identifier.threshold = config.threshold
    return identifier.to(choose_device(config.device))


def as_list(value: Any) -> list[str]:
    """An option that is null, one name or a list of names."""
    return [] if value is None else [str(item) for item in (value if isinstance(value, ListConfig) else [value])]
