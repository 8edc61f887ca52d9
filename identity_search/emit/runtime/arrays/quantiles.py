"""The primitives of quantiles."""

from fractions import Fraction
from typing import Any

import numpy as np
import scipy.ndimage

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.keys import ranking_of
from identity_search.emit.runtime.arrays.primitives import rows_at
from identity_search.emit.runtime.shared.selection import select_in_tree


def may_hold(condition: AnyArray) -> bool:
    """Whether it holds anywhere. PyTorch cannot always rule that out."""
    return bool(condition.any())


def one_if_equal(rows: AnyArray) -> AnyArray:
    """The first row, if all are the same."""
    return rows if (rows != rows[:1]).any() else rows[:1]


def split_level(last: AnyArray, level: Any, x: AnyArray, method: str) -> tuple[AnyArray, AnyArray, AnyArray]:
    """The rank at or below `last * level`, the weight of the next, and where that is read.

    NumPy's interpolation reads it at the weight 0 too, which shows only beside an infinity.
    """
    is_exact = x.dtype == object and method in ("median", "linear")
    level = np.asarray(level, object if is_exact else float)
    if not np.all((level >= 0) & (level <= 1)):
        raise ValueError("the level of a quantile must be from 0 to 1")
    place = last * level
    lower = place.astype(float).astype(np.intp)
    lower = lower - (place < lower)  # a fraction may have been rounded up
    weight = place - lower
    if method == "midpoint":
        weight = (weight > 0) * (Fraction(1, 2) if x.dtype == object else 0.5)
    has_inf = method != "median" and x.dtype != object and np.isinf(x).any()
    return lower, weight if method in ("higher", "nearest") else weight.astype(x.dtype), (weight > 0) | has_inf


def select_along(x: AnyArray, *ranks: AnyArray) -> list[AnyArray]:
    """The ranks rise. NumPy vectorises a partition at one place, and not one at two."""
    if any(rank.size != 1 for rank in ranks):
        rising = np.sort(x, axis=0)
        return [rows_at(rising, rank) for rank in ranks]
    placed, places = x.copy("K"), [rank.item() for rank in ranks]
    for passed, place in zip([-1, *places], places):
        if place > passed:
            placed[passed + 1 :].partition(place - passed - 1, axis=0)
    return [placed[[place]] for place in places]


def select_in_ranges(x: AnyArray, start: AnyArray, count: AnyArray, *ranks: AnyArray) -> list[AnyArray]:
    """Groups take two sorts, and windows of one length SciPy's heaps, which releases before 1.17 may lack."""
    if not x.size or any(not 0 < each.size == len(each) for each in (start, count, *ranks)):
        return select_in_tree(x, start, count, *ranks)
    has_heaps = np.lib.NumpyVersion(scipy.__version__) >= "1.17.0" and x.dtype.char in "fd" and not np.isnan(x).any()
    start, count, *spread = np.broadcast_arrays(start, count, *ranks)
    if are_groups(start, count):
        return select_in_groups(x, start, count, *spread)
    longest = count.argmax()
    is_usual = np.logical_and.reduce([each == each[longest] for each in (count, *spread)]).ravel()
    if not (has_heaps and count[longest]) or 2 * np.count_nonzero(is_usual) < len(start):
        return select_in_tree(x, start, count, *spread)
    width, lanes = count[longest].item(), np.moveaxis(x, 0, -1)  # no window reaches from one lane into the next
    filtered = [scipy.ndimage.rank_filter(lanes.ravel(), rank[longest].item(), width) for rank in spread]
    middles = [np.moveaxis(each.reshape(lanes.shape), -1, 0)[width // 2 :] for each in filtered]
    found = [each.take(start.ravel(), axis=0, mode="clip") for each in middles]
    if len(others := np.flatnonzero(~is_usual)):
        for each, rest in zip(found, select_in_few(x, *[each[others] for each in (start, count, *spread)])):
            each[others] = rest
    return found


def are_groups(start: AnyArray, count: AnyArray) -> bool:
    """Whether each range is the one before it, or lies after that. Windows fail at once in the middle."""
    for part in (slice(len(start) // 2, len(start) // 2 + 2), slice(None)):
        steps, lengths = np.diff(start[part], axis=0), count[part]
        if not ((steps >= lengths[:-1]) | ((steps == 0) & (lengths[1:] == lengths[:-1]))).all():
            return False
    return True


def select_in_groups(x: AnyArray, start: AnyArray, count: AnyArray, *ranks: AnyArray) -> list[AnyArray]:
    is_cut = np.zeros(len(x) + 1, bool)
    is_cut[start] = is_cut[start + count] = True
    order, groups = ranking_of(x), is_cut.cumsum(dtype=np.min_scalar_type(np.count_nonzero(is_cut)))
    rising = rows_at(x, rows_at(order, np.argsort(groups[order], axis=0, kind="stable")))
    return [rising.take((start + rank).ravel(), axis=0, mode="clip") for rank in ranks]


def select_in_few(x: AnyArray, start: AnyArray, count: AnyArray, *ranks: AnyArray) -> list[AnyArray]:
    """By a tree of only the rows that the ranges cover, such as the clipped windows at both ends."""
    opened, closed = (np.bincount(end.ravel(), minlength=len(x) + 1) for end in (start, start + count))
    covered = np.flatnonzero((opened - closed).cumsum())
    return select_in_tree(x[covered] if len(covered) else x[:1], np.searchsorted(covered, start), count, *ranks)
