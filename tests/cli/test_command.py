import subprocess
import sys

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from torchface.cli.arguments import quote_arguments
from torchface.cli.command import CONF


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


@given(st.text(" ,=:'\"\\[]{}$~a", min_size=1, max_size=8).filter(lambda text: text[0] not in "'\""))
def test_a_name_arrives_as_typed(text):
    [argument] = quote_arguments([f"person={text}"], ["person"], ["person"], ["person"])
    assert OmegaConf.create({"person": OverridesParser.create().parse_override(argument).value()}).person == text


@pytest.mark.parametrize("typed", ["${oc.env:HOME}", "'${oc.env:HOME}'"])
def test_text_is_never_interpolated(typed):
    assert OmegaConf.create({"root": parse(f"root={typed}")}).root == "${oc.env:HOME}"


@pytest.mark.parametrize(("script", "option"), [("train", "protocol.runs=1"), ("report", "sweep=DIR")])
def test_help_lists_the_options_without_loading_torch(script, option):
    command = [sys.executable, "-X", "importtime", f"scripts/{script}.py", "--help"]
    done = subprocess.run(command, cwd=CONF.parent, capture_output=True, text=True, check=True)
    assert option in done.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
