import json

import pytest


def test_a_table_and_json_beside_the_peer(command):
    folder = command("benchmark", "only=gabor", "repeats=1", "device=cpu")
    (row,) = json.loads((folder / "benchmark.json").read_text())["rows"]
    assert row["speedup"] == row["theirs"]["seconds"] / row["ours"]["seconds"]
    assert "| gabor, 100 frames |" in (folder / "benchmark.md").read_text()


def test_an_unknown_method_is_one_line(command):
    with pytest.raises(SystemExit, match=r"error: only must be one of .*got 'nope'"):
        command("benchmark", "only=[ebgm,nope]")
