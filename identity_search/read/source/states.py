"""Variables that depend linearly on each other's last values, or on their own in another way than entry by entry.

Their entries are laid out as one vector, and an iteration is a step of its `recurrence`. `a, b = b, p * a + q * b` has
the matrix [[0, 1], [p, q]]. An array that is filled row by row adds each row that is read back to that vector.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses
from identity_search.read import notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.linear_terms import array_of, coefficient_at
from identity_search.read.source.members import Member, Series, member_of
from identity_search.read.source.recurrences import CarriedValue, ClosedForm, Effect, LoopSolver
from identity_search.read.source.writes import Update
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Tensor
from identity_search.read.values.items import Item, Unknown

_SLACK = range(4, -1, -1)
"""By how much a condition such as `t + 2 < n` may lower the last place that is read. More is rare."""


class StateSolver(LoopSolver):
    """Solves together the variables that cannot be solved one after the other."""

    def __init__(
        self, loop: Clauses, carried: Mapping[str, CarriedValue], effects: Mapping[str, Effect | Unknown]
    ) -> None:
        self._given = dict(effects)
        super().__init__(loop, carried, self._given)
        self._reads = {name: self._names_in(_reads_of(effect)) for name, effect in effects.items()}
        self._systems: dict[str, tuple[Member, _System]] = {}

    def appended_branch(self, branches: Sequence[items.Branch]) -> items.Branch:
        return super().appended_branch([(clauses, self._with_new_rows(item)) for clauses, item in branches])

    def _solve_variable(self, name: str) -> ClosedForm:
        group = [other for other in self._carried if name in self._sources(other) and other in self._sources(name)]
        if len(group) > 1:
            return self._solve_group(name, group)
        effect = self._given[name]
        if isinstance(effect, list):
            self._given[name] = [replace(each, value=self._read_new_rows(each.value, name)) for each in effect]
        try:
            return super()._solve_variable(name)
        except Fault:
            with suppress(Fault):
                return self._solve_group(name, [name])
            raise

    def _names_in(self, nodes: Sequence[Node]) -> list[str]:
        return [name for unknown, name in self._names.items() if any(unknown in each.free for each in nodes)]

    def _sources(self, name: str) -> list[str]:
        """Itself, and the variables that it reads through any others."""
        found = [name]
        for each in found:
            found += [other for other in self._reads[each] if other not in found]
        return found

    def _solve_group(self, name: str, group: list[str]) -> ClosedForm:
        if name not in self._systems:
            if (span := ax.span_of(self._loop)) is None:
                raise Fault(f"{name} depends on the order of this loop's iterations. Write it as loops over ranges")
            outside = {other for each in group for other in self._reads[each]}.difference(group)
            values = self._values_for([arrays.any_entry(self._carried[other].stand_in) for other in outside])
            try:
                members = [member_of(span, self._carried[each], self._given[each], values) for each in group]
                system = _System(span, members)
            except Fault as fault:
                raise Fault(f"{' and '.join(group)} each depend on the other's last value, and {fault}") from None
            self._systems.update({each: (member, system) for each, member in zip(group, members, strict=True)})
        member, system = self._systems[name]
        return member.closed_form(functools.partial(system.row, member), system.lead)

    def _with_new_rows(self, item: Item) -> Item:
        if isinstance(item, Tensor):
            return replace(item, at=lambda indices: self._read_new_rows(item.at(indices)))
        return self._read_new_rows(item) if isinstance(item, Node) else item

    def _read_new_rows(self, root: Node, reader: str = "") -> Node:
        """What the iteration computes for the state is the next row of the recurrence, and is not computed again."""
        for name in self._names_in([root]):
            if name != reader:
                self.solution(name)
        solved = list(self._systems.values())

        @functools.cache
        def visit(node: Node) -> Node:
            if not self._names_in([node]):
                return node
            for member, system in solved:
                if found := member.find_new_entry(node):
                    row = system.row(member, positions.plus(member.step, 1), found[0])
                    return scalars.add([row, *map(visit, found[1])])
            return scalars.rebuild(node, visit)

        return visit(root) if solved else root


def _reads_of(effect: Effect | Unknown) -> list[Node]:
    if isinstance(effect, Unknown):
        return []
    return [each.all_reads for each in effect] if isinstance(effect, list) else [arrays.any_entry(effect)]


def _require_reads(root: Node) -> None:
    """Make it a condition on the sizes that the entries of inputs are there, as Python does by raising an error."""

    @functools.cache
    def visit(node: Node, guards: tuple[Node, ...]) -> None:
        if isinstance(node, e.Entry) and isinstance(node.array, int):
            for index, dim in zip(node.indices, node.shape_in(notes.current().signature), strict=True):
                bounds = (positions.plus(most, -less) for most in positions.upper_bounds(index) for less in _SLACK)
                with notes.under_guards(*guards):
                    is_there = positions.is_at_least(positions.plus(e.Size(dim), -1), index)
                    last = None if is_there else next((at for at in bounds if positions.is_at_least(at, index)), None)
                if last:
                    positions.require(positions.minus(positions.plus(e.Size(dim), -1), last))
        for child in node.children:
            visit(child, (*guards, node.condition) if isinstance(node, e.Where) and child is node.body else guards)

    visit(root, ())


class _Cell(NamedTuple):
    """A part of the state: some entries of a variable's row from `lag` iterations ago."""

    member: Member
    lag: int
    fixed: dict[int, Node]
    """The places along the axes that are written out."""
    axis: int | None
    """The one along which it runs, unless it is a single number."""

    @property
    def length(self) -> Node:
        return scalars.ONE if self.axis is None else ax.as_interval(self.member.axes[self.axis]).length

    def place(self, batch: Mapping[int, Node], index: Node) -> list[Node]:
        return [{**self.fixed, **batch}.get(number, index) for number in range(len(self.member.axes))]


class _System:
    """A recurrence for each place along the axes on which all entries keep to themselves."""

    def __init__(self, span: e.Range, members: Sequence[Member]) -> None:
        self._span, self._members = span, members
        count = positions.minus(span.high, span.low)
        if (most := next(positions.upper_bounds(count), None)) is None:
            raise Fault("the length of the loop is not linear in the sizes")
        self._steps, self._count = ax.between(scalars.ZERO, most), count
        samples = [(member, arrays.fresh_indices(member.axes)) for member in members]
        reads = [(own, *read) for member, own in samples for read in member.split(own, members)[0]]
        self._batch = {
            number: samples[0][1][number]
            for number, axes in enumerate(zip(*(member.axes for member in members), strict=False))
            if all(axis is axes[0] or ax.common_axis(axis, axes[0]) for axis in axes)
            and all(positions.are_equal(own[number], term.place[number + 1]) for own, _, term in reads)
        }
        lags = {member: [term.place[0] for _, source, term in reads if source is member] for member in members}
        self._cells: list[_Cell] = []
        if len(members) == 1 and len(self._batch) == len(members[0].axes):
            if not isinstance(members[0], Series):
                raise Fault("the state is one number")
            self._operands, self.lead = self._by_lags(members[0], members[0].order(lags[members[0]]))
        else:
            self._cells = [cell for member in members for cell in self._cells_of(member, lags[member])]
            self._operands, self.lead = self._by_matrix(), scalars.ONE
        for operand in self._operands:
            _require_reads(operand)
        self._operands_at = functools.cache(self._restrict)

    def row(self, member: Member, steps: Node, place: Sequence[Node]) -> Node:
        """An entry of the variable's latest row after so many steps."""
        batch = tuple(place[number] for number in self._batch)
        operands, time = self._operands_at(batch), positions.plus(steps, self.lead, -1)
        if not self._cells:
            return e.MatrixCall("recurrence", operands, (time,))
        terms = []
        for cell, offset in zip(self._cells, self._offsets(), strict=False):
            if cell.member is member and cell.lag == 1:
                tests = (scalars.equal(place[number], index) for number, index in cell.fixed.items())
                index = offset if cell.axis is None else positions.plus(offset, place[cell.axis])
                value = e.MatrixCall("recurrence", operands, (time, index))
                terms.append(scalars.where(scalars.conjunction(tests), value))
        return scalars.add(terms)

    def _restrict(self, batch: tuple[Node, ...]) -> tuple[e.Array, ...]:
        values = {own: index for own, index in zip(self._batch.values(), batch, strict=True) if own.free}
        return tuple(each for array in self._operands if isinstance(each := evaluate_at(array, values), e.Array))

    def _by_lags(self, member: Series, order: Node) -> tuple[list[e.Array], Node]:
        place, axis = list(self._batch.values()), ax.as_interval(ax.of_length(order))
        reads, rest = member.split(place, [member])
        terms = [term for _, term in reads]

        def coefficient(lag: Node) -> Node:
            with member.reading_inside(lag := positions.plus(lag, 1)):
                inside = coefficient_at(terms, [lag, *place])
            return coefficient_at(terms, [lag, *place]) if self._span.index in inside.free else inside

        def along_lags(at: Callable[[Node], Node]) -> Callable[[Node], Node]:
            if not axis.is_listed:
                return at
            rows = arrays.stack_rows([at(index) for _, index in ax.loops_along(axis)])
            return lambda index: arrays.entry(rows, [index])

        start = array_of((axis,), along_lags(lambda index: member.before_loop(positions.minus(order, index), place)))
        operands = [self._over_steps((axis,), along_lags(coefficient), False), self._over_steps((), lambda: rest, True)]
        return (operands, scalars.ZERO) if scalars.integer_value(start.body) == 0 else ([*operands, start], order)

    def _cells_of(self, member: Member, lags: Sequence[Node]) -> list[_Cell]:
        own = {number: ax.as_interval(axis) for number, axis in enumerate(member.axes) if number not in self._batch}
        listed = {number: [at for _, at in ax.loops_along(axis)] for number, axis in own.items() if axis.is_listed}
        long, orders = own.keys() - listed.keys(), [scalars.integer_value(lag) for lag in lags]
        if len(long) > 1 or None in orders:
            raise Fault("the state is a whole matrix, or reaches back a number of steps that is not fixed")
        return [
            _Cell(member, lag, dict(zip(listed, fixed, strict=True)), min(long, default=None))
            for lag in range(1, max(filter(None, orders), default=1) + 1)
            for fixed in itertools.product(*listed.values())
        ]

    def _offsets(self) -> list[Node]:
        lengths = [cell.length for cell in self._cells]
        return [positions.plus(*lengths[:count]) for count in range(len(lengths) + 1)]

    def _join(self, index: Node, at: Callable[[_Cell, list[Node]], Node]) -> Node:
        """The entry of a vector, given those of its cells."""
        terms = []
        for cell, (low, high) in zip(self._cells, itertools.pairwise(self._offsets()), strict=True):
            test = scalars.equal(index, low) if cell.axis is None else positions.within(index, low, high)
            terms.append(scalars.where(test, at(cell, cell.place(self._batch, positions.minus(index, low)))))
        return scalars.add(terms)

    def _by_matrix(self) -> list[e.Array]:
        side = ax.between(scalars.ZERO, self._offsets()[-1])

        def matrix_row(column: Node, cell: _Cell, place: list[Node]) -> Node:
            if cell.lag > 1:
                reads = [(cell.member, Update((), (scalars.number(cell.lag - 1), *place), scalars.ONE, adds=True))]
            else:
                reads = cell.member.split(place, self._members)[0]

            def entry(other: _Cell, at: list[Node]) -> Node:
                terms = [term for source, term in reads if source is other.member]
                return coefficient_at(terms, [scalars.number(other.lag), *at])

            return self._join(column, entry)

        def term(cell: _Cell, place: list[Node]) -> Node:
            return cell.member.split(place, self._members)[1] if cell.lag == 1 else scalars.ZERO

        def start(cell: _Cell, place: list[Node]) -> Node:
            return cell.member.before_loop(scalars.number(cell.lag), place)

        return [
            self._over_steps((side, side), lambda i, j: self._join(i, functools.partial(matrix_row, j)), False),
            self._over_steps((side,), lambda i: self._join(i, term), True),
            array_of((side,), lambda i: self._join(i, start)),
        ]

    def _over_steps(self, axes: ax.Axes, at: Callable[..., Node], is_always: bool) -> e.Array:
        """With an axis in front for the steps, if it varies with them or `is_always`."""
        array, span = array_of(axes, at), self._span
        if span.index not in array.free and not is_always:
            return array
        is_reached = all(isinstance(each, e.Index) for each in positions.form(self._count).terms)
        if span.index in array.free and not (is_reached and self._count.free.isdisjoint(array.free)):
            raise Fault("the length of the loop is not linear in the sizes")

        def entry(step: Node, *place: Node) -> Node:
            values = dict(zip(array.axes, place, strict=True))
            return evaluate_at(array.body, {**values, span.index: positions.plus(step, span.low)})

        return array_of((self._steps, *axes), entry)
