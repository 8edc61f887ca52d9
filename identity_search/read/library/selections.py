"""Arrays of positions, and arrays whose length depends on values."""

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import ledger, positions
from identity_search.read.library import creation, entrywise, matrices, shapes
from identity_search.read.values import arrays, conditions, indexing, items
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


def delete(x: Numeric, obj: Item, axis: int | None = None) -> Numeric:
    x = shapes.ravel(x) if axis is None else x
    (number,) = arrays.axis_numbers(x, [axis or 0])
    along, listed = ax.as_interval(axes_of(x)[number]), items.unpack_arguments(obj)
    if any(map(items.is_boolean, listed)):
        raise Fault("delete takes positions here. For a mask, write x[~mask]")
    places = [scalars.position(items.scalar(each), "an index") for each in listed]
    gone = [positions.wrap_negative(place, along.length) for place in places]
    mask = Tensor((along,), lambda at: scalars.conjunction(scalars.negation(scalars.equal(at[0], g)) for g in gone))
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
