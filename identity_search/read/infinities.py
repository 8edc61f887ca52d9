"""`inf` as a way to leave entries out, as in `1 / D` with inf on the diagonal, or `exp` of scores masked with -inf.

While a formula is read, inf and nan are nodes. Afterwards each must have vanished, by being
overwritten or by one of the limits here.
"""

import functools
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault

INFINITY, NAN = e.NonFinite("inf"), e.NonFinite("nan")


class Extended(NamedTuple):
    """`sign * inf` where `is_infinite` holds, and elsewhere `finite`."""

    finite: Node
    is_infinite: Node = scalars.ZERO
    sign: int = 0


def without_infinities(root: Node) -> Node:
    return extended(e.Array((), root)).finite.children[0]


def extended(root: Node) -> Extended:
    @functools.cache
    def of(node: Node) -> Extended:
        if node.free.isdisjoint((INFINITY, NAN)):
            return Extended(node)
        if node is INFINITY:
            return Extended(scalars.ZERO, scalars.ONE, 1)
        parts = [of(child) for child in node.children]
        found = _step(node, parts) if parts else None
        if found is None:
            raise Fault("inf or nan may reach the result, and every number here is finite. Leave those entries out")
        return found

    return of(root)


def _step(node: Node, parts: list[Extended]) -> Extended | None:
    finite = _rebuilt(node, dict(zip(node.children, (part.finite for part in parts), strict=True)))
    infinite = [part for part in parts if part.sign]
    if not infinite:
        return Extended(finite)
    _, there, sign = infinite[0]
    if isinstance(node, e.Add) and all(part.sign == sign for part in infinite):
        return Extended(finite, scalars.disjunction(part.is_infinite for part in infinite), sign)
    if len(infinite) > 1:
        return None
    if _tends_to_zero(node, parts, sign):
        return Extended(scalars.where(scalars.negation(there), finite))
    match node:
        case e.Where() if parts[1].sign:
            return Extended(finite, scalars.where(parts[0].finite, there), sign)
        case e.Mul():
            others = [part.finite for part in parts if not part.sign]
            if all(_is_positive(factor) or _is_negative(factor) for factor in others):
                return Extended(finite, there, sign * (-1) ** sum(map(_is_negative, others)))
        case e.Power():
            return Extended(finite, there, sign**node.exponent)
        case e.Call("sqrt" | "abs" | "exp") | e.Exponential(exponent=e.Constant()) if sign > 0:
            return Extended(finite, there, 1)
    return None


def _tends_to_zero(node: Node, parts: list[Extended], sign: int) -> bool:
    match node:
        case e.Call("exp"):
            return sign < 0
        case e.Exponential():
            return sign > 0 and _is_negative(node.exponent)
        case e.Less():
            return parts[0].sign > 0 or parts[1].sign < 0
    return isinstance(node, e.Inverse | e.Equal)


def _is_negative(node: Node) -> bool:
    return isinstance(node, e.Constant) and node.value < 0


def _is_positive(node: Node) -> bool:
    if isinstance(node, e.Inverse | e.Exponential | e.Call) and getattr(node, "function", "sqrt") == "sqrt":
        return _is_positive(node.children[0])
    return isinstance(node, e.Size) or (isinstance(node, e.Constant) and node.value > 0)


def _rebuilt(node: Node, children: dict[Node, Node]) -> Node:
    rebuild = scalars.rebuild if isinstance(node, e.Add | e.Not) else e.with_operands
    copy = rebuild(node, children.__getitem__)
    factors = (copy.body,) if isinstance(copy, e.Where) else getattr(copy, "factors", ())
    if 0 in map(scalars.whole, factors):
        return scalars.ZERO
    return copy
