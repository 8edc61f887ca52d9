"""Calling a row of the table: each argument is read as its parameter's annotation says."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from identity_search.formula import arrays, conditions, items, notes, operators, scalars
from identity_search.formula.arrays import Numeric
from identity_search.formula.expression import Node
from identity_search.formula.fault import Fault
from identity_search.formula.infinities import INFINITY, NAN
from identity_search.formula.items import Item, Special, Truth
from identity_search.formula.library import spellings
from identity_search.formula.library.creation import DataType
from identity_search.formula.library.reductions import AxisNumbers

_READERS: dict[object, Callable[[Item, str], object]] = {
    Numeric: lambda value, _: items.numeric(value),
    Numeric | None: lambda value, _: None if value is None else items.numeric(value),
    Node: lambda value, _: items.scalar(value),
    Node | None: lambda value, _: None if value is None else items.scalar(value),
    int: items.fixed,
    int | None: lambda value, role: None if value is None else items.fixed(value, role),
    bool: lambda value, role: bool(items.fixed(value, role)),
    AxisNumbers: lambda value, _: items.axis_numbers(value),
}
_NUMPY_KEYWORDS = {
    **dict.fromkeys(("a", "array", "matrix", "items"), "x"),
    "exponent": "n",
    "a_min": "min",
    "a_max": "max",
    "N": "n",
    "M": "m",
}
_TORCH_KEYWORDS = {
    "input": "x",
    "dim": "axis",
    "dims": "axis",
    "keepdim": "keepdims",
    "diagonal": "k",
    "shifts": "shift",
    "steps": "num",
    "dim0": "axis1",
}
_IGNORED = ("device", "requires_grad")


@dataclass(frozen=True)
class LibraryName(Special):
    """A module or a function of the table, by its full name. A method comes with its array."""

    name: str
    receiver: tuple[Item, ...] = ()


def called(function: LibraryName | DataType, arguments: Sequence[Item], keywords: Mapping[str, Item]) -> Item:
    if isinstance(function, DataType):
        return _converted(function, arguments, keywords)
    name, row = function.name, spellings.SPELLINGS[function.name]
    if name.startswith(("math.", "statistics.")):
        notes.current().used.add("python number")
    renamed = _TORCH_KEYWORDS if name.startswith("torch.") else _NUMPY_KEYWORDS
    keywords = {renamed.get(key, key): value for key, value in keywords.items() if key not in _IGNORED}
    signature = _signature(row)
    dtype = keywords.pop("dtype", None) if "dtype" not in signature.parameters else None
    try:
        bound = signature.bind(*function.receiver, *arguments, **keywords)
    except TypeError as error:
        short = name.rpartition(".")[2]
        raise Fault(f"{error}. The arguments of {short} are: {', '.join(signature.parameters)}") from None
    if dtype is not None:
        if not isinstance(dtype, DataType):
            raise Fault("a type is needed as the dtype, such as float or int")
        _convert_operands(bound.arguments, dtype)
    arguments = bound.args
    for key, value in bound.arguments.items():
        bound.arguments[key] = _read(signature.parameters[key], value)
    if name.startswith("torch.") and bound.arguments.get("axis") == []:
        raise Fault("name the dimensions, or leave out dim")
    result = _shared(row, _typed(row, row(*bound.args, **bound.kwargs), arguments), arguments)
    if isinstance(result, Truth) and name.startswith(("numpy.", "torch.")):
        result = replace(result, is_numpy=True)
    return dtype.cast(items.numeric(result)) if dtype else result


def _convert_operands(arguments: dict[str, Any], dtype: DataType) -> None:
    """As in NumPy, `dtype` is the type that a function computes in. For a comparison it is only that of the result."""
    if dtype.kind == "bool" and "other" in arguments:
        return
    for key in arguments.keys() & {"x", "other"}:
        arguments[key] = dtype.cast(items.numeric(arguments[key]))
    if "operands" in arguments:
        arguments["operands"] = tuple(dtype.cast(items.numeric(each)) for each in arguments["operands"])


@functools.cache
def _signature(row: Callable[..., Item]) -> inspect.Signature:
    return inspect.signature(row)


def _read(parameter: inspect.Parameter, value: Any) -> object:
    read = _READERS.get(parameter.annotation, lambda value, _: items.known(value))
    role = f"the argument {parameter.name}"
    return (
        tuple(read(each, role) for each in value) if parameter.kind == parameter.VAR_POSITIONAL else read(value, role)
    )


def _shared(row: Callable[..., Item], result: Item, arguments: Sequence[Item]) -> Item:
    if isinstance(result, arrays.Tensor) and row in spellings.MAY_BE_VIEWS:
        return replace(result, memory=result.memory.union(*(getattr(each, "memory", ()) for each in arguments)))
    return result


def _typed(row: Callable[..., Item], result: Item, arguments: Sequence[Item]) -> Item:
    """As in NumPy, many functions keep the type of their operands."""
    if not isinstance(result, Numeric):
        return result
    parts = [part for each in arguments[spellings.KEEP_TYPES.get(row, slice(0))] for part in _innermost(each)]
    if any(getattr(part, "dtype", None) == "float" for part in parts):
        return arrays.typed(items.numeric(result), "float")
    if not parts or not all(map(items.is_boolean, parts)):
        return result
    if row not in spellings.ADD_UP:
        return items.as_boolean(items.numeric(result))
    if operators.are_numpy_booleans(*parts):
        return conditions.entrywise(conditions.nonzero, items.numeric(result))
    return result


def _innermost(value: Item) -> list[Item]:
    if not isinstance(value, tuple | items.Stream):
        return [value]
    inner = value if isinstance(value, tuple) else [item for _, item in items.leaves(value)]
    return [part for item in inner for part in _innermost(item)]


def _converted(dtype: DataType, arguments: Sequence[Item], keywords: Mapping[str, Item]) -> Item:
    if len(arguments) != 1 or keywords:
        raise Fault(f"{dtype.kind} takes one number here")
    if dtype.kind == "float" and arguments[0] in ("inf", "-inf", "nan"):
        return {"inf": INFINITY, "-inf": scalars.multiply((scalars.MINUS_ONE, INFINITY)), "nan": NAN}[str(arguments[0])]
    if dtype.kind == "bool":
        return Truth(conditions.truth(arguments[0]))
    if dtype.kind == "float":
        notes.current().used.add("python number")
    return dtype.cast(items.numeric(arguments[0]))
