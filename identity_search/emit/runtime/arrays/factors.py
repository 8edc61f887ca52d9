"""Solving by LU factors that several steps share, and by substitution. Floats are double, as in `numpy.linalg`."""

from typing import Any, NamedTuple

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import divisor
from identity_search.emit.runtime.arrays.conversion import as_double
from identity_search.emit.runtime.arrays.linear_algebra import (
    matrix_det,
    matrix_det_sign,
    matrix_inv,
    matrix_log_abs_det,
    matrix_solve,
)
from identity_search.emit.runtime.shared.substitution import finite_solution


class Factors(NamedTuple):
    """There are none for exact numbers, nor for a matrix that is singular or not finite. NumPy takes those."""

    matrix: AnyArray
    lu: Any
    pivots: Any


def lu_factors(a: AnyArray) -> Factors:
    if a.dtype == object or not a.size:
        return Factors(a, None, None)
    from scipy.linalg import get_lapack_funcs

    wide = as_double(a)
    lu, pivots, failure = get_lapack_funcs("getrf", [wide])(wide)
    return Factors(a, lu if not failure and np.isfinite(lu.diagonal()).all() else None, pivots)


def lu_solve(factors: Factors, b: AnyArray) -> AnyArray:
    return matrix_solve(factors.matrix, b) if factors.lu is None else by_factors(factors, b, 0)


def lu_solve_transposed(factors: Factors, b: AnyArray) -> AnyArray:
    """The factors of the transpose might miss a pivot of 0 that those of the matrix have."""
    return matrix_inv(factors.matrix).T @ b if factors.lu is None else by_factors(factors, b, 1)


def by_factors(factors: Factors, b: AnyArray, transposed: int) -> AnyArray:
    import scipy.linalg

    solution = scipy.linalg.lu_solve(factors[1:], b, transposed, check_finite=False) if b.size else b
    return solution.astype(np.result_type(factors.matrix, b), copy=False)


def lu_inv(factors: Factors) -> AnyArray:
    return lu_solve(factors, np.eye(len(factors.matrix), dtype=factors.matrix.dtype))


def lu_det(factors: Factors) -> AnyArray:
    if factors.lu is None:
        return matrix_det(factors.matrix)
    sign, logarithm = lu_slogdet(factors._replace(matrix=factors.lu))
    return (sign * np.exp(logarithm)).astype(factors.matrix.dtype)


def lu_log_abs_det(factors: Factors) -> AnyArray:
    return matrix_log_abs_det(factors.matrix) if factors.lu is None else lu_slogdet(factors)[1]


def lu_det_sign(factors: Factors) -> AnyArray:
    return matrix_det_sign(factors.matrix) if factors.lu is None else lu_slogdet(factors)[0]


def lu_slogdet(factors: Factors) -> tuple[AnyArray, AnyArray]:
    a, lu, pivots = factors
    if lu is None:
        return np.linalg.slogdet(a)
    sizes, swaps = abs(lu.diagonal()), np.count_nonzero(pivots != np.arange(len(a)))
    return ((-1) ** swaps * (lu.diagonal() / sizes).prod()).astype(a.dtype), np.log(sizes).sum().astype(a.real.dtype)


def triangular_solve(a: AnyArray, b: AnyArray, is_lower: int, is_unit: int, is_transposed: int) -> AnyArray:
    """It reads one triangle of each matrix."""
    if a.ndim > 2:
        solutions = [triangular_solve(*pair, is_lower, is_unit, is_transposed) for pair in zip(a, b)]
        return np.array(solutions, np.result_type(a, b)).reshape(b.shape)
    diagonal = np.ones(len(a), a.dtype) if is_unit else a.diagonal()
    if (diagonal == 0).any():
        raise np.linalg.LinAlgError("Singular matrix")
    if is_transposed:
        a, is_lower = a.T, not is_lower
    if a.dtype == object or not b.size:
        x = np.zeros(b.shape, b.dtype)
        for row in range(len(a)) if is_lower else reversed(range(len(a))):
            known = slice(row) if is_lower else slice(row + 1, None)
            x[row] = (b[row] - a[row, known] @ x[known]) / divisor(diagonal[row])
        return x
    from scipy.linalg import solve_triangular

    x = solve_triangular(as_double(a), b, lower=is_lower, unit_diagonal=is_unit, check_finite=False)
    return finite_solution(x.astype(np.result_type(a, b), copy=False), diagonal)


def needs_gradient(x: AnyArray) -> bool:
    return False


def without_gradient(x: AnyArray) -> AnyArray:
    return x
