"""Vectors and matrices as nodes of a formula, and what the rules make of them."""

from collections.abc import Callable

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.pivots import Pivot
from identity_search.ir.formula.scalars import multiply
from identity_search.ir.signature import Shape


def array(shape: Shape, entry: Callable[..., Node]) -> e.Array:
    axes = tuple(map(Index, shape))
    return e.Array(axes, entry(*axes))


def at(source: e.Array, *indices: Node) -> Node:
    return e.Entry(source, indices) if source.axes else source.body


def total(dim: int, term: Callable[[Index], Node]) -> Node:
    index = Index(dim)
    return e.sum_over(e.Tuples((index,)), term(index))


def product(left: e.Array, right: e.Array) -> e.Array:
    """As `@`, for vectors and matrices."""
    count = len(left.axes) - 1

    def entry(*indices: Node) -> Node:
        rows, columns = indices[:count], indices[count:]
        return total(right.shape[0], lambda k: multiply((at(left, *rows, k), at(right, k, *columns))))

    return array(left.shape[:-1] + right.shape[1:], entry)


def transpose(matrix: e.Array) -> e.Array:
    return array(matrix.shape[::-1], lambda i, j: at(matrix, j, i))


def inverse(matrix: e.Array) -> e.Array:
    return array(matrix.shape, lambda *indices: Pivot("inv", (matrix,), indices))


def determinant(matrix: e.Array) -> Node:
    return Pivot("det", (matrix,), ())
