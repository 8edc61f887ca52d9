"""The scan with gates, tuned for NumPy: in place, and in tiles that stay in the cache."""

import math

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray

GATED_TILE = 2**15
"""So many entries stay in the cache, with their gates and the products of those."""


def scan_pairs(x: AnyArray, g: AnyArray, add: np.ufunc, times: np.ufunc) -> AnyArray:
    totals = np.empty((len(x), *np.broadcast_shapes(x.shape[1:], g.shape[1:])), np.result_type(x, g))
    totals[:1] = x[:1]
    rows = max(GATED_TILE // max(math.prod(totals.shape[1:]), 1), 1)
    for start in range(0, len(g), rows):  # a tile starts with the last row of the one before
        totals[start + 1 : start + rows + 1] = x[start + 1 : start + rows + 1]
        accumulate_gated(totals[start : start + rows + 1], g[start : start + rows], add, times)
    return totals


def accumulate_gated(h: AnyArray, g: AnyArray, add: np.ufunc, times: np.ufunc) -> None:
    """The scan of the pairs of neighbours gives every other row."""
    add(h[1::2], times(g[::2], h[:-1:2]), out=h[1::2])
    if len(g) > 1:
        accumulate_gated(h[1::2], times(g[1:-1:2], g[2::2]), add, times)
        add(h[2::2], times(g[1::2], h[1:-1:2]), out=h[2::2])


def scan_unseen(x: AnyArray, g: AnyArray) -> AnyArray:
    """NumPy's entries are never hidden."""
    return x
