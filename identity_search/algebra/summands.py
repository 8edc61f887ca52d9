"""An expression in several indices as a sum of parts that each have fewer.

`2 * (x[i] - y[j]) + z[i]` gives the two parts `2 * x[i] + z[i]` and `-2 * y[j]`.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import product

from identity_search.algebra.scope import IndexScope
from identity_search.ir import monoids
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.scalars import add, minus, multiply, number

MAX_SUMMANDS = 16
"""A product of sums is multiplied out only up to this many terms. Past that, each is more work than it saves."""


def split_summands(node: Node, scope: IndexScope) -> list[Node] | None:
    """Two or more nodes that add up to this one, none of which has all its indices."""
    groups = _group_by_indices(all_summands(node, scope))
    widest = [each for each in groups if not any(each.free < other.free for other in groups)]
    if len(widest) < 2:
        return None
    hosts = sorted(widest, key=is_negative)  # so that a < b + h and b < a + h have the same keys
    homes = {each: next(wide for wide in hosts if each.free <= wide.free) for each in groups}
    return [add(each for each in groups if homes[each] is wide) for wide in widest]


def sides(difference: Node, scope: IndexScope) -> tuple[Node, Node] | None:
    """(left, right) with right − left equal to the difference, and indices on each side that the other lacks."""
    parts = split_summands(difference, scope)
    if parts is None or add(parts[:-1]).free >= parts[-1].free:
        return None
    first, last = add(parts[:-1]), parts[-1]
    return (minus(first), last) if is_negative(first) else (minus(last), first)


def all_summands(node: Node, scope: IndexScope) -> list[Node]:
    if len(node.free) < 2:
        return [node]
    match scope.inline_entry(node):
        case e.Add(terms):
            return [each for term in terms for each in all_summands(term, scope)]
        case e.Mul(factors):
            choices = [_group_by_indices(all_summands(factor, scope)) for factor in factors]
            if math.prod(map(len, choices)) <= MAX_SUMMANDS:
                return [multiply(choice) for choice in product(*choices)]
        case e.Reduction(monoids.SUM, e.Range() | e.Tuples() as binder, body):
            scope.enter(binder)
            if len(terms := tuple(all_summands(body, scope))) > 1:
                return [_sum_with_sign(binder, term) for term in terms]
    return [node]


def _sum_with_sign(binder: e.Binder, body: Node) -> Node:
    """With a constant factor outside, where it shows the sign."""
    sign, rest = split_constant(body)
    return multiply((number(sign), e.sum_over(binder, rest)))


def split_constant(node: Node) -> tuple[Fraction, Node]:
    """A constant factor, and the rest."""
    if isinstance(node, e.Mul) and isinstance(first := node.factors[0], e.Constant):
        return first.value, multiply(node.factors[1:])
    return Fraction(1), node


def is_negative(node: Node) -> bool:
    """Whether its widest term has a minus sign."""
    while isinstance(node, e.Add):
        node = max(node.terms, key=lambda term: len(term.free))
    return split_constant(node)[0] < 0


def _group_by_indices(terms: Iterable[Node]) -> list[Node]:
    """The sums of the terms that have the same indices."""
    groups: dict[frozenset[e.Variable], list[Node]] = {}
    for term in terms:
        groups.setdefault(term.free, []).append(term)
    return [add(group) for group in groups.values()]
