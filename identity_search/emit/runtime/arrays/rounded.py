"""Python's arithmetic on floats, which stays exact on exact numbers."""

from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import divisor, is_float
from identity_search.emit.runtime.shared.rounded import step_to_turn


def as_literal(top: int, bottom: int, one: Any) -> Any:
    """One of Python's own floats takes the precision of the array that it meets."""
    return top / bottom if isinstance(one, np.floating) else Fraction(top, bottom)


def round_beside(number: Any, arrays: list[Any]) -> Any:
    """One of Python's floats is rounded like the float32 arrays that it is compared with."""
    is_weak = type(number) is float and all(getattr(x, "dtype", None) == np.float32 for x in arrays)
    return np.float32(number) if is_weak else number


def float_bits(given: Any) -> int:
    """The precision that it gives a float32 beside it. It is 0 for what adapts: Python's numbers and short integers."""
    if type(given) in (bool, int, float, complex):
        return 0
    dtype = getattr(given, "dtype", None)
    if not isinstance(dtype, np.dtype) or np.promote_types(dtype, np.complex64) != np.complex64:
        return 64
    return 32 * (dtype.kind in "fc")


def in_precision(x: Any, *bits: int) -> Any:
    """Real floats in the widest of these precisions."""
    if getattr(x, "dtype", None) != (np.float64 if max(bits) == 32 else np.float32) or not max(bits):
        return x
    return x.astype(f"float{max(bits)}")


def as_wide_as(x: Any, one: Any) -> Any:
    return in_precision(x, 64) if getattr(one, "itemsize", 0) >= 8 else x


def float_share(count: AnyArray, a: AnyArray, b: AnyArray, c: AnyArray, d: AnyArray) -> AnyArray:
    return count / (a / b) * (c / d)


def float_floor(*integers: AnyArray) -> AnyArray:
    return np.asarray(float_share(*integers)).astype(np.int64)


def float_ceil(*integers: AnyArray) -> AnyArray:
    share = np.asarray(float_share(*integers))
    return share.astype(np.int64) + (share % 1 > 0)


def floor_quotient(a: AnyArray, b: AnyArray) -> AnyArray:
    return a // b if is_float(a) or is_float(b) else np.floor(a / divisor(b))


def floor_remainder(a: AnyArray, b: AnyArray) -> AnyArray:
    return a % b if is_float(a) or is_float(b) else a - b * floor_quotient(a, b)


def move_to_turn(key: AnyArray, is_like_key: Any, outward: AnyArray) -> Any:
    """Away from 0 and infinity, the next float is the next integer in its bits, which is quicker than `nextafter`."""
    sizes, limits = abs(key), np.finfo(key.dtype)
    if key.size < 2 or key.itemsize > 8 or not limits.tiny < sizes.min() <= sizes.max() < limits.max / 2:
        return step_to_turn(key, is_like_key, outward)
    bits = key.view(f"i{key.itemsize}").copy()
    unit = (bits >> (8 * key.itemsize - 1) | 1) * (1 if outward > 0 else -1)
    for _ in range(2):
        bits += unit * is_like_key((bits + unit).view(key.dtype))
    for _ in range(2):
        bits -= unit * ~is_like_key(bits.view(key.dtype))
    return bits.view(key.dtype)
