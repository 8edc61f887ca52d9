"""`softmax` and `logsumexp`. As in the libraries, the largest exponent is taken out, so that nothing overflows.

`logsumexp(x)` becomes `c + log(sum(exp(x - c)))`, where c is a `Shift` whose value is max(x).
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.folds import Folded
from identity_search.ir.formula.substitution import Reads, rewrite_nodes, variables_of
from identity_search.ir.monoids import MAX
from identity_search.ir.rewrite import rewrite
from identity_search.read import infinities, notes
from identity_search.read.library import entrywise
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, elementwise
from identity_search.read.values.folds import fold_loops, join_extremes
from identity_search.read.values.items import AxisNumbers


def softmax(x: Numeric, axis: AxisNumbers = None) -> Numeric:
    weights = _exp(arrays.subtract(x, _shift(x, axis)))
    return arrays.divide(weights, arrays.reduce_axes(weights, axis, True))


def log_sum_exp(x: Numeric, axis: AxisNumbers = None, keepdims: bool = False) -> Numeric:
    shift = _shift(x, axis)
    found = arrays.add(shift, _log_total(arrays.subtract(x, shift), axis))
    return found if keepdims else arrays.reduce_axes(found, axis, False)


def log_softmax(x: Numeric, axis: AxisNumbers = None) -> Numeric:
    shifted = arrays.subtract(x, _shift(x, axis))
    return arrays.subtract(shifted, _log_total(shifted, axis))


@rewrite(
    "shift of a softmax",
    "softmax(x − c) = softmax(x), c + logsumexp(x − c) = logsumexp(x)",
    "every use of the shift c is dropped at once",
)
def drop_shift(node: Node, _: None) -> Node | None:
    return scalars.ZERO if isinstance(node, e.Shift) else None


SHIFTS = (drop_shift,)


def drop_shifts(formula: Formula) -> Formula:
    """An equal formula that a proof can compare with `exp` as typed: `exp(x - max(x))` in a softmax is `exp(x)`."""
    body = rewrite_nodes(formula.body, SHIFTS, None, [])
    return formula if body is formula.body else replace(formula, body=body)


def _exp(x: Numeric) -> Numeric:
    return elementwise(partial(entrywise.elementary, "exp"), x)


def _log_total(x: Numeric, axis: AxisNumbers) -> Numeric:
    return elementwise(entrywise.log, arrays.reduce_axes(_exp(x), axis, True))


def _shift(x: Numeric, axis: AxisNumbers) -> Numeric:
    """The largest exponents. A series is taken about 0, and noise has no largest."""
    if notes.current().taylor is None:
        with suppress(Fault):
            arrays.any_entry(shift := arrays.reduce_axes(x, axis, True, _largest))  # a view would raise its fault later
            return shift
    return scalars.ZERO


def _largest(axes: ax.Axes, term: Reads) -> Node:
    """The largest real part of the terms along these axes, leaving out those that are masked with -inf."""
    parts = []
    for clauses, at in ax.loop_nests(axes):
        finite, is_masked = infinities.split_infinite(term(at))
        kept = clauses if scalars.integer_value(is_masked) == 0 else (*clauses, scalars.negation(is_masked))
        value, has_terms = fold_loops(MAX, kept, entrywise.real(finite), "any")
        is_own = e.is_fold(value) and bool(variables_of(kept))
        parts.append(Folded(e.Shift(**e.parts_of(value)) if is_own else value, has_terms))  # type: ignore[arg-type]
    return join_extremes(MAX, parts, "any").value
