"""Keys: comparing them exactly, sorting by them, and splitting their ranks. No gradient flows through an order."""

import math
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.groups import equal_groups, on_one_batch
from identity_search.emit.runtime.shared.prefixes import Prefixes
from identity_search.emit.runtime.shared.running_sums import prefix_totals
from identity_search.emit.runtime.tensors.conversion import is_float, is_seen, on_device
from identity_search.emit.runtime.tensors.primitives import rows_back, take_along

BLOCK_DIGITS = 0
"""PyTorch cannot count bits, so the blocks are halved down to single entries."""


def is_same_view(a: Tensor, b: Tensor) -> bool:
    """As far as can be told: compiling and `vmap` hide the memory."""
    return a is b


def in_one_type(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Two keys in a type that holds both exactly. PyTorch would round integers to float32."""
    dtype = torch.promote_types(u.dtype, v.dtype)
    if is_float(u) != is_float(v):
        dtype = on_device(torch.promote_types(dtype, torch.float64), u)
        if any(is_seen(x.to(dtype).real.long() != x) for x in (u, v) if x.dtype == torch.int64):
            raise ValueError("integers beyond 2**53, or 2**24 on MPS, cannot be compared with floats exactly")
    return u.to(dtype), v.to(dtype)


def comparison_sides(u: Any, v: Any) -> tuple[Tensor, Tensor]:
    """The two sides of a comparison of entries. A bare constant is rounded like the floats that it meets."""
    if not torch.is_tensor(u):
        v, u = comparison_sides(v, u)
        return u, v
    if not torch.is_tensor(v):
        dtype = (
            u.dtype if u.is_floating_point() else on_device(torch.float64, u) if isinstance(v, float) else torch.int64
        )
        v = torch.full((), v, dtype=dtype, device=u.device)
    return in_one_type(u, v)


def as_native(key: Tensor) -> Tensor:
    """A tensor holds only numbers of the machine."""
    return key


def as_integers(key: Tensor) -> Tensor:
    """Floats as integers, if that can be seen to lose nothing. Any other key stays as it is."""
    if not key.is_floating_point():
        return key
    parts = (key[:16], key)  # the first rows settle it for most data
    return key.long() if all(is_seen((part.long() == part).all()) for part in parts) else key


def integer_ends(key: Tensor) -> tuple[float, float]:
    """The least and the largest key. They are infinite if the keys are of another type, or are hidden."""
    if is_float(key) or not is_seen(key[:1] == key[:1]):
        return -math.inf, math.inf
    return int(key.amin()), int(key.amax())


def count_from(origin: float, key: Tensor) -> Tensor:
    return key.long() - origin if origin else key.long()


def sorted_key(key: Tensor) -> Tensor:
    return key.sort(dim=0, stable=True).values


def ranking_of(key: Tensor) -> Tensor:
    return key.argsort(dim=0, stable=True)


def rank_keys(key: Tensor) -> tuple[Tensor, int]:
    """Small integers that compare as the keys of one batch do, and a bound on them that holds for any keys."""
    if key.is_complex():  # which PyTorch does not sort
        real, imaginary = key.real, key.imag
        codes, _, span = equal_groups(real, real, imaginary, imaginary)
        return codes, span
    keys, order = key.detach().sort(dim=0)
    return rows_back(torch.cat([keys[:1] != keys[:1], keys[1:] != keys[:-1]]).cumsum(0), order), len(key)


def places_in(u: Tensor, v: Tensor, after_ties: bool) -> Tensor:
    """`torch.searchsorted` along the first axis."""
    u, v = u.movedim(0, -1).contiguous(), v.movedim(0, -1).contiguous()
    return torch.searchsorted(u, v, right=after_ties).movedim(-1, 0)


def one_order(sign: str, u: Tensor, v: Tensor) -> Prefixes:
    """Prepare `u[j] sign v[i]`."""
    u, v = on_one_batch(u.detach(), v.detach())
    keys, order = [x.movedim(-1, 0) for x in u.movedim(0, -1).contiguous().sort(stable=True)]
    reach = places_in(keys, v, sign in ("<=", ">"))
    if sign[0] == "<":
        return Prefixes(order, 1, None, reach, u.shape)
    return Prefixes(order.flip(0), 1, None, len(u) - reach, u.shape)


def as_index(x: Tensor, total: int) -> Tensor:
    return x


def split_ranks(held: Tensor, is_low: Tensor, stop: Tensor, is_weighted: int) -> tuple[Tensor, Tensor, Tensor]:
    """The ranks with the low half first, how many low ones lay before each stop, and the order that did it."""
    lower, at = prefix_totals(is_low), torch.arange(len(held), device=held.device)
    split = at.scatter(0, torch.where(is_low, lower[:-1], len(held) // 2 + at - lower[:-1]), at)
    return take_along(held, split), take_along(lower, stop), split


def counts_in_blocks(held: Tensor, reach: Tensor, start: Tensor, stop: Tensor) -> int:
    """A block of one entry has no rank below the reach."""
    return 0
