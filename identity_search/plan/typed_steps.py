"""The step for one operation that was typed under a jump, and that has to round as it did there."""

from identity_search.ops.rounded import Rounded, exponent_of, is_literal
from identity_search.plan.factors import Factor, all_nodes, apply_operation, entrywise, raise_to, weighted_sum


def typed_step(function: str, left: Factor, right: Factor) -> Factor:
    """The usual step where that rounds alike, since other rules know it, as those for sparse matrices do."""
    nodes, has_literal = all_nodes([left, right]), is_literal(left.tree) or is_literal(right.tree)
    if function in ("add", "subtract") and not has_literal:
        return weighted_sum([(1, left), (1 if function == "add" else -1, right)], nodes)
    if function == "divide" and not has_literal:
        return entrywise("divide", left, right)
    if function == "power" and not is_literal(left.tree):
        return raise_to(left, exponent_of(right.tree))
    return apply_operation(Rounded, [left, right], nodes, function=function)
