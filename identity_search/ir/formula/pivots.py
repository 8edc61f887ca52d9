"""The inverses that a rule brings in. That each has a value is a side condition, which the formula does not have."""

from typing import TypeGuard

from identity_search.ir.formula import expression as e


class Pivot(e.MatrixCall):
    """An entry of an inverse, or a determinant."""


class ScalarPivot(e.Inverse):
    """The inverse of a single number, such as 1 + vᵀ·A⁻¹·u."""


def is_pivot(node: e.Node) -> bool:
    """Whether it is the inverse of a matrix or of a number, by a rule."""
    return isinstance(node, ScalarPivot) or (isinstance(node, Pivot) and node.function == "inv")


def is_whole_inverse(node: e.Node) -> TypeGuard[e.MatrixCall]:
    """Whether it is the entry of an inverse at two indices of its own, which run over its axes."""
    if not (isinstance(node, e.MatrixCall) and node.function == "inv"):
        return False
    [matrix] = node.operands
    own = {each for each in node.indices if isinstance(each, e.Index) and each.dim == matrix.shape[0]}
    return len(own - matrix.free) == 2
