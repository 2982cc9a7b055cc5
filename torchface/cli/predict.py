"""``torchface-predict``: name the faces in photos."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig

from torchface.cli.command import output_folder, run
from torchface.cli.identifier import as_list, load_identifier
from torchface.files import write_csv

if TYPE_CHECKING:
    from torch import Tensor

    from torchface.photos import FaceIdentifier, Match

_log = logging.getLogger(__name__)

_SHOWN = 20
"""So many photos get a line on the terminal."""


def main() -> None:
    """Run the command."""
    run("predict", predict, text=("model", "images"))


def predict(config: DictConfig) -> None:
    """Write ``predictions.csv``. A photo that cannot be read is an error, raised once the others are done."""
    from torchface.settings import check_flag

    for option in ("boxes", "annotate"):
        check_flag(option, config[option])
    paths = _find_photos(as_list(config.images))
    identifier = load_identifier(config)
    if config.threshold is None:
        _log.info(identifier.calibration.summary())
    errors: list[str] = []
    tally: Counter[str] = Counter()

    def rows() -> Iterator[list[Any]]:
        for number, (path, matches) in enumerate(_identify(identifier, paths, config, errors), 1):
            best = matches[:: min(config.top_k, len(identifier.people))]
            tally.update(["accepted" if match.accepted else "rejected" for match in best] or ["empty"])
            if number <= _SHOWN:
                _log.info("%s: %s", path, ", ".join(map(_describe, best)) or "no face")
            if config.annotate:
                _save_copy(path, best, output_folder() / "annotated" / f"{number}-{path.stem[:60]}.jpg")
            for match in matches:
                yield [path, match.person, match.score, match.accepted, *match.box]
            if not matches:
                yield [path, "", "", False, "", "", "", ""]

    table = output_folder() / "predictions.csv"
    header = ["image", "person", "score", "accepted", *(["left", "top", "right", "bottom"] if config.boxes else [])]
    start = time.perf_counter()
    write_csv(table, header, (row[: len(header)] for row in rows()))
    print(
        f"photos: {len(paths) - len(errors)}, at {len(paths) / (time.perf_counter() - start):.0f} a second; "
        f"faces accepted: {tally['accepted']}, rejected: {tally['rejected']}; "
        f"photos with no face: {tally['empty']}\nwrote {table}"
    )
    if errors:
        for error in errors[1:]:
            _log.warning(error)
        raise ValueError(f"{errors[0]} ({len(errors)} of {len(paths)} photos could not be read, and have no row)")


def _find_photos(places: list[str]) -> list[Path]:
    from torchface.data import find_images

    paths, others = [], 0
    for place in (Path(name).expanduser() for name in places):
        if not place.exists():
            raise FileNotFoundError(f"there is no photo or folder at {place}")
        images, passed = find_images(place) if place.is_dir() else ([place], 0)
        paths += images
        others += passed
    if not paths:
        raise ValueError(f"found no images in {', '.join(places) or 'images=[]'}")
    if others:
        _log.info("passed over %d hidden files, other files and empty folders", others)
    return paths


def _identify(
    identifier: "FaceIdentifier", paths: list[Path], config: DictConfig, errors: list[str]
) -> Iterator[tuple[Path, list["Match"]]]:
    """Each readable photo with its matches. What is wrong with the others is added to `errors`."""
    from torchface.data import read_image
    from torchface.functional.progress import progress, show_progress

    waiting: deque[Path] = deque()

    def photos() -> Iterator["Tensor"]:
        for path in paths:
            try:
                photo = read_image(path)
            except (ValueError, OSError) as error:
                errors.append(str(error))
                continue
            waiting.append(path)
            yield photo

    with show_progress(), progress("photos", len(paths)) as advance:
        for matches in identifier.stream(photos(), config.top_k, config.threshold):
            yield waiting.popleft(), matches
            advance(1)


def _describe(match: "Match") -> str:
    return (
        f"{match.person} ({match.score:.3g})"
        if match.accepted
        else f"unknown (nearest {match.person}, {match.score:.3g})"
    )


def _save_copy(photo: Path, matches: list["Match"], copy: Path) -> None:
    from torchface.photos.drawing import annotate

    copy.parent.mkdir(exist_ok=True)
    annotate(photo, matches).save(copy, quality=90)
