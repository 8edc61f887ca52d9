"""A program at some of its entries only, by moving the choice of entries towards the inputs.

The entries (p[e], q[e]) of `exp(X @ Y.T)` become `exp(sum(X[p] * Y[q], axis=1))`.
"""

from collections.abc import Mapping
from functools import cache

from identity_search.ir.length import Length
from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule
from identity_search.ops.indexing import Gather, Positions, Slice
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.quantiles import AxisQuantile
from identity_search.ops.reduction import Reduce
from identity_search.plan.factors import (
    Factor,
    Nodes,
    as_number,
    dims_of,
    entrywise,
    integer_constant,
    on_axes,
    operands_of,
    positions,
    reapply,
    select_where,
    weighted_sum,
)
from identity_search.plan.slicing import gather

ROW = -1
"""The node that runs over the chosen entries."""


def at_places(array: Factor, places: Mapping[int, Tree]) -> Factor:
    """`places` has a vector of positions for some nodes. Those give way to `ROW`, which is then the first."""
    return _Restriction().at(array, places)


def has_lanes(step: Tree) -> bool:
    """Whether each entry needs only the operands' entries that line up with it, but along its `joined_axes`."""
    operation = step.operation
    if isinstance(operation, Rule):
        return not operation.is_running_sum
    return operation is not None and (
        operation.is_entrywise or isinstance(operation, Reduce | AxisQuantile | Slice | Gather | LinearAlgebra)
    )


def joined_axes(step: Tree) -> set[int]:
    """Those of a matrix that is computed whole."""
    if not isinstance(operation := step.operation, LinearAlgebra):
        return set()
    return {axis for axis, letter in enumerate(operation.result) if letter not in operation.batch}


class _Restriction:
    def __init__(self) -> None:
        self._on_axes = cache(self._restrict)

    def at(self, array: Factor, places: Mapping[int, Tree]) -> Factor:
        chosen = tuple(map(places.get, array.nodes))
        if not any(chosen):
            return array
        return Factor(self._on_axes(array.tree, chosen), (ROW, *(node for node in array.nodes if node not in places)))

    def _restrict(self, step: Tree, chosen: tuple[Tree | None, ...]) -> Tree:
        places = {axis: each for axis, each in enumerate(chosen) if each}
        whole, operation = on_axes(step), step.operation
        nodes = (ROW, *(axis for axis in whole.nodes if axis not in places))
        dims = {ROW: next(iter(places.values())).shape[0], **dims_of([whole])}
        if isinstance(operation, Positions):
            return _along(places[0], operation.start, operation.step)
        if not (operation and has_lanes(step)) or joined_axes(step) >= places.keys():
            value = gather(whole, {axis: Factor(each, (ROW,)) for axis, each in places.items()})
        elif isinstance(operation, LinearAlgebra):
            value = self._of_matrices(operation, whole, places, dims)
        elif isinstance(operation, Slice):
            value = self._slice(operation, whole, places, nodes, dims)
        elif isinstance(operation, Gather):
            value = self._gather(whole, places)
        elif isinstance(operation, Rule) and (operation.where or len(set(operation.result)) < len(operation.result)):
            value = self.at(_by_selection(operation, whole), places)
        else:
            value = reapply(operation, [self.at(each, places) for each in operands_of(whole)], nodes, dims)
        return _arranged(value, nodes, dims).tree

    def _of_matrices(
        self, operation: LinearAlgebra, whole: Factor, places: dict[int, Tree], dims: Mapping[int, int]
    ) -> Factor:
        """The matrices of the chosen entries, and then one entry of each."""
        batch = {axis: each for axis, each in places.items() if axis not in joined_axes(whole.tree)}
        nodes = (ROW, *(axis for axis in whole.nodes if axis not in batch))
        value = reapply(operation, [self.at(each, batch) for each in operands_of(whole)], nodes, dims)
        picks = {axis: Factor(each, (ROW,)) for axis, each in places.items() if axis not in batch}
        return gather(value, {ROW: positions(ROW, dims[ROW], Length()), **picks}) if picks else value

    def _slice(
        self, operation: Slice, whole: Factor, places: dict[int, Tree], nodes: Nodes, dims: Mapping[int, int]
    ) -> Factor:
        [array] = operands_of(whole)
        cut, new = array.nodes[operation.axis], set(whole.nodes) - set(array.nodes)
        if moved := [_along(places[node], operation.start, operation.step) for node in new if node in places]:
            return self.at(array, {**places, cut: moved[0]})
        array = self.at(array, places)
        operation = Slice(operation.operands, operation.result, array.nodes.index(cut), operation.start, operation.step)
        return reapply(operation, [array], nodes, dims)

    def _gather(self, whole: Factor, places: dict[int, Tree]) -> Factor:
        """An axis that is read at one position for each row is computed at just those. Windows overlap, so no other."""
        source, *picks = operands_of(whole)
        indices = dict(zip(source.nodes, (self.at(each, places) for each in picks), strict=True))
        dims = dims_of([source])
        single = {
            node: entrywise("mod", pick, integer_constant(Length.of(dims[node]))).tree
            for node, pick in indices.items()
            if pick.nodes == (ROW,) and source.tree.operation
        }
        return gather(self.at(source, single), {node: pick for node, pick in indices.items() if node not in single})


def _along(places: Tree, start: Length, step: int) -> Tree:
    """`start + step * places`."""
    value = Factor(places, (ROW,))
    if step != 1:
        value = entrywise("multiply", value, integer_constant(Length(offset=step)))
    return (entrywise("add", value, integer_constant(start)) if start else value).tree


def _by_selection(rule: Rule, whole: Factor) -> Factor:
    """A triangle or a filled diagonal, as a choice by the positions."""
    dims, [array] = dims_of([whole]), operands_of(whole)
    if rule.where:
        low, sign, high = rule.where
        test, pair = "less" if sign == "<" else "at_most", (rule.result.index(low), rule.result.index(high))
    else:
        test, pair = "equal", (0, 1)
    ends = (positions(node, dims[node], Length()) for node in pair)
    return select_where(entrywise(test, *ends), array)


def _arranged(value: Factor, nodes: Nodes, dims: Mapping[int, int]) -> Factor:
    """On just these nodes. Only numbers have a step that transposes, so anything else is gathered."""
    if value.nodes == nodes:
        return value
    if value.tree.entries == "number":
        return weighted_sum([(1, as_number(value))], nodes, dims)
    moved = gather(value, {})
    assert moved.tree.operation
    return reapply(moved.tree.operation, operands_of(moved), nodes, dims)
