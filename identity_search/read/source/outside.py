"""What a function finds outside itself: its own source, and the objects that its free names stand for."""

import ast
import builtins
import functools
import linecache
import math
import numbers
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from types import CodeType, FunctionType, MethodType
from typing import Any

from identity_search.ir.formula import scalars
from identity_search.ir.formula.fault import Fault
from identity_search.read.infinities import INFINITY, NAN
from identity_search.read.library import index_sets
from identity_search.read.library.calls import LibraryName, why_not_read
from identity_search.read.library.spellings import CONSTANTS, SPELLINGS
from identity_search.read.reading import literal
from identity_search.read.source.captured import called_method, is_library, is_module
from identity_search.read.values import arrays, items
from identity_search.read.values.gradients import NO_GRADIENT
from identity_search.read.values.items import Item, Special, Unknown

MAX_CONSTANTS = 1000
"""Entries of an array that is no argument. Each is written out in the formula."""
MAX_DENOMINATOR = 10_000
"""A float that a fraction this plain rounds to, as 1/3 does, is taken for that fraction."""

_TRANSPARENT = (
    "builtins.print",
    "builtins.map",
    "functools.reduce",
    "numpy.errstate",
    "numpy.fill_diagonal",
    *NO_GRADIENT,
)
"""The reader of statements knows these itself."""


@dataclass(frozen=True, eq=False)
class Closure(Special):
    """A function whose source can be read."""

    tree: ast.FunctionDef | ast.Lambda
    file: str
    outside: Callable[[str], Item]
    defaults: Mapping[str, Item]
    arguments: tuple[Item, ...] = ()
    keywords: Mapping[str, Item] = field(default_factory=dict)
    stops_gradients: bool = False


@dataclass(frozen=True, eq=False)
class Foreign(Special):
    """A module or another object, of which only attributes can be read."""

    value: object
    name: str


@dataclass(frozen=True, eq=False)
class Symbol:
    """Takes the place of a captured value that is an input."""

    item: Item


class World:
    """Turns Python's objects into items. A library's function is known by identity, so under any alias."""

    def __init__(self) -> None:
        self._known: dict[int, Item] = {}
        for name in (*_TRANSPARENT, *SPELLINGS, *CONSTANTS):
            found = _imported_object(name)
            if found is not None and not isinstance(found, float):
                self._known.setdefault(id(found), CONSTANTS.get(name, LibraryName(name)))

    def item(self, value: Any, name: str) -> Item:
        if isinstance(value, Symbol):
            return value.item
        if id(value) in self._known:
            return self._known[id(value)]
        if value is None or isinstance(value, bool | str):
            return literal(value)
        if isinstance(value, numbers.Complex):
            return _number(value)
        if isinstance(value, range):
            return index_sets.span(scalars.number(value.start), scalars.number(value.stop), value.step)
        if isinstance(value, tuple | list):
            parts = [self.item(part, name) for part in items.unroll_items(value)]
            return items.list_of(parts) if isinstance(value, list) else getattr(value, "_make", tuple)(parts)
        if not isinstance(value, type) and hasattr(value, "tolist") and hasattr(value, "shape"):
            return self._array(value, name)
        return self._function(getattr(value, "py_func", value), name)

    def attribute(self, owner: Foreign, name: str) -> Item:
        if not hasattr(owner.value, name):
            raise Fault(f"{owner.name} has no attribute {name}")
        return self.item(getattr(owner.value, name), f"{owner.name}.{name}")

    def entry(self, owner: Foreign, key: Item) -> Item:
        """Of a dictionary of settings."""
        if not (isinstance(owner.value, dict) and isinstance(key, str) and key in owner.value):
            raise Fault(f"{owner.name} can be indexed only if it is a dictionary, by a string that it holds")
        return self.item(owner.value[key], f"{owner.name}[{key!r}]")

    def callee(self, function: Item) -> Item:
        """For an object, the method that its call runs."""
        if not isinstance(function, Foreign):
            return function
        if (method := called_method(function.value)) is not None:
            return self.item(method, function.name)
        if is_module(function.value) or "__call__" in getattr(function.value, "__dict__", ()):
            raise Fault(f"{function.name} has hooks, and those are not read")
        return function

    def _array(self, value: Any, name: str) -> Item:
        if math.prod(value.shape) > MAX_CONSTANTS:
            raise Fault(f"{name} is an array of over {MAX_CONSTANTS:,} entries. Pass it as an argument")
        if getattr(value, "requires_grad", False):
            raise Fault(f"{name} needs a gradient, so it cannot be a constant. Pass it as an argument")
        entries = self.item(value.tolist(), name)
        if not value.shape:
            return entries
        array = items.numeric(entries)
        return arrays.with_dtype(array, "float") if "float" in str(value.dtype) else array

    def _function(self, value: Any, name: str) -> Item:
        if isinstance(value, MethodType):
            value = functools.partial(value.__func__, value.__self__)
        if isinstance(value, functools.partial) and isinstance(
            inner := self.callee(self.item(value.func, name)), Closure
        ):
            arguments = (*inner.arguments, *(self.item(each, name.rpartition(".")[0] or "self") for each in value.args))
            keywords = {key: self.item(each, key) for key, each in value.keywords.items()}
            return replace(inner, arguments=arguments, keywords=keywords)
        if _is_under_no_grad(value) and isinstance(inner := self.item(value.__wrapped__, name), Closure):
            return replace(inner, stops_gradients=True)
        if not isinstance(value, FunctionType) or is_library(value):
            return Foreign(value, name)
        code, tree = value.__code__, _tree_of(value)
        positional = code.co_varnames[: code.co_argcount]
        given = dict(zip(reversed(positional), reversed(value.__defaults__ or ()), strict=False))
        defaults = {
            key: self._item_or_unknown(each, key) for key, each in (given | (value.__kwdefaults__ or {})).items()
        }
        return Closure(tree, code.co_filename, functools.partial(self._free_name, value), defaults)

    def _item_or_unknown(self, value: object, name: str) -> Item:
        try:
            return self.item(value, name)
        except Fault as fault:
            return Unknown(str(fault))

    def _free_name(self, function: FunctionType, name: str) -> Item:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        try:
            if name in cells:
                value = cells[name].cell_contents
            else:
                value = function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]
        except (KeyError, ValueError):
            raise Fault(f"{name} is not defined") from None
        return self.item(value, name)


def not_readable(function: Foreign) -> Fault:
    return Fault(f"{function.name} is not a function that can be read{why_not_read(function.name.rpartition('.')[2])}")


def _imported_object(name: str) -> object:
    """What has this full name, if its module is imported. Nothing else can be in use."""
    module, _, attribute = name.rpartition(".")
    return getattr(sys.modules.get(module), attribute, None) if attribute and module in sys.modules else None


def _is_under_no_grad(function: object) -> bool:
    """Whether it is what one of PyTorch's decorators that stop gradients has made of another function."""
    if not (isinstance(function, FunctionType) and hasattr(function, "__wrapped__") and is_library(function)):
        return False
    managers = (getattr(cell.cell_contents, "__self__", None) for cell in function.__closure__ or ())
    kinds = list(map(_imported_object, NO_GRADIENT))
    return any(type(each) in kinds and getattr(each, "mode", True) for each in managers)


def _number(value: Any) -> Item:
    if isinstance(value, numbers.Rational):
        return scalars.number(Fraction(int(value.numerator), int(value.denominator)))
    if not isinstance(value, numbers.Real):
        return literal(complex(value))
    if not math.isfinite(value):
        return NAN if math.isnan(value) else scalars.multiply((scalars.number(1 if float(value) > 0 else -1), INFINITY))
    for name in ("pi", "e", "tau"):
        if value == getattr(math, name):
            return CONSTANTS[f"math.{name}"]
    plain = Fraction(float(value)).limit_denominator(MAX_DENOMINATOR)
    return scalars.number(plain) if float(plain) == value else literal(float(value))


def _tree_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    """From the file, or from the notebook's cell, which `linecache` holds too."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except (SyntaxError, ValueError):
        module = ast.Module([], [])
    found = [
        node
        for node in ast.walk(module)
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _is_source_of(node, code)
    ]
    if not found:
        raise Fault(f"the source of {code.co_name} is not available. Define it in a file or a notebook")
    return found[-1]  # of nested lambdas, the innermost that holds all the code


def _is_source_of(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    body = node.body
    start, stop = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [((line, left), (last, right)) for line, last, left, right in code.co_positions() if left or right]
    is_inside = all(start <= low and high <= stop for low, high in spans)
    return (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno) and is_inside
