import pytest
from PIL import Image

import torchface
from torchface.data import Folder

PEOPLE = range(10)


@pytest.fixture(scope="module")
def sound(split):
    return split.identifier().fit(*split.take(PEOPLE, slice(6)))


def assert_unharmed(identifier, sound, split):
    others = split.take([1, 3, 6, 7, 8, 9], slice(6, None))
    assert split.accepted(identifier, *others) >= split.accepted(sound, *others) - 0.1 >= 0.7
    assert split.accepted(identifier, split.strangers) <= 0.015


def test_a_sound_gallery_has_no_suspects(sound):
    assert sound.calibration.suspects == []


@pytest.mark.parametrize("other", [2, 4], ids=["held out apart", "held out together"])
def test_a_misfiled_photo_is_named_and_does_not_raise_the_threshold(other, sound, split):
    faces, labels = split.take(PEOPLE, slice(6))
    labels[2] = other
    identifier = split.identifier().fit(faces, labels)
    assert identifier.calibration.suspects[0] == ("photo 2", other, 0)
    assert_unharmed(identifier, sound, split)


def test_two_misfiles_do_not_hide_each_other(sound, split):
    faces, labels = split.take(PEOPLE, slice(6))
    labels[13], labels[26] = 0, 5
    identifier = split.identifier().fit(faces, labels)
    assert {"photo 13", "photo 26"} <= {suspect.photo for suspect in identifier.calibration.suspects}
    assert_unharmed(identifier, sound, split)


@pytest.mark.parametrize("twice", [0, 2], ids=["held out apart", "held out together"])
def test_one_person_under_two_names_is_pointed_out(twice, sound, split):
    faces, labels = split.take(PEOPLE, slice(6))
    labels[6 * twice : 6 * twice + 3] = [10] * 3
    identifier = split.identifier().fit(faces, labels)
    assert {frozenset(suspect[1:]) for suspect in identifier.calibration.suspects} == {frozenset([twice, 10])}
    assert_unharmed(identifier, sound, split)


def test_the_message_names_the_file_also_after_saving_and_removing(orl, tmp_path):
    for index in (index for index in range(50) if index % 10 < 5):
        folder = tmp_path / "photos" / ("s3" if index == 41 else orl[1][index])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(orl[0][index, 0].numpy()).save(folder / f"{index}.png")
    identifier = torchface.FaceIdentifier(template=torchface.Template((112, 92), None)).fit(Folder(tmp_path / "photos"))
    identifier.save(tmp_path / "model")
    loaded = torchface.load(tmp_path / "model")
    assert loaded.calibration == identifier.calibration
    assert "s3/41.png of s3 scores like s5" in loaded.remove("s1").summary()
    loaded.save(tmp_path / "model")
    assert b"s1/" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("place", [4, 5, 8])
def test_one_person_under_two_names_is_found_among_single_photos(place, split):
    faces = split.faces[:12, 0].clone()
    faces[0], faces[place] = split.faces[1, 3], split.faces[1, 4]
    faces[1] = split.faces[0, 0]
    suspects = split.identifier().fit(faces, range(12)).calibration.suspects
    assert {0, place} in [{suspect.person, suspect.matches} for suspect in suspects]
