"""The rules that take such a sum out of a formula, and the walk that applies them."""

from collections.abc import Callable
from functools import cache

from identity_search.algebra.generating.choices import CHOICES
from identity_search.algebra.generating.enumeration import ENUMERATION, in_best_order, visit_states
from identity_search.algebra.generating.exponentials import EXPONENTIALS, sum_over_count, wave_as_exponentials
from identity_search.algebra.generating.exponents import IN_RANGE, is_exponential_sum, noise_of, shift_outside
from identity_search.algebra.generating.linearity import LINEARITY, is_beyond_ring
from identity_search.algebra.generating.moments import MOMENTS
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.enumeration import Either
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.scalars import multiply
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import Trace, apply_first, rewrite


@rewrite(
    "smaller side",
    "Σ_v Σ_h f(v, h) = Σ_h Σ_v f(v, h)",
    "a rule takes the inner sum out. If it can take either, the outer one is that with fewer states",
)
def smaller_side(node: Node, scope: IndexScope) -> Node | None:
    return in_best_order(node, scope, lambda nest: sum_out(nest, scope, [], is_deep=True))


RULES: tuple[FormulaRule, ...] = (
    *LINEARITY,
    smaller_side,
    *EXPONENTIALS,
    *MOMENTS,
    *CHOICES,
)

SCALES: tuple[FormulaRule, ...] = (sum_over_count, shift_outside)
"""For a node that holds sums of exponentials over noise, before those are taken out."""
KEEP_DIGITS = {*LINEARITY, smaller_side, *SCALES, *EXPONENTIALS, *IN_RANGE, *ENUMERATION} - {wave_as_exponentials}
"""Their rounding errors are no larger beside the terms than those of the sum as typed, so they need no filter."""


def sum_out(root: Node, scope: IndexScope, trace: Trace, is_deep: bool = False) -> Node:
    """From the outside in. Unless `is_deep`, it looks through sums and products only, and not into a function.

    It goes through anything to a sum of exponentials, and takes care on the way back that nothing overflows.
    """
    has_noise = any(map(noise_of, postorder([root])))

    @cache
    def holds_exponential_sum(node: Node) -> bool:
        return has_noise and (is_exponential_sum(node) or any(map(holds_exponential_sum, node.children)))

    @cache
    def change(node: Node) -> Node:
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        may_overflow = holds_exponential_sum(node)
        if (after := apply_first((*SCALES, *RULES) if may_overflow else RULES, node, scope, trace)) is not None:
            return change(after)
        if not (is_deep or may_overflow or node.is_arithmetic or not node.has_input or isinstance(node, Either)):
            return node
        children = tuple(map(change, node.children))
        if isinstance(node, e.Mul) and children != node.children:  # so that a count such as 2ⁿ meets its divisor
            copy = multiply(map(scope.inline_entry, children))
        else:
            copy = e.with_children(node, children)
        if may_overflow and (after := apply_first(IN_RANGE, copy, scope, trace)) is not None:
            return change(after)
        return change(copy) if copy is not node and noise_of(copy) else copy

    return change(root)


def enumerate_sums(
    root: Node, scope: IndexScope, trace: Trace, is_chosen: Callable[[Node], bool] = is_beyond_ring
) -> Node:
    """With each of these sums over finitely many states as one that visits them all."""
    return visit_states(root, scope, trace, is_chosen, lambda body: sum_out(body, scope, trace, is_deep=True))
