"""Weights and diagrams, written the way that a person would write them."""

from collections import Counter
from collections.abc import Iterable
from itertools import count, islice

from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, Diagram, Piece
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.ratios import Ratio, Vocabulary
from identity_search.ir.signature import Layout, Shape, Signature, grouped
from identity_search.ir.weight import Multiple, Polynomial, Weight
from identity_search.notation import maths
from identity_search.notation.maths import TIGHT, Math
from identity_search.notation.plain import plain

_INDICES = "ijlqrabcefgh"  # k is the parameter of a family
RELATIONS = {EQUAL: "=", LESS: "<", AT_MOST: "≤"}


def describe_weight(weight: Weight, signature: Signature) -> str:
    """As in `3·2^(n−3)` or `−2/(n·(n−1))`."""
    return plain(times_weight(weight, maths.number(1), signature))


def describe_diagram(diagram: Diagram, signature: Signature, weight: Weight | None = None) -> str:
    """As in `Σ_{i,j} A[i,j]²·x[i]`. The axes of an array result are `free_indices`."""
    body = maths.times(maths.power(_piece(piece, signature), n) for piece, n in Counter(diagram).items())
    return plain(body if weight is None else times_weight(weight, body, signature))


def free_indices(signature: Signature) -> list[Math]:
    return indices(signature, len(signature.result))


def declared_names(signature: Signature) -> list[str]:
    return [*signature.dims, *(each.name for each in signature.inputs)]


def indices(signature: Signature, many: int) -> list[Math]:
    """Names for indices that no input or dimension has."""
    taken = declared_names(signature)
    names = (letter + "′" * primes for primes in count() for letter in _INDICES)
    return [maths.name(text) for text in islice((text for text in names if text not in taken), many)]


def state_name(signature: Signature, level: int, rank: int) -> Math:
    """For the state of a sum over noise. No input or dimension has it."""
    names = (letter + "′" * primes for primes in count() for letter in "στ")
    free = (text for text in names if text not in declared_names(signature))
    return maths.name(next(islice(free, level, None)), rank)


def series_variable(signature: Signature) -> Math:
    """No input, dimension or index has its name."""
    names = ("t" + "′" * primes for primes in count())
    return Math("label", text=next(text for text in names if text not in declared_names(signature)))


def times_weight(weight: Multiple, body: Math, signature: Signature) -> Math:
    """The product, with any sign outermost so that a sum can show it as a subtraction."""
    constant = weight if isinstance(weight, int) else weight.as_fraction()
    if constant:  # as most are. Factoring takes far longer
        top, bottom = maths.number(abs(constant.numerator)), maths.number(constant.denominator)
        return _times_ratio(Ratio(1 if constant > 0 else -1, top, bottom), body)
    ratios = _vocabulary(signature).ratios(Weight.of(weight))
    if len(ratios) == 1:
        return _times_ratio(ratios[0], body)
    return maths.times([maths.add([_times_ratio(each, maths.number(1)) for each in ratios]), body])


def weighted_sum(terms: Iterable[tuple[Multiple, Math]], signature: Signature) -> Math:
    return maths.add(positive_first(times_weight(weight, body, signature) for weight, body in terms))


def polynomial(coefficients: Polynomial, signature: Signature) -> Math:
    """The coefficients are integers."""
    return _vocabulary(signature).polynomial(coefficients)


def axis_lengths(shape: Shape, layout: Layout, signature: Signature) -> list[Math]:
    """Of an array as it is passed, as in `m·q` and `n−1`."""
    lengths = [position(Affine(offset=Length.of(dim)), signature) for dim in shape]
    return [maths.times(factors) for factors in grouped(lengths, layout)]


def position(form: Affine, signature: Signature) -> Math:
    """As in `i+w−1` or `n−1−j`. The variables of the form are `Math`."""
    sizes = zip(map(maths.name, signature.dims), form.offset.slopes, strict=False)
    terms = []
    for value, times in [*form.terms.items(), *sizes, (maths.number(1), form.offset.offset)]:
        assert isinstance(value, Math)
        if times:
            term = maths.times([maths.number(abs(times)), value])
            terms.append(term if times > 0 else maths.minus(term))
    return maths.add(positive_first(terms), TIGHT)


def positive_first(terms: Iterable[Math]) -> list[Math]:
    """So that a sum does not open with a minus sign."""
    listed = list(terms)
    first = next((position for position, term in enumerate(listed) if term.kind != "minus"), 0)
    return listed[first : first + 1] + listed[:first] + listed[first + 1 :]


def _vocabulary(signature: Signature) -> Vocabulary[Math]:
    return Vocabulary(
        number=maths.number,
        size=lambda dim: maths.name(signature.dims[dim]),
        power=maths.power,
        exponential=lambda base, exponent: Math("power", (base, exponent)),
        factorial=lambda argument: Math("factorial", (argument,)),
        product=maths.times,
        total=lambda terms: maths.add([term if sign > 0 else maths.minus(term) for sign, term in terms], TIGHT),
        keeps_integers=False,
    )


def _times_ratio(ratio: Ratio[Math], body: Math) -> Math:
    sign, above, below = ratio
    if body.kind == "minus":
        sign, body = -sign, body.parts[0]
    if body.kind == "ratio" and not body.parts[1].rank:
        below, body = maths.gather_powers([below, body.parts[1]]), maths.times([body.parts[0], *body.parts[2:]])
    if below == maths.number(1):
        product = maths.times([above, body])
    else:
        product = Math("ratio", (above, below) if body == maths.number(1) else (above, below, body), rank=body.rank)
    return maths.minus(product) if sign < 0 else product


def _piece(piece: Piece, signature: Signature) -> Math:
    free = len(signature.result)
    names = indices(signature, free + len(piece.dims))
    seen = list(dict.fromkeys(node for label, nodes in piece.edges if label >= 0 for node in nodes if node >= 0))
    seen += [node for node in range(len(piece.dims)) if node not in seen]
    entries, conditions = [], []
    for (label, nodes), repeats in Counter(piece.edges).items():
        ends = [names[~node if node < 0 else free + seen.index(node)] for node in nodes]
        if label < 0:
            conditions.append(maths.fence("[]", maths.infix(RELATIONS[label], *ends)))
        else:
            entries.append(maths.power(maths.subscript(maths.name(signature.inputs[label].name), ends), repeats))
    return maths.sum_over(maths.times(entries + conditions), names[free:])
