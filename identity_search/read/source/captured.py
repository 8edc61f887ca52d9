"""What a function can reach outside itself, and copies of it in which some of that is replaced.

    def scaled(x):
        return config.rate * x

Here the lookups are the global `config`, and then its attribute `rate`. They are found from the names in the bytecode,
so a function that cannot be read has them too. A few may never be made.
"""

import dis
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Literal, TypeAlias

Way: TypeAlias = Literal["global", "cell", "attribute", "item", "state"]
"""A `state` is a fact about its owner, such as the length of a list, and cannot be replaced."""

MOST_ITEMS = 64
"""A longer list or dictionary is one value, so that a table does not turn into thousands of lookups."""
MOST_LEVELS = 24
"""A property may make a new object each time, as `path.parent` does. A submodule or a helper takes three levels."""

_LIBRARIES = frozenset(("numpy", "scipy", "torch", "pandas", "sklearn", "networkx", "jax", "sympy", "numba"))
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


@dataclass(frozen=True, eq=False)
class Lookup:
    owner: Any
    way: Way
    key: Any
    get: Callable[[], Any]
    """Makes the lookup again."""
    value: Any
    name: str
    """As in `config_rate`."""

    @property
    def place(self) -> Hashable:
        """The same for two functions that read one global, or share one cell."""
        if self.way == "cell":
            return id(_cells(self.owner)[self.key])
        return id(self.owner.__globals__ if self.way == "global" else self.owner), self.key


class Overlay:
    """Stands for an object in a copy. It has the attributes that the code names, and no others."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return vars(self)["__call__"](*arguments, **keywords)


def find_lookups(roots: Sequence[object]) -> list[Lookup]:
    """Each comes after the one that leads to its owner. Any object is asked for any attribute that some code names."""
    attributes: set[str] = set()
    while True:
        known = len(attributes)
        lookups: list[Lookup] = []
        seen: set[int] = set()
        level = [(root, "") for root in roots]
        for _ in range(MOST_LEVELS):
            start = len(lookups)
            for owner, name in level:
                if id(owner) not in seen:
                    seen.add(id(owner))
                    lookups += _lookups_in(owner, name, attributes)
            level = [(each.value, each.name) for each in lookups[start:]]
        if len(attributes) == known:
            return lookups


def copy_with(roots: Sequence[object], lookups: Sequence[Lookup], values: Mapping[Hashable, object]) -> list[Any]:
    """Copies of the roots that find these values at these places. No original is changed."""
    by_owner: dict[int, list[Lookup]] = {}
    for each in lookups:
        by_owner.setdefault(id(each.owner), []).append(each)
    copies: dict[int, Any] = {}

    def parts(owner: object, way: Way) -> dict[Any, Any]:
        own = (each for each in by_owner[id(owner)] if each.way == way)
        return {each.key: values[each.place] if each.place in values else copy(each.value) for each in own}

    def copy(owner: Any) -> Any:
        """Functions and objects are noted before they are filled, because a method leads back to its object."""
        if id(owner) in copies or id(owner) not in by_owner:
            return copies.get(id(owner), owner)
        if isinstance(owner, FunctionType):
            cells = {name: CellType() for name in owner.__code__.co_freevars}
            names = dict(owner.__globals__)
            made: Any = FunctionType(owner.__code__, names, closure=tuple(cells.values()))
            copies[id(owner)] = made
            names.update(parts(owner, "global"))
            for name, value in parts(owner, "cell").items():
                cells[name].cell_contents = value
            for name, value in parts(owner, "attribute").items():
                setattr(made, name, value)
            return made
        if isinstance(owner, MethodType):
            return MethodType(*parts(owner, "attribute").values())
        if isinstance(owner, partial):
            function, arguments, keywords = parts(owner, "attribute").values()
            return partial(function, *arguments, **keywords)
        if isinstance(owner, dict):
            made = copies[id(owner)] = {}
            made.update(parts(owner, "item"))
            return made
        if isinstance(owner, list | tuple):
            copies[id(owner)] = owner
            make = getattr(owner, "_make", list if isinstance(owner, list) else tuple)
            made = copies[id(owner)] = make(parts(owner, "item").values())
            return made
        made = copies[id(owner)] = Overlay()
        vars(made).update(parts(owner, "attribute"))
        return made

    return [copy(root) for root in roots]


def called_method(value: Any) -> Any:
    """What a call of this object runs, if that is known: for a PyTorch module without hooks, its `forward`."""
    if isinstance(value, Overlay):
        return vars(value).get("__call__")
    if is_module(value):
        return None if has_hooks(value) else value.forward
    is_own = callable(value) and not isinstance(value, type) and isinstance(value.__call__, MethodType)
    return value.__call__ if is_own else None


def is_module(value: object) -> bool:
    """Whether it is a `torch.nn.Module` that is called in the usual way."""
    torch = sys.modules.get("torch")
    return torch is not None and type(value).__call__ is torch.nn.Module.__call__


def has_hooks(module: Any) -> bool:
    """Its own, or those on all modules. PyTorch has no public way to ask."""
    shared = sys.modules["torch"].nn.modules.module
    return any(getattr(module, name) or getattr(shared, f"_global{name}") for name in _HOOKS)


def is_library(function: FunctionType) -> bool:
    """The `forward` of PyTorch's own modules is read like a user's code."""
    module = str(function.__globals__.get("__name__"))
    if module.startswith("torch.nn.modules.") and function.__name__ == "forward":
        return False
    package = module.partition(".")[0]
    is_standard = function.__code__.co_filename.startswith((sys.base_prefix, "<frozen"))
    return package in _LIBRARIES or (is_standard and package in sys.stdlib_module_names)


def _lookups_in(owner: Any, name: str, attributes: set[str]) -> Iterator[Lookup]:
    for way, key, get in _getters(owner, attributes):
        if way in ("global", "cell"):
            path = key
        elif isinstance(owner, FunctionType | MethodType | partial) or key == "__call__":
            path = name if key == "__self__" else ""
        else:
            path = f"{name}_{key}" if name else str(key)
        with suppress(Exception):  # a name that is not set, or a property that raises
            yield Lookup(owner, way, key, get, get(), path)


def _getters(owner: Any, attributes: set[str]) -> Iterator[tuple[Way, Any, Callable[[], Any]]]:
    """For a function, this also adds the attributes that its code names."""
    names: Sequence[str] = ()
    if isinstance(owner, FunctionType):
        if is_library(owner) and not hasattr(owner, "__wrapped__"):  # a decorator leads on to the user's code
            return
        steps = [] if is_library(owner) else list(_instructions(owner.__code__))
        attributes.update(each.argval for each in steps if each.opname in ("LOAD_ATTR", "LOAD_METHOD"))
        for key in dict.fromkeys(each.argval for each in steps if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")):
            yield "global", key, partial(_item, owner.__globals__, key)
        for key, cell in _cells(owner).items():
            yield "cell", key, partial(getattr, cell, "cell_contents")
        names = [
            key for key in ("__code__", "__defaults__", "__kwdefaults__", "__wrapped__") if getattr(owner, key, None)
        ]
    elif isinstance(owner, MethodType):
        names = ("__func__", "__self__")
    elif isinstance(owner, partial):
        names = ("func", "args", "keywords")
    elif isinstance(owner, list | tuple | dict):
        if len(owner) <= MOST_ITEMS:
            yield "state", "length", partial(len, owner)
            for key in list(owner) if isinstance(owner, dict) else range(len(owner)):
                yield "item", key, partial(_item, owner, key)
    elif _has_own_attributes(owner):
        names = sorted(attributes)
        if is_module(owner):
            yield "state", "hooks", partial(has_hooks, owner)
        if callable(owner):
            yield "attribute", "__call__", partial(called_method, owner)
    for key in names:
        yield "attribute", key, partial(getattr, owner, key)


def _has_own_attributes(value: object) -> bool:
    """Whether they are the user's to change, as those of a module of settings are, and those of NumPy are not."""
    home = (
        value.__name__
        if isinstance(value, ModuleType)
        else (value if isinstance(value, type) else type(value)).__module__
    )
    package = str(home).partition(".")[0]
    is_foreign = package in _LIBRARIES or package in sys.stdlib_module_names
    is_namespace = type(value).__name__.endswith("Namespace")
    return is_module(value) or is_namespace or not (is_foreign or hasattr(type(value), "__array__"))


def _item(owner: Any, key: Any) -> Any:
    return owner[key]


def _cells(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of its lambdas, comprehensions and inner functions."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
