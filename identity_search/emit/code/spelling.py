"""Weights as source text, with integers only above and below the line."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

from identity_search.ir.ratios import Ratio, Vocabulary
from identity_search.ir.weight import Factored, Weight
from identity_search.notation.code import ATOM, POWER, SUM, Code, call, product, signed_sum

SIZE_BITS = 31
"""No axis is longer than this many bits can count."""


class Spelled(NamedTuple):
    ratios: list[Ratio[Code]]
    """To be added. The first is positive."""
    sign: int
    bits: float
    """A bound on the length of the numbers involved; infinite if they outgrow every polynomial."""


class Speller(NamedTuple):
    dims: Sequence[str]
    power: str
    factorial: str
    huge: str
    """The format of an integer too long to write in decimal."""

    def weight(self, weight: Weight) -> Spelled:
        constant = weight.as_fraction()
        summands = weight.factorise() if constant is None else [Factored(constant, (), ())]
        ratios = list(map(self.vocabulary.ratio, summands))
        sign = ratios[0].sign
        return Spelled([each._replace(sign=each.sign * sign) for each in ratios], sign, max(map(_bits, summands)))

    @property
    def vocabulary(self) -> Vocabulary[Code]:
        return Vocabulary(
            number=self._number,
            size=lambda dim: Code(self.dims[dim]),
            power=lambda base, exponent: self._power_code(base, Code(str(exponent))),
            exponential=self._power_code,
            factorial=partial(call, self.factorial),
            product=partial(reduce, lambda left, right: product(left, "*", right)),
            total=signed_sum,
        )

    def _number(self, number: int) -> Code:
        return Code(
            str(number) if number.bit_length() < 1024 else self.huge.format(number), SUM if number < 0 else ATOM
        )

    def _power_code(self, base: Code, exponent: Code) -> Code:
        return Code(base.at(ATOM) + self.power + exponent.at(ATOM), POWER)


def _bits(summand: Factored) -> float:
    if summand.growth:
        return float("inf")
    bits = max(summand.constant.numerator.bit_length(), summand.constant.denominator.bit_length()) - 1
    for factor, exponent in summand.factors:
        bits += abs(exponent) * max(
            SIZE_BITS * len(dims) + int(value).bit_length() - 1 for dims, value in factor.items()
        )
    return bits
