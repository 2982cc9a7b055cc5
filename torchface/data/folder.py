"""Your own photos."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from torchface.data.annotations import eyes_of
from torchface.data.dataset import FaceDataset, Transform
from torchface.data.images import PathLike
from torchface.data.listing import find_images

_LAYOUT = "a subfolder for each person, as in ann/1.jpg, or one file for each, as in ann.jpg"

_SPLIT_NAME = re.compile(
    r"(?i)(train(ing)?|test(ing)?|validation|gallery|probes?|query|(un)?known)[\W_]*(set|data|\d*)"
)
_GROUP_NAME = re.compile(
    r"(?i)people|persons|faces|photos|images|pictures|data(set)?|(split|fold|session|day)[\W_]*\d+"
)


class Folder(FaceDataset):
    """One subfolder for each person, named after them, with their images at any depth inside it.

    A folder with no such subfolders has one person per file, as in ``ann.jpg`` and ``bob.jpg``.

    Args:
        root: The folder of subfolders or files.
        eyes: An eye file (see `read_eyes`) with a row for each image, its paths relative to `root`.
        transform: Applied to each image.
        person: If given, every image under `root` is of this person, and `root` may be a single image.

    Raises:
        ValueError: If the people are further down, as in ``train/ann/1.jpg``. It names the root to use.
    """

    def __init__(
        self,
        root: PathLike,
        eyes: PathLike | None = None,
        transform: Transform | None = None,
        person: str | None = None,
    ) -> None:
        root = Path(root).expanduser()
        single = person is not None and root.is_file()
        super().__init__(root.parent if single else root, transform)
        images, others = ([root], 0) if single else find_images(root)
        if others:
            self.notes.append(f"passed over {others} hidden files, other files and empty folders")
        people = dict.fromkeys(images, person) if person is not None else self._people(images)
        self._take([(path, unicodedata.normalize("NFC", name)) for path, name in people.items()], _LAYOUT)
        if eyes is not None:
            self.eyes = eyes_of(self.names, Path(eyes).expanduser())

    def _people(self, images: list[Path]) -> dict[Path, str]:
        """Each image's person, from the layout."""
        folders = _by_folder(self.root, images)
        if not folders:
            _check_one_file_each(self.root, images)
            return {path: path.stem for path in images}
        if roots := _deeper_roots(self.root, images):
            raise ValueError(
                f"the people in {self.root} are further down; use {' or '.join(map(str, roots))} as the root. "
                f"If that is one person's folder, put their images directly in it"
            )
        if loose := [path for path in images if path.parent == self.root]:
            self.notes.append(f"passed over {len(loose)} images that are in no person's folder, such as {loose[0]}")
        return {path: folder.name for folder, paths in folders.items() for path in paths}


def _by_folder(root: Path, images: list[Path]) -> dict[Path, list[Path]]:
    """The images within each subfolder of `root`."""
    folders = defaultdict(list)
    for path in images:
        if path.parent != root:
            folders[root / path.relative_to(root).parts[0]].append(path)
    return folders


def _deeper_roots(root: Path, images: list[Path]) -> list[Path]:
    """The folders under `root` that hold people instead of being one.

    ``train/ann/1.jpg`` has the same shape as ``ann/2019/1.jpg``, so only a folder's name can tell, or that it is alone
    and divided further.
    """
    folders = _by_folder(root, images)
    all_splits = all(_SPLIT_NAME.fullmatch(folder.name) for folder in folders)
    roots = []
    for folder, paths in folders.items():
        inner = _by_folder(folder, paths)
        divided = 2 * sum(map(len, inner.values())) > len(paths)
        named = _SPLIT_NAME.fullmatch(folder.name) or _GROUP_NAME.fullmatch(folder.name)
        deeper = _deeper_roots(folder, paths)
        if all_splits or (divided and (named or (len(folders) == 1 and (len(inner) > 1 or deeper)))):
            roots += deeper or [folder]
    return roots


def _check_one_file_each(root: Path, images: list[Path]) -> None:
    """Numbered files, such as ``IMG_1.jpg`` and ``IMG_2.jpg``, are more likely one person's photos than two people."""
    first: dict[str, Path] = {}
    for path in images:
        other = first.setdefault(re.sub(r"[\W\d_]+", "", path.stem.casefold()), path)
        if other.stem != path.stem:
            raise ValueError(f"cannot tell whether {other} and {path.name} show one person; {root} needs {_LAYOUT}")
