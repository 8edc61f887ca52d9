"""Keys: comparing them exactly, and sorting by them. Integers in a small range need no comparisons."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import scalar_array
from identity_search.emit.runtime.arrays.dtypes import largest_unless_negative
from identity_search.emit.runtime.arrays.primitives import rows_at, rows_back

SMALL_SHARE = 16
"""A table that is so many times shorter than the keys costs less than a pass to find where it could start."""


def is_same_view(a: AnyArray, b: AnyArray) -> bool:
    return a is b or bool(a.__array_interface__ == b.__array_interface__)


def as_native(key: Any) -> AnyArray:
    """Python's numbers as NumPy's, which compare much faster, if that loses nothing."""
    key = scalar_array(key)
    kinds = set(map(type, key.flat)) if key.dtype == object else None
    if kinds == {int} and key.min() >= -(2**63) and key.max() < 2**63:
        return key.astype(np.int64)
    return key.astype(float) if kinds == {float} else key


def in_one_type(u: AnyArray, v: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Two keys in a type that holds both exactly. NumPy would round large integers to floats."""
    dtype = np.result_type(u, v)
    integers = [x for x in (u, v) if x.dtype.kind in "iu" and x.size]
    if dtype.kind in "fc" and any(x.max() > 2**53 or x.min() < -(2**53) for x in integers):
        dtype = np.dtype(object)
    return u.astype(dtype, copy=False), v.astype(dtype, copy=False)


def comparison_sides(u: Any, v: Any) -> tuple[AnyArray, AnyArray]:
    """The two sides of a comparison of entries. A bare constant is rounded like the floats that it meets."""
    sides = [as_native(u), as_native(v)]
    for at, side in enumerate((u, v)):
        if type(side) in (int, float, Fraction) and sides[1 - at].dtype.kind == "f" and abs(side) < 2**53:
            sides[at] = np.asarray(float(side), sides[1 - at].dtype)
    return in_one_type(*sides)


def as_integers(key: Any) -> AnyArray:
    """Floats as integers, if that loses nothing. Any other key stays as it is."""
    key = as_native(key)
    if key.dtype.kind != "f":
        return key
    for part in (key[:16], key):  # the first rows settle it for most data
        with np.errstate(invalid="ignore"):
            integers = part.astype(np.int32)
        if not np.array_equal(integers, part):
            return key
    return integers


def integer_ends(key: AnyArray) -> tuple[float, float]:
    """Bounds on the keys: the least, or 0 if all are small, and the largest. They are infinite for another type."""
    if key.dtype.kind not in "iu" or not key.size:
        return -math.inf, math.inf
    top = largest_unless_negative(key)
    return (0, top) if top < len(key) / SMALL_SHARE else (int(key.min()), int(key.max()))


def count_from(origin: float, key: AnyArray, dtype: type = np.intp) -> AnyArray:
    if origin:
        key = np.subtract(key, key.dtype.type(origin), dtype=np.intp, casting="unsafe")
    return key.astype(dtype, copy=False)


def sorted_key(key: AnyArray) -> AnyArray:
    low, high = integer_ends(key)
    if key.ndim == 1 and high - low < len(key):  # counting is faster than sorting
        counts = np.bincount(count_from(low, key))
        return np.repeat(np.arange(len(counts)).astype(key.dtype) + key.dtype.type(low), counts)
    return np.sort(as_native(key), axis=0).astype(key.dtype, copy=False)


def ranking_of(key: AnyArray) -> AnyArray:
    low, high = integer_ends(key := as_native(key))
    if high - low < 2**16:  # NumPy sorts these by radix
        return np.argsort(count_from(low, key, np.uint16).T, kind="stable").T
    return np.argsort(key.T).T


def sorting_order(key: AnyArray) -> AnyArray:
    """The places that sort a key, or None if it is sorted."""
    descents = np.count_nonzero(key[1:] < key[:-1])
    if not descents:
        return None
    return np.argsort(key, axis=0, kind="stable") if descents == 1 else ranking_of(key)  # two runs need only a merge


def rank_keys(key: AnyArray) -> tuple[AnyArray, int]:
    """Small integers that compare as the keys of one batch do, and a bound on them."""
    order = sorting_order(key)
    key = rows_at(key, order)
    differs = key[1:] != key[:-1]
    key = np.zeros(key.shape, np.intp)
    np.cumsum(differs, axis=0, out=key[1:])
    return rows_back(key, order), int(key[-1:].max(initial=0)) + 1
