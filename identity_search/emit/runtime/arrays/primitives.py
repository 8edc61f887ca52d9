"""Making arrays and moving their rows: the primitives that the shared algorithms are written in."""

import math
from collections.abc import Sequence

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.shared import align_axes

ADDED_AT_ONCE = 2**15
"""Entries. Their places and their wider copies then stay in the cache."""

move_axis = np.moveaxis


def reverse_rows(x: AnyArray) -> AnyArray:
    return x[::-1]


def flip_axes(x: AnyArray, steps: Sequence[int]) -> AnyArray:
    """Reversed along each leading axis whose step is -1."""
    return x[tuple([slice(None, None, step) for step in steps])]


def slice_with_zeros(x: AnyArray, start: int, stop: int, axis: int = 0) -> AnyArray:
    """`x[start:stop]` along an axis, with zeros beyond both ends."""
    if axis:
        return slice_with_zeros(x.swapaxes(0, axis), start, stop).swapaxes(0, axis)
    if 0 <= start <= stop <= len(x):
        return x[start:stop]
    result = np.zeros_like(x, shape=(stop - start, *x.shape[1:]))
    inside = x[max(start, 0) : max(stop, 0)]
    result[max(-start, 0) :][: len(inside)] = inside
    return result


def interleave_rows(first: AnyArray, odd: AnyArray, even: AnyArray) -> AnyArray:
    """The first row, then rows 1, 3, 5, ... and rows 2, 4, 6, ..."""
    result = np.empty_like(odd, shape=(1 + len(odd) + len(even), *odd.shape[1:]))
    result[:1], result[1::2], result[2::2] = first, odd, even
    return result


def take_along(x: AnyArray, places: AnyArray, axis: int = 0) -> AnyArray:
    return x.take(places, axis) if axis or x.flags.c_contiguous else x[places]  # `take` would copy x first


def put_at(spare: AnyArray, places: tuple[AnyArray, ...], values: AnyArray) -> AnyArray:
    """An array that is not needed again, with these values at these places."""
    spare[places] = values
    return spare


def repeat_places(counts: AnyArray) -> AnyArray:
    """[2, 0, 1] gives [0, 0, 2]."""
    return np.repeat(np.arange(len(counts)), counts)


def rows_at(x: AnyArray, places: AnyArray) -> AnyArray:
    """`x[places]` along the first axis, for each batch by itself. A slice or None stands for a run of rows, or all."""
    if not isinstance(places, np.ndarray):
        return x if places is None else x[places]
    if places.size == len(places) and places.size:
        return x.take(places.ravel(), axis=0) if x.flags.c_contiguous else x[places.ravel()]
    batch, extra = places.shape[1:], x.shape[places.ndim :]
    if x.flags.c_contiguous and places.flags.c_contiguous and x.shape[1:] == batch + extra:
        cells = x.reshape(len(x) * math.prod(batch), *extra)
        return cells.take(flat_places(places, batch), axis=0).reshape(places.shape + extra)
    return np.take_along_axis(x.T, align_axes(places, x).T, axis=-1).T  # one batch after the other, for the cache


def rows_back(x: AnyArray, order: AnyArray) -> AnyArray:
    """Undo `rows_at(x, order)`."""
    if order is None:
        return x
    if order.ndim == 1:
        result = np.empty(x.shape, x.dtype)
        result[order] = x
    else:
        result = np.empty(np.broadcast_shapes(x.shape, align_axes(order, x).shape), x.dtype, order="F")
        np.put_along_axis(result.T, align_axes(order, x).T, x.T, axis=-1)
    return result


def flat_places(rows: AnyArray, rest: tuple[int, ...]) -> AnyArray:
    """The places of these rows in a flattened array whose further axes are `rest`."""
    return (rows * math.prod(rest) + np.arange(math.prod(rest)).reshape(rest) if rest else rows).ravel()


def counts_by_row(rows: AnyArray, count: int) -> AnyArray:
    """How often each of `count` rows is named, for each batch by itself."""
    rest = rows.shape[1:]
    return np.bincount(flat_places(rows, rest), minlength=count * math.prod(rest)).reshape(count, *rest)


def sums_by_row(x: AnyArray, rows: AnyArray, count: int) -> AnyArray:
    """Row r of `count` is the sum of the x[j] with rows[j] == r, for each batch by itself."""
    rows = align_axes(rows, x)
    if x.shape != rows.shape:
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, rows.shape))
    totals = np.zeros((count, *x.shape[1:]), np.result_type(x, np.float64))  # float32 would stop growing in a long sum
    step = 1 + ADDED_AT_ONCE // max(math.prod(x.shape[1:]), 1)
    for start in range(0, len(x), step):
        terms = x[start : start + step].astype(totals.dtype, copy=False)
        np.add.at(totals.ravel(), flat_places(rows[start : start + step], x.shape[1:]), terms.ravel())
    return totals.astype(x.dtype, copy=False)


def add_lower_product(sums: AnyArray, scores: AnyArray, v: AnyArray) -> AnyArray:
    """`sums + tril(scores) @ v`, written over `sums` and `scores`."""
    at = np.arange(scores.shape[-1])
    np.copyto(scores, 0, where=at[:, None] < at)
    if v.dtype.kind in "fc" and not np.isfinite(v).all():  # the zeros of the mask would carry a nan to earlier rows
        sums = sums + np.cumsum(0 * v, -2)
        v = np.where(np.isfinite(v), v, 0)
    sums += scores @ v
    return sums
