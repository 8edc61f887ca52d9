"""A variable that passes a gate in each iteration: `h = a[t] * h + b[t]`, or `h = max(h + a[t], b[t])`.

Each b[j] meets the gates of all the iterations after its own. So h is Σ_j (Π_{k>j} a[k])·b[j], or
max_j (b[j] + Σ_{k>j} a[k]).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.substitution import Clauses
from identity_search.ir.graph import postorder
from identity_search.ir.monoids import SUM, FoldTie, Monoid
from identity_search.read import positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.source import writes
from identity_search.read.source.extremes import rivals_in
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.folds import fold_loops, product_over, starting_from


class GatedStep(NamedTuple):
    """What one iteration does. For a sum the gate multiplies the variable, and for an extreme it is added."""

    gate: Node
    term: Node
    monoid: Monoid = SUM
    tie: FoldTie = "shared"


def gated_extreme(effect: Node, is_own: Callable[[Node], bool], unknown: e.LoopState) -> GatedStep | None:
    """For `max(h + a, b)`, `max(h, b) + a` and the like. Adding keeps the order, so it may be done to both sides."""

    def split(node: Node) -> tuple[Node, list[Node]] | None:
        inner = [term for term in e.terms_of(node) if unknown in term.free]
        return (inner[0], [term for term in e.terms_of(node) if term is not inner[0]]) if len(inner) == 1 else None

    gates: dict[Node, list[Node]] = {}

    def is_moved(node: Node) -> bool:
        if (parts := split(node)) and is_own(parts[0]):
            gates[node] = parts[1]
        return node in gates

    contest, added = split(effect) or (effect, [])
    rivals = rivals_in(contest, is_moved, unknown)
    if not rivals or len(rivals) > 1 or rivals[0].conditions or len(gates) != 1:
        return None
    [(_, term, monoid, tie)], [inside] = rivals, gates.values()
    return GatedStep(scalars.add([*inside, *added]), scalars.add([term, *added]), monoid, tie)


def last_after_gates(span: e.Range, first: Node, step: GatedStep, indices: Sequence[Node]) -> Node:
    """The entry at these indices after the loop. Products of the last gates may overflow where the loop does not.

    So it is the last of all the values, unless those take more room than the arrays that the loop reads.
    """
    varying = frozenset([span.index]).union(*(each.free for each in indices))
    is_small = any(isinstance(part, e.Entry) and part.free >= varying for part in postorder([step.gate, step.term]))
    if step.monoid != SUM or span.low.free or span.high.free or not is_small:
        return value_after_gates(span, span.high, first, step)
    count = positions.minus(span.high, span.low)
    values = arrays.new_array(
        (ax.Interval(scalars.ZERO, count, span.index.dim),),
        lambda at: value_after_gates(span, positions.plus(span.low, at[0], 1), first, step),
        is_costly=True,
    )
    has_run = positions.settle_condition(scalars.less(scalars.ZERO, count))
    return scalars.choice(has_run, arrays.entry(values, [positions.plus(count, -1)]), first)


def value_after_gates(span: e.Range, stop: Node, first: Node, step: GatedStep) -> Node:
    """The value after the iterations before `stop`."""
    mirror = writes.mirror_of(span.index, e.Add((step.gate, step.term)))

    def iterations(start: Node) -> tuple[Clauses, Node]:
        """A loop over those from this one on, in the order in which the arrays lie; and the iteration."""
        low, high = (
            (positions.minus(positions.plus(mirror, 1), end) for end in (stop, start)) if mirror else (start, stop)
        )
        ((clauses, place),) = ax.loops_along(ax.Interval(low, high, span.index.dim))
        place = positions.plus(place, low)
        return clauses, positions.minus(mirror, place) if mirror else place

    def gates_from(start: Node) -> Node:
        clauses, iteration = iterations(start)
        gate = evaluate_at(step.gate, {span.index: iteration})
        return product_over(clauses, gate) if step.monoid == SUM else ax.fold_clauses(clauses, gate, e.sum_over)

    clauses, iteration = iterations(span.low)
    term, gates = evaluate_at(step.term, {span.index: iteration}), gates_from(positions.plus(iteration, 1))
    if step.monoid != SUM:
        is_infinite = any(isinstance(each, e.NonFinite) for each in first.free)
        rivals = fold_loops(step.monoid, clauses, scalars.add((term, gates)), step.tie)
        return starting_from(
            first if is_infinite else scalars.add((first, gates_from(span.low))), step.monoid, [rivals], step.tie
        )
    if scalars.integer_value(term) == 0:
        return scalars.multiply((first, gates_from(span.low)))
    # The first value joins the first term, since the product of all the gates may overflow where the loop does not.
    is_run = positions.is_at_least(span.high, positions.plus(span.low, 1))  # else the first gate may not exist
    entering = scalars.multiply((evaluate_at(step.gate, {span.index: span.low if is_run else iteration}), first))
    if scalars.integer_value(first) != 0:
        term = scalars.add((term, scalars.where(scalars.less(iteration, positions.plus(span.low, 1)), entering)))
    is_unchanged = positions.settle_condition(scalars.negation(scalars.less(span.low, stop)))
    return scalars.add((scalars.where(is_unchanged, first), ax.fold_clauses(clauses, scalars.multiply((gates, term)))))
