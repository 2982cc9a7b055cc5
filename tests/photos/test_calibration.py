"""Probes are never enrolled photos, and strangers are never in the cohort."""

import json
from statistics import fmean

import pytest
import torch
from PIL import Image

import torchface
from torchface import FaceIdentifier, Template
from torchface.data import ORL
from torchface.photos import Cohort
from torchface.photos.calibration import calibrate

FIRST, LAST = slice(5), slice(5, None)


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


@pytest.mark.parametrize("far", [0.02, 0.1])
def test_far_is_the_share_of_strangers_photos_accepted_as_anyone(far, device):
    points = people(200, 9, seed=0)
    model = fitted(points[:, :5]).to(device)
    result = calibrate(model, far)
    strangers, own = (model(x.flatten(0, 1)).amax(1) >= result.threshold for x in (people(3000, 1, 1), points[:, 5:]))
    assert far / 3 < strangers.float().mean() < far
    assert result.true_accept_rate == pytest.approx(float(own.float().mean()), abs=0.12)


@pytest.mark.parametrize("count", [2, 5])
def test_a_small_gallery_errs_toward_rejecting(count):
    points = people(count, 5, seed=0)
    result = calibrate(fitted(points), 0.01)
    held_out = [fitted(points[torch.arange(count) != person])(points[person]).max() for person in range(count)]
    assert max(held_out) < result.threshold < 0
    assert f"going by {count} people" in result.summary()


@pytest.mark.parametrize(
    ("method", "least"),
    [("RobustFaces", 0.7), ("Eigenfaces", 0.1), ("Fisherfaces", 0.2), ("Laplacianfaces", 0.2), ("LBPH", 0.4)],
)
@pytest.mark.parametrize("count", [2, 5, 12])
def test_small_galleries_keep_the_rate_and_accept_new_photos(method, least, count, split):
    rates = []
    for first in range(0, 13 - count, count):
        known = range(first, first + count)
        identifier = split.identifier(getattr(torchface, method)).fit(*split.take(known, FIRST))
        rates.append(
            [split.accepted(identifier, split.strangers), split.accepted(identifier, *split.take(known, LAST))]
        )
    strangers, own = map(fmean, zip(*rates, strict=True))
    assert strangers <= 0.015
    assert own >= least


def test_the_nets_keep_the_rate_with_two_people(split):
    pairs = [split.take(range(first, first + 2), FIRST) for first in range(0, 12, 2)]
    identifiers = [split.identifier(torchface.AutoassociationNet).fit(*pair) for pair in pairs]
    assert fmean(split.accepted(each, split.strangers) for each in identifiers) <= 0.01
    assert all(each.threshold < torch.inf for each in identifiers)


def test_fisherfaces_on_orls_first_nine_people_get_a_usable_threshold(orl):
    known = ORL().subset([index for index in range(90) if index % 10 < 8])
    identifier = FaceIdentifier(torchface.Fisherfaces(), Template((112, 92), None)).fit(known)
    new = [index for index in range(90) if index % 10 >= 8]
    assert fmean(identifier.verify(orl[0][index], orl[1][index]) for index in new) >= 0.25
    assert identifier.calibration.suspects == []
    assert identifier.enroll(ORL().subset(new)).calibration.true_accept_rate >= 0.2


def test_the_hmm_accepts_people_who_were_enrolled_after_its_fit(split):
    identifier = split.identifier(torchface.Pseudo2DHMM).fit(*split.take(range(2), FIRST))
    identifier.enroll(*split.take(range(2, 12), FIRST))
    assert split.accepted(identifier, split.strangers) <= 0.01
    assert split.accepted(identifier, *split.take(range(12), LAST)) >= 0.4


def test_the_rate_covers_everyone_in_an_uneven_gallery(split):
    strangers, gaps = [], []
    for many in range(0, 12, 2):
        identifier = split.identifier().fit(*split.take([many], slice(8))).enroll(*split.take([many + 1], slice(1)))
        result = identifier.calibration
        assert result.untested == [many + 1]
        assert f"one distinct photo: {many + 1}." in result.summary()
        strangers.append(split.accepted(identifier, split.strangers))
        gaps.append(result.true_accept_rate - split.accepted(identifier, *split.take([many, many + 1], slice(8, None))))
    assert fmean(strangers) <= 0.01
    assert fmean(gaps) <= 0.1


@pytest.mark.parametrize("method", ["RobustFaces", "Eigenfaces", "LBPH", "MACE"])
def test_a_burst_counts_as_one_photo(method, scene):
    photos = [Image.fromarray(scene((10 * person, 30, 20, 1.3), size=(200, 180))[0].numpy()) for person in range(6)]
    moves = [(-3, (2, 0)), (-1, (0, -2)), (0, (0, 0)), (1, (-2, 1)), (2, (1, 2)), (3, (-1, -1))]
    burst = [photo.rotate(turn, Image.Resampling.BICUBIC, translate=move) for photo in photos for turn, move in moves]
    result = FaceIdentifier(getattr(torchface, method)()).fit(burst, torch.arange(36) // 6).calibration
    assert (result.true_accept_rate, result.untested) == (None, list(range(6)))
    assert "True-accept rate: unknown" in result.summary()


def test_photos_enrolled_twice_are_no_new_evidence(device):
    points = people(10, 5, seed=0)
    once, twice = (calibrate(fitted(x).to(device), 0.01) for x in (points, torch.cat([points, points + 1e-6], 1)))
    assert twice.threshold == pytest.approx(once.threshold, abs=1e-2)
    assert twice.true_accept_rate == once.true_accept_rate


def test_one_person_gets_a_strict_threshold_or_none(split):
    identifier = split.identifier().fit(*split.take([1], FIRST))
    assert "show too little about strangers" in identifier.summary()
    assert split.accepted(identifier, split.strangers) == 0 < split.accepted(identifier, *split.take([1], LAST))
    identifier.fit(*split.take([1], slice(1)))
    assert "every face is rejected" in identifier.summary()
    assert identifier.identify(split.faces[1, 0])[0][0].reason == "no threshold"


def test_the_cohort_is_replaceable_and_is_saved(split, tmp_path):
    known = ORL().subset(range(0, 60, 2))
    identifiers = [FaceIdentifier(cohort=cohort).fit(known) for cohort in ("orl", ORL().subset(range(200, 400)), None)]
    assert len({identifier.threshold for identifier in identifiers}) == 3
    for identifier in identifiers:
        assert split.accepted(identifier, [ORL()[index][0] for index in range(1, 60, 6)]) >= 0.7
        identifier.save(tmp_path / "model")
        assert torchface.load(tmp_path / "model").calibrate() == identifier.calibration
    for cohort, message in [(ORL().subset(range(90)), "at least 10 people"), ("yale", "cohort must be")]:
        with pytest.raises(ValueError, match=message):
            FaceIdentifier(cohort=cohort)


@pytest.mark.parametrize("count", [3, 20])
def test_people_who_are_also_in_the_cohort_do_not_raise_the_threshold(count, split):
    gallery = split.take(range(count), slice(1, 4))
    others = Cohort.of(split.faces[count:, ::5].flatten(0, 1) / 255, torch.arange(80 - 2 * count) // 2)
    with_them, without = (split.identifier(cohort=cohort).fit(*gallery).threshold for cohort in ("orl", others))
    assert with_them == pytest.approx(without, abs=0.03)


def test_a_gallery_of_the_whole_cohort_does_without_it(split):
    gallery = split.take(range(40), slice(None, None, 5))
    with_it, without = (split.identifier(cohort=cohort).fit(*gallery).threshold for cohort in ("orl", None))
    assert with_it == pytest.approx(without, abs=0.005)


def test_a_method_that_cannot_do_without_a_person_rejects_everyone():
    class NeedsTwo(Nearest):
        def _solve(self):
            if len(self.people) < 2:
                raise ValueError("needs two people")

    assert calibrate(fitted(people(2, 1, seed=0), NeedsTwo()), 0.01).threshold is None


def test_a_failed_refit_is_reported_and_establishes_nothing(caplog):
    class Diverging(Nearest):
        def _solve(self):
            if len(self.people) == 3:
                raise ValueError("training diverged")

    assert calibrate(fitted(people(4, 2, seed=0), Diverging()), 0.01).strangers == 0
    assert "training diverged" in caplog.text


def test_unequal_counts_give_plain_values_and_leave_the_model_alone():
    model = Nearest().fit(people(9, 1, seed=0)[:, 0], list("abbcccccd"))
    before = model.features
    assert json.loads(json.dumps(calibrate(model, 0.01)._asdict(), allow_nan=False))["untested"] == ["a", "d"]
    assert model.features is before


def test_the_work_stops_growing_once_there_are_enough_scores():
    class Counting(Nearest):
        def _match(self, features):
            probes.append(len(features))
            return super()._match(features)

    shares = []
    for seed in range(5):
        probes, model = [], fitted(people(600, 3, seed), Counting())
        threshold = calibrate(model, 0.05).threshold
        assert probes == [200, 200, 32]
        shares.append(float((model(people(2000, 1, seed=9)[:, 0]).amax(1) >= threshold).float().mean()))
    assert 0.05 / 3 < fmean(shares) < 0.05


def test_a_discriminant_against_a_single_photo_gets_no_threshold(split):
    """It scores any face that is unlike the first person high for the second, and no fold can show that."""
    identifier = split.identifier(torchface.Laplacianfaces).fit(*split.take([0], FIRST))
    assert identifier.enroll(*split.take([1], slice(1))).calibration.threshold is None
    assert identifier.enroll(*split.take([1], slice(1, 3))).calibration.threshold is not None
