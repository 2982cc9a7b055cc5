import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchface
from torchface.functional.lighting import blur
from torchface.photos.calibration import calibrate, upper_tail


class Nearest(torchface.Recognizer):
    """The plainest recogniser, whose scores a test can work out for itself."""

    def _match(self, features):
        distances = torch.cdist(features.flatten(1), self.features.flatten(1))
        return -torch.stack([distances[:, self.owners == p].amin(1) for p in range(len(self.people))], 1)


def people(count, each, seed):
    """Points in 16 dimensions, scattered around a centre for each person."""
    generator = torch.Generator().manual_seed(seed)
    points = torch.randn(count, 1, 16, generator=generator) + 0.6 * torch.randn(count, each, 16, generator=generator)
    return points.view(count, each, 1, 4, 4)


def fitted(points, model=None):
    labels = torch.arange(len(points)).repeat_interleave(points.shape[1])
    return (model or Nearest()).fit(points.flatten(0, 1), labels)


@given(count=st.integers(2, 300), share=st.floats(1e-4, 0.5), tied=st.booleans())
def test_at_most_the_share_of_the_scores_reach_the_tail(count, share, tied):
    scores = torch.randn(count, generator=torch.Generator().manual_seed(count))
    scores = scores.round() if tied else scores
    assert (scores >= upper_tail(scores, share)).sum() <= share * count


@pytest.mark.parametrize("far", [0.02, 0.1])
def test_far_is_the_share_of_strangers_photos_accepted_as_anyone(far, device):
    points = people(200, 9, seed=0)
    model = fitted(points[:, :5]).to(device)
    result = calibrate(model, far)
    strangers, own = (model(x.flatten(0, 1)).amax(1) >= result.threshold for x in (people(3000, 1, 1), points[:, 5:]))
    assert result.established
    assert far / 3 < strangers.float().mean() < 2 * far
    assert result.true_accept_rate == pytest.approx(float(own.float().mean()), abs=0.12)


@pytest.mark.parametrize("count", [2, 5])
def test_a_small_gallery_says_so_and_errs_toward_rejecting(count):
    points = people(count, 5, seed=0)
    result = calibrate(fitted(points), 0.01)
    held_out = [fitted(points[torch.arange(count) != person])(points[person]).max() for person in range(count)]
    assert max(held_out) < result.threshold < 0
    assert not result.established
    assert f"{5 * count} photos of {count} people are too few" in result.summary()


def test_one_person_gets_a_strict_threshold_or_none():
    assert "establish nothing about strangers" in calibrate(fitted(people(1, 8, seed=0)), 0.01).summary()
    result = calibrate(fitted(people(1, 1, seed=0)), 0.01)
    assert result.threshold is None
    assert "every face is rejected" in result.summary()


def test_a_method_that_cannot_do_without_a_person_rejects_everyone():
    class NeedsTwo(Nearest):
        def _solve(self):
            if len(self.people) < 2:
                raise ValueError("needs two people")

    assert calibrate(fitted(people(2, 1, seed=0), NeedsTwo()), 0.01).threshold is None


def test_unequal_counts_give_plain_values_and_leave_the_model_alone():
    model = Nearest().fit(people(9, 1, seed=0)[:, 0], list("abbcccccd"))
    before = model.features
    assert json.loads(json.dumps(calibrate(model, 0.01)._asdict(), allow_nan=False))["strangers"] == 9
    assert model.features is before


@pytest.mark.parametrize(("method", "accepted"), [("Fisherfaces", 6), ("RobustFaces", 10)])
def test_two_people_are_enough_to_turn_strangers_away(method, accepted, orl):
    """Holding one of two people out leaves Fisherfaces nothing to discriminate, and its scores another scale."""
    known = [first + index for first in (0, 10) for index in range(5)]
    model = getattr(torchface, method)().fit(orl[0][known], [orl[1][index] for index in known])
    threshold = calibrate(model, 0.01, torchface.Template((112, 92), None)).threshold
    assert (model(orl[0][21::10]).amax(1) >= threshold).sum() <= 1
    assert (model(orl[0][known]).amax(1) >= threshold).sum() >= accepted


def test_photos_enrolled_twice_are_no_new_evidence(device):
    points = people(10, 5, seed=0)
    once, twice = (calibrate(fitted(x).to(device), 0.01) for x in (points, torch.cat([points, points + 1e-6], 1)))
    assert (twice.strangers, twice.established) == (50, False)
    assert twice.threshold == pytest.approx(once.threshold, abs=1e-2)


def test_one_person_under_two_names_is_pointed_out(orl):
    model = torchface.RobustFaces().fit(orl[0][:30], ["ann"] * 10 + ["bob"] * 10 + ["cy"] * 10)
    assert calibrate(model, 0.01).lookalikes is None
    model.fit(orl[0][:30], ["ann"] * 10 + ["bob", "rob"] * 5 + ["cy"] * 10)
    assert "bob and rob score like one person" in calibrate(model, 0.01).summary()


def test_a_blurred_photo_does_not_let_blurred_strangers_in(orl):
    known = [first + index for first in range(0, 100, 10) for index in range(3)]
    faces = orl[0][known] / 255
    faces[0] = blur(faces[0], 4)
    model = torchface.RobustFaces().fit(faces, [orl[1][index] for index in known])
    strangers = model(blur(orl[0][105::10] / 255, 4)).amax(1)
    assert (strangers >= calibrate(model, 0.01).threshold).sum() > 5  # by the gallery alone
    assert (strangers >= calibrate(model, 0.01, torchface.Template((112, 92), None)).threshold).sum() <= 2


def test_the_threshold_suits_a_shared_model_that_was_learned_from_other_people(orl, tmp_path):
    images, labels = (part[:200:2] for part in orl)
    torchface.Pseudo2DHMM().fit(images[:10], labels[:10]).enroll(images[10:], labels[10:]).save(tmp_path / "model")
    model = torchface.load(tmp_path / "model")
    threshold = calibrate(model, 0.01).threshold
    assert (model(orl[0][200::2]).amax(1) >= threshold).sum() <= 3
    assert (model(orl[0][1:200:10]).amax(1) >= threshold).sum() >= 5


def test_the_work_stops_growing_once_there_are_enough_scores():
    class Counting(Nearest):
        def _match(self, features):
            probes.append(len(features))
            return super()._match(features)

    probes, points = [], people(600, 3, seed=0)
    model = fitted(points, Counting())
    result = calibrate(model, 0.05)
    assert probes == [200, 200]
    assert 0.05 / 3 < (model(people(2000, 1, seed=1)[:, 0]).amax(1) >= result.threshold).float().mean() < 0.1


def test_a_failed_refit_is_reported_and_establishes_nothing(caplog):
    class Diverging(Nearest):
        def _solve(self):
            if len(self.people) == 3:
                raise ValueError("training diverged")

    assert calibrate(fitted(people(4, 2, seed=0), Diverging()), 0.01).strangers == 0
    assert "training diverged" in caplog.text


@pytest.mark.parametrize("method", ["Eigenfaces", "LBPH"])
def test_pairs_of_people_keep_near_the_rate_on_average(method, orl):
    accepted = []
    for first in range(0, 400, 20):
        known = [first + index for index in (*range(5), *range(10, 15))]
        model = getattr(torchface, method)().fit(orl[0][known], [orl[1][index] for index in known])
        strangers = torch.cat([orl[0][:first:2], orl[0][first + 20 :: 2]])
        accepted.append(model(strangers).amax(1) >= (calibrate(model, 0.01).threshold or torch.inf))
    assert torch.cat(accepted).float().mean() <= 0.02
