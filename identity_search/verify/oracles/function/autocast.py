"""Whether a function's result has half precision under `torch.autocast`. Importing this imports PyTorch."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from identity_search.ir.number_types import Device

_FLOAT32_ON_CUDA = [
    "pow",
    "rpow",
    "rdiv",
    "rtruediv",
    "reciprocal",
    "rsqrt",
    "exp",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "acos",
    "asin",
    "cosh",
    "sinh",
    "tan",
    "sum",
    "prod",
    "cumsum",
    "softmax",
    "log_softmax",
    "logsumexp",
    "softplus",
    "norm",
    "normalize",
    "cosine_similarity",
    "cdist",
    "pdist",
    "l1_loss",
    "mse_loss",
    "huber_loss",
    "smooth_l1_loss",
    "margin_ranking_loss",
]
"""Of the functions that can be read, those that `torch.amp` runs in float32 on CUDA."""


class _AsOnCuda(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "").strip("_") in _FLOAT32_ON_CUDA:
            args = [x.float() if torch.is_tensor(x) and x.dtype == torch.bfloat16 else x for x in args]
        return func(*args, **(kwargs or {}))


def under_autocast(function: Callable[..., Any], device: Device) -> Callable[..., Any]:
    """For tensors on the CPU, with the dtypes that it would have on this device."""

    def run(*arguments: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16), _AsOnCuda() if device == "cuda" else nullcontext():
            return function(*arguments)

    return run
