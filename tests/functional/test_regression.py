import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from torchface.functional.regression import deal_people, level_counts, regress_people


def test_weights_equal_scikit_learns(device):
    similarities = torch.rand(2, 9, 9, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    owners = torch.tensor([0, 1, 2, 2, 1, 0, 2, 2, 1])
    weights = regress_people(similarities.to(device), owners.to(device), 3, 0.3).cpu()
    for rows, found in zip(similarities, weights, strict=True):
        expected = Ridge(0.3, fit_intercept=False).fit(rows.numpy(), np.eye(3)[owners]).coef_.T
        np.testing.assert_allclose(found, expected, atol=1e-10)


@given(st.floats(0, 2))
def test_no_eigenvalue_makes_the_weights_large(across):
    similarities = torch.tensor([[1.0, across], [across, 1.0]])  # has the eigenvalue 1 - across
    assert regress_people(similarities, torch.tensor([0, 1]), 2, 0.01).abs().max() <= 5


def test_no_ridge_averages_each_person():
    weights = regress_people(torch.eye(3), torch.tensor([1, 0, 1]), 3, None)
    assert weights.tolist() == [[0, 0.5, 0], [1, 0, 0], [0, 0.5, 0]]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8))
def test_levelled_weights_have_no_trend_in_the_image_count(counts):
    owners = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    weights = torch.rand(len(owners), len(counts), generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    levelled = level_counts(weights, owners)
    if len(set(counts)) == 1:
        assert torch.equal(levelled, weights)
    else:
        assert abs(np.polyfit(np.log(counts), levelled.sum(0), 1)[0]) < 1e-9
        assert torch.equal(levelled.gather(1, owners[:, None]), weights.gather(1, owners[:, None]))


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(1, 20))
def test_groups_share_out_the_images_and_keep_people_whole(counts, images):
    owners = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts)).flip(0)
    groups = deal_people(owners, len(counts), images)
    assert sorted(torch.cat(groups).tolist()) == list(range(len(owners)))
    assert sum(len(owners[group].unique()) for group in groups) == len(counts)
    assert all(len(owners[group].unique()) >= min(4, len(counts)) for group in groups)
    assert len(groups) >= len(counts) // 4 or len(groups) * images >= len(owners)
