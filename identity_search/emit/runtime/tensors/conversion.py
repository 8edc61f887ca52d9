"""From what a caller passes to the tensors that a program computes with, and back."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def is_float(x: Tensor) -> bool:
    return x.is_floating_point() or x.is_complex()


def as_tensor(given: Any, device: torch.device | None) -> Tensor:
    """An input as a tensor, with no digit lost."""
    if torch.is_tensor(given):
        return given if device is None or given.device == device else to_device(given, device)
    if hasattr(given, "to_numpy"):  # pandas
        given = given.to_numpy()
    if hasattr(given, "mask") and given.mask.any():
        raise ValueError("an input has masked entries. Fill them or leave them out first")
    x = torch.as_tensor(given.copy() if hasattr(given, "strides") else given)
    if is_float(x) and not hasattr(given, "dtype"):
        x = torch.as_tensor(given, dtype=torch.promote_types(x.dtype, torch.float64))
    return x if device is None else to_device(x, device)


def to_device(x: Tensor, device: torch.device) -> Tensor:
    return x.to(on_device(x.dtype, torch.empty(0, device=device))).to(device)


def on_device(dtype: torch.dtype, beside: Tensor) -> torch.dtype:
    """The nearest dtype that this tensor's device has. MPS has no float64."""
    if beside.is_mps and dtype in (torch.float64, torch.complex128):
        return torch.complex64 if dtype.is_complex else torch.float32
    return dtype


def as_double(given: Any) -> Any:
    """Floats in 64 bits, on a device that has them."""
    if not (torch.is_tensor(given) and is_float(given)):
        return given
    return given.to(on_device(torch.promote_types(given.dtype, torch.float64), given))


def require_exact(integers: Tensor, dtype: torch.dtype) -> Tensor:
    """In this type of float, unless that would round them."""
    most = round(2 / torch.finfo(dtype).eps)
    if integers.dtype.itemsize >= dtype.itemsize and is_seen((integers.long() > most) | (integers.long() < -most)):
        raise ValueError(f"integers beyond 2**{most.bit_length() - 1} cannot be computed with exactly in {dtype}")
    return integers.to(dtype)


def as_numbers(
    inputs: Sequence[Any], keep_real: bool = False, beside: Sequence[Any] = (), wide: bool = False
) -> tuple[list[Tensor], Tensor, torch.dtype]:
    """The inputs in one precision of 32 bits or more on one device, its number 1, and the precision of the result.

    If `wide`, or beside integers that float32 would round, that is 64 bits, on a device that has them.
    """
    given = [x for x in [*inputs, *beside] if torch.is_tensor(x)]
    device = ([x.device for x in given if x.ndim] + [x.device for x in given] + [None])[0]
    tensors = [as_tensor(x, device) for x in inputs]
    floats = [x.real.dtype for x in inputs if torch.is_tensor(x) and is_float(x)]
    dtype = floats[0] if floats else torch.float64
    for other in floats:
        dtype = torch.promote_types(dtype, other)
    integers = [x for x in tensors if not is_float(x) and x.dtype.itemsize > 2]
    is_wide = wide or any(torch.compiler.is_compiling() or is_seen(x.long().abs() > 2**24) for x in integers)
    real = torch.promote_types(dtype, torch.float64 if is_wide else torch.float32)
    real = on_device(real, given[0] if given[0].device == device else torch.empty(0, device=device)) if given else real
    all_complex = not keep_real and any(x.is_complex() for x in tensors)
    tensors = [x if is_float(x) else require_exact(x, real) for x in tensors]
    tensors = [
        x.to(torch.promote_types(real, torch.cfloat) if all_complex or x.is_complex() else real) for x in tensors
    ]
    return tensors, torch.ones((), dtype=real, device=device), dtype


def as_label(given: Any, one: Tensor) -> Tensor:
    """An input that is only compared keeps its floats. Integers become int64, on which PyTorch has every operation."""
    x = as_tensor(given, one.device)
    if x.dtype == torch.uint64 and is_seen(x.long() < 0):
        raise ValueError("integers beyond 2**63 cannot be compared in PyTorch")
    return x if is_float(x) else x.long()


def as_keys(inputs: Sequence[Any], degree: int, one: Tensor, keep_integers: bool) -> tuple[list[Tensor], Tensor]:
    """Inputs that are compared after arithmetic of this degree, and the number 1 in the precision that it needs.

    Integers stay so only where they meet no float and cannot overflow, because PyTorch would round them to float32.
    """
    given, keys, wide = [as_label(x, one) for x in inputs], [], on_device(torch.float64, one)
    has_floats = any(is_float(x) for x in given)
    for x in given:
        if is_float(x):
            keys.append(x.to(torch.promote_types(x.dtype, torch.float32)))
        else:
            size = x.to(wide).abs()
            is_huge = is_seen(size * torch.finfo(wide).eps > 2)
            is_kept = keep_integers and (is_huge or not has_floats) and not is_seen(size**degree > 2.0**62)
            keys.append(x if is_kept else require_exact(x, wide))
    return keys, one.to(torch.float32 if all(x.real.dtype == torch.float32 for x in keys) else wide)


def is_seen(condition: Tensor) -> bool:
    """Whether it holds anywhere, as far as can be told: compiling, `vmap` and the meta device hide the entries."""
    if torch.compiler.is_compiling():
        return False
    try:
        return bool(condition.any())
    except RuntimeError:
        return False


def require_real(x: Tensor, name: str) -> Tensor:
    if x.is_complex():
        raise ValueError(f"{name} is complex, and this identity is for real entries. Declare it complex")
    return x


def is_sparse(given: Any) -> bool:
    return given.layout != torch.strided if torch.is_tensor(given) else hasattr(given, "tocsr")


def are_distinct(x: Tensor) -> Tensor:
    return x.flatten().sort().values.diff() != 0
