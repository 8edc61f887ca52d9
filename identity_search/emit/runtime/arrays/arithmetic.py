"""Arithmetic that keeps floats in their type and exact numbers exact."""

import math
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray

is_complex = np.iscomplexobj


def is_float(x: AnyArray) -> bool:
    return isinstance(x, np.ndarray | np.generic | float | complex) and np.asarray(x).dtype.kind in "fc"


def promote_factors(*factors: AnyArray) -> tuple[AnyArray, ...]:
    """Ready to be multiplied. NumPy's products convert their operands by themselves."""
    return factors


def in_double(x: AnyArray) -> AnyArray:
    """In floats of 64 bits or more."""
    return x.astype(np.promote_types(x.dtype, np.float64), copy=False)


def column_magnitudes(x: AnyArray) -> AnyArray:
    """`abs(x)`, stored column by column. NumPy is slow to reduce the first axis of short rows."""
    return np.abs(x, order="F")


def to_numbers(integers: AnyArray, one: Any) -> AnyArray:
    """Positions, counts or conditions, in the type of `one`."""
    integers = np.asarray(integers)
    if isinstance(one, np.floating):
        return integers.astype(one.dtype)[()]
    return integers.astype(np.int64, copy=False).astype(object)[()]


def identity_matrix(size: int, one: Any) -> AnyArray:
    return np.eye(size, dtype=one.dtype if isinstance(one, np.floating) else object)


def narrow_integers(integers: AnyArray) -> AnyArray:
    """In 16 bits if they fit, so that comparing all pairs is several times quicker."""
    return integers.astype(np.int16) if np.abs(integers).max(initial=0) < 2**15 else integers


def scalar_array(x: Any) -> AnyArray:
    """`np.asarray`, which by itself would turn a bare Python integer into int64."""
    return np.asarray(x, object if isinstance(x, int) else None)


def repeat_to(x: AnyArray, shape: tuple[int, ...]) -> AnyArray:
    return np.full(shape, scalar_array(x))


def times_weight(value: AnyArray, weight: Fraction | int) -> AnyArray:
    """Multiply by an exact weight, which may itself be beyond the range of floats."""
    if np.asarray(value).dtype.kind not in "fc":
        return value * weight
    shift = weight.numerator.bit_length() - weight.denominator.bit_length()
    if abs(shift) < 60:
        return value * float(weight)
    with np.errstate(over="ignore", invalid="ignore"):
        result = value * float(weight / Fraction(2) ** shift)
        for left in range(min(abs(shift), 33000), 0, -60):  # in steps that every type can hold
            result = result * (2.0 if shift > 0 else 0.5) ** min(left, 60)
    if np.isfinite(value).all() and not np.isfinite(result).all():
        raise OverflowError(
            f"a weight of about 2**{shift} takes the result beyond the range of floats. Write the formula with "
            "mean in place of sum to get the normalised value, or pass integers or Fractions to get the exact one"
        )
    return result


def divisor(x: AnyArray) -> AnyArray:
    """Ready to divide by: integers as fractions, and an exact zero as nan, which a `where` may yet discard."""
    if is_float(x):
        return x

    def prepare(v: Any) -> Any:
        if isinstance(v, int | Fraction):
            return Fraction(v) or math.nan
        return np.float64(v) if isinstance(v, float) else v  # Python's own 0.0 would raise

    return np.frompyfunc(prepare, 1, 1)(x)


def power_by_squaring(x: AnyArray, exponent: int) -> AnyArray:
    """By squaring. Beyond squares, NumPy's own powers are about 50 times slower."""
    if x.dtype == object:
        return x**exponent
    result = x * x
    for place, digit in enumerate(f"{exponent:b}"[1:]):
        if place:
            result *= result
        if digit == "1":
            result *= x
    return result


def integer_power(base: AnyArray, exponent: AnyArray) -> AnyArray:
    if is_float(base):
        return base ** np.asarray(exponent, np.asarray(base).real.dtype)
    return np.frompyfunc(lambda v, times: (divisor(v) if times < 0 else v) ** times, 2, 1)(base, exponent)


def factorials(integers: AnyArray, one: Any) -> AnyArray:
    integers = np.maximum(integers, 0)
    if isinstance(one, np.floating):
        integers = np.minimum(integers, 2000)  # no float holds more
    factors = np.maximum(np.arange(np.max(integers, initial=0) + 1), 1)
    return to_numbers(factors, one).cumprod()[integers]


def real_part(x: AnyArray) -> AnyArray:
    return x.real if is_float(x) else np.frompyfunc(lambda entry: entry.real, 1, 1)(x)


def imaginary_part(x: AnyArray) -> AnyArray:
    return x.imag if is_float(x) else np.frompyfunc(lambda entry: entry.imag, 1, 1)(x)


def scale_exponents(b: AnyArray) -> AnyArray:
    """What to take out of exp(b): the real part, and the least float in place of minus infinity."""
    return np.maximum(b.real, np.finfo(b.dtype).min) if is_float(b) else real_part(b)


def round_like_factors(result: AnyArray, *factors: AnyArray) -> AnyArray:
    """Sums of products of integers are integers, which matters where a count is compared with 0."""
    parts = [part for x in factors for part in (x[:1], x)]  # the first row settles it for most data
    return np.rint(result) if all(np.array_equal(part, np.rint(part)) for part in parts) else result


def keep_where(condition: AnyArray, x: AnyArray, otherwise: Literal[0, 1]) -> AnyArray:
    """`np.where`. Clearing the bits of floats takes no branches, and is 3 times as fast on an irregular condition."""
    if x.dtype.kind != "f" or x.itemsize > 8:
        return np.where(condition, x, otherwise)
    result = (x.view(f"i{x.itemsize}") * condition).view(x.dtype)
    if otherwise:
        result += np.logical_not(condition)
    return result


def choose_where(condition: AnyArray, holds: AnyArray, fails: AnyArray) -> AnyArray:
    """`np.where` between two scalars, which may be bare Python integers."""
    if not any(is_float(x) and (type(x) is not float or x == x) for x in (holds, fails)):  # `divisor` makes a bare nan
        holds, fails = np.asarray(holds, object), np.asarray(fails, object)
    return np.where(condition, holds, fails)[()]


def in_place(function: Any, spare: AnyArray) -> AnyArray:
    """A function of entries, written over an array that is not needed again."""
    return function(spare, out=spare) if is_float(spare) else function(spare)


def short_axis_first(x: AnyArray) -> AnyArray:
    """The same array, stored with its last axis first if that is short. NumPy is slow in short inner loops."""
    return np.moveaxis(np.moveaxis(x, -1, 0).copy(), 0, -1) if x.shape[-1] < 12 else x


def sum_over(x: AnyArray, axes: int | tuple[int, ...]) -> AnyArray:
    """`x.sum(axes)`, which is slow where the last axis is short. A product with ones is not."""
    if x.dtype.kind in "fc" and isinstance(axes, int) and axes >= x.ndim - 2:
        ones = np.ones(x.shape[axes], x.dtype)
        return x @ ones if axes == x.ndim - 1 else ones @ x
    return x.sum(axes)


def tensor_product(a: AnyArray, b: AnyArray, count: int) -> AnyArray:
    """`np.tensordot(a, b, count)`, in the order in which the larger operand is stored, so that it is not copied."""
    if a.size < b.size:
        return tensor_product(b.T, a.T, count).T
    kept, columns = a.ndim - count, b.shape[count:]
    stored = sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis]))
    rows, summed = [axis for axis in stored if axis < kept], [axis for axis in stored if axis >= kept]
    sizes, split = [a.shape[axis] for axis in rows], stored.index(summed[0])
    b = b.transpose(*(axis - kept for axis in summed), *range(count, b.ndim))
    b = b.reshape(math.prod(b.shape[:count]), math.prod(columns))
    if math.prod(sizes[split:]) < 16:  # BLAS is slow on many thin matrices
        split, result = kept, a.transpose(rows + summed).reshape(math.prod(sizes), len(b)) @ b
    else:
        a = a.transpose(rows[:split] + summed + rows[split:])
        result = b.T @ a.reshape(math.prod(sizes[:split]), len(b), math.prod(sizes[split:]))
    axes = [*rows[:split], *range(kept, kept + len(columns)), *rows[split:]]
    return result.reshape(*sizes[:split], *columns, *sizes[split:]).transpose(np.argsort(axes))


def centre_of(x: AnyArray, count: int) -> AnyArray:
    """A value amid the entries of the first `count` axes: the median of a sample.

    Any will do for exact numbers. They get 1 and not 0, so that a comparison on them shows that the centre drops out.
    """
    if x.dtype == object or not x.size:
        return np.ones(x.shape[count:], x.dtype)[()]
    share = round(64 ** (1 / count))  # the median of 64 entries is within about a sixth of the spread
    sample = x[tuple(slice(None, None, 1 + length // share) for length in x.shape[:count])]
    sample = sample.reshape(-1, *x.shape[count:])
    is_finite = np.isfinite(sample)
    if is_finite.all():
        return np.sort(sample, axis=0)[len(sample) // 2]
    sample = np.sort(np.where(is_finite, sample, np.nan), axis=0)
    middle = np.take_along_axis(sample, is_finite.sum(axis=0, keepdims=True) // 2, axis=0)
    return np.nan_to_num(middle)[0]


def cyclic_slice(x: AnyArray, starts: tuple[int, ...], counts: tuple[int, ...]) -> AnyArray:
    """A new array of so many entries along each axis, from these places on and round past the end."""
    if not x.size:
        return np.zeros(counts, x.dtype)
    x = np.roll(x, [-start for start in starts], range(x.ndim))
    for axis, count in enumerate(counts):
        if count > x.shape[axis]:
            x = np.concatenate([x] * -(-count // x.shape[axis]), axis)
    return x if x.shape == counts else x[tuple(map(slice, counts))]  # an operator reuses no view
