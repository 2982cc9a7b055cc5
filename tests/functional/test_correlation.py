import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchface.functional.correlation import correlate, correlation_filter, peak_to_sidelobe

sides = st.integers(7, 12)


def draw(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


def planes(images, filters):
    return correlate(torch.fft.rfft2(images), filters, images.shape[-2:])


@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_filters_equal_the_matrix_formula(device, noise, constrained):
    images = draw(3, 8, 7)
    spectra = np.fft.fft2(images.numpy()).reshape(3, -1).T
    power = (abs(spectra) ** 2).mean(1)
    whitened = np.linalg.inv(np.diag(noise + np.sqrt(1 - noise**2) * power / power.mean())) @ spectra
    gram = spectra.conj().T @ whitened / 56
    expected = whitened @ (np.linalg.solve(gram, np.ones(3)) if constrained else np.full(3, 3 / gram.sum()))
    found = correlation_filter(images.to(device), noise, constrained).cpu()
    np.testing.assert_allclose(found, expected.reshape(8, 7)[:, :4], rtol=1e-3)


@given(st.integers(1, 6), sides, sides, st.floats(0, 1))
def test_every_training_image_peaks_at_one(count, height, width, noise):
    images = draw(2, count, height, width)
    peaks = planes(images, correlation_filter(images, noise)[:, None])[..., 0, 0]
    np.testing.assert_allclose(peaks, 1, rtol=1e-4)


def test_mace_has_the_least_correlation_energy():
    images = draw(4, 12, 12)
    energies = [planes(images, correlation_filter(images, noise)).square().sum() for noise in (0, 0.1, 0.5, 1)]
    assert energies == sorted(energies)


def test_copies_of_an_image_change_nothing():
    images = draw(3, 16, 16).float()
    torch.testing.assert_close(
        correlation_filter(images.repeat(3, 1, 1)), correlation_filter(images), atol=1e-4, rtol=0
    )


@given(sides, sides)
def test_planes_equal_direct_circular_correlation(height, width):
    image, kernel = draw(2, height, width)
    direct = [[(image.roll((-y, -x), (0, 1)) * kernel).sum() for x in range(width)] for y in range(height)]
    np.testing.assert_allclose(planes(image, torch.fft.rfft2(kernel)), direct, atol=1e-10)


@given(sides, sides, st.sampled_from([1, 3, 5]), st.sampled_from([None, 7]))
def test_the_ratio_equals_a_plain_one_wherever_the_peak_lies(height, width, peak, window):
    batch = draw(6, height, width)
    for plane, ratio in zip(batch.numpy(), peak_to_sidelobe(batch, peak, window), strict=True):
        y, x = np.unravel_index(plane.argmax(), plane.shape)
        centred = np.roll(plane, (3 - y, 3 - x), (0, 1))[:window, :window]
        centred[3 - peak // 2 : 4 + peak // 2, 3 - peak // 2 : 4 + peak // 2] = np.nan
        np.testing.assert_allclose(ratio, (plane.max() - np.nanmean(centred)) / np.nanstd(centred))


def test_a_lone_spike_scores_high_and_an_empty_plane_zero():
    batch = torch.zeros(2, 16, 16)
    batch[0, 3, 4] = 1
    spike, empty = peak_to_sidelobe(batch).tolist()
    assert 100 < spike < torch.inf
    assert empty == 0
