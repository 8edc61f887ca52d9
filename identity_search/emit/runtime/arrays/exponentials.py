"""Running sums of exponentials, in place, and with one top for all where that will do."""

from collections.abc import Sequence

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import in_place
from identity_search.emit.runtime.arrays.running_sums import prefix_totals
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.exponentials import scaled_runs


def unscale(total: AnyArray, top: AnyArray, a: AnyArray, has_terms: AnyArray) -> AnyArray:
    """The sum times exp(a), written over the total. Half of the exponent stays in range wherever the product does."""
    half = a + top
    half[~np.broadcast_to(align_axes(has_terms, half), half.shape)] = 0
    half /= 2
    half = in_place(np.exp, half)
    fits = half.dtype == total.dtype and np.broadcast_shapes(half.shape, total.shape) == total.shape
    total = np.multiply(total, half, out=total if fits else None)
    total *= half
    return total


def scaled_prefixes(x: AnyArray, b: AnyArray) -> Sequence[AnyArray]:
    """Row p is the pair for the first p rows. No exponent may rise above the first by half the range of the floats."""
    if b.dtype.kind == "f" and b.size:
        top = b.max(axis=0)
        if np.all(top - b[0] < np.log(np.finfo(b.dtype).max) / 2):
            terms = in_place(np.exp, b - top)
            terms = np.multiply(terms, x, out=terms if x.shape == b.shape and x.dtype == b.dtype else None)
            return prefix_totals(terms), np.broadcast_to(top, (len(b) + 1, *b.shape[1:]))
    return scaled_runs(x, b, None)
