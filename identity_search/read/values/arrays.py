"""Arrays as functions from positions to nodes, with NumPy's broadcasting and reductions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Literal, TypeAlias, TypeVar

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import (
    Array,
    Entry,
    Equal,
    Index,
    LoopState,
    Mul,
    Node,
    NonFinite,
    Variable,
    is_position,
)
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, Reads, Replacements, are_alike, variables_of
from identity_search.ir.signature import MAX_AXES
from identity_search.read import notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.values import axes as ax
from identity_search.read.values.axes import Axes, Axis, Interval

T = TypeVar("T")

MAX_WORKING_AXES = 2 * MAX_AXES
"""Room for the outer product of two inputs."""

Dtype: TypeAlias = Literal["bool", "int", "float", "complex", "list", "rows", None]
"""What is known of an array's type. A `list` stands for nested Python lists, and `rows` for a list of arrays."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array with at least one axis. Transposes and slices only wrap `at`; most others make an `Array`."""

    axes: Axes
    at: Reads
    wraps: bool = False
    """Whether `at` itself counts a negative position from the end."""
    dtype: Dtype = None
    memory: frozenset[object] = field(default_factory=lambda: frozenset([object()]))
    """Two arrays with a token in common may be views of the same entries."""


Numeric: TypeAlias = Node | Tensor


def axes_of(value: Numeric) -> Axes:
    return value.axes if isinstance(value, Tensor) else ()


def describe(value: Numeric) -> str:
    return f"[{','.join(map(ax.describe, axes_of(value)))}]" if axes_of(value) else "a scalar"


def entry(value: Numeric, indices: Sequence[Node]) -> Node:
    """As in broadcasting, surplus indices at the front are ignored, and so are those on axes of length 1."""
    if not isinstance(value, Tensor):
        return value
    own = indices[len(indices) - len(value.axes) :]
    found = value.at([index if axis else scalars.ZERO for index, axis in zip(own, value.axes, strict=True)])
    if value.memory <= (paid := notes.current().paid):
        paid.add(found)
    return found


def fresh_indices(axes: Axes) -> tuple[Node, ...]:
    return tuple(map(ax.fresh_index, axes))


def any_entry(value: Numeric) -> Node:
    gaps = [(axis, axis.gap if isinstance(axis, Interval) else None) for axis in axes_of(value)]
    return entry(value, [gap.loop()[1] if gap else ax.fresh_index(axis) for axis, gap in gaps])


def view(axes: Axes, at: Reads, *, wraps: bool = False) -> Numeric:
    if len(axes) > MAX_WORKING_AXES:
        raise Fault(f"this array has {len(axes)} axes, and the limit is {MAX_WORKING_AXES}")
    return Tensor(axes, at, wraps) if axes else at(())


def constant_array(axes: Axes, value: Node = scalars.ZERO) -> Numeric:
    return view(axes, lambda _: value, wraps=True)


def view_of(base: Numeric, axes: Axes, at: Reads, *, is_plain: bool = True) -> Numeric:
    """Entries of `base`. It is plain if `at` hands on its positions unchanged, each to an axis of the same length."""
    found = view(axes, at)
    if isinstance(found, Tensor) and isinstance(base, Tensor):
        dtype = "float" if base.dtype == "rows" and len(axes) < len(base.axes) else base.dtype
        return Tensor(axes, at, base.wraps and is_plain, dtype, base.memory)
    return found


def split_axes(value: Numeric) -> Numeric:
    """With an axis for each factor of a product."""
    axes = axes_of(value)
    if len(factors := ax.split_axes(axes)) == len(axes):
        return value
    return view_of(value, factors, lambda at: entry(value, ax.join_places(axes, at)), is_plain=False)


def join_axes(value: Numeric, axes: Axes) -> Numeric:
    """Undoes `split_axes`."""
    if len(axes) == len(axes_of(value)):
        return value
    return view_of(value, axes, lambda at: entry(value, ax.split_places(axes, at)), is_plain=False)


def with_dtype(value: Numeric, dtype: Dtype) -> Numeric:
    return replace(value, dtype=dtype) if isinstance(value, Tensor) and value.dtype != dtype else value


def new_array(axes: Axes, at: Reads, *, is_costly: bool = False) -> Numeric:
    """The array with the entries `at(indices)`. If it can be, it is stored as an `Array` node, which all reads share.

    That needs full dimensions as axes. For costly entries, such as sums, lengths like n − w + 1 do too.
    """
    if len(factors := ax.split_axes(axes)) > len(axes):
        return join_axes(new_array(factors, lambda parts: at(ax.join_places(axes, parts)), is_costly=is_costly), axes)
    long = [axis for axis in axes if axis]
    if all(isinstance(axis, Interval) and (axis.is_full or (is_costly and axis.has_dim)) for axis in long):
        indices = fresh_indices(axes)
        body = at(indices)
        if not long or can_be_stored(body):
            return tabulate(axes, indices, body)
    known: dict[object, Node] = {}

    def cached_entry(indices: Sequence[Node]) -> Node:
        key = (*indices, notes.current().guards)
        if key not in known:
            known[key] = at(indices)
        return known[key]

    return view(axes, cached_entry)


def can_be_stored(body: Node) -> bool:
    """False for a position, a comparison, inf and a loop's state, which later steps must see where they are read."""
    is_identity = isinstance(body, Equal) and not body.has_input and not notes.current().is_function
    is_in_view = is_position(body) or (body.is_condition and not isinstance(body, Mul))
    is_pending = any(isinstance(variable, LoopState | NonFinite) for variable in body.free)
    return (is_identity or not is_in_view) and not is_pending


def tabulate(axes: Axes, indices: Sequence[Node], body: Node) -> Numeric:
    """The array that holds `body` at `indices`, each of which runs over a full dimension."""
    if not any(axes):
        return constant_array(axes, body)
    array = Array(tuple(index for index in indices if isinstance(index, Index)), body)
    return view(
        axes, lambda at: Entry(array, tuple(index for index, axis in zip(at, axes, strict=True) if axis)), wraps=True
    )


def as_array(value: Numeric) -> Array:
    """The node that holds all entries, for a function of a whole matrix."""
    axes = tuple(ax.without_clipping(axis) for axis in axes_of(value))
    if any(axis.dim is None for axis in axes):
        raise Fault(f"the lengths of this matrix, {describe(value)}, must not depend on an index")
    indices = fresh_indices(axes)
    body = entry(value, indices)
    if isinstance(body, Entry) and isinstance(body.array, Array) and body.indices == indices:
        is_same = body.array.shape == tuple(axis.dim for axis in axes)
        if is_same and body.array.free.isdisjoint(indices):
            return body.array
    return Array(tuple(index for index in indices if isinstance(index, Index)), body)


def stack_rows(items: Sequence[Numeric]) -> Numeric:
    """The array with these rows."""

    def at(indices: Sequence[Node]) -> Node:
        tests = [(scalars.equal(indices[0], scalars.number(place)), item) for place, item in enumerate(items)]
        kept = [(test, item) for test, item in tests if scalars.integer_value(test) != 0]
        return scalars.add(scalars.where(test, entry(item, indices[1:])) for test, item in kept)

    return view((ax.of_count(len(items)), *same_axes(items)), at)


def join_arrays(parts: Sequence[Numeric], number: int) -> Numeric:
    """The parts, one after the other along an axis."""
    if len({len(axes_of(part)) for part in parts}) != 1:
        raise Fault(f"shape mismatch: cannot join {_shapes(parts)}")
    (along,) = axis_numbers(parts[0], [number])
    lengths = [ax.sure_length(axes_of(part)[along]) for part in parts]
    starts = [positions.plus(*lengths[:count]) for count in range(len(parts) + 1)]
    others = same_axes([constant_array(tuple(with_item(axes_of(part), along, None))) for part in parts])
    if (with_gap := _around_gap(parts, along, lengths, others) or _beside_gap(parts, along, starts)) is not None:
        return with_gap

    def at(indices: Sequence[Node]) -> Node:
        terms = []
        for part, start, stop in zip(parts, starts, starts[1:], strict=False):
            if scalars.integer_value(test := positions.within(indices[along], start, stop)) != 0:
                place = positions.minus(indices[along], start)
                terms.append(scalars.where(test, entry(part, with_item(indices, along, place))))
        return scalars.add(terms)

    long_axis = ax.of_length(starts[-1])
    if isinstance(long_axis, Interval) and any(start.free for start in starts):
        long_axis = replace(long_axis, cuts=tuple(starts[1:-1]))
    return new_array(tuple(with_item(others, along, long_axis)), at)


def _around_gap(parts: Sequence[Numeric], along: int, lengths: Sequence[Node], others: Axes) -> Numeric | None:
    """The join of `x[:i]` and `x[i + 1:]`, as x without its place i. None for any other parts."""
    if len(parts) != 2 or not lengths[0].free or (total := positions.plus(*lengths, 1)).free:
        return None
    gap = ax.Gap(ax.between(scalars.ZERO, total), lengths[0])
    before = fresh_indices(tuple(with_item(others, along, gap.whole)))
    after = with_item(before, along, positions.minus(before[along], positions.plus(gap.place, 1)))
    if not are_alike(((entry(parts[0], before),),), ((entry(parts[1], after),),)):
        return None
    return _without_place(parts[0], others, along, gap)


def _beside_gap(parts: Sequence[Numeric], along: int, starts: Sequence[Node]) -> Numeric | None:
    """If one of the parts lacks a place, the join of the whole parts without that place."""
    axes = [axes_of(part)[along] for part in parts]
    gaps = {number: axis.gap for number, axis in enumerate(axes) if isinstance(axis, Interval) and axis.gap}
    if len(gaps) != 1 or any(start.free for start in starts):
        return None
    [(number, gap)], part = gaps.items(), parts[min(gaps)]

    def at(indices: Sequence[Node]) -> Node:
        clauses, place = gap.loop()
        value = positions.plus(indices[along], gap.whole.start)
        return entry_with(part, with_item(indices, along, place), variables_of(clauses), [value])

    whole = view(tuple(with_item(axes_of(part), along, gap.whole)), at)
    joined = join_arrays(with_item(parts, number, whole), along)
    moved = ax.Gap(ax.between(scalars.ZERO, positions.plus(starts[-1], 1)), positions.plus(starts[number], gap.place))
    return _without_place(joined, axes_of(joined), along, moved)


def _without_place(value: Numeric, axes: Axes, along: int, gap: ax.Gap) -> Numeric:
    rest = tuple(with_item(axes, along, gap.rest))
    return view(rest, lambda at: entry(value, with_item(at, along, gap.in_whole(at[along]))))


def stack_iterations(branches: Sequence[tuple[Clauses, Numeric]]) -> Numeric:
    """The array with one row for each iteration of these loops."""
    items = [detach_axes(item, variables_of(clauses)) for clauses, item in branches]
    if len(branches) == 1 and (gap := ax.gap_in(branches[0][0])):
        return _all_but_one(gap, items[0], variables_of(branches[0][0]))

    def at(indices: Sequence[Node]) -> Node:
        pick = indices[0]
        if not isinstance(pick, ax.Pick):
            raise Fault(ax.UNNUMBERED)
        return entry_with(items[pick.branch], indices[1:], variables_of(branches[pick.branch][0]), pick.variables)

    return view((ax.Selection(tuple(clauses for clauses, _ in branches)), *same_axes(items)), at)


def _all_but_one(gap: ax.Gap, item: Numeric, variables: Sequence[Variable]) -> Numeric:
    def at(indices: Sequence[Node]) -> Node:
        return entry_with(item, indices[1:], variables, [positions.plus(gap.in_whole(indices[0]), gap.whole.start)])

    return view((gap.rest, *axes_of(item)), at)


def substitute_array(value: Tensor, replacements: Replacements) -> Tensor:
    """At other values of the variables around it. A loop around a gap stays one."""
    axes = tuple(ax.substitute_axis(axis, replacements) for axis in value.axes)

    def at(indices: Sequence[Node]) -> Node:
        places, values = list(indices), dict(replacements)
        for number, (old, new) in enumerate(zip(value.axes, axes, strict=True)):
            gaps = [each.gap for each in (old, new) if isinstance(each, Interval) and each.gap]
            if gaps and old is not new and (own := gaps[1].in_loop(indices[number])):
                clauses, places[number] = gaps[0].loop()
                values[variables_of(clauses)[0]] = positions.plus(own, gaps[1].whole.start)
        return evaluate_at(value.at(places), values)

    return replace(value, axes=axes, at=at)


def detach_axes(value: Numeric, variables: Sequence[Variable]) -> Numeric:
    """With axes that mean the same outside the loops that bind these variables."""
    if isinstance(value, Node):
        return value
    return replace(value, axes=tuple(ax.detach_axis(axis, variables) for axis in value.axes))


def entry_with(
    item: Numeric, indices: Sequence[Node], variables: Sequence[Variable], values: Sequence[Node | Variable]
) -> Node:
    """An entry of the item, at these values of the variables of its loops."""
    return evaluate_at(entry(item, indices), dict(zip(variables, values, strict=True)))


def same_axes(items: Sequence[Numeric]) -> Axes:
    if len({tuple(map(bool, axes_of(item))) for item in items}) > 1:
        raise Fault(f"shape mismatch: an array cannot have the rows {_shapes(items)}")
    return broadcast(items)


def have_same_shape(value: Numeric, first: Numeric) -> bool:
    """Whether the two have the same shape."""
    pairs = list(zip(axes_of(value), axes_of(first), strict=False))
    is_as_long = len(axes_of(value)) == len(axes_of(first))
    return is_as_long and all(one is other or ax.common_axis(one, other) for one, other in pairs)


def _shapes(values: Sequence[Numeric]) -> str:
    return " and ".join(dict.fromkeys(map(describe, values)))


def broadcast(values: Sequence[Numeric]) -> Axes:
    def shared(first: Axis, second: Axis) -> Axis:
        if first and second and not (first := ax.common_axis(first, second)):
            shapes = _shapes([value for value in values if axes_of(value)])
            raise Fault(f"shape mismatch: {shapes} do not match entry by entry. Check for a missing .T or @")
        return first or second

    rank = max((len(axes_of(value)) for value in values), default=0)
    padded = [(None,) * (rank - len(axes_of(value))) + axes_of(value) for value in values]
    return tuple(reduce(shared, column) for column in zip(*padded, strict=True))


def elementwise(operation: Callable[..., Node], *values: Numeric) -> Numeric:
    return new_array(broadcast(values), lambda at: operation(*(entry(value, at) for value in values)))


def add(*terms: Numeric) -> Numeric:
    return elementwise(lambda *entries: scalars.add(entries), *terms)


def multiply(*factors: Numeric) -> Numeric:
    return elementwise(lambda *entries: scalars.multiply(entries), *factors)


subtract, divide = partial(elementwise, scalars.subtract), partial(elementwise, scalars.divide)


def transpose(value: Numeric, order: Sequence[int] | None = None) -> Numeric:
    axes = axes_of(value)
    moved = list(range(len(axes)))[::-1] if order is None else axis_numbers(value, order)
    if len(moved) != len(axes):
        raise Fault(f"name each axis of {describe(value)} once")
    places = [moved.index(number) for number in range(len(axes))]
    return view_of(value, tuple(axes[a] for a in moved), lambda at: entry(value, [at[place] for place in places]))


def axis_numbers(value: Numeric, numbers: Sequence[int] | None) -> list[int]:
    rank = len(axes_of(value))
    if numbers is None:
        return list(range(rank))
    for number in numbers:
        if not -rank <= number < rank:
            raise Fault(f"{describe(value)} has no axis {number}. Axes count from 0")
    if len({number % rank for number in numbers}) < len(numbers):
        raise Fault("an axis is named twice. Name each once")
    return [number % rank for number in numbers]


def with_item(items: Sequence[T], number: int, item: T) -> list[T]:
    return [*items[:number], item, *items[number + 1 :]]


def reduce_axes(
    value: Numeric, numbers: Sequence[int] | None, keep: bool, fold: Callable[[Axes, Reads], Node] = ax.sum_along
) -> Numeric:
    """Reduce over the axes with these numbers, or over all. `fold` gets those axes, and a function for the entries."""
    axes, gone = axes_of(value), sorted(axis_numbers(value, numbers))
    kept = [number for number in range(len(axes)) if keep or number not in gone]

    def at(outer: Sequence[Node]) -> Node:
        def term(inner: Sequence[Node]) -> Node:
            places = dict(zip(kept, outer, strict=True)) | dict(zip(gone, inner, strict=True))
            return entry(value, [places[number] for number in range(len(axes))])

        return fold(tuple(axes[number] for number in gone), term)

    return new_array(tuple(None if number in gone else axes[number] for number in kept), at, is_costly=True)


def mean_along(axes: Axes, term: Reads) -> Node:
    return scalars.divide(ax.sum_along(axes, term), scalars.multiply(map(ax.count, axes)))
