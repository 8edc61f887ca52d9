"""Keys: comparing them exactly, and sorting by them. Integers in a small range need no comparisons."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import scalar_array
from identity_search.emit.runtime.arrays.primitives import rows_at, rows_back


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


def integer_span(key: AnyArray) -> float:
    """How many integers lie between the least and the largest key; infinite if the keys are of another type."""
    return int(key.max()) - int(key.min()) + 1 if key.dtype.kind in "iu" and key.size else math.inf


def above_least(key: AnyArray, dtype: type) -> AnyArray:
    return np.subtract(key, key.min(), dtype=np.intp, casting="unsafe").astype(dtype, copy=False)


def sorted_key(key: AnyArray) -> AnyArray:
    if key.ndim == 1 and integer_span(key) <= len(key):  # counting is faster than sorting
        counts = np.bincount(above_least(key, np.intp))
        return np.repeat(np.arange(len(counts)).astype(key.dtype) + key.min(), counts)
    return np.sort(as_native(key), axis=0).astype(key.dtype, copy=False)


def ranking_of(key: AnyArray) -> AnyArray:
    if integer_span(key) <= 2**16:  # NumPy sorts these by radix
        return np.argsort(above_least(key, np.uint16).T, kind="stable").T
    return np.argsort(as_native(key).T).T


def sorting_order(key: AnyArray) -> AnyArray:
    """The places that sort a key, or None if it is sorted."""
    descents = np.count_nonzero(key[1:] < key[:-1])
    if not descents:
        return None
    return np.argsort(key, axis=0, kind="stable") if descents == 1 else ranking_of(key)  # two runs need only a merge


def rank_keys(key: AnyArray) -> tuple[AnyArray, int]:
    """Small integers that compare as the keys of one batch do, and a bound on them."""
    # Up to a few times the number of keys, a table with a row for every integer is cheaper than a sort.
    if (span := integer_span(key)) <= 4 * len(key):
        return above_least(key, np.intp), int(span)
    order = sorting_order(key)
    key = rows_at(key, order)
    differs = key[1:] != key[:-1]
    key = np.zeros(key.shape, np.intp)
    np.cumsum(differs, axis=0, out=key[1:])
    return rows_back(key, order), int(key[-1:].max(initial=0)) + 1
