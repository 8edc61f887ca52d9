"""NumPy's subscripts: positions, slices with Python's clipping, masks, and arrays of positions.

With `A[n,m]`, `A[1:, 0]` is a view with one axis of length n − 1, whose entry i is A[i + 1, 0].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from types import EllipsisType
from typing import NamedTuple, TypeAlias

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS
from identity_search.read import divisibility, notes, positions
from identity_search.read.missing import as_selection
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Axes, Axis, Interval


@dataclass(frozen=True)
class SliceKey:
    low: Node | None = None
    high: Node | None = None
    step: int = 1


Subscript: TypeAlias = Numeric | SliceKey | EllipsisType | None


class ArrayPart(NamedTuple):
    """The part of an array that a subscript names."""

    axes: Axes
    place: Callable[[Sequence[Node]], list[Node]]
    """From the positions in the part to those in the array."""
    is_plain: bool


def subscript(value: Numeric, keys: Sequence[Subscript]) -> Numeric:
    keys = _complete_keys(value, keys)
    masks = [place for place, key in enumerate(keys) if isinstance(key, Tensor) and key.dtype == "bool"]
    if masks:
        return _apply_mask(value, keys, masks[0])
    part = locate_part(value, keys, wraps=isinstance(value, Tensor) and value.wraps)
    return arrays.view_of(value, part.axes, lambda at: arrays.entry(value, part.place(at)), is_plain=part.is_plain)


def _complete_keys(value: Numeric, keys: Sequence[Subscript]) -> list[Subscript]:
    """With a `:` for each axis that is not named."""
    widths = [len(key.axes) if isinstance(key, Tensor) and key.dtype == "bool" else 1 for key in keys if key]
    spare = len(arrays.axes_of(value)) - sum(widths) + keys.count(...)
    if spare < 0 or keys.count(...) > 1:
        raise Fault(f"too many indices for {arrays.describe(value)}. Check its declaration")
    cut = keys.index(...) if ... in keys else len(keys)
    return [*keys[:cut], *[SliceKey()] * spare, *keys[cut + 1 :]]


def locate_part(value: Numeric, keys: Sequence[Subscript], *, wraps: bool) -> ArrayPart:
    """Unless the array `wraps` negative positions itself, they are counted from its start."""
    keys, old = _complete_keys(value, keys), iter(arrays.axes_of(value))
    picked = [place for place, key in enumerate(keys) if isinstance(key, Node | Tensor)]
    shared = arrays.broadcast([key for key in keys if isinstance(key, Tensor)])
    are_adjacent = bool(picked) and picked[-1] - picked[0] < len(picked)
    first = picked[0] if are_adjacent else 0  # as in NumPy, the axes of scattered index arrays go to the front
    axes: list[Axis] = [*shared] if not are_adjacent else []
    readers: list[Callable[[Sequence[Node]], Node]] = []
    for place, key in enumerate(keys):
        if are_adjacent and place == first:
            axes += shared
        if key is None:
            axes.append(None)
        elif isinstance(key, SliceKey):
            axis, position = slice_axis(next(old), key)
            readers.append(_along(position, len(axes)))
            axes.append(axis)
        elif isinstance(key, Node | Tensor):
            readers.append(_position_reader(key, next(old), first + len(shared), wraps))
    is_plain = not shared and all(key == SliceKey() for key in keys if isinstance(key, SliceKey))
    return ArrayPart(tuple(axes), lambda at: [read(at) for read in readers], is_plain)


def _along(position: Callable[[Node], Node], number: int) -> Callable[[Sequence[Node]], Node]:
    return lambda at: position(at[number])


def _position_reader(key: Numeric, axis: Axis, stop: int, wraps: bool) -> Callable[[Sequence[Node]], Node]:
    if isinstance(axis, ax.Product):
        return _product_reader(key, axis, stop)
    _check_index(arrays.any_entry(key), axis)
    length = ax.as_interval(axis).length

    def read(at: Sequence[Node]) -> Node:
        position = arrays.entry(key, at[:stop])
        return position if wraps else positions.wrap_negative(position, length)

    return read


def _product_reader(key: Numeric, axis: ax.Product, stop: int) -> Callable[[Sequence[Node]], Node]:
    """A negative position has a negative first part, which counts from the end."""
    scalars.position(arrays.any_entry(key), "an index")
    _check_index(divisibility.split_position(arrays.any_entry(key), axis.lengths)[0], axis.factors[0])

    def read(at: Sequence[Node]) -> Node:
        first, *rest = divisibility.split_position(arrays.entry(key, at[:stop]), axis.lengths)
        return divisibility.join_position([positions.wrap_negative(first, axis.lengths[0]), *rest], axis.lengths)

    return read


def _check_index(index: Node, axis: Axis) -> None:
    scalars.position(index, "an index")
    interval, known = ax.as_interval(axis), scalars.integer_value(index)
    count = scalars.integer_value(interval.length)
    if axis is None and known not in (0, -1):
        raise Fault("this axis has length 1. Index it with 0")
    if count is not None and known is not None and not -count <= known < count:
        raise Fault(f"index {known} is out of range for {count} items. Indices count from 0")
    signature = notes.current().signature
    high = notes.current().ranges.get(index, (None, None))[1] if isinstance(index, e.Index) else None
    dim = high.dim if isinstance(high, e.Size) else None
    if isinstance(index, e.Image):
        dim = index.shuffle.dim
    if dim is None and interval.is_full and _is_always_read(index):  # as `y[t + 1]` is, or `y[t]` in a reversed loop
        bound = next(filter(None, map(positions.length_of, positions.upper_bounds(index))), None)
        dims = [own for own, slope in enumerate(bound.slopes) if slope] if bound else []
        if dims and interval.dim not in dims:
            positions.require(positions.minus(interval.length, positions.plus(index, 1)))
    if dim is None or not interval.is_full or dim == interval.dim or not signature.least[dim]:
        return
    if positions.is_at_least(interval.length, scalars.add((index, scalars.ONE))):
        return
    if not notes.current().is_function or not positions.require(positions.minus(interval.length, e.Size(dim))):
        names = signature.dims[dim], ax.describe(axis)
        raise Fault(f"shape mismatch: an index that runs over {names[0]} is used on an axis of {names[1]}")


def _is_always_read(index: Node) -> bool:
    """Whether a function reads at this position in each iteration of its loops, so that it fails on a shorter axis."""
    known = notes.current()
    is_in_loops = all(isinstance(guard, e.Index) for guard in known.guards) and index.free <= set(known.guards)
    return known.is_function and is_in_loops and bool(index.free) and linear_form(index) is not None


def slice_axis(axis: Axis, key: SliceKey) -> tuple[Axis, Callable[[Node], Node]]:
    """The axis of the slice, and for each of its entries the position along the given axis."""
    if key == SliceKey():
        return axis, lambda index: index
    full = ax.as_interval(axis)
    size, last = full.length, positions.plus(full.length, -1)
    needs = list(full.needs)
    low, high = (end and _from_start(end, size, needs) for end in (key.low, key.high))
    if key.step > 0:
        start = _clip_end("maximum", low, scalars.ZERO, needs)
        stop = _clip_end("minimum", high, size, needs)
        distance = positions.minus(stop, start)
    else:
        start = _clip_end("minimum", low, last, needs)
        distance = positions.minus(start, _clip_end("maximum", high, scalars.MINUS_ONE, needs))
    unproved = tuple(need for need in needs if not positions.is_at_least(need))
    count = steps(distance, abs(key.step))
    part: Axis
    if (known := scalars.integer_value(count)) is not None and (known == 1 or full.is_listed):
        part = ax.of_count(max(known, 0))
    elif key.step == 1:
        ends = (low, high) if unproved and full.is_full and _stay_polynomial(key) else None
        part = Interval(start, stop, full.home, unproved, ends)
    else:
        part = Interval(scalars.ZERO, count, full.home, unproved)
    return part, lambda index: positions.plus(start, scalars.multiply((scalars.number(key.step), index)))


def steps(distance: Node, stride: int) -> Node:
    """How many strides start within a distance."""
    if stride == 1:
        return distance
    return scalars.quotient(positions.plus(distance, stride - 1), scalars.number(stride))


def _from_start(end: Node, size: Node, needs: list[Node]) -> Node:
    scalars.position(end, "each end of a slice")
    is_backwards = positions.is_at_least(scalars.ZERO, end) and scalars.integer_value(end) != 0
    needs.append(positions.minus(scalars.MINUS_ONE, end) if is_backwards else end)
    return positions.wrap_negative(end, size)


def _clip_end(function: str, end: Node | None, limit: Node, needs: list[Node]) -> Node:
    if end is None:
        return limit
    needs.append(scalars.subtract(end, limit) if function == "maximum" else scalars.subtract(limit, end))
    return positions.simplify(scalars.call(function, end, limit))


def _stay_polynomial(key: SliceKey) -> bool:
    """Whether nothing else keeps the search from the formula, so that it pays to clip without `max` and `min`."""
    known = notes.current()
    parts = [part for end in (key.low, key.high) if end for part in postorder([end])]
    is_plain = not any(isinstance(part, e.Call) or getattr(part, "dim", 0) >= MAX_DIMS for part in parts)
    return is_plain and not known.signature.integers and not known.is_function


def _apply_mask(value: Numeric, keys: list[Subscript], place: int) -> Numeric:
    mask = keys[place]
    assert isinstance(mask, Tensor)
    if sum(isinstance(key, Tensor) for key in keys) > 1:
        raise Fault("index with one mask at a time, as in A[m][:, m]")
    width = len(mask.axes)
    rest = subscript(value, [*keys[:place], *[SliceKey()] * width, *keys[place + 1 :]])
    number = sum(not isinstance(key, Node) for key in keys[:place])
    scalars_at = [spot for spot, key in enumerate(keys) if isinstance(key, Node)]
    are_adjacent = max([place, *scalars_at]) - min([place, *scalars_at]) == len(scalars_at)
    return filter_entries(rest, mask, number, number if are_adjacent else 0)


def filter_entries(value: Numeric, mask: Tensor, number: int, destination: int) -> Numeric:
    """The entries at which the mask holds. Its axes, from `number` on, become one, at `destination`."""
    axes, width = arrays.axes_of(value), len(mask.axes)
    covered = arrays.broadcast([arrays.constant_array(axes[number : number + width]), mask])
    others = axes[:number] + axes[number + width :]

    def row(at: Sequence[Node]) -> Numeric:
        return arrays.view(others, lambda rest: arrays.entry(value, [*rest[:number], *at, *rest[number:]]))

    branches = []
    for clauses, at in ax.loop_nests(covered):
        test = as_selection(arrays.entry(mask, at))
        branches.append((clauses if scalars.integer_value(test) == 1 else (*clauses, test), row(at)))
    order = list(range(1, len(others) + 1))
    order.insert(destination, 0)
    return arrays.with_dtype(arrays.transpose(arrays.stack_iterations(branches), order), getattr(value, "dtype", None))


def merge_axes(value: Numeric, start: int, stop: int) -> Numeric:
    """With the axes from `start` to `stop` as one."""
    axes = arrays.axes_of(value)
    if sum(map(bool, axes[start:stop])) > 1:
        if joined := ax.product_of(axes[start:stop]):
            return _join_run(value, start, stop, joined)
        flat = filter_entries(value, Tensor(axes[start:stop], lambda _: scalars.ONE), start, start)
        return arrays.view_of(value, arrays.axes_of(flat), lambda at: arrays.entry(flat, at), is_plain=False)

    def at(indices: Sequence[Node]) -> Node:
        return arrays.entry(value, [*indices[:start], *[indices[start]] * (stop - start), *indices[start + 1 :]])

    return arrays.view_of(value, (*axes[:start], next(filter(None, axes[start:stop]), None), *axes[stop:]), at)


def _join_run(value: Numeric, start: int, stop: int, joined: ax.Product) -> Numeric:
    axes = arrays.axes_of(value)
    is_listed = all(factor.is_listed for factor in joined.factors)

    def at(indices: Sequence[Node]) -> Node:
        places = iter(divisibility.split_position(indices[start], joined.lengths))
        run = axes[start:stop]
        parts = ax.join_places(run, [next(places) if axis else scalars.ZERO for axis in ax.split_axes(run)])
        return arrays.entry(value, [*indices[:start], *parts, *indices[start + 1 :]])

    axis = ax.of_count(scalars.integer_value(joined.length) or 0) if is_listed else joined
    return arrays.view_of(value, (*axes[:start], axis, *axes[stop:]), at, is_plain=False)


def coordinates(axes: Axes) -> list[Tensor]:
    """For each axis, the array of the positions along it."""
    return [Tensor(axes, itemgetter(number)) for number in range(len(axes))]
