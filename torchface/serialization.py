"""Model files: safetensors, with a versioned JSON description of the modules in its metadata.

A file names classes and gives their settings as plain values. Loading builds only `Persistent` classes that are
already part of the program, so a file can never bring code with it.
"""

import copy
import errno
import inspect
import json
import os
from pathlib import Path
from typing import Any, ClassVar, Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

import torchface
from torchface.files import replacing
from torchface.integrity import DamageError, check_shapes, check_values, checksum

FORMAT = 2
"""The version of the files that this code writes, and the newest that it reads."""

_DAMAGE = (
    DamageError,
    safetensors.SafetensorError,
    json.JSONDecodeError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
)


class Persistent(nn.Module):
    """A module that can be rebuilt from its constructor's arguments and its state.

    A subclass keeps each argument in an attribute of the same name. Buffers that fitting sizes start empty, and take
    their shape from the state that is loaded into them.
    """

    _classes: ClassVar[dict[str, type["Persistent"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Persistent._classes[_class_name(cls)] = cls

    def register_fitted(self, *names: str, dtype: torch.dtype | None = None) -> None:
        """Declare buffers that fitting will fill."""
        for name in names:
            self.register_buffer(name, torch.empty(0, dtype=dtype))

    def settings(self) -> dict[str, Any]:
        """The arguments that would build this module again."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """Build the module that a file describes. A class whose arguments have changed translates them here."""
        return cls(**settings)

    def extra_repr(self) -> str:
        """Show the settings; torch lists those that are modules itself."""
        return ", ".join(f"{k}={v!r}" for k, v in self.settings().items() if not isinstance(v, nn.Module))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `torchface.load`. An earlier file at `path` stays whole until the new one is."""
        write_model(self, path)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        for name, buffer in self._buffers.items():
            if buffer is not None and (saved := state_dict.get(prefix + name)) is not None:
                with torch.inference_mode(False):  # or no gradient could ever pass through the loaded model
                    self._buffers[name] = buffer.new_empty(saved.shape)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def to_json_tensor(value: Any) -> Tensor:
    """Pack plain values as bytes, so that a ``state_dict`` holds nothing but tensors."""
    return torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)


def from_json_tensor(packed: Tensor) -> Any:
    """Undo `to_json_tensor`."""
    return json.loads(bytes(packed.tolist()))


def write_model(model: Persistent, path: str | os.PathLike[str], origin: str | None = None) -> None:
    """`Persistent.save`, noting in the header which command made the model."""
    header = {"format": FORMAT, "version": torchface.__version__, "origin": origin, "model": _describe(model)}
    state = _unshared(model.state_dict())
    try:
        check_values(state)
    except DamageError as error:
        raise ValueError(f"cannot save {path}: {error}") from error
    header["checksum"] = checksum(header, state)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        try:
            safetensors.torch.save_file(state, draft, {"torchface": json.dumps(header)})
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from error


def read_header(file: safetensors.safe_open) -> dict[str, Any]:
    """The JSON description in an open model file."""
    header = json.loads((file.metadata() or {})["torchface"])
    if header["format"] > FORMAT:
        raise ValueError(f"it has format {header['format']}, newer than {FORMAT}; upgrade torchface")
    return header


def load(path: str | os.PathLike[str], **parts: Any) -> Any:
    """Read a model file, onto the CPU, as the class that was saved.

    Args:
        path: A file written by `save` or by ``train.py``.
        **parts: Your own code that the model was built with, which a file cannot hold: ``backbone=``, ``detector=``.
            A module is copied before it gets the saved weights, so yours stays as it is.

    Raises:
        ValueError: If the file is damaged, is not a torchface model, has a newer format or needs a part.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file at {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = read_header(file)
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        sealed = header["format"] > 1 or "checksum" in header
        if sealed and header["checksum"] != checksum(header, state):
            raise DamageError("its checksum does not match")
        check_values(state)
        unused = dict(parts)
        with torch.inference_mode(False):
            model = _build(header["model"], unused)
            if _saved_in_double(model, state):
                model.double()
        if unused:
            raise ValueError(f"it was not saved with a {' or '.join(unused)} of your own")
        model.load_state_dict(state)
        if not sealed:  # nothing else shows that the tensors are those that were saved
            for part in model.modules():
                if isinstance(part, torchface.Recognizer):
                    check_shapes(part)
    except _DAMAGE as error:
        reason = " ".join(str(error).split())
        other = f", or was saved with another {' or '.join(parts)}" if parts else ""
        raise ValueError(f"{path} is damaged or is not a torchface model file{other} ({reason})") from error
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    return model


def _saved_in_double(model: nn.Module, state: dict[str, Tensor]) -> bool:
    return any(
        buffer.dtype == torch.float32 and name in state and state[name].dtype == torch.float64
        for name, buffer in model.named_buffers()
    )


def _unshared(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors as safetensors wants them: contiguous, and no two in one storage."""
    seen, result = set(), {}
    for name, tensor in state.items():
        tensor = tensor.cpu().contiguous()
        address = tensor.untyped_storage().data_ptr()
        result[name] = tensor.clone() if address in seen else tensor
        seen.add(address)
    return result


def _class_name(cls: type) -> str:
    return cls.__name__ if cls.__module__.startswith("torchface.") else f"{cls.__module__}.{cls.__qualname__}"


def _describe(value: Any) -> Any:
    if isinstance(value, Persistent):
        return {"class": _class_name(type(value)), "settings": {k: _describe(v) for k, v in value.settings().items()}}
    return {"supplied": True} if callable(value) else {"value": value}


def _build(description: dict[str, Any], parts: dict[str, Any], name: str = "model") -> Any:
    if "value" in description:
        return description["value"]
    if "supplied" in description:
        if name not in parts:
            raise ValueError(f"it was built with your own {name}; hand it back with torchface.load(file, {name}=...)")
        part = parts.pop(name)
        return copy.deepcopy(part) if isinstance(part, nn.Module) else part
    getattr(torchface, description["class"], None)  # imports a public class, and with it the classes of its parts
    if description["class"] not in Persistent._classes:
        raise ValueError(f"it holds a {description['class']}, a class that this program has not defined")
    settings = {key: _build(value, parts, key) for key, value in description["settings"].items()}
    return Persistent._classes[description["class"]].from_settings(settings)
