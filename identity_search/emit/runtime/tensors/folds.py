"""The primitives of maxima."""

import torch
from torch import Tensor

from identity_search.emit.runtime.shared import align_axes


def running_maxima(x: Tensor) -> Tensor:
    return x.cummax(0).values


def maxima_by_row(x: Tensor, rows: Tensor, count: int) -> Tensor:
    """Row r of `count` is the maximum of the x[j] with rows[j] == r, or 0, for each batch by itself."""
    rows, x = torch.broadcast_tensors(align_axes(rows, x), x)
    lowest = x.new_zeros((count, *x.shape[1:])).scatter(0, rows, torch.full_like(x, -torch.inf))
    return lowest.scatter_reduce(0, rows, x, "amax")  # an initial value that ties would take a share of the gradient
