"""Arrays of positions, and arrays whose length depends on values."""

from collections.abc import Sequence

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node, is_position
from identity_search.ir.formula.fault import Fault
from identity_search.read import ledger, positions
from identity_search.read.library import creation, entrywise, matrices, shapes
from identity_search.read.values import arrays, conditions, contractions, indexing, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor, axes_of
from identity_search.read.values.items import AxisNumbers, Item


def nonzero(x: Numeric) -> tuple[Numeric, ...]:
    mask = conditions.entrywise(conditions.nonzero, x)
    if not isinstance(mask, Tensor):
        raise Fault("the places of the entries that are not zero need an array")
    return tuple(indexing.filter_entries(each, mask, 0, 0) for each in indexing.coordinates(mask.axes))


def flat_nonzero(x: Numeric) -> Numeric:
    return nonzero(shapes.ravel(x))[0]


def where(condition: Numeric, x: Numeric | None = None, y: Numeric | None = None) -> Item:
    return nonzero(condition) if x is None or y is None else entrywise.where(condition, x, y)


def nan_total(x: Numeric, axis: AxisNumbers = None, *, keepdims: bool = False) -> Numeric:
    return arrays.reduce_axes(entrywise.where(items.numeric(entrywise.is_nan(x)), scalars.ZERO, x), axis, keepdims)


def nan_mean(x: Numeric, axis: AxisNumbers = None, *, keepdims: bool = False) -> Numeric:
    is_present = items.numeric(entrywise.logical_not(items.numeric(entrywise.is_nan(x))))
    return arrays.divide(nan_total(x, axis, keepdims=keepdims), arrays.reduce_axes(is_present, axis, keepdims))


def triangle_indices(is_lower: bool, n: Node, k: Node = scalars.ZERO, m: Node | None = None) -> Item:
    return nonzero(Tensor(shapes.axes_for(n, m or n), lambda at: matrices.in_triangle(is_lower, at[0], at[1], k)))


def triangle_indices_from(is_lower: bool, x: Numeric, k: Node = scalars.ZERO) -> Item:
    if len(axes_of(x)) != 2:
        raise Fault("the indices of a triangle need a matrix")
    rows, columns = shapes.shape_of(x)
    return triangle_indices(is_lower, rows, k, columns)


def torch_triangle_indices(is_lower: bool, row: Node, col: Node, offset: Node = scalars.ZERO) -> Item:
    return items.numeric(triangle_indices(is_lower, row, offset, col))


def diagonal_indices(n: Node) -> Item:
    return (creation.arange(n),) * 2


def diagonal_indices_from(x: Numeric) -> Item:
    if len(axes_of(x)) != 2:
        raise Fault("the indices of a diagonal need a matrix")
    return diagonal_indices(ax.count(contractions.square_side(x, "diag_indices_from")))


def all_indices(shape: Item) -> Item:
    return items.numeric(tuple(indexing.coordinates(shapes.axes_for(shape))))


def open_mesh(*sides: Numeric) -> Item:
    """As `np.ix_`."""
    places = [flat_nonzero(side) if items.is_boolean(side) else side for side in sides]
    keys = [[indexing.SliceKey() if axis == own else None for axis in range(len(sides))] for own in range(len(sides))]
    return tuple(indexing.subscript(place, key) for place, key in zip(places, keys, strict=True))


def mesh(x: Numeric, other: Numeric, *, indexing: Item = "xy") -> Item:
    if len(axes_of(x)) != 1 or len(axes_of(other)) != 1:
        raise Fault("meshgrid takes two vectors here")
    first, second = (1, 0) if indexing == "xy" else (0, 1)
    sides = (*axes_of(x), *axes_of(other))
    grid = (sides[first], sides[second])
    of_x = Tensor(grid, lambda at: arrays.entry(x, [at[first]]), dtype=_dtype_of(x))
    return of_x, Tensor(grid, lambda at: arrays.entry(other, [at[second]]), dtype=_dtype_of(other))


def _dtype_of(x: Numeric) -> arrays.Dtype:
    return getattr(shapes.copy(x), "dtype", None)


def joined_ranges(key: Item) -> Item:
    """As `np.r_[:i, i + 1:n]`. Numbers and arrays may stand among the slices."""

    def part(each: Item) -> Numeric:
        if not isinstance(each, indexing.SliceKey):
            return shapes.at_least(1, items.numeric(each))
        if each.high is None:
            raise Fault("each slice in r_ needs its end, as in r_[i + 1:n]")
        return creation.arange(each.low or scalars.ZERO, each.high, each.step)

    keys = key if isinstance(key, tuple) else (key,)
    joined = shapes.concatenate(tuple(map(part, keys)))
    if all(map(items.is_boolean, keys)):
        return items.as_boolean(joined)
    return arrays.with_dtype(joined, "float") if any(map(items.is_float, keys)) else joined


def set_difference(ar1: Numeric, ar2: Item, assume_unique: bool = False) -> Numeric:
    """Of a range, whose values are sorted and distinct already."""
    place = ax.fresh_index(axes_of(ar1)[0]) if len(axes_of(ar1)) == 1 else None
    if not (place and is_position(value := arrays.entry(ar1, [place]))) or place in positions.minus(value, place).free:
        raise Fault("setdiff1d is read only of a range, as in setdiff1d(arange(n), [i])")
    gone = [items.scalar(each) for each in items.unpack_arguments(ar2)]
    mask = conditions.entrywise(lambda own: _differs_from(gone, own), ar1)
    return shapes.copy(indexing.subscript(ar1, [items.numeric(mask)]))


def _differs_from(others: Sequence[Node], value: Node) -> Node:
    return scalars.conjunction(scalars.negation(scalars.equal(value, each)) for each in others)


def delete(x: Numeric, obj: Item, axis: int | None = None) -> Numeric:
    x = shapes.ravel(x) if axis is None else x
    (number,) = arrays.axis_numbers(x, [axis or 0])
    along, listed = ax.as_interval(axes_of(x)[number]), items.unpack_arguments(obj)
    if any(map(items.is_boolean, listed)):
        raise Fault("delete takes positions here. For a mask, write x[~mask]")
    places = [scalars.position(items.scalar(each), "an index") for each in listed]
    gone = [positions.wrap_negative(place, along.length) for place in places]
    mask = Tensor((along,), lambda at: _differs_from(gone, at[0]))
    return shapes.copy(indexing.filter_entries(x, mask, number, number))


def as_set(x: Item) -> Item:
    if (listed := items.items_of(x)) is not None:
        return items.Members(listed)
    return items.Stream(items.branches(_first_occurrences(items.numeric(x))))


def unique(x: Numeric, *, return_counts: bool = False) -> Item:
    """NumPy sorts the values, so nothing that depends on their order may be read."""
    found, steps = _first_occurrences(x), ledger.steps_over(axes_of(x))
    found = ledger.charge(found, ((*order, scale._replace(kind="logarithm")) for order in steps for scale in order))
    if not return_counts:
        return found

    def count(value: Node) -> Node:
        return ax.sum_along(axes_of(x), lambda at: scalars.equal(arrays.entry(x, at), value))

    return found, ledger.mark_paid(arrays.elementwise(count, found))


def _first_occurrences(x: Numeric) -> Numeric:
    """Each value once. Hashing finds them in one pass."""
    if len(axes_of(x)) != 1 or (along := ax.without_clipping(axes_of(x)[0])).is_listed:
        raise Fault("unique takes a vector along a dimension here")
    ((clauses, place),) = ax.loops_along(along)
    value = arrays.entry(x, [place])
    repeats = ax.sum_along((ax.between(scalars.ZERO, place),), lambda at: scalars.equal(arrays.entry(x, at), value))
    ledger.charge(repeats, ledger.steps_over((along,)))
    return arrays.stack_iterations([((ax.UNORDERED, *clauses, scalars.equal(repeats, scalars.ZERO)), value)])
