"""Exact functions of the sizes, such as 2^(n+m-4) or 1/(n(n-3))."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx, fmpz

from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.signature import Shape, Sizes

Polynomial: TypeAlias = dict[Shape, Fraction]
"""Coefficients by monomial. A monomial lists its dimensions, sorted: n²m is (0, 0, 1)."""

FACTORIAL = 0


class Superpolynomial(NamedTuple):
    """A factor that outgrows any polynomial: `base ** (exponent * product of the sizes of dims)`.

    The base is a prime or -1. With the base `FACTORIAL`, it is `factorial(size) ** exponent` of one dimension.
    """

    base: int
    dims: Shape
    exponent: int


Growth: TypeAlias = tuple[Superpolynomial, ...]
_RationalFunction: TypeAlias = tuple[fmpq_mpoly, fmpq_mpoly]
Number: TypeAlias = "Weight | Fraction | int"

_RING = fmpq_mpoly_ctx.get(("s", MAX_DIMS), "deglex")
_UNIT = _RING.constant(1)


@dataclass(frozen=True)
class Factored:
    """`constant * growth * product of polynomial ** exponent`, for printing. Polynomials have integer coefficients."""

    constant: Fraction
    growth: Growth
    factors: tuple[tuple[Polynomial, int], ...]


class Weight:
    """A sum of rational functions of the sizes, each times its own growth. Immutable; equal functions compare equal."""

    __slots__ = ("_hash", "_parts")

    def __init__(self, parts: dict[Growth, _RationalFunction]) -> None:
        """For this module only. Each ratio is non-zero and in lowest terms, with a monic denominator."""
        self._parts = parts
        self._hash: int | None = None

    @staticmethod
    def of(value: Number) -> "Weight":
        if isinstance(value, Weight):
            return value
        return Weight({(): (_RING.constant(fmpq(value.numerator, value.denominator)), _UNIT)} if value else {})

    @staticmethod
    def size(dim: int) -> "Weight":
        """The size of a dimension, wherever its length is not negative."""
        return Weight({(): (_RING.gen(dim), _UNIT)}) if dim < MAX_DIMS else Weight.linear(Length.of(dim))

    @staticmethod
    def linear(length: Length) -> "Weight":
        return Weight.polynomial({(): length.offset, **{(dim,): slope for dim, slope in enumerate(length.slopes)}})

    @staticmethod
    def polynomial(coefficients: Mapping[Shape, Fraction | int]) -> "Weight":
        terms = {
            tuple(map(monomial.count, range(MAX_DIMS))): fmpq(value.numerator, value.denominator)
            for monomial, value in coefficients.items()
            if value
        }
        return Weight({(): (_RING.from_dict(terms), _UNIT)} if terms else {})

    @staticmethod
    def falling(dim: int, count: int) -> "Weight":
        """n (n - 1) ... (n - count + 1)."""
        return math.prod((Weight.size(dim) - step for step in range(count)), start=Weight.of(1))

    @staticmethod
    def growing(growth: Iterable[Superpolynomial]) -> "Weight":
        return Weight({_merge_growth(growth): (_UNIT, _UNIT)})

    @staticmethod
    def exponential(base: Fraction | int, exponent: "Weight") -> "Weight":
        """`base ** exponent`. Raises ValueError unless the exponent is a polynomial with integer coefficients."""
        terms = exponent.as_polynomial()
        if not base or terms is None or any(value.denominator != 1 for value in terms.values()):
            raise ValueError("not a power with a non-zero base and an integer polynomial exponent")
        primes = [(-1, 1)] if base < 0 else []
        for part, sign in ((abs(base.numerator), 1), (base.denominator, -1)):
            primes += [(int(prime), sign * int(count)) for prime, count in fmpz(part).factor()]
        growth = [
            Superpolynomial(p, dims, count * int(value)) for dims, value in terms.items() if dims for p, count in primes
        ]
        return Weight.growing(growth) * Fraction(base) ** int(terms.get((), 0))

    @staticmethod
    def common(weights: Iterable["Weight"]) -> "Weight":
        """The greatest common factor: what is left of each weight has integer polynomials and no denominator."""
        parts = [part for weight in weights for part in weight._parts.items()]
        if not parts:
            return Weight.of(1)
        top, bottom, scale = _RING.constant(0), _UNIT, fmpq(0)
        for _, (a, b) in parts:
            top, bottom = top if top.is_one() else top.gcd(a), bottom if b.is_one() else bottom * (b / bottom.gcd(b))
        for _, (a, b) in parts:
            for value in (a if top.is_one() and bottom.is_one() else a / top * (bottom / b)).coeffs():
                scale = scale.gcd(value)
        growths = [{fast[:2]: fast.exponent for fast in growth} for growth in {growth for growth, _ in parts}]
        exponents = {key: [growth.get(key, 0) for growth in growths] for key in growths[0]}
        shared = [
            Superpolynomial(*key, min(each, key=abs)) for key, each in exponents.items() if min(each) * max(each) > 0
        ]
        return Weight({_merge_growth(shared): (top * scale, bottom)})

    def __add__(self, other: Number) -> "Weight":
        parts = dict(self._parts)
        for growth, ratio in Weight.of(other)._parts.items():
            _accumulate(parts, growth, ratio)
        return Weight(parts)

    def __mul__(self, other: Number) -> "Weight":
        if not isinstance(other, Weight):
            scale = fmpq(other.numerator, other.denominator)
            return Weight({g: (top * scale, bottom) for g, (top, bottom) in self._parts.items()} if other else {})
        parts: dict[Growth, _RationalFunction] = {}
        for growth, (a, b) in self._parts.items():
            for more, (c, d) in other._parts.items():
                _accumulate(parts, _product(growth, more), _lowest(a * c, b * d))
        return Weight(parts)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Weight":
        return self * -1

    def __sub__(self, other: Number) -> "Weight":
        return self + -other

    def __truediv__(self, other: Number) -> "Weight":
        return self * (other if isinstance(other, Weight) else Fraction(other)) ** -1

    def __pow__(self, exponent: int) -> "Weight":
        """A negative power raises ZeroDivisionError for zero, and ValueError for a sum of growths such as 2^n - 1."""
        if exponent >= 0:
            return math.prod([self] * (exponent - 1), start=self) if exponent else Weight.of(1)
        if not self:
            raise ZeroDivisionError("division by a weight that is zero")
        if len(self._parts) > 1:
            raise ValueError("division by a sum of terms that grow at different rates")
        [(growth, (top, bottom))] = self._parts.items()
        inverse = _merge_growth(fast._replace(exponent=-fast.exponent) for fast in growth)
        return Weight({inverse: _lowest(bottom, top)}) ** -exponent

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weight) and self._parts == other._parts

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset((growth, str(ratio)) for growth, ratio in self._parts.items()))
        return self._hash

    def __repr__(self) -> str:
        return f"Weight({self._parts})"

    def at(self, sizes: Sizes) -> Fraction:
        """Raises ZeroDivisionError at a pole."""
        point = [fmpq(size) for size in (*sizes, *[0] * (MAX_DIMS - len(sizes)))]
        total = Fraction(0)
        for growth, (top, bottom) in self._parts.items():
            value = _fraction(top(*point) / bottom(*point))
            for base, dims, exponent in growth:
                count = math.prod(sizes[dim] for dim in dims)
                value *= Fraction(math.factorial(count) if base == FACTORIAL else base**count) ** exponent
            total += value
        return total

    def as_polynomial(self) -> Polynomial | None:
        if not self:
            return {}
        if list(self._parts) != [()] or not self._parts[()][1].is_one():
            return None
        return _polynomial(self._parts[()][0])

    def as_fraction(self) -> Fraction | None:
        """The value, if it does not depend on the sizes."""
        terms = self.as_polynomial()
        return None if terms is None or set(terms) - {()} else terms.get((), Fraction(0))

    def sign(self) -> int:
        """That of the leading coefficient, for a weight that is not zero."""
        return 1 if self._parts[max(self._parts)][0].leading_coefficient() > 0 else -1

    def degree(self) -> int:
        """The power of the sizes by which it multiplies, growth aside: the lowest among its summands."""
        return min(int(top.total_degree() - bottom.total_degree()) for top, bottom in self._parts.values())

    def plain(self) -> "Weight | int":
        """An integer as an `int`, which is far quicker to multiply, to compare and to hash."""
        value = self.as_fraction()
        return int(value) if value is not None and value.denominator == 1 else self

    def factorise(self) -> list[Factored]:
        """The summands, one for each growth. A negative exponent marks a factor of the denominator."""
        summands = []
        for growth, (top, bottom) in sorted(self._parts.items(), key=lambda part: part[0], reverse=True):
            (above, upper), (below, lower) = top.factor(), bottom.factor()
            factors = [(_polynomial(f), sign * int(e)) for sign, side in ((1, upper), (-1, lower)) for f, e in side]
            factors.sort(key=lambda factor: (list(factor[0]), [-value for value in factor[0].values()]))
            summands.append(Factored(_fraction(above / below), growth, tuple(factors)))
        return summands

    def parts(self) -> list[tuple[Growth, Polynomial, Polynomial]]:
        """The summands as they are stored: growth, numerator and denominator."""
        ordered = sorted(self._parts.items(), key=lambda part: part[0], reverse=True)
        return [(growth, _polynomial(top), _polynomial(bottom)) for growth, (top, bottom) in ordered]


Multiple: TypeAlias = Weight | int
"""As `Weight.plain` gives it."""


def sign(weight: Number) -> int:
    return weight.sign() if isinstance(weight, Weight) else 1 if weight > 0 else -1


def _merge_growth(growth: Iterable[Superpolynomial]) -> Growth:
    exponents: Counter[tuple[int, Shape]] = Counter()
    for base, dims, exponent in growth:
        exponents[base, tuple(sorted(set(dims))) if base == -1 else dims] += exponent
    reduced = (Superpolynomial(base, dims, e % 2 if base == -1 else e) for (base, dims), e in exponents.items())
    return tuple(sorted(fast for fast in reduced if fast.exponent))


@lru_cache(maxsize=1 << 10)
def _product(first: Growth, second: Growth) -> Growth:
    return _merge_growth(first + second)


def _lowest(top: fmpq_mpoly, bottom: fmpq_mpoly) -> _RationalFunction:
    if bottom.is_one():
        return top, _UNIT
    if bottom.is_constant():
        return top / bottom.leading_coefficient(), _UNIT
    common = top.gcd(bottom) * bottom.leading_coefficient()
    return top / common, bottom / common


def _accumulate(parts: dict[Growth, _RationalFunction], growth: Growth, ratio: _RationalFunction) -> None:
    if growth in parts:
        (a, b), (c, d) = parts.pop(growth), ratio
        ratio = _lowest(a + c, b) if b == d else _lowest(a * d + c * b, b * d)
    if not ratio[0].is_zero():
        parts[growth] = ratio


def _fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _polynomial(polynomial: fmpq_mpoly) -> Polynomial:
    if polynomial.is_constant():  # most are, and listing the exponents of all dimensions is slow
        return {(): _fraction(polynomial.leading_coefficient())}
    return {
        tuple([dim for dim, power in enumerate(powers) if power for _ in range(power)]): _fraction(value)
        for powers, value in polynomial.terms()
    }
