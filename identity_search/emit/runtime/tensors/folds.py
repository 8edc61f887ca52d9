"""The primitives of folds."""

import functools

import torch
from torch import Tensor

from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.folds import Monoid

detached = torch.Tensor.detach


def library_monoid(direction: int) -> Monoid:
    """The maximum, the product or the minimum, for the direction 1, 0 or -1."""
    if not direction:
        return Monoid(lambda a, b: [a * b], lambda x: x, (1,), 1, lambda x, axes: x.flatten(0, axes[-1]).prod(0))
    join = torch.maximum if direction > 0 else torch.minimum
    reduce, running = (torch.amax, torch.cummax) if direction > 0 else (torch.amin, torch.cummin)
    by_rows = functools.partial(extremes_by_row, "amax" if direction > 0 else "amin")
    return Monoid(lambda a, b: [join(a, b)], lambda x: x, None, 0, reduce, lambda x: running(x, 0)[0], by_rows)


def extremes_by_row(name: str, x: Tensor, rows: Tensor, count: int) -> Tensor:
    """Row r of `count` is the `amax` or `amin` of the x[j] with rows[j] == r, for each batch by itself."""
    rows, x = torch.broadcast_tensors(align_axes(rows, x), x)
    x = x.to(torch.uint8) if x.dtype == torch.bool else x
    # An initial value that ties would take a share of the gradient.
    initial = torch.full(
        (count, *x.shape[1:]), torch.nan if x.is_floating_point() else 0, dtype=x.dtype, device=x.device
    )
    return initial.scatter_reduce(0, rows, x, name, include_self=False)


def maxima_by_row(x: Tensor, rows: Tensor, count: int) -> Tensor:
    return extremes_by_row("amax", x, rows, count)
