"""What exported code says about itself, and the sizes that it refuses."""

import textwrap
from typing import NamedTuple

from identity_search.export.code.spelling import Speller
from identity_search.model.answer import Answer
from identity_search.model.cost import program_cost
from identity_search.model.signature import Sizes
from identity_search.model.weight import Polynomial, Weight

WIDTH = 100
_ASSUMPTIONS = {
    "symmetric": "is symmetric",
    "hollow": "has a zero diagonal",
    "binary": "holds only 0 and 1",
    "centered": "sums to zero along its first axis",
}


class Domain(NamedTuple):
    """Where an identity holds."""

    minimum: Sizes
    poles: list[Polynomial]
    """Denominators that may be zero even at or above the minimum."""
    grows: bool
    """Whether every weight has a factor such as 2^n."""

    @staticmethod
    def of(answer: Answer) -> "Domain":
        [common] = Weight.common(term.weight for term in answer.terms).factored()
        below = [factor for factor, exponent in common.factors if exponent < 0]
        poles = [factor for factor in below if not _stays_positive(factor, answer.minimum)]
        return Domain(answer.minimum, poles, any(fast.exponent > 0 and fast.base != -1 for fast in common.growth))

    def describe(self, speller: Speller) -> str:
        bounds = [f"{name} >= {low}" for name, low in zip(speller.dims, self.minimum, strict=True) if low]
        return ", ".join(bounds + [f"{speller.polynomial(pole).text} != 0" for pole in self.poles]) or "all sizes"


def header(answer: Answer, domain: Domain, speller: Speller, renamed: dict[str, str], numbers: str) -> list[str]:
    """Lines of printable text. The caller still has to make a comment or a string of them."""
    source, signature = answer.source, answer.signature
    target = source.text if source.kind == "formula" else f"the Python function {source.text}"
    if source.k is not None:
        target += f", at k = {source.k}"
    assumed = [f"{each.name} {_ASSUMPTIONS[word]}" for each in signature.inputs for word in each.properties]
    order = program_cost(answer.program).big_o(signature)
    rows = {
        "Target": target,
        "Approximate": source.taylor is not None
        and f"this is the Taylor expansion of the target to order {source.taylor}, and not the target itself",
        "Inputs": ", ".join(each.name + signature.brackets(each.shape) for each in signature.inputs),
        "Renamed": ", ".join(f"{name} is {new} here" for name, new in renamed.items()),
        "Result": f"an array {signature.brackets(signature.result)}" if signature.result else "a scalar",
        "Assumes": assumed and f"{'; '.join(assumed)}. The code does not check this",
        "Valid for": domain.describe(speller),
        "Cost": f"{order}, against {source.cost.big_o(signature)} as written" if source.cost else order,
        "Evidence": _evidence(answer),
        "Numbers": numbers,
        "Range": domain.grows
        and "a weight outgrows floats at large sizes. The same formula with mean in place of sum is normalised",
    }
    lines = ["A fast form, written by identity-search.", ""]
    for label, value in rows.items():
        if value:
            text = "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(value).split()))
            lines += textwrap.wrap(text, WIDTH, initial_indent=f"{label + ':':13}", subsequent_indent=" " * 13)
    return lines


def _evidence(answer: Answer) -> str:
    route = "found by search" if answer.method == "search" else "derived by algebra"
    if answer.evidence == "proved":
        return f"{route}, and proved for all valid sizes"
    count = len(answer.check.sizes)
    return f"{route}, and checked on random samples at {count} size{'s' * (count != 1)}; not proved"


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
