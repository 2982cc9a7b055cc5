"""A matrix product for many short rows."""

import torch
import torch.nn.functional as F
from torch import Tensor


def wide_product(rows: Tensor, table: Tensor) -> Tensor:
    """``rows @ table.T`` for ``(..., D)`` rows and an ``(M, D)`` table; or G such, ``(..., G, D)`` and ``(G, M, D)``.

    On a CPU it runs as a 1x1 convolution, whose kernels can be twice as fast. The stride moves nowhere, but without it
    torch would turn the convolution back into its matrix product. cuDNN would round a convolution to TF32 by default.
    """
    if rows.device.type != "cpu" or rows.numel() == 0:
        return torch.einsum("...d,...md->...m", rows, table)
    groups, (count, depth) = table.shape[:-2].numel(), table.shape[-2:]
    line = rows.contiguous().view(1, 1, -1, groups * depth).permute(0, 3, 1, 2)
    result = F.conv2d(line, table.reshape(-1, depth, 1, 1), stride=(2, 1), groups=groups)
    return result[0, :, 0].T.reshape(*rows.shape[:-1], count)
