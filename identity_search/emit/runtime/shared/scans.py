"""Scans, and the sums with decay that they give. Row i of a result has the bound `start + i`."""

from collections.abc import Callable, Sequence

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import integer_power, scalar_array
from identity_search.emit.runtime.arrays.primitives import interleave_rows, reverse_rows, slice_with_zeros
from identity_search.emit.runtime.shared import align_axes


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


def decay_over(g: Array, steps: Array, is_rate: bool) -> Array:
    """g**steps, or exp(g * steps). Squaring a rounded factor again and again would multiply its error by the steps."""
    return xp.exp(g * steps) if is_rate else integer_power(g, steps)


def scan_with_decay(x: Array, g: Array, is_rate: bool = False, span: int = 1) -> Array:
    """y[i] = x[i] + (the decay over `span` steps) * y[i - 1], by pairing neighbours. No negative power is formed."""
    if len(x) < 2:
        return x * xp.ones_like(g)
    factor = decay_over(g, span, is_rate)
    odd = scan_with_decay(factor * x[:-1:2] + x[1::2], g, is_rate, 2 * span)
    return interleave_rows(x[:1], odd, factor * odd[: (len(x) - 1) // 2] + x[2::2])


def decay_sums_before(x: Array, start: int, count: int, g: Array, is_rate: bool = False) -> Array:
    """The sum over j < start + i of x[j] times the decay over start + i - 1 - j steps."""
    g = align_axes(scalar_array(g)[None], x)
    totals, inside = scan_with_decay(x, g, is_rate), max(len(x) + 1 - start, 0)
    if inside >= count or not len(x):
        return slice_with_zeros(totals, start - 1, start - 1 + count)
    steps = align_axes(xp.arange(inside, count, device=x.device) + (start - len(x)), x)
    steps = xp.asarray(steps, dtype=g.real.dtype) if is_rate else steps
    beyond = totals[-1:] * decay_over(g, steps, is_rate)  # past the end, the last total goes on decaying
    return xp.concatenate([slice_with_zeros(totals, start - 1, start - 1 + inside), beyond])


def decay_sums_from(x: Array, start: int, count: int, g: Array, is_rate: bool = False) -> Array:
    """The sum over j >= start + i of x[j] times the decay over j - start - i steps."""
    return reverse_rows(decay_sums_before(reverse_rows(x), len(x) - start - count + 1, count, g, is_rate))
