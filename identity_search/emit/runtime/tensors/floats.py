"""Looking at the sizes of floats, and changing their precision: the primitives of the filter."""

import math
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.conversion import is_float


class AcrossBatches(torch.autograd.Function):
    """Under `vmap`, where a condition holds in any of the batches. Unlike the condition itself, that can be read."""

    @staticmethod
    def forward(condition: Tensor) -> Tensor:
        return condition.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int], condition: Tensor) -> tuple[Tensor, None]:
        return in_every_batch(condition.any(in_dims[0])), None


def in_every_batch(condition: Tensor) -> Tensor:
    joined: Tensor = AcrossBatches.apply(condition)  # type: ignore[no-untyped-call]
    return joined


def holds_anywhere(condition: Tensor) -> bool:
    return bool(in_every_batch(condition.any()))


def peak(x: Tensor, one: Tensor) -> Tensor:
    """The largest magnitude. It is nan if an entry is, and 0 for integers."""
    if not is_float(x) or not x.numel():
        return 0 * one
    x = x.detach()
    return (x.abs().amax() if x.is_complex() or not x.ndim else torch.maximum(x.amax(), -x.amin())).to(one.dtype)


def peak_without_nan(x: Tensor, one: Tensor) -> Tensor:
    largest = peak(x, one)
    if are_hidden(x) or not holds_anywhere(largest.isnan()):
        return largest
    return peak(torch.where(x.isnan(), 0, x), one)


def magnitudes(x: Tensor, one: Tensor) -> Tensor:
    return x.detach().abs()


def entries_below(x: Tensor, magnitude: Tensor, loss: float) -> Tensor:
    """The flat places of those that are not finite, or more than `loss` times smaller than their magnitudes."""
    if x.is_complex() and not magnitude.ndim and not holds_anywhere((magnitude != 0) | ~x.detach().sum().isfinite()):
        return torch.arange(0, device=x.device)  # a modulus takes far longer than a sum
    sizes, least = x.detach().abs(), magnitude.detach().abs() / loss
    if x.numel() and not least.ndim and not holds_anywhere(~((sizes.amin() >= least) & (sizes.amax() < math.inf))):
        return torch.arange(0, device=x.device)
    return in_every_batch(~((sizes >= least) & (sizes < math.inf))).flatten().nonzero()[:, 0]


def are_hidden(x: Tensor) -> bool:
    return torch.compiler.is_compiling() or x.is_meta


def without_noise(x: Tensor, error: Tensor) -> Tensor:
    """0 for each entry that is within its error of that. The gradient stays."""
    return x - torch.where(x.abs() <= error, x, 0).detach()


def with_entries(x: Tensor, places: tuple[Tensor, ...], entries: Tensor) -> Tensor:
    """With no places, it is a scalar."""
    return x.index_put(places, in_type_of(entries, x)) if places else in_type_of(entries, x)


def in_type_of(x: Tensor, like: Tensor) -> Tensor:
    return (x if like.is_complex() else x.real).to(like.dtype)


def widest_unit(one: Tensor) -> Tensor:
    return one if one.is_mps else one.double()


def exact_unit() -> None:
    """PyTorch has no exact numbers."""


def widen(x: Any, one: Tensor) -> Any:
    """Numbers in the type of `one`, which holds them all."""
    if hasattr(x, "_replace"):  # a sparse matrix
        return x._replace(values=widen(x.values, one))
    return x.to(torch.promote_types(x.dtype, one.dtype)) if is_float(x) else x


def key_as_number(x: Tensor, one: Tensor) -> Tensor:
    """An input that the fast form only compares, ready for arithmetic."""
    return x if is_float(x) else x.to(widest_unit(one).dtype)
