import cv2
import numpy as np
import pytest
import torch

from tests.methods.test_subspace_methods import accuracy
from torchface import LBPH

OPENCV = {"radius": 1, "grid": (8, 8), "uniform": False, "metric": "chi_square"}


def opencv_distances(gallery, probes):
    model = cv2.face.LBPHFaceRecognizer_create()
    model.train(list(gallery[:, 0].numpy()), np.arange(len(gallery)))
    rows = []
    for probe in probes[:, 0].numpy():
        model.predict_collect(probe, collector := cv2.face.StandardCollector_create())
        rows.append([distance for _, distance in sorted(collector.getResults())])
    return np.array(rows)


def test_opencvs_settings_give_opencvs_distances(orl, device):
    gallery, probes = orl[0][:60:10], orl[0][1:41:10]
    scores = LBPH(**OPENCV).to(device).fit(gallery, range(6))(probes).cpu()
    # where a sample ties with its centre, OpenCV's bit is decided by rounding
    np.testing.assert_allclose(-scores, opencv_distances(gallery, probes), rtol=0.01)


def test_hellinger_scores_are_one_for_the_same_pattern(orl):
    scores = LBPH().fit(orl[0][:30:10], range(3))(orl[0][:30:10] / 1000)
    torch.testing.assert_close(scores.diagonal(), torch.ones(3))
    assert scores.fill_diagonal_(0).max() < 0.95


def test_accuracy_on_orl(orl):
    assert accuracy(LBPH(), orl) >= 0.96


@pytest.mark.parametrize("settings", [{"neighbours": 17}, {"neighbours": 16, "uniform": False}])
def test_huge_histograms_are_refused(settings):
    with pytest.raises(ValueError, match="neighbours"):
        LBPH(**settings)
