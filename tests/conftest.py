import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(params=["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def data_root():
    """The folder with orl/, bioid/, yale/ and yale_b/. Tests that need it are skipped without it."""
    if not os.environ.get("TORCHFACE_DATA"):
        pytest.skip("TORCHFACE_DATA is not set")
    return Path(os.environ["TORCHFACE_DATA"])


@pytest.fixture(scope="session")
def orl():
    """ORL's (400, 1, 112, 92) uint8 frames and their labels: ten images a person, in order."""
    from torchface.data import ORL

    faces = ORL()
    return torch.stack([image for image, _ in faces]), list(faces.labels)
