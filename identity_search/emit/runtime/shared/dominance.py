"""Sums over the j that are related to i by two orders at once, or by one order and two bounds on a key."""

import math
from typing import NamedTuple

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.orders import (
    BLOCK_DIGITS,
    as_index,
    counts_in_blocks,
    one_order,
    split_ranks,
)
from identity_search.emit.runtime.arrays.primitives import put_at, rows_at, rows_back, slice_with_zeros, take_along
from identity_search.emit.runtime.shared.bands import one_band
from identity_search.emit.runtime.shared.groups import equal_groups
from identity_search.emit.runtime.shared.orders import within_groups
from identity_search.emit.runtime.shared.prefixes import Prefixes, order_counts, reach_of


class Halvings(NamedTuple):
    """A wavelet tree. The j are in the first key's order, in blocks that are halved again and again.

    Within each block, they are in the second key's order. So what an i is related to is the beginning of at most one
    block of each size, and that is the first half of a larger one. All batches lie on one axis, each in a block.
    """

    counts: Array
    places: Array
    """Where each j lies before the first halving."""
    levels: list[tuple[int, Array, Array]]
    """The size of the halves, the order that splits the blocks, and where each i finds its part among their totals."""
    asked: Array
    is_band: bool
    """Whether the first key has a lower bound too. Each i then has a second part at each level, in a second half."""


def two_orders(is_weighted: int, sign: str, u: Array, v: Array, other: str, more_u: Array, more_v: Array) -> Halvings:
    """Prepare `u[j] sign v[i]` together with `more_u[j] other more_v[i]`."""
    return halve_blocks(is_weighted, one_order(sign, u, v), one_order(other, more_u, more_v))


def two_orders_in_groups(is_weighted: int, sign: str, u: Array, v: Array, other: str, *keys: Array) -> Halvings:
    """As `two_orders`, within the groups of the further pairs of keys.

    Only its own group comes before an i both in ascending and in descending order of the groups.
    """
    of_u, of_v, _ = equal_groups(*keys[2:])
    return halve_blocks(
        is_weighted, within_groups(sign, u, v, of_u, of_v), within_groups(other, keys[0], keys[1], -of_u, -of_v)
    )


def three_orders(is_weighted: int, sign: str, u: Array, v: Array, other: str, _: Array, *keys: Array) -> Halvings:
    """Prepare two bounds on the key u together with a third order, within the groups of any further pairs of keys."""
    band = one_band(f"{sign} {other}", u, v, keys[0], *keys[4:])
    return halve_blocks(is_weighted, band.prefixes._replace(reach=band.high), one_order(*keys[1:4]), band.low)


def halve_blocks(is_weighted: int, first: Prefixes, second: Prefixes, skipped: Array = None) -> Halvings:
    """Build the tree of two orders. Its levels are kept only if weights are to be summed.

    If each i has `skipped` a few of the first order, it takes a second path down the tree. The counts on the two are
    subtracted. Weights are not: they come from the blocks that lie between the paths.
    """
    length, *batch = xp.broadcast_shapes(first.shape, second.shape)
    digits = math.ceil(math.log2(max(length, 1) + 1))  # `bit_length` would fix the length while compiling
    total = 2**digits * math.prod(batch)
    reach, asked = as_index(reach_of(first), total), first.asked
    offsets = as_index(xp.arange(0, total, 2**digits, device=reach.device), total).reshape(batch)
    held = as_index(xp.arange(2**digits, device=reach.device), total)
    at = xp.broadcast_to(held[:length].reshape(length, *[1] * len(batch)), (length, *batch))
    places = offsets + rows_back(at[:: second.direction], second.order)
    held = put_at(xp.tile(held, (math.prod(batch),)), (places,), rows_back(at[:: first.direction], first.order))
    stop = offsets + as_index(rows_at(order_counts(second), asked), total)
    del first, second, at
    if is_band := skipped is not None:
        reach, stop = xp.stack([reach, as_index(skipped, total) - is_weighted]), xp.stack([stop, stop])
    # For each i, count the ranks below reach[i] in held[start[i]:stop[i]], by one binary digit at a time.
    start, counts, levels = offsets, xp.zeros_like(stop), []
    for digit in reversed(range(0 if is_weighted else BLOCK_DIGITS, digits)):
        held, low_stop, split = split_ranks(held, held & (1 << digit) == 0, stop, is_weighted)
        start, passes = start >> 1, reach >> digit & 1
        found = (low_stop - start) * passes
        ends = low_stop
        if is_weighted and is_band:
            above = (stop - low_stop - start)[1] * (1 - passes[1])
            found = xp.stack([found[0], above]) * ((reach[0] ^ reach[1]) >> (digit + 1) != 0)
            ends = xp.stack([low_stop[0], total // 2 + stop[1] - low_stop[1]])
        counts = counts + found
        if is_weighted:
            levels.append((1 << digit, split, ends * (found > 0)))
        start = start + passes * (total // 2)
        stop = low_stop + passes * (total // 2 + stop - 2 * low_stop)
    if not is_weighted:
        counts = counts + counts_in_blocks(held, reach, start, stop)
    if is_band:
        counts = counts[0] + counts[1] if is_weighted else counts[0] - counts[1]
    return Halvings(rows_back(counts, asked), places, levels, asked, is_band)


def dominance_counts(halvings: Halvings) -> Array:
    return halvings.counts


def dominance_sums(halvings: Halvings, x: Array) -> Array:
    length, extra = len(halvings.levels[0][1]), x.shape[halvings.places.ndim :]
    held = put_at(xp.zeros((length, *extra), dtype=x.dtype, device=x.device), (halvings.places,), x)
    total: Array = 0
    for size, split, ends in halvings.levels:
        held = take_along(held, split)
        total = take_along(block_totals(held if halvings.is_band else held[: length // 2], size), ends) + total
    return rows_back(total[0] + total[1] if halvings.is_band else total, halvings.asked)


def block_totals(x: Array, size: int) -> Array:
    """A zero, and then running sums that start afresh every `size` rows: [1, 2, 3, 4] and 2 give [0, 1, 3, 3, 7]."""
    return slice_with_zeros(x.reshape(len(x) // size, size, *x.shape[1:]).cumsum(1).reshape(x.shape), -1, len(x))
