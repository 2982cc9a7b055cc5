import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import local_binary_pattern

from torchface.functional.lbp import lbp_codes, lbp_histograms


def noise(*shape, seed=0):
    return torch.randint(2**15, shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(("radius", "neighbours"), [(1, 8), (2, 8), (3, 5), (2, 16)])
def test_codes_equal_scikit_images(radius, neighbours, device):
    image = noise(20, 17)
    expected = local_binary_pattern(image.numpy(), neighbours, radius)[radius:-radius, radius:-radius]
    np.testing.assert_array_equal(lbp_codes(image.double().to(device), radius, neighbours).cpu(), expected)


def test_uniform_histograms_hold_scikit_images_counts(device):
    image = noise(42, 34)
    codes = local_binary_pattern(image.numpy(), 8, 1, "nri_uniform")[1:-1, 1:-1].astype(int)
    expected = np.stack([np.bincount(half.ravel(), minlength=59) / half.size for half in np.split(codes, 2)])
    found = lbp_histograms(image[None].double().to(device), grid=(2, 1))[0].cpu()
    np.testing.assert_allclose(np.sort(found), np.sort(expected), atol=1e-7)  # the bins are numbered differently


def test_uint8_gives_float_histograms(orl):
    torch.testing.assert_close(lbp_histograms(orl[0][0]), lbp_histograms(orl[0][0] / 255))


@given(st.floats(1e-3, 1e3), st.integers(1, 3), st.integers(0, 99))
def test_ties_survive_any_pixel_scale(scale, radius, seed):
    image = (noise(12, 12, seed=seed) % 3 + 100).float()
    assert torch.equal(lbp_codes(image * scale, radius), lbp_codes(image.double(), radius))
