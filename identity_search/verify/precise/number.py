"""One number type for checking: a rational or a ball, real or complex, that NumPy's object arrays can hold.

A ball is FLINT's midpoint with a radius that bounds all rounding so far. So no tolerance has to be chosen: two numbers
are equal when their balls overlap. As with floats, a result that has no value is nan, and is no error.
"""

import math
import numbers
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from flint import acb, arb, fmpq
from numpy.typing import NDArray

from identity_search.ir.target import OutOfReach
from identity_search.verify.precise.ball import Ball, at_full_precision
from identity_search.verify.precise.ball import ball as ball

RealPart: TypeAlias = Any
"""An `fmpq` or a `Ball`. FLINT mixes the two in arithmetic, which its type stubs do not say."""
Objects: TypeAlias = NDArray[Any]
"""An array of dtype object that holds `Precise` numbers."""

_NARROW = 2.0**-30
"""A ball around zero counts as zero if it is narrower than this. A wider one has lost all that it knew."""
_SHORT_FLOAT = 2**30
"""A float with a larger numerator is taken for a rounded constant, such as 1 / 3, and not for an exact one."""
_LONGEST_POWER = 1 << 16
"""A power of a rational that would have more bits than this becomes a ball."""
_SMALL_POWER = 8
"""Up to this one, the length of a power is not looked at."""
_FLOAT_BITS = 1000
"""A rational with fewer bits is within the range of floats."""
_ZERO = fmpq(0)


def sign_of(part: RealPart) -> float:
    """-1, 0, 1 or nan."""
    if part > 0:
        return 1
    if part < 0:
        return -1
    if isinstance(part, arb) and not part.is_finite():
        return math.nan
    if isinstance(part, fmpq) or part.rad() < _NARROW:
        return 0
    raise OutOfReach("a comparison is lost in rounding")


def _operator(method: Callable[["Precise", "Precise"], Any]) -> Callable[["Precise", Any], Any]:
    """Let a method take any number, and leave arrays to NumPy."""

    def converting(self: "Precise", other: Any) -> Any:
        if type(other) is not Precise:
            if type(other) is int:
                return method(self, Precise(fmpq(other)))
            if not isinstance(other, numbers.Number | np.bool_):
                return NotImplemented
            other = Precise.of(other)
        return method(self, other)

    return converting


def _arithmetic(on_reals: Callable[[Any, Any], Any], method: Callable[["Precise", "Precise"], Any]) -> Any:
    """As `_operator`, with a short way for real numbers, on which a comparison of values spends most of its time."""
    general = _operator(method)

    def operation(self: "Precise", other: Any) -> Any:
        if self.im is None:
            if type(other) is Precise and other.im is None:
                return Precise(on_reals(self.re, other.re))
            if type(other) is int:
                return Precise(on_reals(self.re, other))
        return general(self, other)

    return operation


def _comparison(holds: Callable[[Any, Any], bool]) -> Callable[["Precise", Any], Any]:
    """Likewise, for two rationals."""
    general = _operator(lambda left, right: holds(left._order(right), 0))

    def comparison(self: "Precise", other: Any) -> Any:
        if type(other) is Precise and type(self.re) is type(other.re) is fmpq and self.im is other.im is None:
            return holds(self.re, other.re)
        return general(self, other)

    return comparison


class Precise(numbers.Number):
    __slots__ = ("im", "re")

    def __init__(self, re: RealPart, im: RealPart | None = None) -> None:
        """With no `im` the number is of a real type, so its square root may have no value."""
        self.re, self.im = re, im

    @staticmethod
    def of(value: Any) -> "Precise":
        if type(value) is Precise:
            return value
        if isinstance(value, (int, np.integer, np.bool_)):
            return Precise(fmpq(int(value)))
        if isinstance(value, Fraction):
            return Precise(fmpq(value.numerator, value.denominator))
        if isinstance(value, complex | np.complexfloating):
            return Precise(_from_float(float(value.real)), _from_float(float(value.imag)))
        return Precise(_from_float(float(value)))

    @property
    def parts(self) -> tuple[RealPart, RealPart]:
        return self.re, _ZERO if self.im is None else self.im

    @property
    def real(self) -> "Precise":
        return Precise(self.re)

    @property
    def imag(self) -> "Precise":
        return Precise(self.parts[1])

    @property
    def is_exact(self) -> bool:
        return type(self.re) is fmpq and not isinstance(self.im, arb)

    @property
    def is_finite(self) -> bool:
        return self.is_exact or all(type(part) is fmpq or part.is_finite() for part in self.parts)

    def conjugate(self) -> "Precise":
        return self if self.im is None else Precise(self.re, -self.im)

    def as_fraction(self) -> Fraction | None:
        """The value, if it is exact and real."""
        re, im = self.parts
        return Fraction(int(re.p), int(re.q)) if self.is_exact and not im else None

    def _add(self, other: "Precise") -> "Precise":
        if self.im is None or other.im is None:
            return Precise(self.re + other.re, other.im if self.im is None else self.im)
        return Precise(self.re + other.re, self.im + other.im)

    def _subtract(self, other: "Precise") -> "Precise":
        return Precise(self.re - other.re, self.im) if other.im is None else self._add(-other)

    def _multiply(self, other: "Precise") -> "Precise":
        if self.im is None and other.im is None:
            return Precise(self.re * other.re)
        (a, b), (c, d) = self.parts, other.parts
        return Precise(a * c - b * d, a * d + b * c)

    def inverse(self) -> "Precise":
        if not self:
            return NAN
        if self.im is None:
            return Precise(1 / self.re)
        norm = self.re * self.re + self.im * self.im
        return Precise(self.re / norm, -self.im / norm)

    def _power(self, exponent: "Precise") -> "Precise":
        times = exponent.re
        if not exponent.is_exact or exponent.parts[1] or times.q > 1:
            if not self:
                return self if exponent > 0 else NAN if exponent else Precise.of(1)
            base = self if exponent.im is None else Precise(*self.parts)
            return (exponent * base.through("log")).through("exp")  # type: ignore[no-any-return]
        if times < 0:
            return self.inverse()._power(-exponent)
        square, result, left = self, Precise(fmpq(1)), int(times.p)
        if self.is_exact and left * max(part.height_bits() for part in self.parts) > _LONGEST_POWER:
            square = Precise(ball(self.re), self.im)
        while left:
            if left % 2:
                result = result._multiply(square)
            left //= 2
            square = square._multiply(square) if left else square
        return result

    def through(self, method: str) -> "Precise":
        """FLINT's function of this name. A part that is zero but for rounding stays on its side of a branch cut."""
        re, im = (ball(part if sign_of(part) else 0) for part in self.parts)
        if self.im is None:
            return Precise(Ball(at_full_precision(getattr(arb, method), re)))
        value = at_full_precision(getattr(acb, method), acb(re, im))
        return Precise(Ball(value.real), Ball(value.imag))

    def _order(self, other: "Precise") -> float:
        """The sign of the difference. As in NumPy, complex numbers go by their real parts and then by the imaginary."""
        is_tie = isinstance(self.re, arb) and self.re == other.re  # two equal infinities have no difference
        by_real = 0 if is_tie else sign_of(self.re - other.re)
        if by_real or self.im is other.im is None:
            return by_real
        return sign_of(self.parts[1] - other.parts[1])

    __add__ = __radd__ = _arithmetic(operator.add, _add)
    __mul__ = __rmul__ = _arithmetic(operator.mul, _multiply)
    __sub__ = _arithmetic(operator.sub, _subtract)
    __rsub__ = _operator(lambda right, left: left._subtract(right))
    __truediv__ = _operator(lambda left, right: left._multiply(right.inverse()))
    __rtruediv__ = _operator(lambda right, left: left._multiply(right.inverse()))
    _any_power = _operator(_power)
    __rpow__ = _operator(lambda right, left: left._power(right))
    __eq__ = _comparison(operator.eq)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __hash__ = None  # type: ignore[assignment]

    def __pow__(self, exponent: Any) -> Any:
        """Most are squares and cubes of rationals."""
        if type(exponent) is int and 0 <= exponent <= _SMALL_POWER and type(self.re) is fmpq and self.im is None:
            return Precise(self.re**exponent)
        return self._any_power(exponent)

    def __neg__(self) -> "Precise":
        return Precise(-self.re, None if self.im is None else -self.im)

    def __abs__(self) -> "Precise":
        if self.im is None:
            return Precise(abs(self.re))
        return Precise(self.re * self.re + self.im * self.im).through("sqrt")

    def __bool__(self) -> bool:
        return bool(sign_of(self.re) or (self.im is not None and sign_of(self.im)))

    def __float__(self) -> float:
        if type(self.re) is fmpq and self.re.height_bits() < _FLOAT_BITS:
            return int(self.re.p) / int(self.re.q)
        return float(ball(self.re))

    def __complex__(self) -> complex:
        return complex(float(self.real), float(self.imag))

    def __repr__(self) -> str:
        re, im = (str(part) if isinstance(part, fmpq) else f"{float(part):.15g}" for part in self.parts)
        if not self.imag:
            return re
        return f"{re}{'' if im[0] == '-' else '+'}{im}j" if self.real else f"{im}j"


NAN = Precise(Ball("nan"))


def entrywise(function: Callable[..., Any], *arrays: Any) -> Objects:
    """A function of numbers at every entry of arrays that hold any kind of number."""
    looped = np.frompyfunc(lambda *entries: function(*map(Precise.of, entries)), len(arrays), 1)
    return np.asarray(looped(*arrays), dtype=object)


def precise(values: Any) -> Objects:
    """Unlike a float in arithmetic, a float in data is exactly the number that it holds."""

    def convert(entry: Any) -> Precise:
        if type(entry) is Precise:
            return entry
        if type(entry) is float and math.isfinite(entry):
            return _exactly(entry)
        if isinstance(entry, complex | np.complexfloating):
            return Precise(convert(entry.real).re, convert(entry.imag).re)
        is_float = isinstance(entry, float | np.floating) and math.isfinite(entry)
        return Precise(fmpq(*entry.as_integer_ratio())) if is_float else Precise.of(entry)

    return np.asarray(np.frompyfunc(convert, 1, 1)(values), dtype=object)


@lru_cache(maxsize=1 << 12)
def _exactly(entry: float) -> Precise:
    """Samples lie on coarse grids, and both sides of a comparison convert them."""
    return Precise(fmpq(*entry.as_integer_ratio()))


def is_same(first: Precise, second: Precise) -> bool:
    """As `==`, but two large balls need only be narrow beside their size."""
    if first.is_exact and second.is_exact:
        return bool(first == second)
    return bool((first - second) / (1 + abs(first.real) + abs(first.imag)) == 0)


def to_floats(values: Objects) -> NDArray[Any]:
    """As float64, or as complex128 if any entry is of a complex type."""
    entries = precise(values)
    return entries.astype(float if all(entry.im is None for entry in entries.flat) else complex)


def _from_float(value: float) -> RealPart:
    if not math.isfinite(value):
        return ball(value)
    top, bottom = value.as_integer_ratio()
    if abs(top) < _SHORT_FLOAT or bottom == 1:
        return fmpq(top, bottom)
    return ball(value) * arb(1, 2.0**-50)
