"""Convolution and correlation: by slices where an axis is short, and otherwise by FFT."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.tensor_arithmetic import promoted
from identity_search.emit.runtime.tensors.tensor_bands import padded

SHORT_AXES = 64
"""Up to so many slices take about as long as an FFT, and keep a nan or a huge value out of the other sums."""


def lagged_sums(c: Tensor, x: Tensor, *lags: Sequence[int]) -> Tensor:
    """The sum over j of c[start + outer * i + inner * j] * x[j], on as many leading axes as there are lags.

    A lag is (start, outer, inner, is_cyclic, the number of i). Outside its axes c is zero, unless it is cyclic.
    """
    rank, counts, starts = len(lags), [lag[4] for lag in lags], []
    if not (c.numel() and x.numel() and all(counts)):
        return x.new_zeros((*counts, *torch.broadcast_shapes(c.shape[rank:], x.shape[rank:])))
    c, x = promoted(c, x.flip([axis for axis, lag in enumerate(lags) if lag[2] > 0]))
    for axis, (start, outer, inner, is_cyclic, count) in enumerate(lags):
        terms = x.shape[axis]
        start += (terms - 1 if inner > 0 else 0) - (count - 1 if outer < 0 else 0)
        if is_cyclic:
            c = c.index_select(axis, torch.arange(start - terms + 1, start + count, device=c.device) % c.shape[axis])
        starts.append(terms - 1 if is_cyclic else start)
    is_short = any(math.prod(shape[:rank]) <= SHORT_AXES for shape in (counts, c.shape, x.shape))
    result = (sliced_convolution if is_short else fourier_convolution)(c, x, starts, counts)
    return result.flip([axis for axis, lag in enumerate(lags) if lag[1] < 0])


def framed(x: Tensor, starts: Sequence[int], counts: Sequence[int]) -> Tensor:
    """On each leading axis, `count` entries from `start` on, with zeros beyond both ends."""
    for axis, (start, count) in enumerate(zip(starts, counts)):
        inside = x.movedim(axis, 0)[max(start, 0) : max(start + count, 0)]
        before = min(max(-start, 0), count)
        x = (padded(inside, before, count - before - len(inside)) if len(inside) < count else inside).movedim(0, axis)
    return x


def sliced_convolution(c: Tensor, x: Tensor, starts: Sequence[int], counts: Sequence[int]) -> Tensor:
    """The sum over j of c[start + i - j] * x[j], with a loop over whichever of i, j and the lag has fewest values."""
    rank = len(starts)
    if math.prod(c.shape[:rank]) < math.prod(x.shape[:rank]):
        c, x = x, c
    axes, terms = list(range(rank)), x.shape[:rank]
    if math.prod(counts) < math.prod(terms):
        x, rows = x.flip(axes), []
        for i in itertools.product(*map(range, counts)):
            shifts = [start + at - length + 1 for start, at, length in zip(starts, i, terms)]
            of_x = [slice(max(-shift, 0), max(length - shift, 0)) for shift, length in zip(shifts, c.shape)]
            of_c = [slice(max(shift, 0), max(length + shift, 0)) for shift, length in zip(shifts, terms)]
            rows.append((c[tuple(of_c)] * x[tuple(of_x)]).sum(axes))
        return torch.stack(rows).reshape(*counts, *rows[0].shape)
    total = c.new_zeros(())
    for j in itertools.product(*map(range, terms)):
        total = total + framed(c * x[j], [start - at for start, at in zip(starts, j)], counts)
    return total


def fourier_convolution(c: Tensor, x: Tensor, starts: Sequence[int], counts: Sequence[int]) -> Tensor:
    """The same sum, on axes just so long that what wraps round misses the rows asked for."""
    axes = list(range(len(starts)))
    needed = [max(s + n, a + b - 1 - max(s, 0), a, b) for s, n, a, b in zip(starts, counts, c.shape, x.shape)]
    sizes = [fast_length(least) for least in needed]
    forward, backward = (torch.fft.fftn, torch.fft.ifftn) if c.is_complex() else (torch.fft.rfftn, torch.fft.irfftn)
    result = framed(backward(forward(c, sizes, axes) * forward(x, sizes, axes), sizes, axes), starts, counts)
    if c.is_complex():
        return result
    are_whole = (c == c.round()).all() & (x == x.round()).all()  # a count may yet be compared with 0
    return result + torch.where(are_whole, result.round() - result, 0).detach()


def fast_length(least: int) -> int:
    """A power of 2, or three quarters of one, that is at least this."""
    size = 4
    while size < least:
        size *= 2
    return size // 4 * 3 if size // 4 * 3 >= least else size
