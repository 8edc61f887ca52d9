"""Running sums of exponentials, with one top for all where that will do."""

from collections.abc import Sequence

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.running_sums import prefix_totals
from identity_search.emit.runtime.shared.exponentials import scaled_runs


def scaled_prefixes(x: AnyArray, b: AnyArray) -> Sequence[AnyArray]:
    """Row p is the pair for the first p rows. No exponent may rise above the first by half the range of the floats."""
    if b.dtype.kind == "f" and b.size:
        top = b.max(axis=0)
        if np.all(top - b[0] < np.log(np.finfo(b.dtype).max) / 2):
            return prefix_totals(x * np.exp(b - top)), np.broadcast_to(top, (len(b) + 1, *b.shape[1:]))
    return scaled_runs(x, b, None)
