"""Decimal shares of a count, as in `int(0.7 * n)`. In a function they are what floats give: 62 for n = 90."""

import math
from fractions import Fraction

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.rounded import Rounded, float_value
from identity_search.read import positions

_MULTIPLES_TRIED = 1000
"""A decimal whose product with a count can miss an integer does so among the first few multiples."""
_EXACT_INTEGERS = 2**53


def in_floats(function: str, value: Node) -> Node | None:
    """`floor`, `ceil` or `trunc` of a share. None for any other value, and where floats give the exact integer."""
    if value.has_input:
        return None
    if (known := float_value(value)) is not None:
        return scalars.number(getattr(math, function)(known)) if value.spelling else None
    match _as_share(function, value), value:
        case e.Share() as share, e.Mul((e.Constant(exact), _)):
            counts = (times * exact.denominator for times in range(1, _MULTIPLES_TRIED))
            is_exact = all(share.at(count) == exact * count for count in counts)
            return None if is_exact and exact.denominator < _MULTIPLES_TRIED else share
    return None


def float_floor(x: Node) -> Node:
    return _required_share("floor", x)


def float_ceil(x: Node) -> Node:
    return _required_share("ceil", x)


def _required_share(function: str, value: Node) -> Node:
    if (share := _as_share(function, value)) is None:
        raise Fault(f"float_{function} takes a count times or over a positive decimal, as in float_{function}(0.7 * n)")
    return share


def _as_share(function: str, value: Node) -> e.Share | None:
    """For `count / divisor * factor`, where either constant may be missing."""
    count, constants = value.spelling or value, []
    for name in ("multiply", "divide"):
        constant: float | None = 1.0
        if isinstance(count, Rounded) and count.function == name:
            count, other = count.arguments[:: -1 if name == "multiply" and float_value(count.arguments[0]) else 1]
            constant = float_value(other)
        if constant is None or not 1 / _EXACT_INTEGERS < constant < _EXACT_INTEGERS:
            return None
        constants.append(Fraction(constant).limit_denominator(_shortest_denominator(constant)))
    if not e.is_position(count) or not positions.is_at_least(count):
        return None
    ratios = (scalars.number(part) for each in reversed(constants) for part in each.as_integer_ratio())
    return e.Share("ceil" if function == "ceil" else "floor", (count, *ratios))


def _shortest_denominator(value: float) -> int:
    """A power of 10 within which some fraction rounds to the value, if its terms fit in floats; else the exact one."""
    limits = (10**digits for digits in range(16))
    fitting = (most for most in limits if float(Fraction(value).limit_denominator(most)) == value)
    return next(fitting, Fraction(value).denominator)
