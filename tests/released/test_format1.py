"""Model files of format 1, as torchface 0.1.0 wrote them from three synthetic faces, with the scores that it gave."""

from pathlib import Path

import pytest
import safetensors.torch
import torch

import torchface
from torchface.serialization import to_json_tensor

FOLDER = Path(__file__).with_name("format1")
EXPECTED = safetensors.torch.load_file(FOLDER / "expected.safetensors")


@pytest.mark.parametrize("name", sorted(set(EXPECTED) - {"probes", "threshold"}))
def test_a_file_opens_whole_and_scores_as_it_did(name):
    parts = {"backbone": torch.nn.Conv2d(1, 2, 8, 8)} if name == "Embedding" else {}
    model = torchface.load(FOLDER / f"{name}.safetensors", **parts)
    assert type(model) is getattr(torchface, name)
    recognizer, probes = getattr(model, "recognizer", model), EXPECTED["probes"]
    torch.testing.assert_close(recognizer(probes), EXPECTED[name], rtol=2e-3, atol=2e-3)
    assert recognizer.enroll(probes[:1].flip(2), "new").remove(7).people == ["Zoë", "new"]
    assert recognizer.predict(torch.cat([probes[:1], probes[:1].flip(2)])) == ["Zoë", "new"]


def test_an_identifier_keeps_its_threshold():
    identifier = torchface.load(FOLDER / "FaceIdentifier.safetensors")
    assert (identifier.far, identifier.threshold) == (0.05, EXPECTED["threshold"])


@pytest.mark.parametrize("factor", [0.5, 1.1])
def test_a_threshold_that_was_too_low_is_calibrated_again(factor, tmp_path):
    identifier = torchface.FaceIdentifier(torchface.LBPH()).fit(torchface.data.ORL().subset(range(0, 100, 2)))
    saved = {"far": 0.01, "people": 10, "images": 50, "threshold": factor * identifier.threshold, "established": False}
    expected = max(identifier.threshold, saved["threshold"])
    identifier.load_state_dict(identifier.state_dict() | {"_extra_state": to_json_tensor(saved)})
    identifier.save(tmp_path / "model")
    assert torchface.load(tmp_path / "model").threshold == identifier.threshold == expected
    assert identifier.calibrate().threshold == pytest.approx(saved["threshold"] / factor)
