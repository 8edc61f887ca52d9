"""Operations that would make a sparse operand dense, restated in those that keep to its stored entries.

For a sparse X, `(X + 2) @ v` becomes a product with the stored entries, plus twice the sum of v.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import TypeAlias

from identity_search.ir.length import Length
from identity_search.ir.operation import Operation
from identity_search.ir.rewrite import rewrite
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.contraction import Rule
from identity_search.ops.indexing import Slice
from identity_search.plan.backgrounds import Background, is_sparse
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    all_nodes,
    as_number,
    dims_of,
    entrywise,
    integer_constant,
    is_entrywise,
    number,
    on_axes,
    operands_of,
    orient,
    positions,
    reapply,
    select_where,
    weighted_sum,
)

_Analysis: TypeAlias = Callable[[Factor], Background | None]


@rewrite("diagonal as a selection", "Diag(x)[i,j] = x[i] if i = j else 0")
def select_diagonal(step: Tree, background_of: _Analysis) -> Tree | None:
    return _select(step, "equal", 0, 1) if str(step.rule) == "i->ii" else None


@rewrite("triangle as a selection", "triu(A)[i,j] = A[i,j] if i ≤ j else 0")
def select_triangle(step: Tree, background_of: _Analysis) -> Tree | None:
    rule = step.rule
    if not (rule and rule.where) or rule.summed:
        return None
    low, sign, high = rule.where
    return _select(step, "less" if sign == "<" else "at_most", rule.result.index(low), rule.result.index(high))


def _select(step: Tree, comparison: str, *axes: int) -> Tree:
    """The step's operand, where the positions along two of the step's axes pass the comparison."""
    result = on_axes(step)
    condition = entrywise(comparison, *(positions(axis, step.shape[axis], Length()) for axis in axes))
    return orient(select_where(condition, operands_of(result)[0]), result.nodes).tree


@rewrite("row as a sum", "S[r,j] = Σ_{i=r} S[i,j]", "S is sparse")
def pick_by_summing(step: Tree, background_of: _Analysis) -> Tree | None:
    operation = step.operation
    if not isinstance(operation, Slice) or operation.step or step.entries != "number":
        return None
    [array] = operands_of(result := on_axes(step))
    if not is_sparse(background_of(array)):
        return None
    ramp = positions(array.nodes[operation.axis], array.tree.shape[operation.axis], Length())
    return _rule([select_where(entrywise("equal", ramp, integer_constant(operation.start)), array)], result.nodes).tree


def is_plain_sum(tree: Tree) -> bool:
    """Whether it is a rule that sums, with no order and no diagonal."""
    return bool(tree.rule and tree.rule.is_plain and tree.rule.summed)


def _dense_operands(step: Factor, background_of: _Analysis) -> list[Factor]:
    """Those of a plain sum, if none of them is sparse. Otherwise none."""
    operands = operands_of(step) if is_plain_sum(step.tree) else []
    return [] if any(is_sparse(background_of(each)) for each in operands) else operands


@rewrite("constant apart", "Σ_j (c + S[i,j])·x[j] = Σ_j S[i,j]·x[j] + c·Σ_j x[j]", "S is sparse")
def sum_around_constant(tree: Tree, background_of: _Analysis) -> Tree | None:
    operands = _dense_operands(step := on_axes(tree), background_of)
    for place, array in enumerate(operands):
        if (background := background_of(array)) and background.pattern:
            return _around(step, operands, place, background)
    return None


def _around(step: Factor, operands: Sequence[Factor], place: int, background: Background) -> Tree:
    array, others = operands[place], [*operands[:place], *operands[place + 1 :]]
    dims = dims_of([step, *operands])
    excess = weighted_sum([(1, array), (-background.value, UNIT)], array.nodes)
    lengths = (Weight.size(dims[node]) for node in array.nodes if node not in (*step.nodes, *dims_of(others)))
    count = math.prod(lengths, start=Weight.of(background.value))
    rest = _rule(others, step.nodes) if others else UNIT
    return weighted_sum([(1, _rule([excess, *others], step.nodes)), (count, rest)], step.nodes, dims).tree


@rewrite(
    "zeros by their number",
    "Σ_j f(S[i,j], x[i]) = Σ_{j: S[i,j]≠0} f(S[i,j], x[i]) + f(0, x[i])·#{j: S[i,j] = 0}",
    "S is sparse",
)
def sum_by_counts(tree: Tree, background_of: _Analysis) -> Tree | None:
    operands = _dense_operands(step := on_axes(tree), background_of)
    if len(all_nodes([step, *operands])) != 2 or not operands:
        return None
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
        is_on_line = len(known) == len(array.tree.children) and len(all_nodes(known)) < 2
        return on_operands(operation, known) if is_on_line else None

    terms = _rule(operands, all_nodes(operands))
    rest = elsewhere(terms) if len(terms.nodes) == 2 else None
    if rest is None or not conditions or len({*rest.nodes, *step.nodes}) > 1:
        return None
    is_stored = reduce(lambda *pair: entrywise("or", *pair), conditions)
    line, dims = rest.nodes or step.nodes, dims_of([terms])
    entries = math.prod((Weight.size(dims[node]) for node in dims if node not in line), start=Weight.of(1))
    zeros = weighted_sum([(entries, UNIT), (-1, _rule([as_number(is_stored)], line))], line)
    others = select_where(entrywise("unequal", zeros, number(0)), _rule([zeros, rest], line))
    return weighted_sum(
        [(1, _rule([each], step.nodes)) for each in (select_where(is_stored, terms), others)], step.nodes
    ).tree


SPARSE_FORMS = (select_diagonal, select_triangle, pick_by_summing, sum_around_constant, sum_by_counts)


def on_operands(operation: Operation, operands: Sequence[Factor]) -> Factor:
    """An operation on entries, on other operands, which may lie on other nodes."""
    nodes = tuple(sorted(all_nodes(operands)))
    return _rule(operands, nodes) if isinstance(operation, Rule) else reapply(operation, operands, nodes)


def _rule(operands: Sequence[Factor], kept: Nodes) -> Factor:
    """Their product, summed over the nodes that are not kept."""
    nodes = tuple(node for node in kept if node in dims_of(operands))
    if len(operands) == 1 and set(operands[0].nodes) == set(nodes):
        return operands[0]
    return contract(operands, nodes)
