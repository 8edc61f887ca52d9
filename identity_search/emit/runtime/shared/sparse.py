"""The sparse steps that need only the `rows`, `columns` and `values` of a matrix, however it is stored."""

from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import scalar_array
from identity_search.emit.runtime.arrays.primitives import repeat_places, sums_by_row


def sparse_values(matrix: Any) -> Array:
    return matrix.values


def sparse_at_entries(x: Array, matrix: Any) -> Array:
    return scalar_array(x)[matrix.rows, matrix.columns]


def product_entries(first: Any, second: Any) -> tuple[Array, Array, Array, tuple[int, int]]:
    """The rows, columns, values and shape of a product. Each entry (i, j) of the first meets row j of the second."""
    inner, order, width = first.columns.ravel(), xp.argsort(second.rows, stable=True), second.shape[1]
    rows = second.rows[order]
    low, high = [xp.searchsorted(rows, inner, side=side) for side in ("left", "right")]
    left = repeat_places(high - low)
    right = order[xp.arange(len(left), device=left.device) + (high - (high - low).cumsum(0))[left]]
    cells = xp.asarray(first.rows[left], dtype=xp.int64) * width + second.columns[right]
    cells, cell_of = xp.unique(cells, return_inverse=True)
    values = sums_by_row(first.values[left] * second.values[right], cell_of, len(cells))
    return cells // max(width, 1), cells % max(width, 1), values, (first.shape[0], width)
