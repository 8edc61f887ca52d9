"""Linear algebra on the last two axes."""

import math

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.arithmetic import promote_factors
from identity_search.emit.runtime.tensors.conversion import is_float


def matrix_solve(a: Tensor, b: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve(*promote_factors(a, b))
    return solution


def inv_or_nan(a: Tensor) -> Tensor:
    inverse, failures = torch.linalg.inv_ex(a)
    return torch.where(failures[..., None, None] != 0, math.nan, inverse)


def solve_or_nan(a: Tensor, b: Tensor) -> Tensor:
    solution, failures = torch.linalg.solve_ex(*promote_factors(a, b))
    return torch.where(failures[..., None, None] != 0, math.nan, solution)


def rank_roundoff(one: Tensor) -> float:
    return torch.finfo(one.dtype).eps


def largest_norm(x: Tensor, count: int, one: Tensor) -> Tensor:
    """Along the first `count` axes. The least that it gives is the root of the least square that floats hold."""
    if not is_float(x) or not x.numel():
        return 0 * one
    norms: Tensor = torch.linalg.vector_norm(x.detach(), dim=tuple(range(count)))
    return norms.amax().clamp(min=torch.finfo(x.dtype).tiny ** 0.5).to(one.dtype)
