"""From what a caller passes to the arrays that a program computes with, and back."""

import operator
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray


def as_array(given: Any) -> AnyArray:
    """An input as an array of numbers, with no digit lost."""
    if type(given) is np.ndarray and given.dtype.kind in "biufc":
        return given
    if hasattr(given, "mask") and np.ma.is_masked(given):
        raise ValueError("an input has masked entries. Fill them or leave them out first")
    x = np.asarray(given)
    if x.dtype.kind not in "biufcO" or (x.dtype == object and type(None) in kinds_in(x)):
        raise ValueError("the inputs must hold numbers")
    if x.dtype == float and isinstance(given, list | tuple):
        x = np.array(given, object)  # NumPy makes floats of [2**63, -1]
    if x.dtype == object and any(issubclass(kind, np.generic) for kind in set(map(type, x.flat))):
        x = np.array([v.item() if isinstance(v, np.generic) else v for v in x.flat], object).reshape(x.shape)
    return x


def kinds_in(x: AnyArray) -> set[type]:
    """The Python types that stand for its entries."""
    return set(map(type, x.flat)) if x.dtype == object else {{"f": float, "c": complex}.get(x.dtype.kind, int)}


def as_numbers(*inputs: Any, exact: bool = True, wide: bool = False) -> tuple[list[AnyArray], Any, bool]:
    """The inputs in one precision, its number 1, and whether all are integers. Python's integers never overflow.

    Unless `exact`, integers become floats that hold them: float64, or a long double. If `wide`, so does float32.
    """
    are_alike = all(type(x) is np.ndarray and x.dtype == inputs[0].dtype for x in inputs)
    if are_alike and inputs[0].dtype in (np.float64, np.float64 if wide else np.float32):  # the rest is slow
        return list(inputs), inputs[0].dtype.type(1), False
    arrays = [as_array(x) for x in inputs]
    kinds = [kinds_in(x) - {bool, int} for x in arrays]
    found = set().union(*kinds)
    if found - {Fraction, float, complex} or (exact and found <= {Fraction}):
        return [(x.view(np.uint8) if x.dtype == bool else x).astype(object) for x in arrays], Fraction(1), not found
    dtypes = [x.dtype for x, given in zip(arrays, inputs) if x.ndim or hasattr(given, "dtype")]  # bare numbers adapt
    has_floats = any(dtype.kind in "fc" for dtype in dtypes) and object not in dtypes
    least = np.longdouble if any(map(is_beyond_floats, arrays)) else np.float64 if wide else np.float32
    one = np.ones((), np.result_type(least, *(dtypes if has_floats else [np.float64]))).real[()]
    return [x.astype(type(one * 1j if complex in k else one), copy=False) for x, k in zip(arrays, kinds)], one, False


def is_beyond_floats(x: AnyArray) -> bool:
    """Whether it holds machine integers that float64 would round."""
    return x.dtype.kind in "iu" and x.itemsize == 8 and bool(x.max(initial=0) > 2**53 or x.min(initial=0) < -(2**53))


def as_double(given: Any) -> Any:
    """Floats in 64 bits or more."""
    is_float = getattr(given, "dtype", np.dtype(int)).kind in "fc"
    return given.astype(np.promote_types(given.dtype, float), copy=False) if is_float else given


def as_label(given: Any) -> AnyArray:
    """An input that is only compared keeps its own type."""
    x = as_array(given)
    return x.view(np.uint8) if x.dtype == bool else x


def as_keys(inputs: list[AnyArray], fit: bool, one: Any) -> tuple[list[AnyArray], Any]:
    """Inputs that are compared after arithmetic, and the number 1 in their precision.

    Integers become float64 if they `fit`, so that it stays exact.
    """
    if not isinstance(one, np.floating) and not any(x.dtype.kind == "f" for x in inputs):
        return [as_numbers(x)[0][0] for x in inputs], one
    keys = [x.astype(float) if fit and x.dtype.kind in "iu" else as_numbers(x)[0][0] for x in inputs]
    if any(kinds_in(x) - {int} or np.max(np.abs(x), initial=0) > 2**53 for x in keys if x.dtype == object):
        return keys, Fraction(1)
    return keys, np.result_type(*(float if x.dtype == object else x for x in keys)).type(1).real


def counting_unit(*keys: AnyArray, exact: bool) -> tuple[Any, bool]:
    """The number 1 for a program that only counts, and whether its keys are integers that it can count exactly."""
    kinds = set().union(*map(kinds_in, keys))
    if kinds <= {bool, int}:
        return (Fraction(1), True) if exact else (np.float64(1), False)
    return (Fraction(1), False) if kinds <= {bool, int, Fraction} else (np.float64(1), False)


def as_plain(exact: AnyArray) -> AnyArray:
    """The result for integer inputs: int64 or int where it is an integer that fits, and Fraction otherwise."""
    array = np.array(exact, object)
    are_integers = kinds_in(array) == {int} or all(getattr(x, "denominator", 0) == 1 for x in array.flat)
    if are_integers and not array.ndim:
        return int(array[()])
    if are_integers:
        array = np.frompyfunc(operator.attrgetter("numerator"), 1, 1)(array)  # fractions are slow even to compare
    return array.astype(np.int64) if are_integers and abs(array).max(initial=0) < 2**63 else array[()]


class BlasIntegers(np.ndarray):
    """Python integers, whose matrix products go through BLAS whenever floats hold every partial sum exactly."""

    def __matmul__(self, other: Any) -> Any:
        a, b = np.asarray(self), np.asarray(other)
        are_matrices = min(a.ndim, b.ndim) > 1 and kinds_in(a) | kinds_in(b) == {int}
        if are_matrices and abs(a).max(initial=1) * abs(b).max(initial=1) * a.shape[-1] < 2**53:
            return (a.astype(float) @ b.astype(float)).astype(np.int64).astype(object).view(BlasIntegers)
        return np.matmul(self, other)


def with_blas(x: AnyArray) -> AnyArray:
    return x.view(BlasIntegers)


def require_real(x: AnyArray, name: str) -> AnyArray:
    if x.dtype.kind == "c" and x.imag.any():
        raise ValueError(f"{name} has complex entries, and this identity is for real ones. Declare it complex")
    return x.real


def is_sparse(given: Any) -> bool:
    return hasattr(given, "tocsr") or hasattr(given, "adjacency")


def are_distinct(x: AnyArray) -> bool:
    return bool(np.unique(x).size == x.size)
