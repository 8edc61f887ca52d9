"""Weighted sums of diagrams, their arithmetic, and the count of the work spent on them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import TypeAlias

from identity_search.algebra.atoms import Atoms
from identity_search.algebra.domain import Assumptions, NoNormalForm
from identity_search.budget import Budget
from identity_search.ir.diagram import AT_MOST, EQUAL, Diagram, Edge, Piece, canonical_diagram, flatten_pieces
from identity_search.ir.inequalities import Affine, implies
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.links import Constraint
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight, sign

__all__ = ["NoNormalForm", "Ring", "Value", "accumulate", "constant", "count_edges", "has_both_signs"]

Coefficient: TypeAlias = int | Fraction | Weight
"""Plain numbers stay plain, which is several times faster."""
Value: TypeAlias = dict[Diagram, Coefficient]
"""No coefficient is zero. Values are shared, so only their maker changes them."""

_LABELLING = 10
"""The work of putting one diagram in canonical form, beside one unit an edge. A unit is a few microseconds."""
_TICK = 4000
"""Units of work between two looks at the clock: about 10 ms."""

_HEADROOM = 50e6
"""Bytes. More than the terms can grow by between two looks."""

MAX_ON_CONDITIONS = 400_000
"""Some seconds of work on inequalities. Past it, whatever the effort allowed, the form as typed is the answer."""

_LEAST_ASSUMED = 8
"""A condition that holds from a size this small is assumed, so that terms can cancel.

Others are tested by the program.
"""


def constant(number: Coefficient) -> Value:
    if isinstance(number, Fraction) and number.denominator == 1:
        number = number.numerator
    return {(): number} if number else {}


def accumulate(total: Value, diagram: Diagram, coefficient: Coefficient) -> None:
    if known := total.pop(diagram, 0):
        coefficient = coefficient + known
    if coefficient:
        total[diagram] = coefficient


def has_both_signs(value: Value) -> bool:
    """Whether terms can cancel even where no entry is negative."""
    return len(set(map(sign, value.values()))) > 1


def count_edges(pieces: Iterable[Piece], label: int) -> int:
    return sum(edge[0] == label for piece in pieces for edge in piece.edges)


class Ring:
    """The arithmetic over a table of atoms, and what it has assumed of the sizes.

    Past `effort` units of work, it raises `NoNormalForm`.
    """

    def __init__(
        self, atoms: Atoms, budget: Budget, effort: int | None = None, conditions: Sequence[Length] = ()
    ) -> None:
        """No length in `conditions` is negative."""
        self.atoms = atoms
        self.assumptions = Assumptions(atoms.signature.least)
        least = (Length.of(dim) - size for dim, size in enumerate(atoms.signature.least))
        self.known = [Affine({}, length) for length in (*least, *conditions)]
        """Forms in the sizes that are not negative."""
        self._budget = budget
        self._effort = effort
        self._spent = self._on_conditions = 0
        self._next_tick = 0

    def spend(self, work: int) -> None:
        self._spent += work
        if self._effort is not None and self._spent > self._effort:
            raise NoNormalForm("expanding it would take too long")
        if self._spent >= self._next_tick:
            self._next_tick = self._spent + _TICK
            self._budget.tick()
            self._budget.reserve(_HEADROOM, "the terms of the normal form")

    def spend_on_conditions(self, work: int) -> None:
        self._on_conditions += work
        if self._on_conditions > MAX_ON_CONDITIONS:
            raise NoNormalForm("its conditions on positions have too many cases")
        self.spend(work)

    def allow_any_effort(self) -> None:
        self._effort = None

    def graph(self, dims: Sequence[int], edges: Sequence[Edge]) -> Value:
        """The product of the edges, summed over the nodes that `dims` lists."""
        self.spend(_LABELLING + len(edges))
        form = canonical_diagram(self.atoms.listed, dims, edges)
        if form is None:
            return {}
        untouched, diagram = form
        declared = tuple([dim for dim in untouched if dim < MAX_DIMS])
        value: Value = {diagram: Weight.polynomial({declared: 1}) if declared else 1}
        for dim in untouched[len(declared) :]:
            value = self.multiply(self.multiply(value, constant(Weight.size(dim))), self.holds(Length.of(dim)))
        return value

    def holds(self, length: Length, is_assumed: bool = False) -> Value:
        """1 at the sizes where the length is not negative. With `is_assumed`, what is true of large sizes will do."""
        largest = math.inf if is_assumed else _LEAST_ASSUMED
        for answer, claim in ((1, length), (0, -length - 1)):
            if implies(self.known, Affine({}, claim)) or self.assumptions.adopt(claim, largest):
                return constant(answer)
        return self.edge(self.atoms.label(Constraint(Affine({}, length), ">="), Atom("", (), binary=True)))

    def assumed_size(self, dim: int) -> Weight:
        if self.holds(Length.of(dim), is_assumed=True) != constant(1):
            raise NoNormalForm("it has noise along an axis whose length may be negative")
        return Weight.size(dim)

    def map_edges(self, value: Value, change: Callable[[Edge], Edge]) -> Value:
        changed: Value = {}  # many may become the same, and are then labelled once
        change = cache(change)
        for diagram, coefficient in value.items():
            dims, edges = flatten_pieces(diagram)
            accumulate(changed, (Piece(tuple(dims), tuple(map(change, edges))),), coefficient)
        total: Value = {}
        for [graph], coefficient in changed.items():
            self.add_to(total, self.graph(*graph), coefficient)
        return total

    def edge(self, label: int, *nodes: int) -> Value:
        return self.graph((), [(label, nodes)])

    def add_to(self, total: Value, value: Value, scale: Coefficient = 1) -> None:
        self.spend(len(value))
        for diagram, coefficient in value.items():
            accumulate(total, diagram, coefficient if scale == 1 else coefficient * scale)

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
            if not second:
                self.add_to(total, left, scale)
                continue
            second_overlap = self._overlap(second)
            for first, coefficient in left.items():
                if first and second_overlap + self._overlap(first) > 1:
                    self.add_to(total, self._relabel(first + second, {}, (), ()), coefficient * scale)
                else:
                    self.spend(1 + (len(first) + len(second)) // 8)
                    accumulate(total, tuple(sorted(first + second)), coefficient * scale)

    def power(self, base: Value, exponent: int) -> Value:
        result = constant(1)
        for _ in range(exponent):
            result = self.multiply(result, base)
        return result

    def substitute(
        self, value: Value, nodes: Mapping[int, int], dims: Sequence[int] = (), edges: Sequence[Edge] = ()
    ) -> Value:
        """Rename free nodes. New summed nodes count from 0, have the dimensions `dims`, and may get more `edges`."""
        total: Value = {}
        for diagram, coefficient in value.items():
            self.add_to(total, self._relabel(diagram, nodes, dims, edges), coefficient)
        return total

    def insert(self, value: Value, ends: Mapping[int, int], dims: Sequence[int], edges: Sequence[Edge]) -> Value:
        """A graph times the value, whose free nodes are joined to it at `ends`."""
        total: Value = {}
        for diagram, weight in value.items():
            own_dims, own = flatten_pieces(diagram)
            nodes = {**ends, **{node: len(dims) + node for node in range(len(own_dims))}}
            moved = [(label, tuple(nodes[node] for node in touched)) for label, touched in own]
            self.add_to(total, self.graph([*dims, *own_dims], [*edges, *moved]), weight)
        return total

    def _relabel(self, pieces: Diagram, nodes: Mapping[int, int], dims: Sequence[int], extra: Sequence[Edge]) -> Value:
        closed: list[Piece] = []
        opened: list[Piece] = [Piece(tuple(dims), tuple(extra))]
        for piece in pieces:
            reaches_out = not piece.dims or any(node < 0 for _, ends in piece.edges for node in ends)
            (opened if reaches_out else closed).append(piece)
        all_dims, edges = flatten_pieces(opened)
        if nodes:
            edges = [(label, tuple([nodes.get(node, node) for node in ends])) for label, ends in edges]
        return {tuple(sorted([*closed, *diagram])): size for diagram, size in self.graph(all_dims, edges).items()}

    def _overlap(self, diagram: Diagram) -> int:
        """2 if the diagram equates free nodes, 1 if it has a factor that is its own square, else 0.

        Where two diagrams' overlaps add up to less than 2, their product is their pieces side by side.
        """
        overlap = 0
        for piece in diagram:
            if piece.dims:
                break
            label = piece.edges[0][0]
            if label == EQUAL:
                return 2
            if self.atoms.listed[label].binary if label >= 0 else label >= AT_MOST:
                overlap = 1
        return overlap
