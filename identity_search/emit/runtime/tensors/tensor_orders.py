"""Sums over the j with `u[j] sign v[i]`, by sorting and gathering. Gradients flow through the weights."""

import math
from typing import Any

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.tensor_arithmetic import imaginary_part
from identity_search.emit.runtime.tensors.tensor_bands import (
    aligned,
    exponential_totals,
    padded,
    rows_at,
    scanned_in_runs,
)
from identity_search.emit.runtime.tensors.tensor_inputs import is_seen


def in_one_type(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Two keys in a type that holds both exactly. PyTorch would round integers to float32."""
    dtype = torch.promote_types(u.dtype, v.dtype)
    if u.is_floating_point() != v.is_floating_point():
        dtype = torch.promote_types(dtype, torch.float64)
        if any(is_seen(x.to(dtype).real.long() != x) for x in (u, v) if x.dtype == torch.int64):
            raise ValueError("integers beyond 2**53 cannot be compared with floats exactly")
    return u.to(dtype), v.to(dtype)


def comparable(u: Any, v: Any) -> tuple[Tensor, Tensor]:
    """The two sides of a comparison of entries. A bare constant is rounded like the floats that it meets."""
    if not torch.is_tensor(u):
        v, u = comparable(v, u)
        return u, v
    if not torch.is_tensor(v):
        dtype = u.dtype if u.is_floating_point() else torch.float64 if isinstance(v, float) else torch.int64
        v = torch.full((), v, dtype=dtype, device=u.device)
    if is_seen(u.isnan()) or is_seen(v.isnan()):
        raise ValueError("a value that is compared is nan")
    return in_one_type(u, v)


def finite_key(key: Tensor) -> Tensor:
    if is_seen(~key.isfinite()):
        raise ValueError("a value that is compared is nan or infinite")
    return key


def sorted_key(key: Tensor) -> Tensor:
    return finite_key(key).sort(dim=0, stable=True).values


def ranking_of(key: Tensor) -> Tensor:
    return finite_key(key).argsort(dim=0, stable=True)


def rows_back(x: Tensor, order: Tensor) -> Tensor:
    """Undo `rows_at(x, order)`."""
    places = aligned(torch.arange(len(order), device=order.device), order).expand_as(order)
    return rows_at(x, torch.zeros_like(order).scatter(0, order, places))


def sorted_prefixes(sign: str, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """An order of the j in which each i is related to the first few, and how many they are."""
    batch = torch.broadcast_shapes(u.shape[1:], v.shape[1:])
    u, v = [finite_key(x).detach().expand(len(x), *batch).movedim(0, -1).contiguous() for x in in_one_type(u, v)]
    keys, order = u.sort(stable=True)
    reach = torch.searchsorted(keys, v, right=sign in ("<=", ">")).movedim(-1, 0)
    return (order.movedim(-1, 0), reach) if sign[0] == "<" else (order.movedim(-1, 0).flip(0), keys.shape[-1] - reach)


def key_codes(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers that compare as the keys of one batch do, below their number."""
    if u.is_complex() or v.is_complex():  # which PyTorch does not sort
        return joint_codes(u.real, v.real, imaginary_part(u), imaginary_part(v))
    batch = torch.broadcast_shapes(u.shape[1:], v.shape[1:])
    both = torch.cat([x.expand(len(x), *batch) for x in in_one_type(u, v)])
    keys, order = finite_key(both).detach().sort(dim=0)
    codes = rows_back(torch.cat([keys[:1] != keys[:1], keys[1:] != keys[:-1]]).cumsum(0), order)
    return codes[: len(u)], codes[len(u) :]


def joint_codes(*keys: Tensor) -> tuple[Tensor, Tensor]:
    """Codes that are equal where each pair of keys is. The keys are u and v in turn."""
    u, v = key_codes(keys[0], keys[1])
    for at in range(2, len(keys), 2):
        more_u, more_v = key_codes(keys[at], keys[at + 1])
        u, v = key_codes(u * (len(u) + len(v)) + more_u, v * (len(u) + len(v)) + more_v)
    return u, v


def equal_groups(*keys: Tensor) -> tuple[Tensor, Tensor]:
    return joint_codes(*keys)


def group_counts(groups: tuple[Tensor, Tensor]) -> Tensor:
    return group_sums(groups, torch.ones_like(groups[0]))


def group_sums(groups: tuple[Tensor, Tensor], x: Tensor) -> Tensor:
    u, v = groups
    cells, x = torch.broadcast_tensors(aligned(u, x), x)
    return rows_at(x.new_zeros((len(u) + len(v), *x.shape[1:])).scatter_add(0, cells, x), v)


def within_groups(sign: str, u: Tensor, v: Tensor, of_u: Tensor, of_v: Tensor) -> tuple[Tensor, Tensor]:
    """Sorted by group first, so that each i reaches the earlier groups, and what is related to it in its own."""
    span, direction = len(u) + len(v), 1 if sign[0] == "<" else -1
    u, v = key_codes(u, v)
    return sorted_prefixes("<" + sign[1:], of_u * span + direction * u, of_v * span + direction * v)


def one_order(sign: str, u: Tensor, v: Tensor, *equal: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The order of the j, how far each i reaches in it, how many j that are, and where any groups begin."""
    if not equal:
        order, reach = sorted_prefixes(sign, u, v)
        return order, reach, reach, None
    of_u, of_v = joint_codes(*equal)
    order, reach = within_groups(sign, u, v, of_u, of_v)
    counts, groups = reach - sorted_prefixes("<", of_u, of_v)[1], rows_at(of_u, order)
    return order, torch.where(counts > 0, reach, 0), counts, groups != padded(groups, 1, 0)[:-1]


def order_counts(prefixes: tuple[Tensor, Tensor, Tensor, Tensor | None]) -> Tensor:
    return prefixes[2]


def order_sums(prefixes: tuple[Tensor, Tensor, Tensor, Tensor | None], x: Tensor) -> Tensor:
    order, reach, _, heads = prefixes
    x = rows_at(x, order)
    totals = x.cumsum(0) if heads is None else scanned_in_runs(lambda earlier, later: [earlier + later], heads, x)[0]
    return rows_at(padded(totals, 1, 0), reach)


def order_exponentials(
    prefixes: tuple[Tensor, Tensor, Tensor, Tensor | None], x: Tensor, a: Tensor, b: Tensor
) -> Tensor:
    """With each term times exp(a[i] + b[j])."""
    order, reach, _, heads = prefixes
    return exponential_totals(rows_at(x, order), a, rows_at(b, order), reach, heads)


def two_orders(
    is_weighted: int, sign: str, u: Tensor, v: Tensor, other: str, *keys: Tensor
) -> tuple[Tensor, Tensor, list[tuple[Tensor, Tensor]]]:
    """A wavelet tree for two orders, within the groups of any further pairs of keys.

    The j are in the first key's order, in blocks that are halved again and again, and within each block in the second
    key's order. What an i is related to is then the beginning of at most one block of each size. This gives the counts,
    the second order, and for each size the order that splits the blocks and where each i finds its part.
    """
    if keys[2:]:  # only its own group comes first both in ascending and in descending order
        of_u, of_v = joint_codes(*keys[2:])
        first, reach = within_groups(sign, u, v, of_u, of_v)
        second, stop = within_groups(other, keys[0], keys[1], -of_u, -of_v)
    else:
        (first, reach), (second, stop) = sorted_prefixes(sign, u, v), sorted_prefixes(other, keys[0], keys[1])
    (first, second), (reach, stop) = torch.broadcast_tensors(first, second), torch.broadcast_tensors(reach, stop)
    digits = math.ceil(math.log2(len(u) + 2))
    places = aligned(torch.arange(2**digits, device=u.device), first).expand(-1, *first.shape[1:])
    held = torch.cat([rows_at(rows_back(places[: len(u)], first), second), places[len(u) :]])
    counts, start, middle, levels = torch.zeros_like(reach), torch.zeros_like(reach), len(held) // 2, []
    for digit in reversed(range(digits)):
        is_low, passes = held >> digit & 1 == 0, reach >> digit & 1
        lower = padded(is_low, 1, 0).cumsum(0)
        split = rows_back(places, torch.where(is_low, lower[:-1], middle + places - lower[:-1]))
        held, start, low_stop = rows_at(held, split), start // 2, rows_at(lower, stop)
        found = (low_stop - start) * passes
        counts, start = counts + found, start + passes * middle
        stop = torch.where(passes > 0, middle + stop - low_stop, low_stop)
        levels += [(split, low_stop * (found > 0))] * is_weighted
    return counts, second, levels


def dominance_counts(halvings: tuple[Tensor, Tensor, list[tuple[Tensor, Tensor]]]) -> Tensor:
    return halvings[0]


def dominance_sums(halvings: tuple[Tensor, Tensor, list[tuple[Tensor, Tensor]]], x: Tensor) -> Tensor:
    _, second, levels = halvings
    middle = 2 ** (len(levels) - 1)
    held, total = padded(rows_at(x, second), 0, 2 * middle - len(x)), x.new_zeros(())
    for level, (split, ends) in enumerate(levels):
        held = rows_at(held, split)
        totals = held[:middle].unflatten(0, (2**level, middle >> level)).cumsum(1).flatten(0, 1)
        total = total + rows_at(padded(totals, 1, 0), ends)
    return total
