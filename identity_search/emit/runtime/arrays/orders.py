"""The primitives of orders. Both sides are sorted and merged, which is faster than a search for each key."""

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.keys import as_native, is_same_view, sorting_order
from identity_search.emit.runtime.arrays.primitives import rows_at
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.groups import on_one_batch
from identity_search.emit.runtime.shared.prefixes import Prefixes

BLOCK_DIGITS = 6
"""For counts, the halving stops at blocks of 64, whose ranks are a set of bits."""


def is_seen(condition: AnyArray) -> bool:
    """Whether it holds anywhere. PyTorch cannot always tell."""
    return bool(condition.any())


def places_in(u: AnyArray, v: AnyArray, after_ties: bool) -> AnyArray:
    """`np.searchsorted` along the first axis, for keys that are both sorted. A slice stands for 0, 1, 2, ..."""
    if u is v:
        differs = u[1:] != u[:-1]
        if len(u) and differs.all():
            return slice(int(after_ties), len(u) + after_ties)
        direction = -1 if after_ties else 1
        starts = np.zeros_like(u, np.intp)
        np.multiply(differs[::direction], align_axes(np.arange(1, len(u)), u), out=starts[1:])
        np.maximum.accumulate(starts, axis=0, out=starts)
        return len(u) - starts[::-1] if after_ties else starts
    both = np.moveaxis(np.concatenate([u, v] if after_ties else [v, u]), 0, -1)
    merged = np.argsort(both, kind="stable")  # two sorted runs are merged in linear time
    del both
    places = np.nonzero(merged >= len(u) if after_ties else merged < len(v))[-1]
    return np.moveaxis(places.reshape(*v.shape[1:], len(v)) - np.arange(len(v)), -1, 0)


def presort_key(key: AnyArray) -> tuple[AnyArray, AnyArray]:
    """A key in order, and that order. It can stand for the key in `one_order` and `two_orders`."""
    if isinstance(key, tuple):
        return key
    key = as_native(key)
    if key.dtype.kind == "c":
        raise ValueError("complex numbers have no order")
    order = sorting_order(key)
    return rows_at(key, order), order


def one_order(sign: str, first: AnyArray, second: AnyArray) -> Prefixes:
    """Prepare `first[j] sign second[i]`."""
    u, order = presort_key(first)
    is_shared = first is second or (tuple not in (type(first), type(second)) and is_same_view(first, second))
    v, asked = (u, order) if is_shared else presort_key(second)
    u, v = (u, u) if is_shared else on_one_batch(u, v)
    reach = places_in(u, v, sign in ("<=", ">"))
    if sign[0] == "<":
        return Prefixes(order, 1, asked, reach, u.shape)
    if isinstance(reach, slice):
        return Prefixes(order, -1, asked, slice(len(u) - reach.start, None if reach.start else 0, -1), u.shape)
    return Prefixes(order, -1, asked, len(u) - reach, u.shape)


def reach_of(prefixes: Prefixes) -> AnyArray:
    """As an array. With no ties it is kept as a slice, which reads the totals without a copy."""
    if isinstance(prefixes.reach, slice):
        counts = np.arange(prefixes.shape[0] + 1)[prefixes.reach]
        return np.broadcast_to(counts.reshape(-1, *[1] * (len(prefixes.shape) - 1)), prefixes.shape)
    return prefixes.reach


def as_index(x: AnyArray, total: int) -> AnyArray:
    """Places among `total` entries. Narrow integers halve the memory traffic."""
    return x.astype(np.int32 if 2 * total < 2**31 else np.int64)


def split_ranks(held: AnyArray, is_low: AnyArray, stop: AnyArray, is_weighted: int) -> tuple[AnyArray, ...]:
    """The ranks with the low half first, how many low ones lay before each stop, and for weights the order."""

    def low_first(x: AnyArray) -> AnyArray:
        return np.concatenate([x.compress(is_low), x.compress(~is_low)])

    lower = np.empty(len(held) + 1, held.dtype)
    lower[0] = 0
    is_low.cumsum(out=lower[1:])
    lower = lower.take(stop)
    return low_first(held), lower, low_first(np.arange(len(held), dtype=held.dtype)) if is_weighted else None


def counts_in_blocks(held: AnyArray, reach: AnyArray, start: AnyArray, stop: AnyArray) -> AnyArray:
    """For each i, how many ranks in held[start[i]:stop[i]] are below reach[i] in their last 6 binary digits."""
    seen = np.bitwise_xor.accumulate(np.append(np.uint64(0), np.uint64(1) << (held & 63).astype(np.uint8)))
    below = (np.uint64(1) << (reach & 63).astype(np.uint8)) - np.uint64(1)
    return np.bitwise_count((seen.take(stop) ^ seen.take(start)) & below)


def block_totals(x: AnyArray, size: int) -> AnyArray:
    """A zero, and then running sums that start afresh every `size` rows.

    NumPy's running sum is slow to start, so short blocks go by columns.
    """
    totals = np.empty((len(x) + 1, *x.shape[1:]), x.dtype)
    totals[0] = 0
    blocks, sums = (y.reshape(len(x) // size, size, *x.shape[1:]) for y in (x, totals[1:]))
    if size > 8:
        blocks.cumsum(axis=1, out=sums)
    else:
        sums[:, 0] = blocks[:, 0]
        for column in range(1, size):
            np.add(sums[:, column - 1], blocks[:, column], out=sums[:, column])
    return totals
