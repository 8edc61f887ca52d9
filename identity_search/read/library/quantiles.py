"""Medians, quantiles, and the entries of a sorted array."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import combinations, product
from typing import cast

from identity_search.ir.definition import Interpolation
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.quantiles import SELECTING, Quantile, TieRule, first_read
from identity_search.ir.formula.rounded import float_value, typed
from identity_search.ir.formula.scalars import HALF, ZERO
from identity_search.ir.formula.substitution import Reads
from identity_search.ir.length import Length
from identity_search.read import ledger, notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, axes_of
from identity_search.read.values.items import AxisNumbers, Item, Unknown

UNSPECIFIED = e.Previous(e.LoopState(), ())
"""An entry of `partition` beside the one that is in its sorted place. No formula may keep it."""

_METHODS = ("linear", "midpoint", "lower", "higher", "nearest")
_PLACES = Unknown("the places of sorted entries depend on values, and cannot be read")


def median(x: Numeric, axis: AxisNumbers = None, *, keepdims: bool = False) -> Numeric:
    return _reduce(x, axis, keepdims, HALF, "median")


def python_median(interpolation: Interpolation, x: Numeric) -> Numeric:
    return _reduce(_as_list(x), None, False, HALF, interpolation)


def torch_median(x: Numeric, axis: int | None = None, keepdims: bool = False) -> Item:
    if axis is None:
        return _reduce(x, None, False, HALF, "lower", "shared")
    return _reduce(x, [axis], keepdims, HALF, "lower"), _PLACES


def quantile(
    whole: int, x: Numeric, q: Item, axis: AxisNumbers = None, *, method: Item = "linear", keepdims: bool = False
) -> Numeric:
    """`whole` is the q of the largest entry: 1, or 100 for `percentile`."""
    if (listed := items.items_of(q)) is not None:
        return arrays.stack_rows([quantile(whole, x, each, axis, method=method, keepdims=keepdims) for each in listed])
    if method not in _METHODS:
        raise Fault(f"the method of a quantile must be one of {', '.join(_METHODS)}")
    level = typed("divide", items.scalar(q), scalars.number(whole))
    if isinstance(level, e.Constant) and not 0 <= level.value <= 1:
        raise Fault(f"q must be from 0 to {whole}")
    if method != "linear":
        if (rounded := float_value(level)) is None:
            raise Fault(f"the method {method} jumps with q, which must then be a constant")
        level = scalars.number(Fraction(repr(rounded)))
    elif whole == 1 and scalars.integer_value(q) is not None and not items.is_float(q):  # integers then stay so
        method = "lower"
    return _reduce(x, axis, keepdims, level, cast(Interpolation, method), "unknown")


def torch_quantile(
    x: Numeric, q: Item, axis: AxisNumbers = None, keepdims: bool = False, *, interpolation: Item = "linear"
) -> Numeric:
    return quantile(1, x, q, axis, method=interpolation, keepdims=keepdims)


def kth_value(x: Numeric, k: Node, axis: int = -1, keepdims: bool = False) -> Numeric:
    """Counted from 1."""
    return _reduce(x, [axis], keepdims, positions.plus(scalars.position(k, "k"), -1), "rank", "unknown")


def torch_kth_value(x: Numeric, k: Node, axis: int = -1, keepdims: bool = False) -> Item:
    return kth_value(x, k, axis, keepdims), _PLACES


def sort(x: Numeric, axis: int = -1) -> Numeric:
    return _sort(x, axis, False, "stable")


def _sort(x: Numeric, axis: int, descending: bool, ties: TieRule) -> Numeric:
    axes, (number,) = axes_of(x), arrays.axis_numbers(x, [axis])
    along = ax.as_interval(axes[number])

    def at(indices: Sequence[Node]) -> Node:
        rank = positions.minus(along.length, positions.plus(indices[number], 1)) if descending else indices[number]
        return _select(
            rank, "rank", ties, (along,), lambda own: arrays.entry(x, arrays.with_item(indices, number, own[0]))
        )

    rounds = [scale._replace(kind="logarithm") for order in ledger.steps_over((along,)) for scale in order]
    return ledger.charge(arrays.new_array(axes, at), ((*order, *rounds) for order in ledger.steps_over(axes)))


def python_sort(x: Numeric, *, reverse: bool = False) -> Numeric:
    return arrays.with_dtype(_sort(_as_list(x), 0, reverse, "unknown" if reverse else "stable"), "list")


def torch_sort(x: Numeric, axis: int = -1, descending: bool = False, *, stable: bool = False) -> Item:
    return _sort(x, axis, descending, "stable" if stable and not descending else "unknown"), _PLACES


def partition(x: Numeric, kth: Item, axis: int = -1) -> Numeric:
    in_order, (number,) = sort(x, axis), arrays.axis_numbers(x, [axis])
    length = ax.as_interval(axes_of(x)[number]).length
    ranks = [scalars.position(items.scalar(each), "kth") for each in items.unpack_arguments(kth)]

    def at(indices: Sequence[Node]) -> Node:
        is_placed = any(positions.are_equal(indices[number], positions.wrap_negative(k, length)) for k in ranks)
        return arrays.entry(in_order, indices) if is_placed else UNSPECIFIED

    return ledger.mark_paid(arrays.view(axes_of(x), at))


def _as_list(x: Numeric) -> Numeric:
    if len(axes_of(x)) != 1:
        raise Fault("Python sorts single numbers. Write np.sort or np.median")
    notes.current().used.add("skips nan")  # where a nan ends up depends on the order of Python's comparisons
    return x


def _reduce(
    x: Numeric, axis: AxisNumbers, keep: bool, level: Node, interpolation: Interpolation, ties: TieRule = "stable"
) -> Numeric:
    found = arrays.reduce_axes(x, axis, keep, partial(_select, level, interpolation, ties))
    if items.is_boolean(x) and interpolation in SELECTING:
        raise Fault("booleans are not sorted here. Write any, all or a count")
    return ledger.charge(found, ledger.steps_over(axes_of(x)))


def _select(level: Node, interpolation: Interpolation, ties: TieRule, axes: ax.Axes, term: Reads) -> Node:
    plain = (replace(a, cuts=(), ends=None, is_listed=False) if isinstance(a, ax.Interval) else a for a in axes)
    if len(nests := ax.loop_nests(tuple(plain))) != 1:
        raise Fault("these entries come from several loops, or from none. Sort one loop or one array")
    [(clauses, at)] = nests
    if (body := term(at)).is_complex:
        raise Fault("complex numbers have no order. Take their abs, real or imag first")
    while (
        isinstance(body, e.Entry) and isinstance(listed := body.array, e.Array) and listed.free and body.indices == at
    ):
        body = evaluate_at(listed.body, dict(zip(listed.axes, at, strict=True)))  # so that a window's positions show
    indices, tests, places = list[Index](), list[Node](), dict[Index, Node]()
    for clause in clauses:
        if isinstance(clause, Node):
            tests.append(evaluate_at(clause, places))
        elif isinstance(clause, e.Tuples) and len(clause.indices) > 1:
            indices += clause.indices
            for pair in combinations(clause.indices, 2):
                tests.append(scalars.less(*pair) if clause.increasing else scalars.negation(scalars.equal(*pair)))
        elif span := ax.span_of((clause,)):
            length, low, high = _longest(span), evaluate_at(span.low, places), evaluate_at(span.high, places)
            indices.append(step := positions.new_index(ZERO, node_of(length), length.dim))
            tests.append(positions.settle_condition(scalars.less(step, positions.minus(high, low))))
            places[span.index] = positions.plus(low, step)
            if first_read(body, span.index).terms[span.index] < 0:  # a window is laid out forwards
                places[span.index] = positions.minus(high, positions.plus(step, 1))
                ties = "unknown" if ties == "stable" else ties
        else:
            raise Fault("the outcomes of noise or of permutations cannot be sorted")
    if not indices:
        return body
    test, body = scalars.conjunction(tests), evaluate_at(body, places)
    entries = body if scalars.integer_value(test) == 1 else e.Where(test, body)
    return Quantile(e.Array(tuple(indices), entries), e.Array(tuple(indices), test), level, interpolation, ties)


def _longest(span: e.Range) -> Length:
    """A bound on its length. Any two ends give one, and those that slide come first."""
    for low, high in product(*(sorted(ends, key=lambda end: not end.free) for ends in e.ends_of(span))):
        if (length := positions.length_of(positions.minus(high, low))) is not None:
            return length
    if not positions.require(
        positions.minus(ax.of_dimension(span.index.dim).stop, positions.minus(span.high, span.low))
    ):
        raise Fault("the number of entries that are sorted here has no bound such as n or w")
    return Length.of(span.index.dim)
