"""Running sums and windows. None subtracts, so an entry outside a range has no effect on its sum.

Row i of a result has the bound `start + step * i`, which may lie outside the axis.
"""

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.primitives import reverse_rows, slice_with_zeros, take_along
from identity_search.emit.runtime.shared import align_axes


def counts_before(length: int, start: int, step: int, count: int, like: Array = None) -> Array:
    """How many places of an axis of this length lie before each bound."""
    if step and 0 <= start <= length and 0 <= start + step * (count - 1) <= length:
        return xp.arange(start, start + step * count, step, device=like.device)
    return (start + step * xp.arange(count, device=like.device)).clip(0, length)


def counts_from(length: int, start: int, step: int, count: int, like: Array = None) -> Array:
    return counts_before(length, length - start, -step, count, like)


def window_counts(length: int, low: int, high: int, step: int, count: int, like: Array = None) -> Array:
    return counts_before(length, max(low, high), step, count, like) - counts_before(length, low, step, count, like)


def rows_at_bounds(x: Array, start: int, step: int, count: int) -> Array:
    """A bound outside the axis takes the nearest row that exists."""
    last = start + step * (count - 1)
    if step and count and 0 <= start < len(x) and 0 <= last < len(x):
        return x[start : last + 1 : step] if step > 0 else reverse_rows(x[last : start + 1 : -step])
    return take_along(x, (start + step * xp.arange(count, device=x.device)).clip(0, len(x) - 1))


def prefix_totals(x: Array) -> Array:
    """Row p is the sum of the first p rows: [1, 2, 3] gives [0, 1, 3, 6]."""
    return slice_with_zeros(x, -1, len(x)).cumsum(0)


def sums_before(x: Array, start: int, step: int, count: int) -> Array:
    return rows_at_bounds(prefix_totals(x), start, step, count)


def sums_from(x: Array, start: int, step: int, count: int) -> Array:
    return rows_at_bounds(reverse_rows(prefix_totals(reverse_rows(x))), start, step, count)


def window_sums(x: Array, low: int, high: int, step: int, count: int) -> Array:
    """Row i is the sum of x[j] over low <= j - step * i < high."""
    width, travel = high - low, step * (count - 1)
    if width <= 0 or not count or 0 in x.shape:
        return sums_before(x[:0], 0, 0, count)
    if width > len(x):  # every window reaches an end
        from_the_start = align_axes(low + step * xp.arange(count, device=x.device) <= 0, x)
        return xp.where(from_the_start, sums_before(x, high, step, count), sums_from(x, low, step, count))
    places = [low, low + travel] if step > 0 else [low + travel, low]
    first, last = [min(max(place, -width), len(x)) for place in places]
    return rows_at_bounds(sliding_sums(x, first, last + 1 - first, width), low - first, step, count)


def sliding_sums(x: Array, start: int, count: int, width: int) -> Array:
    """The sums of `count` windows from row `start` on. In blocks of that width, each is a tail and the next head."""
    blocks, rest = (count - 1) // width + 1, x.shape[1:]
    x = slice_with_zeros(x, start, start + (blocks + 1) * width).reshape(blocks + 1, width, *rest)
    sums = xp.concatenate([xp.zeros_like(x[1:, :1]), x[1:, :-1]], 1).cumsum(1)
    x = xp.flip(x[:-1], (1,))
    x = x.cumsum(1)  # each step frees the array before it
    sums += xp.flip(x, (1,))
    return sums.reshape(blocks * width, *rest)[:count]
