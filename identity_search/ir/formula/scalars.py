"""Arithmetic on nodes. Constants are folded."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Constant, Node, is_position
from identity_search.ir.formula.fault import Fault
from identity_search.ir.graph import postorder
from identity_search.ir.signature import MAX_DEGREE

MAX_DIGITS = 3000
"""Python refuses to print an integer of over 4,300 digits."""
MAX_FACTORIAL = 1000
"""Its factorial has 2,568 digits."""
MAX_FLATTENED = 64
"""Longer sums and products stay nested, or a shared one would double with every use."""

ZERO, ONE, MINUS_ONE = (Constant(Fraction(value)) for value in (0, 1, -1))
HALF = Constant(Fraction(1, 2))

_MAX_BITS = MAX_DIGITS * math.log2(10)
_ON_CONSTANTS: dict[str, Callable[..., int | Fraction]] = {
    "abs": abs,
    "sign": lambda value: (value > 0) - (value < 0),
    "floor": math.floor,
    "ceil": math.ceil,
    "maximum": max,
    "minimum": min,
}


def number(value: int | Fraction) -> Constant:
    _require_small(value, 1)
    return Constant(Fraction(value))


def decimal(text: str) -> Constant:
    return number(Fraction(text))


def integer_value(node: object) -> int | None:
    """The value of a constant integer."""
    return int(node.value) if isinstance(node, Constant) and node.value.denominator == 1 else None


def is_integer(node: Node) -> bool:
    """Whether it is plainly an integer, whatever the inputs."""
    match node:
        case e.Reduction():
            return node.monoid.is_positional or is_integer(node.body)
        case e.Where() | e.Array():
            return is_integer(node.body)
        case e.Entry():
            return isinstance(node.array, e.Array) and is_integer(node.array)
        case e.Add() | e.Mul() | e.Power() | e.Call("abs" | "maximum" | "minimum"):
            return all(map(is_integer, dict.fromkeys(node.children)))
        case e.Call("nonempty", (_, value)):
            return is_integer(value)
        case e.Call():
            return node.function in ("sign", "floor", "ceil")
    return node.is_condition or isinstance(node, e.Factorial) or is_position(node)


def is_not_negative(node: Node, trusts_sizes: bool = False) -> bool:
    """Whether its form shows that, as that of a sum of squares does.

    `trusts_sizes` takes counts such as n − 1 on trust.
    """
    check = partial(is_not_negative, trusts_sizes=trusts_sizes)
    match node:
        case _ if node.is_complex:
            return False
        case e.Constant():
            return node.value >= 0
        case _ if trusts_sizes and not node.has_input:
            return True
        case e.Power() if node.exponent % 2 == 0:
            return True
        case e.Call("exp" | "sqrt" | "abs" | "cosh") | e.Size() | e.Less() | e.Equal():
            return True
        case e.Entry(e.Array(body=body)) | e.Reduction(body=body) | e.Where(body=body):
            return check(body)
        case e.Mul((e.Entry() as first, e.Entry() as second)) if first.array == second.array:
            return first.indices == second.indices or (check(first) and check(second))
    return isinstance(node, e.Add | e.Mul | e.Inverse | e.Power) and all(map(check, set(node.children)))


def add(terms: Iterable[Node]) -> Node:
    constant, rest = ZERO, list[Node]()
    listed = [term for term in terms if integer_value(term) != 0]
    for term in listed:
        is_open = isinstance(term, e.Add) and len(term.terms) < MAX_FLATTENED
        for part in term.children if is_open and not _is_bracket(term, listed) else (term,):
            if isinstance(part, Constant):
                constant = number(constant.value + part.value)
            else:
                rest.append(part)
    if constant.value or not rest:
        rest.append(constant)
    total = rest[0] if len(rest) == 1 else e.Add(tuple(rest))
    if isinstance(total, e.Add) and (denied := complement(total)) and denied.is_condition:
        return negation(denied)
    return total


def _is_bracket(total: Node, terms: list[Node]) -> bool:
    """Whether it is a difference that must be rounded before the other terms join it, as in `1 - p + 1e-8`."""
    leading = (part.children[0] if isinstance(part, e.Mul) else part for part in total.children)
    is_difference = any(isinstance(each, Constant) and each.value < 0 for each in leading)
    comes_first = total is terms[0] and not isinstance(total.children[-1], Constant)
    return total.has_input and is_difference and len(terms) > 1 and not comes_first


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


def minus(node: Node) -> Node:
    """With the sign taken into each term."""
    return add(multiply((MINUS_ONE, term)) for term in e.terms_of(node))


def divide(left: Node, right: Node) -> Node:
    return multiply((left, inverse(right)))


def inverse(node: Node) -> Node:
    if not isinstance(node, Constant):
        return e.Inverse(node)
    if not node.value:
        raise Fault("this divides by zero, or takes the mean of nothing. Check the divisor")
    return number(1 / node.value)


def power(base: Node, exponent: Node) -> Node:
    times = integer_value(exponent)
    match base:
        case e.Call("exp", (Constant(1),)):
            return call("exp", exponent)
        case e.Call("sqrt", (square,)) if times and times % 2 == 0 and is_not_negative(square):
            return power(square, number(times // 2))
    if times is None:
        is_root = isinstance(exponent, Constant) and exponent.value == HALF.value
        return call("sqrt", base) if is_root else e.Exponential(base, exponent)
    if times < 0:
        base, times = inverse(base), -times
    if isinstance(base, Constant):
        _require_small(base.value, times)
        return number(base.value**times)
    if times > MAX_DEGREE:
        raise Fault(f"this exponent is above the limit of {MAX_DEGREE} on the degree. Lower it")
    return ONE if times == 0 else base if times == 1 else e.Power(base, times)


def square(node: Node) -> Node:
    return power(node, number(2))


def call(function: str, *arguments: Node) -> Node:
    """One of the functions in `ir.elementary`."""
    if function in ("maximum", "minimum", "sign", "floor", "ceil", "arctan2", "cbrt"):
        _require_real(f"{function} is taken", *arguments)
    values = [each.value for each in arguments if isinstance(each, Constant)]
    if function in _ON_CONSTANTS and len(values) == len(arguments):
        return number(_ON_CONSTANTS[function](*values))
    if function in ("floor", "ceil") and is_position(arguments[0]):
        return arguments[0]
    return e.Call(function, arguments)


def position(node: Node, role: str) -> Node:
    if node.has_input:
        is_parameter = not any(isinstance(part, e.Entry | e.Previous) and part.indices for part in postorder([node]))
        advice = "Compare values instead, as in `if g[i] == j`, or declare a mask as `c[n] binary`"
        advice = "Declare a whole number as `w integer`" if is_parameter else advice
        raise Fault(f"{role} depends on the values of an input. {advice}")
    if not is_position(node):
        raise Fault(f"{role} must be a whole number, made of indices and sizes with + - * // and %")
    return node


def modulo(left: Node, right: Node) -> Node:
    if not (is_position(left) and is_position(right)):
        return subtract(left, multiply((right, quotient(left, right))))
    known = _constant_divmod(left, right)
    return number(known[1]) if known else e.Modulo(left, right)


def quotient(left: Node, right: Node) -> Node:
    if not (is_position(left) and is_position(right)):
        return call("floor", divide(left, right))
    known = _constant_divmod(left, right)
    return number(known[0]) if known else e.Quotient(left, right)


def factorial(node: Node) -> Node:
    known = integer_value(position(node, "the argument of factorial"))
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
    known = integer_value(position(count, "the number of items to choose"))
    if (integer_value(position(top, "the number of items")) or 0) < 0:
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
    return ONE if left is right else e.Equal(left, right)


def less(left: Node, right: Node, *, holds_on_nan: bool = False) -> Node:
    if isinstance(left, Constant) and isinstance(right, Constant):
        return ONE if left.value < right.value else ZERO
    _require_real("an order is asked", left, right)
    holds_on_nan &= left.has_input or right.has_input
    return ZERO if left is right else e.Less(left, right, holds_on_nan=holds_on_nan)


def at_most(left: Node, right: Node) -> Node:
    """Unlike `not right < left`, it fails on a nan."""
    return negation(less(right, left, holds_on_nan=True))


def negation(condition: Node) -> Node:
    """`Not` of a condition. Of a binary input's entry b it is `1 - b`, which keeps the formula a polynomial in b."""
    return complement(condition) or (e.Not(condition) if condition.is_condition else subtract(ONE, condition))


def complement(node: Node) -> Node | None:
    """c, if the node is `Not(c)` or the sum `1 - c`. Where c is a condition, `add` makes `Not(c)` of that sum."""
    match node:
        case e.Not(condition):
            return condition
        case e.Add((e.Mul((Constant(-1), *denied)), Constant(1))):
            return multiply(denied)
    return None


def conjunction(conditions: Iterable[Node]) -> Node:
    """As in Python, those after one that is false are never asked for."""
    listed = []
    for condition in conditions:
        if integer_value(condition) == 0:
            return ZERO
        listed.append(condition)
    result: Node = ONE
    for condition in reversed(listed):
        result = where(condition, result)
    return result


def conjuncts(condition: Node) -> list[Node]:
    """Undoes `conjunction`."""
    if isinstance(condition, e.Where | e.Mul) and condition.is_condition:
        return [each for child in condition.children for each in conjuncts(child)]
    return [condition]


def disjunction(conditions: Iterable[Node]) -> Node:
    return negation(conjunction(map(negation, conditions)))


def where(condition: Node, body: Node) -> Node:
    """The condition may also be made of entries that are 0 or 1. It is then a factor, unless the body needs a guard."""
    if isinstance(condition, Constant):
        return body if condition.value else ZERO
    if condition.has_input and not _compares_values(condition) and not any(map(_is_singular, postorder([body]))):
        return multiply((condition, body))
    if integer_value(body) == 0:
        return ZERO
    return condition if integer_value(body) == 1 else e.Where(condition, body)


def choice(condition: Node, yes: Node, no: Node) -> Node:
    return add((where(condition, yes), where(negation(condition), no)))


def rebuild(node: Node, change: Callable[[Node], Node]) -> Node:
    """The same operation on changed operands, with constants folded."""
    match node:
        case e.Add():
            return add(map(change, node.terms))
        case e.Mul():
            return multiply(map(change, node.factors))
        case e.Not():
            return negation(change(node.condition))
        case e.Where() if isinstance(condition := change(node.condition), Constant):
            return change(node.body) if condition.value else ZERO
    return e.with_operands(node, change) if node.children else node


def _compares_values(condition: Node) -> bool:
    return any(isinstance(part, e.Equal | e.Less) and part.has_input for part in postorder([condition]))


def _is_singular(node: Node) -> bool:
    return node.is_partial and (node.has_input or isinstance(node, e.Call))


def _require_real(purpose: str, *nodes: Node) -> None:
    if any(node.is_complex for node in nodes):
        raise Fault(f"{purpose} of a complex number here. Take its abs, real or imag first")


def _unless_negative(value: Node, amount: Node) -> Node:
    """`value`, left undefined where the position `amount` is negative."""
    if all(part.value >= 0 for part in postorder([amount]) if isinstance(part, Constant)):
        return value
    return divide(value, negation(less(amount, ZERO)))


def _constant_divmod(left: Node, right: Node) -> tuple[int, int] | None:
    top, bottom = integer_value(left), integer_value(right)
    if bottom == 0:
        raise Fault("this divides by zero. Check the divisor")
    return None if top is None or bottom is None else divmod(top, bottom)


def _require_small(base: int | Fraction, exponent: int) -> None:
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if bits * exponent > _MAX_BITS:
        raise Fault(f"this number is longer than the limit of {MAX_DIGITS:,} digits. Scale the formula")
