"""The operands and results of matrix functions along axes that leave entries out. See `ir.formula.minors`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.minors import padded_entry
from identity_search.read import positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.values import arrays, indexing
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor, axes_of
from identity_search.read.values.axes import Axis, Interval, Selection


class Kept(NamedTuple):
    """An axis as the iterations of a loop that pass a test."""

    whole: Interval
    variable: Index
    test: Node
    place: Node
    """Of that iteration's entry."""

    def value_at(self, position: Node) -> Node:
        """Of the variable, at a position along the whole axis."""
        return positions.plus(position, self.whole.start)

    def keeps(self, position: Node) -> Node:
        return evaluate_at(self.test, {self.variable: self.value_at(position)})


def all_but_one(axis: Axis) -> Kept | None:
    """Where the place that is left out moves with a loop. Any other is read at its own length."""
    return _kept(axis) if isinstance(axis, Interval) and axis.gap and axis.gap.place.free else None


def all_but_a_group(axis: Axis) -> Kept | None:
    """As `fold != f` selects. Another mask may keep so little that the whole is no measure of it."""
    kept = _kept(axis) if isinstance(axis, Selection) else None
    return kept if kept and isinstance(kept.test, e.Not) and isinstance(kept.test.condition, e.Equal) else None


def varying_window(axis: Axis) -> Kept | None:
    """As `[:t]` selects, where its length moves with a loop."""
    if not isinstance(axis, Interval) or axis.gap or (window := ax.without_clipping(axis)).dim is not None:
        return None
    whole = ax.as_interval(ax.of_dimension(window.home))
    if not (positions.require(window.start) and positions.require(positions.minus(whole.stop, window.stop))):
        return None
    row = Index(window.home)
    return Kept(whole, row, positions.within(row, window.start, window.stop), positions.minus(row, window.start))


def _kept(axis: Axis) -> Kept | None:
    match ax.loops_along(axis):
        case [((loop, Node() as test), place)] if span := ax.span_of((loop,)):
            return Kept(Interval(span.low, span.high, span.index.dim), span.index, test, place)
    return None


def square_minor(x: Numeric) -> tuple[Numeric, Kept, Kept] | None:
    """The padded matrix, its rows and its columns, if it lacks one of each."""
    rows, columns = map(all_but_one, axes_of(x)[-2:])
    return (padded(x, {-2: rows, -1: columns}, is_square=True), rows, columns) if rows and columns else None


def parity(x: Numeric) -> Node:
    """The determinant of a square minor over that of its padded matrix."""
    row, column = (gap.place for axis in axes_of(x)[-2:] if (gap := ax.as_interval(axis).gap))
    is_principal = positions.are_equal(row, column)
    return scalars.ONE if is_principal else scalars.power(scalars.MINUS_ONE, positions.plus(row, column))


def padded(x: Numeric, sides: Mapping[int, Kept], is_square: bool = False) -> Numeric:
    """`sides` has the axes that are made whole, counted from the end."""

    def at(indices: Sequence[Node]) -> Node:
        inner = [sides[number].place if number in sides else each for number, each in enumerate(indices, -len(indices))]
        values = {kept.variable: kept.value_at(indices[number]) for number, kept in sides.items()}
        entry = evaluate_at(arrays.entry(x, inner), values)
        tests = [kept.keeps(indices[number]) for number, kept in sides.items()]
        return padded_entry(entry, *tests) if is_square else scalars.where(scalars.conjunction(tests), entry)

    axes = enumerate(axes_of(x), -len(axes_of(x)))
    return arrays.view(tuple(sides[number].whole if number in sides else axis for number, axis in axes), at)


def unpadded(x: Numeric, sides: Mapping[int, Kept]) -> Numeric:
    for number, kept in sides.items():
        along = len(axes_of(x)) + number
        x = indexing.filter_entries(x, _mask(kept), along, along)
    return x


def _mask(kept: Kept) -> Tensor:
    return Tensor((kept.whole,), lambda at: kept.keeps(at[0]))
