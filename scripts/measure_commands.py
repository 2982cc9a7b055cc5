"""Time the commands as a user meets them, start-up included, and print a Markdown table.

The photos are 60 blended ORL people x 8 images, and 480 more to name, as PNG files of whole frames.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from torchface.benchmark.suites import METHODS
from torchface.benchmark.tasks import blended_task

SCRIPTS = Path(__file__).resolve().parent
TRAIN, PREDICT = str(SCRIPTS / "train.py"), str(SCRIPTS / "predict.py")


def seconds(folder: str, *arguments: str, repeats: int = 1) -> str:
    """The median wall time of a new Python process."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f}"


def write_photos(folder: Path) -> None:
    """Fill ``photos/PERSON/`` and ``new/``."""
    task = blended_task(60, 8, 480)
    places = [f"photos/{label}" for label in task.labels.tolist()] + ["new"] * len(task.probes)
    for number, (image, place) in enumerate(zip([*task.images, *task.probes], places, strict=True)):
        (folder / place).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(folder / place / f"{number}.png")


def main() -> None:
    """Print the start-up times, and then a row a method."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_photos(Path(folder))
        for arguments in (["-c", "import torch"], [TRAIN, "--help"], [TRAIN, "method=eigenfaces"]):
            print(f"{Path(arguments[0]).name} {arguments[1]}: {seconds(folder, *arguments, repeats=5)} s")
        print("\n| method | `train.py` | `predict.py`, 1 photo | `predict.py`, 480 photos | sweep of two seeds |")
        print("|---|---:|---:|---:|---:|")
        for name in METHODS:
            options = (f"method={name}", "data=folder", "data.root=photos", "template=frame")
            model = f"model={name}/model.safetensors"
            commands = [
                (TRAIN, *options, f"hydra.run.dir={name}"),
                (PREDICT, model, "images=photos/0/0.png"),
                (PREDICT, model, "images=new"),
                (TRAIN, "-m", *options, "seed=0,1", "save=false", "pictures=false"),
            ]
            print(f"| {name} | {' | '.join(seconds(folder, *command) for command in commands)} |", flush=True)


if __name__ == "__main__":
    main()
