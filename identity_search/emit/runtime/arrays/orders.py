"""Sums over the j with `u[j] sign v[i]`: a sort and a running sum for one order, and a dominance sum for two."""

import math
from typing import NamedTuple

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.bands import (
    aligned,
    exponential_totals,
    padded,
    prefix_totals,
    rows_at,
    scanned_in_runs,
)
from identity_search.emit.runtime.arrays.keys import (
    finite_key,
    is_same_view,
    joint_codes,
    key_codes,
    on_one_batch,
    rows_back,
    sorting_order,
)


class Prefixes(NamedTuple):
    """With the j in the order of their keys, each i is related to the first few."""

    order: AnyArray
    """Of the j, ascending; None if they are in order. For `>` and `>=`, `direction` then reverses them."""
    direction: int
    asked: AnyArray
    """The order of the i, in which `reach` is given."""
    reach: AnyArray
    """How many; a slice of 0, 1, 2, ... where there are no ties."""
    shape: tuple[int, ...]
    """Of u."""
    heads: AnyArray = None
    """With equalities: where a group begins, and with it a new sum."""
    skipped: AnyArray = 0
    """With equalities: how many of the first few are in other groups."""


def places_in(u: AnyArray, v: AnyArray, after_ties: bool) -> AnyArray:
    """`np.searchsorted` along the first axis, for keys that are both sorted."""
    if u is v:
        differs = u[1:] != u[:-1]
        if len(u) and differs.all():
            return slice(int(after_ties), len(u) + after_ties)
        direction = -1 if after_ties else 1
        starts = np.zeros_like(u, np.intp)
        np.multiply(differs[::direction], aligned(np.arange(1, len(u)), u), out=starts[1:])
        np.maximum.accumulate(starts, axis=0, out=starts)
        return len(u) - starts[::-1] if after_ties else starts
    both = np.moveaxis(np.concatenate([u, v] if after_ties else [v, u]), 0, -1)
    merged = np.argsort(both, kind="stable")  # two sorted runs are merged in linear time
    del both
    places = np.nonzero(merged >= len(u) if after_ties else merged < len(v))[-1]
    return np.moveaxis(places.reshape(*v.shape[1:], len(v)) - np.arange(len(v)), -1, 0)


def presorted(key: AnyArray) -> tuple[AnyArray, AnyArray]:
    """A key in order, and that order. It can stand for the key in `one_order` and `two_orders`, without equalities."""
    if isinstance(key, tuple):
        return key
    key = finite_key(key)
    if key.dtype.kind == "c":
        raise ValueError("complex numbers have no order")
    order = sorting_order(key)
    return rows_at(key, order), order


def sorted_prefixes(sign: str, first: AnyArray, second: AnyArray) -> Prefixes:
    u, order = presorted(first)
    is_shared = first is second or (tuple not in (type(first), type(second)) and is_same_view(first, second))
    v, asked = (u, order) if is_shared else presorted(second)
    u, v = (u, u) if is_shared else on_one_batch(u, v)
    reach = places_in(u, v, sign in ("<=", ">"))
    if sign[0] == "<":
        return Prefixes(order, 1, asked, reach, u.shape)
    if isinstance(reach, slice):
        return Prefixes(order, -1, asked, slice(len(u) - reach.start, None if reach.start else 0, -1), u.shape)
    return Prefixes(order, -1, asked, len(u) - reach, u.shape)


def within_groups(sign: str, u: AnyArray, v: AnyArray, of_u: AnyArray, of_v: AnyArray) -> Prefixes:
    """Sorted by group first, so that each i reaches the earlier groups, and what is related to it in its own."""
    u, v, span = key_codes(u, v)
    direction = 1 if sign[0] == "<" else -1
    joint = of_u * span + direction * u
    return sorted_prefixes("<" + sign[1:], joint, joint if u is v and of_u is of_v else of_v * span + direction * v)


def reach_of(prefixes: Prefixes) -> AnyArray:
    if isinstance(prefixes.reach, slice):
        counts = np.arange(prefixes.shape[0] + 1)[prefixes.reach]
        return np.broadcast_to(counts.reshape(-1, *[1] * (len(prefixes.shape) - 1)), prefixes.shape)
    return prefixes.reach


def one_order(sign: str, u: AnyArray, v: AnyArray, *equal: AnyArray) -> Prefixes:
    """Prepare `u[j] sign v[i]`, within the groups of any further pairs of keys."""
    if not equal:
        return sorted_prefixes(sign, u, v)
    of_u, of_v, _ = joint_codes(*equal)
    prefixes = within_groups(sign, u, v, of_u, of_v)
    reach = reach_of(prefixes)
    of_u = np.broadcast_to(rows_at(of_u, prefixes.order), prefixes.shape)
    of_v = np.broadcast_to(rows_at(of_v, prefixes.asked), reach.shape)
    heads = np.diff(of_u, axis=0, prepend=-1) != 0
    skipped = places_in(of_u, of_v, after_ties=False)
    is_empty = reach == skipped
    return prefixes._replace(reach=np.where(is_empty, 0, reach), heads=heads, skipped=np.where(is_empty, 0, skipped))


def order_counts(prefixes: Prefixes) -> AnyArray:
    reach = reach_of(prefixes)
    return rows_back(reach if prefixes.heads is None else reach - prefixes.skipped, prefixes.asked)


def in_order(prefixes: Prefixes, x: AnyArray) -> AnyArray:
    x = np.broadcast_to(x, np.broadcast_shapes(x.shape, prefixes.shape + x.shape[len(prefixes.shape) :]))
    return rows_at(x, prefixes.order)[:: prefixes.direction]


def order_sums(prefixes: Prefixes, x: AnyArray) -> AnyArray:
    x = in_order(prefixes, x)
    if prefixes.heads is None:
        totals = prefix_totals(x)
    else:
        totals = padded(scanned_in_runs(lambda earlier, later: [earlier + later], prefixes.heads, x)[0], -1, len(x))
    return rows_back(rows_at(totals, prefixes.reach), prefixes.asked)


def order_exponentials(prefixes: Prefixes, x: AnyArray, a: AnyArray, b: AnyArray) -> AnyArray:
    """With each term times exp(a[i] + b[j])."""
    x, a, b = in_order(prefixes, x), rows_at(a, prefixes.asked), in_order(prefixes, b)
    return rows_back(exponential_totals(x, a, b, reach_of(prefixes), prefixes.heads), prefixes.asked)


class Halvings(NamedTuple):
    """A wavelet tree. The j are in the first key's order, in blocks that are halved again and again.

    Within each block, they are in the second key's order. So what an i is related to is the beginning of at most one
    block of each size, and that is the first half of a larger one.
    """

    counts: AnyArray
    shape: tuple[int, ...]
    """Of u."""
    places: AnyArray
    """Where each j lies before the first halving."""
    levels: list[tuple[int, AnyArray, AnyArray]]
    """The size of the halves, the order that splits the blocks, and where each i finds its part among their totals."""
    asked: AnyArray


def two_orders(is_weighted: int, sign: str, u: AnyArray, v: AnyArray, other: str, *keys: AnyArray) -> Halvings:
    """Prepare `u[j] sign v[i]` and the same for the next two keys, within the groups of any further pairs."""
    if keys[2:]:  # only its own group comes first both in ascending and in descending order
        of_u, of_v, _ = joint_codes(*keys[2:])
        first, second = within_groups(sign, u, v, of_u, of_v), within_groups(other, keys[0], keys[1], -of_u, -of_v)
    else:
        first, second = sorted_prefixes(sign, u, v), sorted_prefixes(other, *keys)
    shape = np.broadcast_shapes(first.shape, second.shape)
    length, batches, size = shape[0], math.prod(shape[1:]), 1 << shape[0].bit_length()
    index = np.int32 if 2 * size * batches < 2**31 else np.int64  # narrow integers halve the memory traffic
    offsets = size * np.arange(batches, dtype=index).reshape(shape[1:])
    at = np.broadcast_to(np.arange(length, dtype=index).reshape(-1, *[1] * (len(shape) - 1)), shape)
    ranks = rows_back(at[:: first.direction], first.order)
    places = rows_back(at[:: second.direction], second.order) + offsets
    held = np.tile(np.arange(size, dtype=index), batches)
    held[places] = ranks
    start = offsets + np.zeros((len(reach_of(first)), *shape[1:]), index)
    stop = start + rows_at(order_counts(second), first.asked).astype(index)
    reach = np.broadcast_to(reach_of(first), start.shape).astype(index)
    counts, levels = halved(held, size, reach, start, stop, is_weighted)
    return Halvings(rows_back(counts, first.asked), shape, places, levels, first.asked)


def halved(
    held: AnyArray, size: int, reach: AnyArray, start: AnyArray, stop: AnyArray, is_weighted: int
) -> tuple[AnyArray, list[tuple[int, AnyArray, AnyArray]]]:
    """For each i, count the ranks below reach[i] in held[start[i]:stop[i]], by one binary digit at a time."""
    counts, levels, middle = np.zeros_like(reach), [], len(held) // 2
    lower = np.zeros(len(held) + 1, held.dtype)
    for digit in reversed(range(0 if is_weighted else 6, size.bit_length() - 1)):
        is_low = held & (1 << digit) == 0
        np.cumsum(is_low, out=lower[1:])
        held = low_first(held, is_low)
        passes = reach >> digit & 1
        start, low_stop = start >> 1, lower.take(stop)
        found = (low_stop - start) * passes
        counts += found
        if is_weighted:
            levels.append(
                (1 << digit, low_first(np.arange(len(held), dtype=held.dtype), is_low), low_stop * (found > 0))
            )
        stop = low_stop + passes * (middle + stop - 2 * low_stop)
        start += passes * middle
    if not is_weighted:  # the last 6 digits at once: the ranks in a block of 64 are a set of bits
        seen = np.bitwise_xor.accumulate(np.append(np.uint64(0), np.uint64(1) << (held & 63).astype(np.uint8)))
        below = (np.uint64(1) << (reach & 63).astype(np.uint8)) - np.uint64(1)
        counts += np.bitwise_count((seen.take(stop) ^ seen.take(start)) & below)
    return counts, levels


def low_first(x: AnyArray, is_low: AnyArray) -> AnyArray:
    return np.concatenate([x.compress(is_low), x.compress(~is_low)])


def dominance_counts(halvings: Halvings) -> AnyArray:
    return halvings.counts


def dominance_sums(halvings: Halvings, x: AnyArray) -> AnyArray:
    extra = x.shape[len(halvings.shape) :]
    total = np.zeros(halvings.counts.shape + extra, x.dtype)
    if not (x.size and total.size):
        return total
    held = np.zeros((len(halvings.levels[0][1]), *extra), x.dtype)
    held[halvings.places] = x
    totals = np.zeros((len(held) // 2 + 1, *extra), x.dtype)
    for size, split, ends in halvings.levels:
        held = held.take(split, axis=0)
        blocks, sums = (y.reshape(-1, size, *extra) for y in (held[: len(held) // 2], totals[1:]))
        if size > 8:  # NumPy's running sum is slow to start, so short blocks go by columns
            np.cumsum(blocks, axis=1, out=sums)
        else:
            sums[:, 0] = blocks[:, 0]
            for column in range(1, size):
                np.add(sums[:, column - 1], blocks[:, column], out=sums[:, column])
        total += totals.take(ends, axis=0)
    return rows_back(total, halvings.asked)
