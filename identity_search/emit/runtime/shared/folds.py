"""Folds by any monoid: over whole axes, over ranges that move, and over the j whose keys compare with those of i."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.primitives import (
    move_axis,
    put_at,
    reverse_rows,
    rows_at,
    rows_back,
    take_along,
)
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.bands import Band, band_blocks
from identity_search.emit.runtime.shared.blocks import tight_window
from identity_search.emit.runtime.shared.dominance import Halvings
from identity_search.emit.runtime.shared.groups import group_counts
from identity_search.emit.runtime.shared.orders import one_order_in_groups
from identity_search.emit.runtime.shared.prefixes import Prefixes, in_order
from identity_search.emit.runtime.shared.running_sums import rows_at_bounds, window_counts
from identity_search.emit.runtime.shared.scans import scan_prefixes, scan_runs

WIDEST_DOUBLED = 256
"""Up to this width, the vectorised passes of doubling are quicker than two running folds."""


class Monoid(NamedTuple):
    """An element is a few arrays, its parts. `join(*one, *other)` is associative and commutative."""

    join: Any
    finish: Any
    """From the parts to the value."""
    units: Any = None
    """Of each part. None if the monoid is idempotent, so that an entry may be repeated instead."""
    empty: int = 0
    """The value of no entries."""
    reduce: Any = None
    """This and the next two are the library's own routines for one part, if it has them."""
    accumulate: Any = None
    by_rows: Any = None


def running_parts(monoid: Monoid, parts: Sequence[Array]) -> Sequence[Array]:
    return [monoid.accumulate(*parts)] if monoid.accumulate else scan_prefixes(monoid.join, *parts)


def repeated_rows(like: Array, value: Any, count: int) -> Array:
    return xp.full((count, *like.shape[1:]), value, dtype=like.dtype, device=like.device)


def with_empty_row(monoid: Monoid, values: Array) -> Array:
    return xp.concatenate([repeated_rows(values, monoid.empty, 1), values])


def whole_folds(monoid: Monoid, parts: Sequence[Array], count: int) -> Array:
    """Over the first `count` axes."""
    if monoid.reduce and 0 not in parts[0].shape:
        return monoid.reduce(parts[0], tuple(range(count)))
    parts = [x.reshape(math.prod(x.shape[:count]), *x.shape[count:]) for x in parts]
    return folds_before(monoid, parts, len(parts[0]), 1)[0]


def folds_before(monoid: Monoid, parts: Sequence[Array], start: int, count: int) -> Array:
    """Row i is the fold of the rows before `start + i`."""
    values = monoid.finish(*(running_parts(monoid, parts) if len(parts[0]) else parts))
    if start > 0 and len(values):
        return rows_at_bounds(values, start - 1, 1, count)
    return rows_at_bounds(with_empty_row(monoid, values), start, 1, count)


def folds_from(monoid: Monoid, parts: Sequence[Array], start: int, count: int) -> Array:
    mirrored = len(parts[0]) - start - count + 1
    return reverse_rows(folds_before(monoid, [reverse_rows(x) for x in parts], mirrored, count))


def padded_parts(monoid: Monoid, parts: Sequence[Array], start: int, stop: int) -> list[Array]:
    """The rows from `start` up to `stop`. Those off the axis change no fold that has a row on it."""
    padded, length = [], len(parts[0])
    counts = max(min(stop, 0) - start, 0), max(stop - max(start, length), 0)
    for at, x in enumerate(parts):
        ends = [x[:1], x[-1:]] if monoid.units is None else [repeated_rows(x, monoid.units[at], 1)] * 2
        before, after = [xp.broadcast_to(end, (count, *x.shape[1:])) for end, count in zip(ends, counts)]
        inside = x[max(start, 0) : max(stop, 0)]
        padded.append(xp.concatenate([before, inside, after]) if max(counts) else inside)
    return padded


def window_folds(monoid: Monoid, parts: Sequence[Array], low: int, high: int, count: int) -> Array:
    """Row i is the fold of the rows j with low <= j - i < high."""
    length = len(parts[0])
    start, width = tight_window(length, low, high, count)
    if width <= 0 or not count or 0 in parts[0].shape:
        return folds_before(monoid, [x[:0] for x in parts], 0, count)
    is_short = width == 1 or (monoid.units is None and width <= WIDEST_DOUBLED)
    values = monoid.finish(*(doubled_parts if is_short else block_parts)(monoid, parts, start, width, count))
    if high > 0 and low + count <= length:
        return values
    return xp.where(align_axes(window_counts(length, low, high, 1, count, values) > 0, values), values, monoid.empty)


def doubled_parts(monoid: Monoid, parts: Sequence[Array], start: int, width: int, count: int) -> Sequence[Array]:
    """Windows of 1, 2, 4, ... rows. The last two overlap."""
    parts, span = padded_parts(monoid, parts, start, start + count + width - 1), 1
    if width == 1:
        return [x + 0 if x.dtype != xp.bool else x for x in parts]  # a copy
    while span < width:
        step = min(span, width - span)
        parts, span = monoid.join(*[x[:-step] for x in parts], *[x[step:] for x in parts]), span + step
    return parts


def block_parts(monoid: Monoid, parts: Sequence[Array], start: int, width: int, count: int) -> Sequence[Array]:
    """In blocks one shorter than the window, each window is a tail of one block and a head of the next."""
    size, blocks = width - 1, (count - 1) // (width - 1) + 1
    parts = padded_parts(monoid, parts, start, start + (blocks + 1) * size)
    parts = [move_axis(x.reshape(blocks + 1, size, *x.shape[1:]), 0, 1) for x in parts]
    heads = running_parts(monoid, [x[:, 1:] for x in parts])
    parts = [reverse_rows(x) for x in running_parts(monoid, [reverse_rows(x[:, :-1]) for x in parts])]
    return [move_axis(x, 0, 1).reshape(blocks * size, *x.shape[2:])[:count] for x in monoid.join(*parts, *heads)]


def order_folds(monoid: Monoid, parts: Sequence[Array], prefixes: Prefixes) -> Array:
    parts = [in_order(prefixes, x) for x in parts]
    if len(parts[0]):
        is_plain = prefixes.heads is None
        parts = running_parts(monoid, parts) if is_plain else scan_runs(monoid.join, prefixes.heads, *parts)
    return rows_back(rows_at(with_empty_row(monoid, monoid.finish(*parts)), prefixes.reach), prefixes.asked)


def group_folds(monoid: Monoid, parts: Sequence[Array], groups: tuple[Array, Array, int]) -> Array:
    u, v, span = groups
    if not monoid.by_rows:  # as an order within the groups, in which every pair ties
        return order_folds(monoid, parts, one_order_in_groups("<=", 0 * u, 0 * v, u, v))
    values = monoid.finish(rows_at(monoid.by_rows(parts[0], u, span), v))
    return values if u is v else xp.where(align_axes(group_counts(groups) > 0, values), values, monoid.empty)


def join_pieces(monoid: Monoid, pieces: Iterable[tuple[Array, Sequence[Array]]]) -> Array:
    """Each piece counts for the rows at which it is taken."""
    total: Any = None
    for is_taken, piece in pieces:
        if total is None:
            is_filled, total = is_taken, piece
        else:
            joined = zip(monoid.join(*total, *piece), total, piece)
            total = [xp.where(is_taken, xp.where(is_filled, both, new), old) for both, old, new in joined]
            is_filled = is_filled | is_taken
    return xp.where(is_filled, monoid.finish(*total), monoid.empty)


def band_folds(monoid: Monoid, parts: Sequence[Array], band: Band) -> Array:
    pieces = band_blocks(band, lambda earlier, later: monoid.join(*earlier, *later), *parts)
    return rows_back(join_pieces(monoid, pieces), band.prefixes.asked)


def dominance_folds(monoid: Monoid, parts: Sequence[Array], halvings: Halvings) -> Array:
    return rows_back(join_pieces(monoid, dominated_blocks(monoid, parts, halvings)), halvings.asked)


def dominated_blocks(monoid: Monoid, parts: Sequence[Array], halvings: Halvings) -> Iterator[tuple[Array, list[Array]]]:
    length, extra = len(halvings.levels[0][1]), parts[0].shape[halvings.places.ndim :]
    parts = [put_at(xp.zeros((length, *extra), dtype=x.dtype, device=x.device), (halvings.places,), x) for x in parts]
    for size, split, ends in halvings.levels:
        parts = [take_along(x, split) for x in parts]
        rows = length if halvings.is_band else length // 2
        blocks = [move_axis(x[:rows].reshape(rows // size, size, *extra), 0, 1) for x in parts]
        blocks = [move_axis(x, 0, 1).reshape(rows, *extra) for x in running_parts(monoid, blocks)]
        for end in ends if halvings.is_band else [ends]:
            piece = [take_along(x, (end - 1).clip(0)) for x in blocks]
            yield align_axes(end > 0, piece[0]), piece
