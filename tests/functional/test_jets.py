import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchface.functional import jets
from torchface.functional.gabor import STANDARD_BANK, gabor_jets

WAVES = STANDARD_BANK.wave_vectors()
POINTS = torch.cartesian_prod(torch.arange(22.0, 75, 12), torch.arange(30.0, 95, 12))
ESTIMATORS = [jets.predictive_step, jets.local_search, jets.grid_search]


def random_jets(*shape, seed=0):
    return torch.randn(*shape, 40, dtype=torch.complex128, generator=torch.Generator().manual_seed(seed))


def textbook(model, probe, offsets):
    """S(d) for ``(n, K)`` jets at ``(m, 2)`` displacements, from amplitudes and phases."""
    model, probe = model.cpu().numpy()[:, None], probe.cpu().numpy()[:, None]
    cosines = np.cos(np.angle(model) - np.angle(probe) - np.asarray(offsets) @ WAVES.numpy().T)
    return (abs(model * probe) * cosines).sum(2) / np.linalg.norm(model, axis=2) / np.linalg.norm(probe, axis=2)


@pytest.mark.parametrize(
    ("estimate", "shift", "tolerance"),
    [(jets.predictive_step, (0.7, -0.4), 0.15), (jets.local_search, (-3, 2.5), 0.4), (jets.grid_search, (4, -6), 0.75)],
)
def test_a_known_shift_is_recovered_with_its_sign(orl, device, estimate, shift, tolerance):
    face, shift = orl[0][0, 0].to(device) / 255, torch.tensor(shift)
    found = estimate(gabor_jets(face, POINTS + shift), gabor_jets(face, POINTS), WAVES)
    assert (found.offset.cpu() - shift).norm(dim=1).median() < tolerance


def test_moving_the_image_moves_the_feature_the_same_way(orl):
    face = orl[0][0, 0] / 255
    found = jets.grid_search(gabor_jets(face, POINTS), gabor_jets(face.roll((-2, 3), (0, 1)), POINTS), WAVES)
    assert found.offset.median(0).values.tolist() == [3, -2]


def test_grid_search_is_exhaustive_on_same_person_jets(orl, device):
    model, probe = (gabor_jets(orl[0][first:40:10, 0].to(device) / 255, POINTS).flatten(0, 1) for first in (0, 1))
    side = np.arange(-8, 8.1, 0.5)
    best = textbook(model, probe, [(x, y) for x in side for y in side]).max(1)
    np.testing.assert_allclose(jets.grid_similarity(model, probe, WAVES).cpu(), best, atol=1e-5)
    np.testing.assert_allclose(jets.grid_search(model, probe, WAVES).similarity.cpu(), best, atol=1e-5)


@pytest.mark.parametrize("estimate", ESTIMATORS)
def test_an_estimator_gives_the_similarity_at_its_offset(estimate):
    model, probe = random_jets(6), random_jets(6, seed=1)
    found = estimate(model, probe, WAVES)
    np.testing.assert_allclose(found.similarity, textbook(model, probe, found.offset).diagonal(), atol=1e-9)


@given(st.integers(0, 1000), st.floats(0.01, 100))
def test_similarities_are_ordered_and_ignore_contrast(seed, contrast):
    model, probe = random_jets(3, 1, seed=seed), random_jets(4, seed=seed + 1)
    phase, magnitude = jets.phase_similarity(model, probe), jets.magnitude_similarity(model, probe)
    local = jets.local_search(model, contrast * probe, WAVES, steps=(2, 1, 0.5)).similarity
    ladder = torch.stack([phase, local, jets.grid_similarity(contrast * model, probe, WAVES), magnitude])
    assert (ladder.diff(dim=0) > -1e-7).all()
    torch.testing.assert_close(magnitude, torch.cosine_similarity(model.abs(), probe.abs(), dim=-1))
    np.testing.assert_allclose(phase[0], textbook(model[0], probe, [(0, 0)])[:, 0], atol=1e-9)


def test_a_power_changes_amplitudes_and_keeps_phases():
    raw = random_jets(5)
    expected = torch.polar(torch.nn.functional.normalize(raw.abs().sqrt()), raw.angle())
    torch.testing.assert_close(jets.unit_jets(raw, 0.5), expected)
    torch.testing.assert_close(jets.unit_jets(raw.abs(), 0.5), expected.abs())


@pytest.mark.parametrize("estimate", ESTIMATORS)
def test_flat_regions_and_stripes_give_finite_answers(estimate):
    stripes = torch.eye(40, dtype=torch.complex64)
    probe = torch.cat([torch.zeros_like(stripes[:1]), stripes * 1j]).requires_grad_()
    found = estimate(torch.cat([stripes[:1], stripes]), probe, WAVES)
    assert found.similarity[0].abs() < 1e-6
    assert (found.similarity[1:] > 0.9).all()
    assert found.offset.abs().max() < 12
    assert torch.autograd.grad(found.similarity.sum(), probe)[0].isfinite().all()
