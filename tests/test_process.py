"""The commands and the benchmark tune the allocator, and the library does not."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the tuning is for glibc")

PROBE = """
import ctypes

def tuned():
    class Statistics(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_int * 10)]

    libc = ctypes.CDLL(None)
    libc.mallinfo.restype = Statistics
    mapped = libc.mallinfo().counts[3]
    libc.malloc(24 * 2**20)  # never freed, which would tune the allocator too
    return libc.mallinfo().counts[3] == mapped
"""


def output_of(code, *arguments):
    done = subprocess.run([sys.executable, "-c", PROBE + code, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_leaves_the_allocator_alone_and_the_benchmark_tunes_it():
    code = """
import torch, torchface.functional, torchface.methods, torchface.photos
from torchface.benchmark.measure import Work, measure_here
print(tuned())
measure_here(lambda device: print(tuned()) or Work(lambda: None), torch.device("cpu"), 1)
"""
    assert output_of(code) == ["False", "True"]


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_a_job_runs_in_a_tuned_process(launcher, tmp_path):
    if launcher == "joblib":
        pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    code = """
from torchface.cli.command import run
run("report", lambda config: print(tuned(), flush=True))
"""
    workers = ["hydra.launcher.n_jobs=2"] if launcher == "joblib" else []
    options = ["-m", f"hydra/launcher={launcher}", *workers, f"hydra.sweep.dir={tmp_path}"]
    assert output_of(code, *options) == ["True"]
