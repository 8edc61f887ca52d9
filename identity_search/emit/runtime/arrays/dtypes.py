"""NumPy's promotion of the inputs' dtypes, and results in the dtype that they have to have."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.conversion import as_array, as_plain, kinds_in

shape_of = np.shape
USUAL_DTYPES = {np.dtype(name): name for name in ("float64", "float32", "int64")}
"""For the short ways below. NumPy takes longer to name a dtype than to make a small sum."""


def promoted_dtype(inputs: Sequence[Any], counted: Sequence[Any]) -> str:
    """That of the real parts. It is "exact" if the inputs hold only Python's integers and Fractions, as objects."""
    names = {USUAL_DTYPES.get(x.dtype) if type(x) is np.ndarray else None for x in inputs}
    if len(names) == 1 and (name := names.pop()):
        return name
    kinds = [dtype_of(x) for x in inputs]
    machine = [kind for kind in kinds if kind is not None]
    dtype = np.result_type(bool, *machine)
    if dtype.kind in "fc":
        dtype = np.result_type(dtype, *(int for x in counted if np.result_type(dtype_of(x)).kind in "biu"))
        return str(np.finfo(np.promote_types(dtype, float) if len(machine) < len(kinds) else dtype).dtype.name)
    return "exact" if len(machine) < len(kinds) else str(dtype.name)


def dtype_of(given: Any) -> Any:
    """None for exact objects. A Python number stands for itself, so that it adapts to the arrays."""
    if type(given) in (bool, float, complex) or (type(given) is int and abs(given) < 2**63):
        return given
    x = as_array(given)
    if x.dtype != object:
        return x.dtype
    return np.dtype(float) if kinds_in(x) & {float, complex} else None


def largest_integer(given: Any) -> int:
    """The largest magnitude of an entry; 0 unless it holds machine integers."""
    x = as_array(given)
    if x.dtype.kind not in "biu":
        return 0
    top = largest_unless_negative(x)
    return int(top) if top < math.inf else max(int(x.max()), -int(x.min()))


def largest_unless_negative(x: AnyArray) -> float:
    """Of integers, and infinite if one is negative. That takes one pass, since such a one is large without its sign."""
    top = int(x.view(x.dtype.str.replace("i", "u")).max(initial=0))
    return math.inf if x.dtype.kind == "i" and top > np.iinfo(x.dtype).max else top


def from_origin(*inputs: Any) -> Sequence[Any]:
    """Integers that floats would round, such as nanoseconds since 1970, measured from the middle of their range."""
    if not all(type(x) is int or (hasattr(x, "dtype") and x.dtype.kind in "iu") for x in inputs):
        return inputs
    arrays = [as_array(x) for x in inputs]
    if max(map(largest_integer, arrays)) < 2**53 or not all(x.size and x.dtype != object for x in arrays):
        return inputs
    low, high = min(int(x.min()) for x in arrays), max(int(x.max()) for x in arrays)
    if high - low >= 2**63:
        return inputs
    origin = np.uint64((low + high) // 2 % 2**64)  # the differences wrap to their true values
    return [np.asarray(np.subtract(x.astype(np.uint64), origin)).view(np.int64) for x in arrays]


def as_result(value: Any, dtype: str, are_integers: bool = False) -> AnyArray:
    """In the dtype of this name. An "integer" never wraps, and "exact" is as it was computed."""
    if (
        hasattr(value, "dtype")
        and USUAL_DTYPES.get(value.dtype) == dtype
        and type(value) in (np.ndarray, value.dtype.type)
    ):
        return value
    if hasattr(value, "tocsr"):
        value.data = as_result(value.data, dtype)
        return value
    if dtype == "exact":
        is_long = getattr(value, "dtype", None) == np.longdouble  # as huge integers were taken
        return as_plain(value) if are_integers else value.astype(float) if is_long else value
    x = np.asarray(value, object if isinstance(value, int | Fraction) else None)
    if dtype == "bool":
        return x.astype(bool)[()]
    if "int" not in dtype:
        wanted = np.dtype({"default": "float32", "bfloat16": "float32"}.get(dtype, dtype))
        return x.astype(np.promote_types(wanted, np.complex64) if x.dtype.kind == "c" else wanted, copy=False)[()]
    whole = np.asarray(as_plain(x) if x.dtype == object else np.rint(x) if x.dtype.kind == "f" else x)
    limits = np.iinfo(np.int64 if dtype == "integer" else dtype)
    if limits.min <= whole.min(initial=0) and whole.max(initial=0) < limits.max + 1:
        return int(whole) if dtype == "integer" and not whole.ndim else whole.astype(limits.dtype)[()]
    if dtype == "integer":
        return whole.item() if x.dtype == object and not x.ndim else whole[()]
    raise ValueError(f"the result does not fit the function's own {dtype}")


def round_to(x: AnyArray, dtype: str, one: Any) -> AnyArray:
    """The nearest floats of this dtype, in the type that x has."""
    x = np.asarray(x)
    with np.errstate(over="ignore"):
        near = x.astype(np.float16 if dtype == "float16" else np.float32)
    if dtype == "bfloat16":  # NumPy lacks it. It is float32 with 8 significant bits
        fraction, exponent = np.frexp(near)
        near = np.ldexp(np.rint(fraction * 2**8), exponent - 8)
    if x.dtype != object:
        return near.astype(x.dtype)[()]
    return np.frompyfunc(lambda v: one * Fraction(float(v)) if np.isfinite(v) else v, 1, 1)(near)
