"""A damaged model file gives one clear error."""

import json
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import torchface

RELEASED = Path(__file__).with_name("released") / "format1"
CLASSES = sorted(path.stem for path in RELEASED.iterdir() if path.stem != "expected")


def read(path):
    with safetensors.safe_open(path, "pt") as file:
        return safetensors.torch.load(path.read_bytes()), file.metadata()


def load(path, name):
    return torchface.load(path, **({"backbone": nn.Conv2d(1, 2, 8, 8)} if name == "Embedding" else {}))


@pytest.fixture
def path(orl, tmp_path):
    torchface.Eigenfaces().fit(orl[0][:30:5], [1, 1, 2, 2, 3, 3]).save(tmp_path / "model")
    return tmp_path / "model"


def test_any_zeroed_block_is_found(path):
    whole = path.read_bytes()
    for start in range(0, len(whole) - 4096, 2048):
        path.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        with pytest.raises(ValueError, match="model is damaged"):
            torchface.load(path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rb"\"format\": 2", rb"\"format\": 1"),
        (rb"\"standardize\": {\"value\": true}", rb"\"standardize\": {\"value\":false}"),
        (b'"I64"', b'"F64"'),
        (b'"shape":[6,644]', b'"shape":[644,6]'),
    ],
    ids=["format", "setting", "dtype", "shape"],
)
def test_the_checksum_covers_the_header(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="checksum does not match"):
        torchface.load(path)


def test_any_tensors_of_a_backbone_are_kept(orl, tmp_path):
    backbone = nn.AvgPool2d(8)
    buffers = {
        "mask": torch.tensor([-torch.inf, torch.inf]),
        "scalar": torch.tensor(2, dtype=torch.bfloat16),
        "strided": torch.arange(6.0).view(1, 6)[:, 0],
        "flags": torch.tensor([True, False]),
    }
    for name, buffer in buffers.items():
        backbone.register_buffer(name, buffer)
    torchface.Embedding(backbone).fit(orl[0][:2], [1, 2]).save(tmp_path / "model")
    torch.testing.assert_close(
        dict(torchface.load(tmp_path / "model", backbone=backbone).network.state_dict()), buffers
    )


def test_a_model_with_nan_does_not_replace_a_sound_file(path):
    model, before = torchface.load(path), path.read_bytes()
    model.basis[0, 0] = torch.nan
    with pytest.raises(ValueError, match=r"cannot save .*basis holds NaN"):
        model.save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", CLASSES)
def test_nan_in_format_1_is_found(name, tmp_path):
    state, metadata = read(RELEASED / f"{name}.safetensors")
    for key in (key for key, tensor in state.items() if tensor.is_floating_point() and tensor.numel()):
        spoiled = state[key].clone()
        spoiled.view(-1)[-1] = torch.nan
        safetensors.torch.save_file(state | {key: spoiled}, tmp_path / "model", metadata)
        with pytest.raises(ValueError, match=f"model is damaged.*{key} holds NaN"):
            load(tmp_path / "model", name)


@pytest.mark.parametrize("name", CLASSES)
def test_a_misshapen_tensor_in_format_1_is_found(name, tmp_path):
    state, metadata = read(RELEASED / f"{name}.safetensors")
    for key in (key for key, tensor in state.items() if tensor.ndim and tensor.numel()):
        if key != "decoder":  # only the pictures use it
            safetensors.torch.save_file(state | {key: state[key][:-1]}, tmp_path / "model", metadata)
            with pytest.raises(ValueError, match=r"^[^\n]*model is damaged[^\n]*\Z"):
                load(tmp_path / "model", name)


def test_an_owner_who_is_nobody_is_found(tmp_path):
    state, metadata = read(RELEASED / "LBPH.safetensors")
    safetensors.torch.save_file(state | {"owners": state["owners"] + 1}, tmp_path / "model", metadata)
    with pytest.raises(ValueError, match="owners does not number"):
        torchface.load(tmp_path / "model")


def test_an_untrained_network_in_format_1_opens(orl, tmp_path):
    images = orl[0][:2]
    model = torchface.Embedding("squeezenet1_1", "untrained").fit(images, [1, 2])
    model.save(tmp_path / "model")
    state, metadata = read(tmp_path / "model")
    description = json.loads(metadata["torchface"])["model"]
    description["settings"]["weights"] = {"value": None}
    header = {"format": 1, "version": "0.1.0", "model": description}
    safetensors.torch.save_file(state, tmp_path / "model", {"torchface": json.dumps(header)})
    loaded = torchface.load(tmp_path / "model")
    assert loaded.weights == "untrained"
    torch.testing.assert_close(loaded.fit(images, [1, 2])(images), model(images))
