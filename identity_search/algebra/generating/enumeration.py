"""What is left where no rule takes a sum over noise out: to visit all its states, and those of the smaller side."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import permutations

from identity_search.algebra.generating.exponentials import values_of, weight_of
from identity_search.algebra.generating.exponents import exponent_of, noise_of
from identity_search.algebra.generating.linearity import is_beyond_ring
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.enumeration import Either, Enumerated, StateEntry, States, with_entries
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.graph import postorder, transform
from identity_search.ir.monoids import PROD, SUM
from identity_search.ir.rewrite import Trace, apply_first, rewrite

MOST_NESTED = 3
"""Sums over noise whose order is chosen. Each order is tried."""


class _Ordered(e.Reduction):
    """A sum whose place in its nest has been chosen."""


def in_best_order(node: Node, scope: IndexScope, sum_out: Callable[[Node], Node]) -> Node | None:
    """A nest of sums over noise, in the order that leaves the fewest to visit. Of two such, the sizes choose."""
    noises, body = list[e.Noise](), node
    while (noise := noise_of(body)) and not isinstance(body, _Ordered):
        noises.append(noise)
        body = scope.inline_entry(body.children[-1])
    is_independent = all(each.chance.free.isdisjoint(noises) for each in noises if each.chance)
    if not (1 < len(noises) <= MOST_NESTED and is_independent and is_beyond_ring(node)):
        return None
    orders: dict[tuple[tuple[int, tuple[int, ...]], ...], Node] = {}
    for order in permutations(noises):
        nest = body
        for noise in reversed(order):
            nest = _Ordered(SUM, noise, nest)
        left = _deepest_nest(sum_out(nest))
        if len(left) < len(noises) and all(map(values_of, left)):
            orders.setdefault(tuple(sorted((len(values_of(each)), each.shape) for each in left)), nest)
    match [left for left in orders if len(left) == min(map(len, orders))]:
        case [one, other, *_]:
            bases = {base: round(100 * math.log(base)) for base, _ in one + other}
            unit = math.gcd(*bases.values()) or 1
            sizes = (
                scalars.add(
                    scalars.multiply([scalars.number(bases[base] // unit), *map(e.Size, shape)]) for base, shape in left
                )
                for left in (other, one)
            )
            return Either(scalars.less(*sizes), orders[other], orders[one])
        case [only]:
            return orders[only]
    return None


def _deepest_nest(root: Node) -> list[e.Noise]:
    nests: dict[Node, list[e.Noise]] = {}
    for node in postorder([root]):
        inner = max((nests[child] for child in node.children), key=len, default=list[e.Noise]())
        nests[node] = [noise, *inner] if (noise := noise_of(node)) and is_beyond_ring(node) else inner
    return nests[root]


@rewrite("every state", "Σ_v f(v) = f(v₁) + f(v₂) + …", "v takes finitely many values, and no rule shortens the sum")
def every_state(node: Node, scope: IndexScope) -> Node | None:
    is_log = _is_logsumexp(node)
    total = node.children[0] if is_log else node
    if not (noise := noise_of(total)) or not (values := values_of(noise)):
        return None
    body = total.children[-1].children[0] if is_log else total.children[-1]
    levels = (each.states.level + 1 for each in postorder([total]) if isinstance(each, Enumerated))
    states, place = States(noise.shape, tuple(values), max(levels, default=0)), tuple(map(Index, noise.shape))
    state = e.Array(place, StateEntry(states, place))
    body = with_entries(body, noise, lambda indices: e.Entry(state, indices))
    if noise.law == "values":
        return Enumerated(states, body, is_log)
    axes = tuple(map(Index, noise.shape))
    weight = weight_of(noise, e.Entry(state, axes))
    weight = (exponent_of(weight, scope) or scalars.call("log", weight)) if is_log else weight
    for index in axes:
        weight = e.Reduction(SUM if is_log else PROD, e.Tuples((index,)), weight)
    return Enumerated(states, (scalars.add if is_log else scalars.multiply)((body, weight)), is_log)


ENUMERATION = (every_state,)


def _is_logsumexp(node: Node) -> bool:
    if node.label != "log" or node.is_complex or not noise_of(node.children[0]):
        return False
    return node.children[0].children[-1].label == "exp"


def visit_states(
    root: Node, scope: IndexScope, trace: Trace, is_chosen: Callable[[Node], bool], sum_out: Callable[[Node], Node]
) -> Node:
    """Of the sums over noise that are chosen, and of all those inside them that `sum_out` leaves."""

    @cache
    def change(node: Node, is_inside: bool) -> Node:
        total = node.children[0] if _is_logsumexp(node) else node
        is_visited = bool(noise_of(total)) and (is_inside or is_chosen(total))
        children = map(sum_out, total.children) if is_visited and not is_inside else total.children
        copy = e.with_children(total, [change(child, is_inside or is_visited) for child in children])
        copy = copy if total is node else e.with_children(node, [copy])
        return (is_visited and apply_first(ENUMERATION, copy, scope, trace)) or copy

    return change(root, False) if any(map(noise_of, postorder([root]))) else root


def as_choices(root: Node) -> Node:
    """With each `Either` as the sum of its two cases, which is what its program means."""

    def change(node: Node, children: Sequence[Node]) -> Node:
        return scalars.choice(*children) if isinstance(node, Either) else e.with_children(node, children)

    return transform([root], change)[0]
