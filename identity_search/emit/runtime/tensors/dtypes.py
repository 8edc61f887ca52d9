"""PyTorch's promotion of the inputs' dtypes, and results in the dtype that they have to have."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.conversion import as_tensor, is_float, is_seen, on_device


def shape_of(given: Any) -> tuple[int, ...]:
    return tuple(as_tensor(given, None).shape)


def promoted_dtype(inputs: Sequence[Any], counted: Sequence[Any]) -> str:
    """That of the real parts. Tensors with axes decide, then other tensors, and then the rest, unless these are floats
    and those are not. Counts promote like any integers."""
    tensors = [x for x in inputs if torch.is_tensor(x)]
    ranks = [[x for x in tensors if x.ndim], tensors]
    if not any(is_float(x) for x in tensors):
        if any(type(x) in (float, complex) for x in inputs) and tensors:
            return str(torch.get_default_dtype()).removeprefix("torch.")
        ranks.append([as_tensor(x, None) for x in inputs])
    floats = [[x.real for x in rank if is_float(x)] for rank in ranks]
    dtype = torch.bool
    for x in ([rank for rank in floats + ranks if rank] + [[]])[0]:
        dtype = torch.promote_types(dtype, x.dtype) if dtype != torch.bool else x.dtype
    return str(dtype).removeprefix("torch.")


def largest_integer(given: Any) -> int:
    """The largest magnitude of an entry; 0 unless it holds integers that can be read."""
    x = as_tensor(given, None)
    if is_float(x) or not is_seen(x != 0):
        return 0
    return max(int(x.long().max()), -int(x.long().min()))


def from_origin(*inputs: Any) -> Sequence[Any]:
    """Integers that floats would round, such as nanoseconds since 1970, measured from one of them."""
    if not all(torch.is_tensor(x) and x.dtype == torch.int64 and x.numel() for x in inputs):
        return inputs
    first = inputs[0].flatten()[0]
    origin = first * (first.abs() > 2**24)  # float32 holds all smaller ones
    return [x - origin for x in inputs]


def as_result(value: Tensor, dtype: str, usual: torch.dtype, is_exact: bool = True) -> Tensor:
    """In the dtype of this name, where "exact" is the `usual` one. Unless `is_exact`, integers may be rounded."""
    if dtype == "exact" or (dtype == "integer" and not is_exact):
        wanted = usual
    else:
        wanted = torch.get_default_dtype() if dtype == "default" else getattr(torch, dtype.replace("integer", "int64"))
    if wanted.is_floating_point:
        return value.to(on_device(torch.promote_types(wanted, torch.cfloat) if value.is_complex() else wanted, value))
    if wanted != torch.bool and value.is_floating_point():
        value = value.detach().round()
        entries, limits = value.coalesce().values() if value.is_sparse else value, torch.iinfo(wanted)
        fits = (entries >= limits.min) & (entries <= limits.max)
        if value.is_mps:  # it has computed in float32
            fits &= entries.abs() < 2**24
        if not is_exact or is_seen(~fits):
            if dtype == "integer":
                return value
            raise ValueError(f"the result is not exact in floats, or does not fit the function's own {dtype}")
    return value.to(wanted)


def round_to(x: Tensor, dtype: str, one: Tensor) -> Tensor:
    """The nearest floats of this dtype, in the type that x has."""
    return x.to(getattr(torch, dtype)).to(x.dtype)
