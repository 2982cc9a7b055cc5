import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from torchface.cli.arguments import quote_arguments
from torchface.cli.command import CONF, choose_device


def parse(argument, *flags):
    """What Hydra makes of an argument: its value, or a sweep's values."""
    override = OverridesParser.create().parse_override(quote_arguments([argument, *flags], ["root"])[-1])
    if override.is_sweep_override():
        return tuple(getattr(value, "text", value) for value in override.sweep_iterator())
    return override.value()


@given(st.text(" ,=:;'\"\\()[]{}#&!é李a1./", max_size=12))
def test_a_path_arrives_as_typed(text):
    assert parse(f"root=photos {text}") == f"photos {text}"


@pytest.mark.parametrize("name", ["a,b", "[2024]", "'quoted'", "cost ${x}", r"back\${x}", "007", "true"])
def test_an_existing_path_is_never_taken_apart(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    assert OmegaConf.create({"root": parse(f"root={name}", "-m")}).root == name


def test_commas_still_make_sweeps_and_lists():
    assert parse("root=Zoë,my photos,'a,b'", "-m") == ("Zoë", "my photos", "a,b")
    assert parse("root=[José, O'Neil,007]") == ["José", "O'Neil", "007"]
    assert parse("root=[]") == []
    assert parse("root=null") is None
    assert parse("seed=range(2)", "-m") == (0, 1)
    assert parse("+method.weights=/données/a=b.pt") == "/données/a=b.pt"
    assert parse("hydra.sweep.dir=a,b/${now:%Y}", "-m") == "a,b/${now:%Y}"


def test_auto_spreads_a_sweeps_jobs_over_the_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(HydraConfig, "initialized", lambda: True)
    for job, gpu in [({"num": 0}, 0), ({"num": 1}, 1), ({"num": 2}, 0), ({"num": "???"}, 0)]:
        monkeypatch.setattr(HydraConfig, "get", lambda job=job: SimpleNamespace(job=OmegaConf.create(job)))
        assert choose_device("auto") == torch.device("cuda", gpu)
    with pytest.raises(ValueError, match="sees 2 CUDA devices"):
        choose_device("cuda:2")


@pytest.mark.parametrize(("script", "option"), [("train", "protocol.runs=1"), ("report", "sweep=DIR")])
def test_help_lists_the_options_without_loading_torch(script, option):
    command = [sys.executable, "-X", "importtime", f"scripts/{script}.py", "--help"]
    done = subprocess.run(command, cwd=CONF.parent, capture_output=True, text=True, check=True)
    assert option in done.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
