"""A matrix product for many short rows."""

import torch.nn.functional as F
from torch import Tensor


def wide_product(rows: Tensor, table: Tensor) -> Tensor:
    """``rows @ table.T`` for ``(..., D)`` rows and an ``(M, D)`` table; or G such, ``(..., G, D)`` and ``(G, M, D)``.

    It runs as a 1x1 convolution, for which torch has kernels twice as fast on some CPUs. The stride moves nowhere, but
    without it torch would turn the convolution back into its matrix product.
    """
    groups, (count, depth) = table.shape[:-2].numel(), table.shape[-2:]
    if rows.numel() == 0:
        return rows.new_zeros(*rows.shape[:-1], count)
    line = rows.contiguous().view(1, 1, -1, groups * depth).permute(0, 3, 1, 2)
    result = F.conv2d(line, table.reshape(-1, depth, 1, 1), stride=(2, 1), groups=groups)
    return result[0, :, 0].T.reshape(*rows.shape[:-1], count)
