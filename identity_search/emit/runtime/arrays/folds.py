"""The primitives of folds."""

import functools
import math
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.primitives import flat_places
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.folds import Monoid
from identity_search.emit.runtime.shared.scans import scan_prefixes


def detached(x: AnyArray) -> AnyArray:
    return x


def library_monoid(direction: int) -> Monoid:
    """The maximum, the product or the minimum, for the direction 1, 0 or -1."""
    ufunc = (np.minimum, np.multiply, np.maximum)[direction + 1]
    routines = ufunc.reduce, functools.partial(accumulate_rows, ufunc), functools.partial(fold_by_row, ufunc)
    return Monoid(lambda a, b: [ufunc(a, b)], lambda x: x, None if direction else (1,), int(not direction), *routines)


def accumulate_rows(ufunc: Any, x: AnyArray) -> AnyArray:
    """A reversed view gives a reversed view. NumPy is slow on columns that do not lie in one piece."""
    if len(x) > 1 and x.size > len(x) and abs(x.strides[0]) > x.itemsize:
        return scan_prefixes(lambda a, b: [ufunc(a, b)], x)[0]
    return ufunc.accumulate(x, out=np.empty_like(x)[:: -1 if x.strides[0] < 0 else 1])


def fold_by_row(ufunc: Any, x: AnyArray, rows: AnyArray, count: int) -> AnyArray:
    """Row r of `count` is the fold of the x[j] with rows[j] == r, for each batch by itself."""
    x = np.broadcast_to(x, np.broadcast_shapes(x.shape, align_axes(rows, x).shape))
    folds, places = np.ones((count, *x.shape[1:]), x.dtype), flat_places(align_axes(rows, x), x.shape[1:])
    if ufunc is not np.multiply and x.dtype.kind == "f":
        folds *= -math.inf if ufunc is np.maximum else math.inf
    elif ufunc is not np.multiply:
        folds.ravel()[places] = x.ravel()
    ufunc.at(folds.ravel(), places, x.ravel())
    return folds


def maxima_by_row(x: AnyArray, rows: AnyArray, count: int) -> AnyArray:
    return fold_by_row(np.maximum, x, rows, count)
