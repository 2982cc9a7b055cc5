import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import boxplot_stats
from scipy import stats

from torchface.evaluation import compare, median_notch, perturb_eyes, rms_eye_error


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_notches_are_those_of_a_box_plot(values):
    box = boxplot_stats(values)[0]
    assert median_notch(torch.tensor(values, dtype=torch.float64)) == pytest.approx(
        (box["med"], box["cilo"], box["cihi"])
    )


@pytest.mark.parametrize("runs", [8, 20, 2000])
def test_paired_comparison_matches_scipy(runs):
    first, second = torch.randint(6, (2, runs), generator=torch.Generator().manual_seed(runs)).double()
    result = compare(first, second)
    assert (result.wins, result.losses) == ((first < second).sum(), (first > second).sum())
    assert result.p_value == pytest.approx(stats.binomtest(result.wins, result.wins + result.losses).pvalue)
    assert result.difference / result.standard_error == pytest.approx(stats.ttest_rel(first, second).statistic)


def test_equal_errors_and_single_runs_are_not_significant():
    assert not compare(torch.ones(50), torch.ones(50)).significant
    assert compare(torch.zeros(1), torch.ones(1)) == (-1, None, 1, 0, 1)
    assert compare(torch.zeros(6), torch.ones(6)).significant


def test_eye_noise_has_the_asked_size_at_any_scale(device):
    scale = torch.linspace(1, 9, 20000, device=device)[:, None, None]
    eyes = torch.tensor([[0.0, 0.0], [30.0, 40.0]], device=device) * scale
    moves = (perturb_eyes(eyes, 0.05, seed=3) - eyes) / (50 * scale)
    assert moves.flatten(1).T.cov().cpu() == pytest.approx(torch.eye(4) * 0.05**2 / 2, abs=4e-5)
    assert rms_eye_error(perturb_eyes(eyes, 0.05), eyes) == pytest.approx(0.05, rel=0.01)


def test_one_seed_moves_the_eyes_the_same_way_at_every_level():
    eyes = torch.tensor([[[0.0, 0.0], [30.0, 0.0]]])
    assert torch.equal(perturb_eyes(eyes, 0), eyes)
    torch.testing.assert_close(perturb_eyes(eyes, 0.06) - eyes, 3 * (perturb_eyes(eyes, 0.02) - eyes))
    assert not torch.equal(perturb_eyes(eyes, 0.06, seed=1), perturb_eyes(eyes, 0.06))


def test_a_percentage_is_refused():
    with pytest.raises(ValueError, match=r"0\.04 for 4%"):
        perturb_eyes(torch.rand(1, 2, 2), 4)
