"""Eight samples as one value inside a kernel.

The interpreter reads and writes rows of one array, so a compiler cannot rule out overlap, and would guard every short
loop with checks. Explicit vectors need none. LLVM splits them where the processor's own are narrower.

Numba's disk cache does not see a change to this file from the interpreter: clear `__pycache__` after one.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), arguments)


def _load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(array, types.int64), generate


def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, _lanes), generate


def _spread(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), generate


def _multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "fmuladd", *arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


def _reduce(_: Any, value: Any, prime: Any, reciprocal: Any) -> Any:
    """As `modular.field.reduce`, with the same bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        times = _call(builder, "rint", builder.fmul(arguments[0], arguments[2]))
        return _call(builder, "fmuladd", builder.fneg(arguments[1]), times, arguments[0])

    return _lanes(_lanes, _lanes, _lanes), generate


load, store, spread, multiply_add, reduce = map(intrinsic, (_load, _store, _spread, _multiply_add, _reduce))
