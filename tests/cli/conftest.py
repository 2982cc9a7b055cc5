import itertools
import logging
import sys
from importlib import import_module

import pytest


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
