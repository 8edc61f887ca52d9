"""Under `torch.autocast`, a program computes as it does outside: in half precision its sums would overflow."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def is_autocast(one: Tensor) -> bool:
    return not one.is_meta and torch.is_autocast_enabled(one.device.type)


def without_autocast(one: Tensor) -> Any:
    return torch.autocast(one.device.type, enabled=False) if is_autocast(one) else contextlib.nullcontext()


def autocast_dtype(dtype: str, devices: Sequence[str], one: Tensor) -> str:
    """The name of the dtype of a result that autocast gives half precision on these types of device."""
    if dtype == "float32" and one.device.type in devices and is_autocast(one):
        return "float16" if torch.get_autocast_dtype(one.device.type) == torch.float16 else "bfloat16"
    return dtype
