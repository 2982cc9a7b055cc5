"""``torchface-report``: compare the jobs of a sweep."""

from pathlib import Path

from omegaconf import DictConfig

from torchface.cli.command import output_folder, run

ADVICE_OPTIONS = ("detector_error", "detected_eyes", "true_eyes")
"""The options that only a report reads."""


def detector_error(config: DictConfig) -> float | None:
    """The eye error of the user's detector, given as a number or as two eye files."""
    error, detected, true = (config[option] for option in ADVICE_OPTIONS)
    if (detected is None) != (true is None) or (error is not None and detected is not None):
        raise ValueError("give either detector_error, or both detected_eyes and true_eyes")
    if error is None and detected is None:
        return None
    from torchface.evaluation.noise import check_eye_error, eye_file_error

    return check_eye_error("detector_error", error) if detected is None else eye_file_error(detected, true)


def report(config: DictConfig) -> None:
    """Write the report of the sweep in `config`, and print its tables."""
    from torchface.report import write_report

    print(write_report(Path(config.sweep), output_folder(), detector_error(config)))


def main() -> None:
    """Run the command line."""
    run("report", report, text=("sweep", "detected_eyes", "true_eyes"))
