"""train, predict and enroll on a folder of photos."""

import csv

import pytest
from PIL import Image, ImageOps

import torchface
from torchface.data import Folder

ANN, BOB, CY, DEE = "Zoë, jr", "=cmd()", "<b>x", "a=b 007"
FIRST = {ANN: 0, BOB: 10, CY: 20, DEE: 50}


@pytest.fixture(scope="module")
def home(orl, tmp_path_factory):
    """photos/ of three people, more/ of a fourth, new/ to be named, and a model of the three."""
    home = tmp_path_factory.mktemp("home") / "été, 李=1"

    def save(name, *numbers, zoom=1):
        photo = Image.new("L", (92 * max(len(numbers), 1), 112), 60)
        for place, number in enumerate(numbers):
            photo.paste(Image.fromarray(orl[0][number, 0].numpy()), (92 * place, 0))
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        ImageOps.scale(ImageOps.expand(photo, 20, 60), zoom).convert("RGB").save(home / name, "JPEG", quality=95)

    for person, first in FIRST.items():
        for index in range(5):
            save(f"{'more' if person == DEE else 'photos'}/{person}/{index}.jpg", first + index, zoom=1 + index / 2)
    save(f"photos/{ANN}/wall.jpg")
    (home / "photos/.DS_Store").write_text("clutter")
    save("new/1 ann.JPG", 2)
    save("new/2 wall")
    save("new/deeper/3 bob and dee.jpg", 12, 52)
    torchface.FaceIdentifier().fit(Folder(home / "photos")).save(home / "model.safetensors")
    return home


def table(run):
    with (run / "predictions.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def accepted(run):
    return sorted(row["person"] for row in table(run) if row["accepted"] == "true")


def test_a_model_of_whole_frames_predicts_too(command, orl, tmp_path):
    Image.fromarray(orl[0][25, 0].numpy()).resize((184, 224)).save(tmp_path / "face.png")
    model = command("train", "method=eigenfaces") / "model.safetensors"
    assert accepted(command("predict", f"model={model}", "images=face.png")) == ["s3"]


def test_boxes_candidates_and_annotated_copies(command, home):
    run = command(
        "predict",
        f"model={home / 'model.safetensors'}",
        f"images={home / 'new'}",
        "top_k=2",
        "boxes=true",
        "annotate=true",
    )
    rows = table(run)
    assert [row["accepted"] for row in rows[:3]] == ["true", "false", "false"]
    assert len(list((run / "annotated").iterdir())) == 3
    with Image.open(run / "annotated/1-1 ann.jpg") as copy:
        red, green, _ = copy.getpixel((int(rows[0]["left"]) + 1, int(rows[0]["bottom"]) - 20))
    assert green > red + 30


def test_a_damaged_photo_is_an_error_that_costs_no_other_its_row(command, home, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((home / "new/1 ann.JPG").read_bytes()[:900])
    (tmp_path / "whole.jpg").write_bytes((home / "new/1 ann.JPG").read_bytes())
    with pytest.raises(SystemExit, match=r"error: cannot read cut\.jpg"):
        command("predict", f"model={home / 'model.safetensors'}", "images=[cut.jpg,whole.jpg]", folder=tmp_path / "run")
    assert [(row["image"], row["person"]) for row in table(tmp_path / "run")] == [("whole.jpg", ANN)]


def test_enroll_and_remove_leave_the_old_file_alone(command, home):
    old = (home / "model.safetensors").read_bytes()
    model = (
        command("enroll", f"model={home / 'model.safetensors'}", f"images={home / 'more'}", f"remove={BOB}")
        / "model.safetensors"
    )
    assert accepted(command("predict", f"model={model}", f"images={home / 'new'}")) == [ANN, DEE]
    assert BOB.encode() not in model.read_bytes()
    assert (home / "model.safetensors").read_bytes() == old

    model = (
        command("enroll", f"model={model}", f"images={home / 'photos' / BOB}", "person=007", f"remove=[{CY}]")
        / "model.safetensors"
    )
    assert torchface.load(model).people == [ANN, DEE, "007"]
    with pytest.raises(SystemExit, match="would replace"):
        command("enroll", f"model={model}", "remove=007", folder=model.parent)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("predict", [], "images is required"),
        ("predict", ["images=nowhere"], "no photo or folder at nowhere"),
        ("predict", ["images=empty"], "found no images in empty"),
        ("predict", ["images={new}", "top_k=0"], "top_k"),
        ("predict", ["images={new}", "far=2"], "far"),
        ("predict", ["images={new}", "annotate=no"], "annotate must be true or false"),
        ("predict", ["images="], "images= has no value"),
        ("predict", ["images={new}", "model=cut.safetensors"], "damaged"),
        ("predict", ["images={new}", "model=bare.safetensors"], "bare Eigenfaces"),
        ("enroll", [], "nothing to do"),
        ("enroll", ["remove=[nobody]"], "'nobody': not in the gallery"),
        ("enroll", ["images={new}/deeper"], "person="),
    ],
)
def test_a_mistake_is_one_line(name, arguments, message, command, home, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.safetensors").write_bytes((home / "model.safetensors").read_bytes()[:5000])
    torchface.Eigenfaces().save(tmp_path / "bare.safetensors")
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        command(name, f"model={home / 'model.safetensors'}", *(each.format(new=home / "new") for each in arguments))


def test_a_folder_adds_to_the_person_with_that_number(command, orl, tmp_path):
    frames = torchface.Template((112, 92), None)
    identifier = torchface.FaceIdentifier(torchface.LBPH(), frames).fit(orl[0][8:12], [1, 1, 2, 2])
    identifier.save(tmp_path / "model")
    (tmp_path / "more/1").mkdir(parents=True)
    Image.fromarray(orl[0][0, 0].numpy()).save(tmp_path / "more/1/a.png")
    model = torchface.load(command("enroll", "model=model", "images=more") / "model.safetensors")
    assert (model.people, model.recognizer.owners.tolist()) == ([1, 2], [0, 0, 1, 1, 0])


def test_enroll_stores_your_own_threshold_and_far_undoes_it(command, home):
    strict = command("enroll", f"model={home / 'model.safetensors'}", "threshold=5") / "model.safetensors"
    photo = f"images={home / 'new/1 ann.JPG'}"
    assert accepted(command("predict", f"model={strict}", photo)) == []
    assert accepted(command("predict", f"model={strict}", photo, "far=0.01")) == [ANN]
