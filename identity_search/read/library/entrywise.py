"""Functions that act on each entry. Most are compositions of the few in `ir.elementary`."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.gradients import Tie, Tied
from identity_search.ir.formula.number_kinds import inputs_in_values
from identity_search.ir.formula.rounded import typed
from identity_search.ir.formula.scalars import HALF, ONE, ZERO, add, call, divide, multiply, number, subtract
from identity_search.ir.graph import postorder
from identity_search.read import notes, positions, series
from identity_search.read.library import shares
from identity_search.read.missing import as_selection
from identity_search.read.values import arrays, conditions
from identity_search.read.values.arrays import Numeric
from identity_search.read.values.items import Item

PI = call("pi")


def unary(operation: Callable[[Node], Node]) -> Callable[..., Numeric]:
    def function(x: Numeric) -> Numeric:
        return arrays.elementwise(operation, x)

    return function


def binary(operation: Callable[[Node, Node], Node]) -> Callable[..., Numeric]:
    def function(x: Numeric, other: Numeric) -> Numeric:
        return arrays.elementwise(operation, x, other)

    return function


def comparison(test: Callable[[Node, Node], Node]) -> Callable[..., Item]:
    def function(x: Numeric, other: Numeric) -> Item:
        return conditions.entrywise(test, x, other)

    return function


def connective(test: Callable[[Node, Node], Node]) -> Callable[..., Item]:
    return comparison(lambda left, right: test(conditions.nonzero(left), conditions.nonzero(right)))


def logical_not(x: Numeric) -> Item:
    return conditions.entrywise(lambda value: scalars.negation(conditions.nonzero(value)), x)


def is_nan(x: Numeric) -> Item:
    return conditions.entrywise(partial(_has_no_value, "isnan"), x)


def is_infinite(x: Numeric) -> Item:
    return conditions.entrywise(partial(_has_no_value, "isinf"), x)


def is_finite(x: Numeric) -> Item:
    def test(value: Node) -> Node:
        return scalars.conjunction(scalars.negation(_has_no_value(name, value)) for name in ("isnan", "isinf"))

    return conditions.entrywise(test, x)


def _has_no_value(test: str, value: Node) -> Node:
    """Only the nan and inf of an input are read: those that a formula makes itself leave it undefined."""
    if any(part.is_partial and part.has_input for part in postorder([value])):
        raise Fault(f"{test} is read for the inputs, and not for a value that may be undefined. Test its operands")
    return scalars.less(ZERO, call(test, value)) if inputs_in_values(value) else ZERO


def elementary(function: str, value: Node) -> Node:
    """With `--taylor`, its series."""
    known = notes.current()
    if function in series.SERIES and known.taylor is not None:
        known.used.add("series")
        return series.polynomial(series.coefficients(function, known.taylor), value)
    if function in ("floor", "ceil") and known.is_function and (share := shares.in_floats(function, value)):
        return share
    if function in ("conj", "real", "imag") and not value.is_complex:
        known.assumes_real |= value.has_input
        return ZERO if function == "imag" else value
    return call(function, value)


conj, real, imag = (partial(elementary, name) for name in ("conj", "real", "imag"))
exp, log, absolute = (partial(call, name) for name in ("exp", "log", "abs"))
maximum, minimum = (partial(call, name) for name in ("maximum", "minimum"))


def modulus_squared(value: Node) -> Node:
    return scalars.square(absolute(value) if value.is_complex else real(value))


def from_parts(real: Node, imag: Node) -> Node:
    return add((real, multiply((call("imaginary_unit"), imag))))


def negative(value: Node) -> Node:
    return subtract(ZERO, value)


def truncate(value: Node) -> Node:
    """`int(n / 2)` stays a position."""
    if notes.current().is_function and (whole := shares.in_floats("trunc", value)):
        return whole
    match value:
        case e.Mul((e.Constant(share), _)) if e.is_position(top := multiply((number(share.denominator), value))):
            if positions.is_at_least(top):
                return scalars.quotient(top, number(share.denominator))
    return value if scalars.is_integer(value) else multiply((call("sign", value), call("floor", absolute(value))))


def round_half_even(value: Node) -> Node:
    """A half goes to the even side. Floats hold the part after the point exactly, where they round value + 1/2."""
    down = call("floor", value)
    rest = subtract(value, down)
    return add(
        (down, scalars.less(HALF, rest), scalars.where(scalars.equal(rest, HALF), scalars.modulo(down, number(2))))
    )


def round_to(x: Numeric, decimals: int = 0) -> Numeric:
    """As NumPy and PyTorch do it, by scaling. Python's own `round` goes by the decimal digits."""
    scale = scalars.power(number(10), number(decimals))
    return arrays.elementwise(lambda value: divide(round_half_even(multiply((scale, value))), scale), x)


def sigmoid(value: Node) -> Node:
    return scalars.inverse(add((ONE, exp(negative(value)))))


def with_tie(function: str, tie: Tie, left: Node, right: Node) -> Node:
    """`maximum` or `minimum`, with the argument that PyTorch gives the gradient where the two are equal."""
    found = call(function, left, right)
    return Tied(function, (left, right), tie) if found.has_input else found


def relu(value: Node) -> Node:
    return with_tie("maximum", "second", value, ZERO)


def log_add_exp(left: Node, right: Node) -> Node:
    """The larger is taken out, so that nothing overflows."""
    rest = call("log1p", exp(negative(absolute(subtract(left, right)))))
    return add((with_tie("maximum", "halves", left, right), rest))


def hypot(left: Node, right: Node) -> Node:
    return call("sqrt", add(map(scalars.square, (left, right))))


def heaviside(value: Node, at_zero: Node) -> Node:
    return add((scalars.less(ZERO, value), scalars.where(scalars.equal(value, ZERO), at_zero)))


def sinc(value: Node) -> Node:
    angle = multiply((PI, value))
    return scalars.choice(scalars.equal(value, ZERO), ONE, divide(call("sin", angle), angle))


def x_log_y(left: Node, right: Node) -> Node:
    return scalars.where(conditions.nonzero(left), multiply((left, log(right))))


def radians(value: Node) -> Node:
    return multiply((number(Fraction(1, 180)), PI, value))


def degrees(value: Node) -> Node:
    return divide(multiply((number(180), value)), PI)


def angle(value: Node) -> Node:
    return call("arctan2", imag(value), real(value))


def logarithm(x: Node, base: Node | None = None) -> Node:
    return log(x) if base is None else divide(log(x), log(base))


def clip(x: Numeric, min: Numeric | None = None, max: Numeric | None = None) -> Numeric:
    raised = x if min is None else arrays.elementwise(maximum, x, min)
    return raised if max is None else arrays.elementwise(minimum, raised, max)


def where(condition: Numeric, x: Numeric, y: Numeric) -> Numeric:
    def choose(test: Node, yes: Node, no: Node) -> Node:
        return scalars.choice(as_selection(conditions.nonzero(test)), yes, no)

    return arrays.elementwise(choose, condition, x, y)


def is_close(
    x: Numeric, other: Numeric, rtol: Node = scalars.decimal("1e-5"), atol: Node = scalars.decimal("1e-8")
) -> Item:
    def test(left: Node, right: Node) -> Node:
        allowed = typed("add", atol, typed("multiply", rtol, absolute(right)))
        return scalars.at_most(absolute(typed("subtract", left, right)), allowed)

    return conditions.entrywise(test, x, other)
