"""Linear algebra on the last two axes: LAPACK for floats, and Gauss-Jordan elimination for exact numbers."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import is_float


def reduce_rows(matrix: AnyArray, columns: int) -> tuple[AnyArray, list[int], Any]:
    """The reduced echelon form in the first `columns` columns, its pivot columns, and their determinant."""
    rows = np.array(matrix) * Fraction(1)
    pivots: list[int] = []
    determinant = 1
    for column in range(columns):
        top = len(pivots)
        found = next((row for row in range(top, len(rows)) if rows[row, column] != 0), None)
        if found is None:
            continue
        rows[[top, found]] = rows[[found, top]]
        determinant = determinant * rows[top, column] * (1 if found == top else -1)
        unit = rows[top] / rows[top, column]
        rows = rows - rows[:, column, None] * unit
        rows[top] = unit
        pivots.append(column)
    return rows, pivots, determinant


def matrix_solve(a: AnyArray, b: AnyArray) -> AnyArray:
    if a.dtype != object:
        return np.linalg.solve(a, b)
    batch, size = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-1]
    both = np.concatenate([np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)], axis=-1)
    for at in np.ndindex(batch):
        both[at], pivots, _ = reduce_rows(both[at], size)
        if len(pivots) < size:
            raise np.linalg.LinAlgError("Singular matrix")
    return both[..., size:]


def matrix_inv(a: AnyArray) -> AnyArray:
    return np.linalg.inv(a) if a.dtype != object else matrix_solve(a, np.eye(a.shape[-1], dtype=object))


def matrix_det(a: AnyArray) -> AnyArray:
    if a.dtype != object:
        return np.linalg.det(a)
    result = np.empty(a.shape[:-2], object)
    for at in np.ndindex(result.shape):
        _, pivots, determinant = reduce_rows(a[at], a.shape[-1])
        result[at] = determinant if len(pivots) == a.shape[-1] else 0
    return result[()]


def matrix_log_abs_det(a: AnyArray) -> AnyArray:
    return np.linalg.slogdet(a)[1] if a.dtype != object else np.log(abs(matrix_det(a)))


def matrix_det_sign(a: AnyArray) -> AnyArray:
    return unless_nan(np.linalg.slogdet(a)[0], a) if a.dtype != object else np.sign(matrix_det(a))


def unless_nan(value: AnyArray, a: AnyArray) -> AnyArray:
    """Of a determinant. Beside a nan, LAPACK may take a 0 for its pivot, as in the identity that pads a minor."""
    return np.where(np.isnan(a).any((-2, -1)), np.nan, value)[()] if is_float(a) else value


def det_of_minors(a: AnyArray) -> AnyArray:
    return unless_nan(matrix_det(a), a)


def log_abs_det_of_minors(a: AnyArray) -> AnyArray:
    return unless_nan(matrix_log_abs_det(a), a)


def fine_pinv(a: AnyArray) -> AnyArray:
    """NumPy's own cut-off is 1e-15, but the rounding in a long matrix of deficient rank reaches 1.5e-15."""
    return matrix_pinv(a, 3e-15)


def matrix_pinv(a: AnyArray, most: float = 1) -> AnyArray:
    """For exact numbers, from a factorisation into independent columns and independent rows."""
    if a.dtype != object:
        size = np.maximum(a.any(-1).sum(-1), a.shape[-1])  # rows of zeros may only pad a shorter window
        cutoff = np.clip(size * np.finfo(float).eps, 1e-15, most)  # as in lstsq: what is less is rounding
        inverse = np.linalg.pinv(a, cutoff) if a.shape[-2] >= a.shape[-1] else wide_pinv(a, cutoff)
        return inverse * a.mT.any(-1, keepdims=True)  # a column of zeros gets the coefficient 0, and no noise
    result = np.zeros(a.mT.shape, object)
    for at in np.ndindex(a.shape[:-2]):
        rows, pivots, _ = reduce_rows(a[at], a.shape[-1])
        if pivots:
            left, right = a[at][:, pivots].conj().T, rows[: len(pivots)].conj().T
            result[at] = right @ matrix_solve(left @ a[at] @ right, left)
    return result


def wide_pinv(a: AnyArray, cutoff: AnyArray) -> AnyArray:
    """In a basis of the rows, which a tiny row then does not tilt. Rows of zeros come last, and add nothing to it."""
    wide = a.astype(np.promote_types(a.dtype, float))  # in which `lstsq` finds the rank
    rows = np.take_along_axis(wide, np.argsort(~a.any(-1), stable=True)[..., None], -2)
    basis = np.linalg.qr(rows.mT.conj())[0] * np.expand_dims(rows.any(-1), -2)
    return np.asarray(basis @ np.linalg.pinv(wide @ basis, cutoff), np.promote_types(a.dtype, np.float32))


def inv_or_nan(a: AnyArray) -> AnyArray:
    return where_regular(matrix_inv, a)


def solve_or_nan(a: AnyArray, b: AnyArray) -> AnyArray:
    return where_regular(matrix_solve, a, b)


def where_regular(routine: Callable[..., AnyArray], a: AnyArray, *others: AnyArray) -> AnyArray:
    """With nan for each singular matrix. `slogdet` finds the same pivots of 0 as the routine does."""
    try:
        return routine(a, *others)
    except np.linalg.LinAlgError:
        signs = np.linalg.slogdet(a)[0] if a.dtype != object else matrix_det(a)
        is_singular = np.asarray((signs == 0) | (signs != signs))[..., None, None]
        return np.where(
            is_singular, np.nan, routine(np.where(is_singular, np.eye(a.shape[-1], dtype=a.dtype), a), *others)
        )


def rank_roundoff(one: Any) -> float:
    """`lstsq` computes in double precision, whatever it is given."""
    return float(np.finfo(float).eps)


def largest_norm(x: AnyArray, count: int, one: Any) -> Any:
    """Along the first `count` axes. The least that it gives is the root of the least square that floats hold."""
    if not is_float(x):
        return np.float64(0)
    x, axes = abs(x) if x.dtype.kind == "c" else x, "abcdefghijklmnop"[: x.ndim]
    return np.sqrt(np.einsum(f"{axes},{axes}->{axes[count:]}", x, x).max(initial=np.finfo(x.dtype).tiny))
