"""Functions of the sizes that hold only from some size on, and the record of that size.

`(n - 1) / (n - 1)` becomes the weight 1, and `Assumptions` notes that the result holds from n = 2.
"""

import math
from fractions import Fraction
from itertools import product

from identity_search.errors import BadInput
from identity_search.ir.diagram import Expansion
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.weight import FACTORIAL, Superpolynomial, Weight

_MAX_SHIFT = 1000
"""The largest c in factorial(n + c), and in a constant power."""
_MAX_GRID = 1000
"""Points at which a remainder is tried. That is a few milliseconds, and enough for a cubic in four sizes."""

_Divisor = frozenset[tuple[Shape, Fraction]]


class NoNormalForm(BadInput):
    """The formula cannot be expanded in diagrams. The text is a clause that says why."""


def linear(weight: Weight) -> tuple[int | None, Fraction, Fraction] | None:
    """(dim, a, b) if the weight is a·size + b. A constant has no dimension."""
    terms = weight.as_polynomial()
    if terms is None:
        return None
    offset = terms.pop((), Fraction(0))
    if not terms:
        return None, Fraction(0), offset
    (monomial, slope), *others = terms.items()
    return None if others or len(monomial) > 1 else (monomial[0], slope, offset)


def exact_divmod(top: Weight, bottom: Weight) -> tuple[Weight, Weight]:
    """`divmod`, where the remainder is the same at every size, as it is in n (n - 1) // 2."""
    terms, divisor = top.as_polynomial(), bottom.as_fraction()
    if terms is not None and divisor:
        # A polynomial with integer values on a grid one wider than its degrees has them at every integer point.
        grid = [range(1 + max((monomial.count(dim) for monomial in terms), default=0)) for dim in range(MAX_DIMS)]
        if math.prod(map(len, grid)) <= _MAX_GRID:
            remainder, *others = {top.at(sizes) % divisor for sizes in product(*grid)}
            if not others:
                return (top - remainder) / divisor, Weight.of(remainder)
    raise NoNormalForm("it applies % or // to a size, with a remainder that is not the same at every size")


class Assumptions:
    def __init__(self, least: Sizes) -> None:
        self._least = list(least)
        self._integers = {dim for dim, size in enumerate(least) if not size}
        self._divisors: set[_Divisor] = set()

    def require(self, dim: int, size: int) -> None:
        self._least[dim] = max(self._least[dim], size)

    def inverse(self, weight: Weight) -> Weight:
        if not weight:
            raise NoNormalForm("it divides by zero")
        summand, *others = weight.factorise()
        if others:
            raise NoNormalForm("it divides by a sum of terms that grow at different rates, such as 2**n - 1")
        self._divisors.update(frozenset(factor.items()) for factor, exponent in summand.factors if exponent > 0)
        return weight**-1

    def power(self, base: Weight, exponent: Weight) -> Weight:
        number, times = base.as_fraction(), exponent.as_fraction()
        if times is not None and times.denominator == 1 and abs(times.numerator) <= _MAX_SHIFT:
            return (base if times >= 0 else self.inverse(base)) ** abs(times.numerator)
        terms = exponent.as_polynomial()
        if not number or terms is None or any(each.denominator != 1 for each in terms.values()):
            raise NoNormalForm("it has a power that is not a number to a polynomial of the sizes, as 2**(n - 1) is")
        if abs(terms.get((), 0).numerator) > _MAX_SHIFT or (number.numerator * number.denominator).bit_length() > 64:
            raise NoNormalForm("it has a power that is too large")
        return Weight.exponential(number, exponent)

    def factorial(self, weight: Weight) -> Weight:
        dim, slope, offset = linear(weight) or (0, None, Fraction(0))
        if offset.denominator == 1 and abs(offset) <= _MAX_SHIFT:
            shift = offset.numerator
            if dim is None and shift >= 0:
                return Weight.of(math.factorial(shift))
            if dim is not None and slope == 1:
                self.require(dim, -shift)
                rising = (Weight.size(dim) + step for step in range(1, shift + 1))
                of_size = Weight.growing([Superpolynomial(FACTORIAL, (dim,), 1)])
                return math.prod(rising, start=of_size) / Weight.falling(dim, max(0, -shift))
        raise NoNormalForm("it has a factorial of something other than a size plus a small number")

    def adopt(self, length: Length, largest: float) -> bool:
        """Assume that a length is not negative, if it is so from a size no larger than this.

        An integer input is free.
        """
        match [(dim, slope) for dim, slope in enumerate(length.slopes) if slope]:
            case [(dim, slope)] if slope > 0 and dim not in self._integers and -(length.offset // slope) <= largest:
                self.require(dim, -(length.offset // slope))
                return True
        return False

    def minimum(self, expansion: Expansion) -> Sizes:
        """Sizes from which the expansion equals the formula, wherever none of its weights divides by zero.

        A divisor that has cancelled still counts: where it is zero, the formula has no value, or its loop is empty.
        """
        if self._divisors:
            poles = {
                frozenset(factor.items())
                for weight in expansion.values()
                for summand in weight.factorise()
                for factor, exponent in summand.factors
                if exponent < 0
            }
            for divisor in sorted(self._divisors - poles, key=sorted):
                self._avoid(Weight.polynomial(dict(divisor)))
            roots = {_root(Weight.polynomial(dict(divisor))) for divisor in self._divisors}
            for dim in range(len(self._least)):
                while (dim, self._least[dim]) in roots:
                    self._least[dim] += 1
        return tuple(self._least)

    def _avoid(self, divisor: Weight) -> None:
        """Raise the minimum past every zero of an irreducible polynomial."""
        terms = divisor.as_polynomial() or {}
        dims = {dim for monomial in terms for dim in monomial}
        if len(dims) == 1:
            dim, root = _root(divisor) or (0, 0)
            self.require(dim, root + 1)
            return
        if len({each > 0 for monomial, each in terms.items() if monomial}) > 1:
            raise NoNormalForm("it divides by a difference of sizes, which then cancels")
        sign = next(each for monomial, each in terms.items() if monomial)
        for _ in range(_MAX_SHIFT):  # it is monotone in every size
            if divisor.at(tuple(self._least)) * sign > 0:
                return
            for dim in dims:
                self._least[dim] += 1
        raise NoNormalForm("it divides by something that is zero at large sizes")


def _root(factor: Weight) -> tuple[int, int] | None:
    """The dimension and the size at which a linear factor is zero."""
    dim, slope, offset = linear(factor) or (None, Fraction(0), Fraction(0))
    return None if dim is None or (offset / slope).denominator != 1 else (dim, int(-offset / slope))
