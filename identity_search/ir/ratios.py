"""A weight as a sum of ratios, in any language: mathematics, source code, or an expression graph."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Generic, NamedTuple, TypeVar

from identity_search.ir.weight import FACTORIAL, Factored, Polynomial, Weight

T = TypeVar("T")


class Ratio(NamedTuple, Generic[T]):
    sign: int
    top: T
    bottom: T


@dataclass(frozen=True)
class Vocabulary(Generic[T]):
    """How one language writes the parts of a weight."""

    number: Callable[[int], T]
    size: Callable[[int], T]
    power: Callable[[T, int], T]
    """To a fixed exponent of 2 or more."""
    exponential: Callable[[T, T], T]
    factorial: Callable[[T], T]
    product: Callable[[Sequence[T]], T]
    """Of one or more factors."""
    total: Callable[[Sequence[tuple[int, T]]], T]
    """Of one or more terms, each with its sign."""
    keeps_integers: bool = True
    """Whether top and bottom have to be integers at every size, as 2^n/8 has and the shorter 2^(n-3) has not."""

    def ratios(self, weight: Weight) -> list[Ratio[T]]:
        return [self.ratio(summand) for summand in weight.factorise()]

    def polynomial(self, coefficients: Polynomial) -> T:
        """The coefficients are integers. The highest degree comes first, unless that opens with a minus sign."""
        terms = []
        for monomial, value in sorted(coefficients.items(), key=lambda term: (-len(term[0]), term[0])):
            sizes = [self._raise_to(self.size(dim), times) for dim, times in Counter(monomial).items()]
            terms.append((1 if value > 0 else -1, self._multiple(abs(int(value)), sizes)))
        first = next((place for place, (sign, _) in enumerate(terms) if sign > 0), 0)
        return self.total([terms.pop(first), *terms]) if terms else self.number(0)

    def ratio(self, summand: Factored) -> Ratio[T]:
        constant, powers = self._exponentials(summand)
        factors, factorials = list(summand.factors), []
        for base, dims, exponent in summand.growth:
            if base == FACTORIAL:
                argument: Polynomial = {dims: Fraction(1)}
                while not self.keeps_integers and (argument, -exponent) in factors:  # n!/(n·(n−1)) is (n−2)!
                    factors.remove((argument, -exponent))
                    argument = {dims: Fraction(1), (): argument.get((), Fraction(0)) - 1}
                factorials.append((self.factorial(self.polynomial(argument)), exponent))
        powers += [(self.polynomial(factor), exponent) for factor, exponent in factors] + factorials
        above = [self._raise_to(base, exponent) for base, exponent in powers if exponent > 0]
        below = [self._raise_to(base, -exponent) for base, exponent in powers if exponent < 0]
        top, bottom = self._multiple(abs(constant.numerator), above), self._multiple(constant.denominator, below)
        return Ratio(-1 if constant < 0 else 1, top, bottom)

    def _exponentials(self, summand: Factored) -> tuple[Fraction, list[tuple[T, int]]]:
        """What is left of the constant, and the powers with sizes in their exponents: 1 above the line, -1 below."""
        exponents: dict[tuple[int, int], Polynomial] = defaultdict(dict)
        for base, dims, exponent in summand.growth:
            if base != FACTORIAL:
                side = -1 if exponent < 0 and self.keeps_integers else 1
                exponents[base, side][dims] = Fraction(exponent * side)
        alike = defaultdict(list)
        for (base, side), terms in exponents.items():
            alike[tuple(terms.items()), side].append(base)
        constant, powers = summand.constant, []
        for (monomials, side), bases in alike.items():
            base, terms = math.prod(bases), dict(monomials)
            if base > 1 and not self.keeps_integers:
                shift = _multiplicity(base, constant.numerator) - _multiplicity(base, constant.denominator)
                constant /= Fraction(base) ** shift
                terms |= {(): Fraction(shift)} if shift else {}
            powers.append((self.exponential(self.number(base), self.polynomial(terms)), side))
        return constant, powers

    def _raise_to(self, base: T, exponent: int) -> T:
        return base if exponent == 1 else self.power(base, exponent)

    def _multiple(self, number: int, factors: list[T]) -> T:
        return self.product(factors if number == 1 and factors else [self.number(number), *factors])


def _multiplicity(base: int, number: int) -> int:
    times = 0
    while number % base == 0:
        number, times = number // base, times + 1
    return times
