"""Weights as source text, with whole numbers only above and below the line."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from identity_search.export.code.source import ATOM, POWER, SUM, Code, call, product, signed_sum
from identity_search.model.weight import FACTORIAL, Factored, Polynomial, Weight

SIZE_BITS = 31
"""No axis is longer than this many bits can count."""
UNIT = Code("1")


class Ratio(NamedTuple):
    sign: int
    top: Code
    bottom: Code


class Spelled(NamedTuple):
    ratios: list[Ratio]
    """To be added. The first is positive."""
    sign: int
    bits: float
    """A bound on the length of the numbers involved; infinite if they outgrow every polynomial."""


class Speller(NamedTuple):
    dims: Sequence[str]
    power: str
    factorial: str
    huge: str
    """The format of a whole number too long to write in decimal."""

    def weight(self, weight: Weight) -> Spelled:
        constant = weight.as_fraction()
        summands = weight.factored() if constant is None else [Factored(constant, (), ())]
        sign = 1 if summands[0].constant > 0 else -1
        return Spelled([self._ratio(summand, sign) for summand in summands], sign, max(map(_bits, summands)))

    def polynomial(self, coefficients: Polynomial) -> Code:
        summands = []
        for monomial, value in coefficients.items():
            factors = [self._raised(Code(self.dims[dim]), count) for dim, count in Counter(monomial).items()]
            summands.append((1 if value > 0 else -1, self._product(abs(int(value)), factors)))
        return signed_sum(summands)

    def _ratio(self, summand: Factored, sign: int) -> Ratio:
        sides: dict[bool, list[Code]] = {True: [], False: []}
        exponents: dict[tuple[int, bool], Polynomial] = defaultdict(dict)
        for base, dims, exponent in summand.growth:
            if base == FACTORIAL:
                sides[exponent > 0].append(self._raised(call(self.factorial, self.dims[dims[0]]), abs(exponent)))
            else:
                exponents[base, exponent > 0][dims] = Fraction(abs(exponent))
        for (base, above), terms in exponents.items():
            number = Code(str(base), ATOM if base > 0 else SUM)
            sides[above].append(Code(number.at(ATOM) + self.power + self.polynomial(terms).at(ATOM), POWER))
        for factor, exponent in summand.factors:
            sides[exponent > 0].append(self._raised(self.polynomial(factor), abs(exponent)))
        top = self._product(abs(summand.constant.numerator), sides[True])
        bottom = self._product(summand.constant.denominator, sides[False])
        return Ratio(sign if summand.constant > 0 else -sign, top, bottom)

    def _raised(self, base: Code, exponent: int) -> Code:
        return base if exponent == 1 else Code(f"{base.at(ATOM)}{self.power}{exponent}", POWER)

    def _product(self, number: int, factors: list[Code]) -> Code:
        if number != 1 or not factors:
            factors = [Code(str(number) if number.bit_length() < 1024 else self.huge.format(number)), *factors]
        return reduce(lambda left, right: product(left, "*", right), factors)


def _bits(summand: Factored) -> float:
    if summand.growth:
        return float("inf")
    bits = max(summand.constant.numerator.bit_length(), summand.constant.denominator.bit_length()) - 1
    for factor, exponent in summand.factors:
        bits += abs(exponent) * max(
            SIZE_BITS * len(dims) + int(value).bit_length() - 1 for dims, value in factor.items()
        )
    return bits
