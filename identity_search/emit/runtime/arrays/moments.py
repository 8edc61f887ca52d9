"""Moments of windows, in tiles that stay in the cache."""

from collections.abc import Sequence

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.running_sums import TILE
from identity_search.emit.runtime.shared.moments import block_moments


def long_moments(arrays: Sequence[AnyArray], powers: Sequence[int], low: int, width: int, count: int) -> AnyArray:
    rows = width * max(TILE // (width * max(x[:1].size for x in arrays)), 1)
    tiles = [block_moments(arrays, powers, low + at, width, min(rows, count - at)) for at in range(0, count, rows)]
    return np.concatenate(tiles)
