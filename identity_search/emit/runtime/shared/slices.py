"""Convolution term by term, with a loop over slices."""

import itertools
import math
from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.primitives import flip_axes, slice_with_zeros, take_along


def cyclic_range(x: Array, start: int, stop: int, axis: int) -> Array:
    """The entries from `start` to `stop` along an axis, going round past both ends."""
    if start >= 0 and stop <= x.shape[axis]:
        return slice_with_zeros(x, start, stop, axis)
    return take_along(x, xp.arange(start, stop, device=x.device) % x.shape[axis], axis)


def sliced_convolution(c: Array, x: Array, starts: Sequence[int], counts: Sequence[int]) -> Array:
    """The sum over j of c[start + i - j] * x[j], with a loop over whichever of i, j and the lag has fewest values."""
    rank = len(starts)
    if math.prod(c.shape[:rank]) < math.prod(x.shape[:rank]):
        c, x = x, c
    if math.prod(counts) >= math.prod(x.shape[:rank]):
        return convolution_by_terms(c, x, starts, counts)
    x, rows = flip_axes(x, [-1] * rank), []
    for i in itertools.product(*map(range, counts)):
        shifts = [start + at - terms + 1 for start, at, terms in zip(starts, i, x.shape)]
        of_x, of_c = overlap(x.shape, c.shape, shifts)
        rows.append(sum_of_products(c[of_c], x[of_x], rank))
    return xp.concatenate(rows).reshape(*counts, *rows[0].shape[1:])


def overlap(first: Sequence[int], second: Sequence[int], shifts: Sequence[int]) -> list[tuple[slice, ...]]:
    """The places p of one shape for which p + shift is in another, and those places of the other."""
    places, moved = [], []
    for one, two, shift in zip(first, second, shifts):
        low = max(0, -shift)
        high = max(low, min(one, two - shift))
        places.append(slice(low, high))
        moved.append(slice(low + shift, high + shift))
    return [tuple(places), tuple(moved)]


def sum_of_products(a: Array, b: Array, rank: int) -> Array:
    """Over the first `rank` axes, as one row."""
    return (a * b).sum(tuple(range(rank)))[None]


def convolution_by_terms(c: Array, x: Array, starts: Sequence[int], counts: Sequence[int]) -> Array:
    total: Array = 0
    for j in itertools.product(*map(range, x.shape[: len(starts)])):
        term = c * x[j]
        for axis, (start, at, count) in enumerate(zip(starts, j, counts)):
            term = slice_with_zeros(term, start - at, start - at + count, axis)
        total = total + term
    return total
