"""The sizes at which an identity holds. Exported code refuses the others."""

from typing import NamedTuple

from identity_search.ir.answer import Answer
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.signature import Sizes
from identity_search.ir.weight import Polynomial, Weight


class Domain(NamedTuple):
    """Where an identity holds."""

    minimum: Sizes
    poles: list[Polynomial]
    """Denominators that may be zero even at or above the minimum."""
    grows: bool
    """Whether every weight has a factor such as 2^n."""
    conditions: tuple[Length, ...]
    """None may be negative."""

    @staticmethod
    def of(answer: Answer) -> "Domain":
        answers = (answer, *answer.others)
        minimum = tuple(map(max, zip(answer.signature.least, *(each.minimum for each in answers), strict=True)))
        weights = {term.weight for each in answers for term in each.terms}
        [common] = Weight.common(weights).factorise()
        grows = any(fast.exponent > 0 and fast.base != -1 for fast in common.growth)
        for tree in postorder(each.program for each in answers):
            weights.update(tree.operation.constants if tree.operation else ())
        [common] = Weight.common(weights).factorise()
        poles = [factor for factor, exponent in common.factors if exponent < 0 and not _stays_positive(factor, minimum)]
        conditions = tuple(dict.fromkeys(length for each in answers for length in each.conditions))
        return Domain(minimum, poles, grows, conditions)


def _stays_positive(polynomial: Polynomial, minimum: Sizes) -> bool:
    """Whether, in the sizes' excess over the minimum, it has a positive constant and no negative coefficient."""
    total = Weight.of(0)
    for monomial, value in polynomial.items():
        term = Weight.of(value)
        for dim in monomial:
            term *= Weight.size(dim) + minimum[dim]
        total += term
    shifted = total.as_polynomial() or {}
    return () in shifted and min(shifted.values()) > 0
