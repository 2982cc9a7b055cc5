"""What can go wrong while a file is written."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

_KILL = """
import os, pathlib, signal

def replace(draft, target, replace=pathlib.Path.replace):
    if target.name == {name!r}:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return replace(draft, target)

pathlib.Path.replace = replace
"""


@contextmanager
def full_disk(room):
    """The system refuses to let any file grow past `room` bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def killed_while_saving(code, name, *arguments):
    """Run code in a process that is killed once it has written a draft of the file `name`."""
    command = [sys.executable, "-c", _KILL.format(name=name) + code, *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode not in (0, 1), done.stderr
