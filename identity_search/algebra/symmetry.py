"""Whether an expression is plainly symmetric in some indices, as `max(max(a, b), c)` is in those of a, b and c."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.gradients import Tied
from identity_search.ir.formula.scalars import conjuncts


def is_symmetric(node: Node, indices: Sequence[Index]) -> bool:
    """Up to the order of the operands of sums, products, maxima, minima, `==` and `and`. False proves nothing."""
    first, second, *rest = indices
    numbers: dict[object, int] = {}
    orders = (indices, (second, first, *rest), (second, *rest, first))  # a swap and a rotation generate every order
    return len({_number(node, dict(zip(indices, order, strict=True)), numbers) for order in orders}) == 1


def _number(root: Node, renaming: Mapping[Index, Index], numbers: dict[object, int]) -> int:
    """Value numbering: expressions that are written alike after the renaming get the same number."""

    @cache
    def number(part: object) -> int:
        return numbers.setdefault(description(part), len(numbers))

    def description(part: object) -> object:
        match part:
            case Index():
                return renaming.get(part, part)
            case e.Add() | e.Mul() | e.Equal():
                return type(part), frozenset(Counter(map(number, part.children)).items())
            case e.Where() if part.is_condition:
                return "and", frozenset(map(number, conjuncts(part)))
            case Tied(_, arguments, "halves"):
                return part.label, frozenset(map(number, arguments))
            case e.Call("maximum" | "minimum" as function) if not isinstance(part, Tied):
                return function, frozenset(map(number, e.arguments_of(part, function)))
            case Node():
                own = (getattr(part, each.name) for each in fields(part) if each.init)
                return type(part), *map(number, own), *map(number, part.children)
            case tuple():
                return tuple(map(number, part))
        return part

    return number(root)
