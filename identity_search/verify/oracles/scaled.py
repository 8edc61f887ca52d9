"""A float for each of many samples, each with an exponent of its own, so that no polynomial overflows.

One of them is the real part of a `Precise` number. So the reference takes all the samples of a polynomial in one pass.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.target import Logs, Reals
from identity_search.verify.precise.number import Objects, Precise


class Scaled:
    __slots__ = ("exponents", "mantissas")

    def __init__(self, values: Reals | float, exponents: NDArray[Any] | int = 0) -> None:
        self.mantissas, shifts = np.frexp(values)
        self.exponents: NDArray[Any] = exponents + shifts

    def __add__(self, other: "Scaled | SupportsFloat") -> "Scaled":
        if not isinstance(other, Scaled):
            return self + Scaled(number) if (number := float(other)) else self
        exponents = np.maximum(self.exponents, other.exponents)
        first = np.ldexp(self.mantissas, self.exponents - exponents)
        return Scaled(first + np.ldexp(other.mantissas, other.exponents - exponents), exponents)

    def __mul__(self, other: "Scaled | SupportsFloat") -> "Scaled":
        if not isinstance(other, Scaled):
            return Scaled(self.mantissas * float(other), self.exponents)
        return Scaled(self.mantissas * other.mantissas, self.exponents + other.exponents)

    __radd__, __rmul__ = __add__, __mul__


def as_entries(array: Reals) -> Objects:
    """The last axis runs over the samples."""
    entries = [Precise(Scaled(samples)) for samples in array.reshape(-1, array.shape[-1])]
    return np.array(entries, object).reshape(array.shape[:-1])


def log_of_sum(values: Sequence[Precise], weights: Reals) -> Logs:
    """`weights` has a row for each value."""
    total = reduce(add, (Scaled(row) * value.re for value, row in zip(values, weights, strict=True)))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(total.mantissas + 0j) + math.log(2) * total.exponents)
