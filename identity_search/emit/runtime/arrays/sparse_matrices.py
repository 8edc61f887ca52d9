"""The steps of `ops.sparse`. SciPy does the work on floats, and on integers that cannot overflow."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.primitives import repeat_places, sums_by_row
from identity_search.emit.runtime.arrays.sparse_integers import CheckedIntegers, as_checked, as_unchecked, magnitude_of
from identity_search.emit.runtime.shared.sparse import product_entries


class SparseMatrix(NamedTuple):
    """Compressed rows, or columns. Unlike SciPy's, its values may be any objects and have further axes."""

    starts: AnyArray
    places: AnyArray
    values: AnyArray
    shape: tuple[int, int]
    by_columns: bool = False
    came_dense: bool = False

    @property
    def ndim(self) -> int:
        return 2

    @property
    def rows(self) -> AnyArray:
        """The row of each stored entry."""
        return self.places if self.by_columns else repeat_places(np.diff(self.starts))

    @property
    def columns(self) -> AnyArray:
        return repeat_places(np.diff(self.starts)) if self.by_columns else self.places


def to_scipy(matrix: SparseMatrix, values: AnyArray) -> Any:
    kind = scipy.sparse.csc_array if matrix.by_columns else scipy.sparse.csr_array
    return kind((np.asarray(values), matrix.places, matrix.starts), matrix.shape)


def from_scipy(x: Any) -> SparseMatrix:
    return SparseMatrix(x.indptr, x.indices, x.data, x.shape, x.format == "csc")


def sparse_of_sorted(rows: AnyArray, columns: AnyArray, values: AnyArray, shape: tuple[int, int]) -> SparseMatrix:
    return SparseMatrix(np.searchsorted(rows, np.arange(shape[0] + 1)), columns, values, shape)


def fits_scipy(terms: int, *factors: AnyArray) -> bool:
    """Whether sums of this many products can be left to SciPy."""
    if all(isinstance(x, CheckedIntegers) for x in factors):
        return terms * math.prod(map(magnitude_of, factors)) < 2**63
    return all(x.dtype.kind in "fc" for x in factors)


def sparse_with_values(values: AnyArray, matrix: SparseMatrix) -> SparseMatrix:
    return matrix._replace(values=as_checked(values))


def sparse_transpose(matrix: SparseMatrix) -> SparseMatrix:
    return matrix._replace(shape=(matrix.shape[1], matrix.shape[0]), by_columns=not matrix.by_columns)


def sparse_at_rows(x: AnyArray, matrix: SparseMatrix) -> AnyArray:
    x = as_checked(x) if x.dtype == object else x
    return x.take(matrix.places, axis=0) if matrix.by_columns else x.repeat(np.diff(matrix.starts), axis=0)


def sparse_row_products(u: AnyArray, v: AnyArray, matrix: SparseMatrix) -> AnyArray:
    """`u @ v.T` at the stored entries, a few thousand at a time, so that the rows that they read stay in the cache."""
    rows, columns = matrix.rows, matrix.columns
    u, v = as_checked(u), as_checked(v)
    is_native = fits_scipy(u.shape[1], u, v)
    u, v = (np.ascontiguousarray(x if is_native else as_unchecked(x)) for x in (u, v))
    products = np.empty(len(rows), np.result_type(u, v))
    count = 1 + 2**15 // max(u.shape[1], 1)
    for part in (slice(start, start + count) for start in range(0, len(rows), count)):
        np.einsum("ek,ek->e", u.take(rows[part], axis=0), v.take(columns[part], axis=0), out=products[part])
    return as_checked(products)


def sparse_lookup(source: SparseMatrix, matrix: SparseMatrix) -> AnyArray:
    """The entries of the source at those that the matrix stores."""
    if source.values.dtype == object:
        numbered = source._replace(values=np.arange(1, len(source.places) + 1))
        return np.append(np.zeros(1, object), source.values)[np.asarray(sparse_lookup(numbered, matrix))]
    if not len(matrix.places):
        return source.values[:0]
    # A product keeps just these entries, in one pass over a source whose rows need not be sorted.
    ones = matrix._replace(values=np.ones(len(matrix.places), source.values.dtype))
    kept = to_scipy(source, source.values).multiply(to_lean_scipy(ones))
    kept.sum_duplicates()
    return as_checked(kept[matrix.rows, matrix.columns])


def sparse_selection(places: AnyArray, length: int, one: Any) -> SparseMatrix:
    ones = as_checked(np.ones(len(places), getattr(one, "dtype", int)))
    return SparseMatrix(np.arange(len(places) + 1), places, ones, (len(places), int(length)))


def sparse_union(first: SparseMatrix, second: SparseMatrix) -> SparseMatrix:
    left, right = (to_scipy(each, np.ones(len(each.places), bool)) for each in (first, second))
    return from_scipy(left + right)


def sparse_product(first: SparseMatrix, second: SparseMatrix) -> SparseMatrix:
    if not fits_scipy(second.shape[0], first.values, second.values):
        first, second = (each._replace(values=as_unchecked(each.values)) for each in (first, second))
        return sparse_of_sorted(*product_entries(first, second))
    product = from_scipy(to_lean_scipy(first) @ to_lean_scipy(second))
    return sparse_with_values(product.values, product)


def to_lean_scipy(matrix: SparseMatrix) -> Any:
    """Without the zeros that a mask has left, and with short indices, which a product then has too if it can."""
    x = to_scipy(matrix, matrix.values)
    if not x.data.all():
        x = x.copy()
        x.eliminate_zeros()
    if max(x.nnz, *x.shape) < 2**31:
        x.indices, x.indptr = x.indices.astype(np.int32, copy=False), x.indptr.astype(np.int32, copy=False)
    return x


def sparse_times_dense(matrix: SparseMatrix, x: AnyArray) -> AnyArray:
    columns = as_checked(x.reshape(len(x), math.prod(x.shape[1:])))
    if fits_scipy(len(x), matrix.values, columns):
        product = as_unchecked(as_checked(to_scipy(matrix, matrix.values) @ np.asarray(columns)))
    else:
        terms = as_unchecked(matrix.values)[:, None] * as_unchecked(sparse_at_rows(columns, sparse_transpose(matrix)))
        product = sparse_row_sums(matrix._replace(values=terms))
    return product.reshape(matrix.shape[0], *x.shape[1:])


def sparse_row_sums(matrix: SparseMatrix) -> AnyArray:
    values, shape = matrix.values, (matrix.shape[0], *matrix.values.shape[1:])
    if not fits_scipy(matrix.shape[1], values):
        return sums_by_row(as_unchecked(values).astype(object, copy=False), matrix.rows, shape[0])
    if values.ndim == 1:
        return as_unchecked(as_checked(to_scipy(matrix, values) @ np.ones(matrix.shape[1], values.dtype)))
    one = np.ones((), values.dtype)
    return sparse_times_dense(sparse_transpose(sparse_selection(matrix.rows, shape[0], one)), values)


def sparse_row_extremes(matrix: SparseMatrix, larger: Any) -> AnyArray:
    """A row that is not full has a zero among its entries."""
    rows, values = matrix.rows, as_unchecked(matrix.values)
    extremes = np.zeros(matrix.shape[0], values.dtype)
    is_in_full_row = (np.bincount(rows, minlength=len(extremes)) == matrix.shape[1])[rows]
    extremes[rows[is_in_full_row]] = values[is_in_full_row]
    larger.at(extremes, rows, values)
    return extremes


def sparse_row_max(matrix: SparseMatrix) -> AnyArray:
    return sparse_row_extremes(matrix, np.maximum)


def sparse_row_min(matrix: SparseMatrix) -> AnyArray:
    return sparse_row_extremes(matrix, np.minimum)


def sparse_to_dense(matrix: SparseMatrix) -> AnyArray:
    values = as_unchecked(matrix.values)
    x = np.zeros(matrix.shape + values.shape[1:], values.dtype)
    x[matrix.rows, matrix.columns] = values
    return x
