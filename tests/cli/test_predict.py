"""predict's table and pictures, and the folders that it shares with train."""

import json
import os
import shutil
import stat

import pytest
from PIL import Image

import torchface
from tests.cli import test_photos
from tests.cli.test_photos import ANN, BOB, CY, accepted, table
from torchface.cli import predict

home = test_photos.home


@pytest.fixture
def run(command, home):
    """Run predict with the model of three people."""
    return lambda *arguments, **where: command("predict", f"model={home / 'model.safetensors'}", *arguments, **where)


@pytest.fixture
def frames(orl, tmp_path):
    """A model that takes each whole photo for a face."""
    identifier = torchface.FaceIdentifier(torchface.LBPH(), torchface.Template((112, 92), None))
    identifier.fit(orl[0][8:12], [1, 1, 2, 2]).save(tmp_path / "frames")
    return tmp_path / "frames"


def test_a_folder_in_and_names_out(command, home, capsys):
    trained = command("train", "data=folder", f"data.root={home / 'photos'}")
    said = "".join(capsys.readouterr())
    assert all(words in said for words in ("passed over 1 ", "wall.jpg: no face", "True-accept rate"))
    assert json.loads((trained / "metrics.json").read_text("utf-8"))["calibration"]["far"] == 0.01

    run = command("predict", f"model={trained / 'model.safetensors'}", f"images={home / 'new'}")
    ann, wall, *both = table(run)
    assert list(ann) == ["image", "person", "score", "accepted", "reason"]
    assert (ann["image"], ann["person"], ann["accepted"]) == (str(home / "new/1 ann.JPG"), ANN, "true")
    assert (wall["person"], wall["score"], wall["accepted"]) == ("", "", "false")
    assert sorted(row["accepted"] for row in both) == ["false", "true"]
    assert accepted(run) == [f"'{BOB}", ANN]  # the apostrophe keeps a formula text


def test_the_reason_is_the_last_column_and_is_printed(run, home, capsys):
    rows = table(run(f"images={home / 'new'}", "boxes=true"))
    assert list(rows[0]) == ["image", "person", "score", "accepted", "left", "top", "right", "bottom", "reason"]
    assert [row["reason"] for row in rows[:2]] == ["accepted", "no face"]
    [stranger] = [row for row in rows[2:] if row["accepted"] == "false"]
    assert torchface.photos.Reason(stranger["reason"]) != "accepted"
    assert f", {stranger['reason']})" in "".join(capsys.readouterr())


def test_rejected_faces_get_a_sheet_and_every_picture_is_private(run, home):
    folder = run(f"images={home / 'new'}", "annotate=true", "top_k=2")
    assert [path.name for path in (folder / "rejected").iterdir()] == ["3-3 bob and dee.jpg"]
    if os.name == "posix":
        assert [stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*/*.jpg")] == [0o600] * 4


def test_a_strip_of_one_pixel_costs_no_photo_its_row(command, run, frames, home, tmp_path):
    shutil.copytree(home / "new", tmp_path / "new")
    Image.new("RGB", (4000, 1)).save(tmp_path / "new/0.png")
    arguments = ("images=new", "annotate=true")
    for folder in (run(*arguments), command("predict", f"model={frames}", *arguments)):
        assert len({row["image"] for row in table(folder)}) == len(list((folder / "annotated").iterdir())) == 4


def test_a_picture_that_cannot_be_saved_is_named_and_costs_no_row(run, home, tmp_path):
    (tmp_path / "run/annotated/1-1 ann.jpg").mkdir(parents=True)
    with pytest.raises(SystemExit, match=r"error: cannot annotate .*1 ann\.JPG"):
        run(f"images={home / 'new'}", "annotate=true", folder=tmp_path / "run")
    assert len(table(tmp_path / "run")) == 4


def test_search_size_finds_the_small_faces_of_a_crowd(run, orl, tmp_path):
    photo = Image.new("L", (640, 400), 60)
    for place, image in enumerate(orl[0][:200:10]):
        photo.paste(Image.fromarray(image[0].numpy()).resize((34, 41)), (30 + place % 5 * 120, 30 + place // 5 * 90))
    photo.save(tmp_path / "crowd.png")
    assert len(table(run("images=crowd.png"))) < 20
    assert len(table(run("images=crowd.png", "search_size=1280"))) == 20


def test_check_quality_reaches_the_identifier(run, home, monkeypatch):
    identifier = torchface.load(home / "model.safetensors")
    identifier.check_quality = True
    monkeypatch.setattr(predict, "load_identifier", lambda _: identifier)
    for arguments, expected in (([], True), (["check_quality=false"], False)):
        run(f"images={home / 'new/2 wall'}", *arguments)
        assert identifier.check_quality is expected


def test_bad_options_are_refused(command, run, frames, home):
    images = f"images={home / 'new'}"
    for option in ("search_size=5", "check_quality=no"):
        with pytest.raises(SystemExit, match=f"error: {option.partition('=')[0]} must be"):
            run(images, option)
    with pytest.raises(SystemExit, match="error: search_size needs a detector"):
        command("predict", f"model={frames}", images, "search_size=900")


@pytest.mark.parametrize("inside", [".", CY, "results"])
def test_a_run_folder_among_the_photos_loses_and_doubles_none(inside, command, run, home, tmp_path):
    photos = shutil.copytree(home / "photos", tmp_path / "photos")
    names = torchface.data.Folder(photos).names
    command("train", "data=folder", "data.root=photos", "method=eigenfaces", folder=photos / inside)
    run("images=photos", "annotate=true", "threshold=9", folder=photos / inside)
    assert all(any((photos / inside).glob(drawn)) for drawn in ("*.png", "annotated/*", "rejected/*"))
    assert torchface.data.Folder(photos).names == names
    assert len(table(run("images=photos"))) == len(names)


def test_a_flat_folder_trains_one_person_per_file(command, home, tmp_path):
    (tmp_path / "flat").mkdir()
    for name, person in (("ann", ANN), ("bob", BOB)):
        shutil.copy(home / "photos" / person / "0.jpg", tmp_path / "flat" / f"{name}.jpg")
    model = command("train", "data=folder", "data.root=flat") / "model.safetensors"
    assert [row["person"] for row in table(command("predict", f"model={model}", "images=flat"))] == ["ann", "bob"]


def test_training_names_every_unreadable_file(command, home, tmp_path):
    shutil.copytree(home / "photos", tmp_path / "photos")
    for person in (ANN, BOB):
        (tmp_path / "photos" / person / "cut.jpg").write_bytes((home / "photos" / person / "0.jpg").read_bytes()[:900])
    with pytest.raises(SystemExit, match=r"error: 2 images could not be read: .*cmd\(\).cut\.jpg.*jr.cut\.jpg"):
        command("train", "data=folder", "data.root=photos")
