"""Arrays whose axes lie on the nodes of a diagram, and the operations that act on them entry by entry."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from identity_search.ir.length import Length
from identity_search.ir.operation import Operation
from identity_search.ir.tree import ONE, Tree, apply, with_children
from identity_search.ir.weight import Number, Weight
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.contraction import LETTERS
from identity_search.ops.entrywise import Entrywise, function_of, is_indicator
from identity_search.ops.indexing import Positions

Nodes: TypeAlias = tuple[int, ...]


class Factor(NamedTuple):
    tree: Tree
    nodes: Nodes
    """The node of each axis; no node occurs twice."""


UNIT = Factor(ONE, ())


def on_axes(tree: Tree) -> Factor:
    """On the nodes from 0 up."""
    return Factor(tree, tuple(range(len(tree.shape))))


def subscripts_for(*groups: Sequence[int]) -> list[str]:
    """The subscripts of each group of nodes, with letters in order of appearance."""
    letter: dict[int, str] = {}
    return ["".join([letter.setdefault(node, LETTERS[len(letter)]) for node in group]) for group in groups]


def dims_of(factors: Iterable[Factor]) -> dict[int, int]:
    return {node: dim for factor in factors for node, dim in zip(factor.nodes, factor.tree.shape, strict=True)}


def all_nodes(factors: Iterable[Factor]) -> Nodes:
    """The nodes of all, those of the factor with most axes first, so that it needs no transpose."""
    return tuple(dims_of(sorted(factors, key=lambda factor: -len(factor.nodes))))


def apply_operation(
    kind: type[Operation], operands: Sequence[Factor], nodes: Nodes, dims: Mapping[int, int] = {}, **details: Any
) -> Factor:
    """An operation of this kind, with its result on these nodes. `dims` is needed for those that no operand has."""
    result, *given = subscripts_for(nodes, *(each.nodes for each in operands))
    shape = tuple(map({**dims, **dims_of(operands)}.__getitem__, nodes))
    return Factor(apply(kind(tuple(given), result, **details), *(each.tree for each in operands), shape=shape), nodes)


def reapply(operation: Operation, operands: Sequence[Factor], nodes: Nodes, dims: Mapping[int, int] = {}) -> Factor:
    """The same operation, with its operands and its result on other nodes."""
    details = {each.name: getattr(operation, each.name) for each in fields(operation)[len(fields(Operation)) :]}
    return apply_operation(type(operation), operands, nodes, dims, **details)


def weighted_sum(parts: Sequence[tuple[Number, Factor]], nodes: Nodes, dims: Mapping[int, int] = {}) -> Factor:
    """The weighted sum, on these nodes."""
    if len(parts) == 1 and Weight.of(parts[0][0]) == Weight.of(1) and parts[0][1].nodes == nodes:
        return parts[0][1]
    weights = tuple(Weight.of(weight) for weight, _ in parts)
    return apply_operation(Combine, [factor for _, factor in parts], nodes, dims, weights=weights)


def number(value: Number) -> Factor:
    return weighted_sum([(value, UNIT)] if value else [], ())


def entrywise(function: str, *operands: Factor) -> Factor:
    return apply_operation(Entrywise, operands, all_nodes(operands), function=function)


def raise_to(base: Factor, exponent: int) -> Factor:
    return apply_operation(Raised, [base], base.nodes, exponent=exponent) if exponent > 1 else base


def integer_constant(value: Length) -> Factor:
    return apply_operation(Positions, [], (), start=value, step=0)


def positions(node: int, dim: int, start: Length, step: int = 1) -> Factor:
    return apply_operation(Positions, [], (node,), {node: dim}, start=start, step=step)


def as_number(factor: Factor) -> Factor:
    return factor if factor.tree.entries == "number" else entrywise("number", factor)


def as_boolean(condition: Factor) -> Factor:
    return condition if condition.tree.entries == "boolean" else entrywise("unequal", condition, number(0))


def select_where(condition: Factor, value: Factor, otherwise: Factor | None = None) -> Factor:
    """Zero, or `otherwise`, wherever the condition fails, even if the value is nan there."""
    if value == UNIT and otherwise is None:
        return entrywise("number", condition)
    if is_indicator(value.tree) and otherwise is None:
        return entrywise("number", entrywise("and", *operands_of(value), condition))
    return entrywise("where", condition, _drop_selections(value, condition), otherwise or number(0))


def is_entrywise(tree: Tree) -> bool:
    """Whether each entry comes from the operands' entries at the same place."""
    return tree.operation is not None and tree.operation.is_entrywise


def is_well_formed(tree: Tree) -> bool:
    return tree.operation is None or all(holds for _, holds in tree.operation.requirements(tree))


def is_identity(tree: Tree) -> bool:
    """Whether it is the condition i == j."""
    if function_of(tree) != "equal" or len(tree.shape) != 2:
        return False
    return len(set(tree.children)) == 1 and isinstance(tree.children[0].operation, Positions)


def operands_of(factor: Factor, spare: int | None = None) -> list[Factor]:
    """Its children, on its nodes. Summed letters get new nodes, from `spare` up."""
    operation = factor.tree.operation
    if operation is None:
        return []
    node = dict(zip(operation.summed, count(max((*factor.nodes, -1)) + 1 if spare is None else spare), strict=False))
    node.update(zip(operation.result, factor.nodes, strict=True))
    pairs = zip(factor.tree.children, operation.operands, strict=True)
    return [Factor(child, tuple(map(node.__getitem__, letters))) for child, letters in pairs]


def orient(factor: Factor, nodes: Nodes) -> Factor:
    """With its axes in this order. A function of entries writes them so; anything else is transposed."""
    operation = factor.tree.operation
    if factor.nodes == nodes or not isinstance(operation, Combine | Entrywise):
        return weighted_sum([(1, factor)], nodes)
    return reapply(operation, operands_of(factor), nodes, dims_of([factor]))


def _drop_selections(value: Factor, condition: Factor) -> Factor:
    """Without the selections by this condition of its factors, which an outer selection makes needless."""
    operands = operands_of(value)
    if function_of(value.tree) == "where" and operands[0] == condition:
        return operands[1] if operands[1].nodes == value.nodes and not operands[2].tree.children else value
    if value.tree.rule and is_entrywise(value.tree):
        return Factor(
            with_children(value.tree, [_drop_selections(each, condition).tree for each in operands]), value.nodes
        )
    return value
