"""The rules that take such a sum out of a formula, and the walk that applies them."""

from functools import cache

from identity_search.algebra.generating.choices import CHOICES
from identity_search.algebra.generating.linearity import LINEARITY
from identity_search.algebra.generating.moments import MOMENTS
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.scalars import multiply
from identity_search.ir.rewrite import Trace, apply_first

RULES: tuple[FormulaRule, ...] = (
    *LINEARITY,
    *MOMENTS,
    *CHOICES,
)


def sum_out(root: Node, scope: IndexScope, trace: Trace, is_deep: bool = False) -> Node:
    """From the outside in. Unless `is_deep`, it looks through sums and products only, and not into a function."""

    @cache
    def change(node: Node) -> Node:
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        if (after := apply_first(RULES, node, scope, trace)) is not None:
            return change(after)
        if not (is_deep or node.is_arithmetic or not node.has_input):
            return node
        children = tuple(map(change, node.children))
        if isinstance(node, e.Mul) and children != node.children:  # so that a count such as 2ⁿ meets its divisor
            return multiply(map(scope.inline_entry, children))
        return e.with_children(node, children)

    return change(root)
