"""The primitives of quantiles."""

from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.selection import select_in_tree
from identity_search.emit.runtime.tensors.conversion import is_seen, on_device
from identity_search.emit.runtime.tensors.primitives import rows_at


def may_hold(condition: Tensor) -> bool:
    return not is_seen(~condition.any())


def one_if_equal(rows: Tensor) -> Tensor:
    return rows


def split_level(last: Tensor, level: Any, x: Tensor, method: str) -> tuple[Tensor, Tensor, Tensor]:
    """The rank at or below `last * level`, the weight of the next, and where that is read.

    PyTorch rounds that product like the entries, up to the length at which float32 stops counting.
    """
    dtype = on_device(torch.float64, x) if len(x) > 2**24 else x.dtype
    level = torch.as_tensor(level, dtype=dtype, device=x.device)
    if is_seen(~((level >= 0) & (level <= 1))):
        raise ValueError("the level of a quantile must be from 0 to 1")
    lower = (last * level).long()
    weight = last * level - lower
    return lower, (0.5 * (weight > 0) if method == "midpoint" else weight).to(x.dtype), weight > 0


def select_along(x: Tensor, *ranks: Tensor) -> list[Tensor]:
    rising = x.sort(dim=0, stable=True).values
    return [rows_at(rising, rank) for rank in ranks]


def select_in_ranges(x: Tensor, start: Tensor, count: Tensor, *ranks: Tensor) -> list[Tensor]:
    return select_in_tree(x, start, count, *ranks)
