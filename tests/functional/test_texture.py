import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA

from torchface.functional.gabor import GaborBank
from torchface.functional.texture import (
    cell_patches,
    describe_patches,
    gabor_cells,
    log_brightness,
    mirror_cells,
    patch_projection,
)

BANK = GaborBank(scales=2, sigma=3.0)


def random(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@given(st.floats(1e-3, 1e3), st.floats(-2, 0))
def test_log_brightness_ignores_the_scale_of_the_pixels(scale, offset):
    image = random(12, 10) + offset
    torch.testing.assert_close(log_brightness(scale * image), log_brightness(image))


def test_balance_keeps_a_blur_from_shifting_the_kernels_shares(orl):
    sharp = orl[0][::50, 0].double() / 255
    blurred = torch.from_numpy(gaussian_filter(sharp.numpy(), (0, 1, 1)))
    plain, balanced = (
        (gabor_cells(sharp, BANK, balance) - gabor_cells(blurred, BANK, balance)).mean((1, 2)).abs().mean()
        for balance in (False, True)
    )
    assert balanced < plain / 4


@pytest.mark.parametrize("kernel", [0, 3, 13])
def test_a_grating_is_strongest_in_its_own_kernel(kernel, device):
    places = torch.cartesian_prod(torch.arange(48.0), torch.arange(40.0)).flip(1).double()
    grating = (places @ BANK.wave_vectors()[kernel]).cos().view(1, 48, 40)
    assert (gabor_cells(grating.to(device), BANK, balance=False)[0, 2:-2, 2:-2].argmax(-1) == kernel).all()


def test_mirrored_cells_are_the_cells_of_the_mirrored_image(device):
    images = random(2, 24, 20).to(device)
    mirrored = mirror_cells(gabor_cells(images, BANK), BANK.directions)
    torch.testing.assert_close(mirrored, gabor_cells(images.flip(-1), BANK), atol=1e-4, rtol=0)


def test_a_patch_is_four_cells_in_reading_order():
    assert cell_patches(torch.arange(6).view(2, 3, 1)).tolist() == [[[0, 1, 3, 4], [1, 2, 4, 5]]]


@pytest.mark.parametrize("whiten", [False, True])
def test_descriptors_have_the_cosines_of_scikit_learns_components(whiten, device):
    cells = random(2, 5, 6, 5, 3) * torch.tensor([1.0, 2.0, 4.0])
    found = describe_patches(cells.to(device), patch_projection(cells.to(device), 7, whiten)).cpu()
    for gallery, descriptors in zip(cells, found.flatten(1, -2), strict=True):
        codes = PCA().fit_transform(cell_patches(gallery).flatten(0, -2).numpy())
        if whiten:
            codes /= np.sqrt(codes.var(0) + 0.1 * codes.var(0).mean() + 1e-4)
        codes = codes[:, :7] / np.linalg.norm(codes[:, :7], axis=1, keepdims=True)
        np.testing.assert_allclose(descriptors @ descriptors.T, codes @ codes.T, atol=1e-8)
