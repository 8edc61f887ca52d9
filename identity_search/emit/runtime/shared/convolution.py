"""Convolution and correlation: by slices where an axis is short, and otherwise by FFT."""

import itertools
import math
from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_complex, is_float, promote_factors, round_like_factors
from identity_search.emit.runtime.arrays.keys import is_same_view
from identity_search.emit.runtime.arrays.primitives import flip_axes, slice_with_zeros, take_along

SHORT_AXES = 64
"""Up to so many slices take about as long as an FFT, and keep a nan or a huge value out of the other sums."""


def lagged_sums(c: Array, x: Array, *lags: Sequence[int]) -> Array:
    """The sum over j of c[start + outer * i + inner * j] * x[j], on as many leading axes as there are lags.

    A lag is (start, outer, inner, is_cyclic, the number of i). Outside its axes c is zero, unless it is cyclic.
    """
    rank, counts = len(lags), [lag[4] for lag in lags]
    if 0 in c.shape or 0 in x.shape or 0 in counts:
        shape = (*counts, *xp.broadcast_shapes(c.shape[rank:], x.shape[rank:]))
        return xp.zeros(shape, dtype=x.dtype, device=x.device)
    c, x = promote_factors(c, flip_axes(x, [-lag[2] for lag in lags]))
    is_short = math.prod(counts) <= SHORT_AXES or math.prod(x.shape[:rank]) <= SHORT_AXES
    starts, periods = [], []
    for axis, (start, outer, inner, is_cyclic, count) in enumerate(lags):
        length, terms = c.shape[axis], x.shape[axis]
        start += (terms - 1 if inner > 0 else 0) - (count - 1 if outer < 0 else 0)
        wraps = is_cyclic and not is_short and is_float(c) and terms <= length and length == fast_length(length)
        if is_cyclic and not wraps:
            c, start = cyclic_range(c, start - terms + 1, start + count, axis), terms - 1
        starts.append(start % length if wraps else start)
        periods.append(length if wraps else 0)
    if is_short or (not any(periods) and math.prod(c.shape[:rank]) <= SHORT_AXES):
        result = sliced_convolution(c, x, starts, counts)
    else:
        result = long_convolution(c, x, starts, counts, periods)
    return flip_axes(result, [lag[1] for lag in lags])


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


def fourier_convolution(
    c: Array, x: Array, starts: Sequence[int], counts: Sequence[int], periods: Sequence[int], is_mirrored: bool = False
) -> Array:
    """The same sum, on axes just so long that what wraps round misses the rows asked for, or on those with a period.

    If `is_mirrored`, x is real and is c backwards, so that one transform serves both.
    """
    axes, fft = tuple(range(len(starts))), xp.fft
    needed = [max(s + n, a + b - 1 - max(s, 0), a, b) for s, n, a, b in zip(starts, counts, c.shape, x.shape)]
    sizes = [period or fast_length(least) for period, least in zip(periods, needed)]
    forward, backward = (fft.fftn, fft.ifftn) if is_complex(c) or is_complex(x) else (fft.rfftn, fft.irfftn)
    spectrum = forward(c, sizes, axes)
    if is_mirrored:
        spectrum *= spectrum.conj()
    else:
        spectrum = spectrum * (spectrum if is_same_view(c, x) else forward(x, sizes, axes))
    result = backward(spectrum, sizes, axes)
    del spectrum
    for axis, (start, count) in enumerate(zip(starts, counts)):
        first = max(start, 0) - (x.shape[axis] - 1 if is_mirrored else 0)
        empty = min(max(-start, 0), count)  # so many rows have no term
        result = slice_with_zeros(cyclic_range(result, first, first + count - empty, axis), -empty, count - empty, axis)
    return round_like_factors(result, c, x)


long_convolution = fourier_convolution


def fast_length(least: int) -> int:
    """A power of 2, or three quarters of one, that is at least this."""
    size = 4
    while size < least:
        size *= 2
    return size // 4 * 3 if size // 4 * 3 >= least else size
