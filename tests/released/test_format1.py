"""Model files of format 1, as torchface 0.1.0 wrote them from three synthetic faces, with the scores that it gave."""

from pathlib import Path

import pytest
import safetensors.torch
import torch

import torchface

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
