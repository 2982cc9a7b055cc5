import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge

from torchface.functional.regression import deal_people, kernel_ridge


def test_kernel_ridge_equals_scikit_learns(device):
    rows = torch.randn(2, 9, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    kernels, owners = rows @ rows.mT, torch.tensor([0, 1, 2, 2, 1, 0, 2, 2, 1])
    weights = kernel_ridge(kernels.to(device), owners.to(device), 3, 0.3).cpu()
    for kernel, found in zip(kernels, weights, strict=True):
        expected = KernelRidge(alpha=0.3, kernel="precomputed").fit(kernel.numpy(), np.eye(3)[owners]).dual_coef_
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_the_rows_of_an_asymmetric_kernel_are_the_probes():
    kernel = torch.tensor([[1.0, 0.6, 0.1], [0.2, 1.0, 0.3], [0.4, 0.0, 1.0]])
    scores = kernel @ kernel_ridge(kernel, torch.tensor([1, 0, 1]), 2, 0)
    torch.testing.assert_close(scores, torch.tensor([[0.0, 1.0], [1.0, 0.0], [0.0, 1.0]]))


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(1, 20))
def test_groups_share_out_the_images_and_keep_people_whole(counts, images):
    owners = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts)).flip(0)
    groups = deal_people(owners, len(counts), images)
    assert sorted(torch.cat(groups).tolist()) == list(range(len(owners)))
    assert sum(len(owners[group].unique()) for group in groups) == len(counts)
    assert all(len(group) for group in groups)
    assert len(groups) == len(counts) or len(groups) * images >= len(owners)
