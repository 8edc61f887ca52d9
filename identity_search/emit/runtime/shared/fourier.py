"""The sum over j of c[start + i - j] * x[j] by FFT, and directly for the entries that the FFT would spoil.

The error of an FFT is the same for every entry, so it drowns the small ones, and one nan would reach them all.
"""

import math
from collections.abc import Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import column_magnitudes, in_double, is_complex, round_like_factors
from identity_search.emit.runtime.arrays.floats import are_hidden, holds_anywhere, in_every_batch, without_noise
from identity_search.emit.runtime.arrays.keys import is_same_view
from identity_search.emit.runtime.arrays.primitives import move_axis, put_at, slice_with_zeros
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.running_sums import window_sums
from identity_search.emit.runtime.shared.slices import cyclic_range, sliced_convolution

FFT_ROUNDOFFS = 8
"""The error, in roundoffs of the scale that `fourier_sums` takes. Only tones that cancel have more, and huge terms."""

FFT_TERMS = 200
"""Summing so many terms directly takes about as long as an FFT does for one entry."""


def fourier_convolution(
    c: Array, x: Array, starts: Sequence[int], counts: Sequence[int], periods: Sequence[int], is_mirrored: bool = False
) -> Array:
    """Each entry is within 1e-9 of the size of its terms, or 1e-4 in float32. The result has 64 bits or more.

    If `is_mirrored`, x is real and is c backwards, so that one transform serves both.
    """
    tolerance = float(xp.finfo(c.real.dtype).eps) ** 0.575
    c, x = in_double(c), in_double(x)
    is_finite = not are_hidden(x) and not any(holds_anywhere(~xp.isfinite(y)) for y in (c, x))
    if is_finite:
        sums, error = fourier_sums(c, x, starts, counts, periods, is_mirrored)
        is_lost = ~(abs(sums) >= error / tolerance) | (error == math.inf)
        if not holds_anywhere(is_lost):
            return sums
    starts = list(starts)
    for axis in [axis for axis, period in enumerate(periods) if period]:
        c = cyclic_range(c, starts[axis] - x.shape[axis] + 1, starts[axis] + counts[axis], axis)
        starts[axis] = x.shape[axis] - 1
    if is_finite:
        return repair_sums(sums, is_lost, error / tolerance, c, x, starts, counts)
    finite_c, finite_x = [xp.where(xp.isfinite(y), y, 0) for y in (c, x)]
    sums, error = fourier_sums(finite_c, finite_x, starts, counts)
    if are_hidden(x):  # no entry can be picked, so an infinity counts as a nan
        is_met = meets_entries(~xp.isfinite(c), ~xp.isfinite(x), starts, counts)
        return xp.where(is_met, math.nan, without_noise(sums, error))
    is_nan = meets_entries(xp.isnan(c), xp.isnan(x), starts, counts)
    is_lost = ~(abs(sums) >= error / tolerance) | (error == math.inf)
    sums = repair_sums(sums, is_lost & ~is_nan, error / tolerance, finite_c, finite_x, starts, counts)
    sums = sum_directly(sums, meets_entries(xp.isinf(c), xp.isinf(x), starts, counts) & ~is_nan, c, x, starts)
    return xp.where(is_nan, math.nan, sums)


long_convolution = fourier_convolution


def fourier_sums(
    c: Array,
    x: Array,
    starts: Sequence[int],
    counts: Sequence[int],
    periods: Sequence[int] = (),
    is_mirrored: bool = False,
) -> tuple[Array, Array]:
    """With a bound on the error in each batch.

    An axis with no period is just so long that what wraps round misses the rows that are asked for.
    """
    axes, fft = tuple(range(len(starts))), xp.fft
    needed = [max(s + n, a + b - 1 - max(s, 0), a, b) for s, n, a, b in zip(starts, counts, c.shape, x.shape)]
    sizes = [period or fast_length(least) for period, least in zip(periods or [0] * len(starts), needed)]
    forward, backward = (fft.fftn, fft.ifftn) if is_complex(c) or is_complex(x) else (fft.rfftn, fft.irfftn)
    spectrum = forward(c, sizes, axes)
    if is_mirrored:
        spectrum *= spectrum.conj()
    else:
        spectrum = spectrum * (spectrum if is_same_view(c, x) else forward(x, sizes, axes))
    result = backward(spectrum, sizes, axes)
    del spectrum
    norms = [(column_magnitudes(y) ** 2).sum(axes) ** 0.5 for y in (c, x)]
    scale = xp.amax(column_magnitudes(result), axes) + norms[0] * norms[1] / math.prod(sizes) ** 0.5
    for axis, (start, count) in enumerate(zip(starts, counts)):
        first = max(start, 0) - (x.shape[axis] - 1 if is_mirrored else 0)
        empty = min(max(-start, 0), count)  # so many rows have no term
        result = slice_with_zeros(cyclic_range(result, first, first + count - empty, axis), -empty, count - empty, axis)
    return round_like_factors(result, c, x), FFT_ROUNDOFFS * xp.finfo(scale.dtype).eps * scale


def repair_sums(
    sums: Array, is_lost: Array, least: Array, c: Array, x: Array, starts: Sequence[int], counts: Sequence[int]
) -> Array:
    """A sum is not lost after all if it has no terms, or if their magnitudes add up to the `least`."""
    rank = len(starts)
    if rank == 1:
        is_lost = without_large_terms(is_lost, least, c, x, starts[0]) | ~xp.isfinite(sums)
    terms = min(math.prod(c.shape[:rank]), math.prod(x.shape[:rank]))
    if sum(stop - first for first, stop in marked_runs(is_lost)) * terms > FFT_TERMS * max(len(c), len(x)):
        is_empty = fourier_sums(in_double(c != 0), in_double(x != 0), starts, counts)[0] == 0
        magnitudes, error = fourier_sums(abs(c), abs(x), starts, counts)
        sums = without_noise(sums, xp.where(is_empty, math.inf, -1))
        is_lost = is_lost & ~is_empty & ~((magnitudes - error >= least) & xp.isfinite(sums))
    return sum_directly(sums, is_lost, c, x, starts)


def without_large_terms(is_lost: Array, least: Array, c: Array, x: Array, start: int) -> Array:
    """Along one axis, without the sums of which a few terms reach the `least`. Signed data have some that cancel."""
    [rows] = xp.where(in_every_batch(is_lost.reshape(len(is_lost), -1).any(1)))
    few = 32 + len(x) // 2**15  # the least is about a millionth of the largest sum
    if len(rows) * few > len(c) + len(x):
        return is_lost
    j = (start + rows - len(c) + 1).clip(0)[:, None] + xp.arange(few, device=x.device)
    lags = start + rows[:, None] - j
    terms = abs(c[lags.clip(0, len(c) - 1)] * x[j.clip(0, len(x) - 1)])
    magnitudes = xp.where(align_axes((lags >= 0) & (j < len(x)), terms), terms, 0).sum(1)
    return put_at(is_lost, (rows,), is_lost[rows] & ~(magnitudes >= least))


def marked_runs(marks: Array) -> list[tuple[int, int]]:
    """The start and the end of each run of rows that have a mark."""
    rows = slice_with_zeros(in_every_batch(marks.reshape(len(marks), -1).any(1)), -1, len(marks) + 1)
    ends = xp.where(rows[1:] != rows[:-1])[0].tolist()
    return list(zip(ends[::2], ends[1::2]))


def sum_directly(sums: Array, marks: Array, c: Array, x: Array, starts: Sequence[int]) -> Array:
    """With each row that has a mark summed again, term by term."""
    c, x = (c, x) if len(c) >= len(x) else (x, c)
    parts, done = [], 0
    for first, stop in marked_runs(xp.broadcast_to(marks, sums.shape)):
        low = min(max(starts[0] + first - len(x) + 1, 0), len(c) - 1)
        near, counts = c[low : max(starts[0] + stop, low + 1)], [stop - first, *sums.shape[1 : len(starts)]]
        parts += [sums[done:first], sliced_convolution(near, x, [starts[0] + first - low, *starts[1:]], counts)]
        done = stop
    return xp.concatenate([*parts, sums[done:]]) if parts else sums


def meets_entries(of_c: Array, of_x: Array, starts: Sequence[int], counts: Sequence[int]) -> Array:
    """Which sums have a term with one of the marked entries. Those that an entry is in make a window."""
    found = []
    for marks, other in ((of_c, of_x), (of_x, of_c)):
        marks = marks * 1
        for axis, (start, count) in enumerate(zip(starts, counts)):
            rows = window_sums(move_axis(marks, axis, 0), start - other.shape[axis] + 1, start + 1, 1, count)
            marks = move_axis(rows, 0, axis)
        found.append(marks > 0)
    return found[0] | found[1]


def fast_length(least: int) -> int:
    """A power of 2, or three quarters of one, that is at least this."""
    size = 4
    while size < least:
        size *= 2
    return size // 4 * 3 if size // 4 * 3 >= least else size
