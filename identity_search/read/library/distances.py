"""Distances between the rows of matrices, as SciPy and PyTorch have them."""

from collections.abc import Sequence

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import variables_of
from identity_search.read.library import matrices, reductions, shapes
from identity_search.read.values import arrays, indexing
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, axes_of, elementwise
from identity_search.read.values.items import Item


def between_points(x: Numeric, other: Numeric) -> Numeric:
    return reductions.vector_norm(arrays.subtract(x, other))


def in_norm(x: Numeric, other: Numeric, p: Node = scalars.number(2)) -> Numeric:
    gaps = arrays.subtract(shapes.expand_dims(x, -2), shapes.expand_dims(other, -3))
    return reductions.vector_norm(gaps, p, [-1])


def by_name(x: Numeric, other: Numeric, metric: Item = "euclidean") -> Numeric:
    if metric == "cosine":
        lengths = matrices.outer(*(reductions.vector_norm(side, None, [1]) for side in (x, other)))
        cosines = arrays.divide(matrices.inner(x, other), lengths)
        return arrays.subtract(scalars.ONE, cosines)
    if metric not in ("euclidean", "sqeuclidean", "cityblock"):
        raise Fault("the metrics that can be read are euclidean, sqeuclidean, cityblock and cosine")
    found = in_norm(x, other, scalars.number(1 if metric == "cityblock" else 2))
    return elementwise(scalars.square, found) if metric == "sqeuclidean" else found


def pairs_in_norm(x: Numeric, p: Node = scalars.number(2)) -> Numeric:
    return _above_diagonal(in_norm(x, x, p))


def pairs_by_name(x: Numeric, metric: Item = "euclidean") -> Numeric:
    return _above_diagonal(by_name(x, x, metric))


def _above_diagonal(matrix: Numeric) -> Numeric:
    return indexing.filter_entries(matrix, arrays.Tensor(axes_of(matrix), lambda at: scalars.less(*at)), 0, 0)


def square_form(x: Numeric) -> Numeric:
    """From the entries above the diagonal to the symmetric matrix, or back."""
    if len(axes_of(x)) == 2:
        return _above_diagonal(x)
    axis = next(iter(axes_of(x)), None)
    bound = variables_of(axis.branches[0]) if isinstance(axis, ax.Selection) and axis.branches else ()
    grid = (ax.of_dimension(getattr(bound[0], "dim", 0) if bound else 0),) * 2
    if not ax.common_axis(axis, axes_of(_above_diagonal(arrays.constant_array(grid)))[0]):
        raise Fault("squareform is read only of a square matrix, or of what pdist returns")

    def at(indices: Sequence[Node]) -> Node:
        pairs = (indices, indices[::-1])
        return scalars.add(
            scalars.where(scalars.less(*pair), arrays.entry(x, [ax.Pick(0, tuple(pair))])) for pair in pairs
        )

    return arrays.new_array(grid, at)
