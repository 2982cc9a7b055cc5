import numpy as np
import pytest
import torch
import torchvision.transforms.v2.functional as TF
from sklearn.linear_model import Ridge

from tests.configs import small_faces
from torchface import RobustFaces
from torchface.data import YaleB
from torchface.evaluation import draw_splits
from torchface.functional.blocks import cut_blocks, match_blocks
from torchface.functional.texture import describe_patches
from torchface.methods import robust

FRAME = (112, 92)


def accuracy(model, probes, truth):
    return np.mean([found == name for found, name in zip(model.predict(probes), truth, strict=True)])


@pytest.fixture(scope="module")
def one_each(orl):
    """A model of the first image of 20 people, and those images."""
    images, labels = small_faces(orl, 20, 1, size=FRAME)
    return RobustFaces().fit(images, labels), images / 255, labels


def test_scores_are_a_regression_on_plain_similarities(orl, device):
    images, labels = small_faces(orl, 3, 3)
    probes = small_faces(orl, 4, 1, first=3)[0]
    model = RobustFaces(ridge=0.2).to(device, torch.float64).fit(images, labels)

    def maps(faces):  # the mirror images are filtered anew here
        return describe_patches(model._extract(faces.to(device).double() / 255)[None], model.projection)

    blocks = cut_blocks(maps(images)).flatten(2, 3).transpose(1, 2)
    kernel, similarities = (
        sum(match_blocks(maps(view), blocks, model.reach)[0] for view in (faces, faces.flip(-1))).cpu().numpy() / 2
        for faces in (images, probes)
    )
    oracle = Ridge(0.2, fit_intercept=False).fit(kernel, np.eye(3).repeat(3, 0))
    np.testing.assert_allclose(model(probes).cpu(), oracle.predict(similarities), atol=5e-3)


def test_five_images_a_person_with_similarities_that_are_not_positive_definite(orl):
    images, labels = orl
    protocol = draw_splits(labels, runs=2, probes_per_person=2)
    train, probes = protocol.train[1].tolist(), protocol.probes[1].tolist()
    model = RobustFaces().fit(images[train], [labels[row] for row in train])
    assert accuracy(model, images[probes], [labels[row] for row in probes]) >= 0.98


def test_one_image_a_person_is_enough(one_each, orl):
    assert accuracy(one_each[0], *small_faces(orl, 20, 4, first=1, size=FRAME)) >= 0.93


@pytest.mark.parametrize(
    "change",
    [
        lambda faces: faces.flip(-1),
        lambda faces: (faces * torch.linspace(0.05, 1, FRAME[1])) ** 2,
        lambda faces: TF.affine(faces, 8, [7, -5], 1.1, [0.0], TF.InterpolationMode.BILINEAR),
        lambda faces: TF.gaussian_blur(faces, [13, 13], [2.0, 2.0]),
        lambda faces: faces + 0.05 * torch.randn(faces.shape, generator=torch.Generator().manual_seed(0)),
        lambda faces: faces.index_fill(2, torch.arange(70, 112), 0),
    ],
    ids=["mirrored", "side light", "misregistered", "blurred", "noisy", "half hidden"],
)
def test_changes_that_keep_the_name(one_each, change):
    model, faces, labels = one_each
    assert model.predict(change(faces)) == labels


@pytest.mark.parametrize("people", [1, 2, 8])
def test_one_threshold_parts_own_faces_from_strangers_and_blanks(orl, people):
    model = RobustFaces().fit(*small_faces(orl, people, 5, size=FRAME))
    own = model(small_faces(orl, people, 3, first=5, size=FRAME)[0]).amax(1)
    noise = torch.rand(1, 1, *FRAME, generator=torch.Generator().manual_seed(0))
    others = torch.cat([orl[0][100::20] / 255, noise, noise * 0, noise * 0 + 0.5])
    assert model(others).max() < 0.67 < own.median()


def test_enrolling_and_removing_give_the_model_of_one_fit(orl):
    images, labels = small_faces(orl, 5, 2)
    probes = small_faces(orl, 5, 1, first=2)[0]
    grown = RobustFaces().fit(images[6:], labels[6:]).enroll(images[:6], labels[:6]).remove(["s4", "s5"])
    torch.testing.assert_close(grown(probes), RobustFaces().fit(images[:6], labels[:6])(probes), atol=1e-3, rtol=0)


def test_a_large_gallery_is_solved_in_groups(orl, monkeypatch):
    monkeypatch.setattr(robust, "_GROUP_IMAGES", 12)
    model = RobustFaces().fit(*small_faces(orl, 12, 3, size=FRAME))
    assert torch.equal(model.weights[0] != 0, model.owners[:, None] % 3 == torch.arange(12) % 3)
    assert accuracy(model, *small_faces(orl, 12, 2, first=3, size=FRAME)) >= 0.95


def test_few_people_with_many_images_stay_in_one_group(orl, monkeypatch):
    gallery, strangers = small_faces(orl, 3, 4), small_faces(orl, 8, 1)[0][3:]
    expected = RobustFaces().fit(*gallery)(strangers)
    monkeypatch.setattr(robust, "_GROUP_IMAGES", 8)
    torch.testing.assert_close(RobustFaces().fit(*gallery)(strangers), expected)


def test_a_model_file_leaves_out_the_blocks(one_each):
    assert "blocks" not in one_each[0].state_dict()


def test_a_gallery_face_finds_its_blocks_at_home(one_each):
    model, faces, _ = one_each
    picture = model.pictures(faces[3:4])["blocks"]
    assert picture.captions[0].startswith("s4:")
    assert picture.points[0].tolist() == [[x + 0.5, y + 0.5] for y in range(13, 78, 16) for x in range(13, 62, 16)]


@pytest.mark.parametrize(
    "settings",
    [
        {"logarithm": False},
        {"balance": False},
        {"whiten": False},
        {"components": 96},
        {"reach": [0, 0]},
        {"mirror": False},
        {"ridge": None},
    ],
    ids=str,
)
def test_each_setting_changes_the_scores_and_keeps_the_names(orl, settings):
    images, labels = small_faces(orl, 3, 2)
    model, probes = RobustFaces(**settings).fit(images, labels), small_faces(orl, 3, 1, first=2)[0]
    assert model.predict(images) == labels
    assert not torch.allclose(model(probes), RobustFaces().fit(images, labels)(probes), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "value"),
    [("components", 97), ("reach", 3), ("reach", [1, -1]), ("reach", "ab"), ("ridge", 0)],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        RobustFaces(**{name: value})


def test_yale_b_from_the_frontal_light(data_root):
    yale = YaleB(data_root / "yale_b")
    gallery = [yale.labels.index(person) for person in set(yale.labels)]
    (images, labels), (probes, truth) = (
        (torch.stack([yale[row][0] for row in rows]), [yale.labels[row] for row in rows])
        for rows in (gallery, sorted(set(range(0, len(yale), 7)) - set(gallery)))
    )
    assert accuracy(RobustFaces().fit(images, labels), probes, truth) >= 0.95


def test_a_person_with_one_image_is_not_outscored_by_one_with_many(orl):
    named = []
    for first in range(0, 200, 20):
        model = RobustFaces().fit(orl[0][first : first + 11], [0] * 10 + [1])
        assert model.predict(orl[0][first : first + 10]) == [0] * 10
        named += model.predict(orl[0][first + 11 : first + 20])
    assert sum(named) >= 0.95 * len(named)
