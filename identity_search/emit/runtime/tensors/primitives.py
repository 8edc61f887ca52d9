"""Making tensors and moving their rows: the primitives that the shared algorithms are written in."""

from collections.abc import Sequence

import torch
from torch import Tensor

from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.tensors.arithmetic import in_double
from identity_search.emit.runtime.tensors.floats import are_hidden, holds_anywhere

move_axis = torch.movedim  # `vmap` does not know the name `moveaxis`
put_at = torch.index_put
repeat_places = torch.repeat_interleave


def reverse_rows(x: Tensor) -> Tensor:
    return x.flip(0)


def flip_axes(x: Tensor, steps: Sequence[int]) -> Tensor:
    return x.flip([axis for axis, step in enumerate(steps) if step < 0])


def slice_with_zeros(x: Tensor, start: int, stop: int, axis: int = 0) -> Tensor:
    """`x[start:stop]` along an axis, with zeros beyond both ends."""
    shape, axis = list(x.shape), axis % x.ndim
    length = shape[axis]
    parts = [x if start <= 0 and stop >= length else x[(*[slice(None)] * axis, slice(max(start, 0), max(stop, 0)))]]
    if start < 0:
        shape[axis] = min(stop, 0) - start
        parts = [x.new_zeros(shape), *parts]
    if stop > length:
        shape[axis] = stop - max(start, length)
        parts = [*parts, x.new_zeros(shape)]
    return torch.cat(parts, axis) if len(parts) > 1 else parts[0]


def interleave_rows(first: Tensor, odd: Tensor, even: Tensor) -> Tensor:
    """The first row, then rows 1, 3, 5, ... and rows 2, 4, 6, ..."""
    pairs = torch.stack([odd, slice_with_zeros(even, 0, len(odd))], 1).flatten(0, 1)
    return torch.cat([first.expand(1, *odd.shape[1:]), pairs[: len(odd) + len(even)]])


def take_along(x: Tensor, places: Tensor, axis: int = 0) -> Tensor:
    taken = x.index_select(axis, places.flatten())
    return taken if places.ndim == 1 else taken.reshape(*x.shape[:axis], *places.shape, *x.shape[axis + 1 :])


def rows_at(x: Tensor, places: Tensor | None) -> Tensor:
    """`x[places]` along the first axis, for each batch by itself. None stands for all rows."""
    if places is None:
        return x
    if places.ndim == 1:
        return x.index_select(0, places)
    places = align_axes(places, x)
    rest = torch.broadcast_shapes(x.shape[1:], places.shape[1:])
    return x.expand(len(x), *rest).gather(0, places.expand(len(places), *rest))


def rows_back(x: Tensor, order: Tensor | None) -> Tensor:
    """Undo `rows_at(x, order)`."""
    if order is None:
        return x
    places, x = torch.broadcast_tensors(align_axes(order, x), x)
    return x.scatter(0, places, x)


def counts_by_row(rows: Tensor, count: int) -> Tensor:
    return sums_by_row(torch.ones_like(rows), rows, count)


def sums_by_row(x: Tensor, rows: Tensor, count: int) -> Tensor:
    """Row r of `count` is the sum of the x[j] with rows[j] == r, for each batch by itself."""
    places, x = torch.broadcast_tensors(align_axes(rows, x), x)
    terms = in_double(x) if x.is_floating_point() else x  # float32 would stop growing in a long sum
    zeros = terms.new_zeros((count, *x.shape[1:]))
    adds_whole_rows = rows.ndim == 1 and x.ndim > 1  # which takes half the time
    return (zeros.index_add(0, rows, terms) if adds_whole_rows else zeros.scatter_add(0, places, terms)).to(x.dtype)


def add_lower_product(sums: Tensor, scores: Tensor, v: Tensor) -> Tensor:
    """`sums + tril(scores) @ v`. The zeros of the mask would carry a nan in v to earlier rows, so it is added apart."""
    if not (are_hidden(v) or holds_anywhere(~v.detach().sum().isfinite())):
        return sums + scores.tril() @ v
    nans = (0 * v.detach()).cumsum(-2)
    return sums + nans + scores.tril() @ v.where(nans == 0, 0)
