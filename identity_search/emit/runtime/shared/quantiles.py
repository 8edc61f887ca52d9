"""Medians, quantiles and the entries at some rank, with NumPy's interpolation. A nan sorts last."""

import math
from collections.abc import Callable
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float
from identity_search.emit.runtime.arrays.primitives import rows_at, rows_back, slice_with_zeros
from identity_search.emit.runtime.arrays.quantiles import (
    may_hold,
    one_if_equal,
    select_along,
    select_in_ranges,
    split_level,
)
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.bands import Band, band_counts, band_sums, one_band
from identity_search.emit.runtime.shared.prefixes import in_order
from identity_search.emit.runtime.shared.repairs import HAS_FUNCTION
from identity_search.emit.runtime.shared.running_sums import prefix_totals


def axis_quantiles(x: Array, axes: int, level: Any, method: str, ties: str, kept: Array = None) -> Array:
    """Over the first few axes, of the entries that are kept."""
    x = x.reshape(math.prod(x.shape[:axes]), *x.shape[axes:])
    count, is_nan = xp.full((1,) * x.ndim, len(x), device=x.device), x != x
    if kept is not None:
        kept = kept.reshape(len(x), *kept.shape[axes:])
        count, is_nan, x = kept.sum(0)[None], is_nan & kept, xp.where(kept, x, math.nan if is_float(x) else math.inf)

    def select(*ranks: Array) -> list[Array]:
        found = select_along(slice_with_zeros(x, 0, max(len(x), 1)), *ranks)
        if ties == "stable" or not getattr(x, "requires_grad", False):
            return found
        totals = [xp.where(x == each, gradient_only(x), 0).sum(0) for each in found]
        return [share_gradient(each, total, (x == each).sum(0), ties) for each, total in zip(found, totals)]

    return interpolate(select, x, count, is_nan.any(0) if may_hold(is_nan) else None, level, method)[0]


def range_quantiles(x: Array, start: Array, count: Array, level: Any, method: str, ties: str) -> Array:
    """Of `x[start:start + count]`, as far as that lies on the axis."""
    if may_hold((start < 0) | (count < 0) | (start > len(x) - count)):
        stop = (start + count.clip(0, len(x))).clip(0, len(x))
        start = xp.minimum(start.clip(0), stop)
        count = stop - start
    x, count, has_nan = slice_with_zeros(x, 0, max(len(x), 1)), one_if_equal(count), None
    if may_hold(is_nan := x != x):
        nans = prefix_totals(1 * is_nan)
        has_nan = rows_at(nans, start + count) > rows_at(nans, start)

    def select(*ranks: Array) -> list[Array]:
        found = select_in_ranges(x, start, count, *ranks)
        if ties == "stable" or not getattr(x, "requires_grad", False):
            return found
        places, keys = align_axes(xp.arange(len(x), device=x.device), x), xp.nan_to_num(x, math.inf)
        bands = [one_band(">= <", places, start, start + count, keys, xp.nan_to_num(each)) for each in found]
        totals = [band_sums(band, gradient_only(x)) for band in bands]
        return [share_gradient(each, total, band_counts(band), ties) for each, total, band in zip(found, totals, bands)]

    return interpolate(select, x, count, has_nan, level, method)


def band_quantiles(x: Array, band: Band, level: Any, method: str, ties: str) -> Array:
    start, count = align_axes(band.low, x), align_axes(band.high - band.low, x)
    value = range_quantiles(in_order(band.prefixes, x), start, count, level, method, ties)
    return rows_back(value, band.prefixes.asked)


def interpolate(
    select: Callable[..., list[Array]], x: Array, count: Array, has_nan: Array, level: Any, method: str
) -> Array:
    """`select` gives the entries at some ranks. Where there is a nan, the last rank is asked for, which holds it."""
    last = (count - 1).clip(0)
    lower, weight, reads_next = (level.clip(0), 0, False) if method == "rank" else split_level(last, level, x, method)
    if method == "higher":
        lower = lower + (weight > 0)
    elif method == "nearest":
        lower = lower + ((weight > 0.5) | ((weight == 0.5) & (lower & 1 == 1)))
    if has_nan is not None and method != "rank":
        lower = xp.where(has_nan, last, lower)
    ranks = (
        [lower, lower + reads_next] if method in ("median", "linear", "midpoint") and may_hold(reads_next) else [lower]
    )
    found = select(*[xp.minimum(rank, last) for rank in ranks])
    value, above = found[0], found[-1]
    if method == "median" and len(found) > 1:
        value = xp.where(reads_next, (value + above) * weight, value)
    elif method in ("linear", "midpoint"):
        value = xp.where(weight < 0.5, value + (above - value) * weight, above - (above - value) * (1 - weight))
    return xp.where(count > 0, value, math.nan) if may_hold(count == 0) else value


def gradient_only(x: Array) -> Array:
    """Zeros, with the gradient of a tensor."""
    return xp.where(xp.isfinite(x), x - x.detach(), 0)


def share_gradient(value: Array, total: Array, count: Array, ties: str) -> Array:
    """The same value, whose gradient goes evenly to the `count` entries that equal it. `total` has theirs."""
    if ties == "unknown" and HAS_FUNCTION and may_hold(count > 1):
        raise ValueError("sorted entries tie, and only the library knows which of them gets the gradient")
    return xp.where((count > 1) & xp.isfinite(value), value.detach() + total / count.clip(1), value)
