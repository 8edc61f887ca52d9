"""Local centres, and moments of windows about them. The window of row i is low <= j - i < high.

The last entry of a block of w lies in all the w windows that start in that block, so it is the centre of them all.
"""

from collections.abc import Sequence
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import power_by_squaring
from identity_search.emit.runtime.arrays.centres import as_centre, block_columns
from identity_search.emit.runtime.arrays.primitives import move_axis, put_at, rows_at, slice_with_zeros, take_along
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.blocks import tight_window
from identity_search.emit.runtime.shared.running_sums import rows_at_bounds, sliding_sums


def block_centres(x: Array, low: int, width: int, count: int) -> Array:
    """One row for each `width` windows. A window that is clipped gets the entry at that end."""
    return as_centre(rows_at_bounds(x, low + width - 1, width, (count - 1) // width + 1))


def window_centres(low: int, high: int, count: int, x: Array) -> Array:
    low, width = tight_window(len(x), low, high, count)
    if width <= 0 or not count or 0 in x.shape:
        return slice_with_zeros(x[:0], 0, count)
    return take_along(block_centres(x, low, width, count), xp.arange(count, device=x.device) // width)


def window_moments(low: int, high: int, count: int, *factors: Any) -> Array:
    """The sums of (x[j] - its centre)**p * ..., for the factors x, p, ... With the power 0, x is taken as it is."""
    arrays, powers = factors[::2], factors[1::2]
    low, width = tight_window(len(arrays[0]), low, high, count)
    if width <= 0 or not count or any(0 in x.shape for x in arrays):
        return slice_with_zeros(sum(x[:0] for x in arrays), 0, count)
    return long_moments(arrays, powers, low, width, count)


def block_moments(arrays: Sequence[Array], powers: Sequence[int], low: int, width: int, count: int) -> Array:
    """The windows that share a centre cover two blocks, which become one column."""
    blocks, terms = (count - 1) // width + 1, None
    for x, power in zip(arrays, powers):
        factor = block_columns(slice_with_zeros(x, low, low + (blocks + 1) * width), width)
        if power:
            factor -= block_centres(x, low, width, count)
        factor = power_by_squaring(factor, power) if power > 1 else factor
        terms = factor if terms is None else terms * factor
    if low < 0 or low + count + width - 1 > len(x):
        places = block_columns(xp.arange(low, low + (blocks + 1) * width, device=x.device), width)
        terms = xp.where(align_axes((places >= 0) & (places < len(x)), terms), terms, 0)
    sums = move_axis(sliding_sums(terms, 0, width, width), 0, 1)
    return sums.reshape(blocks * width, *sums.shape[2:])[:count]


long_moments = block_moments


def group_centres(groups: tuple[Array, Array, int], x: Array) -> Array:
    """For each j, a member of its group."""
    u, _, span = groups
    return rows_at(as_centre(put_at(slice_with_zeros(x[:0], 0, span), (u,), x)), u)
