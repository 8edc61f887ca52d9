"""The value that an array is known to have everywhere but at the stored entries of some sparse matrix.

It is constant propagation: a sparse input is 0 there, `1 + 2 * X` is 1, `log(1 + 2 * X)` is 0 again, and so is its
product with anything.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from identity_search.ir.tree import Tree
from identity_search.ops.entrywise import function_of
from identity_search.plan.factors import Factor
from identity_search.plan.sparsity import Patterns


class Background(NamedTuple):
    value: Fraction
    pattern: Factor | None = None
    """The sparse matrix, on two nodes of the array. With none, the array is constant."""


def is_sparse(background: Background | None) -> bool:
    return background is not None and background.value == 0 and background.pattern is not None


def of_entries(tree: Tree, operands: Sequence[Background | None], patterns: Patterns) -> Background | None:
    """For an operation on entries, given the backgrounds of its operands. None stands for an unknown one."""
    assert tree.operation
    function = function_of(tree)
    if function == "where":
        return _choice_background(operands, patterns)
    absorbing = operands if tree.rule or function == "and" else operands[:1] if function == "divide" else ()
    if zeros := [each for each in absorbing if each and each.value == 0]:
        return min(zeros, key=lambda each: patterns.depth(each.pattern.tree) if each.pattern else -1)
    known = [each for each in operands if each]
    value = tree.operation.constant_value(tree, [each.value for each in known]) if len(known) == len(operands) else None
    return None if value is None else _common_background(value, known, patterns)


def _choice_background(operands: Sequence[Background | None], patterns: Patterns) -> Background | None:
    condition, holds, fails = operands
    if condition and (branch := holds if condition.value else fails):
        return _common_background(branch.value, [condition, branch], patterns)
    return (
        _common_background(holds.value, [holds, fails], patterns)
        if holds and fails and holds.value == fails.value
        else None
    )


def _common_background(value: Fraction | int, operands: Sequence[Background], patterns: Patterns) -> Background | None:
    """The value, wherever all the operands have their backgrounds."""
    placed = [each.pattern for each in operands if each.pattern]
    if len({frozenset(each.nodes) for each in placed}) > 1:
        return None
    return Background(Fraction(value), reduce(patterns.union, placed) if placed else None)
