"""The difference of two keys, kept whole under a kernel of bounded support.

Multiplied out, (t[i] − t[j])³ for |t[i] − t[j]| < 5 loses all the digits that the keys share. Where all orders between
i and j bound one of these keys, the difference stays a `Deviation`, which the planner sums in blocks of sorted keys.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from identity_search.algebra.atoms import Atoms, Part
from identity_search.algebra.orderings import Key, Ordered, orderings_in
from identity_search.algebra.ring import Ring, Value
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.summands import split_constant
from identity_search.algebra.thresholds import Threshold
from identity_search.ir.diagram import Edge, flatten_pieces
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.rounded import spell_out_jumps
from identity_search.ir.formula.scalars import add, integer_value, minus, multiply, number, subtract
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.links import Deviation, Fading


class Gap(NamedTuple):
    """rate·(left − right) + rest. Each key has an index that the other and the rate lack, and is as it was typed."""

    rate: Node
    left: Node
    right: Node
    rest: Node


def gap_in(node: Node, scope: IndexScope) -> Gap | None:
    """`-(t[i] - t[j]) / 10` has the rate −1/10."""
    match scope.inline_entry(node):
        case e.Mul(factors):
            for place, factor in enumerate(factors):
                if len(factor.free) > 1 and (gap := gap_in(factor, scope)):
                    others = multiply((*factors[:place], *factors[place + 1 :]))
                    if others.free <= gap.left.free & gap.right.free:
                        return gap._replace(rate=multiply((others, gap.rate)), rest=multiply((others, gap.rest)))
        case e.Add(terms):
            for (one, first), (other, second) in permutations(enumerate(terms), 2):
                (times, left), (opposite, right) = split_constant(first), split_constant(second)
                are_apart = left.free - right.free and right.free - left.free and left.free | right.free == node.free
                if are_apart and times == -opposite > 0 and left.has_input and right.has_input and not node.is_complex:
                    rest = add(term for at, term in enumerate(terms) if at not in (one, other))
                    left, right = spell_out_jumps(e.Less(left, right)).children
                    return Gap(number(times), left, right, rest)
    return None


def about_first_key(exponent: Node, scope: IndexScope) -> list[Node] | None:
    """`(t[j] - t[i]) / 10` as `(t[j] - t[0]) / 10` and `(t[0] - t[i]) / 10`, since t / 10 would round a timestamp."""
    gap = gap_in(exponent, scope)
    if gap is None or integer_value(gap.rate) in (1, -1) or gap.rest.free:
        return None
    index, *others = gap.right.free - gap.left.free
    if others or not isinstance(index, e.Index) or scope[index].dim >= len(scope.least):
        return None
    origin = substitute(gap.right, {index: node_of(scope[index].start)})
    left, right = (multiply((gap.rate, subtract(key, origin))) for key in (gap.left, gap.right))
    return [add((left, gap.rest)), minus(right)] if scope.least[scope[index].dim] else None


def has_offset_orders(value: Value, atoms: Atoms) -> bool:
    """Whether some diagram has two orders between the same nodes, one of them on a computed key."""
    for diagram in value:
        facts = [fact for fact in orderings_in(atoms, flatten_pieces(diagram)[1])[0] if fact.sign != "=="]
        counts = Counter(map(_ends, facts))
        computed = (fact for fact in facts if {fact.low[0], fact.high[0]} & atoms.definitions.keys())
        if any(counts[_ends(fact)] > 1 for fact in computed):
            return True
    return False


def count_bounds(facts: Sequence[Ordered], key: Key, other: Key, atoms: Atoms) -> int:
    """The orders between the nodes of the two keys, if they are all bounds on the first. Else 0."""

    def is_bound(one: Key, bound: Key) -> bool:
        part = atoms.definitions.get(bound[0])
        is_threshold = isinstance(part, Part) and isinstance(part.node, Threshold) and part.node.function == "subtract"
        return one == key or (one == other and is_threshold and set(bound[1]) <= set(key[1]))

    ends = frozenset(key[1]) ^ frozenset(other[1])
    across = [fact for fact in facts if fact.sign != "==" and _ends(fact) >= ends]
    return len(across) if all(is_bound(low, high) or is_bound(high, low) for low, _, high in across) else 0


def settle_gaps(value: Value, ring: Ring) -> Value:
    """With each difference multiplied out that lies in no band, and taken for 0 where its keys are equal."""
    total: Value = {}
    for diagram, weight in value.items():
        dims, edges = flatten_pieces(diagram)
        facts, _ = orderings_in(ring.atoms, edges)
        terms: dict[tuple[Edge, ...], int] = {(): 1}
        for edge in edges:
            choices = _settled_edge(edge, facts, ring.atoms)
            terms, before = Counter(), terms
            for (own, times), (more, sign) in ((term, choice) for term in before.items() for choice in choices):
                terms[tuple(sorted((*own, *more)))] += times * sign
        for own, times in terms.items():
            ring.add_to(total, ring.graph(dims, own), weight * Fraction(times))
    return total


def _settled_edge(edge: Edge, facts: Sequence[Ordered], atoms: Atoms) -> list[tuple[tuple[Edge, ...], int]]:
    """A sum of products of edges, each with its sign."""
    if not isinstance(link := atoms.link(edge[0]), Deviation | Fading):
        return [((edge,), 1)]
    start = len(atoms[link.rate].shape) if isinstance(link, Fading) else 0
    left, right = zip((link.left, link.right), atoms.halves(link.left, edge[1][start:]), strict=True)
    if left == right or Ordered(left, "==", right) in facts or Ordered(right, "==", left) in facts:
        return [((), 1)] if isinstance(link, Fading) else []
    summed = [
        pair for pair in ((left, right), (right, left)) if max(set(pair[0][1]) - set(pair[1][1]), default=-1) >= 0
    ]
    if isinstance(link, Fading) or any(count_bounds(facts, *pair, atoms) > 1 for pair in summed):
        return [((edge,), 1)]
    return [((left,), 1), ((right,), -1)]


def _ends(fact: Ordered) -> frozenset[int]:
    return frozenset(fact.low[1]) ^ frozenset(fact.high[1])
