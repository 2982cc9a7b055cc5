"""``torchface-benchmark``: time, peak memory and accuracy."""

from importlib.util import find_spec

from omegaconf import DictConfig

from torchface.cli.command import choose_device, output_folder, run
from torchface.files import write_json, write_text


def benchmark(config: DictConfig) -> None:
    """Run a suite, print its table, and write ``benchmark.md`` and ``benchmark.json``."""
    from torchface.benchmark.suites import SUITES
    from torchface.benchmark.table import describe_machine, markdown, run_jobs
    from torchface.functional.progress import show_progress
    from torchface.settings import check_choice, check_count

    jobs = list(SUITES[check_choice("suite", config.suite, SUITES)]())
    if config.only is not None:
        methods = dict.fromkeys(job.method for job in jobs)
        names = [config.only] if isinstance(config.only, str | int | float) else config.only
        wanted = {check_choice("only", str(name), methods) for name in names}
        jobs = [job for job in jobs if job.method in wanted]
    needed = ("psutil", "sklearn", "hmmlearn") if config.suite == "peers" else ("psutil",)
    if not all(map(find_spec, needed)):
        raise ImportError("the benchmark needs the peers extra; in the checkout, run: pip install '.[peers]'")
    device = choose_device(config.device)

    with show_progress():
        rows = run_jobs(jobs, device, check_count("repeats", config.repeats))
    machine, folder = describe_machine(device), output_folder()
    table = f"{machine}\n\n{markdown(rows)}\n"
    write_text(folder / "benchmark.md", table)
    write_json(folder / "benchmark.json", {"machine": machine, "rows": [row.as_json() for row in rows]})
    print(f"{table}\nWritten to {folder}")


def main() -> None:
    """The command's entry point."""
    run("benchmark", benchmark)
