"""Arrays whose axes lie on the nodes of a diagram, and the operations that act on them entry by entry."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from identity_search.model.length import Length
from identity_search.model.operations import Combine, Entrywise, Positions, Raised
from identity_search.model.rule import LETTERS
from identity_search.model.tree import ONE, Tree, apply
from identity_search.model.weight import Number, Weight

Nodes: TypeAlias = tuple[int, ...]


class Factor(NamedTuple):
    tree: Tree
    nodes: Nodes
    """The node of each axis; no node occurs twice."""


UNIT = Factor(ONE, ())


def words(*groups: Sequence[int]) -> list[str]:
    """A word for each group of nodes, with letters in order of appearance."""
    letter: dict[int, str] = {}
    return ["".join([letter.setdefault(node, LETTERS[len(letter)]) for node in group]) for group in groups]


def dims_of(factors: Iterable[Factor]) -> dict[int, int]:
    return {node: dim for factor in factors for node, dim in zip(factor.nodes, factor.tree.shape, strict=True)}


def spanned(factors: Iterable[Factor]) -> Nodes:
    """The nodes of all, those of the factor with most axes first, so that it needs no transpose."""
    return tuple(dims_of(sorted(factors, key=lambda factor: -len(factor.nodes))))


def combined(parts: Sequence[tuple[Number, Factor]], nodes: Nodes, dims: Mapping[int, int] | None = None) -> Factor:
    """The weighted sum, on these nodes. `dims` is needed for those that no part has."""
    if len(parts) == 1 and Weight.of(parts[0][0]) == Weight.of(1) and parts[0][1].nodes == nodes:
        return parts[0][1]
    dims = {**(dims or {}), **dims_of(factor for _, factor in parts)}
    result, *operands = words(nodes, *(factor.nodes for _, factor in parts))
    operation = Combine(tuple(operands), result, tuple(Weight.of(weight) for weight, _ in parts))
    shape = tuple([dims[node] for node in nodes])
    return Factor(apply(operation, *(factor.tree for _, factor in parts), shape=shape), nodes)


def number(value: Number) -> Factor:
    return combined([(value, UNIT)] if value else [], ())


def entrywise(function: str, *operands: Factor) -> Factor:
    nodes = spanned(operands)
    result, *given = words(nodes, *(factor.nodes for factor in operands))
    return Factor(apply(Entrywise(tuple(given), result, function), *(factor.tree for factor in operands)), nodes)


def raised(base: Factor, exponent: int) -> Factor:
    [word] = words(base.nodes)
    return Factor(apply(Raised((word,), word, exponent), base.tree), base.nodes) if exponent > 1 else base


def whole(value: Length) -> Factor:
    return Factor(apply(Positions((), "", value, 0), shape=()), ())


def positions(node: int, dim: int, start: Length, step: int = 1) -> Factor:
    return Factor(apply(Positions((), LETTERS[0], start, step), shape=(dim,)), (node,))


def as_number(factor: Factor) -> Factor:
    return factor if factor.tree.entries == "number" else entrywise("number", factor)


def selected(condition: Factor, value: Factor) -> Factor:
    """Zero wherever the condition fails, even if the value is nan there."""
    return entrywise("number", condition) if value == UNIT else entrywise("where", condition, value, number(0))
