"""Finding a row of the table, and calling it: each argument is read as its parameter's annotation says."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import notes
from identity_search.read.infinities import INFINITY, NAN
from identity_search.read.library import traits
from identity_search.read.library.creation import DataType, as_data_type
from identity_search.read.library.entrywise import from_parts
from identity_search.read.library.spellings import CONSTANTS, SPELLINGS
from identity_search.read.library.tagging import tag_result
from identity_search.read.values import arrays, conditions, gradients, items, operators
from identity_search.read.values.arrays import Numeric
from identity_search.read.values.items import AxisNumbers, Boolean, Item, Special

_READERS: dict[object, Callable[[Item, str], object]] = {
    Numeric: lambda value, _: items.numeric(value),
    Numeric | None: lambda value, _: None if value is None else items.numeric(value),
    Node: lambda value, _: items.scalar(value),
    Node | None: lambda value, _: None if value is None else items.scalar(value),
    int: items.fixed_integer,
    int | None: lambda value, role: None if value is None else items.fixed_integer(value, role),
    bool: lambda value, role: bool(items.fixed_integer(value, role)),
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
_NOT_READ = {
    "argsort": "its places depend on values, and only comparisons can be read. A rank is sum(b < a for b in x)",
    "bincount": "the length of its result depends on values. Compare the labels, as in g[i] == g[j]",
    "nan_to_num": "it also replaces inf. Write where(isnan(x), 0, x)",
    "tr": "did you mean trace?",
}


@dataclass(frozen=True)
class LibraryName(Special):
    """A module or a function of the table, by its full name. A method comes with its array."""

    name: str
    receiver: tuple[Item, ...] = ()


def look_up_name(library: str, name: str) -> Item:
    """A function, a constant or a module of a library."""
    full = f"{library}.{name}"
    if full in CONSTANTS:
        return CONSTANTS[full]
    if full in SPELLINGS or any(key.startswith(f"{full}.") for key in SPELLINGS):
        return LibraryName(full)
    others = [key.removeprefix(f"{library}.") for key in SPELLINGS if key.startswith(f"{library}.")]
    raise Fault(f"{full.removeprefix('formula.')} is not a function that can be read{_advice(name, others)}")


def member(kind: str, name: str, *, is_called: bool) -> str:
    """The full name of a method or an attribute of an array."""
    full = f"{kind}.{name}" if is_called else f"{kind}..{name}"
    if full not in SPELLINGS:
        others = [key.rpartition(".")[2] for key in SPELLINGS if key.startswith(kind)]
        raise Fault(
            f".{name} is not {'a method' if is_called else 'an attribute'} that can be read{_advice(name, others)}"
        )
    return full


def why_not_read(name: str) -> str:
    return f": {_NOT_READ[name.lower()]}" if name.lower() in _NOT_READ else ""


def _advice(name: str, known: Sequence[str]) -> str:
    close = [other for other in known if other.lower() == name.lower()] or difflib.get_close_matches(name, known, 1)
    return why_not_read(name) or (f". Did you mean {close[0]}?" if close else "")


def call_library(function: LibraryName | DataType, arguments: Sequence[Item], keywords: Mapping[str, Item]) -> Item:
    if isinstance(function, DataType):
        return _call_type(function, arguments, keywords)
    name, row = function.name, SPELLINGS[function.name]
    if name.startswith(("math.", "statistics.")):
        notes.current().used.add("python number")
    typed = [*function.receiver, *arguments], keywords
    renamed = _TORCH_KEYWORDS if name.startswith("torch.") else _NUMPY_KEYWORDS
    keywords = {renamed.get(key, key): value for key, value in keywords.items() if key not in _IGNORED}
    signature = _signature(row)
    dtype: Any = None
    if "dtype" not in signature.parameters:
        if arguments and isinstance(arguments[-1], DataType):  # as in np.zeros(n, float)
            *arguments, dtype = arguments
        dtype = keywords.pop("dtype", dtype)
    try:
        bound = signature.bind(*function.receiver, *arguments, **keywords)
    except TypeError as error:
        short = name.rpartition(".")[2]
        raise Fault(f"{error}. The arguments of {short} are: {', '.join(signature.parameters)}") from None
    if dtype is not None:
        dtype = as_data_type(dtype)
        _convert_operands(bound.arguments, dtype)
    arguments = bound.args
    for key, value in bound.arguments.items():
        bound.arguments[key] = _read_argument(signature.parameters[key], value)
    if name.startswith("torch.") and bound.arguments.get("axis") == []:
        raise Fault("name the dimensions, or leave out dim")
    result = tag_result(name, *typed, row(*bound.args, **bound.kwargs))
    result = _share_memory(row, _keep_dtype(row, result, arguments), arguments)
    if name in traits.STOP_GRADIENTS:
        result = gradients.detach(result)
    if isinstance(result, Boolean) and name.startswith(("numpy.", "torch.")):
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


def _read_argument(parameter: inspect.Parameter, value: Any) -> object:
    read = _READERS.get(parameter.annotation, lambda value, _: items.require_known(value))
    role = f"the argument {parameter.name}"
    if parameter.kind == parameter.VAR_POSITIONAL:
        return tuple(read(each, role) for each in value)
    return read(value, role)


def _share_memory(row: Callable[..., Item], result: Item, arguments: Sequence[Item]) -> Item:
    if isinstance(result, arrays.Tensor) and row in traits.MAY_BE_VIEWS:
        return replace(result, memory=result.memory.union(*(getattr(each, "memory", ()) for each in arguments)))
    return result


def _keep_dtype(row: Callable[..., Item], result: Item, arguments: Sequence[Item]) -> Item:
    """As in NumPy, many functions keep the type of their operands."""
    if not isinstance(result, Numeric):
        return result
    parts = [part for each in arguments[traits.KEEP_TYPES.get(row, slice(0))] for part in _innermost(each)]
    if any(map(items.is_float, parts)):
        return arrays.with_dtype(items.numeric(result), "float")
    if not parts or not all(map(items.is_boolean, parts)):
        return result
    if row not in traits.ADD_UP:
        return items.as_boolean(items.numeric(result))
    if operators.are_numpy_booleans(*parts):
        return conditions.entrywise(conditions.nonzero, items.numeric(result))
    return result


def _innermost(value: Item) -> list[Item]:
    if not isinstance(value, tuple | items.Stream):
        return [value]
    inner = value if isinstance(value, tuple) else [item for _, item in items.leaves(value)]
    return [part for item in inner for part in _innermost(item)]


def _call_type(dtype: DataType, arguments: Sequence[Item], keywords: Mapping[str, Item]) -> Item:
    if dtype.kind == "complex" and len(arguments) == 2 and not keywords:
        return from_parts(*map(items.scalar, arguments))
    if len(arguments) != 1 or keywords:
        raise Fault(f"{dtype.kind} takes one number here")
    if dtype.kind == "float" and arguments[0] in ("inf", "-inf", "nan"):
        return {"inf": INFINITY, "-inf": scalars.multiply((scalars.MINUS_ONE, INFINITY)), "nan": NAN}[str(arguments[0])]
    if dtype.kind == "bool":
        return Boolean(conditions.as_condition(arguments[0]))
    if dtype.precision == "float64":
        notes.current().used.add("python number")
    return dtype.cast(items.numeric(arguments[0]))
