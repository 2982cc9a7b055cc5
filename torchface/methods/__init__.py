"""The recognisers: one file a method, found without a list to keep up."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from torchface.methods.recognizer import Recognizer

__all__ = ["Recognizer", "all_methods", "find_method"]


def _methods() -> Iterator[type[Recognizer]]:
    for found in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{found.name}")
        for name in getattr(module, "__all__", ()):
            yield getattr(module, name)


def all_methods() -> dict[str, type[Recognizer]]:
    """Every recogniser that a file of this package lists in its ``__all__``, by class name."""
    return {method.__name__: method for method in _methods()}


def find_method(name: str) -> type[Recognizer] | None:
    """The recogniser class of this name, if there is one."""
    return next((method for method in _methods() if method.__name__ == name), None)
