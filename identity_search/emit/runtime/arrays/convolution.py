"""Convolution and correlation: by slices where an axis is short, and otherwise by FFT or one exact long product."""

import decimal
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.bands import padded
from identity_search.emit.runtime.arrays.conversion import kinds_in
from identity_search.emit.runtime.arrays.keys import is_same_view

SHORT_AXES = 64
"""Up to so many slices take about as long as an FFT, and keep a nan or a huge value out of the other sums."""


def lagged_sums(c: AnyArray, x: AnyArray, *lags: Sequence[int]) -> AnyArray:
    """The sum over j of c[start + outer * i + inner * j] * x[j], on as many leading axes as there are lags.

    A lag is (start, outer, inner, is_cyclic, the number of i). Outside its axes c is zero, unless it is cyclic.
    """
    counts = [lag[4] for lag in lags]
    if not (c.size and x.size and all(counts)):
        return np.zeros((*counts, *np.broadcast_shapes(c.shape[len(lags) :], x.shape[len(lags) :])), x.dtype)
    x = x[tuple(slice(None, None, -lag[2]) for lag in lags)]
    is_short = min(map(math.prod, (counts, x.shape[: len(lags)]))) <= SHORT_AXES
    starts, periods = [], []
    for axis, (start, outer, inner, is_cyclic, count) in enumerate(lags):
        length, terms = c.shape[axis], x.shape[axis]
        start += (terms - 1) * (inner > 0) - (count - 1) * (outer < 0)
        wraps = is_cyclic and not is_short and c.dtype != object and terms <= length == fast_length(length)
        if is_cyclic and not wraps:
            c, start = c.take(np.arange(start - terms + 1, start + count) % length, axis), terms - 1
        starts.append(start)
        periods.append(length if wraps else 0)
    is_short |= not any(periods) and math.prod(c.shape[: len(lags)]) <= SHORT_AXES
    # NumPy's own loop on two vectors of floats stays ahead of an FFT for longer.
    is_short |= not any(periods) and c.ndim == 1 and c.dtype.kind == "f" and min(len(c), len(x)) <= 4 * SHORT_AXES
    if is_short:
        result = sliced_convolution(c, x, starts, counts)
    elif c.dtype == object:
        are_rational = kinds_in(c) | kinds_in(x) <= {int, Fraction}
        result = (rational_convolution if are_rational else sliced_convolution)(c, x, starts, counts)
    else:
        result = fourier_convolution(c, x, starts, counts, periods)
    return result[tuple(slice(None, None, lag[1]) for lag in lags)]


def sliced_convolution(c: AnyArray, x: AnyArray, starts: Sequence[int], counts: Sequence[int]) -> AnyArray:
    """The sum over j of c[start + i - j] * x[j], with a loop over whichever of i, j and the lag has fewest values."""
    rank = len(starts)
    if math.prod(c.shape[:rank]) < math.prod(x.shape[:rank]):
        c, x = x, c
    has_few_rows = math.prod(counts) < math.prod(x.shape[:rank])
    if c.ndim == 1 and c.dtype != object and not has_few_rows:
        first = min(max(starts[0] - len(x) + 1, 0), len(c) - 1)
        whole = np.convolve(c[first : max(starts[0] + counts[0], first + 1)], x)
        return padded(whole, starts[0] - first, starts[0] - first + counts[0])
    result = np.zeros((*counts, *np.broadcast_shapes(c.shape[rank:], x.shape[rank:])), np.result_type(c, x))
    if has_few_rows:
        x, axes = np.flip(x, tuple(range(rank))), "ijklmn"[:rank]
        for i in np.ndindex(*counts):
            shifts = [start + at - terms + 1 for start, at, terms in zip(starts, i, x.shape)]
            of_x, of_c = overlap(x.shape, c.shape, shifts)
            if c.ndim == 1:
                result[i] = c[of_c] @ x[of_x]
            elif x[of_x].size:
                result[i] = np.einsum(f"{axes}...,{axes}...->...", c[of_c], x[of_x])
    else:
        for j in np.ndindex(x.shape[:rank]):
            rows, of_c = overlap(counts, c.shape, [start - at for start, at in zip(starts, j)])
            result[rows] += c[of_c] * x[j]
    return result


def overlap(first: Sequence[int], second: Sequence[int], shifts: Sequence[int]) -> list[tuple[slice, ...]]:
    """The places p of one shape for which p + shift is in another, and those places of the other."""
    lows = [max(0, -shift) for shift in shifts]
    highs = [max(low, min(one, two - shift)) for low, one, two, shift in zip(lows, first, second, shifts)]
    moved = [slice(low + shift, high + shift) for low, high, shift in zip(lows, highs, shifts)]
    return [tuple(map(slice, lows, highs)), tuple(moved)]


def rational_convolution(c: AnyArray, x: AnyArray, starts: Sequence[int], counts: Sequence[int]) -> AnyArray:
    """The same sum, exactly: each array is written as the digits of one long number (Kronecker substitution)."""
    rank = len(starts)
    whole = [a + b - 1 for a, b in zip(c.shape[:rank], x.shape)]
    result = np.zeros((*counts, *np.broadcast_shapes(c.shape[rank:], x.shape[rank:])), object)
    rows, inside = overlap(counts, whole, starts)
    for batch in np.ndindex(result.shape[rank:]):
        lanes = [np.broadcast_to(y, y.shape[:rank] + result.shape[rank:])[(..., *batch)] for y in (c, x)]
        flat = [np.pad(y, [(0, total - own) for total, own in zip(whole, y.shape)]).ravel() for y in lanes]
        result[rows + batch] = np.array(polynomial_product(flat[0], flat[1]), object).reshape(whole)[inside]
    return result


def polynomial_product(a: AnyArray, b: AnyArray) -> list[int | Fraction]:
    """The first len(a) coefficients. `decimal` multiplies long numbers in n log n, which `int` does not."""
    scales = [math.lcm(*(int(v.denominator) for v in y)) for y in (a, b)]
    wholes = [[int(v.numerator) * (scale // int(v.denominator)) for v in y] for y, scale in zip((a, b), scales)]
    bound = max(map(abs, wholes[0])) * max(map(abs, wholes[1])) * len(a)
    if not bound:
        return [0] * len(a)
    width = len(str(decimal.Decimal(bound))) + 1

    def packed(values: list[int]) -> decimal.Decimal:
        return decimal.Decimal("".join(str(decimal.Decimal(max(v, 0))).zfill(width) for v in reversed(values)))

    with decimal.localcontext(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX):
        first, second = (packed(y) - packed([-v for v in y]) for y in wholes)
        digits = str(first * second + packed([bound] * 2 * len(a))).zfill(width * len(a))  # no place is then negative
    places = (int(decimal.Decimal(digits[-width * (at + 1) : -width * at or None])) - bound for at in range(len(a)))
    return list(places) if scales == [1, 1] else [Fraction(v, scales[0] * scales[1]) for v in places]


def fourier_convolution(
    c: AnyArray, x: AnyArray, starts: Sequence[int], counts: Sequence[int], periods: Sequence[int]
) -> AnyArray:
    """The same sum, on axes just so long that what wraps round misses the rows asked for, or on those with a period."""
    axes = tuple(range(len(starts)))
    needed = [max(s + n, a + b - 1 - s, a, b) for s, n, a, b in zip(starts, counts, c.shape, x.shape)]
    sizes = [period or fast_length(least) for period, least in zip(periods, needed)]
    is_real = c.dtype.kind == x.dtype.kind == "f"
    forward, backward = (np.fft.rfftn, np.fft.irfftn) if is_real else (np.fft.fftn, np.fft.ifftn)
    spectrum = forward(c, sizes, axes)
    is_mirrored = is_real and is_same_view(c, np.flip(x, axes))
    if is_mirrored:
        spectrum *= spectrum.conj()
    else:
        spectrum = spectrum * (spectrum if is_same_view(c, x) else forward(x, sizes, axes))
    result = backward(spectrum, sizes, axes)
    for axis, (start, count, size) in enumerate(zip(starts, counts, sizes)):
        first = start - (x.shape[axis] - 1) * is_mirrored
        if first >= 0 and first + count <= size:
            result = result[(slice(None),) * axis + (slice(first, first + count),)]
        else:
            result = result.take(np.arange(first, first + count) % size, axis)
    return np.rint(result) if holds_integers(c) and holds_integers(x) else result  # a count may yet be compared with 0


def holds_integers(x: AnyArray) -> bool:
    """Whether all its floats are whole numbers. The first row settles that for most data."""
    return all(np.array_equal(part, np.rint(part)) for part in (x[:1], x))


def fast_length(least: int) -> int:
    """The first length from `least` on with no prime factor above 5."""
    odd = (3**threes * 5**fives for threes in range(least.bit_length()) for fives in range(least.bit_length() // 2 + 1))
    return int(min(factor << (-(-least // factor) - 1).bit_length() for factor in odd))
