"""Seeing a term as a function of one key, whose extremes lie where the key is largest or least.

(p[j] − p[i]) / p[i] is such a function of the key p[j]. It rises or falls with the sign of p[i], so both ends count.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from identity_search.algebra.scope import IndexScope
from identity_search.ir.elementary import ELEMENTARY, RISING
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.rounded import Rounded
from identity_search.ir.formula.scalars import add, is_not_negative, multiply

BOTH = (1, -1)


class Monotone(NamedTuple):
    function: Callable[[Node], Node]
    key: Node
    directions: tuple[int, ...]
    """The ends of the key at which the extreme may lie: 1 for its maximum, and -1 for its minimum."""


def monotone_in(term: Node, index: Index, direction: int, scope: IndexScope) -> Monotone | None:
    """For the maximum of the term over the index, or with the direction -1 its minimum. None if the term is its key."""
    steps, key = list[Callable[[Node], Node]](), term
    directions: tuple[int, ...] = (direction,)
    while found := _outermost(scope.inline_entry(key), index, directions):
        function, key, directions = found
        steps.append(function)
    if not steps or (key.free == term.free and len(term.free) > 1 and key.label != "abs"):
        return None

    def through_all(value: Node) -> Node:
        for function in reversed(steps):
            value = function(value)
        return value

    return Monotone(through_all, key, directions)


def _outermost(node: Node, index: Index, directions: tuple[int, ...]) -> Monotone | None:
    """One step, for a node of which these ends are wanted."""
    if node.is_complex or any(child.is_complex for child in node.children):
        return None
    if isinstance(node, e.Add | e.Mul):
        return _sum_or_product(node, index, directions)
    moving = [child for child in node.children if index in child.free]
    if len(moving) != 1:
        return None
    [key] = moving

    def function(value: Node) -> Node:
        return e.with_operands(node, lambda child: value if child is key else child)

    match node:
        case Rounded("add" | "subtract" as name, (first, _)):
            is_falling = name == "subtract" and key is not first
            return Monotone(function, key, tuple(-each for each in directions) if is_falling else directions)
        case Rounded("multiply" | "divide" as name, (first, _)) if name == "multiply" or key is first:
            return Monotone(function, key, BOTH)
        case e.Power() if node.exponent % 2 or is_not_negative(key):
            return Monotone(function, key, directions)
        case e.Power() | e.Call("abs" | "cosh") if directions == (1,):  # a valley is highest at an end
            return Monotone(function, key, BOTH)
        case e.Power() | e.Call("cosh") if key.label != "abs":
            return Monotone(function, e.Call("abs", (key,)), directions)
        case e.Call(name) if name in RISING:
            has_nan = ELEMENTARY[name].safe == 1 and not is_not_negative(key)  # which shows at the lower end
            return Monotone(function, key, BOTH if has_nan else directions)
        case e.Inverse() if is_not_negative(key):
            return Monotone(function, key, tuple(-each for each in directions))
    return None


def _sum_or_product(node: e.Add | e.Mul, index: Index, directions: tuple[int, ...]) -> Monotone | None:
    """The key is all that moves with the index."""
    parts = _open_brackets(node, index)
    join = add if isinstance(node, e.Add) else multiply
    moving, fixed = ([part for part in parts if (index in part.free) == moves] for moves in (True, False))
    if not fixed or not moving:
        return None
    for factor in fixed if isinstance(node, e.Mul) else ():
        if isinstance(factor, e.Constant) and factor.value < 0:
            directions = tuple(-each for each in directions)
        elif not is_not_negative(factor):
            directions = BOTH
    place = parts.index(moving[0])
    return Monotone(partial(_put_back, join, fixed, place), join(moving), directions)


def _put_back(join: Callable[[list[Node]], Node], fixed: list[Node], place: int, value: Node) -> Node:
    return join([*fixed[:place], value, *fixed[place:]])


def _open_brackets(node: Node, index: Index) -> list[Node]:
    """Only where several parts move. One that moves alone is the next key as it stands, and is rounded as typed."""
    if sum(index in child.free for child in node.children) < 2:
        return list(node.children)
    return [part for child in node.children for part in (child.children if type(child) is type(node) else [child])]
