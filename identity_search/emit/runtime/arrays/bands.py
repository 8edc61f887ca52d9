"""Running sums, windows and decay. None subtracts, so an entry outside a range has no effect on its sum.

Row i of a result has the bound `start + step * i`, which may lie outside the axis.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import is_float, real_part, scalar_array, whole_power

TILE = 2**17
"""So many entries stay in the cache from one pass to the next."""


def is_narrow(x: AnyArray) -> bool:
    """Whether its rows are so short that NumPy's loops are slow on every other row. That ends at about 12 entries."""
    return bool(x.size > len(x) and abs(x.strides[0]) < 12 * x.itemsize)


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
    # Pairs keep more of float32's digits than np.cumsum. In float64 the processor decides which is faster, but pairs
    # lose on narrow rows and on fewer than about 10,000 entries.
    if x.dtype == object or (x.dtype != np.float32 and (x.size < 10_000 or is_narrow(totals))):
        np.add.accumulate(x, out=totals[1:])
        return totals
    rows = TILE if x.ndim == 1 else len(x) + 1
    for start in range(0, len(x), rows):
        totals[start + 1 : start + rows + 1] = x[start : start + rows]
        accumulate_pairs(totals[start : start + rows + 1])
    return totals


def accumulate_pairs(x: AnyArray) -> None:
    """A running sum in place: that of the sums of neighbours gives every other row."""
    if len(x) < 64:
        np.add.accumulate(x, out=x)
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
    return clipped(whole_windows(padded(x, first, last + width), width), low - first, step, count)


def whole_windows(x: AnyArray, width: int) -> AnyArray:
    """The sum of each window that lies inside the array, a tile at a time."""
    if width <= 16:  # so few passes gain nothing from tiles
        return doubled_windows(x, width)
    if x.ndim > 1 and x.flags.f_contiguous:  # as one vector, without the windows that span two columns
        return tiled_windows(x.ravel("F"), width).reshape(x.shape, order="F")[: len(x) - width + 1]
    return tiled_windows(x, width)[: len(x) - width + 1]


def tiled_windows(x: AnyArray, width: int) -> AnyArray:
    """In an array as long as x, whose last rows are not set."""
    sums, count = np.empty_like(x), len(x) - width + 1
    rows = max(TILE * len(x) // x.size, 4 * width)  # neighbouring tiles overlap by a window
    for start in range(0, count, rows):
        sums[start : min(start + rows, count)] = paired_windows(x[start : start + rows + width - 1], width)
    return sums


def paired_windows(x: AnyArray, width: int) -> AnyArray:
    """In linear work. Two neighbouring windows share all but their ends, and that is a window of sums of pairs."""
    if width <= (4096 if is_narrow(x) else 8):  # up to here, the passes of doubling are faster
        return doubled_windows(x, width)
    count, pairs = len(x) - width + 1, (width - 1) // 2
    stop = 2 * ((count - 1) // 2 + pairs)
    shared = paired_windows(x[1:stop:2] + x[2 : stop + 1 : 2], pairs)
    if width % 2 == 0:
        shared += x[width - 1 :: 2]
    sums = np.empty_like(x[:count])
    np.add(x[:count:2], shared, out=sums[::2])
    np.add(shared[: count // 2], x[width::2], out=sums[1::2])
    return sums


def doubled_windows(x: AnyArray, width: int) -> AnyArray:
    """Windows of 1, 2, 4, ... entries, joined by the binary digits of the width."""
    count, span, done, parts = len(x) - width + 1, 1, 0, []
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
