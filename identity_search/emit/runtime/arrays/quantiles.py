"""The primitives of quantiles."""

from fractions import Fraction
from typing import Any

import numpy as np
import scipy.ndimage

from identity_search.emit.runtime.arrays import AnyArray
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
    is_one_place = all(rank.size == 1 for rank in ranks)
    placed = np.partition(x, [rank.item() for rank in ranks], axis=0) if is_one_place else np.sort(x, axis=0)
    return [rows_at(placed, rank) for rank in ranks]


def select_in_ranges(x: AnyArray, start: AnyArray, count: AnyArray, *ranks: AnyArray) -> list[AnyArray]:
    """SciPy has heaps for one rank in windows of one length. Its older releases sort each window."""
    has_heaps = np.lib.NumpyVersion(scipy.__version__) >= "1.17.0" and x.dtype.char in "fd"
    ranks = tuple(map(one_if_equal, ranks))
    is_one_filter = all(each.size == 1 for each in (count, *ranks)) and count.item() > 0
    if not (has_heaps and is_one_filter and x.size and start.size) or np.isnan(x).any():
        return select_in_tree(x, start, count, *ranks)
    width, lanes = count.item(), np.moveaxis(x, 0, -1)  # no window reaches from one lane into the next
    filtered = [scipy.ndimage.rank_filter(lanes.ravel(), rank.item(), width) for rank in ranks]
    return [rows_at(np.moveaxis(each.reshape(lanes.shape), -1, 0)[width // 2 :], start) for each in filtered]
