"""A matrix product for many short rows."""

import torch.nn.functional as F
from torch import Tensor


def wide_product(rows: Tensor, table: Tensor) -> Tensor:
    """``rows @ table.T`` for ``(..., D)`` rows and an ``(M, D)`` table.

    It runs as a 1x1 convolution, for which torch has kernels twice as fast on some CPUs. The stride moves nowhere, but
    without it torch would turn the convolution back into its matrix product.
    """
    if rows.numel() == 0:
        return rows @ table.T
    line = rows.contiguous().view(1, 1, -1, rows.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(line, table[:, :, None, None], stride=(2, 1))[0, :, 0].T.reshape(*rows.shape[:-1], len(table))
