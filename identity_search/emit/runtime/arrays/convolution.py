"""The parts of a convolution that NumPy does faster in a way of its own, or exactly."""

import decimal
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.conversion import kinds_in
from identity_search.emit.runtime.arrays.keys import is_same_view
from identity_search.emit.runtime.arrays.primitives import flip_axes, slice_with_zeros
from identity_search.emit.runtime.shared.convolution import SHORT_AXES
from identity_search.emit.runtime.shared.fourier import fourier_convolution
from identity_search.emit.runtime.shared.slices import overlap, sliced_convolution


def sum_of_products(a: AnyArray, b: AnyArray, rank: int) -> AnyArray:
    """Over the first `rank` axes, as one row, and with no array of the products."""
    if a.ndim == 1:
        return a[None] @ b
    axes = list(range(1, rank + 1))
    return np.einsum(a[None], [0, *axes, ...], b, [*axes, ...], [0, ...]) if a.size else (a * b)[None].sum(tuple(axes))


def convolution_by_terms(c: AnyArray, x: AnyArray, starts: Sequence[int], counts: Sequence[int]) -> AnyArray:
    """With a loop over j that adds in place, or with NumPy's own on two vectors."""
    if c.ndim == 1 and c.dtype != object:
        first = min(max(starts[0] - len(x) + 1, 0), len(c) - 1)
        full = np.convolve(c[first : max(starts[0] + counts[0], first + 1)], x)
        return slice_with_zeros(full, starts[0] - first, starts[0] - first + counts[0])
    rank = len(starts)
    result = np.zeros((*counts, *np.broadcast_shapes(c.shape[rank:], x.shape[rank:])), np.result_type(c, x))
    for j in np.ndindex(x.shape[:rank]):
        rows, of_c = overlap(counts, c.shape, [start - at for start, at in zip(starts, j)])
        result[rows] += c[of_c] * x[j]
    return result


def long_convolution(
    c: AnyArray, x: AnyArray, starts: Sequence[int], counts: Sequence[int], periods: Sequence[int]
) -> AnyArray:
    """By FFT, except for exact numbers, and for two vectors on which NumPy's own loop is still ahead."""
    if c.dtype == object:
        are_rational = kinds_in(c) | kinds_in(x) <= {int, Fraction}
        return (rational_convolution if are_rational else sliced_convolution)(c, x, starts, counts)
    if not any(periods) and c.ndim == 1 and c.dtype.kind == "f" and min(len(c), len(x)) <= 4 * SHORT_AXES:
        return sliced_convolution(c, x, starts, counts)
    is_mirrored = c.dtype.kind == "f" and is_same_view(c, flip_axes(x, [-1] * len(starts)))
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows in the transform is summed again
        return fourier_convolution(c, x, starts, counts, periods, is_mirrored)


def rational_convolution(c: AnyArray, x: AnyArray, starts: Sequence[int], counts: Sequence[int]) -> AnyArray:
    """The same sum, exactly: each array is written as the digits of one long number (Kronecker substitution)."""
    rank = len(starts)
    full = [a + b - 1 for a, b in zip(c.shape[:rank], x.shape)]
    result = np.zeros((*counts, *np.broadcast_shapes(c.shape[rank:], x.shape[rank:])), object)
    rows, inside = overlap(counts, full, starts)
    for batch in np.ndindex(result.shape[rank:]):
        lanes = [np.broadcast_to(y, y.shape[:rank] + result.shape[rank:])[(..., *batch)] for y in (c, x)]
        flat = [np.pad(y, [(0, total - own) for total, own in zip(full, y.shape)]).ravel() for y in lanes]
        result[rows + batch] = np.array(polynomial_product(flat[0], flat[1]), object).reshape(full)[inside]
    return result


def polynomial_product(a: AnyArray, b: AnyArray) -> list[int | Fraction]:
    """The first len(a) coefficients. `decimal` multiplies long numbers in n log n, which `int` does not."""
    scales = [math.lcm(*(int(v.denominator) for v in y)) for y in (a, b)]
    integers = [[int(v.numerator) * (scale // int(v.denominator)) for v in y] for y, scale in zip((a, b), scales)]
    bound = max(map(abs, integers[0])) * max(map(abs, integers[1])) * len(a)
    if not bound:
        return [0] * len(a)
    width = len(str(decimal.Decimal(bound))) + 1

    def pack_digits(values: list[int]) -> decimal.Decimal:
        return decimal.Decimal("".join(str(decimal.Decimal(max(v, 0))).zfill(width) for v in reversed(values)))

    with decimal.localcontext(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX):
        first, second = (pack_digits(y) - pack_digits([-v for v in y]) for y in integers)
        offset = pack_digits([bound] * 2 * len(a))  # so that no coefficient is negative
        digits = str(first * second + offset).zfill(width * len(a))
    places = (int(decimal.Decimal(digits[-width * (at + 1) : -width * at or None])) - bound for at in range(len(a)))
    return list(places) if scales == [1, 1] else [Fraction(v, scales[0] * scales[1]) for v in places]


def fast_length(least: int) -> int:
    """The first length from `least` on with no prime factor above 5, which pads less than powers of 2 do."""
    odd = (3**threes * 5**fives for threes in range(least.bit_length()) for fives in range(least.bit_length() // 2 + 1))
    return int(min(factor << (-(-least // factor) - 1).bit_length() for factor in odd))
