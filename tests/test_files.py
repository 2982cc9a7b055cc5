import csv

import pytest

from tests.disk import full_disk, killed_while_saving
from torchface.files import replacing, write_csv, write_text


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=cmd()", " @x", "-1+2", "\tx", 'a,"b"\nc', "Zoë 李", -0.5, True, None]
    write_csv(tmp_path / "t.csv", ["+h"], [cells])
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'+h"],
            ["'=cmd()", "' @x", "'-1+2", "'\tx", 'a,"b"\nc', "Zoë 李", "-0.5", "true", ""],
        ]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    write_csv(tmp_path / "t.csv", ["old"], [])
    with pytest.raises(ZeroDivisionError):
        write_csv(tmp_path / "t.csv", ["new"], ([1 / n] for n in (1, 0)))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old\n")]


def test_a_full_disk_is_an_error_that_names_the_file(tmp_path):
    write_text(tmp_path / "t.txt", "old")
    with pytest.raises(OSError, match="too large") as failure, full_disk(10**6):
        write_text(tmp_path / "t.txt", "new" * 10**6)
    assert failure.value.filename == str(tmp_path / "t.txt")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.txt", "old")]


def test_the_next_write_deletes_a_killed_writers_draft(tmp_path):
    write_text(tmp_path / "t.txt", "old")
    code = "import sys; from torchface.files import write_text; write_text(sys.argv[1], 'new')"
    killed_while_saving(code, "t.txt", tmp_path / "t.txt")
    assert len(list(tmp_path.iterdir())) == 2
    write_text(tmp_path / "u.txt", "other")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"t.txt": "old", "u.txt": "other"}


def test_a_draft_in_use_is_left_alone(tmp_path):
    with replacing(tmp_path / "t.txt") as draft:
        draft.write_text("slow")
        write_text(tmp_path / "t.txt", "quick")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.txt", "slow")]
