"""Choosing a device, with mocked GPUs."""

import os
import subprocess
import sys

import pytest
import torch
from torch.torch_version import TorchVersion

from torchface.cli.command import CONF, choose_device


@pytest.fixture
def gpus(monkeypatch):
    """Six cards, of which torch has no kernels for those in the returned set."""
    unsupported, ones = set(), torch.ones

    def launch(*size, device):
        if device.index in unsupported:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")
        return ones(*size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 6)
    monkeypatch.setattr(torch, "ones", launch)
    return unsupported


def test_a_gpu_is_chosen_if_it_is_there(gpus):
    assert [str(choose_device(name)) for name in ("auto", "cuda", "cuda:5", "cpu")] == [
        "cuda:0",
        "cuda:0",
        "cuda:5",
        "cpu",
    ]
    with pytest.raises(ValueError, match="sees 6 CUDA devices"):
        choose_device("cuda:6")


def test_an_unsupported_card_gives_the_cpu_and_the_reason(gpus, caplog):
    gpus.add(0)
    assert choose_device("auto") == torch.device("cpu")
    [line] = caplog.text.splitlines()
    assert "using the CPU" in line
    assert "no kernel image" in line
    with pytest.raises(ValueError, match=r"device=cuda is not available.*no kernel image"):
        choose_device("cuda")


def test_mps_needs_a_torch_with_eigh(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    for version in ("2.11.0", "2.13.1"):
        monkeypatch.setattr(torch, "__version__", TorchVersion(version))
        with pytest.raises(ValueError, match=r"needs torch 2\.14"):
            choose_device("mps")
    for version in ("2.14.0", "2.100.0"):
        monkeypatch.setattr(torch, "__version__", TorchVersion(version))
        assert choose_device("mps") == torch.device("mps")


@pytest.mark.parametrize(("device", "workers"), [("auto", 6), ("cuda", 6), ("cuda:2", 1), ("cpu", 3)])
def test_the_number_of_workers_follows_the_device(device, workers, gpus, command, monkeypatch):
    launcher = pytest.importorskip("hydra_plugins.hydra_joblib_launcher._core")
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    monkeypatch.setattr(launcher, "Parallel", lambda n_jobs, **_: sys.exit(f"{n_jobs} workers"))
    with pytest.raises(SystemExit, match=f"^{workers} workers"):
        command("train", "-m", "hydra/launcher=parallel", f"device={device}")


SWEEP = """
import os, pathlib, time
from torchface.cli.command import choose_device, output_folder, run

def job(config):
    import torch

    torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 2
    torch.ones = lambda size, device: torch.zeros(size)
    sweep = output_folder().parent
    (sweep / f"{config.n}.used").write_text(f"{os.getpid()} {choose_device('auto')}")
    deadline = time.monotonic() + 60
    while config.n == 0 and not (sweep / "3.used").exists() and time.monotonic() < deadline:
        time.sleep(0.01)  # the other worker runs all the other jobs

run("report", job)
"""


def test_each_worker_keeps_one_gpu(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    options = ["-m", "hydra/launcher=parallel", "hydra.launcher.n_jobs=2", "+n=range(4)", f"hydra.sweep.dir={tmp_path}"]
    subprocess.run([sys.executable, "-c", SWEEP, *options], cwd=CONF.parent, check=True)
    uses = [tuple(path.read_text().split()) for path in tmp_path.glob("*.used")]
    assert len(uses) == 4
    assert sorted(device for _, device in set(uses)) == ["cuda:0", "cuda:1"]
