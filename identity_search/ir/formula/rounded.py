"""Arithmetic that reaches a jump, kept operation by operation as it was typed.

`scalars` folds `x / 0.1` to `10 * x`, which has the same exact value and may round otherwise. So the reader leaves a
`spelling` on each result, and `spell_out_jumps` puts that back wherever the last digit can decide a comparison.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, reduce
from typing import cast

from identity_search.ir.elementary import OPERATORS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.expression import Constant, Node
from identity_search.ir.formula.substitution import are_alike, substitute

MAX_SPELLED = 64
"""Operations in a row. A longer run, as of an unrolled loop, would be too deep to copy, and is left folded."""

FOLDS: dict[str, Callable[[Node, Node], Node]] = {
    "add": lambda left, right: scalars.add((left, right)),
    "subtract": scalars.subtract,
    "multiply": lambda left, right: scalars.multiply((left, right)),
    "divide": scalars.divide,
    "power": scalars.power,
    "mod": scalars.modulo,
    "floordiv": scalars.quotient,
}


@dataclass(frozen=True, eq=False)
class Rounded(e.Call):
    """One of `OPERATORS`, which the algebra does not look into. A power has a fixed exponent of 2 or more."""

    @property
    def is_partial(self) -> bool:
        return self.function in ("divide", "mod", "floordiv") and not isinstance(self.arguments[1], Constant)

    @property
    def smoothness(self) -> e.Smoothness:
        return "jumps" if self.function in ("mod", "floordiv") else "smooth"


def typed(function: str, left: Node, right: Node) -> Node:
    """The folded result of one of `OPERATORS`, with its spelling."""
    folded = FOLDS[function](left, right)
    spelling = _rounded(function, left.spelling or left, right.spelling or right)
    is_other_power = function == "power" and (scalars.integer_value(right) or 0) < 2
    if is_other_power or folded.is_complex or folded.is_condition or not isinstance(spelling, Rounded | e.Mul):
        return folded
    if isinstance(folded, Constant) and float_value(spelling) == float_value(folded):
        return folded
    is_exact = e.is_position(folded) and all(map(e.is_position, spelling.children)) and function != "divide"
    return folded if is_exact or spelling.depth > folded.depth + MAX_SPELLED else with_spelling(folded, spelling)


def with_spelling(node: Node, spelling: Node) -> Node:
    """A copy, since the node may be shared. An index is known by its identity, and stays as it is."""
    if isinstance(node, e.Index | e.NonFinite):
        return node
    spelled = copy.copy(node)
    object.__setattr__(spelled, "spelling", spelling)
    return spelled


def float_value(node: Node) -> float | None:
    """What Python's floats make of arithmetic on constants. None for any other node, and beyond their range."""
    with suppress(ArithmeticError):
        match node.spelling or node:
            case Constant(value):
                return float(value)
            case Rounded(function, arguments):
                left, right = map(float_value, arguments)
                return None if left is None or right is None else OPERATORS[function](left, right)
    return None


def spell_out_jumps(root: Node) -> Node:
    """With `Rounded` nodes for the arithmetic under each jump, down to the sums, whose order nobody typed.

    `floor(x / 0.1) + x / 0.1` keeps the product `10 * x` in its second term only.
    """

    @cache
    def outside(node: Node) -> Node:
        if node.spelling and (node.spelling.smoothness == "jumps" or _cancels_itself(node)):
            return inside(node)
        if isinstance(node, Called):
            return with_call(node, outside)
        return _with_operands(node, inside if node.smoothness == "jumps" else outside)

    @cache
    def inside(node: Node) -> Node:
        if node.spelling:
            return inside(node.spelling)
        if e.is_sum(node) or node.pivots or node.is_complex or scalars.is_integer(node):
            return outside(node)
        match node:
            case Called():
                return with_call(node, inside)
            case Rounded(function, (left, right)) if function in ("add", "subtract", "multiply"):
                left, right = inside(left), inside(right)
                is_exact = scalars.is_integer(left) and scalars.is_integer(right)
                return FOLDS[function](left, right) if is_exact else Rounded(function, (left, right))
            case e.Add(terms) if not all(isinstance(term, e.Where) for term in terms):
                return reduce(lambda total, term: _rounded("add", total, term), map(inside, terms))
            case e.Mul((Constant(times), *factors)):
                product = product_of(Constant(Fraction(times.numerator)), factors)
                return _rounded("divide", product, Constant(Fraction(times.denominator)))
            case e.Mul(factors):
                return product_of(scalars.ONE, factors)
            case e.Inverse():
                return product_of(scalars.ONE, [node])
            case e.Power(base, exponent):
                return Rounded("power", (inside(base), scalars.number(exponent)))
        return _with_operands(node, inside)

    def with_call(node: Called, change: Callable[[Node], Node]) -> Node:
        """The call stays one, and what it rounds is spelled out as it is in its definition."""
        operands = tuple(map(inside if node.call.jumps else change, node.operands))
        if change(node.body) is node.body and operands == node.operands:
            return node
        return replace(node, body=change(node.body), operands=cast(tuple[e.Array, ...], operands))

    def product_of(product: Node, factors: Sequence[Node]) -> Node:
        for factor in factors:
            if isinstance(factor, e.Inverse) and not factor.spelling:
                product = _rounded("divide", product, inside(factor.value))
            else:
                product = _rounded("multiply", product, inside(factor))
        return product

    return outside(root)


def _rounded(function: str, left: Node, right: Node) -> Node:
    """Adding 0, multiplying by 1 and changing a sign round nothing."""
    match function, scalars.integer_value(left), scalars.integer_value(right):
        case ("add" | "subtract", _, 0) | ("multiply" | "divide", _, 1):
            return left
        case ("add", 0, _) | ("multiply", 1, _):
            return right
        case ("subtract", 0, _) | ("multiply", -1, _) if right.has_input or isinstance(right, Constant):
            return scalars.minus(right) if isinstance(right, Constant) else e.Mul((scalars.MINUS_ONE, right))
    match function, right:
        case "add", e.Mul((Constant(-1), subtracted)):
            return Rounded("subtract", (left, subtracted))
    return Rounded(function, (left, right))


def _cancels_itself(node: Node) -> bool:
    """Whether it adds and subtracts the same term, as `1e-12 + x - x` does. A sum that mixes indices has to split."""
    terms = [term for part in e.terms_of(node) for term in e.terms_of(_with_offset(part)) if term.has_input]
    if any(term.free != node.free for term in terms):
        return False
    subtracted = [scalars.minus(term) for term in terms if isinstance(term, e.Mul) and len(term.factors) == 2]
    return any(are_alike(((one,),), ((other,),)) for one in subtracted for other in terms)


def _with_offset(node: Node) -> Node:
    """An entry of an array such as `1e-12 + x`, written out. Any other node stays as it is."""
    match node:
        case e.Entry(e.Array(axes, e.Add((e.Entry(int()), Constant())) as body), indices):
            return substitute(body, dict(zip(axes, indices, strict=True)))
    return node


def _with_operands(node: Node, change: Callable[[Node], Node]) -> Node:
    """The same object where nothing changes, so that what was shared stays so."""
    return e.with_children(node, [change(child) for child in node.children])
