"""``torchface-report``: compare the jobs of a sweep."""

from pathlib import Path

from omegaconf import DictConfig

from torchface.cli.command import output_folder, run
from torchface.cli.options import detector_error


def report(config: DictConfig) -> None:
    """Write the report of the sweep in `config`, and print its tables."""
    from torchface.report import write_report

    print(write_report(Path(config.sweep), output_folder(), detector_error(config)))


def main() -> None:
    """Run the command line."""
    paths = ("sweep", "detected_eyes", "true_eyes")
    run("report", report, text=paths, single=paths)
