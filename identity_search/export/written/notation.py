"""Weights and diagrams, written the way that a person would write them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import count, islice

from identity_search.export.written import maths
from identity_search.export.written.maths import TIGHT, Math
from identity_search.export.written.plain import plain
from identity_search.model.diagram import AT_MOST, EQUAL, LESS, Diagram, Piece
from identity_search.model.signature import Signature
from identity_search.model.weight import FACTORIAL, Factored, Polynomial, Weight

_INDICES = "ijlqrabcefgh"  # k is the parameter of a family
_RELATIONS = {EQUAL: "=", LESS: "<", AT_MOST: "≤"}


def describe_weight(weight: Weight, signature: Signature) -> str:
    """As in `3·2^(n−3)` or `−2/(n·(n−1))`."""
    return plain(weighted(weight, maths.number(1), signature))


def describe_diagram(diagram: Diagram, signature: Signature, weight: Weight | None = None) -> str:
    """As in `Σ_{i,j} A[i,j]²·x[i]`. The axes of an array result are `free_indices`."""
    body = maths.times(maths.power(_piece(piece, signature), n) for piece, n in Counter(diagram).items())
    return plain(body if weight is None else weighted(weight, body, signature))


def free_indices(signature: Signature) -> list[Math]:
    return indices(signature, len(signature.result))


def declared_names(signature: Signature) -> list[str]:
    return [*signature.dims, *(each.name for each in signature.inputs)]


def indices(signature: Signature, many: int) -> list[Math]:
    """Names for indices that no input or dimension has."""
    taken = declared_names(signature)
    names = (letter + "′" * primes for primes in count() for letter in _INDICES)
    return [maths.name(text) for text in islice((text for text in names if text not in taken), many)]


def weighted(weight: Weight, body: Math, signature: Signature) -> Math:
    """The product, with any sign outermost so that a sum can show it as a subtraction."""
    summands = weight.factored()
    if len(summands) == 1:
        return _summand(summands[0], body, signature)
    return maths.times([maths.add([_summand(each, maths.number(1), signature) for each in summands]), body])


def polynomial(coefficients: Polynomial, signature: Signature) -> Math:
    """The coefficients are integers."""
    terms = []
    for monomial, value in sorted(coefficients.items(), key=lambda term: (-len(term[0]), term[0])):
        sizes = [maths.power(maths.name(signature.dims[dim]), n) for dim, n in Counter(monomial).items()]
        term = maths.times([maths.number(abs(int(value))), *sizes])
        terms.append(maths.minus(term) if value < 0 else term)
    return maths.add(positive_first(terms), TIGHT)


def positive_first(terms: Iterable[Math]) -> list[Math]:
    """So that a sum does not open with a minus sign."""
    listed = list(terms)
    first = next((position for position, term in enumerate(listed) if term.kind != "minus"), 0)
    return listed[first : first + 1] + listed[:first] + listed[first + 1 :]


def _summand(summand: Factored, body: Math, signature: Signature) -> Math:
    constant, top = _exponentials(summand, signature)
    factors = list(summand.factors)
    written: list[tuple[Math, int]] = []
    for base, dims, exponent in summand.growth:
        if base == FACTORIAL:
            argument: Polynomial = {dims: Fraction(1)}
            while (argument, -exponent) in factors:  # n!/(n·(n−1)) is (n−2)!
                factors.remove((argument, -exponent))
                argument = {dims: Fraction(1), (): argument.get((), Fraction(0)) - 1}
            written.append((Math("factorial", (polynomial(argument, signature),)), exponent))
    written[:0] = [(polynomial(factor, signature), exponent) for factor, exponent in factors]
    above = maths.times([maths.number(abs(constant.numerator)), *top, *_raised(written, 1)])
    below = maths.times([maths.number(constant.denominator), *_raised(written, -1)])
    if below == maths.number(1):
        product = maths.times([above, body])
    else:
        product = Math("ratio", (above, below) if body == maths.number(1) else (above, below, body), rank=body.rank)
    return maths.minus(product) if constant < 0 else product


def _raised(factors: Sequence[tuple[Math, int]], side: int) -> list[Math]:
    return [maths.power(factor, exponent * side) for factor, exponent in factors if exponent * side > 0]


def _exponentials(summand: Factored, signature: Signature) -> tuple[Fraction, list[Math]]:
    """The powers with sizes in their exponents, and what is left of the constant once they take their share of it."""
    exponents: dict[int, Polynomial] = defaultdict(dict)
    for base, dims, exponent in summand.growth:
        if base != FACTORIAL:
            exponents[base][dims] = Fraction(exponent)
    alike: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for base, terms in exponents.items():
        alike[tuple(terms.items())].append(base)
    constant = summand.constant
    written = []
    for bases in alike.values():
        base, shift = math.prod(bases), 0
        while base > 1 and constant.numerator % base == 0:
            constant, shift = constant / base, shift + 1
        while base > 1 and constant.denominator % base == 0:
            constant, shift = constant * base, shift - 1
        terms = exponents[bases[0]] | ({(): Fraction(shift)} if shift else {})
        written.append(Math("power", (maths.number(base), polynomial(terms, signature))))
    return constant, written


def _piece(piece: Piece, signature: Signature) -> Math:
    free = len(signature.result)
    names = indices(signature, free + len(piece.dims))
    seen = list(dict.fromkeys(node for label, nodes in piece.edges if label >= 0 for node in nodes if node >= 0))
    seen += [node for node in range(len(piece.dims)) if node not in seen]
    entries, conditions = [], []
    for (label, nodes), repeats in Counter(piece.edges).items():
        ends = [names[~node if node < 0 else free + seen.index(node)] for node in nodes]
        if label < 0:
            conditions.append(maths.fence("[]", maths.infix(_RELATIONS[label], *ends)))
        else:
            entries.append(maths.power(maths.indexed(maths.name(signature.inputs[label].name), ends), repeats))
    return maths.summed(maths.times(entries + conditions), names[free:])
