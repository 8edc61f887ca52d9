"""Solving by LU factors that several steps share, and by substitution."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.substitution import finite_solution
from identity_search.emit.runtime.tensors.arithmetic import promote_factors
from identity_search.emit.runtime.tensors.floats import are_hidden, holds_anywhere
from identity_search.emit.runtime.tensors.linear_algebra import matrix_solve


class Factors(NamedTuple):
    """There are none for a matrix that is singular or not finite, nor for a gradient, which would take longer so."""

    matrix: Tensor
    lu: Any
    pivots: Any


def lu_factors(a: Tensor) -> Factors:
    if needs_gradient(a) or are_hidden(a):
        return Factors(a, None, None)
    lu, pivots, failure = torch.linalg.lu_factor_ex(a)
    return Factors(a, None if holds_anywhere((failure != 0) | ~lu.diagonal().isfinite().all()) else lu, pivots)


def lu_solve(factors: Factors, b: Tensor) -> Tensor:
    if factors.lu is None:
        return matrix_solve(factors.matrix, b)
    lu, b = promote_factors(factors.lu, b)
    solution: Tensor = torch.linalg.lu_solve(lu, factors.pivots, b)
    return solution


def lu_solve_transposed(factors: Factors, b: Tensor) -> Tensor:
    if factors.lu is None:
        return matrix_solve(factors.matrix.mT, b)
    lu, b = promote_factors(factors.lu, b)
    solution: Tensor = torch.linalg.lu_solve(lu, factors.pivots, b.mT, left=False)
    return solution.mT


def lu_inv(factors: Factors) -> Tensor:
    a = factors.matrix
    return lu_solve(factors, torch.eye(len(a), dtype=a.dtype, device=a.device))


def lu_det(factors: Factors) -> Tensor:
    if factors.lu is None:
        return matrix_det(factors.matrix)
    diagonal: Tensor = factors.lu.diagonal()
    return swap_sign(factors) * diagonal.prod()


def lu_log_abs_det(factors: Factors) -> Tensor:
    return lu_slogdet(factors)[1]


def lu_det_sign(factors: Factors) -> Tensor:
    return lu_slogdet(factors)[0]


def lu_slogdet(factors: Factors) -> tuple[Tensor, ...]:
    if factors.lu is None:
        return tuple(torch.linalg.slogdet(factors.matrix))
    diagonal = factors.lu.diagonal()
    return swap_sign(factors) * diagonal.sgn().prod(), diagonal.abs().log().sum()


def swap_sign(factors: Factors) -> Tensor:
    """PyTorch counts the rows from 1."""
    pivots: Tensor = factors.pivots
    return 1 - 2 * ((pivots != torch.arange(1, len(pivots) + 1, device=pivots.device)).sum() % 2)


def triangular_solve(a: Tensor, b: Tensor, is_lower: int, is_unit: int, is_transposed: int) -> Tensor:
    """It reads one triangle of each matrix."""
    a, b = promote_factors(a.mT if is_transposed else a, b)
    x: Tensor = torch.linalg.solve_triangular(a, b, upper=is_lower == is_transposed, unitriangular=bool(is_unit))
    checked: Tensor = finite_solution(x, a.new_ones(1) if is_unit else a.diagonal(0, -2, -1))
    return checked


def matrix_det(a: Tensor) -> Tensor:
    determinant: Tensor = torch.linalg.det(a)
    return determinant


def matrix_log_abs_det(a: Tensor) -> Tensor:
    logarithm: Tensor = torch.linalg.slogdet(a)[1]
    return logarithm


def needs_gradient(x: Tensor) -> bool:
    """Backward or forward."""
    is_dual = not are_hidden(x) and torch.autograd.forward_ad.unpack_dual(x).tangent is not None
    return is_dual or (x.requires_grad and torch.is_grad_enabled())


def without_gradient(x: Tensor) -> Tensor:
    return x.detach()
