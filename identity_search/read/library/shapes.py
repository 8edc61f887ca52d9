"""Moving the entries of arrays about."""

from collections.abc import Sequence

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import positions
from identity_search.read.library import entrywise
from identity_search.read.values import arrays, indexing, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor, axes_of, entry
from identity_search.read.values.axes import Axes, Axis, Interval
from identity_search.read.values.indexing import SliceKey
from identity_search.read.values.items import AxisNumbers, Item, numeric


def copy(x: Numeric) -> Numeric:
    if isinstance(x, Node):
        return x
    return Tensor(x.axes, x.at, x.wraps, None if items.is_list(x) else x.dtype)


def axes_for(*shape: Item) -> Axes:
    return tuple(ax.of_length(items.scalar(length)) for length in items.unpack_arguments(*shape))


def shape_of(x: Numeric) -> tuple[Node, ...]:
    return tuple(map(ax.length, axes_of(x)))


def size_of(x: Numeric, axis: int | None = None) -> Node:
    return scalars.multiply(shape_of(x)) if axis is None else shape_of(x)[arrays.axis_numbers(x, [axis])[0]]


def rank_of(x: Numeric) -> Node:
    return scalars.number(len(axes_of(x)))


def transpose(x: Numeric, *order: Item, axes: AxisNumbers = None) -> Numeric:
    return arrays.transpose(x, items.axis_numbers(items.unpack_arguments(*order)) or axes)


def swap_axes(x: Numeric, axis1: int, axis2: int) -> Numeric:
    (first,), (second,) = arrays.axis_numbers(x, [axis1]), arrays.axis_numbers(x, [axis2])
    order = list(range(len(axes_of(x))))
    order[first], order[second] = second, first
    return arrays.transpose(x, order)


def matrix_transpose(x: Numeric) -> Numeric:
    return swap_axes(x, -2, -1)


def move_axis(x: Numeric, source: int, destination: int) -> Numeric:
    order = list(range(len(axes_of(x))))
    order.insert(arrays.axis_numbers(x, [destination])[0], order.pop(arrays.axis_numbers(x, [source])[0]))
    return arrays.transpose(x, order)


def expand_dims(x: Numeric, axis: int) -> Numeric:
    return move_axis(indexing.subscript(x, [None]), 0, axis)


def squeeze(x: Numeric, axis: AxisNumbers = None) -> Numeric:
    """Only axes that always have length 1 go."""
    axes = axes_of(x)
    gone = [number for number in arrays.axis_numbers(x, axis) if axes[number] is None]
    return indexing.subscript(x, [scalars.ZERO if number in gone else SliceKey() for number in range(len(axes))])


def flatten(x: Numeric, start_dim: int = 0, end_dim: int = -1) -> Numeric:
    x = x if axes_of(x) else indexing.subscript(x, [None])
    (start,), (end,) = arrays.axis_numbers(x, [start_dim]), arrays.axis_numbers(x, [end_dim])
    return indexing.merge_axes(x, start, end + 1)


def tile(x: Numeric, *reps: Item) -> Numeric:
    """Only new axes, and those of length 1, can be repeated."""
    counts = axes_for(*reps)
    if any(own and count for own, count in zip(axes_of(x)[::-1], counts[::-1], strict=False)):
        raise Fault("only an axis of length 1 can be repeated. Add one, as in x[:, None]")
    return arrays.view(arrays.broadcast([x, arrays.constant_array(counts)]), lambda at: entry(x, at))


def repeat(x: Numeric, repeats: Node, axis: int | None = None) -> Numeric:
    x = ravel(x) if axis is None else x
    ones: list[Item] = [scalars.ONE] * len(axes_of(x))
    return tile(x, tuple(arrays.with_item(ones, arrays.axis_numbers(x, [axis or 0])[0], repeats)))


def at_least(rank: int, x: Numeric) -> Numeric:
    return indexing.subscript(x, [None] * (rank - len(axes_of(x))))


def ravel(x: Numeric) -> Numeric:
    return flatten(x)


def broadcast_to(x: Numeric, shape: Item) -> Numeric:
    axes = arrays.broadcast([arrays.constant_array(axes_for(shape)), x])
    return arrays.view_of(x, axes, lambda at: entry(x, at))


def _along(x: Numeric, number: int, key: indexing.Subscript) -> Numeric:
    return indexing.subscript(x, [*[SliceKey()] * arrays.axis_numbers(x, [number])[0], key])


def take(x: Numeric, indices: Numeric, axis: int | None = None) -> Numeric:
    return _along(ravel(x) if axis is None else x, axis or 0, indices)


def flip(x: Numeric, axis: AxisNumbers = None) -> Numeric:
    for number in arrays.axis_numbers(x, axis):
        x = _along(x, number, SliceKey(step=-1))
    return x


def roll(x: Numeric, shift: Item, axis: AxisNumbers = None) -> Numeric:
    numbers, shifts = arrays.axis_numbers(x, axis), items.items_of(shift) or (shift,)
    if axis is None and len(numbers) != 1:
        raise Fault("roll of a matrix needs an axis, as in roll(A, 1, axis=0)")
    steps = [scalars.position(items.scalar(each), "a shift") for each in shifts] * (len(numbers) // len(shifts))
    if len(steps) != len(numbers):
        raise Fault("roll takes one shift for each axis")

    def at(indices: Sequence[Node]) -> Node:
        places = list(indices)
        for number, step in zip(numbers, steps, strict=True):
            places[number] = scalars.modulo(positions.minus(places[number], step), shape_of(x)[number])
        return entry(x, places)

    return arrays.view(axes_of(x), at)


def difference(x: Numeric, n: int = 1, axis: int = -1) -> Numeric:
    for _ in items.unroll_items(range(n)):
        later, earlier = _along(x, axis, SliceKey(low=scalars.ONE)), _along(x, axis, SliceKey(high=scalars.MINUS_ONE))
        x = arrays.subtract(later, earlier)
    return x


def _parts(parts: Item) -> list[Numeric]:
    listed = items.items_of(parts)
    if not listed:
        raise Fault("a fixed number of arrays can be joined, as in concatenate([x, y])")
    return [numeric(part) for part in listed]


def concatenate(parts: Item, axis: int = 0) -> Numeric:
    return arrays.join_arrays(_parts(parts), axis)


def append(x: Numeric, values: Numeric) -> Numeric:
    return concatenate((ravel(x), ravel(values)))


def stack(parts: Numeric, axis: int = 0) -> Numeric:
    return move_axis(copy(parts), 0, axis)


def vertical_stack(parts: Item) -> Numeric:
    if items.items_of(parts) is None and len(axes_of(rows := numeric(parts))) == 2:
        return copy(rows)
    return concatenate(tuple(part if len(axes_of(part)) > 1 else expand_dims(ravel(part), 0) for part in _parts(parts)))


def horizontal_stack(parts: Item) -> Numeric:
    listed = [part if axes_of(part) else ravel(part) for part in _parts(parts)]
    return arrays.join_arrays(listed, 1 if len(axes_of(listed[0])) > 1 else 0)


def column_stack(parts: Item) -> Numeric:
    return concatenate(tuple(part if len(axes_of(part)) > 1 else expand_dims(part, 1) for part in _parts(parts)), 1)


def pad(x: Numeric, pad_width: Numeric, mode: Item = "constant", *, constant_values: Node = scalars.ZERO) -> Numeric:
    if mode not in ("constant", "edge", "wrap"):
        raise Fault("pad is read in the modes 'constant', 'edge' and 'wrap'")
    lengths = [ax.sure_length(axis) for axis in axes_of(x)]

    def width(number: int, side: int) -> Node:
        return scalars.position(entry(pad_width, [scalars.number(number), scalars.number(side)]), "a width")

    widths = [(width(number, 0), width(number, 1)) for number in range(len(lengths))]

    def at(indices: Sequence[Node]) -> Node:
        places = [positions.minus(index, before) for index, (before, _) in zip(indices, widths, strict=True)]
        pairs = list(zip(places, lengths, strict=True))
        if mode == "wrap":
            return entry(x, [scalars.modulo(*pair) for pair in pairs])
        if mode == "edge":
            return entry(x, [entrywise.minimum(entrywise.relu(place), positions.plus(n, -1)) for place, n in pairs])
        inside = scalars.conjunction(positions.within(place, scalars.ZERO, length) for place, length in pairs)
        value = scalars.where(inside, entry(x, places))
        if scalars.integer_value(constant_values) == 0:
            return value
        return scalars.add((value, scalars.multiply((constant_values, scalars.negation(inside)))))

    return arrays.view(
        tuple(ax.of_length(positions.plus(n, *pair)) for n, pair in zip(lengths, widths, strict=True)), at
    )


def windows(x: Numeric, window_shape: Item, axis: AxisNumbers = None) -> Numeric:
    """As `sliding_window_view`."""
    numbers, inner = arrays.axis_numbers(x, axis), axes_for(window_shape)
    if len(numbers) != len(inner):
        raise Fault("give one length of window for each axis")
    axes: list[Axis] = list(axes_of(x))
    for number, window in zip(numbers, inner, strict=True):
        along = ax.without_clipping(axes[number])
        count = positions.plus(scalars.subtract(along.length, ax.as_interval(window).length), 1)
        axes[number] = Interval(scalars.ZERO, count, along.home)

    def at(indices: Sequence[Node]) -> Node:
        places = list(indices[: len(axes)])
        for number, offset in zip(numbers, indices[len(axes) :], strict=True):
            places[number] = positions.plus(places[number], offset)
        return entry(x, places)

    return arrays.view_of(x, (*axes, *inner), at, is_plain=False)
