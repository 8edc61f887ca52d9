"""Power series that are cut off at a degree. Row j holds the coefficient of tʲ, or j! times it, which is a moment."""

import math
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, scalar_array
from identity_search.emit.runtime.arrays.primitives import slice_with_zeros


def series_of_subsets(x: Array, axes: int, degree: int, one: Any) -> Array:
    return product_of_series(power_table(in_one_axis(x, axes), min(degree, 1), one), degree, None, one)


def series_of_multisets(x: Array, axes: int, degree: int, one: Any) -> Array:
    return product_of_series(power_table(in_one_axis(x, axes), degree, one), degree, None, one)


def series_of_moments(x: Array, axes: int, degree: int, one: Any, is_bound: int, shift: Any, *law: Any) -> Array:
    """Of shift + Σ x[i]·v[i]. Each v[i] is taken from its mean, so that no terms cancel if its law is symmetric."""
    x, binomials = in_one_axis(x, axes), binomial_table(degree, one)
    mean = sum((chance * value for chance, value in zip(law[::2], law[1::2])), x[:0].real.sum(0))
    central: Array = sum(chance * power_table(value - mean, degree, one) for chance, value in zip(law[::2], law[1::2]))
    tables = [central[:, None] * power_table(x, degree, one), power_table(shift + mean * x.sum(0), degree, one)]
    factors, of_mean = map(abs, tables) if is_bound and is_float(one) else tables
    return multiply_series(of_mean, product_of_series(factors, degree, binomials, one), degree, binomials)


def series_of_cumulants(a: Array, axes: int, degree: int, one: Any, is_bound: int) -> Array:
    """The moment r is Σ_j a[j]·(r − 1)!/(r − j)! times the moment r − j. `earlier` holds those products."""
    a = abs(a) if is_bound and is_float(a) else a
    moments = [xp.ones_like(a[:1]) * one]
    earlier = a[:0]
    for order in range(1, degree + 1):
        earlier = xp.concatenate([moments[-1], (order - 1) * earlier])
        moments.append((a[1 : order + 1] * earlier).sum(0, keepdims=True))
    return xp.concatenate(moments)


def last_coefficient(series: Array) -> Array:
    """As a row. An overflow becomes nan, so that the filter meets it even in a divisor."""
    return series[-1:] + 0 * series[-1:]


def in_one_axis(x: Array, axes: int) -> Array:
    return x.reshape(math.prod(x.shape[:axes]), *x.shape[axes:]) if axes else scalar_array(x)[None]


def power_table(x: Any, degree: int, one: Any) -> Array:
    """Row j is xʲ."""
    row = scalar_array(x)[None]
    rows = [xp.ones_like(row) * one]
    for _ in range(degree):
        rows.append(rows[-1] * row)
    return xp.concatenate(rows)


def binomial_table(degree: int, one: Any) -> list[Array]:
    """Entry r of row j is the number of ways to choose j of j + r."""
    rows = [power_table(one, degree, one)]
    for _ in range(degree):
        rows.append(rows[-1][:-1].cumsum(0))
    return rows


def product_of_series(factors: Array, degree: int, binomials: Any, one: Any) -> Array:
    """Of all columns. By pairs, so that each coefficient goes through few roundings, and few passes are made."""
    total = factors[:1, :0].sum(1) + one
    while count := factors.shape[1]:
        if count % 2:
            total = multiply_series(total, factors[:, -1], degree, binomials)
        half = count // 2
        factors = multiply_series(factors[:, :half], factors[:, half : 2 * half], degree if half else 0, binomials)
    return slice_with_zeros(total, 0, degree + 1)


def multiply_series(a: Array, b: Array, degree: int, binomials: Any) -> Array:
    """With `binomials`, the rows are moments."""
    length = min(len(a) + len(b) - 1, degree + 1)
    total = slice_with_zeros(a[:1] * b[:length], 0, length)
    for j in range(1, min(len(a), length)):
        terms = a[j : j + 1] * b[: length - j]
        if binomials:
            terms = terms * binomials[j][: len(terms)].reshape(-1, *[1] * (terms.ndim - 1))
        total[j : j + len(terms)] += terms
    return total
