"""Running sums, windows and decay. None subtracts, so an entry outside a range has no effect on its sum.

Row i of a result has the bound `start + step * i`, which may lie outside the axis.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from identity_search.export.routines.arrays import AnyArray
from identity_search.export.routines.arrays.arithmetic import is_float, real_part, scalar_array, whole_power


def aligned(x: AnyArray, like: AnyArray) -> AnyArray:
    """With axes of length 1 added at the end, so that it broadcasts from the first axis on."""
    return x.reshape(x.shape + (1,) * (like.ndim - x.ndim))


def padded(x: AnyArray, start: int, stop: int) -> AnyArray:
    """`x[start:stop]`, with zeros beyond both ends."""
    if 0 <= start <= stop <= len(x):
        return x[start:stop]
    result = np.zeros_like(x, shape=(stop - start, *x.shape[1:]))
    inside = x[max(start, 0) : max(stop, 0)]
    result[max(-start, 0) :][: len(inside)] = inside
    return result


def clipped(x: AnyArray, start: int, step: int, count: int) -> AnyArray:
    """The rows at the bounds, each moved to the nearest row that exists."""
    if step and 0 <= start < len(x) and 0 <= start + step * (count - 1) < len(x):
        return x[start::step][:count]
    return x[np.clip(start + step * np.arange(count), 0, len(x) - 1)]


def prefix_totals(x: AnyArray) -> AnyArray:
    """Row p is the sum of the first p rows. A reversed view gives a reversed view, so that turning back is free."""
    totals = np.empty_like(x, shape=(len(x) + 1, *x.shape[1:]))[:: -1 if x.strides[0] < 0 else 1]
    totals[0] = 0
    # Pairs keep more of float32's digits than np.cumsum. They are also about twice as fast, except for many sums
    # whose terms lie fewer than 12 entries apart.
    is_narrow = x.size > len(x) and abs(totals.strides[0]) // x.itemsize < 12
    if x.dtype == object or (is_narrow and x.dtype != np.float32):
        np.cumsum(x, axis=0, out=totals[1:])
    else:
        totals[1:] = x
        accumulate_pairs(totals[1:])
    return totals


def accumulate_pairs(x: AnyArray) -> None:
    """A running sum in place: that of the sums of neighbours gives every other row."""
    if len(x) < 64:
        np.cumsum(x, axis=0, out=x)
    else:
        x[1::2] += x[:-1:2]
        accumulate_pairs(x[1::2])
        x[2::2] += x[1:-1:2]


def sums_before(x: AnyArray, start: int, step: int, count: int) -> AnyArray:
    return clipped(prefix_totals(x), start, step, count)


def sums_from(x: AnyArray, start: int, step: int, count: int) -> AnyArray:
    return clipped(prefix_totals(x[::-1])[::-1], start, step, count)


def counts_before(length: int, start: int, step: int, count: int) -> AnyArray:
    """How many places of an axis of this length lie before each bound."""
    if step and 0 <= start <= length and 0 <= start + step * (count - 1) <= length:
        return np.arange(start, start + step * count, step)
    return np.clip(start + step * np.arange(count), 0, length)


def counts_from(length: int, start: int, step: int, count: int) -> AnyArray:
    return counts_before(length, length - start, -step, count)


def band_counts(length: int, low: int, high: int, step: int, count: int) -> AnyArray:
    return counts_before(length, max(low, high), step, count) - counts_before(length, low, step, count)


def window_sums(x: AnyArray, low: int, high: int, step: int, count: int) -> AnyArray:
    width, travel = high - low, step * (count - 1)
    if width <= 0 or not count or not x.size:
        return np.zeros((count, *x.shape[1:]), x.dtype)
    if width > len(x):  # every window reaches an end
        from_the_start = aligned(low + step * np.arange(count) <= 0, x)
        return np.where(from_the_start, sums_before(x, high, step, count), sums_from(x, low, step, count))
    first, last = (min(max(place, -width), len(x)) for place in sorted((low, low + travel)))
    # Up to a width of about 32, a few whole passes are faster than two running sums over many short blocks.
    sliding = doubled_windows if width <= 32 else blocked_windows
    return clipped(sliding(x, first, last - first + 1, width), low - first, step, count)


def doubled_windows(x: AnyArray, first: int, count: int, width: int) -> AnyArray:
    """Windows of 1, 2, 4, ... entries, joined by the binary digits of the width."""
    x, span, done, parts = padded(x, first, first + count + width - 1), 1, 0, []
    while done < width:
        if width & span:
            parts.append(x[done : done + count])
            done += span
        if done < width:
            x, span = x[:-span] + x[span:], 2 * span
    total = parts.pop() if width > 1 else parts.pop().copy()
    for part in parts:
        total += part
    return total


def blocked_windows(x: AnyArray, first: int, count: int, width: int) -> AnyArray:
    """With blocks as long as the window, each window is the tail of one block and the head of the next."""
    blocks = -(-count // width)
    x = padded(x, first, first + (blocks + 1) * width).reshape(blocks + 1, width, *x.shape[1:])
    tails = np.empty_like(x[:-1])
    np.cumsum(x[:-1, ::-1], axis=1, out=tails[:, ::-1])
    tails[:, 1:] += np.cumsum(x[1:, :-1], axis=1)
    return tails.reshape(blocks * width, *x.shape[2:])[:count]


def scanned(join: Callable[..., Sequence[AnyArray]], *parts: AnyArray) -> Sequence[AnyArray]:
    """Every prefix under an associative `join(*earlier, *later)`, in linear work, by pairing neighbours."""
    if len(parts[0]) < 2:
        return parts
    odd = scanned(join, *join(*(x[:-1:2] for x in parts), *(x[1::2] for x in parts)))
    even = join(*(x[: (len(parts[0]) - 1) // 2] for x in odd), *(x[2::2] for x in parts))
    results = [np.empty_like(new, shape=(len(x), *new.shape[1:])) for x, new in zip(parts, odd)]
    for result, x, odds, evens in zip(results, parts, odd, even):
        result[:1], result[1::2], result[2::2] = x[:1], odds, evens
    return results


def scanned_in_runs(join: Callable[..., Sequence[AnyArray]], heads: AnyArray, *parts: AnyArray) -> Sequence[AnyArray]:
    """A scan that starts afresh wherever `heads` holds, if that is given."""

    def restarting(*both: AnyArray) -> list[AnyArray]:
        (was_head, *earlier), (is_head, *later) = both[: len(both) // 2], both[len(both) // 2 :]
        joined = zip(later, join(*earlier, *later))
        return [was_head | is_head, *(np.where(aligned(is_head, own), own, longer) for own, longer in joined)]

    return scanned(join, *parts) if heads is None else scanned(restarting, heads, *parts)[1:]


def decayed(x: AnyArray, g: AnyArray) -> AnyArray:
    """y[i] = x[i] + g * y[i - 1], by the same pairing of neighbours. No negative power of g is formed."""
    y = np.empty_like(x, np.result_type(x, g), shape=np.broadcast_shapes(x.shape, g.shape))
    y[:1] = x[:1]
    if len(x) > 1:
        y[1::2] = odd = decayed(g * x[:-1:2] + x[1::2], g * g)
        y[2::2] = g * odd[: (len(x) - 1) // 2] + x[2::2]
    return y


def decayed_before(x: AnyArray, start: int, count: int, g: Any) -> AnyArray:
    """The sum over j < start + i of g**(start + i - 1 - j) * x[j]."""
    g = aligned(scalar_array(g)[None], x)
    y = padded(decayed(x, g), start - 1, start - 1 + count)
    inside = max(len(x) + 1 - start, 0)
    if len(x) and inside < count:  # past the end, the last value goes on decaying
        y[inside:] = decayed(x, g)[-1:] * whole_power(g, aligned(np.arange(inside, count) + start - len(x), x))
    return y


def decayed_from(x: AnyArray, start: int, count: int, g: Any) -> AnyArray:
    """The sum over j >= start + i of g**(j - start - i) * x[j]."""
    return decayed_before(x[::-1], len(x) - start - count + 1, count, g)[::-1]


def rows_at(x: AnyArray, places: AnyArray) -> AnyArray:
    """`x[places]` along the first axis, for each batch by itself. A slice or None stands for a run of rows, or all."""
    if not isinstance(places, np.ndarray):
        return x if places is None else x[places]
    if places.size == len(places) and places.size:
        return x[places.ravel()] if x.ndim > 1 and not x.flags.c_contiguous else x.take(places.ravel(), axis=0)
    return np.take_along_axis(x.T, aligned(places, x).T, axis=-1).T  # one batch after the other, for the cache


def exponential_totals(x: AnyArray, a: AnyArray, b: AnyArray, reach: AnyArray, heads: AnyArray = None) -> AnyArray:
    """The sum over j < reach[i] of exp(a[i] + b[j]) * x[j]. Each partial sum has its own largest exponent taken out."""

    def join(earlier: AnyArray, low: AnyArray, later: AnyArray, high: AnyArray) -> tuple[AnyArray, AnyArray]:
        top = np.maximum(low, high)
        return earlier * np.exp(low - top) + later * np.exp(high - top), top

    top = np.maximum(b.real, np.finfo(b.dtype).min) if is_float(b) else real_part(b)
    totals, tops = (padded(y, -1, len(y)) for y in scanned_in_runs(join, heads, x * np.exp(b - top), top))
    exponents = np.where(aligned(reach, x) > 0, a + rows_at(tops, reach), 0)
    return rows_at(totals, reach) * np.exp(exponents)


def exponentials_before(x: AnyArray, start: int, count: int, a: AnyArray, b: AnyArray) -> AnyArray:
    return exponential_totals(x, a, b, counts_before(len(x), start, 1, count))


def exponentials_from(x: AnyArray, start: int, count: int, a: AnyArray, b: AnyArray) -> AnyArray:
    return exponential_totals(x[::-1], a, b[::-1], counts_from(len(x), start, 1, count))
