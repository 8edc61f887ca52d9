"""nan and inf as entries of a result. They stand outermost, so that neither the algebra nor the filter meets them.

`(nan if i < w else s[i]) / 2` becomes `nan_where(i < w, s[i] / 2 if i >= w else 0)`.
"""

from functools import cache

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.folds import are_same
from identity_search.ir.graph import postorder
from identity_search.read.infinities import INFINITY, NAN, REACHES_RESULT, split_signed_infinite, without_infinities
from identity_search.read.values.conditions import is_flag

_STOPS_NAN = ("isnan", "isinf", "masked", "nonempty", "maximum", "minimum", "sign", "imag", "power")
"""The functions that some library or some operand keeps from giving nan."""


def lift_non_finite(root: Node) -> Node:
    """Raises a `Fault` for one that would have to be added up, compared, or multiplied by what may be a mask."""
    value, is_nan = _split_nan(root)
    value, is_infinite, sign = split_signed_infinite(value)
    if scalars.integer_value(is_infinite) != 0 and any(map(_adds_to_infinity, postorder([root]))):
        raise Fault(REACHES_RESULT)
    value = _fill("inf_where" if sign > 0 else "minus_inf_where", is_infinite, value)
    return _fill("nan_where", without_infinities(is_nan), value)


def _fill(function: str, condition: Node, value: Node) -> Node:
    if scalars.integer_value(condition) == 0:
        return value
    return e.Call(function, (condition if condition.is_condition else scalars.less(scalars.ZERO, condition), value))


def _adds_to_infinity(node: Node) -> bool:
    """Whether it is more than a choice. The sum would be nan where the data are nan, or the other infinity."""
    if not isinstance(node, e.Add) or INFINITY not in node.free:
        return False
    return any(each.has_input and not isinstance(each, e.Where) for each in node.terms)


def _split_nan(root: Node) -> tuple[Node, Node]:
    """A value that is right wherever the node is not nan and that exists everywhere, and the condition that it is."""

    @cache
    def split(node: Node) -> tuple[Node, Node]:
        if NAN not in node.free:
            return node, scalars.ZERO
        if node is NAN:
            return scalars.ZERO, scalars.ONE
        if isinstance(node, e.Where) and NAN not in node.condition.free:
            value, is_nan = split(node.body)
            return scalars.where(node.condition, value), scalars.where(node.condition, is_nan)
        if not _passes_nan(node):
            raise Fault(REACHES_RESULT)
        tests = [split(each)[1] for each in node.children if NAN in each.free]
        is_nan = scalars.disjunction(
            each for at, each in enumerate(tests) if not any(are_same(each, other) for other in tests[:at])
        )
        if scalars.integer_value(is_nan) == 1:
            return scalars.ZERO, is_nan
        if isinstance(node, e.Add) and all(isinstance(each, e.Where) for each in node.terms):
            return scalars.add(split(each)[0] for each in node.terms), is_nan
        value = scalars.rebuild(node, lambda child: unguarded(*split(child)))
        return scalars.where(scalars.negation(is_nan), value), is_nan

    return split(root)


def unguarded(value: Node, is_filled: Node) -> Node:
    """The value, for a place where it is read only if the condition fails."""
    is_guarded = isinstance(value, e.Where) and are_same(scalars.negation(is_filled), value.condition)
    return value.children[1] if is_guarded else value


def _passes_nan(node: Node) -> bool:
    """The reader writes some choices as products with 0 or 1, and those do leave a nan out."""
    match node:
        case e.Mul(factors):
            return not any(map(_may_select, postorder(each for each in factors if NAN not in each.free)))
        case e.Exponential(_, e.Constant(exponent)):
            return exponent != 0
        case e.Call(function):
            return function not in _STOPS_NAN
    return isinstance(node, e.Add | e.Power | e.Inverse)


def _may_select(node: Node) -> bool:
    return node.is_condition or is_flag(node) or isinstance(node, e.Exponential)
