"""Operations that would make a sparse operand dense, restated in those that keep to its stored entries."""

import math
from collections.abc import Sequence

from identity_search.model.length import Length
from identity_search.model.operations import Slice
from identity_search.model.tree import Tree, apply
from identity_search.model.weight import Weight
from identity_search.plan.backgrounds import Background, is_sparse
from identity_search.plan.contraction import make_rule
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    combined,
    dims_of,
    entrywise,
    oriented,
    positions,
    selected,
    whole,
)


def restated(step: Factor, operands: Sequence[Factor], backgrounds: Sequence[Background | None]) -> Tree | None:
    """The step, which lies on the nodes from 0 up, as another tree. None if it needs none."""
    rule, operation, dims = step.tree.rule, step.tree.operation, dims_of([step, *operands])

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
    if rule and rule.summed and not rule.where and not any(map(is_sparse, backgrounds)):
        for place, background in enumerate(backgrounds):
            if background and background.pattern and len(set(rule.result)) == len(rule.result):
                return _around(step, operands, place, background)
    return None


def _around(step: Factor, operands: Sequence[Factor], place: int, background: Background) -> Tree | None:
    """A sum of c + S, for a constant c and a sparse S, as the sum of S and that of c."""
    array, others = operands[place], [*operands[:place], *operands[place + 1 :]]
    if any(len(set(each.nodes)) < len(each.nodes) for each in operands):
        return None
    dims = dims_of([step, *operands])
    excess = combined([(1, array), (-background.value, UNIT)], array.nodes)
    lengths = (Weight.size(dims[node]) for node in array.nodes if node not in (*step.nodes, *dims_of(others)))
    count = math.prod(lengths, start=Weight.of(background.value))
    rest = _rule(others, step.nodes) if others else UNIT
    return combined([(1, _rule([excess, *others], step.nodes)), (count, rest)], step.nodes, dims).tree


def _rule(operands: Sequence[Factor], kept: Nodes) -> Factor:
    """Their product, summed over the nodes that are not kept."""
    nodes = tuple(node for node in kept if node in dims_of(operands))
    if len(operands) == 1 and set(operands[0].nodes) == set(nodes):
        return operands[0]
    return Factor(apply(make_rule([each.nodes for each in operands], nodes), *(each.tree for each in operands)), nodes)
