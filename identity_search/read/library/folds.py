"""Maxima, minima, their places and products of arrays and loops; and the running form of any reduction."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.substitution import Reads, substitute, variables_of
from identity_search.ir.monoids import MAX, MIN, FoldTie, Monoid, extreme_towards
from identity_search.read import ledger, notes, positions
from identity_search.read.values import arrays, items, loops
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import Axes
from identity_search.read.values.folds import fold_loops, join_extremes, or_default, product_over, starting_from
from identity_search.read.values.items import AxisNumbers, Item, numeric


def extreme(
    side: Monoid, x: Numeric, axis: AxisNumbers = None, keepdims: bool = False, *, initial: Node | None = None
) -> Numeric:
    return arrays.reduce_axes(x, axis, keepdims, partial(extreme_along, side, initial=initial))


def extreme_along(
    side: Monoid,
    axes: Axes,
    term: Reads,
    tie: FoldTie = "shared",
    initial: Node | None = None,
    default: Node | None = None,
) -> Node:
    whole = tuple(replace(axis, cuts=()) if isinstance(axis, ax.Interval) else axis for axis in axes)
    parts = [fold_loops(side, clauses, term(at), tie) for clauses, at in ax.loop_nests(whole)]
    if initial is not None:
        return starting_from(initial, side, parts, tie)
    return or_default(join_extremes(side, parts, tie), default)


def python_extreme(
    side: Monoid,
    x: Item,
    *others: Numeric,
    axis: AxisNumbers = None,
    keepdims: bool = False,
    default: Node | None = None,
) -> Numeric:
    """Of several numbers, or of one array or loop. Of equal tensors, Python returns the first."""
    if others:
        return reduce(partial(scalars.call, side.operator), map(items.scalar, (x, *others)))
    is_function = notes.current().is_function
    if len(arrays.axes_of(numeric(x))) > 1 and (is_function or not isinstance(x, Tensor)):
        raise Fault(f"Python's {side.name} compares single numbers. Write np.{side.name}")
    fold = partial(extreme_along, side, tie="first" if is_function else "shared", default=default)
    return arrays.reduce_axes(numeric(x), axis, keepdims, fold)


def spread(x: Numeric, axis: AxisNumbers = None, *, keepdims: bool = False) -> Numeric:
    return arrays.subtract(extreme(MAX, x, axis, keepdims), extreme(MIN, x, axis, keepdims))


def place_of_extreme(side: Monoid, x: Numeric, axis: int | None = None, keepdims: bool = False) -> Numeric:
    found = arrays.reduce_axes(x, None if axis is None else [axis], keepdims, partial(_place_along, side))
    return arrays.with_dtype(found, "int")


def _place_along(side: Monoid, axes: Axes, term: Reads) -> Node:
    """Over several axes, it is the place in the flattened array: the first row with a winner, and its place there."""
    if not axes:
        return scalars.ZERO
    if len(factors := ax.split_axes(axes)) > len(axes):
        return _place_along(side, factors, lambda at: term(ax.join_places(axes, at)))
    first, rest = axes[0], axes[1:]
    if not any(rest):
        return _first_winner(side, first, lambda place: term([place, *[scalars.ZERO] * len(rest)]))

    def of_row(fold: Callable[[Axes, Reads], Node], row: Node) -> Node:
        return fold(rest, lambda at: term([row, *at]))

    row = _first_winner(side, first, partial(of_row, partial(extreme_along, extreme_towards(side.direction))))
    inside = ax.sum_along(
        (ax.as_interval(first),),
        lambda at: scalars.where(scalars.equal(at[0], row), of_row(partial(_place_along, side), at[0])),
    )
    return scalars.add((scalars.multiply((row, *map(ax.count, rest))), inside))


def _first_winner(side: Monoid, axis: ax.Axis, term: Callable[[Node], Node]) -> Node:
    if axis is None:
        return scalars.ZERO
    if isinstance(axis, ax.Interval):
        axis = ax.between(scalars.ZERO, axis.length) if axis.is_listed else replace(axis, cuts=())
    (clauses, place), *others = ax.loops_along(axis)
    if others or len(variables_of(clauses)) > 1 or isinstance(clauses[0], Node):
        raise Fault(f"{side.name} takes an array, a slice or a mask of one here, or one loop over a range")
    [index] = variables_of(clauses)
    assert isinstance(index, e.Index)
    winner = or_default(fold_loops(side, clauses, term(place)), None)
    if isinstance(axis, ax.Interval):
        return substitute(place, {index: winner})
    ((earlier, _),) = ax.loops_along(axis)
    [other] = variables_of(earlier)
    assert isinstance(other, e.Index)
    return ax.fold_clauses(earlier, scalars.less(other, winner))


def item_with_extreme(side: Monoid, x: Item, keys: Item) -> Node:
    """As `max(x, key=...)`, given the key of each number in x."""
    winner, values = items.scalar(place_of_extreme(side, numeric(keys))), numeric(x)
    if len(arrays.axes_of(values)) != 1:
        raise Fault("max and min with a key take a range or a vector here")
    axis = ax.as_interval(arrays.axes_of(values)[0])
    if linear_form(value := arrays.entry(values, [place := ax.fresh_index(axis)])) is not None:
        return substitute(value, {place: winner})
    return ax.sum_along((axis,), lambda at: scalars.where(scalars.equal(at[0], winner), arrays.entry(values, at)))


def index_of_extreme(side: Monoid, x: Item) -> Node:
    """Of pairs of a value and the index of their one loop: the first index with the largest or the least value."""
    match items.branches(x):
        case [((e.Range() | e.Tuples() as loop, *tests), (value, index))] if e.bound_by(loop) == (index,):
            if all(isinstance(each, Node) for each in tests):
                return or_default(fold_loops(side, (loop, *tests), items.scalar(value)), None)
    raise Fault("this takes pairs of a value and an index, as in ((x[j], j) for j in range(n))")


def product(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    def fold(axes: Axes, term: Reads) -> Node:
        return scalars.multiply(product_over(clauses, term(at)) for clauses, at in ax.loop_nests(axes))

    return arrays.reduce_axes(numeric(x), axis, keepdims, fold)


def python_product(x: Item, *, start: Numeric = scalars.ONE) -> Numeric:
    found = loops.product(x)
    return found if start is scalars.ONE else arrays.multiply(start, found)


def bare_product(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    is_array = isinstance(x, Tensor) or items.is_comprehension(x) or axis is not None
    return product(x, axis, keepdims) if is_array else loops.product(x)


def running(reduction: Callable[[Numeric], Item], usual_axis: int | None = None) -> Callable[..., Numeric]:
    """As `np.cumprod` is to `np.prod`."""

    def function(x: Numeric, axis: int | None = usual_axis) -> Numeric:
        axes = arrays.axes_of(x)
        if axis is None and len(axes) != 1:
            raise Fault("a running reduction of a matrix needs an axis, as in cumprod(A, axis=0)")
        (along,) = arrays.axis_numbers(x, [axis or 0])
        whole = ax.without_clipping(axes[along])

        def at(indices: Sequence[Node]) -> Node:
            stop = positions.plus(indices[along], 1)
            known = scalars.integer_value(stop)
            prefix = ax.of_count(known) if known and whole.is_listed else ax.between(scalars.ZERO, stop)
            part = Tensor((prefix,), lambda own: arrays.entry(x, arrays.with_item(indices, along, own[0])))
            with notes.under_guards(scalars.less(scalars.ZERO, stop)):
                return items.scalar(reduction(part))

        found = arrays.new_array(axes, at, is_costly=True)
        is_boolean = arrays.any_entry(found).is_condition
        return ledger.charge(arrays.with_dtype(found, "bool") if is_boolean else found, ledger.steps_over(axes))

    return function


def along_first_axis(reduction: Callable[..., Item]) -> Callable[..., Item]:
    """As `np.maximum.reduce` is to `np.max`."""

    def function(x: Numeric, axis: AxisNumbers = [0], *, keepdims: bool = False) -> Item:  # noqa: B006
        return reduction(x, axis, keepdims)

    return function
