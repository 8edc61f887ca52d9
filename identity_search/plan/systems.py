"""What the steps that build a matrix show of how to solve with it: a triangle, or multiples of the identity.

`diag(diag(A)) + tril(A, -1)` is the lower triangle of A, which is read where it lies. `G + alpha[p] * eye(n)` is one
matrix G with a shift for each p.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import permutations
from typing import Any, NamedTuple, TypeAlias

from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.indexing import Positions
from identity_search.ops.repair import Expanded
from identity_search.ops.solvers import Triangle
from identity_search.plan.contraction import contract
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    all_nodes,
    dims_of,
    entrywise,
    is_identity,
    number,
    on_axes,
    operands_of,
    weighted_sum,
)

_ONE = Weight.of(1)
_SIDES: dict[Triangle, int] = {"lower": -1, "upper": 1}
"""The sign of the column less the row."""


class System(NamedTuple):
    """The first operands of a `Solution` or of a `Shifted`, and its fields."""

    operands: tuple[Factor, ...]
    details: dict[str, Any]

    @property
    def pair(self) -> Nodes:
        """The rows and the columns."""
        return self.operands[0].nodes[-2:]

    @property
    def batch(self) -> Nodes:
        return (*self.operands[0].nodes[:-2], *all_nodes(self.operands[1:]))

    def on_nodes(self, nodes: Nodes) -> "System":
        """From the axes of its matrix."""
        moved = (Factor(each.tree, tuple(nodes[axis] for axis in each.nodes)) for each in self.operands)
        return self._replace(operands=tuple(moved))


class _Summand(NamedTuple):
    weight: Weight
    scalars: tuple[Factor, ...]
    """Each is one number for a whole matrix."""
    core: Factor | None
    """None for the identity."""


_Entries: TypeAlias = dict[tuple[tuple[Factor, ...], Factor], Weight]


@lru_cache(maxsize=64)
def triangular_system(matrix: Tree) -> System | None:
    whole = on_axes(matrix)
    summands, pair = _summands(whole, whole.nodes[-2:]), whole.nodes[-2:]
    for triangle, side in _SIDES.items():
        within, diagonal, beyond = (_entries(summands, pair, each) for each in (side, 0, -side))
        if any(beyond.values()):
            continue
        match list(within.items()):
            case [(((), source), weight)] if weight == _ONE and not beyond and set(source.nodes) == set(whole.nodes):
                is_unit = diagonal == {((), UNIT): _ONE}
                if is_unit or diagonal == {((), _on_diagonal(source, pair)): _ONE}:
                    return System(
                        (weighted_sum([(1, source)], whole.nodes),), {"triangle": triangle, "is_unit": is_unit}
                    )
        return System((whole,), {"triangle": triangle})
    return None


@lru_cache(maxsize=64)
def shifted_system(matrix: Tree) -> System | None:
    whole = on_axes(matrix)
    summands, pair = _summands(whole, whole.nodes[-2:]), whole.nodes[-2:]
    others = [(each, each.core) for each in summands if each.core]
    scales = {tuple(scalar for scalar in each.scalars if scalar.nodes) for each, _ in others}
    if len(scales) != 1 or not all(set(core.nodes) <= set(pair) for _, core in others):
        return None
    terms = [(each.weight, _product([*(one for one in each.scalars if not one.nodes), core])) for each, core in others]
    multiples = [(each.weight, _product(each.scalars)) for each in summands if not each.core]
    shifts = weighted_sum(multiples, all_nodes(each for _, each in multiples))
    system = System((weighted_sum(terms, pair, dims_of([whole])), _product(scales.pop()), shifts), {})
    return system if system.batch and set(system.batch) == set(whole.nodes[:-2]) else None


def _summands(value: Factor, pair: Nodes) -> list[_Summand]:
    operation, rule, operands = value.tree.operation, value.tree.rule, operands_of(value)
    if isinstance(operation, Expanded):
        return _summands(operands[0], pair)
    if isinstance(operation, Combine):
        terms = zip(operation.weights, operands, strict=True)
        return [each._replace(weight=weight * each.weight) for weight, term in terms for each in _summands(term, pair)]
    if function_of(value.tree) == "divide" and set(pair).isdisjoint(operands[1].nodes):
        return _scaled(entrywise("divide", UNIT, operands[1]), _summands(operands[0], pair))
    for scalar, other in permutations(operands) if rule and rule.is_entrywise and len(operands) == 2 else ():
        if set(pair).isdisjoint(scalar.nodes):
            return _scaled(scalar, _summands(other, pair))
    if diagonal := _diagonal_of(value, pair):
        inner = _summands(diagonal, pair)
        if all(each.core and set(pair).isdisjoint(each.core.nodes) for each in inner):
            return [own for each in inner if each.core for own in _scaled(each.core, [each._replace(core=None)])]
    return [_Summand(_ONE, (), value)]


def _scaled(scalar: Factor, summands: list[_Summand]) -> list[_Summand]:
    return summands if scalar == UNIT else [each._replace(scalars=(*each.scalars, scalar)) for each in summands]


def _product(factors: Sequence[Factor]) -> Factor:
    return reduce(lambda *both: contract(both, all_nodes(both)), factors) if factors else UNIT


def _diagonal_of(value: Factor, pair: Nodes) -> Factor | None:
    """The entries on the diagonal, if the step makes all others 0."""
    rule, operands = value.tree.rule, operands_of(value)
    if rule and len(operands) == 1 and not rule.summed and len(set(rule.result)) == len(rule.result) - 1:
        is_filled = set(pair) <= set(value.nodes) and len({rule.result[value.nodes.index(each)] for each in pair}) == 1
        return operands[0] if is_filled else None
    selection = _selection(value)
    return selection[1] if selection and is_identity(selection[0].tree) and {*selection[0].nodes} == {*pair} else None


def _selection(value: Factor) -> tuple[Factor, Factor] | None:
    """The condition outside which it is 0, and its value within."""
    operands = operands_of(value)
    if is_indicator(value.tree):
        return operands[0], UNIT
    return (operands[0], operands[1]) if function_of(value.tree) == "where" and operands[2] == number(0) else None


def _entries(summands: Sequence[_Summand], pair: Nodes, side: int) -> _Entries:
    """The arrays whose weighted sum it is on one side of the diagonal, or on it. Any that cancel have the weight 0."""
    found: _Entries = defaultdict(lambda: Weight.of(0))
    for weight, scalars, core in summands:
        if source := _on_side(core, pair, side) if core else (None if side else UNIT):
            found[scalars, source if side else _on_diagonal(source, pair)] += weight
    return found


def _on_side(value: Factor, pair: Nodes, side: int) -> Factor | None:
    """An array that has its entries there. None if they are 0."""
    rule, operands = value.tree.rule, operands_of(value)
    if diagonal := _diagonal_of(value, pair):
        return None if side else diagonal
    if rule and rule.where and not rule.summed:
        low, high = (value.nodes[rule.result.index(letter)] for letter in rule.where[::2])
        if {low, high} == set(pair):
            return operands[0] if (side if high == pair[1] else -side) >= (rule.where[1] == "<") else None
    if (selection := _selection(value)) and (holds := _holds_on_side(selection[0], pair, side)) is not None:
        return selection[1] if holds else None
    if rule and rule.is_entrywise and not all(_on_side(each, pair, side) for each in operands):
        return None
    return value


def _holds_on_side(condition: Factor, pair: Nodes, side: int) -> bool | None:
    """For an order of positions, such as j < i + 1. None if it holds only in part, or is any other condition."""
    match function_of(condition.tree), [(each.tree.operation, each.nodes) for each in operands_of(condition)]:
        case "less" | "at_most" as test, [(Positions(step=1) as low, (first,)), (Positions(step=1) as high, (second,))]:
            lead, slope = high.start - low.start, side if second == pair[1] else -side
            if {first, second} == set(pair) and not any(lead.slopes):
                holds = lead.offset + slope >= (test == "less")  # next to the diagonal
                return holds if (slope >= 0 if holds else slope <= 0) else None
    return None


def _on_diagonal(value: Factor, pair: Nodes) -> Factor:
    """On the rows alone, so that `diag(A)` and A are the same."""
    rule = value.tree.rule
    if rule and len(rule.operands) == 1 and rule.only_moves:
        [value] = operands_of(value)
    return Factor(value.tree, tuple(pair[0] if node == pair[1] else node for node in value.nodes))
