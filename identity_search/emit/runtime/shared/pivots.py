"""The test of a form with inverses: its side conditions, and its stability on the data at hand."""

import math
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, scalar_array
from identity_search.emit.runtime.arrays.floats import (
    are_hidden,
    entries_below,
    holds_anywhere,
    in_every_batch,
    in_type_of,
    peak,
    repair_unseen,
    widest_unit,
)
from identity_search.emit.runtime.arrays.keys import sorted_key
from identity_search.emit.runtime.arrays.linear_algebra import inv_or_nan, rank_roundoff
from identity_search.emit.runtime.shared.repairs import (
    LAST_MARGIN,
    Route,
    entries_at,
    every_entry,
    holds_objects,
    is_costly,
    redo_as_typed,
    tolerance_of,
    typed_work,
)

PIVOT_TOLERANCE = 1e-7
"""For an estimate that is several times the real error. No sum of the part follows that could cancel."""

SINGULAR = 1e-3
"""A roundoff times the condition number. The long sums in a singular matrix leave it at least this."""

JITTER = 8
"""Units in the last place, at most. The change that it makes is three to ten times the real error."""

GIVEN_JITTER = 1000
"""Times `JITTER`. The change that the data make then stands out from the roundings of a stable form."""

PERIOD = 8191
"""Of the draws. It is a prime, so that the rows of a matrix do not repeat them."""

PATIENCE = 1e9
"""Entries. Where the formula as typed takes more, some seconds, a fast form that is backward stable stands."""

STABLE = 100
"""Of the change that roundings of the data make. One entry in 10³ of a stable form changes by more, by chance."""


def repair_pivots(value: Array, magnitude: Any, condition: Any, one: Any, again: Any, *routes: Route) -> Array:
    """The value, with each entry as typed that met a singular pivot or kept too few digits."""

    def route_for(lost: Array) -> Route:
        return min(routes, key=lambda route: typed_work(lost, route))

    if not is_float(one) or holds_objects(value):
        entries = scalar_array(value)
        lost = every_entry(entries)[(entries != entries).reshape(-1)]
        if len(lost):  # NumPy's floats would round what replaces them
            value = value * one if entries.ndim else math.nan
        return redo_as_typed(value, lost, route_for(lost), "meets a singular pivot")
    tolerance = max(tolerance_of(one), 0 if "compared" in routes[0].traits else PIVOT_TOLERANCE)
    if are_hidden(value):
        return repair_unseen(value, one, lambda wide: with_trials(again, wide, tolerance), routes[-1])
    lost, wide, better = in_doubt(value, magnitude, condition, tolerance, one), widest_unit(one), value
    if is_costly(lost, route_for(lost)) and wide.dtype != one.dtype:
        better, magnitude, condition = again(wide, 0)
        lost, value = in_doubt(better, magnitude, condition, tolerance, wide), in_type_of(better, value)
    if is_costly(lost, route_for(lost)) and not is_spoilt(condition, tolerance, wide):
        errors = entries_at(largest_change(better, again, wide, 1, 2), lost)
        if holds_anywhere(errors > tolerance / 10 * abs(entries_at(better, lost))):  # both may be small by chance
            errors = xp.maximum(errors, entries_at(largest_change(better, again, wide, 3, 4), lost))
        is_lost = in_every_batch(~are_accurate(entries_at(better, lost), errors, better, tolerance))
        lost, errors = lost[is_lost], errors[is_lost]
        if typed_work(lost, route_for(lost)) > PATIENCE:
            changes = entries_at(largest_change(better, again, wide, -1, -2), lost)
            lost = lost[are_unstable(errors, changes / GIVEN_JITTER)]
    if len(lost) and getattr(value, "requires_grad", False) and holds_anywhere(~xp.isfinite(value)):
        lost = every_entry(value)
    return redo_as_typed(value, lost, route_for(lost), "meets a singular pivot or is unstable")


def with_trials(again: Any, wide: Any, tolerance: float) -> tuple[Array, Array, Any]:
    """With no branch: the value, a magnitude that is infinite for each entry that is lost, and the condition."""
    value, _, condition = again(wide, 0)
    is_kept = are_accurate(value, largest_change(value, again, wide, 1, 2, 3), value, tolerance)
    return value, xp.where(is_kept, 0, math.inf), condition


def are_accurate(entries: Array, errors: Array, value: Array, tolerance: float) -> Array:
    """One that is small by chance, as some residuals of a fit are, may use up the margin of the tolerance."""
    rising = sorted_key(abs(scalar_array(value)).reshape(-1))
    is_in_margin = (errors <= LAST_MARGIN * tolerance * abs(entries)) & (
        errors <= tolerance / 10 * rising[len(rising) // 2]
    )
    return (errors <= tolerance * abs(entries)) | is_in_margin


def are_unstable(errors: Array, changes: Array) -> Array:
    """Where nearly all entries are stable, a few have a small change by chance."""
    is_unstable = in_every_batch(~(errors <= STABLE * changes))
    are_few = 100 * int(is_unstable.sum()) < len(errors)
    return in_every_batch(~(errors <= STABLE**2 * changes)) if are_few else is_unstable


def in_doubt(value: Array, magnitude: Any, condition: Any, tolerance: float, one: Any) -> Array:
    if is_spoilt(condition, tolerance, one):
        return every_entry(value)
    return entries_below(value, magnitude, tolerance / float(xp.finfo(one.dtype).eps))


def is_spoilt(condition: Any, tolerance: float, one: Any) -> bool:
    return holds_anywhere(~(scalar_array(condition) * float(xp.finfo(one.dtype).eps) <= tolerance))


def largest_change(value: Array, again: Any, wide: Any, *trials: int) -> Array:
    """It is nan where the value is not finite."""
    largest = 0 * abs(value)
    for trial in trials:
        largest = xp.maximum(largest, abs(again(wide, trial)[0] - value))
    return scalar_array(largest)


def jitter(x: Array, trial: int, salt: int) -> Array:
    return shaken(x, JITTER, trial, salt) if trial > 0 else x


def jitter_given(x: Array, trial: int, salt: int) -> Array:
    return shaken(x, JITTER * (GIVEN_JITTER if trial < 0 else 1), abs(trial), salt) if trial else x


def shaken(x: Array, units: int, trial: int, salt: int) -> Array:
    """By squares modulo a prime, which look random and touch no generator's state."""
    if not is_float(x):
        return x
    x = scalar_array(x)
    count, places = math.prod(x.shape), xp.arange(PERIOD, device=x.device) + 1009 * salt + 7919 * trial
    draws = in_type_of(places * places % PERIOD * (2311 + 401 * trial) % PERIOD * 2 - PERIOD, x.real)
    factors = 1 + draws[:count] * (units * float(xp.finfo(x.dtype).eps) / PERIOD)
    return x * xp.tile(factors, (count // PERIOD + 1,))[:count].reshape(x.shape)


def regular_inv(a: Array) -> Array:
    """nan for each matrix that is singular but for rounding. Its inverse has no value, even times 0."""
    inverse = inv_or_nan(a)
    if not is_float(a):
        return inverse
    most, one = SINGULAR / xp.finfo(a.dtype).eps, xp.ones_like(abs(a[..., :0, :0]).sum())
    if not are_hidden(a) and not holds_anywhere(~(peak(a, one) * peak(inverse, one) * a.shape[-1] ** 2 < most)):
        return inverse
    condition = (abs(a) * abs(inverse.mT)).sum((-2, -1))  # no scaling of rows or columns changes it
    return xp.where(condition[..., None, None] < most, inverse, math.nan)


def full_rank_inv(a: Array, size: int, one: Any) -> Array:
    """Of XᵀX. It is nan where `pinv` may take a singular value of X for 0, given the sum of X's two sizes."""
    inverse = regular_inv(a)
    if not is_float(a):
        return inverse
    spread = abs(xp.einsum("...ii", a) * xp.einsum("...ii", inverse))  # at least its condition number
    is_full = spread * (10 * max(size, 5) * rank_roundoff(one)) ** 2 < 1
    return (
        xp.where(is_full[..., None, None], inverse, math.nan) if are_hidden(a) or holds_anywhere(~is_full) else inverse
    )


def nan_unless_normal(x: Array) -> Array:
    if is_float(x):
        sizes = abs(scalar_array(x))
        is_odd = (sizes < xp.finfo(sizes.dtype).tiny) | (sizes == math.inf)
    else:
        is_odd = scalar_array(x == 0)
    return xp.where(is_odd, math.nan, x)[()] if are_hidden(x) or holds_anywhere(is_odd) else x


def largest_reciprocal(x: Array, one: Any) -> Any:
    """Of the magnitudes of its entries. It is 0 for numbers other than floats."""
    return 1 / abs(x).min() if is_float(one) and is_float(x) and math.prod(x.shape) else 0 * peak(x, one)
