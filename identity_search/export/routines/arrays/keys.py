"""Keys: comparing them exactly, sorting by them, and grouping equal ones."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.export.routines.arrays import Array
from identity_search.export.routines.arrays.arithmetic import scalar_array
from identity_search.export.routines.arrays.bands import aligned, rows_at


def is_same_view(a: Array, b: Array) -> bool:
    return bool(a.__array_interface__ == b.__array_interface__)


def as_native(key: Any) -> Array:
    """Python's numbers as NumPy's, which compare much faster, if that loses nothing."""
    key = scalar_array(key)
    kinds = set(map(type, key.flat)) if key.dtype == object else None
    if kinds == {int} and key.min() >= -(2**63) and key.max() < 2**63:
        return key.astype(np.int64)
    return key.astype(float) if kinds == {float} else key


def in_one_type(u: Array, v: Array) -> tuple[Array, Array]:
    """Two keys in a type that holds both exactly. NumPy would round large integers to floats."""
    dtype = np.result_type(u, v)
    wholes = [x for x in (u, v) if x.dtype.kind in "iu" and x.size]
    if dtype.kind in "fc" and any(x.max() > 2**53 or x.min() < -(2**53) for x in wholes):
        dtype = np.dtype(object)
    return u.astype(dtype, copy=False), v.astype(dtype, copy=False)


def comparable(u: Any, v: Any) -> tuple[Array, Array]:
    """The two sides of a comparison of entries. A bare constant is rounded like the floats that it meets."""
    sides = [as_native(u), as_native(v)]
    for at, side in enumerate((u, v)):
        if type(side) in (int, Fraction) and sides[1 - at].dtype.kind == "f" and abs(side) < 2**53:
            sides[at] = np.asarray(float(side), sides[1 - at].dtype)
    if any(np.any(side != side) for side in sides):
        raise ValueError("a value that is compared is nan")
    return in_one_type(*sides)


def finite_key(key: Array) -> Array:
    key = as_native(key)
    floats = np.array([x for x in key.flat if isinstance(x, float)]) if key.dtype == object else key
    if floats.dtype.kind in "fc" and not np.isfinite(floats).all():
        raise ValueError("a value that is compared is nan or infinite")
    return key


def key_pair(u: Array, v: Array) -> tuple[Array, Array]:
    """Both sides of a relation, on the same batch axes. If they are one array, they come back as one object."""
    if is_same_view(u, v):
        return (finite_key(u),) * 2
    batch = np.broadcast_shapes(u.shape[1:], v.shape[1:])
    u, v = in_one_type(finite_key(u), finite_key(v))
    return np.broadcast_to(u, (len(u), *batch)), np.broadcast_to(v, (len(v), *batch))


def sorted_key(key: Array) -> Array:
    return np.sort(finite_key(key), axis=0).astype(key.dtype, copy=False)


def ranking_of(key: Array) -> Array:
    return np.argsort(finite_key(key), axis=0)


def sorting_order(key: Array) -> Array:
    """The places that sort a key, or None if it is sorted."""
    return None if np.all(key[:-1] <= key[1:]) else np.argsort(key, axis=0)


def rows_back(x: Array, order: Array) -> Array:
    """Undo `rows_at(x, order)`."""
    if order is None:
        return x
    if order.ndim == 1:
        result = np.empty(x.shape, x.dtype)
        result[order] = x
    else:
        result = np.empty(np.broadcast_shapes(x.shape, aligned(order, x).shape), x.dtype)
        np.put_along_axis(result, aligned(order, x), x, axis=0)
    return result


def key_codes(u: Array, v: Array) -> tuple[Array, Array, int]:
    """Small whole numbers that compare as the keys of one batch do, and a bound on them."""
    u, v = key_pair(u, v)
    both = u if u is v else np.concatenate([u, v])
    # Up to a few times the number of keys, a table with a row for every integer is cheaper than a sort.
    if both.dtype.kind in "iu" and both.size and (span := int(both.max()) - int(both.min()) + 1) <= 4 * len(both):
        codes = np.subtract(both, both.min(), dtype=np.intp, casting="unsafe")
    else:
        order = sorting_order(both)
        both, codes = rows_at(both, order), np.zeros(both.shape, np.intp)
        np.cumsum(both[1:] != both[:-1], axis=0, out=codes[1:])
        codes, span = rows_back(codes, order), int(codes[-1:].max(initial=0)) + 1
    return (codes, codes, span) if u is v else (codes[: len(u)], codes[len(u) :], span)


def joint_codes(*keys: Array) -> tuple[Array, Array, int]:
    """Codes that are equal where each pair of keys is. The keys are u and v in turn."""
    u, v, span = key_codes(*keys[:2])
    for at in range(2, len(keys), 2):
        more_u, more_v, more = key_codes(*keys[at : at + 2])
        joint = u * more + more_u
        u, v, span = key_codes(joint, joint if u is v and more_u is more_v else v * more + more_v)
    return u, v, span


def equal_groups(*keys: Array) -> tuple[Array, Array, int]:
    """For each j and each i the number of its group, and how many numbers there are. Batches share no group."""
    u, v, span = joint_codes(*keys)
    if u.ndim == 1:
        return u, v, span
    batches = math.prod(u.shape[1:])
    offsets = span * np.arange(batches).reshape(u.shape[1:])
    return u + offsets, v + offsets, span * batches


def group_counts(groups: tuple[Array, Array, int]) -> Array:
    u, v, span = groups
    return np.bincount(u.ravel(), minlength=span).take(v)


def group_sums(groups: tuple[Array, Array, int], x: Array) -> Array:
    u, v, span = groups
    extra = x.shape[u.ndim :]
    width = math.prod(extra)
    cells = (u[..., None] * width + np.arange(width) if extra else u).ravel()
    totals = np.zeros(span * width, np.result_type(x, np.float64))  # float32 would stop growing in a large group
    np.add.at(totals, cells, np.broadcast_to(x, u.shape + extra).astype(totals.dtype, copy=False).ravel())
    del cells
    return totals.astype(x.dtype, copy=False).reshape(span, *extra).take(v, axis=0)
