"""``torchface-train``: evaluate a method, then fit and save it."""

from omegaconf import DictConfig

from torchface.cli import sweep
from torchface.cli.command import run

_IMPLIED = {
    r"eye_error=.*[,(]": "template=face",  # a sweep, whose level 0 would otherwise be on whole frames
    r"template\.eyes=": "template=face",
    r"detector\.": "detector=cascade",
}


def train(config: DictConfig) -> float | None:
    """Run one job, and return its median error for a sweeper to minimise."""
    from torchface.cli.job import run_job  # loads torch, which --help does without

    return run_job(config)


def main() -> None:
    """Run the command line."""
    sweep.register_resolvers()
    single = ("data.root", "data.eyes", "member", "detected_eyes", "true_eyes")
    text = (*single, "data.folders")
    run("train", train, text, around=sweep.reporting, implied=_IMPLIED, single=single, names=("member",))
