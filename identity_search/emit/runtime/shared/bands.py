"""Sums over the j whose key lies between bounds. None subtracts, and each block of keys has an origin of its own."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.orders import is_seen, one_order
from identity_search.emit.runtime.arrays.primitives import rows_at, rows_back, slice_with_zeros
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.groups import equal_groups
from identity_search.emit.runtime.shared.orders import within_groups
from identity_search.emit.runtime.shared.prefixes import Prefixes, in_order, order_counts, reach_of
from identity_search.emit.runtime.shared.scans import scan_runs


class Band(NamedTuple):
    """With the j and the i in the orders of the prefixes, each i is related to the j from `low` up to `high`."""

    prefixes: Prefixes
    low: Array
    high: Array


def one_band(signs: str, u: Array, *keys: Array) -> Band:
    """Prepare `u[j] sign v[i]` for each of the signs and as many keys, within the groups of any further pairs."""
    listed = signs.split()
    groups = equal_groups(*keys[len(listed) :])[:2] if len(keys) > len(listed) else ()
    if all(v.dtype == keys[0].dtype for v in keys[: len(listed)]):
        bounds: dict[str, Array] = {}
        for sign, v in zip(listed, keys):  # only the tighter of two is searched for
            bounds[sign] = (xp.minimum if sign[0] == "<" else xp.maximum)(bounds[sign], v) if sign in bounds else v
        listed, keys = list(bounds), tuple(bounds.values())
        crossed = [(bounds[low] > bounds[high]).all() for low in listed for high in listed if low[0] > high[0]]
        if u.ndim == 1 and any(map(is_seen, crossed)):
            nothing = xp.zeros(len(keys[0]), dtype=xp.int64, device=u.device)
            return Band(Prefixes(None, 1, None, nothing, u.shape), nothing, nothing)

    def keys_before(sign: str, u: Array, v: Array, *groups: Array) -> Prefixes:
        below = "<" if sign in ("<", ">=") else "<="
        return within_groups(below, u, v, *groups) if groups else one_order(below, u, v)

    first = keys_before(listed[0], u, keys[0], *groups)
    u, ends = in_order(first, u), [reach_of(first)]
    low, high = xp.zeros_like(ends[0]), xp.full_like(ends[0], len(u))
    if groups:
        groups = in_order(first, groups[0]), rows_at(groups[1], first.asked)
        low, high = [order_counts(one_order(sign, *groups)) for sign in ("<", "<=")]
    for sign, v in zip(listed[1:], keys[1:]):
        ends.append(order_counts(keys_before(sign, u, rows_at(v, first.asked), *groups)))
    for sign, end in zip(listed, ends):
        low, high = (low, xp.minimum(high, end)) if sign[0] == "<" else (xp.maximum(low, end), high)
    return Band(first, xp.minimum(low, high), high)


def band_counts(band: Band) -> Array:
    return rows_back(band.high - band.low, band.prefixes.asked)


def fold_band(band: Band, join: Callable[..., Sequence[Array]], read: Callable[..., Array], *parts: Array) -> Array:
    """The sum of `read(is_taken, *block)` over the blocks that make up each run."""
    total: Array = 0
    for is_taken, block in band_blocks(band, join, *parts):
        total = xp.where(is_taken, total + read(is_taken, *block), total)
    return rows_back(total, band.prefixes.asked)


def band_blocks(band: Band, join: Callable[..., Sequence[Array]], *parts: Array) -> Iterator[tuple[Array, list[Array]]]:
    """For each run, at most two blocks of each length 1, 2, 4, ..., and whether it takes them.

    The rows of the parts are the blocks of length 1, and `join(earlier, later)` gives a block of twice the length.
    """
    low, high = band.low, band.high
    blocks: Sequence[Array] = [slice_with_zeros(in_order(band.prefixes, x), 0, max(len(x), 1)) for x in parts]
    for _ in range(math.ceil(math.log2(len(blocks[0]) + 1))):
        for end, at in ((low, low), (high, high - 1)):
            is_taken = (low < high) & (end & 1 == 1)
            block = [rows_at(x, at * is_taken) for x in blocks]
            yield align_axes(is_taken, block[0]), block
        low, high = (low + 1) >> 1, high >> 1
        if is_seen((low >= high).all()):
            break
        blocks = join([x[:-1:2] for x in blocks], [x[1::2] for x in blocks])


def band_sums(band: Band, x: Array) -> Array:
    return fold_band(band, lambda earlier, later: [earlier[0] + later[0]], lambda _, total: total, x)


def decay_across(gap: Array, rate: Array) -> Array:
    """A gap is negative only between two groups, where the decay is discarded and must not overflow."""
    return xp.exp(rate * xp.where(gap < 0, 0, gap))


def band_moments(band: Band, x: Array, u: Array, v: Array, power: int, side: int, rate: Array = None) -> Array:
    """With each term times d**power, and times exp(rate * d) if there is a rate, where d is side * (v[i] - u[j]).

    A block holds its sums for all powers up to this one, with its key that is nearest to v in place of v.
    """
    u, v = side * u, side * rows_at(v, band.prefixes.asked)

    def join(earlier: Sequence[Array], later: Sequence[Array]) -> list[Array]:
        (end, *moved), (origin, *kept) = (earlier, later) if side > 0 else (later, earlier)
        gap = origin - end
        for done in range(power):  # Pascal's triangle
            for at in range(power, done, -1):
                moved[at] = moved[at] + gap * moved[at - 1]
        if rate is not None:
            decay = decay_across(gap, rate)
            moved = [decay * each for each in moved]
        return [origin, *[one + other for one, other in zip(moved, kept)]]

    def read(is_taken: Array, origin: Array, total: Array, *higher: Array) -> Array:
        gap = xp.where(is_taken, v - origin, 0)
        for at, moment in enumerate(higher, 1):
            total = total * gap + math.comb(power, at) * moment
        return total if rate is None else total * xp.exp(rate * gap)

    return fold_band(band, join, read, u, x, *[xp.zeros_like(x)] * power)


def order_decays(prefixes: Prefixes, x: Array, u: Array, v: Array, side: int, rate: Array) -> Array:
    """As `band_moments` with the power 0, for a band that begins with the first key. That takes one scan."""

    def join(earlier: Array, end: Array, later: Array, origin: Array) -> tuple[Array, Array]:
        return earlier * decay_across(origin - end, rate) + later, origin

    parts = in_order(prefixes, x) * xp.ones_like(rate * u[:1]), side * in_order(prefixes, u)
    total, origin = [
        rows_at(slice_with_zeros(each, -1, len(each)), prefixes.reach)
        for each in scan_runs(join, prefixes.heads, *parts)
    ]
    gap = xp.where(align_axes(reach_of(prefixes), x) > 0, side * rows_at(v, prefixes.asked) - origin, 0)
    return rows_back(total * xp.exp(rate * gap), prefixes.asked)
