"""From weighted products on the axes of a result to one program: the tree of their sum.

The summands s·A, t·A and B, for scalars s and t, become (s + t)·A + B, which passes over A once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from identity_search.ir.answer import Term
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, Edge, node_dims
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Trace
from identity_search.ir.signature import Shape, Signature
from identity_search.ir.tree import Tree, apply
from identity_search.ir.weight import Multiple, Weight
from identity_search.plan.contraction import Contractor, contract, make_rule
from identity_search.plan.factoring import Monomial, Scaled, add, horner, multiply_factors
from identity_search.plan.factors import UNIT, Factor, entrywise, select_where, weighted_sum
from identity_search.plan.peepholes import apply_peepholes


class Frame(NamedTuple):
    """Where in the result a product lies: on which diagonals and triangles, and under which conditions."""

    edges: tuple[Edge, ...] = ()
    conditions: tuple[Factor, ...] = ()


class Summand(NamedTuple):
    """A weighted product. The node `~axis` is that axis of the result."""

    weight: Weight
    factors: tuple[Factor, ...]
    frame: Frame = Frame()


_Powers = frozenset[tuple[Factor, int]]


class _LikeTerms(NamedTuple):
    frame: Frame
    arrays: _Powers
    scalars: _Powers


def assemble_program(summands: Sequence[Summand], shape: Shape, trace: Trace) -> Tree:
    """Each array is multiplied once, by the whole scalar polynomial that goes with it. The common weight comes last."""
    dims = node_dims((), shape)
    weights = _collect_like_terms(summands)
    if not weights:
        return weighted_sum([], tuple(dims), dims).tree
    common = _common_weight(weights, len(shape))
    inverse = common**-1
    polynomials: dict[tuple[Frame, _Powers], list[tuple[Multiple, Monomial]]] = defaultdict(list)
    for key, weight in weights.items():
        polynomials[key.frame, key.arrays].append(((weight * inverse).plain(), _monomial(key.scalars)))
    alike: dict[tuple[Frame, frozenset[int]], list[tuple[Multiple, Monomial]]] = defaultdict(list)
    for (frame, arrays), polynomial in polynomials.items():
        scalar = horner(polynomial)
        scope = frozenset(node for factor, _ in arrays for node in factor.nodes)
        alike[frame, scope].append((scalar.weight, {**Counter(scalar.factors), **_monomial(arrays)}))
    frames: dict[Frame, list[Scaled]] = defaultdict(list)
    for (frame, _), terms in alike.items():
        frames[frame].append(horner(terms))
    total = add([_in_frame(add(each), frame, dims) for frame, each in frames.items()])
    last = multiply_factors(Scaled((common * total.weight).plain(), total.factors))
    return apply_peepholes(weighted_sum([last], tuple(dims), dims).tree, trace)


def as_term(summand: Summand, shape: Shape, maker: Contractor) -> Term:
    """The summand with its arrays multiplied into one of the result's shape."""
    scalars = tuple(factor.tree for factor in summand.factors if not factor.nodes)
    if not shape and not summand.frame.conditions:
        return Term(summand.weight, scalars)
    dims = node_dims((), shape)
    product = maker.product([factor for factor in summand.factors if factor.nodes], dims)
    array = contract([_apply_frame(product, summand.frame, dims)], tuple(dims), dims)  # a rule, as the search would use
    return Term(summand.weight, (*scalars, array.tree))


def program_of(terms: Sequence[Term], signature: Signature) -> Tree:
    """The program for trees of any grammar. Their sums are done in their own order, so no step costs more."""
    maker = Contractor(signature.inputs)
    done: dict[Tree, Factor] = {}
    for tree in postorder(tree for term in terms for tree in term.factors):
        done[tree] = _rule_as_steps(tree, [done[child] for child in tree.children], maker)
    summands = [Summand(weight, tuple(map(done.__getitem__, trees))) for weight, trees in terms]
    return assemble_program(summands, signature.result, [])


def _rule_as_steps(tree: Tree, children: Sequence[Factor], maker: Contractor) -> Factor:
    """One rule as the steps that a `Contractor` makes, on the free nodes. Axes along which it repeats are left out."""
    rule = tree.rule
    if rule is None:
        return Factor(tree, tuple(~axis for axis in range(len(tree.shape))))
    node = {letter: ~rule.result.index(letter) for letter in rule.result}
    node.update({letter: number for number, letter in enumerate(rule.summed)})
    dims = node_dims((), tree.shape) | {node[x]: dim for x, dim in tree.dims.items()}
    operands = zip(children, rule.operands, strict=True)
    factors = [maker.place(each.tree, tuple(node[subscripts[~n]] for n in each.nodes)) for each, subscripts in operands]
    factors = [factor for factor in factors if factor != UNIT]
    edges: list[Edge] = [(EQUAL, (node[x], ~axis)) for axis, x in enumerate(rule.result) if node[x] != ~axis]
    if rule.where:
        low, relation, high = rule.where
        edges.append((LESS if relation == "<" else AT_MOST, (node[low], node[high])))
    for summed in range(len(rule.summed)):
        touching, ordering = [f for f in factors if summed in f.nodes], [edge for edge in edges if summed in edge[1]]
        factors, edges = [f for f in factors if summed not in f.nodes], [e for e in edges if e not in ordering]
        if touching or ordering:
            factors.append(maker.eliminate(summed, touching, ordering, dims))
        else:
            factors.append(weighted_sum([(Weight.size(dims[summed]), UNIT)], ()))
    return _apply_frame(maker.product(factors, dims), Frame(tuple(edges)), dims)


def _monomial(powers: _Powers) -> Monomial:
    return dict(sorted(powers, key=lambda power: (power[0].tree.degree, power[0].tree.key, power[0].nodes)))


def _collect_like_terms(summands: Iterable[Summand]) -> dict[_LikeTerms, Weight]:
    weights: dict[_LikeTerms, Weight] = {}
    for weight, factors, frame in summands:
        powers = frozenset(Counter([factor for factor in factors if factor != UNIT]).items())
        arrays = frozenset([power for power in powers if power[0].nodes])
        key = _LikeTerms(frame, arrays, powers - arrays)
        weights[key] = weights[key] + weight if key in weights else weight
    return {key: weight for key, weight in weights.items() if weight}


def _common_weight(weights: dict[_LikeTerms, Weight], axes: int) -> Weight:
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


def _in_frame(part: Scaled, frame: Frame, dims: Mapping[int, int]) -> Scaled:
    if frame == Frame():
        return part
    weight, product = multiply_factors(part)
    outside = weight if weight in (1, -1) else 1
    return Scaled(outside, (_apply_frame(weighted_sum([(weight * outside, product)], product.nodes), frame, dims),))


def _apply_frame(value: Factor, frame: Frame, dims: Mapping[int, int]) -> Factor:
    if frame.conditions:
        value = select_where(reduce(lambda *pair: entrywise("and", *pair), frame.conditions), value)
    for label, pair in frame.edges:
        if label != EQUAL:
            value = contract([value], tuple(sorted({*value.nodes, *pair}, reverse=True)), dims)
            value = contract([value], value.nodes, relation=(label, pair))
    if roots := {pair[1]: pair[0] for label, pair in frame.edges if label == EQUAL}:
        value = contract([value], tuple(sorted({*value.nodes, *roots.values()}, reverse=True)), dims)
        nodes = tuple(sorted({*value.nodes, *roots}, reverse=True))
        value = Factor(apply(make_rule([value.nodes], [roots.get(node, node) for node in nodes]), value.tree), nodes)
    return value
