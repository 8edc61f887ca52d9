"""Looking at the sizes of floats, and changing their precision: the primitives of the filter."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import is_float


def peak(x: AnyArray, one: Any) -> Any:
    """The largest magnitude. It is nan if an entry is, and 0 for exact numbers."""
    if not is_float(x):
        return 0
    if x.dtype.kind == "c" or not x.ndim:
        return abs(x).max(initial=0)
    return np.maximum(x.max(initial=0), -x.min(initial=0))


def peak_without_nan(x: AnyArray, one: Any) -> Any:
    largest = peak(x, one)
    return np.fmax.reduce(abs(x), axis=None, initial=0) if largest != largest else largest


def magnitudes(x: AnyArray, one: Any) -> AnyArray:
    return abs(x) if is_float(x) else np.zeros(np.shape(x), object)[()]


def is_all_beyond(x: AnyArray, least: AnyArray) -> bool:
    """Whether every entry is plainly finite and at least so large. It makes no array of floats."""
    if not x.ndim or np.ndim(least) or x.dtype.kind == "c":
        return bool(np.all(np.isfinite(x) & (abs(x) >= least)))
    if least == 0:
        flat = x.ravel("K")
        return bool(np.isfinite(flat @ flat))  # the quickest look at floats
    low, high = x.min(initial=math.inf), x.max(initial=-math.inf)
    if not -math.inf < low <= high < math.inf:
        return False
    return bool(low >= least or high <= -least or np.all((x >= least) | (x <= -least)))


def are_hidden(x: AnyArray) -> bool:
    """Whether the entries cannot be read, as those of a tensor may not."""
    return False


def without_noise(x: AnyArray, error: AnyArray) -> AnyArray:
    return np.where(abs(x) <= error, 0, x)


def holds_anywhere(condition: AnyArray) -> bool:
    return bool(condition.any())


def in_every_batch(condition: AnyArray) -> AnyArray:
    """NumPy has no hidden batches."""
    return np.asarray(condition)


def marked_places(condition: AnyArray) -> tuple[AnyArray, ...]:
    return np.unravel_index(np.flatnonzero(condition), condition.shape) if condition.ndim else ()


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
