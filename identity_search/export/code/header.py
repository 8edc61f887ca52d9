"""What exported code says about itself, and the sizes that it refuses."""

import textwrap
from typing import NamedTuple

from identity_search.export.code.spelling import Speller
from identity_search.model.answer import Answer
from identity_search.model.length import Length
from identity_search.model.operations import Combine
from identity_search.model.signature import Signature, Sizes
from identity_search.model.tree import postorder
from identity_search.model.weight import Polynomial, Weight
from identity_search.plan.stored_entries import cost_of

WIDTH = 100
ASSUMPTIONS = {
    "symmetric": "is symmetric",
    "hollow": "has a zero diagonal",
    "binary": "holds only 0 and 1",
    "centered": "sums to zero along its first axis",
    "distinct": "has no two equal entries",
}
"""The properties that can be missing."""
_GAINS = {"order": "of lower order", "constant": "cheaper by a constant factor", "none": "unchanged"}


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
        [common] = Weight.common(weights).factored()
        grows = any(fast.exponent > 0 and fast.base != -1 for fast in common.growth)
        for tree in postorder(each.program for each in answers):
            weights.update(tree.operation.weights if isinstance(tree.operation, Combine) else ())
        [common] = Weight.common(weights).factored()
        poles = [factor for factor, exponent in common.factors if exponent < 0 and not _stays_positive(factor, minimum)]
        conditions = tuple(dict.fromkeys(length for each in answers for length in each.conditions))
        return Domain(minimum, poles, grows, conditions)

    def faults(self, speller: Speller) -> list[str]:
        """Conditions on the sizes, in code, each of which puts them outside the domain."""
        small = [f"{name} < {low}" for name, low in zip(speller.dims, self.minimum, strict=True)]
        negative = [f"{length.spelled(tuple(speller.dims))} < 0" for length in self.conditions]
        return small + negative + [f"{speller.polynomial(pole).text} == 0" for pole in self.poles]

    def describe(self, speller: Speller) -> str:
        bounds = [f"{name} >= {low}" for name, low in zip(speller.dims, self.minimum, strict=True)]
        bounds += [f"{length.spelled(tuple(speller.dims))} >= 0" for length in self.conditions]
        return ", ".join(bounds + [f"{speller.polynomial(pole).text} != 0" for pole in self.poles]) or "all sizes"


def header(answer: Answer, speller: Speller, renamed: dict[str, str], numbers: str, checking: str) -> list[str]:
    """Lines of printable text. The caller still has to make a comment or a string of them."""
    source, signature, domain = answer.source, answer.signature, Domain.of(answer)
    answers = (answer, *answer.others)
    target = source.text if source.kind == "formula" else f"the Python function {source.text}"
    if source.k is not None:
        target += f", at k = {source.k}"
    declared = [(each.name, word) for each in signature.inputs for word in each.properties]
    assumed = [f"{name} {ASSUMPTIONS[word]}" for name, word in declared if word in ASSUMPTIONS]
    cost = cost_of(signature, *(each.program for each in answers)).big_o(signature)
    if source.cost:
        cost += f", against {source.cost.big_o(signature)} as written"
    gains = ", ".join(dict.fromkeys(_GAINS[each.gain] for each in answers if each.gain))
    shapes = [signature.brackets(each.signature.result) for each in answers]
    rows = {
        "Target": target,
        "Approximate": source.taylor is not None
        and f"this is the Taylor expansion of the target to order {source.taylor}, and not the target itself",
        "Inputs": listed_inputs(signature),
        "Renamed": ", ".join(f"{name} is {new} here" for name, new in renamed.items()),
        "Result": ", ".join(f"an array {shape}" if shape else "a scalar" for shape in shapes),
        "Assumes": assumed and f"{'; '.join(assumed)}. {checking}",
        "Valid for": domain.describe(speller),
        "Cost": f"{cost}: {gains}" if gains else cost,
        "Evidence": "; ".join(dict.fromkeys(map(_evidence, answers))),
        "Numbers": numbers,
        "Range": domain.grows
        and "a weight outgrows floats at large sizes. The same formula with mean in place of sum is normalised",
    }
    lines = ["A fast form, written by identity-search.", ""]
    warnings = dict.fromkeys(("Warning", text) for each in answers for text in each.warnings)
    for label, value in [*rows.items(), *warnings]:
        if value:
            text = "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(value).split()))
            lines += textwrap.wrap(text, WIDTH, initial_indent=f"{label + ':':13}", subsequent_indent=" " * 13)
    return lines


def listed_inputs(signature: Signature) -> str:
    arrays = [each.name + signature.brackets(each.shape) for each in signature.inputs]
    return ", ".join(signature.as_arguments(arrays, [f"{name} integer" for name in signature.dims]))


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
