"""The value that an array is known to have everywhere but at the stored entries of some sparse matrix.

It is constant propagation: a sparse input is 0 there, `1 + 2 * X` is 1, `log(1 + 2 * X)` is 0 again, and so is its
product with anything.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.operations import Combine, Entrywise, Raised
from identity_search.ir.tree import Tree
from identity_search.plan.factors import Factor
from identity_search.plan.sparsity import Patterns

_EXACT: dict[str, Callable[..., Fraction | int]] = {
    **dict.fromkeys(("number", "whole", "conj", "real"), lambda x: x),
    "imag": lambda x: 0,
    "sign": lambda x: (x > 0) - (x < 0),
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "maximum": max,
    "minimum": min,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": operator.eq,
    "unequal": operator.ne,
    "not": operator.not_,
    "and": lambda *truths: all(truths),
    "or": lambda *truths: any(truths),
}
_KNOWN_POINTS: dict[tuple[str, Fraction | int], int] = {
    **{(name, 0): 0 for name, each in ELEMENTARY.items() if each.parity == -1},
    **{(name, 0): 0 for name in ("sqrt", "expm1", "log1p")},
    **{(name, 0): 1 for name in ("exp", "cos", "cosh")},
    **{(name, 1): 0 for name in ("log", "log2", "log10")},
    ("sqrt", 1): 1,
}


class Background(NamedTuple):
    value: Fraction
    pattern: Factor | None = None
    """The sparse matrix, on two nodes of the array. With none, the array is constant."""


def is_sparse(background: Background | None) -> bool:
    return background is not None and background.value == 0 and background.pattern is not None


def of_entries(tree: Tree, operands: Sequence[Background | None], patterns: Patterns) -> Background | None:
    """For an operation on entries, given the backgrounds of its operands. None stands for an unknown one."""
    operation = tree.operation
    function = operation.function if isinstance(operation, Entrywise) else None
    if function == "where":
        return _chosen(operands, patterns)
    absorbing = operands if tree.rule or function == "and" else operands[:1] if function == "divide" else ()
    if zeros := [each for each in absorbing if each and each.value == 0]:
        return min(zeros, key=lambda each: patterns.depth(each.pattern.tree) if each.pattern else -1)
    known = [each for each in operands if each]
    value = _value(tree, [each.value for each in known]) if len(known) == len(operands) else None
    return None if value is None else _joined(value, known, patterns)


def _chosen(operands: Sequence[Background | None], patterns: Patterns) -> Background | None:
    condition, holds, fails = operands
    if condition and (branch := holds if condition.value else fails):
        return _joined(branch.value, [condition, branch], patterns)
    return _joined(holds.value, [holds, fails], patterns) if holds and fails and holds.value == fails.value else None


def _joined(value: Fraction | int, operands: Sequence[Background], patterns: Patterns) -> Background | None:
    """The value, wherever all the operands have their backgrounds."""
    placed = [each.pattern for each in operands if each.pattern]
    if len({frozenset(each.nodes) for each in placed}) > 1:
        return None
    return Background(Fraction(value), reduce(patterns.union, placed) if placed else None)


def _value(tree: Tree, values: Sequence[Fraction]) -> Fraction | int | None:
    match tree.operation:
        case Combine(weights=weights):
            terms = [(weight.as_fraction(), value) for weight, value in zip(weights, values, strict=True) if value]
            products = [weight * value for weight, value in terms if weight is not None]
            return sum(products) if len(products) == len(terms) else None
        case Raised():
            return values[0] if values[0] in (0, 1) else None
        case Entrywise(function="divide"):
            return values[0] / values[1] if values[1] else None
        case Entrywise(function="power"):
            return values[0] if values[0] in (0, 1) and values[1] > 0 else None
        case Entrywise(function=function) if function in _EXACT:
            return _EXACT[function](*values)
        case Entrywise(function=function):
            return _KNOWN_POINTS.get((function, values[0])) if len(values) == 1 else None
    product = math.prod(values, start=Fraction(1))
    return product if abs(product) < 2**64 and product.denominator < 2**64 else None  # squaring doubles digits
