"""From a Python function to the formula that it computes.

    def f(x):
        total = 0
        for a in x:
            total += a * a
        return total

With `x[n]`, that gives the formula "sum(x[i] * x[i] for i in range(n))".
"""

import ast
import linecache
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from itertools import zip_longest
from pathlib import Path
from typing import Any, cast

from identity_search.errors import BadInput
from identity_search.ir.answer import can_be_shown
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula
from identity_search.ir.formula.fault import Fault
from identity_search.ir.monoids import ARGMAX, ARGMIN
from identity_search.ir.signature import Signature
from identity_search.read import notes
from identity_search.read.ledger import Ledger
from identity_search.read.library import entrywise, folds, index_sets, shapes
from identity_search.read.library.calls import LibraryName
from identity_search.read.library.spellings import SPELLINGS
from identity_search.read.library.traits import ITERATORS
from identity_search.read.lower import build_formula, input_arrays, lower
from identity_search.read.printing import formula_text
from identity_search.read.reading import Scope, literal, locate_faults
from identity_search.read.source import variables
from identity_search.read.source.bound import BoundFunction
from identity_search.read.source.memory import OneShotIterator
from identity_search.read.source.outside import Closure, Foreign, Symbol, World, not_readable
from identity_search.read.source.statements import StatementReader
from identity_search.read.unrolling import read_keeping_loops
from identity_search.read.values import arrays, items
from identity_search.read.values.arrays import Tensor
from identity_search.read.values.gradients import detach
from identity_search.read.values.items import Item, Stream, Unknown
from identity_search.read.values.subscripts import subscript_item

_RESULT_FIELDS = {"values": 0, "indices": 1, "solution": 0, "sign": 0, "logabsdet": 1, "eigenvalues": 0, "S": 1}
"""The places of the named results of library calls."""
_SKIPPING_NAN = ("builtins.max", "builtins.min", "numpy.fmax", "numpy.fmin")


class Unreadable(BadInput):
    """The function's source is missing, or holds something that cannot be read. The text says where, and why."""

    splits: Sequence[notes.Split] = ()
    """With one of these in its declarations, the reading may get further."""


def read_function(
    function: Callable[..., Any],
    signature: Signature,
    *,
    tensors: bool = False,
    pandas_ddof: int | None = None,
    unit_axes: Sequence[tuple[int, ...]] = (),
) -> Formula | tuple[Formula, ...]:
    """The formula that the function computes, or one for each result in a tuple. Raises `Unreadable`.

    The function is not called. Its arguments are the declared inputs, as PyTorch's tensors if `tensors`, and any
    further ones take their defaults. Axes that always have length 1 are dropped from a result.
    If an argument is of pandas, `pandas_ddof` is what `.var()` takes: 1 for a Series, and 0 for its `.values`.
    `unit_axes` has for each input the places of further axes of length 1, with which it is passed.
    The text of each formula is one that `lower` reads back.
    """
    places: dict[Fault, str] = {}
    splits: list[notes.Split] = []

    def read() -> Formula | tuple[Formula, ...]:
        reader = _FunctionReader(tensors, pandas_ddof)
        try:
            result = reader.result(function, unit_axes)
            formulas = [
                build_formula("", each, reader.ledger) for each in (result if isinstance(result, tuple) else [result])
            ]
            formulas = [
                replace(
                    formula,
                    text=formula_text(formula),
                    skips_nan=reader.skips_nan or "skips nan" in notes.current().used,
                    changes_arguments=reader.changes_arguments,
                )
                for formula in formulas
            ]
        except Fault as fault:
            places[fault] = reader.place_of(fault)
            splits.extend(notes.current().splits)
            raise
        return tuple(formulas) if isinstance(result, tuple) else formulas[0]

    try:
        found = read_keeping_loops(read, partial(notes.Notes, signature, is_function=True))
    except Fault as fault:
        unreadable = Unreadable(places[fault] + str(fault))
        unreadable.splits = list(dict.fromkeys(splits))
        raise unreadable from None
    except RecursionError:
        raise Unreadable("the function has too many steps that each need the last") from None
    except Exception as error:  # the function's own objects may raise, and its values can still be used
        raise Unreadable(f"reading the function failed with {error!r}") from error
    try:
        for formula in found if isinstance(found, tuple) else [found]:
            lower(formula.text, signature)
    except BadInput as error:
        raise Unreadable(f"what the function computes cannot be written down: {str(error).splitlines()[0]}") from None
    return found


def read_variables(
    function: Callable[..., Any],
    signature: Signature,
    *,
    tensors: bool = False,
    pandas_ddof: int | None = None,
    unit_axes: Sequence[tuple[int, ...]] = (),
) -> dict[str, Formula]:
    """What the local variables hold when the function returns, for one that `read_function` has read in this way.

    A parameter is left out, and so is a name that is given different values in turn, or that is no number or array.
    """

    def read() -> dict[str, Formula]:
        reader, found = _FunctionReader(tensors, pandas_ddof), {}
        reader.result(function, unit_axes)
        for name, value in reader.local_variables().items():
            with suppress(Fault, RecursionError):
                formula = build_formula("", items.require_known(value), Ledger())
                if not (formula.signature.result_layout or formula.signature.result_cuts):
                    found[name] = formula
        return found

    with suppress(Fault):
        return read_keeping_loops(read, partial(notes.Notes, signature, is_function=True))
    return {}


class _FunctionReader(StatementReader):
    def __init__(self, tensors: bool, pandas_ddof: int | None) -> None:
        super().__init__(tensors)
        self._pandas_ddof = pandas_ddof
        self.skips_nan, self.changes_arguments = pandas_ddof is not None, False
        self.methods = "torch.Tensor" if tensors else "numpy.ndarray"
        self._world = World()
        self._calls: list[Closure] = []
        self._files: dict[ast.AST, str] = {}
        self._last_return: ast.stmt | ast.expr | None = None
        self._assigned: dict[str, list[Item]] = {}
        """Each value that the outermost function has assigned to a name."""
        self._locals: dict[str, Item] = {}
        """Of the outermost function, once it has returned. Without its parameters."""

    def result(self, function: Callable[..., Any], unit_axes: Sequence[tuple[int, ...]]) -> Item:
        signature = notes.current().signature
        sizes: list[Item] = [e.Size(dim) for dim in range(len(signature.dims))]
        pairs = zip_longest(input_arrays(), unit_axes)
        inputs = signature.as_arguments([reduce(shapes.expand_dims, axes or (), x) for x, axes in pairs], sizes)
        name, given, keywords = (
            getattr(function, "__name__", "the function"),
            list(map(Symbol, inputs)),
            dict[str, Any](),
        )
        if isinstance(function, BoundFunction):
            function, given, keywords = function.prepare_call(given)
        closure = self._world.callee(self._world.item(function, name))
        if not isinstance(closure, Closure):
            raise Fault("it is not a function written in Python, so it has no source to read")
        arguments = [self._world.item(each, "an argument") for each in given]
        named = {key: self._world.item(each, key) for key, each in keywords.items()}
        result = self.call(closure, arguments, named, Scope({}, closure.outside))
        self.changes_arguments = any(self.memory.shares(tuple(inputs), memory) for memory in self.memory.written)
        if result is None or result == ():
            raise Fault("the function returns nothing")
        results = [shapes.squeeze(items.numeric(each)) for each in (result if isinstance(result, tuple) else [result])]
        return tuple(results) if isinstance(result, tuple) else results[0]

    def local_variables(self) -> dict[str, Item]:
        return {
            name: self._locals[name]
            for name, values in self._assigned.items()
            if name in self._locals and can_be_shown(name) and all(_is_same(each, values[0]) for each in values)
        }

    def assign(self, target: ast.expr, value: Item, scope: Scope) -> None:
        if isinstance(target, ast.Name) and len(self._calls) == 1:
            self._assigned.setdefault(target.id, []).append(value)
        super().assign(target, value, scope)

    def place_of(self, fault: Fault) -> str:
        """As in `slow.py, line 7: while a < b: `."""
        node = fault.node or self._last_return
        if node not in self._files or node is None:
            return ""
        file = self._files[node]
        return f"{Path(file).name}, line {node.lineno}: {linecache.getline(file, node.lineno).strip().rstrip(':')}: "

    def value(self, node: ast.expr, scope: Scope) -> Item:
        match node:
            case ast.Lambda():
                return self._closure(node, scope)
            case ast.NamedExpr(ast.Name(id=name), value) if isinstance(scope.names.get(name), Unknown):
                scope.names[name] = self.read(value, scope)
                return scope.names[name]
            case ast.Name(id=name) if name not in scope.names:
                found = items.require_known(scope.outside(name))
                self.borrowed |= self.memory.of(found)
                return found
            case ast.Call(ast.Attribute(receiver, method)) if self.tensors and method.endswith("_"):
                return self.in_place(receiver, method[:-1], node, scope)
            case ast.GeneratorExp():
                return OneShotIterator(
                    super().value(node, scope), notes.current().guards, _watch_variables(node, scope)
                )
            case ast.Subscript():
                whole, key = self.read(node.value, scope), self.read(node.slice, scope)
                if isinstance(whole, Foreign):
                    return self._world.entry(whole, key)
                found = subscript_item(whole, key)
                if self.tensors:
                    self.memory.note_part(found, self.memory.of(whole))
                return found
            case ast.IfExp() | ast.ListComp() if self.tensors:
                found = super().value(node, scope)
                for item in [item for _, item in items.leaves(found)] if isinstance(found, Stream) else [found]:
                    self.memory.note_part(item, self._memory_under(node, scope))
                return found
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as test], [right]) if ast.dump(left) == ast.dump(right):
                if isinstance(tested := self.read(left, scope), e.Node | Tensor):
                    is_nan = entrywise.is_nan(tested)
                    return is_nan if isinstance(test, ast.NotEq) else entrywise.logical_not(items.numeric(is_nan))
        return super().value(node, scope)

    def _memory_under(self, node: ast.expr, scope: Scope) -> frozenset[object]:
        """The memory of the tensors whose entries this expression may return without a copy."""
        match node:
            case ast.IfExp():
                return self._memory_under(node.body, scope) | self._memory_under(node.orelse, scope)
            case ast.ListComp(ast.Name()):
                return self.memory.of(tuple(map(scope.names.get, variables.looped_names(node))))
        return self.memory.of(scope.names.get(variables.root_name(node) or ""))

    def open_iterable(self, source: Item) -> Item:
        if not isinstance(source, OneShotIterator):
            return source
        loops = [guard for guard in notes.current().guards[len(source.guards) :] if isinstance(guard, e.Index)]
        if source.is_used or loops:
            raise Fault("this iterator is used up by the first loop over it. Make it a list")
        if not source.is_unchanged():
            raise Fault("a variable that this generator reads has changed since it was made. Make it a list")
        source.is_used = True
        return source.source

    def attribute(self, value: Item, name: str, *, is_called: bool) -> Item:
        if isinstance(value, Foreign):
            return self._world.attribute(value, name)
        if name in getattr(value, "_fields", ()) and isinstance(value, tuple):
            return cast(Item, getattr(value, name))
        if isinstance(value, tuple) and _RESULT_FIELDS.get(name, len(value)) < len(value):
            return items.require_known(value[_RESULT_FIELDS[name]])
        if self._pandas_ddof is not None and isinstance(value, Tensor):
            if name in ("values", "iloc"):
                return value
            if name in ("to_numpy", "abs"):
                return LibraryName("numpy.abs" if name == "abs" else "numpy.asarray", (value,))
        if isinstance(value, Stream | tuple):
            raise Fault(f"of the methods of a list, only append, extend and insert at 0 can be read, and not .{name}")
        return super().attribute(value, name, is_called=is_called)

    def call(self, function: Item, arguments: list[Item], keywords: dict[str, Item], scope: Scope) -> Item:
        function = self._world.callee(function)
        if isinstance(function, Closure):
            found = self._enter(function, [*function.arguments, *arguments], {**function.keywords, **keywords}, scope)
            return detach(found) if function.stops_gradients else found
        if isinstance(function, Foreign):
            raise not_readable(function)
        arguments = [self.open_iterable(argument) for argument in arguments]
        if function == LibraryName("builtins.map") and len(arguments) > 1:
            return OneShotIterator(self._map_items(arguments[0], arguments[1:], scope), notes.current().guards)
        if function == LibraryName("functools.reduce") and len(arguments) > 1:
            if (listed := items.items_of(arguments[1])) is None or not (*arguments[2:], *listed):
                raise Fault("reduce is read only over a list of fixed length. Write a loop")
            return reduce(lambda *pair: self.call(arguments[0], [*pair], {}, scope), [*arguments[2:], *listed])
        name = function.name if isinstance(function, LibraryName) else ""
        if self._pandas_ddof and name in ("numpy.ndarray.var", "numpy.ndarray.std"):
            keywords = {"ddof": literal(self._pandas_ddof), **keywords}
        if name in ("builtins.max", "builtins.min") and len(arguments) == 1 and set(keywords) == {"key"}:
            self.skips_nan = True
            keys = self._map_items(keywords["key"], arguments, scope)
            return folds.item_with_extreme(ARGMAX if name == "builtins.max" else ARGMIN, arguments[0], keys)
        result = super().call(function, arguments, keywords, scope)
        if name.startswith(_SKIPPING_NAN):
            self.skips_nan |= arrays.any_entry(items.numeric(result)).has_input
        if function in (LibraryName("builtins.max"), LibraryName("builtins.min")):  # it is one of them, and no copy
            self.memory.note_part(result, self.memory.of(tuple(arguments)))
        if name.startswith("numpy" if self.tensors else "torch") and (isinstance(result, Tensor) or not self.tensors):
            raise Fault("this mixes NumPy's arrays with PyTorch's tensors, whose methods differ. Keep to one of them")
        return OneShotIterator(result, notes.current().guards) if SPELLINGS.get(name) in ITERATORS else result

    def _map_items(self, function: Item, sources: list[Item], scope: Scope) -> Item:
        found = []
        for clauses, item in items.branches(index_sets.zip_items(*sources) if len(sources) > 1 else sources[0]):
            arguments = list(item) if isinstance(item, tuple) and len(sources) > 1 else [item]
            inside = scope.within(clauses)
            found.append((clauses, value := self.call(function, arguments, {}, inside)))
            self.book(value, inside)
            self.ledger.pay(inside.loops)
        return Stream(found)

    def declare(self, node: ast.stmt, scope: Scope) -> None:
        if isinstance(node, ast.FunctionDef) and not node.decorator_list:
            scope.names[node.name] = self._closure(node, scope)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                module = alias.name if alias.asname else alias.name.partition(".")[0]
                scope.names[alias.asname or module] = _module(module)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            for alias in node.names:
                scope.names[alias.asname or alias.name] = self._world.attribute(_module(node.module), alias.name)
        else:
            super().declare(node, scope)

    def _closure(self, tree: ast.FunctionDef | ast.Lambda, scope: Scope) -> Closure:
        """It sees the variables around it as they are when it is called."""
        parameters = tree.args
        given = [
            *zip(reversed([*parameters.posonlyargs, *parameters.args]), reversed(parameters.defaults), strict=False)
        ]
        named = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
        defaults = {each.arg: self.read(value, scope) for each, value in (*given, *named) if value}
        if any(map(self.memory.of, defaults.values())):
            raise Fault("an array or a list as a default of a nested function cannot be read. Pass it in")
        return Closure(
            tree,
            self._files[tree],
            lambda name: scope.names[name] if name in scope.names else scope.outside(name),
            defaults,
        )

    def _enter(self, function: Closure, arguments: list[Item], keywords: dict[str, Item], scope: Scope) -> Item:
        tree = function.tree
        if any(
            (tree.lineno, tree.col_offset, function.file) == (c.tree.lineno, c.tree.col_offset, c.file)
            for c in self._calls
        ):
            raise Fault("a function that calls itself cannot be read. Write a loop")
        self._files.update(dict.fromkeys(ast.walk(tree), function.file))
        body = tree.body if isinstance(tree, ast.FunctionDef) else [ast.copy_location(ast.Return(tree.body), tree)]
        self._files[body[0]] = function.file
        names: dict[str, Item] = {
            name: Unknown(f"{name} may have no value here") for name in variables.assigned_names(body)
        }
        with locate_faults(tree):
            names |= (parameters := _bind_arguments(function, arguments, keywords))
        outer = self.borrowed
        given = names if self._calls else function.defaults  # the function that is asked about gets its own copies
        self.borrowed = frozenset().union(*map(self.memory.of, given.values()))
        self._calls.append(function)
        left = self.run(body, Scope(names, function.outside, scope.loops))
        self._calls.pop()
        if not self._calls:
            self._locals = {name: value for name, value in names.items() if name not in parameters}
        self.borrowed = outer
        self._last_return = left.node if left else None
        return left.value if left else None


def _is_same(one: Item, other: Item) -> bool:
    """`B, T = q.shape` and `B, S = k.shape` give B one value."""
    return one is other or (isinstance(one, e.Size) and isinstance(other, e.Size) and one.dim == other.dim)


def _module(name: str) -> Foreign:
    if name not in sys.modules:
        raise Fault(f"{name} has not been imported yet. Import it outside the function")
    return Foreign(sys.modules[name], name)


def _watch_variables(node: ast.GeneratorExp, scope: Scope) -> Callable[[], bool]:
    """A generator reads its variables only when it is used."""
    seen = {each.id: scope.names.get(each.id) for each in ast.walk(node) if isinstance(each, ast.Name)}
    return lambda: all(scope.names.get(name) is value for name, value in seen.items())


def _bind_arguments(function: Closure, arguments: list[Item], keywords: dict[str, Item]) -> dict[str, Item]:
    parameters = function.tree.args
    positional = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
    wanted = [*positional, *(each.arg for each in parameters.kwonlyargs)]
    given = dict(zip(positional, arguments, strict=False))
    names = {**function.defaults, **given, **keywords}
    is_too_many = len(arguments) > len(positional) and not parameters.vararg
    if set(names) != set(wanted) or is_too_many or set(given) & set(keywords):
        raise Fault(f"it takes the arguments {', '.join(wanted)}, and is given {len(arguments) + len(keywords)}")
    if parameters.vararg:
        names[parameters.vararg.arg] = tuple(arguments[len(positional) :])
    if parameters.kwarg:
        names[parameters.kwarg.arg] = Unknown("** cannot be read. Name the arguments")
    return names
