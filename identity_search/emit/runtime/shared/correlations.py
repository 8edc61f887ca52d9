"""A weighted sum of correlations, with one transform for each array and one back for them all."""

import math
from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import (
    column_magnitudes,
    in_double,
    is_complex,
    is_float,
    round_like_factors,
)
from identity_search.emit.runtime.arrays.floats import are_hidden, holds_anywhere, in_type_of
from identity_search.emit.runtime.arrays.primitives import reverse_rows
from identity_search.emit.runtime.shared.convolution import SHORT_AXES, lagged_sums
from identity_search.emit.runtime.shared.fourier import FFT_ROUNDOFFS, FFT_TERMS, fast_length, marked_runs
from identity_search.emit.runtime.shared.slices import cyclic_range


def lagged_totals(lag: Sequence[int], terms: Sequence[Sequence[int]], *arrays: Array) -> Array:
    """The total of `weight * lagged_sums(arrays[c], arrays[x], lag)` over the terms (weight, c, x).

    The lag rises with j. All the kernels have one shape, and so have the others.
    """
    start, outer, _, is_cyclic, count = lag
    if outer < 0:
        return reverse_rows(lagged_totals((start - count + 1, 1, 1, is_cyclic, count), terms, *arrays))

    def separately(first: int, stop: int) -> Array:
        own = (start + first, 1, 1, is_cyclic, stop - first)
        parts = [weight * lagged_sums(arrays[c], arrays[x], own) for weight, c, x in terms]
        return sum(parts[1:], parts[0])

    like = arrays[0]
    length, other = [len(arrays[at]) for at in terms[0][1:]]
    is_plain = all(is_float(x) and not is_complex(x) and x.dtype == like.dtype and 0 not in x.shape for x in arrays)
    if not is_plain or are_hidden(like) or min(length, other, count) <= SHORT_AXES or (is_cyclic and other > length):
        return separately(0, count)
    size = length if is_cyclic else fast_length(max(start + count + other - 1, length - start, length, other))
    sums, error = fourier_totals(terms, [in_double(x) for x in arrays], start, count, size)
    if holds_anywhere(~(error < math.inf)):
        return separately(0, count)
    runs = marked_runs(abs(sums) < error / float(xp.finfo(like.dtype).eps) ** 0.575)  # as in `fourier_convolution`
    if len(runs) * len(terms) > FFT_TERMS or sum(stop - first > SHORT_AXES for first, stop in runs) > 1:
        return separately(0, count)
    sums, parts, done = sums if sums.dtype == like.dtype else in_type_of(sums, like), [], 0
    for first, stop in runs:
        parts += [sums[done:first], separately(first, stop)]
        done = stop
    return xp.concatenate([*parts, sums[done:]])


def fourier_totals(
    terms: Sequence[Sequence[int]], arrays: Sequence[Array], start: int, count: int, size: int
) -> tuple[Array, Array]:
    """By transforms of this size. With a bound on the error in each batch."""
    spectra = [xp.fft.rfft(x, size, 0) for x in arrays]
    norms = [xp.einsum("i...,i...->...", x, x) ** 0.5 for x in arrays]
    spectrum: Array = 0
    for weight, c, x in terms:
        spectrum = spectra[x].conj() * weight * spectra[c] + spectrum
    del spectra
    sums = xp.fft.irfft(spectrum, size, 0)
    del spectrum
    spread = sum(abs(weight) * norms[c] * norms[x] for weight, c, x in terms) / size**0.5
    error = FFT_ROUNDOFFS * xp.finfo(sums.dtype).eps * (xp.amax(column_magnitudes(sums), 0) + spread)
    return round_like_factors(cyclic_range(sums, start, start + count, 0), *arrays), error
