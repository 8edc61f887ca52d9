"""Looking at the sizes of floats, and changing their precision: the primitives of the filter."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import is_float

LOOK = 2**15
"""So many entries stay in the cache for the several passes of a test."""


def peak(x: AnyArray, one: Any) -> Any:
    """The largest magnitude. It is nan if an entry is, and 0 for exact numbers."""
    if not is_float(x):
        return np.float64(0)
    if not np.ndim(x):
        return abs(x)
    if x.dtype.kind == "c":
        return abs(x).max(initial=0)
    if x.size <= 4 * LOOK or not (x.flags.c_contiguous or x.flags.f_contiguous):
        return np.maximum(x.max(initial=0), -x.min(initial=0))
    flat = x.ravel("K")
    return np.max([peak(flat[start : start + 4 * LOOK], one) for start in range(0, len(flat), 4 * LOOK)])


def peak_without_nan(x: AnyArray, one: Any) -> Any:
    largest = peak(x, one)
    return np.fmax.reduce(abs(x), axis=None, initial=0) if largest != largest else largest


def norm_of(x: AnyArray, one: Any) -> Any:
    """Without any nan."""
    if not is_float(x):
        return 0
    square = np.vdot(x, x).real
    return (np.nansum(abs(x) ** 2) if square != square else square) ** 0.5


def magnitudes(x: AnyArray, one: Any) -> AnyArray:
    return abs(x) if is_float(x) else np.zeros(np.shape(x), object)[()]


def entries_below(x: AnyArray, magnitude: AnyArray, loss: float) -> AnyArray:
    """The flat places of those that are not finite, or more than `loss` times smaller than their magnitudes."""
    if not x.ndim:
        return np.arange(0 if abs(magnitude) / loss <= abs(x) < math.inf else 1)
    if not np.ndim(magnitude) and magnitude == 0 and np.isfinite(np.vdot(flat := x.ravel("K"), flat)):
        return np.arange(0)  # a sum of squares is the quickest look at floats
    if x.ndim > 1 and x.flags.f_contiguous and not x.flags.c_contiguous:
        found = entries_below(x.T, np.broadcast_to(magnitude, x.shape).T if np.ndim(magnitude) else magnitude, loss)
        return np.ravel_multi_index(np.unravel_index(found, x.shape[::-1])[::-1], x.shape)
    flat = x.ravel()
    limits = np.broadcast_to(magnitude, x.shape).ravel() if np.ndim(magnitude) else abs(magnitude) / loss
    places = [np.arange(0)]
    for start in range(0, len(flat), LOOK):
        sizes = abs(flat[start : start + LOOK])
        is_kept = sizes >= (abs(limits[start : start + LOOK]) * (1 / loss) if np.ndim(limits) else limits)
        if not sizes.max() < math.inf:
            is_kept &= sizes < math.inf
        if not is_kept.all():
            places.append(start + np.flatnonzero(~is_kept))
    return np.concatenate(places)


def are_hidden(x: AnyArray) -> bool:
    """Whether the entries cannot be read, as those of a tensor may not."""
    return False


def repair_unseen(value: AnyArray, one: Any, again: Any, route: Any) -> AnyArray:
    """NumPy's entries are never hidden."""
    return value


def without_noise(x: AnyArray, error: AnyArray) -> AnyArray:
    return np.where(abs(x) <= error, 0, x)


def holds_anywhere(condition: AnyArray) -> bool:
    return bool(condition.any())


def in_every_batch(condition: AnyArray) -> AnyArray:
    """NumPy has no hidden batches."""
    return np.asarray(condition)


def with_entries(x: AnyArray, places: tuple[AnyArray, ...], entries: AnyArray) -> AnyArray:
    """The array, which is not needed again, with these entries. With no places, it is a scalar."""
    if not places:
        return in_type_of(entries, x)
    x = x if x.flags.owndata else x.copy()
    x[places] = in_type_of(entries, x)
    return x


def in_type_of(x: AnyArray, like: AnyArray) -> AnyArray:
    if isinstance(like, np.ndarray | np.generic):
        return np.asarray(x if np.iscomplexobj(like) or like.dtype == object else np.real(x)).astype(like.dtype)[()]
    return x


def widest_unit(one: Any) -> Any:
    return np.promote_types(one.dtype, np.float64).type(1)


def exact_unit() -> Any:
    return Fraction(1)


def widen(x: Any, one: Any) -> Any:
    """Numbers in the type of `one`, which holds them all."""
    if hasattr(x, "_replace"):  # a sparse matrix
        return x._replace(values=widen(x.values, one))
    if not is_float(one):
        return np.asarray(np.frompyfunc(exact_number, 1, 1)(np.real(x).astype(object)), object)
    return x.astype(np.promote_types(x.dtype, one.dtype), copy=False) if is_float(x) else x


def exact_number(x: float) -> Any:
    """Integers are far quicker than fractions."""
    return int(x) if x == int(x) else Fraction(x)


def key_as_number(x: AnyArray, one: Any) -> AnyArray:
    """An input that the fast form only compares, ready for arithmetic. Python's integers do not round or wrap."""
    return x if is_float(x) else x.astype(one.dtype if is_float(one) else object)
