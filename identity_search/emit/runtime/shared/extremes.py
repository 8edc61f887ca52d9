"""Maxima over ranges that move, and over the j whose keys compare with those of i. That of nothing is 0."""

from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.folds import maxima_by_row, prefix_maxima
from identity_search.emit.runtime.arrays.primitives import reverse_rows, rows_at, rows_back, slice_with_zeros
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.bands import Band, fold_band
from identity_search.emit.runtime.shared.blocks import heads_and_tails, tight_window
from identity_search.emit.runtime.shared.prefixes import Prefixes, in_order, reach_of
from identity_search.emit.runtime.shared.running_sums import rows_at_bounds, window_counts
from identity_search.emit.runtime.shared.scans import scan_runs


def maxima_before(x: Array, start: int, count: int) -> Array:
    return rows_at_bounds(prefix_maxima(x), start, 1, count)


def maxima_from(x: Array, start: int, count: int) -> Array:
    return rows_at_bounds(reverse_rows(prefix_maxima(reverse_rows(x))), start, 1, count)


def window_maxima(x: Array, low: int, high: int, count: int) -> Array:
    start, width = tight_window(len(x), low, high, count)
    if width <= 0 or not count or 0 in x.shape:
        return slice_with_zeros(x[:0], 0, count)
    [head], [tail] = heads_and_tails(lambda part: [prefix_maxima(part)], start, width, count, edged=[x])
    has_head = align_axes(xp.arange(count, device=x.device) % width > 0, x)
    is_filled = align_axes(window_counts(len(x), low, high, 1, count, x) > 0, x)
    return xp.where(is_filled, xp.where(has_head, xp.maximum(head, tail), tail), 0)


def order_maxima(x: Array, prefixes: Prefixes) -> Array:
    x = in_order(prefixes, x)
    if prefixes.heads is None:
        maxima = prefix_maxima(x)
    else:
        maxima = slice_with_zeros(scan_runs(lambda *pair: [xp.maximum(*pair)], prefixes.heads, x)[0], -1, len(x))
    return rows_back(rows_at(maxima, reach_of(prefixes)), prefixes.asked)


def band_maxima(x: Array, band: Band) -> Array:
    has_terms = band.low < band.high
    first = rows_at(slice_with_zeros(in_order(band.prefixes, x), -1, len(x)), (band.low + 1) * has_terms)

    def join(earlier: Sequence[Array], later: Sequence[Array]) -> list[Array]:
        return [xp.maximum(earlier[0], later[0])]

    return fold_band(band, join, lambda _, largest: largest, x, fold=xp.maximum, total=first)


def group_maxima(x: Array, groups: tuple[Array, Array, int]) -> Array:
    u, v, span = groups
    return rows_at(maxima_by_row(x, u, span), v)
