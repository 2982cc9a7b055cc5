import pytest
import torch
import torch.nn.functional as F

from torchface.data import ORL


@pytest.fixture(scope="session")
def orl_eyes():
    return ORL().eyes


@pytest.fixture(scope="session")
def scene(orl):
    """Paste ORL frames, each given as (number, left, top, magnification), on a grey photo."""

    def scene(*faces, size=(200, 260)):
        photo = torch.full((1, *size), 60, dtype=torch.uint8)
        for number, left, top, zoom in faces:
            face = F.interpolate(orl[0][number : number + 1], scale_factor=zoom, mode="bilinear")[0]
            photo[:, top : top + face.shape[1], left : left + face.shape[2]] = face
        return photo

    return scene
