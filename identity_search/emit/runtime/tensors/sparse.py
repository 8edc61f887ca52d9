"""The steps of `ops.sparse`, on lists of coordinates. Every one is differentiable in the values."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.sparse import product_entries
from identity_search.emit.runtime.tensors.arithmetic import promote_factors
from identity_search.emit.runtime.tensors.conversion import as_tensor, is_seen
from identity_search.emit.runtime.tensors.primitives import counts_by_row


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


def sparse_input(given: Any) -> tuple[SparseTensor, Any]:
    """The matrix with no duplicate and no stored zero, and its values. It may be a tensor of any layout, or SciPy's.

    The values are a tensor only if it is one, so that they follow the other inputs to their device.
    """
    is_tensor = torch.is_tensor(given)
    if hasattr(given, "tocoo"):
        given = given.tocoo()
        places = torch.stack([torch.tensor(given.row), torch.tensor(given.col)])
        given = torch.sparse_coo_tensor(places, torch.tensor(given.data), given.shape, check_invariants=False)
    x = as_tensor(given, None)
    if x.ndim != 2:
        raise ValueError(f"a sparse input is a matrix, but got the shape {tuple(x.shape)}")
    came_dense = x.layout == torch.strided
    if came_dense and (x.requires_grad or not is_seen(x == 0)):  # zeros have derivatives too, and may be hidden
        matrix = from_rows(torch.arange(len(x), device=x.device), x, len(x))
    else:
        matrix = from_coordinates(x.to_sparse_coo() if x.sparse_dim() else x.to_dense().to_sparse())
        if not (kept := matrix.values != 0).all():
            matrix = SparseTensor(matrix.rows[kept], matrix.columns[kept], matrix.values[kept], matrix.shape)
    return matrix._replace(came_dense=came_dense), matrix.values if is_tensor else matrix.values.numpy()


def sparse_cast(matrix: SparseTensor, values: Tensor) -> SparseTensor:
    return matrix._replace(rows=matrix.rows.to(values.device), columns=matrix.columns.to(values.device), values=values)


def from_coordinates(x: Tensor) -> SparseTensor:
    x = x.coalesce()
    if x.dense_dim():  # a hybrid tensor stores whole rows
        return from_rows(x.indices()[0], x.values(), len(x))
    return SparseTensor(x.indices()[0], x.indices()[1], x.values(), (x.shape[0], x.shape[1]))


def from_rows(rows: Tensor, entries: Tensor, height: int) -> SparseTensor:
    places = torch.meshgrid(rows, torch.arange(entries.shape[1], device=rows.device), indexing="ij")
    return SparseTensor(places[0].flatten(), places[1].flatten(), entries.flatten(), (height, entries.shape[1]))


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
    # PyTorch's derivative in the values goes through a dense matrix, and its compiler takes no sparse tensor.
    if x.ndim == 2 and not (values.requires_grad or torch.compiler.is_compiling()):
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
    return torch.where(counts_by_row(matrix.rows, len(zeros)) == matrix.shape[1], largest, largest.clamp(min=0))


def sparse_row_min(matrix: SparseTensor) -> Tensor:
    return -sparse_row_max(matrix._replace(values=-matrix.values))


def sparse_to_dense(matrix: SparseTensor) -> Tensor:
    zeros = matrix.values.new_zeros(matrix.shape + matrix.values.shape[1:])
    return zeros.index_put((matrix.rows, matrix.columns), matrix.values)
