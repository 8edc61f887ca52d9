"""Windows along diagonals, a row of the result at a time. None subtracts, and no array holds all the terms."""

import functools
import operator
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import in_double, is_float
from identity_search.emit.runtime.arrays.running_sums import is_narrow

DIAGONAL_TILE = 2**15
"""So many terms, and the arrays that they are made of, stay in the cache."""

MIRRORED_ROWS = 64
"""The columns that so many rows are copied from stay in the cache."""


def diagonal_windows(terms: Any, sizes: tuple[int, ...], sliding: int, commutes: int, *arrays: AnyArray) -> AnyArray:
    """Entry [i, j] is the sum of terms(*arrays)[t, rows - 1 - i + j] over i <= t < i + width.

    The last arrays are `sliding`: they have one axis for t + d. With no function, the terms are their products.
    If it `commutes`, those may change places with the first, and the result is symmetric where they are the same.
    """
    (rows, columns, width), fixed = sizes, len(arrays) - sliding
    shape = (rows + width - 1, rows + columns - 1) if min(sizes) > 0 else (0, 0)
    arrays = tuple(np.asfortranarray(x) if is_narrow(x) else x for x in arrays)  # so that the inner loops are long
    views = [np.broadcast_to(x[: shape[0], : shape[1]], shape + x.shape[2:]) for x in arrays[:fixed]]
    for x in arrays[fixed:]:
        views.append(np.lib.stride_tricks.as_strided(x, shape + x.shape[1:], (x.strides[0], *x.strides)))
    middles = [x[:, rows - 1 : rows] for x in views]
    is_symmetric = commutes and rows == columns and all(map(np.array_equal, middles[:fixed], middles[fixed:]))
    like = tile_of_terms(terms, views, 0, 0, 0, 0)
    if min(sizes) <= 0:
        return np.zeros((rows, columns, *like.shape[2:]), like.dtype)
    result = np.empty((rows, columns, *like.shape[2:]), like.dtype)
    for start in range(0, rows, width):
        fill_block(result, terms, views, start, width, int(is_symmetric))
    for start in range(0, rows, MIRRORED_ROWS) if is_symmetric else ():
        own = slice(start, start + MIRRORED_ROWS)
        result[own, :start] = result[:start, own].swapaxes(0, 1)
        below = np.tril_indices(len(result[own]), -1)
        result[own, own][below] = result[own, own][below[::-1]]
    return result


def tile_of_terms(terms: Any, views: list[AnyArray], first: int, stop: int, low: int, high: int) -> AnyArray:
    parts = [x[first:stop, low:high] for x in views]
    return terms(*parts) if terms else functools.reduce(operator.mul, parts)


def fill_block(result: AnyArray, terms: Any, views: list[AnyArray], start: int, width: int, upper: int) -> None:
    """Up to `width` rows, or their `upper` parts. Each window is a tail of the block, a shared core and a head."""
    rows, columns, *batch = result.shape
    end = min(start + width, rows)
    low, high = rows - 1 if upper else rows - end, rows - 1 - start + columns
    total = np.zeros((high - low, *batch), (in_double(result[:0]) if is_float(result) else result).dtype)
    step, tile = max(1, DIAGONAL_TILE // max(total.size, 1)), functools.partial(tile_of_terms, terms, views)

    def sums_in_row(i: int) -> AnyArray:
        return total[rows - 1 - i + i * upper - low : rows - 1 - i + columns - low]

    is_dot = not terms and len(views) == 2
    for first in range(end, start + width, DIAGONAL_TILE if is_dot else step):
        if is_dot:
            left, right = [x[first : min(first + DIAGONAL_TILE, start + width), low:high] for x in views]
            total += (np.moveaxis(left, 0, -1)[..., None, :] @ np.moveaxis(right, 0, -1)[..., None])[..., 0, 0]
        else:
            total += tile(first, min(first + step, start + width), low, high).sum(0)
    for stop in range(end, start, -step):
        part = total[0 if upper else end - stop :]
        for back, row in enumerate(tile(max(stop - step, start), stop, high - len(part), high)[::-1], 1):
            part += row
            result[stop - back, (stop - back) * upper :] = sums_in_row(stop - back)
    total[...] = 0
    for first in range(start + 1, end, step):
        part = total[: rows - 1 - first + columns - low]
        for i, row in enumerate(
            tile(first + width - 1, min(first + step, end) + width - 1, low, low + len(part)), first
        ):
            part += row
            result[i, i * upper :] += sums_in_row(i)
