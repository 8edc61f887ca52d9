"""Scans, and the sums with decay that they give. Row i of a result has the bound `start + i`."""

from collections.abc import Callable, Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import integer_power, scalar_array, scale_exponents
from identity_search.emit.runtime.arrays.primitives import interleave_rows, reverse_rows, rows_at, slice_with_zeros
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.running_sums import counts_before, counts_from


def scan_prefixes(join: Callable[..., Sequence[Array]], *parts: Array) -> Sequence[Array]:
    """Every prefix under an associative `join(*earlier, *later)`, in linear work, by pairing neighbours.

    With `lambda a, b: [a + b]`, the one part [1, 2, 3] gives [1, 3, 6].
    """
    length = len(parts[0])
    if length < 2:
        return parts
    odd = scan_prefixes(join, *join(*[x[:-1:2] for x in parts], *[x[1::2] for x in parts]))
    even = join(*[x[: (length - 1) // 2] for x in odd], *[x[2::2] for x in parts])
    return [interleave_rows(x[:1], odds, evens) for x, odds, evens in zip(parts, odd, even)]


def scan_runs(join: Callable[..., Sequence[Array]], heads: Array, *parts: Array) -> Sequence[Array]:
    """A scan that starts afresh wherever `heads` holds, if that is given."""

    def join_in_run(*both: Array) -> list[Array]:
        (was_head, *earlier), (is_head, *later) = both[: len(both) // 2], both[len(both) // 2 :]
        joined = zip(later, join(*earlier, *later))
        return [was_head | is_head, *[xp.where(align_axes(is_head, own), own, longer) for own, longer in joined]]

    return scan_prefixes(join, *parts) if heads is None else scan_prefixes(join_in_run, heads, *parts)[1:]


def scan_with_decay(x: Array, g: Array) -> Array:
    """y[i] = x[i] + g * y[i - 1], by pairing neighbours. No negative power of g is formed."""
    if len(x) < 2:
        return x * xp.ones_like(g)
    odd = scan_with_decay(g * x[:-1:2] + x[1::2], g * g)
    return interleave_rows(x[:1], odd, g * odd[: (len(x) - 1) // 2] + x[2::2])


def decay_sums_before(x: Array, start: int, count: int, g: Array) -> Array:
    """The sum over j < start + i of g**(start + i - 1 - j) * x[j]."""
    g = align_axes(scalar_array(g)[None], x)
    totals, inside = scan_with_decay(x, g), max(len(x) + 1 - start, 0)
    if inside >= count or not len(x):
        return slice_with_zeros(totals, start - 1, start - 1 + count)
    steps = xp.arange(inside, count, device=x.device) + (start - len(x))
    beyond = totals[-1:] * integer_power(g, align_axes(steps, x))  # past the end, the last total goes on decaying
    return xp.concatenate([slice_with_zeros(totals, start - 1, start - 1 + inside), beyond])


def decay_sums_from(x: Array, start: int, count: int, g: Array) -> Array:
    """The sum over j >= start + i of g**(j - start - i) * x[j]."""
    return reverse_rows(decay_sums_before(reverse_rows(x), len(x) - start - count + 1, count, g))


def exponential_totals(x: Array, a: Array, b: Array, reach: Array, heads: Array = None) -> Array:
    """The sum over j < reach[i] of exp(a[i] + b[j]) * x[j]. Each partial sum has its own largest exponent taken out."""

    def join(earlier: Array, low: Array, later: Array, high: Array) -> tuple[Array, Array]:
        top = xp.maximum(low, high)
        return earlier * xp.exp(low - top) + later * xp.exp(high - top), top

    top = scale_exponents(b)
    totals, tops = [slice_with_zeros(y, -1, len(y)) for y in scan_runs(join, heads, x * xp.exp(b - top), top)]
    exponents = xp.where(align_axes(reach, x) > 0, a + rows_at(tops, reach), 0)
    return rows_at(totals, reach) * xp.exp(exponents)


def exponentials_before(x: Array, start: int, count: int, a: Array, b: Array) -> Array:
    return exponential_totals(x, a, b, counts_before(len(x), start, 1, count, x))


def exponentials_from(x: Array, start: int, count: int, a: Array, b: Array) -> Array:
    return exponential_totals(reverse_rows(x), a, reverse_rows(b), counts_from(len(x), start, 1, count, x))
