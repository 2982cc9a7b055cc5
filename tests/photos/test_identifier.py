import copy
import itertools
import pickle

import pytest
import torch
from PIL import Image

import torchface
from torchface import FaceIdentifier, Template
from torchface.data import ORL
from torchface.functional.geometry import resize
from torchface.functional.lighting import blur

ANN, BOB, CY, STRANGER = 0, 10, 20, 50
"""First ORL frames. Probes are enrolled frames at another place and size, so that no test hangs on a close call."""


@pytest.fixture(scope="module")
def fitted(scene):
    numbers = [first + index for first in (ANN, BOB, CY) for index in range(5)]
    photos = [scene((number, 20, 20, 1), size=(150, 150)) for number in numbers]
    return FaceIdentifier().fit(photos, ["ann"] * 5 + ["bob"] * 5 + ["cy"] * 5)


@pytest.fixture
def identifier(fitted):
    return copy.deepcopy(fitted)


def names(results):
    return [[match.person if match.accepted else None for match in matches] for matches in results]


def test_each_face_is_named_or_rejected(identifier, scene, device):
    group = scene((STRANGER, 0, 0, 1), (BOB + 2, 100, 20, 1.5))
    results = identifier.to(device).identify([scene((ANN + 2, 90, 40, 1.2)), scene(), group])
    assert names(results) == [["ann"], [], ["bob", None]]
    left, top, right, bottom = results[2][0].box
    assert 90 < left < 135 < 200 < right < 250
    assert 40 < top < 95 < 150 < bottom <= 200


def test_only_the_best_of_the_top_k_is_accepted(fitted, scene):
    [matches] = fitted.identify(scene((BOB + 2, 9, 9, 1)), top_k=7, threshold=-100)
    assert [match.accepted for match in matches] == [True, False, False]
    assert matches[0].person == "bob"
    assert matches[0].score > matches[1].score > matches[2].score


def test_every_kind_of_photo_gives_the_same_match(fitted, scene, tmp_path):
    photo = scene((ANN + 2, 9, 9, 1))
    image = Image.fromarray(photo[0].numpy())
    image.save(tmp_path / "ann.png")
    kinds = [tmp_path / "ann.png", str(tmp_path / "ann.png"), image.convert("RGB"), photo[0], photo[None] / 255]
    for kind in [*kinds, photo.expand(3, -1, -1), iter([photo.double() / 255])]:
        assert fitted.identify(kind) == fitted.identify([photo])
    assert fitted.identify([]) == []


@pytest.mark.parametrize(
    ("photo", "message"),
    [
        (torch.full((1, 9, 9), 200.0), r"0\.\.1"),
        (torch.full((1, 9, 9), torch.nan), r"0\.\.1"),
        (torch.zeros(9, 9, 3), "shape"),
        (torch.zeros(1, 1, 1).expand(1, 10_000, 10_000), "80,000,000"),
    ],
)
def test_a_bad_tensor_is_refused(photo, message, fitted):
    with pytest.raises(ValueError, match=message):
        fitted.identify([photo])


def test_a_48_megapixel_photo_works(fitted, scene):
    assert names(fitted.identify(scene((BOB + 2, 3000, 2000, 16), size=(6000, 8000)))) == [["bob"]]


def test_photos_are_read_only_as_they_are_needed(orl):
    frames = FaceIdentifier(torchface.Eigenfaces(), Template((56, 46), None)).fit(ORL().subset(range(30)))
    assert next(frames.stream(itertools.repeat(orl[0][BOB])))[0][:2] == ((0, 0, 92, 112), "s2")


def test_a_blank_face_is_nobody_whatever_the_threshold():
    frames = FaceIdentifier(torchface.Eigenfaces(), Template((56, 46), None)).fit(ORL().subset(range(30)))
    assert (
        names(frames.identify(torch.tensor([0, 0.5, 1]).view(3, 1, 1, 1).expand(3, 1, 30, 30), threshold=-1e9))
        == [[None]] * 3
    )


def test_a_smudge_is_rejected_unless_the_check_is_off_or_the_threshold_is_your_own(orl):
    frames = FaceIdentifier(torchface.Eigenfaces(), Template((112, 92), None)).fit(ORL().subset(range(30)))
    face = orl[0][BOB] / 255
    photos = [face, blur(face, 1), blur(face, 3.5), blur(face, 6), torch.linspace(0, 1, 92).expand(1, 112, 92)]
    assert [match.reason for [match] in frames.identify(photos)] == ["accepted"] * 2 + ["too blurred"] * 3
    assert all(match.accepted for [match] in frames.identify(photos, threshold=-1e9))
    frames.check_quality = False
    assert [match.reason for [match] in frames.identify(photos[2::2])] == ["accepted", "score below threshold"]


@pytest.mark.parametrize("eye_distance", [8, 10])
def test_small_faces_get_a_reason_and_your_own_threshold_decides_alone(eye_distance, orl):
    frames = FaceIdentifier(template=Template((112, 92), None)).fit(ORL().subset(range(0, 60, 2)))
    small = resize(orl[0][1:60:2] / 255, (112 * eye_distance // 34, 92 * eye_distance // 34)).clamp(0, 1)
    assert all(match.accepted == (match.reason == "accepted") for [match] in frames.identify(small))
    assert all(match.accepted for [match] in frames.identify(small, threshold=-1e9))


def test_a_match_is_four_fields_and_a_reason(fitted, scene):
    [[best, second]] = fitted.identify(scene((STRANGER, 9, 9, 1)), top_k=2)
    box, person, score, accepted = best
    assert (box, person, score, accepted) == best == (best.box, best.person, best.score, False)
    assert (best.reason, second.reason) == ("score below threshold", "not the best candidate")
    for same in (pickle.loads(pickle.dumps(second)), copy.deepcopy(second), second._replace(score=0.0)):
        assert same.reason == second.reason
    assert "reason='score below threshold'" in repr(best)


def test_your_own_threshold_can_be_stored_and_given_to_verify(identifier, scene, tmp_path):
    ann, calibrated = scene((ANN + 2, 9, 9, 1)), identifier.threshold
    assert not identifier.verify(ann, "ann", threshold=5)
    identifier.threshold = 5
    identifier.remove("cy").save(tmp_path / "model")
    loaded = torchface.load(tmp_path / "model")
    assert (loaded.threshold, loaded.verify(ann, "ann"), loaded.verify(ann, "ann", calibrated)) == (5, False, True)
    assert "your own" in loaded.summary()
    loaded.threshold = None
    assert loaded.verify(ann, "ann")
    with pytest.raises(ValueError, match="threshold"):
        loaded.threshold = torch.nan


def test_verify(fitted, scene):
    ann, stranger = scene((ANN + 2, 9, 9, 1)), scene((STRANGER, 9, 9, 1))
    assert fitted.verify(ann, "ann") is True
    assert not any(
        [
            fitted.verify(ann, "bob"),
            fitted.verify(scene(), "ann"),
            *(fitted.verify(stranger, name) for name in fitted.people),
        ]
    )
    with pytest.raises(ValueError, match="'dee' is not enrolled"):
        fitted.verify(ann, "dee")


def test_compare_needs_neither_person_to_be_enrolled(fitted, scene):
    first, second, other = (scene((number, 9, 9, 1)) for number in (STRANGER, STRANGER + 2, 70))
    assert fitted.compare(first, second) == pytest.approx(fitted.compare(second, first))
    assert fitted.compare(first, second) > fitted.compare(first, other)
    assert fitted.people == ["ann", "bob", "cy"]
    with pytest.raises(ValueError, match="no face in the second"):
        fitted.compare(first, scene())


def test_a_file_is_all_that_enrolling_and_removing_need(fitted, scene, tmp_path, caplog):
    fitted.save(tmp_path / "model")
    loaded = torchface.load(tmp_path / "model")
    probes = [scene((STRANGER + 2, 9, 9, 1)), scene((ANN + 2, 9, 9, 1))]
    assert (loaded.identify(probes), loaded.calibration) == (fitted.identify(probes), fitted.calibration)

    loaded.enroll([scene(), *(scene((STRANGER + index, 9, 9, 1)) for index in range(5))], 2**60)
    assert "photo 0: no face; left out" in caplog.text
    assert (names(loaded.identify(probes)), loaded.calibration.images) == ([[2**60], ["ann"]], 20)
    assert names(loaded.remove("ann").identify(probes)) == [[2**60], [None]]
    assert loaded.threshold != fitted.threshold


def test_the_threshold_follows_far_and_the_gallery(identifier):
    strict = identifier.threshold
    identifier.far = 0.3
    assert identifier.threshold < strict
    identifier.recognizer.remove("cy")
    assert identifier.calibration.people == 2


def test_photos_with_no_face_change_nothing(identifier, scene):
    with pytest.raises(ValueError, match="no face in any"):
        identifier.enroll([scene()], "dee")
    assert identifier.people == ["ann", "bob", "cy"]


def test_your_own_detector_is_handed_back_on_loading(fitted, orl, orl_eyes, tmp_path):
    def detector(photos):
        return [([[0, 0, 92, 112]], orl_eyes[BOB + 2][None].numpy()) for _ in photos]

    FaceIdentifier(fitted.recognizer, fitted.template, detector).save(tmp_path / "model")
    with pytest.raises(ValueError, match="detector="):
        torchface.load(tmp_path / "model")
    assert names(torchface.load(tmp_path / "model", detector=detector).identify(orl[0][BOB + 2])) == [["bob"]]


def test_parts_that_do_not_go_together_are_refused(fitted, scene):
    with pytest.raises(ValueError, match=r"template gives \(50, 50\)"):
        FaceIdentifier(fitted.recognizer, Template((50, 50)))
    with pytest.raises(ValueError, match="no use for a detector"):
        FaceIdentifier(None, Template(eyes=None), fitted.detector)
    with pytest.raises(ValueError, match="far"):
        FaceIdentifier(far=0)
    with pytest.raises(ValueError, match="not fitted"):
        FaceIdentifier().identify(scene())


def test_the_recogniser_is_told_where_the_template_puts_the_eyes():
    template, faces = Template((80, 64), ((16, 24), (48, 24))), ORL().subset([0, 1, 10, 11])
    used = FaceIdentifier(torchface.EBGM()).fit(faces).recognizer
    assert FaceIdentifier(used, template).fit(faces).recognizer.eyes == [[0.25, 0.3], [0.75, 0.3]]
    own = [[0.3, 0.3], [0.7, 0.3]]
    assert FaceIdentifier(torchface.EBGM(own), template).fit(faces).recognizer.eyes == own
