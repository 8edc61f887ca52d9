"""Turn an answer's trees into one straight-line program. Its data types are in `plan.steps`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from identity_search.model.answer import Answer, Term
from identity_search.model.diagram import Edge
from identity_search.model.signature import Signature
from identity_search.model.weight import Weight
from identity_search.plan.assembly import Assembler, Coefficient, View
from identity_search.plan.contraction import Contractor, Factor
from identity_search.plan.factoring import Monomial, Scaled, add, coefficient, horner, multiplied
from identity_search.plan.rewriting import count_uses, in_order, tightened
from identity_search.plan.steps import Program, Read, Step
from identity_search.plan.tidy import products

Powers = frozenset[tuple[Factor, int]]


class _Frame(NamedTuple):
    """Where in the result a term lies: on which diagonals, and under which masks."""

    roots: tuple[int, ...]
    relations: tuple[Edge, ...]


class _Key(NamedTuple):
    frame: _Frame
    arrays: Powers
    scalars: Powers


def build_program(answer: Answer, multiply_powers: bool = False) -> Program:
    """With `multiply_powers`, an array's cube or higher power is a product of lower ones, which runs much faster."""
    signature = answer.signature
    maker = Contractor(signature.inputs)
    weights = _collected(answer.terms, signature, maker)
    steps = Assembler(signature.result, multiply_powers)
    factors = sorted(
        {factor for key in weights for factor, _ in key.arrays | key.scalars},
        key=lambda factor: (factor.tree.degree, factor.tree.key, factor.nodes),
    )
    lowered = steps.lower([factor.tree for factor in factors], maker.powers)
    rank = {factor: position for position, factor in enumerate(factors)}
    views = [View(lowered[factor.tree], factor.nodes) for factor in factors]

    def monomial(powers: Powers) -> Monomial:
        return {views[at]: exponent for at, exponent in sorted([(rank[f], exponent) for f, exponent in powers])}

    common = _common_weight(weights, len(signature.result))
    inverse = common**-1
    polynomials: dict[tuple[_Frame, Powers], list[tuple[Coefficient, Monomial]]] = defaultdict(list)
    for key, weight in weights.items():
        polynomials[key.frame, key.arrays].append((coefficient(weight * inverse), monomial(key.scalars)))

    # Each array is multiplied once, by the whole scalar polynomial that goes with it.
    alike: dict[tuple[_Frame, frozenset[int]], list[tuple[Coefficient, Monomial]]] = defaultdict(list)
    for (frame, arrays), polynomial in polynomials.items():
        scalar = horner(polynomial, steps)
        scope = frozenset(axis for factor, _ in arrays for axis in factor.nodes)
        alike[frame, scope].append((scalar.weight, {**Counter(scalar.views), **monomial(arrays)}))
    frames: dict[_Frame, list[Scaled]] = defaultdict(list)
    for (frame, _), terms in alike.items():
        frames[frame].append(horner(terms, steps))

    parts = [_framed(add(each, steps), frame, steps) for frame, each in frames.items()]
    axes = tuple(range(len(signature.result)))
    if not parts:
        return _program(signature, steps.combine([], axes))
    total = add(parts, steps)
    last = multiplied(Scaled(coefficient(common * total.weight), total.views), steps)
    return _program(signature, steps.combine([last], axes))


def _program(signature: Signature, result: Step) -> Program:
    steps = in_order(tightened(result))
    shared = [step for step, count in count_uses(steps).items() if count > 1 and not isinstance(step, Read)]
    return Program(signature, tuple(steps), frozenset(shared))


def _collected(terms: Sequence[Term], signature: Signature, maker: Contractor) -> dict[_Key, Weight]:
    values = products([tree for term in terms for tree in term.factors], maker)
    weights: dict[_Key, Weight] = {}
    for weight, trees in terms:
        parts = [value for tree in trees if (value := values[tree])]
        if len(parts) < len(trees):
            continue
        powers: dict[Factor, int] = {}
        for part in parts:
            for factor, exponent in part.factors.items():
                powers[factor] = powers.get(factor, 0) + exponent
            if part.sizes:
                weight = weight * Weight.polynomial({part.sizes: 1})
        frame = _Frame(parts[-1].roots, tuple(sorted(parts[-1].relations))) if signature.result else _Frame((), ())
        arrays = frozenset([item for item in powers.items() if item[0].nodes])
        key = _Key(frame, arrays, frozenset(powers.items()) - arrays)
        weights[key] = weights[key] + weight if key in weights else weight
    return {key: weight for key, weight in weights.items() if weight}


def _common_weight(weights: dict[_Key, Weight], axes: int) -> Weight:
    """One, where taking out the rest would cost more passes over an array than it saves.

    Nor are fractions brought to a denominator that none of them has, such as n(n-1)m(m-1) for two samples.
    """
    common = Weight.common(weights.values())
    growth, _, denominator = common.parts()[0]
    if growth:
        return common
    if not axes:
        return common if any(weight.parts()[0][2] == denominator for weight in weights.values()) else Weight.of(1)
    full = [
        weight
        for key, weight in weights.items()
        if not key.scalars and all(len(factor.nodes) == axes for factor, _ in key.arrays) and key.arrays
    ]

    def passes(unit: Weight) -> int:
        return len({frozenset((weight, -weight)) for weight in full if weight not in (unit, -unit)})

    return common if passes(common) < passes(Weight.of(1)) else Weight.of(1)


def _framed(part: Scaled, frame: _Frame, steps: Assembler) -> Scaled:
    diagonal = {root for axis, root in enumerate(frame.roots) if root != axis}
    if not diagonal and not frame.relations:
        return part
    axes = tuple(sorted({*part.scope, *diagonal, *(axis for _, ends in frame.relations for axis in ends)}))
    weight, view = multiplied(part, steps)
    outside = weight if weight in (1, -1) else 1
    step = steps.combine([(weight * outside, view)], axes)
    for relation in frame.relations:
        step = steps.contract([View(step, axes)], axes, relation)
    filled = tuple(axis for axis, root in enumerate(frame.roots) if root in axes)
    if diagonal:
        step = steps.contract([View(step, axes)], tuple(frame.roots[axis] for axis in filled))
    return Scaled(outside, (View(step, filled),))
