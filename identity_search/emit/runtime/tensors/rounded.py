"""Python's arithmetic on floats, where PyTorch's own has no derivative or too few digits."""

from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.conversion import as_tensor, is_float, on_device


def round_beside(number: Any, arrays: list[Any]) -> Any:
    """A single float is rounded like the float32 tensors that it is compared with."""
    if not all(torch.is_tensor(x) and x.dtype == torch.float32 for x in arrays):
        return number
    if torch.is_tensor(number):
        return number.float() if number.is_floating_point() else number
    return torch.full((), number, dtype=torch.float32) if isinstance(number, float) else number


def float_bits(given: Any) -> int:
    """The precision that it gives a float32 tensor beside it. It is 0 for what adapts: scalars and integers."""
    x = as_tensor(given, None)
    return max(32, torch.finfo(x.dtype).bits) if x.ndim and is_float(x) else 0


def in_precision(x: Tensor, *bits: int) -> Tensor:
    """Real floats in the widest of these precisions."""
    if not (max(bits) and torch.is_tensor(x) and x.is_floating_point()):
        return x
    return x.to(on_device(torch.float32 if max(bits) == 32 else torch.float64, x))


def as_wide_as(x: Tensor, one: Tensor) -> Tensor:
    return in_precision(x, torch.finfo(one.dtype).bits)


def floor_quotient(a: Tensor, b: Tensor) -> Tensor:
    quotient = a // b
    return quotient.detach() if isinstance(quotient, Tensor) else quotient


def floor_remainder(a: Tensor, b: Tensor) -> Tensor:
    return (a if isinstance(a, Tensor) else a + 0 * b) % b


def float_share(*integers: Tensor) -> Tensor:
    """MPS has no float64."""
    count, a, b, c, d = [(x.cpu() if x.is_mps else x).double() for x in integers]
    return count / (a / b) * (c / d)


def float_floor(*integers: Tensor) -> Tensor:
    return float_share(*integers).long().to(integers[0].device)


def float_ceil(*integers: Tensor) -> Tensor:
    return float_share(*integers).ceil().long().to(integers[0].device)


def exact_roots(squares: Tensor) -> Tensor:
    """Of integers, as floats, which tell them from their neighbours up to 2**52."""
    squares = squares.to(on_device(torch.float64, squares))
    return squares.sign() * squares.abs().sqrt()
