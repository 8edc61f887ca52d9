"""The primitives of maxima."""

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.primitives import flat_places
from identity_search.emit.runtime.shared import align_axes


def prefix_maxima(x: AnyArray) -> AnyArray:
    """Row p is the maximum of the first p rows: [2, 1, 3] gives [0, 2, 2, 3]. A reversed view gives a reversed view."""
    maxima = np.empty_like(x, shape=(len(x) + 1, *x.shape[1:]))[:: -1 if x.strides[0] < 0 else 1]
    maxima[0] = 0
    np.maximum.accumulate(x, out=maxima[1:])
    return maxima


def maxima_by_row(x: AnyArray, rows: AnyArray, count: int) -> AnyArray:
    """Row r of `count` is the maximum of the x[j] with rows[j] == r, or 0, for each batch by itself."""
    x = np.broadcast_to(x, np.broadcast_shapes(x.shape, align_axes(rows, x).shape))
    maxima, places = np.zeros((count, *x.shape[1:]), x.dtype), flat_places(align_axes(rows, x), x.shape[1:])
    maxima.ravel()[places] = x.ravel()
    np.maximum.at(maxima.ravel(), places, x.ravel())
    return maxima
