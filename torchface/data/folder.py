"""Your own photos."""

import unicodedata
from pathlib import Path

from torchface.data.annotations import eyes_of
from torchface.data.dataset import FaceDataset, Transform
from torchface.data.images import PathLike, find_images


class Folder(FaceDataset):
    """One subfolder for each person, named after them, with their images at any depth inside it.

    Args:
        root: The folder of subfolders.
        eyes: An eye file (see `read_eyes`) with a row for each image, its paths relative to `root`.
        transform: Applied to each image.
        person: If given, every image under `root` is of this person, and `root` may be a single image.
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
        if person is None and (loose := [path for path in images if path.parent == self.root]):
            self.notes.append(f"passed over {len(loose)} images that are in no person's folder, such as {loose[0]}")
            images = [path for path in images if path.parent != self.root]
        self._take(
            [(path, unicodedata.normalize("NFC", person or path.relative_to(self.root).parts[0])) for path in images],
            "a subfolder for each person, as in ann/1.jpg",
        )
        if eyes is not None:
            self.eyes = eyes_of(self.names, Path(eyes).expanduser())
