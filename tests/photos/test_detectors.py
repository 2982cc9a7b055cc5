import kornia.contrib
import pytest
import torch

from torchface.data import ORL, BioID
from torchface.functional.geometry import eye_distance
from torchface.photos import CascadeDetector, Template, YuNetDetector, yunet
from torchface.photos.detection import detect
from torchface.photos.locator import WEIGHTS
from torchface.photos.locator_training import train_locator


@pytest.fixture(scope="module")
def cascade():
    return CascadeDetector()


def rms_error(found, truth):
    eyes = torch.stack([faces.eyes[0] for faces in found])
    return ((eyes - truth).norm(dim=-1) / eye_distance(truth)[..., None]).square().mean().sqrt()


def test_faces_of_several_sizes_come_largest_first(scene, orl_eyes, device):
    [faces] = detect(CascadeDetector().to(device), [scene((10, 0, 0, 0.75), (0, 100, 20, 1.5))])
    truth = torch.stack([1.5 * orl_eyes[0] + torch.tensor([100, 20]), 0.75 * orl_eyes[10]])
    torch.testing.assert_close(faces.eyes, truth, atol=3, rtol=0)
    assert ((faces.boxes[:, None, :2] < faces.eyes) & (faces.eyes < faces.boxes[:, None, 2:])).all()


@pytest.mark.parametrize(
    "view",
    [
        Template((64, 64), ((16, 18), (48, 18))),
        Template((32, 32), ((9, 10), (23, 10))),
        Template((160, 160), ((60, 55), (98, 76))),
    ],
    ids=["tight", "tiny", "tilted"],
)
def test_tight_crops_and_tilted_faces_are_found(view, cascade, orl, orl_eyes):
    photos = (255 * view(orl[0][::50], orl_eyes[::50])).byte()
    assert rms_error(detect(cascade, list(photos)), torch.tensor(view.eyes).float()) < 0.05


def test_what_is_no_face_is_not_one(cascade, scene):
    noise = torch.randint(256, (1, 150, 150), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    photos = [scene(), noise, noise[:, :1, :1], noise.view(1, 2, -1), torch.zeros_like(noise)]
    assert [len(faces.eyes) for faces in detect(cascade, photos)] == [0] * 5


def test_neither_the_batch_nor_training_mode_changes_a_result(cascade, orl):
    together = detect(cascade, list(orl[0][:40:10]))
    torch.testing.assert_close(
        detect(CascadeDetector().train(), [orl[0][20]])[0].eyes, together[2].eyes, atol=1e-3, rtol=0
    )


def test_the_eyes_of_people_it_never_saw(cascade, data_root):
    people = BioID(data_root / "bioid").half(held_out=True)
    sample = people.subset(range(0, len(people), 12))
    assert rms_error(detect(cascade, [photo for photo, _ in sample]), sample.eyes) < 0.04


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 2**20


def test_training_learns_to_move_a_guess_toward_the_eyes(orl, orl_eyes):
    locator = train_locator([(ORL().subset(range(0, 400, 20)), 1)], steps=40)
    guesses = orl_eyes[5::20] + 8
    assert (locator.refine(list(orl[0][5::20]), guesses).eyes - orl_eyes[5::20]).norm(dim=-1).mean() < 6


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([], "one result for each photo"),
        ([torch.zeros(1, 2, 2)], "boxes, eyes"),
        ([([[0, 0, 9]], [[1, 2]])], r"got \(1, 3\)"),
    ],
)
def test_a_detector_that_breaks_the_form_is_told_so(results, message, scene):
    with pytest.raises(ValueError, match=message):
        detect(lambda _: results, [scene()])


@pytest.fixture
def stand_in(monkeypatch):
    """Put a class in the place of kornia's network, which would download its weights."""
    yunet._network.cache_clear()
    yield lambda network: monkeypatch.setattr(kornia.contrib, "FaceDetector", network)
    yunet._network.cache_clear()


def test_yunet_is_fed_and_read_as_kornia_documents(stand_in):
    row = torch.tensor([[100.0, 50, 200, 170, 125, 90, 175, 92, 150, 120, 130, 140, 170, 140, 0.9]])
    seen = []

    class Network(torch.nn.Module):
        def __init__(self, confidence_threshold):
            super().__init__()

        def forward(self, images):
            seen.append((tuple(images.shape), round(images.max().item())))
            return [row if images.shape[-1] == 640 else row[:0]]

    stand_in(Network)
    photo = torch.full((1, 960, 1280), 200, dtype=torch.uint8)
    large, small = detect(YuNetDetector(), [photo, photo[:, :30, :90]])
    assert seen == [((1, 3, 480, 640), 200), ((1, 3, 64, 90), 200)]
    read, points = kornia.contrib.FaceDetectorResult(row), kornia.contrib.FaceKeypoint
    eyes = torch.stack([read.get_keypoint(points.EYE_LEFT), read.get_keypoint(points.EYE_RIGHT)], 1)
    torch.testing.assert_close(large.eyes, 2 * eyes + 0.5)
    torch.testing.assert_close(large.boxes, 2 * torch.cat([read.top_left, read.bottom_right], 1) + 0.5)
    assert len(small.eyes) == 0


def test_yunet_without_its_weights_points_to_the_cascade(stand_in, scene):
    def offline(confidence_threshold):
        raise OSError("no network")

    stand_in(offline)
    with pytest.raises(OSError, match="detector=cascade works offline"):
        YuNetDetector()([scene()])
