"""Changing the gallery of an identifier that is in use."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import torchface
from torchface import FaceIdentifier, Template
from torchface.data import ORL


@pytest.fixture
def frames():
    return FaceIdentifier(torchface.LBPH(), Template((112, 92), None)).fit(ORL().subset(range(60)))


def test_a_stream_follows_a_removal(frames, orl):
    stream = frames.stream(orl[0][[0, 1, 10, 20, 30]])
    assert next(stream)[0].person == "s1"
    frames.remove("s1")
    assert [match.person if match.accepted else None for [match] in stream] == [None, "s2", "s3", "s4"]


@pytest.mark.parametrize("directly", [False, True])
def test_each_answer_is_of_one_gallery_while_another_thread_changes_it(directly, frames, orl):
    done, gallery = threading.Event(), frames.recognizer if directly else frames

    def change():
        try:
            for person in range(6):
                gallery.remove(f"s{person + 1}")
                gallery.enroll(orl[0][10 * person : 10 * person + 10], f"s{person + 1}")
        finally:
            done.set()

    answers = []
    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        while not done.is_set():
            answers += zip(frames.identify(orl[0][:60:10]), orl[1][:60:10], strict=True)
        changing.result()
    assert {match.person == label for [match], label in answers if match.accepted} == {True}


def test_a_recogniser_refitted_with_the_same_counts_gets_a_new_threshold(frames, orl, tmp_path):
    before = frames.threshold
    frames.recognizer.fit(orl[0][100:160], orl[1][:60])
    frames.save(tmp_path / "model")
    assert torchface.load(tmp_path / "model").threshold == frames.threshold == frames.calibrate().threshold != before
    frames.recognizer = torchface.LBPH().fit(orl[0][:60], orl[1][:60])
    assert frames.threshold == before


def test_a_copy_or_a_loaded_file_is_not_calibrated_again(frames, orl, tmp_path, monkeypatch):
    expected = frames.identify(orl[0][:3])
    frames.save(tmp_path / "model")
    monkeypatch.delattr("torchface.photos.identifier.calibrate")
    for same in (copy.deepcopy(frames), pickle.loads(pickle.dumps(frames)), torchface.load(tmp_path / "model")):
        assert same.identify(orl[0][:3]) == expected


def test_calibration_leaves_a_methods_own_layers_alone(orl):
    class WithHead(torchface.Eigenfaces):
        def _solve(self):
            super()._solve()
            self.head = torch.nn.Linear(1, len(self.people))

    assert FaceIdentifier(WithHead()).fit(ORL().subset(range(0, 80, 3))).recognizer.head.out_features == 8


def test_a_compiled_recogniser_compares_as_before_and_stays_compiled(frames, orl):
    expected = frames.compare(orl[0][100], orl[0][101])
    frames.recognizer.compile(backend="eager")
    assert frames.compare(orl[0][100], orl[0][101]) == expected
    assert frames.remove("s1").recognizer._compiled_call_impl is not None


def test_the_threshold_follows_the_cohort_and_a_partial_load(frames):
    before = frames.threshold
    frames.cohort = None
    assert frames.threshold != before
    other = FaceIdentifier(torchface.LBPH(), frames.template).fit(ORL().subset(range(100)))
    frames.load_state_dict({key: value for key, value in other.state_dict().items() if "recognizer." in key}, False)
    assert frames.calibration.people == 10


def test_a_removed_person_leaves_the_cohort_too(frames, tmp_path):
    identifier = FaceIdentifier(frames.recognizer, frames.template, cohort=ORL().subset(range(0, 110, 5)))
    identifier.remove("s1").save(tmp_path / "model")
    loaded = torchface.load(tmp_path / "model")
    assert (len(loaded.cohort.faces), "s1" in loaded.cohort.labels) == (20, False)
    assert loaded.remove("s2").cohort is None
    with pytest.raises(ValueError, match="cohort's faces"):
        FaceIdentifier(cohort=identifier.cohort)
