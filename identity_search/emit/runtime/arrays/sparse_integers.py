"""Integers at the stored entries of a sparse matrix: exact, and as quick as floats while they fit in 64 bits."""

import math
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray


class CheckedIntegers(np.ndarray):
    """int64, on which an operation that could overflow is done on Python's integers instead."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # `x *= y` gives a new array, whose type may differ
        checked = [as_checked(x) for x in inputs]
        if all(isinstance(x, CheckedIntegers) for x in checked):
            is_sum = method != "__call__" or ufunc is np.matmul
            if integer_bound(ufunc, checked) * (checked[0].size if is_sum else 1) < 2**63:
                result = np.asarray(getattr(ufunc, method)(*map(np.asarray, checked), **options))
                return as_unchecked(result.view(CheckedIntegers))[()] if is_sum else as_checked_view(result)
        return getattr(ufunc, method)(*map(as_unchecked, inputs), **options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function is np.where and len(inputs) == 3:
            branches = [as_checked(x) for x in inputs[1:]]
            if all(isinstance(x, CheckedIntegers) for x in branches):
                return as_checked_view(np.where(inputs[0], *map(np.asarray, branches)))
        return function(*map(as_unchecked, inputs), **options)


def integer_bound(ufunc: Any, operands: list[AnyArray]) -> float:
    """Of the entries that it can give, or of the terms that it sums."""
    first, last = magnitude_of(operands[0]), magnitude_of(operands[-1])
    if ufunc in (np.negative, np.absolute, np.sign, np.maximum, np.minimum, np.equal, np.not_equal):
        return 0
    if ufunc in (np.add, np.subtract):
        return first + last
    return first * last if ufunc in (np.multiply, np.matmul) else math.inf


def as_checked(given: Any) -> AnyArray:
    """As `CheckedIntegers` if it holds only integers that fit, and else as objects. Floats stay as they are."""
    x = np.asarray(given, object if isinstance(given, int) else None)
    if x.dtype.kind in "bi" or (x.dtype.kind == "u" and magnitude_of(x) < 2**63):
        return x.astype(np.int64, copy=False).view(CheckedIntegers)
    if x.dtype == object and set(map(type, x.flat)) <= {int} and magnitude_of(x) < 2**63:
        return x.astype(np.int64).view(CheckedIntegers)
    return x.astype(object) if x.dtype.kind == "u" else x


def as_checked_view(x: AnyArray) -> AnyArray:
    """What came of `CheckedIntegers` as such, unless it holds conditions."""
    return x if x.dtype == bool else x.view(CheckedIntegers)


def as_unchecked(x: Any) -> Any:
    """`CheckedIntegers` as Python's own, which is what all other routines compute in."""
    return np.asarray(x).astype(object) if isinstance(x, CheckedIntegers) else x


def magnitude_of(integers: AnyArray) -> int:
    x = np.asarray(integers)
    return max(int(x.max(initial=0)), -int(x.min(initial=0)))
