"""Weighted sums of diagrams, their arithmetic, and the count of the work spent on them."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.model.diagram import AT_MOST, EQUAL, Diagram, Edge, Piece, flattened, reduced
from identity_search.model.signature import Input
from identity_search.model.weight import Weight

Coefficient: TypeAlias = int | Fraction | Weight
"""Plain numbers stay plain, which is several times faster."""
Value: TypeAlias = dict[Diagram, Coefficient]
"""No coefficient is zero. Values are shared, so only their maker changes them."""

_REDUCTION = 10
"""The work of one reduction, beside one unit an edge. A unit is a few microseconds."""
_TICK = 4000
_HEADROOM = 50e6


class NoNormalForm(BadInput):
    """The formula cannot be expanded in diagrams. The text is a clause that says why."""


def constant(number: Coefficient) -> Value:
    if isinstance(number, Fraction) and number.denominator == 1:
        number = number.numerator
    return {(): number} if number else {}


def accumulate(total: Value, diagram: Diagram, coefficient: Coefficient) -> None:
    if diagram in total:
        coefficient = coefficient + total.pop(diagram)
    if coefficient:
        total[diagram] = coefficient


def count_edges(pieces: Iterable[Piece], label: int) -> int:
    return sum(edge[0] == label for piece in pieces for edge in piece.edges)


class Ring:
    """The arithmetic for one list of inputs. Past `effort` units of work, it raises `NoNormalForm`."""

    def __init__(self, inputs: Sequence[Input], budget: Budget, effort: int | None = None) -> None:
        self.inputs = inputs
        self._budget = budget
        self._effort = effort
        self._spent = 0
        self._next_tick = 0
        self._labels: dict[object, int] = {}

    def spend(self, work: int) -> None:
        self._spent += work
        if self._effort is not None and self._spent > self._effort:
            raise NoNormalForm("expanding it would take too long")
        if self._spent >= self._next_tick:
            self._next_tick = self._spent + _TICK
            self._budget.tick()
            self._budget.reserve(_HEADROOM, "the terms of the normal form")

    def label(self, purpose: object) -> int:
        """The label for marker edges of this purpose."""
        return self._labels.setdefault(purpose, AT_MOST - 1 - len(self._labels))

    def graph(self, dims: Sequence[int], edges: Sequence[Edge]) -> Value:
        """The product of the edges, summed over the nodes that `dims` lists."""
        self.spend(_REDUCTION + len(edges))
        form = reduced(self.inputs, dims, edges)
        if form is None:
            return {}
        untouched, diagram = form
        return {diagram: Weight.polynomial({untouched: 1}) if untouched else 1}

    def edge(self, label: int, *nodes: int) -> Value:
        return self.graph((), [(label, nodes)])

    def add_to(self, total: Value, value: Value, scale: Coefficient = 1) -> None:
        for diagram, coefficient in value.items():
            self.spend(1)
            accumulate(total, diagram, coefficient * scale)

    def add(self, *values: Value) -> Value:
        total: Value = {}
        for value in values:
            self.add_to(total, value)
        return total

    def subtract(self, left: Value, right: Value) -> Value:
        total = dict(left)
        self.add_to(total, right, -1)
        return total

    def multiply(self, left: Value, right: Value) -> Value:
        total: Value = {}
        self.add_product(total, left, right)
        return total

    def add_product(self, total: Value, left: Value, right: Value) -> None:
        for second, scale in right.items():
            second_bond = self._bond(second)
            for first, coefficient in left.items():
                if first and second and second_bond + self._bond(first) > 1:
                    self.add_to(total, self._rewritten(first + second, {}, (), ()), coefficient * scale)
                else:
                    self.spend(1 + (len(first) + len(second)) // 8)
                    accumulate(total, tuple(sorted(first + second)), coefficient * scale)

    def power(self, base: Value, exponent: int) -> Value:
        result = constant(1)
        for _ in range(exponent):
            result = self.multiply(result, base)
        return result

    def substituted(
        self, value: Value, nodes: Mapping[int, int], dims: Sequence[int] = (), edges: Sequence[Edge] = ()
    ) -> Value:
        """Rename free nodes. New summed nodes count from 0, have the dimensions `dims`, and may get more `edges`."""
        total: Value = {}
        for diagram, coefficient in value.items():
            self.add_to(total, self._rewritten(diagram, nodes, dims, edges), coefficient)
        return total

    def _rewritten(
        self, pieces: Diagram, nodes: Mapping[int, int], dims: Sequence[int], extra: Sequence[Edge]
    ) -> Value:
        closed: list[Piece] = []
        opened: list[Piece] = [Piece(tuple(dims), tuple(extra))]
        for piece in pieces:
            reaches_out = not piece.dims or any(node < 0 for _, ends in piece.edges for node in ends)
            (opened if reaches_out else closed).append(piece)
        all_dims, edges = flattened(opened)
        if nodes:
            edges = [(label, tuple([nodes.get(node, node) for node in ends])) for label, ends in edges]
        return {tuple(sorted([*closed, *diagram])): size for diagram, size in self.graph(all_dims, edges).items()}

    def _bond(self, diagram: Diagram) -> int:
        """2 if the diagram equates free nodes, 1 if it has a factor that is its own square, else 0.

        Where two diagrams' bonds add up to less than 2, their product is their pieces side by side.
        """
        bond = 0
        for piece in diagram:
            if piece.dims:
                break
            label = piece.edges[0][0]
            if label == EQUAL:
                return 2
            if self.inputs[label].binary if label >= 0 else label >= AT_MOST:
                bond = 1
        return bond
