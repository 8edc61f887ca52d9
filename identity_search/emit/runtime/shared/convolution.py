"""Convolution and correlation: by slices where an axis is short, and otherwise by FFT."""

import math
from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, promote_factors
from identity_search.emit.runtime.arrays.floats import in_type_of
from identity_search.emit.runtime.arrays.primitives import flip_axes
from identity_search.emit.runtime.shared.fourier import fast_length, long_convolution
from identity_search.emit.runtime.shared.slices import cyclic_range, sliced_convolution

SHORT_AXES = 64
"""Up to so many slices take about as long as an FFT."""


def lagged_sums(c: Array, x: Array, *lags: Sequence[int]) -> Array:
    """The sum over j of c[start + outer * i + inner * j] * x[j], on as many leading axes as there are lags.

    A lag is (start, outer, inner, is_cyclic, the number of i). Outside its axes c is zero, unless it is cyclic.
    """
    rank, counts = len(lags), [lag[4] for lag in lags]
    if 0 in c.shape or 0 in x.shape or 0 in counts:
        shape = (*counts, *xp.broadcast_shapes(c.shape[rank:], x.shape[rank:]))
        return xp.zeros(shape, dtype=x.dtype, device=x.device)
    c, x = promote_factors(c, flip_axes(x, [-lag[2] for lag in lags]))
    is_short = math.prod(counts) <= SHORT_AXES or math.prod(x.shape[:rank]) <= SHORT_AXES
    starts, periods = [], []
    for axis, (start, outer, inner, is_cyclic, count) in enumerate(lags):
        length, terms = c.shape[axis], x.shape[axis]
        start += (terms - 1 if inner > 0 else 0) - (count - 1 if outer < 0 else 0)
        wraps = is_cyclic and not is_short and is_float(c) and terms <= length and length == fast_length(length)
        if is_cyclic and not wraps:
            c, start = cyclic_range(c, start - terms + 1, start + count, axis), terms - 1
        starts.append(start % length if wraps else start)
        periods.append(length if wraps else 0)
    if is_short or (not any(periods) and math.prod(c.shape[:rank]) <= SHORT_AXES):
        result = sliced_convolution(c, x, starts, counts)
    else:
        result, like = long_convolution(c, x, starts, counts, periods), xp.concatenate([c[:0].ravel(), x[:0].ravel()])
        result = result if result.dtype == like.dtype else in_type_of(result, like)
    return flip_axes(result, [lag[1] for lag in lags])
