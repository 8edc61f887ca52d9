"""A number that keeps a function written for floats exact, for as long as the function only does arithmetic."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from flint import fmpq

MAX_HEIGHT = 1 << 40
"""The most that numerator times denominator may be, for a fraction that a float is taken to stand for."""


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """The fraction with the smallest denominator in a closed interval, by continued fractions."""
    if low <= 0 <= high:
        return Fraction(0)
    if high < 0:
        return -simplest_between(-high, -low)
    top, bottom, last_top, last_bottom = 1, 0, 0, 1
    while (quotient := math.ceil(low)) > high:
        quotient -= 1
        top, bottom, last_top, last_bottom = quotient * top + last_top, quotient * bottom + last_bottom, top, bottom
        low, high = 1 / (high - quotient), 1 / (low - quotient)
    return Fraction(quotient * top + last_top, quotient * bottom + last_bottom)


@lru_cache(maxsize=4096)
def intended_fraction(value: float) -> Any:
    """What a float such as 0.1, 2.0**-70 or 1/3 stands for. Raises ValueError if that is not plain."""
    binary = Fraction(value)
    if binary.denominator == 1 and abs(value) < 2**53:
        return binary.numerator
    if math.ldexp(math.frexp(value)[0], 32).is_integer():
        return fmpq(*binary.as_integer_ratio())
    if len((decimal := Decimal(repr(value))).normalize().as_tuple().digits) <= 10:
        return fmpq(*decimal.as_integer_ratio())
    slack = abs(binary) / 2**51
    near = simplest_between(binary - slack, binary + slack)
    if abs(near.numerator) * near.denominator > MAX_HEIGHT:
        raise ValueError(f"{value!r} is not a simple fraction")
    return fmpq(*near.as_integer_ratio())


def rational(value: object) -> Any:
    """A Python integer or an `fmpq`; None for what is not a real number."""
    if isinstance(value, Exact):
        return value.value
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        return intended_fraction(float(value))
    if isinstance(value, Fraction):
        return fmpq(*value.as_integer_ratio())
    return None


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[["Exact", Any], Any]:
    def method(self: "Exact", other: Any) -> Any:
        kind = type(other)
        value = other.value if kind is Exact else other if kind is int else rational(other)
        return NotImplemented if value is None else Exact(operation(self.value, value))

    return method


def _comparison(operation: Callable[[Any, Any], bool]) -> Callable[["Exact", Any], Any]:
    def method(self: "Exact", other: Any) -> Any:
        value = rational(other)
        return NotImplemented if value is None else operation(self.value, value)

    return method


class Exact:
    """It has no `__float__`, so a function that would round it raises instead."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda right, left: left - right)
    __truediv__ = _arithmetic(lambda left, right: fmpq(left) / right)
    __rtruediv__ = _arithmetic(lambda right, left: fmpq(left) / right)
    __eq__ = _comparison(operator.eq)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __pow__(self, exponent: Any) -> Any:
        if type(exponent) is not int:
            exponent = None if isinstance(exponent, Exact) else rational(exponent)
            if type(exponent) is not int:
                return NotImplemented
        return Exact((self.value if exponent >= 0 else fmpq(self.value)) ** exponent)

    def __neg__(self) -> "Exact":
        return Exact(-self.value)

    def __abs__(self) -> "Exact":
        return Exact(abs(self.value))

    def __bool__(self) -> bool:
        return bool(self.value)

    def conjugate(self) -> "Exact":
        """NumPy's `var` and `vdot` call this."""
        return self

    __pos__ = conjugate
