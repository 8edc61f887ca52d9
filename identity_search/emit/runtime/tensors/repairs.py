"""Repairs with no branch in Python, for a compiler and for the meta device, which show no entries."""

import math
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.repairs import REACH, Route, allowed_loss, every_entry, places_of
from identity_search.emit.runtime.tensors.floats import in_type_of, widest_unit


def repair_unseen(value: Tensor, one: Tensor, again: Any, route: Route) -> Tensor:
    """The fast form in the widest floats. If that loses an entry, a branch in the graph takes the formula as typed.

    Where that is out of reach, such an entry is nan.
    """
    wide = widest_unit(one)
    better, magnitude, condition = again(wide)
    loss = allowed_loss(wide, one)
    is_kept = better.isfinite() & (better.abs() >= magnitude.abs() / loss) & (condition <= loss)
    value = in_type_of(better, value)
    if value.is_meta or not value.numel():
        return value
    if route.fixed_work + value.numel() * route.entry_work > REACH:
        is_zero = "integral" in route.traits and better == 0
        return torch.where(is_kept | is_zero, value, math.nan)
    if value.ndim > 1:  # distances lose their diagonal on any data, so that many entries need no branch
        flat = (~is_kept).flatten().to(torch.uint8).topk(value.numel() // min(value.shape)).indices
        places = places_of(flat, value)
        value = value.index_put(places, in_type_of(route.typed(*places), value))
        is_kept = is_kept.index_put(places, is_kept.new_ones(()))

    def as_typed(fast: Tensor) -> Tensor:
        return in_type_of(route.typed(*places_of(every_entry(fast), fast)), fast).reshape(fast.shape).clone()

    chosen: Tensor = torch.cond(is_kept.all(), torch.clone, as_typed, (value.contiguous(),))
    return chosen
