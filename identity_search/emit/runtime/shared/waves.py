"""Discrete Fourier transforms, and their cosine and sine parts, by FFT."""

import math
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_complex, is_float, promote_factors, to_numbers
from identity_search.emit.runtime.arrays.primitives import reverse_rows, slice_with_zeros, take_along
from identity_search.emit.runtime.shared.slices import cyclic_range


def wave_sums(x: Array, function: str, step: int, period: int, first: int, lowest: int, count: int, one: Any) -> Array:
    """For each k below `count`, the sum over j of f(2π·step·(first + j)·(lowest + k) / period) * x[j].

    f is cos, sin, or exp of i times the angle. Where a period has more entries than the matrix of f, that is made.
    """
    if not (is_float(x) and 0 < period <= len(x) * count and math.prod(x.shape)):
        times = xp.arange(len(x), device=x.device) + first
        products = (step * (xp.arange(count, device=x.device) + lowest))[:, None] * times
        angles = to_numbers(products % period, one) * (2 * xp.pi * one / period)
        waves = xp.exp(angles * 1j) if function == "exp" else xp.cos(angles) if function == "cos" else xp.sin(angles)
        waves, rows = promote_factors(waves, x.reshape(len(x), math.prod(x.shape[1:])))
        return (waves @ rows).reshape(count, *x.shape[1:])
    x, stride = in_one_period(x, first % period, period), abs(step)
    if function == "exp" and is_complex(x):
        sums = xp.fft.fft(x, None, 0) if step < 0 else xp.fft.ifft(x, None, 0, "forward")
    elif function == "exp":  # half of the spectrum mirrors the other
        half = xp.fft.rfft(x, None, 0)
        mirrored = reverse_rows(half[1 : (period + 1) // 2])
        sums = xp.concatenate([half, mirrored.conj()] if step < 0 else [half.conj(), mirrored])
    else:
        stride, sums = step, real_wave_sums(x.real, function)
        sums = sums + 1j * real_wave_sums(x.imag, function) if is_complex(x) else sums
    if stride == 1:
        return cyclic_range(sums, lowest, lowest + count, 0)
    return take_along(sums, stride * (xp.arange(count, device=x.device) + lowest) % period)


def in_one_period(x: Array, first: int, period: int) -> Array:
    """Row r is the sum of the x[j] for which first + j is r, modulo the period."""
    periods = -(-(first + len(x)) // period)
    x = slice_with_zeros(x, -first, periods * period - first) if first or len(x) % period else x
    return x.reshape(periods, period, *x.shape[1:]).sum(0) if periods > 1 else x


def real_wave_sums(x: Array, function: str) -> Array:
    """Over a whole period of real entries. The first has no part in the sines, and so must not round them."""
    half = xp.fft.rfft(x if function == "cos" else xp.concatenate([0 * x[:1], x[1:]]), None, 0)
    nans = 0 * half[:1].real  # a nan need not reach both parts of every entry by itself
    sums = nans + half.real if function == "cos" else nans - half.imag
    mirrored = reverse_rows(sums[1 : (len(x) + 1) // 2])
    return xp.concatenate([sums, mirrored if function == "cos" else -mirrored])
