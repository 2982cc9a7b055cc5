import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchface.functional.vectors import z_score


@given(gain=st.floats(1e-3, 255), offset=st.floats(-1, 1))
def test_equals_the_z_score_whatever_the_gain_and_offset(gain, offset):
    images = torch.rand(2, 6, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected = torch.from_numpy(scipy.stats.zscore(images.flatten(1).numpy(), axis=1)).view_as(images)
    torch.testing.assert_close(z_score(images * gain + offset), expected)


@given(level=st.floats(0, 255, width=32))
def test_rounding_in_a_flat_image_is_not_amplified(level):
    image = torch.full((37, 23), level)
    image[::2] = image[::2].nextafter(torch.tensor(torch.inf))
    assert not z_score(image).any()
