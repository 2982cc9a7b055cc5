import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import boxplot_stats
from scipy import stats

from torchface.evaluation import compare, eye_offsets, median_notch, rms_eye_error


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


def test_eye_noise_has_the_asked_size_at_any_scale():
    offsets = eye_offsets(20000, 0.05, seed=3)
    torch.testing.assert_close(offsets.flatten(1).T.cov(), torch.eye(4) * 0.05**2 / 2, atol=4e-5, rtol=0)
    scale = torch.linspace(1, 9, 20000)[:, None, None]
    eyes = torch.tensor([[0.0, 0.0], [30.0, 40.0]]) * scale
    assert rms_eye_error(eyes + 50 * scale * offsets, eyes) == pytest.approx(0.05, rel=0.01)


def test_one_seed_moves_the_eyes_the_same_way_at_every_level():
    torch.testing.assert_close(eye_offsets(9, 0.06), 3 * eye_offsets(9, 0.02))
    assert not torch.equal(eye_offsets(9, 0.06, seed=1), eye_offsets(9, 0.06))


def test_a_percentage_is_refused():
    with pytest.raises(ValueError, match=r"0\.04 for 4%"):
        eye_offsets(1, 4)
