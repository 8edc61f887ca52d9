"""The dtype that a result has to have, and whether the inputs' dtypes are covered. A dtype goes by its name."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import scalar_array, to_numbers
from identity_search.emit.runtime.arrays.assumptions import refuse_entries
from identity_search.emit.runtime.arrays.dtypes import largest_integer, promoted_dtype, shape_of

Lengths: TypeAlias = Sequence[tuple[Any, tuple[float, ...]]]
"""Inputs, each with a power for the length of each of its axes."""


def result_dtype(
    inputs: Sequence[Any], on_integers: str, exceptions: Mapping[str, str] = {}, counted: Sequence[Any] = ()
) -> str:
    """Floats keep their promoted dtype, and Fractions stay exact. Each of `counted` promotes as its sum would."""
    promoted = promoted_dtype(inputs, counted)
    return exceptions.get(promoted, promoted if promoted == "exact" or "float" in promoted else on_integers)


def multiply_lengths(lengths: Lengths) -> float:
    return math.prod([float(n) ** power for x, powers in lengths for n, power in zip(shape_of(x), powers)])


def require_unwrapped(
    inputs: Sequence[Any], limits: Mapping[str, int], lengths: Lengths = (), usual: float = 1
) -> None:
    """For each dtype, `limits` has the largest safe entry. It falls as the product of `lengths` passes `usual`."""
    dtype = promoted_dtype(inputs, ())
    if dtype not in limits:
        return
    if not limits[dtype]:
        raise TypeError(f"on {dtype} the function wraps, truncates or has another meaning than this identity")
    if max([largest_integer(x) for x in inputs]) * max(1, multiply_lengths(lengths) / usual) > limits[dtype]:
        raise ValueError(f"the function may overflow {dtype} on these entries, and this identity does not")


def fit_in_floats(inputs: Sequence[Any], bits: int, degree: int, factor: float, lengths: Lengths) -> bool:
    """Whether a program whose values grow like this stays below 2**bits on the integers among these inputs."""
    largest = max([1, *[largest_integer(x) for x in inputs]])
    return degree * math.log2(largest) + math.log2(1 + factor * multiply_lengths(lengths)) < bits


def without_unit_axes(given: Any, axes: tuple[int, ...], name: str) -> Any:
    shape = shape_of(given)
    if not hasattr(given, "reshape") or [shape[axis : axis + 1] for axis in axes] != [(1,)] * len(axes):
        raise ValueError(f"{name} must be an array with length 1 along the axes {axes}, but its shape is {shape}")
    return given.reshape([length for axis, length in enumerate(shape) if axis not in axes])


def is_nan(x: Array, one: Any) -> Array:
    """As the numbers 0 and 1."""
    return to_numbers(x != x, one)


def is_infinite(x: Array, one: Any) -> Array:
    return to_numbers(abs(x) == math.inf, one)


def masked_entries(mask: Array, x: Array) -> Array:
    return xp.where(mask != 0, scalar_array(x), 0)[()]


def nan_where(mask: Array, x: Array, refuses_others: int) -> Array:
    """`refuses_others` is for a function that may skip a nan which arises on the way."""
    if refuses_others:
        refuse_entries(x, "the result", True, False)
    return xp.where(mask, math.nan, scalar_array(x))[()]


def infinity_where(mask: Array, x: Array, sign: int) -> Array:
    return xp.where(mask, sign * math.inf, scalar_array(x))[()]


def as_python(result: Any) -> Any:
    return result.tolist() if hasattr(result, "tolist") else result
