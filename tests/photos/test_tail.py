import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from torchface.photos.tail import upper_bound, weighted_quantile


def draw(law, *shape, seed=0):
    return torch.from_numpy(law.rvs(size=shape, random_state=seed))


@pytest.mark.parametrize("law", [stats.expon(), stats.gumbel_r(), stats.norm()], ids=lambda law: law.dist.name)
@pytest.mark.parametrize("people", [2, 5, 30, 300])
def test_the_bound_is_above_scipys_quantile_in_nine_draws_of_ten(law, people):
    owners, draws = (
        torch.arange(5 * people) // 5,
        zip(draw(law, 200, 5 * people), draw(law, 200, 80, seed=1), strict=True),
    )
    bounds = np.array([upper_bound(scores, owners, 0.01, cohort) for scores, cohort in draws])
    assert np.mean(bounds >= law.isf(0.01)) >= 0.9
    assert law.sf(bounds).mean() <= 0.01


@pytest.mark.parametrize("rate", [0.2, 0.01])
def test_with_many_people_it_is_the_quantile(rate):
    bound = upper_bound(draw(stats.norm(), 100_000), torch.arange(100_000), rate)
    assert stats.norm.sf(bound) == pytest.approx(rate, rel=0.15)


@given(st.integers(1, 7).map(lambda half: 2 * half + 1), st.integers(2, 9), st.floats(1e-5, 0.5))
def test_more_photos_of_one_person_count_no_more(people, copies, rate):
    scores, owners = draw(stats.norm(), people, 3).flatten(), torch.arange(3 * people) // 3
    cohort, rows = draw(stats.norm(), 40), torch.cat([torch.arange(3 * people), torch.arange(3).repeat(copies)])
    assert upper_bound(scores[rows], owners[rows], rate, cohort) == pytest.approx(
        upper_bound(scores, owners, rate, cohort)
    )


def test_it_widens_as_the_people_get_fewer_and_the_rate_lower():
    scores = draw(stats.expon(), 2400)
    by_people = [upper_bound(scores, torch.arange(2400) % people, 0.01, scores) for people in (1, 2, 3, 5, 8, 12, 60)]
    by_rate = [upper_bound(scores, torch.arange(2400) % 12, rate) for rate in (1e-4, 1e-2, 0.5)]
    assert by_people == sorted(by_people, reverse=True)
    assert by_rate == sorted(by_rate, reverse=True)


def test_scores_that_show_no_spread_bound_nothing():
    assert upper_bound(torch.ones(9).double(), torch.arange(9), 0.01) == math.inf
    assert upper_bound(draw(stats.norm(), 9), torch.zeros(9).long(), 0.01) == math.inf


@given(st.lists(st.integers(1, 5), min_size=1, max_size=20), st.floats(0.01, 0.99))
def test_weighted_quantiles_equal_numpys_of_repeated_scores(weights, share):
    scores = draw(stats.norm(), len(weights))
    expected = np.quantile(scores.numpy().repeat(weights), share, method="inverted_cdf")
    assert weighted_quantile(scores, torch.tensor(weights).double(), share) == expected
