"""A median, a quantile or the entry at some rank, as one step on operands that are solved in their own right.

`median(x[i:i + w])` is a `RangeQuantile` of x, with the start i and the count w. If the entries depend on i in another
way, as `abs(x[i:i + w] - x[i])` do, each window is written out and sorted.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from identity_search.algebra.atoms import Part
from identity_search.algebra.guards import Guarded
from identity_search.algebra.ring import NoNormalForm
from identity_search.algebra.scope import IndexScope
from identity_search.derive.folds import LinkedLoop, by_routine
from identity_search.derive.form import Derivation, Setting, Solver
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import collect_terms, linear_form, node_of, terms_in
from identity_search.ir.formula.quantiles import Quantile, first_read
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ops.entrywise import is_indicator
from identity_search.ops.quantiles import AxisQuantile, BandQuantile, RangeQuantile
from identity_search.plan.factors import Factor, all_nodes, apply_operation, as_boolean, operands_of
from identity_search.plan.fast_sums import band_of_links
from identity_search.plan.placed_links import PlacedLink


class Operands(NamedTuple):
    scope: IndexScope
    over: Callable[[Node, tuple[Index, ...]], Factor]
    """A node as an array over its free indices, which ends with these axes."""
    integer: Callable[[Node], Factor]


def quantile_step(node: Quantile, operands: Operands) -> Factor:
    level = operands.integer(node.level) if node.interpolation == "rank" else operands.over(node.level, ())
    axes, (test, _) = node.entries.axes, node.selection
    kind: type[AxisQuantile | RangeQuantile] = RangeQuantile
    if not (arrays := _as_ranges(node, operands)):
        kind, arrays = AxisQuantile, [operands.over(node.entries.body, axes)]
        if scalars.integer_value(test) != 1:
            kept = operands.over(test, axes)
            kept = Factor(kept.tree, (*kept.nodes[: -len(axes)], *arrays[0].nodes[-len(axes) :]))
            arrays += operands_of(kept) if is_indicator(kept.tree) else [as_boolean(kept)]
    entries, *others = arrays
    nodes = tuple(each for each in all_nodes([*arrays, level]) if each not in entries.nodes[-len(axes) :])
    return apply_operation(kind, [entries, level, *others], nodes, interpolation=node.interpolation, ties=node.ties)


def quantile_in_band(node: Quantile, part: Part, setting: Setting, solve: Solver) -> Derivation | None:
    """Where it keeps a group, or the keys between bounds, those are a range once they are sorted."""
    (along, *more), (test, body) = node.entries.axes, node.selection
    if more or node.level.free or node.interpolation == "rank" or any(each.is_complex for each in postorder([test])):
        return None
    level = solve(Part(node.level, ()))

    def routine(
        summed: int, stays: int, links: Sequence[PlacedLink], arrays: Sequence[Factor], dims: Mapping[int, int]
    ) -> Factor | None:
        if len(arrays) > 1 or not (band := band_of_links(summed, stays, links, dims)):
            return None
        nodes = tuple(each for each in all_nodes([band, *arrays]) if each != summed)
        operands = [*arrays, Factor(level.program, ()), band]
        return apply_operation(BandQuantile, operands, nodes, interpolation=node.interpolation, ties=node.ties)

    loop = LinkedLoop(along, scalars.conjuncts(test), body, routine)
    found = by_routine(loop, IndexScope(part.axes, setting.ring()), setting, solve)
    return found and found.built_on([level])


def _as_ranges(node: Quantile, operands: Operands) -> list[Factor] | None:
    """One array, and the start and the count of each range in it. To read many ranks of each, a sort is better."""
    (step, *more), (test, body), scope = node.entries.axes, node.selection, operands.scope
    count = length = node_of(Length.of(step.dim))
    match test:
        case e.Less(left, right) if left is step and step not in right.free and e.is_position(right):
            count = right
        case _ if scalars.integer_value(test) != 1:
            return None
    read = first_read(body, step)
    start = node_of(Affine({each: times for each, times in terms_in(read) if step not in each.free}, read.offset))
    if more or not node.level.free <= node.entries.free | node.kept.free:
        return None
    with suppress(NoNormalForm):
        scope.enter(e.Range(place := Index(step.dim), start, _collected(scalars.add((start, count)))))
        _, dim, origin = scope[place]
        index, start = Index(dim), _collected(scalars.subtract(start, node_of(origin)))
        body = _counted_from(body, step, _collected(scalars.subtract(index, start)))
        if not start.free.isdisjoint(body.free) or start.free | count.free <= body.free:
            return None
        if not ((spare := linear_form(scalars.subtract(length, count))) and scope.proves(spare)):
            count = scalars.call("minimum", count, length)
        return [operands.over(body, (index,)), operands.integer(start), operands.integer(count)]
    return None


def _counted_from(body: Node, step: Index, position: Node) -> Node:
    """With the position in place of the step, and without the guards that keep the step to its window."""

    @cache
    def copy(node: Node) -> Node:
        if node is step or step not in node.free:
            return position if node is step else node
        if isinstance(node, Guarded) and not node.condition.has_input:
            return copy(node.body)
        return _collected(scalars.rebuild(node, copy))

    return copy(body)


def _collected(node: Node) -> Node:
    """A sum of positions with like terms collected, so that those that cancel are gone."""
    if not isinstance(node, e.Add) or not e.is_position(node):
        return node
    return node_of(collect_terms(node, {}))
