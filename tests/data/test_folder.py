import shutil

import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from torchface.data import Folder

PEOPLE = ["=cmd()", "Zoë, jr", "a=b", "李 雷"]


@pytest.fixture
def root(orl, tmp_path):
    for person, name in enumerate(PEOPLE):
        (tmp_path / name).mkdir()
        for index in range(2):
            Image.fromarray(orl[0][10 * person + index, 0].numpy()).save(tmp_path / name / f"{index}.png")
    return tmp_path


def test_any_folder_name_is_a_person(root, orl):
    faces = Folder(root)
    assert sorted(set(faces.labels)) == PEOPLE
    assert torch.equal(faces[faces.names.index("李 雷/1.png")][0], orl[0][31])
    assert (len(faces), faces.notes, faces.eyes) == (8, [], None)


def test_clutter_is_passed_over_and_counted_in_one_line(root):
    for name in (".DS_Store", "a=b/._1.jpg", "a=b/Thumbs.db", "a=b/notes.txt", "BMW"):
        (root / name).write_text("BMW, P5 and other notes")
    (root / "empty").mkdir()
    faces = Folder(root)
    assert len(faces) == 8
    assert faces.notes == ["passed over 6 hidden files, other files and empty folders"]


def test_copies_are_left_out(root):
    shutil.copy(root / "a=b/0.png", root / "a=b/0 copy.png")
    shutil.copy(root / "a=b/1.png", root / "李 雷/group.png")
    faces = Folder(root)
    assert (faces.labels.count("a=b"), faces.labels.count("李 雷")) == (1, 2)
    assert "group.png: one image, under two people" in faces.notes[0]


def test_loose_images_belong_to_nobody_unless_named(root):
    with pytest.raises(ValueError, match="a subfolder for each person"):
        Folder(root / "a=b")
    assert Folder(root / "a=b", person="ann").labels == ["ann", "ann"]
    shutil.copy(root / "a=b/0.png", root / "loose.png")
    assert "loose.png" in Folder(root).notes[0]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        Folder(tmp_path / "nowhere")


def test_a_loader_batches_transformed_images(root):
    from torchvision.transforms import v2

    faces = Folder(root, transform=v2.Compose([v2.Resize((56, 46)), v2.ToDtype(torch.float32, scale=True)]))
    images, labels = next(iter(DataLoader(faces, batch_size=8)))
    assert (images.shape, images.dtype, list(labels)) == ((8, 1, 56, 46), torch.float32, faces.labels)


def test_what_earlier_runs_wrote_is_nobody(root):
    (root / "outputs/day/run/.hydra").mkdir(parents=True)
    (root / "sweep").mkdir()
    (root / "sweep/multirun.yaml").touch()
    for shade, folder in enumerate(("outputs/day/run", "sweep")):
        Image.new("L", (9, 9), shade).save(root / folder / "figure.png")
    assert sorted(set(Folder(root).labels)) == PEOPLE


def test_a_named_person_may_have_a_single_file(root):
    assert Folder(root / "a=b/1.png", person="ann").names == ["1.png"]
