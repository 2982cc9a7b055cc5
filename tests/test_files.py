import csv

import pytest

from torchface.files import write_csv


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
