"""The scan h[t] = g[t] * h[t - 1] + x[t], and the same with max or min and +. It never divides by a product of gates.

Row i of a result has the bound `start + i`. In the scans, gate p carries row p over to row p + 1.
"""

from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import in_double, is_float
from identity_search.emit.runtime.arrays.floats import are_hidden, holds_anywhere, in_type_of, peak
from identity_search.emit.runtime.arrays.gates import scan_pairs, scan_unseen
from identity_search.emit.runtime.arrays.primitives import reverse_rows, slice_with_zeros
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.repairs import (
    HAS_FUNCTION,
    TIE_ROUNDOFFS,
    allowed_loss,
    tolerance_of,
    warn_of_fallback,
)


def gated_before(
    x: Array, start: int, count: int, g: Array, first: int, stop: int, monoid: str, one: Any, base: Array = None
) -> Array:
    """The sum over j < start + i of x[j] times the g[k] with j + first <= k < i + stop, and base**(start + i - 1 - j).

    For 'max' and 'min', the gates are added. A result that goes on to be compared has 'max compared' and so on.
    """
    extra = stop - start - first + 1  # the gates of the last term
    end = start + count - 1 + min(extra, 0)
    rows, unit, times = max(end, 0), int(monoid == "sum"), xp.multiply if monoid == "sum" else xp.add
    terms, between = slice_with_zeros(x, 0, rows), gates_at(g, first, max(rows - 1, 0), unit)
    if monoid == "sum":
        totals = scan_with_gates(terms, between if base is None else between * base, one)
    else:
        totals = scan_pairs(terms, between, xp.maximum if "max" in monoid else xp.minimum, times)
        if HAS_FUNCTION and is_float(one) and not are_hidden(x):
            refuse_ties(totals[:-1], between, terms[1:], "compared" in monoid, one)
    for step in range(extra):
        totals = times(totals, gates_at(g, first + step, rows, unit))
    totals = slice_with_zeros(totals, end - count, end)
    for place in range(start + extra, start):  # these terms have no gate
        totals = (totals if base is None else totals * base) + slice_with_zeros(x, place, place + count)
    return totals


def gated_from(x: Array, start: int, count: int, g: Array, first: int, stop: int, *others: Any) -> Array:
    """Likewise over j >= start + i, with the g[k] with i + first <= k < j + stop."""
    start, first, stop = len(x) - count - start + 1, len(g) - len(x) - stop + 1, len(g) - count - first + 1
    return reverse_rows(gated_before(reverse_rows(x), start, count, reverse_rows(g), first, stop, *others))


def refuse_ties(states: Array, g: Array, x: Array, is_compared: bool, one: Any) -> None:
    """Where a term ties with the state that it meets, the function alone knows the gradient and the last digits."""
    is_close = is_compared and xp.finfo(one.dtype).bits > 32
    if is_close or getattr(states, "requires_grad", False):
        margin = TIE_ROUNDOFFS * float(xp.finfo(one.dtype).eps) if is_close else 0
        if holds_anywhere(abs(states + g - x) <= margin * abs(g)):
            raise ValueError("two terms of an extreme tie, and the order in which the function adds decides")


def gates_at(g: Array, start: int, count: int, unit: int) -> Array:
    """So many gates from this place on, with the unit beyond both ends."""
    gates = slice_with_zeros(g, start, start + count)
    if start >= 0 and start + count <= len(g):
        return gates
    at = xp.arange(start, start + count, device=g.device)
    return xp.where(align_axes((at >= 0) & (at < len(g)), g), gates, unit)


def scan_with_gates(x: Array, g: Array, one: Any) -> Array:
    """What the loop gives. Large products of gates may overflow or cancel where it does not, so they bring a test."""
    if is_float(one) and are_hidden(x):
        return scan_unseen(x, g)
    if not is_float(one) or (is_moderate(peak(x, one), one) and stay_small(g, one)):
        return scan_pairs(x, g, xp.add, xp.multiply)
    totals = scan_pairs(in_double(x), in_double(g), xp.add, xp.multiply)
    carried, later = g * totals[:-1], totals[1:]
    stepped = carried + x[1:]
    is_near = xp.isfinite(stepped) & (abs(later - stepped) <= tolerance_of(one) * (abs(carried) + abs(x[1:])))
    is_same = (later == stepped) | (xp.isnan(later) & xp.isnan(stepped))
    if not holds_anywhere(~(is_near | is_same | is_tiny(later - stepped, one))):
        return in_type_of(totals, g[:0] * x[:0])
    warn_of_fallback("overflows or loses digits in a product of gates", "a loop")
    rows = [x[0] + g[:0].sum(0)]
    for gate, term in zip(g, x[1:]):
        rows.append(gate * rows[-1] + term)
    return xp.stack(rows)


def is_tiny(x: Array, one: Any) -> Array:
    return abs(x) < xp.finfo(one.dtype).tiny * tolerance_of(one)


def is_moderate(size: Any, one: Any) -> bool:
    """Whether a product of gates that underflows takes no term of this size with it that floats would still show."""
    return is_at_most(size, float(xp.finfo(one.dtype).tiny) ** -0.25)


def stay_small(g: Array, one: Any) -> bool:
    """Whether the gates do, and their products in twos, in fours and so on."""
    while not is_at_most(largest := peak(g, one), 1):
        if not is_at_most(largest, most_growth(one)):
            return False
        # Where even the largest gate to such a power is small, the shorter products need no look.
        size = next((n for n in (1024, 32) if n < len(g) and is_at_most(largest, most_growth(one) ** (1 / n))), 2)
        count = (len(g) + 1) // size - 1
        g = g[size - 1 :][: count * size].reshape(count, size, *g.shape[1:]).prod(1)
    return True


def most_growth(one: Any) -> float:
    """Of a product of gates. Two such in a row leave a rounding error within the tolerance."""
    return float(allowed_loss(one, one) ** 0.5)


def is_at_most(size: Any, limit: float) -> bool:
    """False for nan."""
    return not holds_anywhere(~(size <= limit))
