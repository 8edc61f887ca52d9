"""The primitives of maxima."""

import torch
from torch import Tensor

from identity_search.emit.runtime.shared import align_axes


def prefix_maxima(x: Tensor) -> Tensor:
    """Row p is the maximum of the first p rows: [2, 1, 3] gives [0, 2, 2, 3]."""
    return torch.cat([x.new_zeros((1, *x.shape[1:])), x.cummax(0).values])


def maxima_by_row(x: Tensor, rows: Tensor, count: int) -> Tensor:
    """Row r of `count` is the maximum of the x[j] with rows[j] == r, or 0, for each batch by itself."""
    rows, x = torch.broadcast_tensors(align_axes(rows, x), x)
    lowest = x.new_zeros((count, *x.shape[1:])).scatter(0, rows, torch.full_like(x, -torch.inf))
    return lowest.scatter_reduce(0, rows, x, "amax")  # an initial value that ties would take a share of the gradient
