"""The steps of `ops.sparse`, on lists of coordinates. Every one is differentiable in the values."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.sparse import product_entries
from identity_search.emit.runtime.tensors.arithmetic import promote_factors
from identity_search.emit.runtime.tensors.conversion import as_tensor


class SparseTensor(NamedTuple):
    """No place occurs twice. The values may have further axes."""

    rows: Tensor
    columns: Tensor
    values: Tensor
    shape: tuple[int, int]
    came_dense: bool = False

    @property
    def ndim(self) -> int:
        return 2


def sparse_input(given: Any) -> tuple[SparseTensor, Tensor]:
    """The matrix with no duplicate and no stored zero, and its values. It may be a tensor of any layout, or SciPy's."""
    if hasattr(given, "tocoo"):
        given = given.tocoo()
        places = torch.stack([torch.tensor(given.row), torch.tensor(given.col)])
        given = torch.sparse_coo_tensor(places, torch.tensor(given.data), given.shape, check_invariants=False)
    x = as_tensor(given, None)
    if x.ndim != 2:
        raise ValueError(f"a sparse input is a matrix, but got the shape {tuple(x.shape)}")
    came_dense = x.layout == torch.strided
    matrix = from_coordinates(x.to_sparse() if came_dense else x.to_sparse_coo())
    kept = matrix.values != 0
    if came_dense and x.requires_grad:  # its zeros have derivatives too
        rows, columns = torch.ones_like(x, dtype=torch.bool).nonzero().T
        matrix = SparseTensor(rows, columns, x.flatten(), matrix.shape)
    elif not kept.all():
        matrix = SparseTensor(matrix.rows[kept], matrix.columns[kept], matrix.values[kept], matrix.shape)
    return matrix._replace(came_dense=came_dense), matrix.values


def sparse_cast(matrix: SparseTensor, values: Tensor) -> SparseTensor:
    return matrix._replace(rows=matrix.rows.to(values.device), columns=matrix.columns.to(values.device), values=values)


def from_coordinates(x: Tensor) -> SparseTensor:
    x = x.coalesce()
    return SparseTensor(x.indices()[0], x.indices()[1], x.values(), (x.shape[0], x.shape[1]))


def to_coordinates(matrix: SparseTensor, values: Tensor) -> Tensor:
    places = torch.stack([matrix.rows, matrix.columns])
    return torch.sparse_coo_tensor(places, values, matrix.shape + values.shape[1:], check_invariants=False)


def sparse_result(matrix: SparseTensor, *inputs: SparseTensor) -> Tensor:
    """A COO tensor, unless every sparse input came as a dense one."""
    if all(each.came_dense for each in inputs):
        return sparse_to_dense(matrix)
    return to_coordinates(matrix, matrix.values).coalesce()


def sparse_with_values(values: Tensor, matrix: SparseTensor) -> SparseTensor:
    return matrix._replace(values=values)


def sparse_transpose(matrix: SparseTensor) -> SparseTensor:
    return SparseTensor(matrix.columns, matrix.rows, matrix.values, (matrix.shape[1], matrix.shape[0]))


def sparse_cells(matrix: SparseTensor) -> Tensor:
    """The place of each stored entry, as one number."""
    return matrix.rows * matrix.shape[1] + matrix.columns


def sparse_at_rows(x: Tensor, matrix: SparseTensor) -> Tensor:
    return x.index_select(0, matrix.rows)


def sparse_row_products(u: Tensor, v: Tensor, matrix: SparseTensor) -> Tensor:
    """`u @ v.T` at the stored entries, in parts, so that the rows that they read stay in the cache."""
    count = 1 + 2**18 // max(u.shape[1], 1) if not (u.requires_grad or v.requires_grad) else 1 + len(matrix.rows)
    parts = zip(matrix.rows.split(count), matrix.columns.split(count))
    return torch.cat([(u.index_select(0, rows) * v.index_select(0, columns)).sum(1) for rows, columns in parts])


def sparse_lookup(source: SparseTensor, matrix: SparseTensor) -> Tensor:
    """The entries of the source at those that the matrix stores."""
    if not len(source.rows):
        return source.values.new_zeros(len(matrix.rows))
    (cells, order), wanted = sparse_cells(source).sort(), sparse_cells(matrix)
    found = torch.searchsorted(cells, wanted).clamp(max=len(cells) - 1)
    return torch.where(cells[found] == wanted, source.values[order[found]], 0)


def sparse_selection(places: Tensor, length: Tensor, one: Tensor) -> SparseTensor:
    rows = torch.arange(len(places), device=one.device)
    return SparseTensor(rows, places, one.repeat(len(places)), (len(places), int(length)))


def sparse_union(first: SparseTensor, second: SparseTensor) -> SparseTensor:
    cells = torch.cat([sparse_cells(first), sparse_cells(second)]).unique()
    return SparseTensor(cells // first.shape[1], cells % first.shape[1], torch.ones_like(cells), first.shape)


def sparse_product(first: SparseTensor, second: SparseTensor) -> SparseTensor:
    return SparseTensor(*product_entries(first, second))


def sparse_times_dense(matrix: SparseTensor, x: Tensor) -> Tensor:
    values, x = promote_factors(matrix.values, x)
    if x.ndim == 2 and not values.requires_grad:  # PyTorch's derivative in the values goes through a dense matrix
        product: Tensor = torch.sparse.mm(to_coordinates(matrix, values), x)
        return product
    terms = values.reshape(len(values), *[1] * (x.ndim - 1)) * x.index_select(0, matrix.columns)
    return sparse_row_sums(matrix._replace(values=terms))


def sparse_row_sums(matrix: SparseTensor) -> Tensor:
    return matrix.values.new_zeros(matrix.shape[:1] + matrix.values.shape[1:]).index_add(0, matrix.rows, matrix.values)


def sparse_row_max(matrix: SparseTensor) -> Tensor:
    """A row that is not full has a zero among its entries."""
    zeros = matrix.values.new_zeros(matrix.shape[0])
    largest = zeros.scatter_reduce(0, matrix.rows, matrix.values, "amax", include_self=False)
    return torch.where(matrix.rows.bincount(minlength=len(zeros)) == matrix.shape[1], largest, largest.clamp(min=0))


def sparse_row_min(matrix: SparseTensor) -> Tensor:
    return -sparse_row_max(matrix._replace(values=-matrix.values))


def sparse_to_dense(matrix: SparseTensor) -> Tensor:
    zeros = matrix.values.new_zeros(matrix.shape + matrix.values.shape[1:])
    return zeros.index_put((matrix.rows, matrix.columns), matrix.values)
