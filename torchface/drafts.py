"""Temporary folders in which files are written before they are moved into place.

A draft folder is locked while it is in use. The system releases the lock when a process dies, so the next writer can
tell an abandoned draft from a live one, and deletes it.
"""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".torchface-"
"""The start of every draft folder's name."""

_LOCK, _FILES = "lock", "new"


@contextmanager
def draft_folder(folder: Path, private: bool = False) -> Iterator[Path]:
    """Yield an empty folder inside `folder`, and delete it afterwards. A private one is closed to other users.

    An `OSError` about a file in it names the file of the same name in `folder` instead.
    """
    from filelock import FileLock  # here, so that --help does not wait for it

    _delete_abandoned(folder)
    root = folder / f"{PREFIX}{uuid.uuid4().hex[:12]}"
    drafts = root / _FILES
    try:
        root.mkdir(0o700 if private else 0o777)
        with FileLock(root / _LOCK):
            drafts.mkdir()
            yield drafts
    except OSError as error:
        if isinstance(error.filename, str) and root.name in (path := Path(error.filename)).parts:
            meant = folder / path.relative_to(drafts) if path.is_relative_to(drafts) else folder
            raise OSError(error.errno, error.strerror, str(meant)) from error
        raise
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _delete_abandoned(folder: Path) -> None:
    from filelock import FileLock

    for root in (folder / name for name in os.listdir(folder) if name.startswith(PREFIX)):  # noqa: PTH208 (faster)
        with suppress(OSError):  # it is in use, or is another user's
            if (root / _FILES).is_dir():  # until then, its writer may not have taken the lock
                FileLock(root / _LOCK, timeout=0).acquire().lock.release()
                shutil.rmtree(root)
