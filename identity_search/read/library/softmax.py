"""`softmax` and `logsumexp`. As in the libraries, the largest exponent is taken out, so that nothing overflows.

`logsumexp(x)` becomes `c + log(sum(exp(x - c)))`, where c is a `Shift` whose value is max(x).
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Reads, rewrite_nodes, variables_of
from identity_search.ir.monoids import MAX
from identity_search.ir.rewrite import rewrite
from identity_search.read import infinities, notes
from identity_search.read.evaluation import evaluate_at
from identity_search.read.library import entrywise, extremes
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, elementwise
from identity_search.read.values.items import AxisNumbers

_UNSHIFTED = (
    "This softmax or logsumexp is computed without taking out each largest exponent, which would cost as much as the "
    "slow form. Keep the exponents within ±700, or ±85 in float32, as by subtracting their maximum first."
)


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
    """The largest exponents, or 0 where finding them would cost more than the sums. A series is taken about 0."""
    if notes.current().taylor is not None:
        return scalars.ZERO
    with suppress(Fault):
        if _is_inseparable(x, axis):
            arrays.any_entry(shift := arrays.reduce_axes(x, axis, True, _largest))  # a view would raise its fault later
            return shift
    notes.warn(_UNSHIFTED)
    return scalars.ZERO


def _largest(axes: ax.Axes, term: Reads) -> Node:
    """The largest real part of the terms along these axes, leaving out those that are masked with -inf."""
    parts = []
    for clauses, at in ax.loop_nests(axes):
        finite, is_masked = infinities.split_infinite(term(at))
        kept = clauses if scalars.integer_value(is_masked) == 0 else (*clauses, scalars.negation(is_masked))
        part = extremes.over_loops(MAX, kept, entrywise.real(finite))
        parts.append(
            e.Shift(MAX, part.binder, part.body) if isinstance(part, e.Reduction) and part.monoid == MAX else part
        )
    return reduce(entrywise.maximum, parts) if parts else scalars.ZERO


def _is_inseparable(x: Numeric, axis: AxisNumbers) -> bool:
    """Whether each term has to be formed anyway, so that no running sum or product of sums is given up."""
    axes, gone = arrays.axes_of(x), arrays.axis_numbers(x, axis)
    for clauses, at in ax.loop_nests(tuple(axes[number] for number in gone)):
        places = dict(enumerate(arrays.fresh_indices(axes))) | dict(zip(gone, at, strict=True))
        term = arrays.entry(x, list(places.values()))
        finite, _ = infinities.split_infinite(term)
        everywhere = _indices([term, ax.fold_clauses(clauses, term)])
        if any(not everywhere - {variable} <= _coupled_indices(variable, finite) for variable in variables_of(clauses)):
            return False
    return True


def _coupled_indices(own: e.Variable, node: Node) -> set[e.Index]:
    """The indices that meet this variable in a product or an entry, and not just in a sum or a comparison."""
    if own not in node.free:
        return set()
    match node:
        case e.Entry(e.Array(axes, body), indices):
            return _coupled_indices(own, evaluate_at(body, dict(zip(axes, indices, strict=True))))
        case e.Entry() | e.Previous():
            return _indices(place for place in node.indices if own not in place.free)
        case e.Where():
            return _coupled_indices(own, node.body)
        case e.Mul() if sum(bool(_indices([factor])) for factor in node.factors) > 1:
            return _indices([node])
        case e.Add() | e.Mul() | e.Comparison() | e.Not() | e.Call("abs" | "maximum" | "minimum"):
            return set().union(*(_coupled_indices(own, child) for child in dict.fromkeys(node.children)))
    return _indices([node])


def _indices(nodes: Iterable[Node]) -> set[e.Index]:
    return {variable for node in nodes for variable in node.free if isinstance(variable, e.Index)}
