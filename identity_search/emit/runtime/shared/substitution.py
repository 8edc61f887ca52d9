"""Substitution and elimination spread a nan or an infinity in different ways, and either may have been typed."""

import math

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.orders import is_seen
from identity_search.emit.runtime.shared.repairs import HAS_FUNCTION


def finite_solution(x: Array, diagonal: Array) -> Array:
    """Any other column is nan, for the filter to compute as the formula has it."""
    is_finite = xp.isfinite(x).all(-2)[..., None, :] & xp.isfinite(diagonal).all(-1)[..., None, None]
    if HAS_FUNCTION and is_seen(~is_finite):
        raise ValueError("a triangular system is singular, or holds nan or inf")
    return xp.where(is_finite, x, math.nan)
