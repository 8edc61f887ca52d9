"""From what a caller passes for a sparse input to a `SparseMatrix`, and back."""

from typing import Any

import numpy as np
import scipy.sparse

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.conversion import as_array, as_plain
from identity_search.emit.runtime.arrays.sparse_integers import as_checked
from identity_search.emit.runtime.arrays.sparse_matrices import (
    SparseMatrix,
    from_scipy,
    sparse_of_sorted,
    sparse_to_dense,
    to_scipy,
)


def sparse_input(given: Any, is_binary: bool) -> tuple[SparseMatrix, AnyArray]:
    """The matrix with no duplicate and no stored zero, and as few of its values as show their type."""
    if hasattr(given, "adjacency"):
        given = adjacency_matrix(given, is_binary)
    is_scipy = scipy.sparse.issparse(given)
    x = given if is_scipy else as_array(given)
    if x.ndim != 2:
        raise ValueError(f"a sparse input is a matrix, but got the shape {x.shape}")
    if is_scipy:
        x = scipy.sparse.csr_array(x)
        if not (x.has_canonical_format and x.data.all()):
            x = x.copy()
            x.sum_duplicates()
            x.eliminate_zeros()
        matrix = from_scipy(x)
    else:
        rows, columns = np.nonzero(x != 0)
        matrix = sparse_of_sorted(rows, columns, x[rows, columns], x.shape)._replace(came_dense=True)
    return matrix, matrix.values if matrix.values.dtype == object else matrix.values[:0]


def adjacency_matrix(graph: Any, is_binary: bool) -> Any:
    """Of a networkx graph, in the order of its nodes. An edge counts as its `weight`, unless the input is binary."""
    place = {node: at for at, node in enumerate(graph)}
    edges = [(place[u], place[v], 1 if is_binary else weight) for u, v, weight in graph.edges(data="weight", default=1)]
    if not graph.is_directed():
        edges += [(v, u, weight) for u, v, weight in edges if u != v]
    rows, columns, weights = (np.array(each) for each in zip(*edges)) if edges else np.zeros((3, 0), int)
    matrix = scipy.sparse.csr_array((weights, (rows, columns)), (len(place), len(place)))
    return matrix.sign() if is_binary else matrix


def sparse_cast(matrix: SparseMatrix, sample: AnyArray) -> SparseMatrix:
    """With its values in the type that their sample was converted to."""
    values = sample if matrix.values.dtype == object else matrix.values
    are_integers = sample.dtype == object and values.dtype.kind in "biuO"
    return matrix._replace(values=as_checked(values) if are_integers else values.astype(sample.dtype, copy=False))


def sparse_result(matrix: SparseMatrix, *inputs: SparseMatrix) -> Any:
    """A CSR array, unless every sparse input came as a dense one. SciPy holds no fractions, so they become floats."""
    if all(each.came_dense for each in inputs):
        return sparse_to_dense(matrix)
    values = as_plain(matrix.values) if matrix.values.dtype == object else np.asarray(matrix.values)
    result = to_scipy(matrix, values.astype(float) if values.dtype == object else values).tocsr(copy=True)
    result.eliminate_zeros()
    return result
