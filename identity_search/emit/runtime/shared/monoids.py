"""The monoids at run time. Each function makes parts of the entries, and has a routine of `folds` join them.

`maxima(window_folds, x, None, 'shared', 0, w, count)` gives the maximum of each window. A mask leaves entries out.
"""

import math
import operator
from collections.abc import Sequence
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float
from identity_search.emit.runtime.arrays.folds import detached, library_monoid
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.folds import Monoid, whole_folds


def maxima(routine: Any, x: Array, mask: Array, tie: str, *rest: Any) -> Array:
    return unless_masked(extremes(routine, x, mask, tie, 1, rest), routine, mask, rest)


def minima(routine: Any, x: Array, mask: Array, tie: str, *rest: Any) -> Array:
    return unless_masked(extremes(routine, x, mask, tie, -1, rest), routine, mask, rest)


def places_of_maxima(routine: Any, x: Array, mask: Array, tie: str, *rest: Any) -> Array:
    return unless_masked(first_winners(routine, detached(x), mask, 1, rest), routine, mask, rest)


def places_of_minima(routine: Any, x: Array, mask: Array, tie: str, *rest: Any) -> Array:
    return unless_masked(first_winners(routine, detached(x), mask, -1, rest), routine, mask, rest)


def products(routine: Any, x: Array, mask: Array, tie: str, *rest: Any) -> Array:
    x = x if mask is None else xp.where(mask, x, 1)
    if routine is whole_folds or not is_float(x):
        return routine(library_monoid(0), [x], *rest)
    return products_in_range(routine, x, rest)


def unless_masked(value: Array, routine: Any, mask: Array, rest: Sequence[Any]) -> Array:
    """0 where the mask leaves no entry."""
    return value if mask is None else xp.where(routine(library_monoid(1), [mask], *rest) != 0, value, 0)


def with_losers(x: Array, mask: Array, direction: int) -> Array:
    """With a value that beats no other in place of each entry that is left out."""
    if mask is None or 0 in x.shape:
        return x
    return xp.where(mask, x, -direction * math.inf if is_float(x) else x.min() if direction > 0 else x.max())


def extremes(routine: Any, x: Array, mask: Array, tie: str, direction: int, rest: Sequence[Any]) -> Array:
    x = with_losers(x, mask, direction)
    if not getattr(x, "requires_grad", False) or tie == "any" or (tie == "shared" and routine is whole_folds):
        return routine(library_monoid(direction), [x], *rest)
    if tie in ("first", "last"):
        places = places_beside(x, mask, 1 if tie == "first" else -1)
        return routine(winner_monoid(direction), [detached(x), places, x], *rest)
    counts = xp.ones_like(x) if mask is None else xp.ones_like(x) * mask
    parts = [detached(x), xp.where(xp.isfinite(x), x - detached(x), 0), counts]
    return routine(tie_monoid(direction, tie == "refused"), parts, *rest)


def places_beside(x: Array, mask: Array, step: int) -> Array:
    """Of the entries that tie, the one with the least place wins. An entry that is left out has the largest."""
    places = xp.broadcast_to(align_axes(step * xp.arange(len(x), device=x.device), x), x.shape)
    return places if mask is None else xp.where(mask, places, len(x))


def winner_monoid(direction: int) -> Monoid:
    """On a key, a place, and perhaps a value. A nan beats every number."""
    beats = operator.gt if direction > 0 else operator.lt

    def join(*both: Array) -> list[Array]:
        one, other = both[: len(both) // 2], both[len(both) // 2 :]
        a, b = one[0], other[0]
        wins = xp.where(other[1] < one[1], ~beats(a, b) & (a == a) | (b != b), beats(b, a) | (b != b) & (a == a))
        return [xp.where(wins, theirs, ours) for ours, theirs in zip(one, other)]

    return Monoid(join, lambda *parts: parts[-1])


def paired_winners(routine: Any, x: Array, mask: Array, direction: int, rest: Sequence[Any]) -> Array:
    x = with_losers(x, mask, direction)
    if routine is whole_folds and mask is None and len(x):
        return x.argmax(0) if direction > 0 else x.argmin(0)
    return routine(winner_monoid(direction), [x, places_beside(x, mask, 1)], *rest)


first_winners = paired_winners


def tie_monoid(direction: int, refuses: bool) -> Monoid:
    """On a key, the sum of the zeros that carry the gradients of the entries with that key, and their number."""

    def join(a: Array, total: Array, count: Array, b: Array, more: Array, others: Array) -> list[Array]:
        top = xp.maximum(a, b) if direction > 0 else xp.minimum(a, b)
        return [top, total * (a == top) + more * (b == top), count * (a == top) + others * (b == top)]

    def finish(top: Array, total: Array, count: Array) -> Array:
        return xp.where(count > 1, math.nan, top + total) if refuses else top + total / count.clip(1)

    return Monoid(join, finish, (-direction * math.inf, 0, 0))


def scaled_products(routine: Any, x: Array, rest: Sequence[Any]) -> Array:
    """On mantissas and exponents, so that a product is in range wherever its value is, in any order."""

    def join(a: Array, power: Array, b: Array, more: Array) -> list[Array]:
        mantissa, exponent = split_exponent(a * b)
        return [mantissa, power + more + exponent]

    return routine(Monoid(join, times_two_to, (1, 0), 1), split_exponent(x), *rest)


products_in_range = scaled_products


def split_exponent(x: Array) -> list[Array]:
    size = abs(detached(x))
    exponent = xp.floor(xp.log2(xp.where((size > 0) & (size < math.inf), size, 1)))
    return [times_two_to(x, -exponent), exponent]


def times_two_to(x: Array, exponent: Array) -> Array:
    """In two steps, since the power alone may be out of range."""
    most = -2 * round(math.log2(xp.finfo(exponent.dtype).tiny))
    exponent = exponent.clip(-most, most)
    half = xp.floor(exponent / 2)
    return x * xp.exp2(half) * xp.exp2(exponent - half)
