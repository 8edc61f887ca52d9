"""Sums, means, norms and other statistics of arrays and loops."""

from collections.abc import Callable, Sequence
from functools import partial

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Reads
from identity_search.ir.monoids import MAX, MIN
from identity_search.read import ledger, notes
from identity_search.read.infinities import INFINITY
from identity_search.read.library import entrywise, folds
from identity_search.read.values import arrays, conditions, indexing, items, loops
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor, elementwise
from identity_search.read.values.axes import Axes
from identity_search.read.values.items import AxisNumbers, Boolean, Item, Stream, numeric

_RUNNING: dict[str, Callable[[Numeric], Item]] = {
    "mul": folds.product,
    "max": partial(folds.python_extreme, MAX),
    "min": partial(folds.python_extreme, MIN),
}


def total(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    return _total(x, axis, keepdims, mean=False, is_array=_is_array(x))


def mean(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    return _total(x, axis, keepdims, mean=True, is_array=_is_array(x))


def method_total(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    return _total(x, axis, keepdims, mean=False, is_array=True)


def bare_total(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    """A formula's `sum`: Python's for a generator or a list of arrays, and otherwise NumPy's."""
    if axis is None and not keepdims and is_list_of_arrays(x):
        return python_total(x)
    return _total(x, axis, keepdims, mean=False, is_array=items.is_comprehension(x))


def is_list_of_arrays(x: Item) -> bool:
    """For a formula's list comprehension. Python cannot add up a list of lists."""
    if isinstance(x, Stream) and x.is_array:
        return any(isinstance(item, Tensor) and not items.is_list(item) for _, item in items.leaves(x))
    return isinstance(x, Tensor) and x.dtype == "rows"


def bare_mean(x: Item, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    return _total(x, axis, keepdims, mean=True, is_array=items.is_comprehension(x))


def python_total(x: Item, start: Numeric = scalars.ZERO) -> Numeric:
    found = arrays.reduce_axes(x, [0], False) if isinstance(x, Tensor) else loops.total(x)
    return found if scalars.integer_value(start) == 0 else arrays.add(start, found)


def python_mean(x: Item) -> Numeric:
    return loops.total(x, mean=True)


def _is_array(x: Item) -> bool:
    """NumPy takes all but a generator for an array."""
    return not isinstance(x, Stream) or x.is_list


def _total(x: Item, axis: AxisNumbers, keep: bool, *, mean: bool, is_array: bool) -> Numeric:
    if not isinstance(x, Node | Tensor | Boolean):
        if not keep and (axis is None or (is_array and axis == [0])):
            return loops.total(x, mean=mean, all_entries=is_array and axis is None)
        if not _is_array(x):
            raise Fault("a generator has no such axis. Sum inside the loop instead")
    return arrays.reduce_axes(numeric(x), axis, keep, arrays.mean_along if mean else ax.sum_along)


def average(x: Item, axis: AxisNumbers = None, weights: Numeric | None = None, *, keepdims: bool = False) -> Numeric:
    if weights is None:
        return mean(x, axis, keepdims)
    values = numeric(x)
    rank = len(arrays.axes_of(values))
    if axis is not None and len(axis) == 1 and len(arrays.axes_of(weights)) == 1:
        later = rank - 1 - arrays.axis_numbers(values, axis)[0]
        weights = indexing.subscript(weights, [indexing.SliceKey(), *[None] * later])
    spread = elementwise(lambda _, weight: weight, values, weights)
    top = arrays.reduce_axes(arrays.multiply(values, weights), axis, keepdims)
    return arrays.divide(top, arrays.reduce_axes(spread, axis, keepdims))


def subtract_mean(x: Numeric, axis: AxisNumbers) -> Numeric:
    return arrays.subtract(x, arrays.reduce_axes(x, axis, True, arrays.mean_along))


def variance(x: Numeric, axis: AxisNumbers = None, *, ddof: Node = scalars.ZERO, keepdims: bool = False) -> Numeric:
    centre = arrays.reduce_axes(x, axis, True, arrays.mean_along)
    squares = elementwise(lambda value, middle: entrywise.modulus_squared(scalars.subtract(value, middle)), x, centre)
    count = scalars.multiply(ax.count(arrays.axes_of(x)[number]) for number in arrays.axis_numbers(x, axis))
    return arrays.divide(arrays.reduce_axes(squares, axis, keepdims), scalars.subtract(count, ddof))


def deviation(x: Numeric, axis: AxisNumbers = None, *, ddof: Node = scalars.ZERO, keepdims: bool = False) -> Numeric:
    return root(variance(x, axis, ddof=ddof, keepdims=keepdims))


def root(squares: Numeric) -> Numeric:
    """A view, so that an even power of it needs no root."""
    return arrays.view(arrays.axes_of(squares), lambda at: scalars.call("sqrt", arrays.entry(squares, at)))


def vector_norm(x: Numeric, ord: Node | None = None, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    if ord is None or scalars.integer_value(ord) == 2:
        return root(arrays.reduce_axes(elementwise(entrywise.modulus_squared, x), axis, keepdims))
    if ord is INFINITY:
        return folds.extreme(MAX, elementwise(entrywise.absolute, x), axis, keepdims)
    if ord.has_input:
        raise Fault("the order of a norm must be a number, or inf")
    if scalars.integer_value(ord) == 0:
        return count_nonzero(x, axis, keepdims=keepdims)
    powers = arrays.reduce_axes(
        elementwise(lambda value: scalars.power(entrywise.absolute(value), ord), x), axis, keepdims
    )
    return elementwise(scalars.power, powers, scalars.inverse(ord))


def norm(x: Numeric, ord: Item = None, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    gone = len(arrays.axis_numbers(x, axis))
    if ord is None or (gone == 2 and ord == "fro"):
        return vector_norm(x, None, axis, keepdims)
    if gone != 1:
        raise Fault("of the norms of a matrix, only 'fro' is part of the language")
    return vector_norm(x, items.scalar(ord), axis, keepdims)


def running_total(x: Numeric, axis: int | None = None) -> Numeric:
    axes = arrays.axes_of(x)
    if axis is None and len(axes) != 1:
        raise Fault("cumsum of a matrix needs an axis, as in cumsum(A, axis=0)")
    (along,) = arrays.axis_numbers(x, [axis or 0])

    def at(indices: Sequence[Node]) -> Node:
        def term(earlier: Sequence[Node]) -> Node:
            is_reached = scalars.negation(scalars.less(indices[along], earlier[0]))
            return scalars.where(is_reached, arrays.entry(x, arrays.with_item(indices, along, earlier[0])))

        return ax.sum_along((ax.as_interval(axes[along]),), term)

    return ledger.charge(arrays.new_array(axes, at, is_costly=True), ledger.steps_over(axes))


def accumulate_items(x: Numeric, func: Item = None) -> Item:
    name = str(getattr(func, "name", "operator.add" if func is None else "")).rpartition(".")[2]
    if name not in ("add", *_RUNNING):
        raise Fault("accumulate takes add, mul, max or min here")
    if items.is_boolean(x):
        raise Fault("+ on NumPy's booleans is `or`. Write np.cumsum")
    notes.current().used.update(["skips nan"] if name in ("max", "min") else [])
    return Stream(items.branches(running_total(x, 0) if name == "add" else folds.running(_RUNNING[name])(x, 0)))


def count_nonzero(x: Numeric, axis: AxisNumbers = None, *, keepdims: bool = False) -> Numeric:
    return arrays.reduce_axes(numeric(conditions.entrywise(conditions.nonzero, x)), axis, keepdims)


def any_of(x: Numeric, axis: AxisNumbers = None, keepdims: bool = False) -> Item:
    def fold(axes: Axes, term: Reads) -> Node:
        branches = [(clauses, conditions.nonzero(term(at))) for clauses, at in ax.loop_nests(axes)]
        if not any(clauses for clauses, _ in branches):
            return scalars.disjunction(test for _, test in branches)
        return scalars.less(scalars.ZERO, scalars.add(ax.fold_clauses(*branch) for branch in branches))

    return items.as_boolean(arrays.reduce_axes(x, axis, keepdims, fold))


def all_of(x: Numeric, axis: AxisNumbers = None, keepdims: bool = False) -> Item:
    return entrywise.logical_not(numeric(any_of(numeric(entrywise.logical_not(x)), axis, keepdims)))


def python_test(test: Callable[[Numeric], Item]) -> Callable[..., Item]:
    """The builtin `any` or `all`."""

    def function(x: Numeric) -> Item:
        if len(arrays.axes_of(x)) != 1:
            raise Fault("Python's any and all test single numbers. Write np.any or np.all")
        return Boolean(items.scalar(test(x)))

    return function
