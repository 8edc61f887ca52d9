"""Extremes and look-ups."""

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import scalar_array


def gather_entries(x: Array, *places: Array) -> Array:
    """The entries at these places, one for each axis, taken modulo its length."""
    if 0 in x.shape:
        return xp.zeros(scalar_array(sum(places)).shape, dtype=x.dtype, device=x.device)[()]
    return x[tuple(place % length for place, length in zip(places, x.shape))]
