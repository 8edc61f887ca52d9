"""Sums of exp(a[i] + b[j]) * x[j], where a or b alone may overflow. Row i of a result has the bound `start + i`.

A partial sum is a pair (total, top) that stands for total * exp(top), where the top is near its largest exponent.
"""

from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import scale_exponents
from identity_search.emit.runtime.arrays.folds import maxima_by_row
from identity_search.emit.runtime.arrays.primitives import (
    reverse_rows,
    rows_at,
    rows_back,
    slice_with_zeros,
    sums_by_row,
)
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.bands import Band, fold_band
from identity_search.emit.runtime.shared.blocks import heads_and_tails, tight_window
from identity_search.emit.runtime.shared.groups import group_counts
from identity_search.emit.runtime.shared.prefixes import Prefixes, in_order, reach_of
from identity_search.emit.runtime.shared.running_sums import counts_before, counts_from, rows_at_bounds, window_counts
from identity_search.emit.runtime.shared.scans import scan_runs


def add_scaled(earlier: Array, low: Array, later: Array, high: Array) -> tuple[Array, Array]:
    top = xp.maximum(low, high)
    return earlier * xp.exp(low - top) + later * xp.exp(high - top), top


def unscale(total: Array, top: Array, a: Array, has_terms: Array) -> Array:
    """The sum times exp(a). Half of the exponent stays in range wherever the product does."""
    half = xp.exp(xp.where(align_axes(has_terms, total), a + top, 0) / 2)
    return total * half * half


def scaled_runs(x: Array, b: Array, heads: Array) -> Sequence[Array]:
    """Row p is the pair for the first p rows, or for those since the last of the `heads`."""
    top = scale_exponents(b)
    return [slice_with_zeros(y, -1, len(y)) for y in scan_runs(add_scaled, heads, x * xp.exp(b - top), top)]


def scaled_prefixes(x: Array, b: Array) -> Sequence[Array]:
    return scaled_runs(x, b, None)


def exponentials_before(x: Array, start: int, count: int, a: Array, b: Array) -> Array:
    total, top = [rows_at_bounds(y, start, 1, count) for y in scaled_prefixes(x, b)]
    return unscale(total, top, a, counts_before(len(x), start, 1, count, x) > 0)


def exponentials_from(x: Array, start: int, count: int, a: Array, b: Array) -> Array:
    pair = scaled_prefixes(reverse_rows(x), reverse_rows(b))
    total, top = [rows_at_bounds(reverse_rows(y), start, 1, count) for y in pair]
    return unscale(total, top, a, counts_from(len(x), start, 1, count, x) > 0)


def window_exponentials(x: Array, low: int, high: int, count: int, a: Array, b: Array) -> Array:
    start, width = tight_window(len(x), low, high, count)
    if width <= 0 or not count or 0 in x.shape or 0 in b.shape:
        return exponentials_before(x[:0], 0, count, a, b[:0])
    head, tail = heads_and_tails(scaled_prefixes, start, width, count, edged=[b], zeroed=[x])
    has_terms = window_counts(len(x), low, high, 1, count, x) > 0
    has_head = has_terms & (xp.arange(count, device=x.device) % width > 0)
    return unscale(head[0], head[1], a, has_head) + unscale(tail[0], tail[1], a, has_terms)


def order_exponentials(prefixes: Prefixes, x: Array, a: Array, b: Array) -> Array:
    x, b, reach = in_order(prefixes, x), in_order(prefixes, b), reach_of(prefixes)
    total, top = scaled_prefixes(x, b) if prefixes.heads is None else scaled_runs(x, b, prefixes.heads)
    sums = unscale(rows_at(total, reach), rows_at(top, reach), rows_at(a, prefixes.asked), reach > 0)
    return rows_back(sums, prefixes.asked)


def band_exponentials(band: Band, x: Array, a: Array, b: Array) -> Array:
    a, top = rows_at(a, band.prefixes.asked), scale_exponents(b)

    def read(is_taken: Array, total: Array, top: Array) -> Array:
        return unscale(total, top, a, is_taken)

    return fold_band(band, lambda earlier, later: add_scaled(*earlier, *later), read, x * xp.exp(b - top), top)


def group_exponentials(groups: tuple[Array, Array, int], x: Array, a: Array, b: Array) -> Array:
    u, v, span = groups
    tops = maxima_by_row(scale_exponents(b), u, span)
    totals = sums_by_row(x * xp.exp(b - rows_at(tops, u)), u, span)
    return unscale(rows_at(totals, v), rows_at(tops, v), a, group_counts(groups) > 0)
