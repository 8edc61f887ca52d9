"""Filter and repair: finding the entries of a fast form that cannot be trusted, and computing them again."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, scalar_array
from identity_search.emit.runtime.arrays.floats import (
    are_hidden,
    entries_below,
    exact_unit,
    holds_anywhere,
    in_every_batch,
    in_type_of,
    magnitudes,
    repair_unseen,
    widest_unit,
    with_entries,
)
from identity_search.emit.runtime.arrays.keys import sorted_key

REACH = 1e11
"""Entries. More would take over ten minutes, and are never begun."""

FREE_WORK = 1e5
"""Entries. So few take under a millisecond, so they are computed as typed without a second thought."""

LAST_MARGIN = 10
"""Of the tolerance. It is given up where the only other way is to raise an error."""

SAMPLE_WORK = 1000
"""Entries, for a sample of the terms of one."""

EXACT_WORK = 500
"""A step on fractions takes about so many times as long as one on floats."""

HAS_FUNCTION = False
"""Whether the caller runs the function itself on a ValueError. In float32, ties are too common to leave to it."""

TIE_ROUNDOFFS = 1000
"""Sums of a million terms differ by about so many from one order to another."""

KEY_ROUNDOFFS = 2
"""Of the size of their terms. Two sums that are equal on exact numbers differ by no more, but for rare long ones."""

TILE_ENTRIES = 2**18
"""The arrays of a tile then stay in the cache."""

bind_routine = functools.partial


class Route(NamedTuple):
    """The formula as typed, which takes the places of some entries; and what decides whether to use it."""

    typed: Any
    fast_work: float
    fixed_work: float
    entry_work: float
    traits: list[str]
    inputs: tuple[Array, ...]


def safe_route(
    typed: Any, fast_work: float, fixed_work: float, entry_work: float, traits: str, *inputs: Array
) -> Route:
    return Route(typed, fast_work, fixed_work if typed else math.inf, entry_work, traits.split(), inputs)


def tolerance_of(one: Any) -> float:
    """The relative error that is allowed. It leaves a margin, below 1e-6 and 1e-3, for the steps that follow."""
    return 1e-9 if xp.finfo(one.dtype).bits > 32 else 1e-4


def allowed_loss(working: Any, given: Any) -> float:
    """How many times its magnitude may be larger than a value, if a sum errs by about two roundoffs of that."""
    return tolerance_of(given) / float(xp.finfo(working.dtype).eps)


def underflow_floor(growth: Any, one: Any) -> Any:
    """0 unless the factors beside one that underflows could bring it back far into the range of floats."""
    if not is_float(one):
        return 0
    tiny, roundoff = float(xp.finfo(one.dtype).tiny), float(xp.finfo(one.dtype).eps)
    return (growth > tiny**-0.25) * growth * (tiny / roundoff)


def norm_of(x: Array, one: Any) -> Any:
    return xp.nansum(magnitudes(x, one) ** 2) ** 0.5 if is_float(x) else 0


def nan_if_negative(x: Array, one: Any) -> Any:
    return xp.where((x.real < 0).any(), math.nan * one, 0 * one)[()] if is_float(x) else 0


def nan_if_near_ties(one: Any, size: Any, *sides: Array) -> Any:
    """Whether keys lie on a grid, where the rounding of their sums decides the ties. Each comes with its rows.

    Keys that lie close by chance do not count: they have many more gaps that are a little larger.
    """
    if not all(map(is_float, sides[::2])) or are_hidden(sides[0]) or not all(math.prod(x.shape) for x in sides):
        return 0 * one
    keys = xp.concatenate([key.reshape(-1) for key in sides[::2]])
    roundoff, rising = float(xp.finfo(keys.dtype).eps), sorted_key(keys)
    gaps, error = rising[1:] - rising[:-1], KEY_ROUNDOFFS * roundoff * size
    if not holds_anywhere(gaps <= error):
        return 0 * one
    are_whole = [not (is_float(x) and holds_anywhere(x != x.round())) for x in sides]
    if any(are_whole[::2]) and all(are_whole[1::2]) and not holds_anywhere(error >= 1):
        return 0 * one
    marks = [row_marks(rows.reshape(math.prod(key.shape), -1)) for key, rows in zip(sides[::2], sides[1::2])]
    marks_in_order = xp.concatenate(marks)[xp.argsort(keys)]
    ties = ((gaps <= error) & ((gaps > 0) | (marks_in_order[1:] != marks_in_order[:-1]))).sum()
    by_chance = ((gaps > error) & (gaps <= error * roundoff**-0.25)).sum()
    if not holds_anywhere((ties > by_chance) & ((by_chance == 0) | (roundoff < 1e-10))):  # float32 is often crowded
        return 0 * one
    if HAS_FUNCTION:
        raise ValueError("a sum is within rounding of a tie, which falls by the order in which the function adds")
    return math.nan * one


def nan_at_ties(value: Array, left: Array, right: Array) -> Array:
    return xp.where(left == right, math.nan, value) if getattr(value, "requires_grad", False) else value


def row_marks(rows: Array) -> Array:
    """Numbers that are the same for equal rows, and hardly ever for others."""
    return (rows * xp.cos(xp.arange(rows.shape[1], device=rows.device))).sum(1)


def repair_digits(
    value: Array, magnitude: Array, condition: Any, one: Any, again: Any, terms: Any, route: Route
) -> Array:
    """The value, with each entry that overflowed, met a nan or kept too few digits computed by the cheapest safe way.

    That is as typed for a few entries. For more, it is the fast form in the widest floats, with a sharper test.
    """
    if not is_float(one):  # only a key can be a float
        return value if condition == 0 else redo_as_typed(value, every_entry(scalar_array(value)), route, "meets a nan")
    if holds_objects(value):  # keys that floats would round stay Python's integers, of which no magnitude is known
        return again(exact_unit())[0]
    if are_hidden(value):
        return repair_unseen(value, one, again, route)
    lost = doubtful_entries(value, magnitude, condition, allowed_loss(one, one), terms, route, route.fast_work)
    if HAS_FUNCTION and len(lost) and "folds" in route.traits and getattr(value, "requires_grad", False):
        raise ValueError("several entries tie for a maximum, and share its gradient as the function has it")
    if is_costly(lost, route):
        wide = widest_unit(one)
        better, magnitude, condition = again(wide)
        lost = doubtful_entries(better, magnitude, condition, allowed_loss(wide, one), terms, route, math.inf)
        if is_costly(lost, route) and are_exact_integers(magnitude, wide, route):
            lost = lost[in_every_batch(~xp.isfinite(entries_at(better, lost)))]
        if is_costly(lost, route) and can_be_exact(one, typed_work(lost, route), route):
            warn_of_fallback("loses digits", "exact arithmetic")
            return in_type_of(again(exact_unit())[0], value)
        if typed_work(lost, route) > REACH:
            loss = LAST_MARGIN * allowed_loss(wide, one)
            lost = lost[are_lost(entries_at(better, lost), entries_at(magnitude, lost), condition, loss)]
        value = in_type_of(better, value)
    return redo_as_typed(value, lost, route, "loses digits, overflows or meets a nan")


def doubtful_entries(
    value: Array, magnitude: Array, condition: Any, loss: float, terms: Any, route: Route, spare_work: float
) -> Array:
    """The flat places of the lost ones, but for any that are nan as typed too, or small beside their own terms."""
    is_spoilt = holds_anywhere(~(scalar_array(condition) <= loss))
    lost = every_entry(value) if is_spoilt else entries_below(value, magnitude, loss)
    is_local = "local" in route.traits and not (is_spoilt and "selects" in route.traits)
    if is_costly(lost, route) and (is_local or not route.typed) and holds_only_nan(route.inputs):
        lost = lost[in_every_batch(~xp.isnan(entries_at(value, lost)))]
    if terms and is_costly(lost, route) and SAMPLE_WORK * len(lost) < spare_work + FREE_WORK and not is_spoilt:
        sizes = abs(entries_at(value, lost)) + terms(*places_of(lost, value))
        lost = lost[are_lost(sizes, entries_at(magnitude, lost), condition, loss)]
    return lost


def are_lost(value: Array, magnitude: Array, condition: Any, loss: float) -> Array:
    return in_every_batch(~(xp.isfinite(value) & (abs(value) >= abs(magnitude) / loss) & (condition <= loss)))


def repair_jumps(value: Array, left: Array, right: Array, one: Any, route: Route) -> Array:
    """The value, with each entry as typed at which the two sides are within their errors of each other."""
    if not is_float(one) or are_hidden(value) or holds_objects(left) or holds_objects(right):
        return value
    if "kink" in route.traits and not getattr(value, "requires_grad", False):
        return value
    near = entries_below(left - right, left, 0.5 / tolerance_of(one))
    winners = math.prod(scalar_array(right).shape) if "winners" in route.traits else 0
    if len(near) <= winners or are_exact_integers(left, one, route):
        return value
    if HAS_FUNCTION and xp.finfo(one.dtype).bits > 32:
        gaps, sizes = abs(entries_at(left - right, near)), abs(entries_at(left, near))
        if holds_anywhere(gaps < TIE_ROUNDOFFS * xp.finfo(one.dtype).eps * sizes):
            raise ValueError("a sum is within rounding of a tie, which falls by the order in which the function adds")
    return redo_as_typed(value, near, route, "comes within rounding of a tie")


def redo_as_typed(value: Array, lost: Array, route: Route, reason: str) -> Array:
    if not len(lost):
        return value
    if "inner" in route.traits:
        return with_entries(
            value, places_of(lost, scalar_array(value)), scalar_array(math.nan * entries_at(value, lost)[0])
        )
    if getattr(value, "requires_grad", False) and holds_anywhere(~xp.isfinite(value)):
        value, lost = xp.zeros_like(value), every_entry(value)  # a gradient of 0 through an overflow would be nan
    if typed_work(lost, route) > REACH:
        raise FloatingPointError(
            f"the fast form {reason} on these inputs, and the formula as typed is out of reach. "
            "Pass finite inputs nearer to 0, or integers or Fractions to the NumPy code"
        )
    if is_costly(lost, route):
        warn_of_fallback(reason, "the formula as typed")
    places = places_of(lost, scalar_array(value))
    return with_entries(value, places, route.typed(*places))


def holds_objects(x: Array) -> bool:
    return str(getattr(x, "dtype", "object")) == "object"


def every_entry(x: Array) -> Array:
    return xp.arange(math.prod(x.shape), device=x.device)


def entries_at(x: Array, flat_places: Array) -> Array:
    """A scalar stands for every entry."""
    return x[places_of(flat_places, x)] if getattr(x, "ndim", 0) else x + 0 * flat_places


def places_of(flat_places: Array, x: Array) -> tuple[Array, ...]:
    """Along each axis."""
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    return tuple(flat_places // stride % length for stride, length in zip(strides, x.shape))


def typed_work(lost: Array, route: Route) -> float:
    return route.fixed_work + len(lost) * route.entry_work if len(lost) else 0


def is_costly(lost: Array, route: Route) -> bool:
    return typed_work(lost, route) > route.fast_work + FREE_WORK


def holds_only_nan(inputs: tuple[Array, ...]) -> bool:
    """Whether some entry is nan and none is infinite, so that a nan in the result is no overflow."""
    floats = [x for x in inputs if is_float(x)]
    return any(holds_anywhere(xp.isnan(x)) for x in floats) and not any(holds_anywhere(xp.isinf(x)) for x in floats)


def are_exact_integers(magnitude: Array, one: Any, route: Route) -> bool:
    """Whether the form only adds and multiplies integers that these floats hold."""
    if "integral" not in route.traits or holds_anywhere(~(abs(magnitude) * one < 1 / xp.finfo(one.dtype).eps)):
        return False
    return not any(holds_anywhere(x != x.real.round()) for x in route.inputs if is_float(x))


def can_be_exact(one: Any, work: float, route: Route) -> bool:
    """Whether the fast form can run on fractions, and in less than this work."""
    if "inner" in route.traits or not (
        exact_unit() and "rational" in route.traits and EXACT_WORK * route.fast_work < min(work, REACH)
    ):
        return False
    return not any(holds_anywhere(~xp.isfinite(x) | (x != x.real)) for x in route.inputs if is_float(x))


def warn_of_fallback(reason: str, way: str) -> None:
    """Python shows each such warning once."""
    message = f"the fast form {reason} on these inputs, so it falls back on {way}, which is slower"
    warnings.warn(message, RuntimeWarning, stacklevel=1)


def in_tiles(rows_at: Callable[[Array], Array], length: int, width: float, one: Any) -> Array:
    """All the rows, of which each takes so many entries in memory while it is made."""
    if are_hidden(one):  # a compiler fuses the steps of one tile, but would unroll a loop
        return rows_at(xp.arange(length, device=one.device))
    step = max(1, int(TILE_ENTRIES // max(width, 1)))
    ends = [(start, min(start + step, length)) for start in range(0, max(length, 1), step)]
    return xp.concatenate([rows_at(xp.arange(start, stop, device=one.device)) for start, stop in ends])
