"""Arithmetic on nodes. Constants are folded, and whatever is not a polynomial in the inputs is refused."""

import math
from collections.abc import Iterable
from fractions import Fraction

from identity_search.formula import expression as e
from identity_search.formula.expression import Constant, Node
from identity_search.formula.fault import Fault
from identity_search.model.signature import MAX_DEGREE

MAX_DIGITS = 3000
MAX_FACTORIAL = 1000
MAX_FLATTENED = 64
"""Longer sums and products stay nested, or a shared one would double with every use."""

ZERO, ONE, MINUS_ONE = (Constant(Fraction(value)) for value in (0, 1, -1))
AS_INPUT = "Compute that part first, and pass it as an input"

_MAX_BITS = MAX_DIGITS * math.log2(10)
_POSITIONS = (e.Size, e.Index, e.Image, e.Add, e.Mul, e.Power, e.Modulo, e.Quotient, e.Equal, e.Less, e.Where)


def number(value: int | Fraction) -> Constant:
    _require_small(value, 1)
    return Constant(Fraction(value))


def whole(node: object) -> int | None:
    """The value of a constant integer."""
    return int(node.value) if isinstance(node, Constant) and node.value.denominator == 1 else None


def is_position(node: Node) -> bool:
    return not node.has_input and all(isinstance(part, _POSITIONS) or whole(part) is not None for part in e.walk(node))


def add(terms: Iterable[Node]) -> Node:
    constant, rest = ZERO, []
    for term in terms:
        for part in term.terms if isinstance(term, e.Add) and len(term.terms) < MAX_FLATTENED else (term,):
            if isinstance(part, Constant):
                constant = number(constant.value + part.value)
            else:
                rest.append(part)
    if constant.value or not rest:
        rest.append(constant)
    return rest[0] if len(rest) == 1 else e.Add(tuple(rest))


def multiply(factors: Iterable[Node]) -> Node:
    constant, rest = ONE, []
    for factor in factors:
        for part in factor.factors if isinstance(factor, e.Mul) and len(factor.factors) < MAX_FLATTENED else (factor,):
            if isinstance(part, Constant):
                constant = number(constant.value * part.value)
            else:
                rest.append(part)
    if constant.value != 1 or not rest:
        rest.insert(0, constant)
    return rest[0] if len(rest) == 1 else e.Mul(tuple(rest))


def subtract(left: Node, right: Node) -> Node:
    return add((left, multiply((MINUS_ONE, right))))


def divide(left: Node, right: Node) -> Node:
    return multiply((left, inverse(right)))


def inverse(node: Node) -> Node:
    if node.has_input:
        raise Fault(f"dividing by an input does not give a polynomial. {AS_INPUT}")
    if not isinstance(node, Constant):
        return e.Inverse(node)
    if not node.value:
        raise Fault("this divides by zero, or takes the mean of nothing. Check the divisor")
    return number(1 / node.value)


def power(base: Node, exponent: Node) -> Node:
    times = whole(exponent)
    if times is None:
        if exponent.has_input:
            raise Fault(f"an input in an exponent does not give a polynomial. {AS_INPUT}, or use exp with --taylor")
        if not is_position(exponent):
            raise Fault(f"a power that is not a whole number does not give a polynomial. {AS_INPUT}")
        if base.has_input:
            raise Fault("the degree of this power grows with the size. Use a fixed exponent, or k")
        return e.Exponential(base, exponent)
    if times < 0:
        base, times = inverse(base), -times
    if isinstance(base, Constant):
        _require_small(base.value, times)
        return number(base.value**times)
    if times > MAX_DEGREE:
        raise Fault(f"this exponent is above the limit of {MAX_DEGREE} on the degree. Lower it")
    return ONE if times == 0 else base if times == 1 else e.Power(base, times)


def position(node: Node, role: str) -> Node:
    if node.has_input:
        raise Fault(f"{role} depends on the values of an input, which does not give a polynomial. {AS_INPUT}")
    if not is_position(node):
        raise Fault(f"{role} must be a whole number, made of indices and sizes with + - * // and %")
    return node


def modulo(left: Node, right: Node) -> Node:
    known = _divided(left, right)
    return number(known[1]) if known else e.Modulo(left, right)


def quotient(left: Node, right: Node) -> Node:
    known = _divided(left, right)
    return number(known[0]) if known else e.Quotient(left, right)


def factorial(node: Node) -> Node:
    known = whole(position(node, "the argument of factorial"))
    if known is None:
        return e.Factorial(node)
    if not 0 <= known <= MAX_FACTORIAL:
        raise Fault(f"factorial takes a number from 0 to {MAX_FACTORIAL}")
    return number(math.factorial(known))


def falling(top: Node, count: int) -> Node:
    """top (top - 1) ..., with `count` factors."""
    if not 0 <= count <= MAX_DEGREE:
        raise Fault(f"the number of items to choose must be from 0 to {MAX_DEGREE}")
    return multiply(add((top, number(-step))) for step in range(count))


def arrangements(top: Node, count: Node) -> Node:
    """As `math.perm`."""
    known = whole(position(count, "the number of items to choose"))
    if (whole(position(top, "the number of items")) or 0) < 0:
        raise Fault("the number of items cannot be negative")
    if known is not None:
        return _unless_negative(falling(top, known), top)
    ways = where(negation(less(top, count)), divide(factorial(top), factorial(subtract(top, count))))
    return _unless_negative(_unless_negative(ways, top), count)


def binomial(top: Node, count: Node) -> Node:
    return divide(arrangements(top, count), factorial(count))


def equal(left: Node, right: Node) -> Node:
    if isinstance(left, Constant) and isinstance(right, Constant):
        return ONE if left.value == right.value else ZERO
    return ONE if left is right else e.Equal(*_compared(left, right))


def less(left: Node, right: Node) -> Node:
    if isinstance(left, Constant) and isinstance(right, Constant):
        return ONE if left.value < right.value else ZERO
    return ZERO if left is right else e.Less(*_compared(left, right))


def negation(condition: Node) -> Node:
    match condition:
        case e.Add((e.Mul((Constant(-1), negated)), Constant(1))):
            return negated
    return subtract(ONE, condition)


def where(condition: Node, body: Node) -> Node:
    """The condition may also be an entry that is 0 or 1."""
    if isinstance(condition, Constant):
        return body if condition.value else ZERO
    if condition.has_input:
        return multiply((condition, body))
    return condition if whole(body) == 1 else e.Where(condition, body)


def _unless_negative(value: Node, amount: Node) -> Node:
    """`value`, left undefined where the position `amount` is negative."""
    if all(part.value >= 0 for part in e.walk(amount) if isinstance(part, Constant)):
        return value
    return divide(value, negation(less(amount, ZERO)))


def _compared(left: Node, right: Node) -> tuple[Node, Node]:
    return position(left, "a side of this comparison"), position(right, "a side of this comparison")


def _divided(left: Node, right: Node) -> tuple[int, int] | None:
    top, bottom = (whole(position(side, "each side of % and //")) for side in (left, right))
    if bottom == 0:
        raise Fault("this divides by zero. Check the divisor")
    return None if top is None or bottom is None else divmod(top, bottom)


def _require_small(base: int | Fraction, exponent: int) -> None:
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if bits * exponent > _MAX_BITS:
        raise Fault(f"this number is longer than the limit of {MAX_DIGITS:,} digits. Scale the formula")
