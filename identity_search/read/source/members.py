"""One variable of a recurrence, as a sequence of *rows*: the values that the iterations give it.

A number, or an array that is replaced, is its own row. After `y[t + 1] = ...`, the rows of y lie along its first axis,
and `y[t - 1]` is the row with the lag 2.
"""

import itertools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import linear_form, terms_in
from identity_search.ir.formula.substitution import Replacements, variables_of
from identity_search.read import notes, positions
from identity_search.read.evaluation import evaluate_at, without_terms
from identity_search.read.linear_terms import Term, split_linear
from identity_search.read.source import writes
from identity_search.read.source.recurrences import CarriedValue, ClosedForm, Effect
from identity_search.read.source.writes import Update
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, T, Tensor
from identity_search.read.values.items import Unknown

Rows = Callable[[Node, Sequence[Node]], Node]
"""An entry of the latest row after so many steps."""


class Member:
    """A variable that is its own row."""

    def __init__(self, span: e.Range, carried: CarriedValue, effect: Numeric, values: Replacements) -> None:
        """`values` are those of the variables outside the recurrence."""
        self.span, self.carried, self._effect, self._values = span, carried, effect, values
        self.axes = arrays.axes_of(carried.first)
        self.step = positions.minus(span.index, span.low)

    def new_entry(self, place: Sequence[Node]) -> Node:
        return arrays.entry(self._effect, place)

    def split(self, place: Sequence[Node], members: Sequence["Member"]) -> tuple[list[tuple["Member", Update]], Node]:
        """A new entry, as its reads and a rest. A read has a coefficient, and its place is a lag and one in the row."""
        sources = {member.carried.unknown: member for member in members}
        value = evaluate_at(self.new_entry(place), self._values)
        terms, rest = split_linear(value, lambda node: isinstance(node, e.Previous) and node.state in sources)
        reads = []
        for term in terms:
            assert isinstance(term.unknown, e.Previous)
            source, indices = sources[term.unknown.state], term.unknown.indices
            if read := source.as_read(term, indices):
                reads.append((source, read))
            else:
                rest = scalars.add((rest, term.total(_first_entry(source.carried, indices))))
        return reads, rest

    def as_read(self, term: Term, indices: Sequence[Node]) -> Update | None:
        """None for an entry that no iteration has written yet."""
        return term.at(scalars.ONE, *indices)

    def before_loop(self, lag: Node, place: Sequence[Node]) -> Node:
        """An entry of the row that the first iteration finds at this lag."""
        return _first_entry(self.carried, place)

    def find_new_entry(self, node: Node) -> tuple[Sequence[Node], list[Node]] | None:
        """If the node is written like an entry of the new row, plus other terms: its place, and those terms."""
        indices = [each for each in node.free if isinstance(each, e.Index) and each is not self.span.index]
        choices = [[*indices, *(at for loop, at in ax.loops_along(axis) if not loop)] for axis in self.axes]
        ends = [ax.as_interval(axis).length for axis in self.axes]
        for place in itertools.product(*choices):
            tests = (positions.within(at, scalars.ZERO, end) for at, end in zip(place, ends, strict=True))
            if scalars.integer_value(scalars.conjunction(tests)) == 1:
                new = self.new_entry(place)
                is_computed = self.carried.unknown in new.free or isinstance(new, e.Add)
                rest = without_terms(e.terms_of(node), e.terms_of(new))
                if rest is not None and is_computed and not isinstance(new, e.Previous):
                    return place, rest
        return None

    def closed_form(self, rows: Rows, lead: Node) -> ClosedForm:
        """`lead` is the number of rows of the recurrence that come before the first step."""
        count = positions.minus(self.span.high, self.span.low)
        has_run = positions.settle_condition(scalars.at_most(scalars.ZERO, count))

        def last(place: Sequence[Node]) -> Node:
            return scalars.choice(has_run, rows(count, place), arrays.entry(self.carried.first, place))

        after = arrays.new_array(self.axes, last, is_costly=True)
        return ClosedForm(after, lambda: arrays.view(self.axes, lambda place: rows(self.step, place)))


class Series(Member):
    """An array of which each iteration writes the next row, forwards or backwards."""

    def __init__(self, span: e.Range, carried: CarriedValue, updates: list[Update], values: Replacements) -> None:
        super().__init__(span, carried, scalars.ZERO, values)
        assert isinstance(carried.stand_in, Tensor)
        self._updates, self._stand_in = updates, carried.stand_in
        inner = {each for update in updates for each in variables_of(update.clauses)}
        steady = {
            axis: index
            for axis, (index, *others) in enumerate(zip(*(each.place for each in updates), strict=True))
            if index.free.isdisjoint(inner) and all(positions.are_equal(index, other) for other in others)
        }
        moving = [axis for axis, index in steady.items() if span.index in index.free]
        self._slope = positions.form(steady[moving[0]]).terms.get(span.index, 0) if len(moving) == 1 else 0
        if self._slope not in (1, -1) or linear_form(steady[moving[0]]) is None:
            raise Fault("an iteration does not write just the next row")
        self._axis, self._position = moving[0], steady.pop(moving[0])
        self._length, self._lane = ax.as_interval(self.axes[self._axis]).length, steady
        """The places that all writes share, as c in `Y[c, t] = ...`."""
        self.axes = tuple(self._in_row(self.axes))
        self._wraps = False
        """Whether a read has been met that may count from the end, as `y[t - 1]` does at t = 0."""

    def new_entry(self, place: Sequence[Node]) -> Node:
        return writes.entry_after(self._stand_in, self._updates, self._insert(self._position, place))

    def as_read(self, term: Term, indices: Sequence[Node]) -> Update | None:
        plain = _unwrap(indices[self._axis], self._length)
        in_lane = scalars.conjunction(scalars.equal(indices[axis], index) for axis, index in self._lane.items())
        lag = positions.simplify(
            scalars.multiply((scalars.number(self._slope), positions.minus(self._position, plain)))
        )
        with notes.under_guards(*ax.guards_of(term.clauses)):
            is_earlier, is_later = positions.is_at_least(lag, scalars.ONE), positions.is_at_least(scalars.ZERO, lag)
            wraps, in_lane = not positions.is_at_least(plain), positions.settle_condition(in_lane)
        if (is_later and not wraps) or scalars.integer_value(in_lane) == 0:
            return None
        is_unwritten = not wraps or (self._slope == 1 and positions.require(positions.minus(self._length, lag)))
        if not (is_earlier and is_unwritten and scalars.integer_value(in_lane)):
            raise Fault("an entry is read that may or may not have been written")
        self._wraps |= wraps
        with self.reading_inside(lag):
            kept = [each for each in term.clauses if self.span.index in term.coefficient.free or not _is_implied(each)]
        return term._replace(clauses=tuple(kept)).at(lag, *self._in_row(indices))

    def reading_inside(self, lag: Node) -> AbstractContextManager[None]:
        """Beyond its ends the array counts as 0, so a constant coefficient needs no condition there."""
        position = self._at(positions.minus(self.step, lag))
        inside = scalars.at_most(scalars.ZERO, position), scalars.less(position, self._length)
        return notes.under_guards(*() if self._wraps else inside)

    def before_loop(self, lag: Node, place: Sequence[Node]) -> Node:
        position = self._at(scalars.minus(lag))
        position = positions.wrap_negative(position, self._length) if self._wraps else position
        if scalars.integer_value(is_inside := positions.within(position, scalars.ZERO, self._length)) == 0:
            return scalars.ZERO
        with notes.under_guards(is_inside):
            return scalars.where(is_inside, _first_entry(self.carried, self._insert(position, place)))

    def order(self, lags: Sequence[Node]) -> Node:
        """The greatest lag. A bound that holds however long the loop runs is the better one."""
        bounds = [
            next(itertools.chain(positions.upper_bounds(lag, self.span.index), positions.upper_bounds(lag)), lag)
            for lag in lags
        ]
        for bound in bounds:
            is_greatest = all(positions.is_at_least(bound, other) for other in bounds)
            if is_greatest and positions.length_of(bound) and positions.require(bound):
                return bound
        raise Fault("the number of steps that it reaches back is not linear in the sizes")

    def closed_form(self, rows: Rows, lead: Node) -> ClosedForm:
        """The rows before the first step are written again, so that the recurrence may be the whole array."""
        first = self.carried.first
        assert isinstance(first, Tensor)

        def written(count: Node) -> list[Update]:
            steps = ax.Interval(positions.minus(scalars.ZERO, lead), count, self.span.index.dim)
            found = []
            for clauses, (number, *place) in ax.loop_nests((steps, *self.axes)):
                step = positions.minus(number, lead)
                value = rows(positions.plus(step, 1), place)
                found.append(Update(clauses, tuple(self._insert(self._at(step), place)), value, adds=False))
            return found

        def before() -> Numeric:
            return arrays.view(first.axes, lambda place: writes.entry_after(first, written(self.step), place))

        return ClosedForm(written(positions.minus(self.span.high, self.span.low)), before)

    def _at(self, step: Node) -> Node:
        """The position of the row that this step writes."""
        return positions.simplify(evaluate_at(self._position, {self.span.index: positions.plus(step, self.span.low)}))

    def _insert(self, position: Node, place: Sequence[Node]) -> list[Node]:
        known, rest = {**self._lane, self._axis: position}, iter(place)
        return [known.get(axis) or next(rest) for axis in range(len(known) + len(place))]

    def _in_row(self, along_axes: Sequence[T]) -> list[T]:
        return [each for axis, each in enumerate(along_axes) if axis != self._axis and axis not in self._lane]


def member_of(span: e.Range, carried: CarriedValue, effect: Effect | Unknown, values: Replacements) -> Member:
    if isinstance(effect, Unknown):
        raise effect.fault()
    if isinstance(effect, list):
        if any(span.index in index.free for each in effect for index in each.place):
            return Series(span, carried, effect, values)
        assert isinstance(carried.stand_in, Tensor)
        effect = writes.apply_writes(carried.stand_in, effect)
    if not arrays.have_same_shape(effect, carried.first):
        raise Fault("one of them changes its shape")
    return Member(span, carried, effect, values)


def _first_entry(carried: CarriedValue, place: Sequence[Node]) -> Node:
    return _look_up(arrays.entry(carried.first, place))


def _look_up(node: Node) -> Node:
    """With single entries of written arrays as their values, so that no long array is made for a few of them."""
    match node:
        case e.Entry(e.Array() as array, indices) if not all(index.free for index in indices):
            if type(array) is e.Array and all(map(positions.is_at_least, indices)):
                return _look_up(evaluate_at(array.body, dict(zip(array.axes, indices, strict=True))))
    return scalars.rebuild(node, _look_up) if isinstance(node, e.Add | e.Where) else node


def _unwrap(position: Node, length: Node) -> Node:
    """Undoes `positions.wrap_negative`."""
    for term, _ in terms_in(positions.form(position)):
        match term:
            case e.Where(e.Less(plain, e.Constant(0)), added) if positions.are_equal(added, length):
                if positions.are_equal(positions.minus(position, term), plain):
                    return plain
    return position


def _is_implied(clause: e.Binder | Node) -> bool:
    return isinstance(clause, Node) and e.is_position(clause) and positions.excludes([scalars.negation(clause)])
