"""The entry at some rank in each of many ranges."""

import math

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.keys import ranking_of
from identity_search.emit.runtime.arrays.orders import as_index, split_ranks
from identity_search.emit.runtime.arrays.primitives import put_at, rows_at, rows_back, take_along


def select_in_tree(x: Array, start: Array, count: Array, *ranks: Array) -> list[Array]:
    """For each array of ranks, `sort(x[start:start + count])[rank]`, by the wavelet tree of a dominance sum.

    The ranks of x are split by one binary digit at a time, and each range follows the half that holds its entry.
    """
    length, *batch = x.shape
    digits = math.ceil(math.log2(length))
    total, order = 2**digits * math.prod(batch), ranking_of(x)
    offsets = as_index(xp.arange(0, total, 2**digits, device=x.device), total).reshape(batch)
    held = as_index(xp.arange(2**digits, device=x.device), total)
    at = xp.broadcast_to(held[:length].reshape(length, *[1] * len(batch)), x.shape)
    held = put_at(xp.tile(held, (math.prod(batch),)), (offsets + at,), rows_back(at, order))
    shape = xp.broadcast_shapes((1, *batch), *[each.shape for each in (start, count, *ranks)])
    ends = as_index(xp.stack([xp.broadcast_to(offsets + end, shape) for end in (start, start + count)]), total)[:, None]
    rank = as_index(xp.stack([xp.broadcast_to(each, shape) for each in ranks]), total)
    for digit in reversed(range(digits)):
        held, lower, _ = split_ranks(held, held & (1 << digit) == 0, ends, 0)
        passes = rank >= lower[1] - lower[0]
        rank = rank - passes * (lower[1] - lower[0])
        ends = lower + passes * (total // 2 + ends - 2 * lower)
    found = take_along(held, (ends[0] + rank).clip(0, total - 1)).clip(0, length - 1)  # an empty range finds any
    return [rows_at(x, rows_at(order, each)) for each in found]
