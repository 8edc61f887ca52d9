"""A short vector of samples, held in SIMD registers, for use inside kernels.

Numba vectorises only loops, and a loop over 4 or 16 samples is too short to pay for its set-up.
Memory may hold float32 residues; registers hold float64, where products are exact.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike, NDArray

_INDEX = ir.IntType(32)
_CACHE_LINE = 64


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _Register(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(definition))


def _vector_type(context: Any, kind: Any, width: int) -> Any:
    return ir.VectorType(context.get_data_type(kind.dtype), width)


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, width: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _vector_type(context, kind, width).as_pointer()), [row])


def _call(builder: Any, name: str, *operands: Any) -> Any:
    vector = operands[0].type
    signature = ir.FunctionType(vector, [vector] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{vector.count}f64")
    return builder.call(function, operands)


@_operation
def spread(_: Any, value: Any, width: Any) -> Any:
    """One number in every lane."""
    count = width.literal_value

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.VectorType(ir.DoubleType(), count)(ir.Undefined)
        first = builder.insert_element(empty, arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, count)(None))

    return Lanes(count)(types.float64, width), build


@_operation
def load(_: Any, memory: Any, row: Any, width: Any) -> Any:
    """A row of a contiguous float32 or float64 array with `width` columns."""
    count = width.literal_value

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow = builder.load(_address(context, builder, memory, arguments[0], arguments[1], count), align=4)
        return builder.fpext(narrow, ir.VectorType(ir.DoubleType(), count))

    return Lanes(count)(memory, types.int64, width), build


@_operation
def store(_: Any, memory: Any, row: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow = builder.fptrunc(arguments[2], _vector_type(context, memory, value.width))
        builder.store(narrow, _address(context, builder, memory, arguments[0], arguments[1], value.width), align=4)
        return context.get_dummy_value()

    return types.none(memory, types.int64, value), build


@_operation
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", *arguments)

    return total(left, right, total), build


@_operation
def reduce_lanes(_: Any, value: Any, prime: Any, reciprocal: Any) -> Any:
    """`field.reduce` in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        quotient = _call(builder, "rint", builder.fmul(arguments[0], arguments[2]))
        return _call(builder, "fmuladd", builder.fneg(quotient), arguments[1], arguments[0])

    return value(value, prime, reciprocal), build


@_operation
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to bring an element of a contiguous array into the cache."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(element, cgutils.voidptr_t), _INDEX(0), _INDEX(3), _INDEX(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


def aligned_zeros(rows: int, width: int, dtype: DTypeLike) -> NDArray[Any]:
    """Starting on a cache line, so that no vector straddles two."""
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(rows, width)
