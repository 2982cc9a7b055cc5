"""On a CUDA machine: run the benchmark, the whole 2006 study and the tests, and write their figures to gpu.md."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]


def timed(*arguments: str) -> float:
    """Run Python in the checkout, and return the seconds that it took. A failure ends the script."""
    start = time.perf_counter()
    if status := subprocess.run([sys.executable, *arguments], cwd=ROOT, check=False).returncode:
        sys.exit(status)
    return time.perf_counter() - start


def main() -> None:
    """Run the three steps. The file is written after each, so a failure keeps the earlier figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bioid", type=Path, help="the BioID folder")
    bioid = parser.parse_args().bioid.resolve()
    if not bioid.is_dir():
        parser.error(f"there is no folder {bioid}")
    if not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    folder = Path("outputs", time.strftime("gpu-%Y-%m-%d-%H-%M-%S")).resolve()
    folder.mkdir(parents=True)

    print(f"Writing to {folder / 'gpu.md'}")

    def record(title: str, text: str) -> None:
        with (folder / "gpu.md").open("a", encoding="utf-8") as page:
            page.write(f"## {title}\n\n{text.strip()}\n\n")

    for suite, title in (("peers", "Beside the peers"), ("gpu", "Beside two cores")):
        timed("scripts/benchmark.py", f"suite={suite}", "device=cuda", f"hydra.run.dir={folder / suite}")
        record(title, (folder / suite / "benchmark.md").read_text(encoding="utf-8"))
    study = ("experiment=registration2006", f"data.root={bioid}", "device=cuda", f"hydra.sweep.dir={folder / 'study'}")
    record("The 2006 study", f"400 runs of every method and probe: {timed('scripts/train.py', *study) / 60:.1f} min.")
    record("Tests", f"Passed in {timed('-m', 'pytest'):.0f} s on {torch.cuda.get_device_name()}.")


if __name__ == "__main__":
    main()
