"""The rounding error of exported code, on inputs such as users have."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.signature import Input, Signature, Sizes
from identity_search.ir.target import OutOfReach, Side, Undefined
from identity_search.modular.draw import normal_inputs
from identity_search.verify.precise.number import is_same, precise, to_floats

Arrays: TypeAlias = Sequence[NDArray[Any]]


def typical_inputs(
    signature: Signature, sizes: Sizes, densities: Mapping[int, float] | None = None
) -> dict[str, Arrays]:
    """Standard normal ones, and then others, for a formula that has no value on those."""
    normal = normal_inputs(signature, sizes, np.random.default_rng(0), densities)
    pairs = list(zip(signature.inputs, normal, strict=True))
    return {
        "standard normal inputs": normal,
        "positive inputs": [array if each.centered else np.asarray(abs(array)) for each, array in pairs],
        "small positive inputs": [abs(array) / 8 if _can_shift(each) else array for each, array in pairs],
    }


def rounding_error(program: Side, inputs: Arrays, sizes: Sizes, budget: Budget) -> float | None:
    """The largest in float64, relative to the largest entry. None if the value is undefined, zero or beyond floats."""
    with suppress(Undefined, OutOfReach):
        exact = program.value_at(inputs, sizes, budget)
        if all(is_same(entry, entry) for entry in exact.flat) and any(exact.flat) and 1e-300 < _size(exact) < 1e300:
            found = program.approximate(inputs, sizes, budget)
            return _size(precise(found) - exact) / _size(exact) if np.isfinite(found).all() else math.inf
    return None


def _can_shift(declared: Input) -> bool:
    return bool(declared.shape) and not (declared.binary or declared.centered or declared.sparse)


def _size(values: Any) -> float:
    return float(np.abs(to_floats(values)).max(initial=0))
