"""NumPy's quicker ways with two of the monoids."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.folds import library_monoid
from identity_search.emit.runtime.shared import align_axes
from identity_search.emit.runtime.shared.folds import whole_folds
from identity_search.emit.runtime.shared.monoids import paired_winners, scaled_products


def products_in_range(routine: Any, x: AnyArray, rest: Sequence[Any]) -> AnyArray:
    """The processor tells for free whether a partial product has left the range of floats."""
    try:
        with np.errstate(over="raise", under="raise"):
            return routine(library_monoid(0), [x], *rest)
    except FloatingPointError:
        return scaled_products(routine, x, rest)


def first_winners(routine: Any, x: AnyArray, mask: AnyArray, direction: int, rest: Sequence[Any]) -> AnyArray:
    """NumPy orders complex numbers by their real parts and then by the imaginary ones, so a pair can be one number."""
    if routine is whole_folds or mask is not None or x.dtype not in (np.float32, np.float64) or np.isnan(x).any():
        return paired_winners(routine, x, mask, direction, rest)
    pairs = x.astype(complex)
    pairs.imag = align_axes(np.arange(0, -direction * len(x), -direction, dtype=float), x)
    return routine(library_monoid(direction)._replace(finish=lambda z: abs(z.imag), by_rows=None), [pairs], *rest)
