import itertools
import logging
import sys
from importlib import import_module

import pytest
from PIL import Image

from torchface.data import ORL


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder, and return the folder of its run or sweep."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HYDRA_FULL_ERROR", raising=False)
    monkeypatch.setattr(logging.root, "handlers", [])  # Hydra's would outlive the streams that pytest captures
    numbers = itertools.count()

    def run(name, *arguments, folder=None):
        folder = folder or tmp_path / f"run{next(numbers)}"
        monkeypatch.setattr(
            sys, "argv", [name, *map(str, arguments), f"hydra.run.dir={folder}", f"hydra.sweep.dir={folder}"]
        )
        import_module(f"torchface.cli.{name}").main()
        return folder

    return run


@pytest.fixture
def small_orl(tmp_path):
    """A copy of ORL's first four people."""
    root = tmp_path / "small orl"
    for (image, person), number in zip(ORL().subset(range(40)), itertools.cycle(range(1, 11))):
        (root / person).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(root / person / f"{number}.pgm")
    return root
