import numpy as np
import pytest
import scipy.fft
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchface.functional.dct import block_dct

JPEG_ZIGZAG = [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-5)])
def test_equals_scipy_in_jpeg_order(device, dtype, tolerance):
    images = torch.rand(2, 3, 21, 17, dtype=dtype, generator=torch.Generator().manual_seed(0))
    blocks = np.lib.stride_tricks.sliding_window_view(images.numpy(), (8, 8), (2, 3))[:, :, ::3, ::3]
    expected = scipy.fft.dctn(blocks, axes=(4, 5), norm="ortho").reshape(2, 3, 5, 4, 64)[..., JPEG_ZIGZAG]
    np.testing.assert_allclose(block_dct(images.to(device), 8, 3, 15).cpu(), expected, atol=tolerance)


@given(block=st.integers(1, 7), stride=st.integers(1, 4))
def test_all_coefficients_keep_a_blocks_energy(block, stride):
    image = torch.randn(11, 9, dtype=torch.float64, generator=torch.Generator().manual_seed(block))
    energy = image.square().unfold(0, block, stride).unfold(1, block, stride).sum((2, 3))
    torch.testing.assert_close(block_dct(image, block, stride, block**2).square().sum(2), energy)


def test_uint8_is_divided_by_255(orl):
    torch.testing.assert_close(block_dct(orl[0][0], 8, 4, 6), block_dct(orl[0][0] / 255, 8, 4, 6))


def test_more_coefficients_than_pixels_are_refused():
    with pytest.raises(ValueError, match="1 to 4 coefficients"):
        block_dct(torch.zeros(8, 8), 2, 1, 5)
