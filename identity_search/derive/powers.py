"""The step for a power of a matrix. One that was typed as a product stays in factors, which may be thin."""

from collections.abc import Callable

from identity_search.algebra.atoms import IndexAxis
from identity_search.algebra.scope import IndexScope
from identity_search.ir.cost import amount
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.powers import Exponent, Powered
from identity_search.ir.formula.scalars import multiply
from identity_search.ir.length import Length
from identity_search.ir.links import nodes_of
from identity_search.ir.signature import Sizes
from identity_search.ops.powers import MatrixPower
from identity_search.plan.factors import Factor, all_nodes, apply_operation

DEEPEST_SPLIT = 4
"""Products of products share their parts, so each level may double the factors."""


def power_step(
    call: Powered, solve: Callable[[e.Array], Factor], scope: IndexScope, sizes: Sizes
) -> tuple[Factor, tuple[Node, ...]] | None:
    """The step, and where to read its last axes. None unless its exponent runs along one axis at most.

    `solve` gives an operand, with the axes of its batch first.
    """
    (matrix, no_terms, start), (count, row) = call.operands, call.indices
    exponent = Exponent.of(count)
    if not exponent or len(count.free) > (exponent.divisor == 1) or count.free & (matrix.free | start.free):
        return None
    top = scope.on_nodes(exponent.top)
    if scope.extreme(exponent.top, 1) + exponent.divisor - 1 != Length.of(no_terms.shape[0]):
        return None
    column = _unit_column(start, scope)
    form, reads = (
        ("times", (row,)) if not column else ("diagonal", (row,)) if column is row else ("whole", (row, column))
    )
    arrays = _split_product(matrix, scope, DEEPEST_SPLIT)
    sides = [scope.new_node(dim) for dim in (*(each.shape[0] for each in arrays), start.shape[0])]
    operands = []
    for at, array in enumerate(arrays if column else [*arrays, start]):
        value = solve(array)
        operands.append(Factor(value.tree, (*value.nodes[: -len(array.axes)], *sides[at : at + 2])))
    batch = [node for node in all_nodes(operands) if node not in sides]
    thinnest = min(range(len(arrays)), key=lambda at: (amount(arrays[at].shape[:1], sizes), -arrays[at].shape[0]))
    step = apply_operation(
        MatrixPower,
        operands,
        (*nodes_of(top), *batch, *(sides[0], sides[-1])[: len(reads)]),
        scope.dims,
        form=form,
        first=top.offset,
        slope=sum(top.terms.values()),
        divisor=exponent.divisor,
        is_exact=exponent.is_exact,
        thinnest=thinnest,
    )
    return step, reads


def _unit_column(start: e.Array, scope: IndexScope) -> Index | None:
    """The index, if it picks the start out of all columns of the identity."""
    match start.body:
        case e.Equal(left, Index() as column) if left is start.axes[0] and column is not left:
            return column if scope[column] == IndexAxis(column, start.shape[0]) else None
    return None


def _split_product(matrix: e.Array, scope: IndexScope, depth: int) -> list[e.Array]:
    """Matrices whose product it is. What scales its rows or its columns goes to the first or the last."""
    row, column = matrix.axes
    parts = _factors(matrix.body, scope)
    match [each for each in parts if {row, column} <= each.free]:
        case [e.Reduction(binder=e.Tuples((inner,))) as total] if e.is_sum(total) and depth:
            terms = total.body.factors if isinstance(total.body, e.Mul) else (total.body,)
            parts = [*(each for each in parts if each is not total), *terms]
            left = e.Array((row, inner), multiply(each for each in parts if column not in each.free))
            right = e.Array((inner, column), multiply(each for each in parts if column in each.free))
            if row not in right.free:
                return [*_split_product(left, scope, depth - 1), *_split_product(right, scope, depth - 1)]
    return [matrix]


def _factors(node: Node, scope: IndexScope) -> list[Node]:
    """With the arrays opened that hold a product or a sum of products."""
    inner = scope.inline_entry(node) if len(node.free) > 1 else node
    if isinstance(inner, e.Mul):
        return [part for each in inner.factors for part in _factors(each, scope)]
    return [inner if e.is_sum(inner) else node]
