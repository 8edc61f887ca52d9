"""PyTorch's quicker way with products."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.folds import Monoid
from identity_search.emit.runtime.shared.monoids import scaled_products
from identity_search.emit.runtime.tensors.floats import are_hidden, holds_anywhere


def products_in_range(routine: Any, x: Tensor, rest: Sequence[Any]) -> Any:
    """Plain products, unless one of them leaves the range of floats."""

    def checked(product: Tensor, first: Tensor, second: Tensor) -> Tensor:
        is_tiny = product.detach().abs() < torch.finfo(x.dtype).tiny
        if holds_anywhere(~product.detach().sum().isfinite()) or holds_anywhere(is_tiny & first.bool() & second.bool()):
            raise FloatingPointError
        return product

    def accumulate(factors: Tensor) -> Tensor:
        running = factors.cumprod(0)
        checked(running[1:], running[:-1], factors[1:])
        return running

    if not are_hidden(x):
        with suppress(FloatingPointError):
            return routine(
                Monoid(lambda a, b: [checked(a * b, a, b)], lambda a: a, (1,), 1, None, accumulate), [x], *rest
            )
    return scaled_products(routine, x, rest)
