"""Time the commands as a user meets them, start-up included, and print Markdown tables. It needs Linux or macOS.

The photos are blended ORL people, as PNG files of whole frames.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from torchface.benchmark.suites import METHODS, SUBSPACE
from torchface.benchmark.tasks import FRAME, blended_task

SCRIPTS = Path(__file__).resolve().parent
TRAIN, PREDICT = str(SCRIPTS / "train.py"), str(SCRIPTS / "predict.py")
NEW_PHOTOS = 50


class Case(NamedTuple):
    """A folder of photos, and the methods that are timed on it."""

    people: int
    images_each: int
    methods: Collection[str] = tuple(METHODS)
    size: tuple[int, int] = FRAME

    def __str__(self) -> str:
        return f"{self.people:,} x {self.images_each}" + ("" if self.size == FRAME else ", {}x{}".format(*self.size))


CASES = (
    Case(10, 5),
    Case(10, 5, size=(256, 256)),
    Case(400, 10),
    Case(2000, 10, SUBSPACE),
    Case(10_000, 1, (*SUBSPACE, "mace", "lbph")),
)


def run(folder: str, *arguments: str) -> tuple[float, int]:
    """The wall time and peak resident bytes of a new Python process."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read())
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def write_photos(folder: Path, case: Case) -> None:
    """Fill ``photos/PERSON/`` and ``new/``. Where people have one photo, a few get a second, to be evaluated on."""
    task = blended_task(case.people, case.images_each, 2 * NEW_PHOTOS, case.size)
    filed = task.labels.tolist() + (task.truth[NEW_PHOTOS:].tolist() if case.images_each == 1 else [])
    places = ["new"] * NEW_PHOTOS + [f"photos/{label}" for label in filed]
    images = [*task.probes[:NEW_PHOTOS], *task.images, *task.probes[NEW_PHOTOS:]]
    for number, (image, place) in enumerate(zip(images, places, strict=False)):
        (folder / place).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(folder / place / f"{number}.png", compress_level=1)


def time_method(folder: str, name: str) -> list[str]:
    """The cells of one row: the seconds of each command, and the most memory that any took."""
    options: tuple[str, ...] = (f"method={name}", "data=folder", "data.root=photos", "template=frame")
    options += ("method.weights=untrained",) * (name == "embedding")
    model = f"model={name}/model.safetensors"
    commands = [
        (TRAIN, *options, f"hydra.run.dir={name}"),
        (PREDICT, model, "images=new/0.png"),
        (PREDICT, model, "images=new"),
        (TRAIN, "-m", *options, "seed=0,1", "save=false", "pictures=false", "protocol.probes_per_person=1"),
    ]
    seconds, peaks = zip(*(run(folder, *command) for command in commands), strict=True)
    return [*(f"{value:.1f}" for value in seconds), f"{max(peaks) / 1e9:.1f}"]


def main() -> None:
    """Print the start-up times, and then a row for each folder and method."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS, help="these methods alone")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (["-c", "import torch"], [TRAIN, "--help"], [TRAIN, "method=eigenfaces"]):
            seconds = statistics.median(run(folder, *arguments)[0] for _ in range(5))
            print(f"{Path(arguments[0]).name} {arguments[1]}: {seconds:.2f} s")
    print(f"\n| people x images | method | train | predict 1 | predict {NEW_PHOTOS} | sweep | GB |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write_photos(Path(folder), case)
            for name in filter(only.__contains__, case.methods):
                print(f"| {case} | {name} | {' | '.join(time_method(folder, name))} |", flush=True)


if __name__ == "__main__":
    main()
