"""Operations that would make a sparse operand dense, restated in those that keep to its stored entries."""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import TypeAlias

from identity_search.ir.length import Length
from identity_search.ir.operations import Slice, Worded
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.contraction import Rule
from identity_search.plan.backgrounds import Background, is_sparse
from identity_search.plan.contraction import contracted
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    as_number,
    combined,
    dims_of,
    entrywise,
    is_entrywise,
    number,
    operands_of,
    oriented,
    positions,
    reworded,
    selected,
    spanned,
    whole,
)

_Analysis: TypeAlias = Callable[[Factor], Background | None]


def restated(step: Factor, operands: Sequence[Factor], background_of: _Analysis) -> Tree | None:
    """The step, which lies on the nodes from 0 up, as another tree. None if it needs none."""
    rule, operation, dims = step.tree.rule, step.tree.operation, dims_of([step, *operands])
    backgrounds = list(map(background_of, operands))

    def ramp(node: int) -> Factor:
        return positions(node, dims[node], Length())

    if rule and str(rule) == "i->ii":
        return oriented(selected(entrywise("equal", ramp(0), ramp(1)), operands[0]), step.nodes).tree
    if rule and rule.where and not rule.summed and len(step.nodes) > 1:
        low, sign, high = rule.where
        pair = (ramp(rule.result.index(letter)) for letter in (low, high))
        return oriented(selected(entrywise("less" if sign == "<" else "at_most", *pair), operands[0]), step.nodes).tree
    if isinstance(operation, Slice) and not operation.step and is_sparse(backgrounds[0]):
        [array] = operands
        if array.tree.entries == "number":
            line = entrywise("equal", ramp(array.nodes[operation.axis]), whole(operation.start))
            return _rule([selected(line, array)], step.nodes).tree
    if not is_plain_sum(step.tree) or any(map(is_sparse, backgrounds)):
        return None
    for place, background in enumerate(backgrounds):
        if background and background.pattern:
            return _around(step, operands, place, background)
    return _by_counts(step, operands, background_of) if len(dims) == 2 else None


def is_plain_sum(tree: Tree) -> bool:
    """Whether it is a rule that sums, with no order and no diagonal."""
    return bool(tree.rule and tree.rule.is_plain and tree.rule.summed)


def _around(step: Factor, operands: Sequence[Factor], place: int, background: Background) -> Tree:
    """A sum of c + S, for a constant c and a sparse S, as the sum of S and that of c."""
    array, others = operands[place], [*operands[:place], *operands[place + 1 :]]
    dims = dims_of([step, *operands])
    excess = combined([(1, array), (-background.value, UNIT)], array.nodes)
    lengths = (Weight.size(dims[node]) for node in array.nodes if node not in (*step.nodes, *dims_of(others)))
    count = math.prod(lengths, start=Weight.of(background.value))
    rest = _rule(others, step.nodes) if others else UNIT
    return combined([(1, _rule([excess, *others], step.nodes)), (count, rest)], step.nodes, dims).tree


def _by_counts(step: Factor, operands: Sequence[Factor], background_of: _Analysis) -> Tree | None:
    """A sum such as that of abs(X - t) or abs(X - x[:, None]), whose other terms are the same all along a line.

    It is the sum where a sparse operand is not zero, plus each line's other term times the number of its zeros.
    """
    conditions: dict[Factor, None] = {}

    @cache
    def elsewhere(array: Factor) -> Factor | None:
        """Its value where the sparse arrays in it are zero, if that has fewer axes."""
        operation = array.tree.operation
        if len(array.nodes) < 2:
            return array
        if is_sparse(background_of(array)) and array.tree.entries == "number":
            conditions[entrywise("unequal", array, number(0))] = None
            return number(0)
        if operation is None or not is_entrywise(array.tree):
            return None
        known = list(filter(None, map(elsewhere, operands_of(array))))
        is_on_line = len(known) == len(array.tree.children) and len(spanned(known)) < 2
        return on_operands(operation, known) if is_on_line else None

    terms = _rule(operands, spanned(operands))
    rest = elsewhere(terms) if len(terms.nodes) == 2 else None
    if rest is None or not conditions or len({*rest.nodes, *step.nodes}) > 1:
        return None
    is_stored = reduce(lambda *pair: entrywise("or", *pair), conditions)
    line, dims = rest.nodes or step.nodes, dims_of([terms])
    entries = math.prod((Weight.size(dims[node]) for node in dims if node not in line), start=Weight.of(1))
    zeros = combined([(entries, UNIT), (-1, _rule([as_number(is_stored)], line))], line)
    others = selected(entrywise("unequal", zeros, number(0)), _rule([zeros, rest], line))
    return combined([(1, _rule([each], step.nodes)) for each in (selected(is_stored, terms), others)], step.nodes).tree


def on_operands(operation: Worded, operands: Sequence[Factor]) -> Factor:
    """An operation on entries, on other operands, which may lie on other nodes."""
    nodes = tuple(sorted(spanned(operands)))
    return _rule(operands, nodes) if isinstance(operation, Rule) else reworded(operation, operands, nodes)


def _rule(operands: Sequence[Factor], kept: Nodes) -> Factor:
    """Their product, summed over the nodes that are not kept."""
    nodes = tuple(node for node in kept if node in dims_of(operands))
    if len(operands) == 1 and set(operands[0].nodes) == set(nodes):
        return operands[0]
    return contracted(operands, nodes)
