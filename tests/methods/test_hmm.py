from itertools import pairwise

import pytest
import torch

from torchface import Pseudo2DHMM

SHOT = torch.arange(400) % 10
OWNERS = torch.arange(400) // 10


def accuracy(model, orl, train, probes):
    best = model.fit(orl[0][train], OWNERS[train])(orl[0][probes]).argmax(1)
    return (best.cpu() == OWNERS[probes]).float().mean()


@pytest.fixture(scope="module")
def five_people(orl):
    train = (OWNERS < 5) & (SHOT < 5)
    return Pseudo2DHMM().fit(orl[0][train], OWNERS[train])


def test_names_orl_faces(orl, device):
    assert accuracy(Pseudo2DHMM().to(device), orl, SHOT < 5, SHOT >= 5) >= 0.985


def test_one_image_a_person_is_enough(orl):
    assert accuracy(Pseudo2DHMM(), orl, SHOT == 0, SHOT >= 7) >= 0.8


@pytest.mark.parametrize(
    "settings",
    [
        {"lighting": "tan_triggs"},
        {"relevance": 0, "gaussians": 1, "mirror": False},
        {"states": (3, 6, 6, 6, 3), "coefficients": 10},
    ],
    ids=str,
)
def test_other_settings_name_faces(orl, settings):
    assert accuracy(Pseudo2DHMM(**settings), orl, (OWNERS < 8) & (SHOT < 5), (OWNERS < 8) & (SHOT >= 5)) >= 0.9


def test_a_grid_that_leaves_one_path_stays_finite(orl):
    model = Pseudo2DHMM(size=(16, 16), states=(2, 2)).fit(orl[0][:20], OWNERS[:20])
    assert model(orl[0][:20]).isfinite().all()


def test_more_rounds_fit_a_persons_own_images_better(orl):
    faces, owners = orl[0][:30:3], OWNERS[:30:3]
    models = [Pseudo2DHMM(adaptations=rounds, relevance=0, mirror=False).fit(faces, owners) for rounds in (1, 2, 4)]
    fits = [model(faces).gather(1, owners[:, None]).sum() for model in models]
    assert all(later > earlier for earlier, later in pairwise(fits))


def test_known_people_outscore_strangers(orl, five_people):
    known = five_people(orl[0][(OWNERS < 5) & (SHOT >= 5)]).amax(1)
    strangers = five_people(orl[0][(OWNERS >= 5) & (SHOT == 0)]).amax(1)
    assert (known[:, None] > strangers).float().mean() >= 0.95


def test_images_without_a_face_score_below_every_face(orl, five_people):
    ramp = torch.linspace(0, 1, 92).expand(1, 112, 92)
    noise = torch.rand(1, 112, 92, generator=torch.Generator().manual_seed(0))
    others = torch.stack([0 * ramp, 0 * ramp + 0.7, ramp, ramp.round(), noise])
    assert five_people(others).max() < five_people(orl[0][::10]).amax(1).min()


def test_brightness_and_contrast_change_no_score(orl, five_people):
    probes = orl[0][5:50:10] / 255
    torch.testing.assert_close(five_people(0.3 * probes + 0.5), five_people(probes), atol=1e-3, rtol=0)


def test_a_close_crop_ignores_the_border(orl):
    model = Pseudo2DHMM(crop=0.1).fit(orl[0][:20:2], OWNERS[:20:2])
    framed = torch.nn.functional.pad(orl[0][1:2, :, 11:-11, 9:-9], (9, 9, 11, 11))
    torch.testing.assert_close(model(framed), model(orl[0][1:2]))


def test_the_pictured_states_run_from_top_left_to_bottom_right(orl, five_people):
    picture = five_people.pictures(orl[0][5:20:10])["states"]
    assert picture.regions.shape == picture.images.shape == (2, 80, 64)
    assert (picture.regions.diff(dim=2) >= 0).all()
    assert (picture.regions[:, :, 0].diff(dim=1) >= 0).all()
    assert picture.regions[0].unique().tolist() == list(range(sum(five_people.states)))


@pytest.mark.parametrize(
    "settings",
    [{"states": (3, 20)}, {"states": ()}, {"states": 5}, {"size": (8, 64)}, {"coefficients": 145}, {"crop": 0.5}],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Pseudo2DHMM(**settings)


def test_a_large_gallery_trains_the_shared_model_on_an_even_sample(orl, monkeypatch):
    images, labels = orl[0][:40], orl[1][:40]
    expected = Pseudo2DHMM().fit(images[::5], labels[::5])
    monkeypatch.setattr("torchface.methods.hmm._SHARED_FACES", 8)
    model = Pseudo2DHMM().fit(images, labels)
    expected.models = expected._model(model.features, model.owners, 4)
    torch.testing.assert_close(model(orl[0][40:44]), expected(orl[0][40:44]), atol=1e-3, rtol=0)


def test_people_enrolled_later_give_the_model_of_one_fit(orl):
    images, labels = orl[0][:200:2], [index // 5 for index in range(100)]
    model = Pseudo2DHMM().fit(images[:10], labels[:10]).enroll(images[10:], labels[10:])
    torch.testing.assert_close(model(orl[0][1:50:10]), Pseudo2DHMM().fit(images, labels)(orl[0][1:50:10]))
