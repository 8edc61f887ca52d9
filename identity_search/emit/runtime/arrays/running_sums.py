"""Running sums and windows, tuned for NumPy: in place, by pairs, and in tiles that stay in the cache."""

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.primitives import slice_with_zeros

TILE = 2**17
"""So many entries stay in the cache from one pass to the next."""


def is_narrow(x: AnyArray) -> bool:
    """Whether its rows are so short that NumPy's loops are slow on every other row. That ends at about 12 entries."""
    return bool(x.size > len(x) and abs(x.strides[0]) < 12 * x.itemsize)


def prefix_totals(x: AnyArray) -> AnyArray:
    """Row p is the sum of the first p rows. They are added in place, and by pairs where that pays.

    A reversed view gives a reversed view, so that reversing the result is free.
    """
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


def sliding_sums(x: AnyArray, start: int, count: int, width: int) -> AnyArray:
    """The sums of `count` windows from row `start` on. NumPy's running sums are slow, so this adds slices."""
    x = slice_with_zeros(x, start, start + count - 1 + width)
    if width <= 16:  # so few passes gain nothing from tiles
        return doubled_windows(x, width)
    if x.ndim > 1 and x.flags.f_contiguous:  # as one vector, without the windows that span two columns
        return tiled_windows(x.ravel("F"), width).reshape(x.shape, order="F")[:count]
    return tiled_windows(x, width)[:count]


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
