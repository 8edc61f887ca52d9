"""Assignments and writes in place. Whatever shares memory with a changed array or list can no longer be read.

After `y = x.copy(); z = y[1:]; y[0] = 1`, y holds the array `1 if i == 0 else x[i]`, and z is `Unknown`.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read import notes, positions
from identity_search.read.ledger import steps_in, steps_over
from identity_search.read.library import matrices, selections
from identity_search.read.library.calls import LibraryName
from identity_search.read.library.creation import DataType
from identity_search.read.reading import ExpressionReader, Scope, parts_for
from identity_search.read.source import writes
from identity_search.read.source.memory import Memory
from identity_search.read.source.variables import root_name
from identity_search.read.values import arrays, indexing, items, operators
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.items import Boolean, Item, Stream, Unknown, numeric
from identity_search.read.values.subscripts import keys_of

_FILL_DIAGONAL = LibraryName("numpy.fill_diagonal")


class AssignmentReader(ExpressionReader):
    def __init__(self, tensors: bool) -> None:
        super().__init__()
        self.tensors, self.memory = tensors, Memory(tensors)
        self.borrowed: frozenset[object] = frozenset()
        """The memory that the present function did not make, and so must not change."""

    def assign(self, target: ast.expr, value: Item, scope: Scope) -> None:
        match target:
            case ast.Name():
                scope.names[target.id] = value
            case ast.Starred():
                self.assign(target.value, value, scope)
            case ast.Tuple() | ast.List():
                self.assign_each(target.elts, parts_for(target, self.open_iterable(value)), scope)
            case ast.Subscript():
                name, keys = self._locate_target(target, scope)
                self._write(name, keys, numeric(value), scope, adds=False)
            case _:
                raise Fault("only a name or an entry of an array can be assigned to", target)

    def assign_each(self, targets: Sequence[ast.expr], values: Sequence[Item], scope: Scope) -> None:
        """In `A[i], A[j] = A[j], A[i]`, the first write changes the row that waits for the second."""
        start = len(self.memory.written)
        for target, value in zip(targets, values, strict=True):
            if any(self.memory.shares(value, memory) for memory in self.memory.written[start:]):
                raise shared_with("a value on the right", "an array on the left").fault()
            self.assign(target, value, scope)

    def augment(self, target: ast.expr, operator: type, value: Item, scope: Scope) -> None:
        if isinstance(target, ast.Subscript):
            name, keys = self._locate_target(target, scope)
        elif not isinstance(target, ast.Name):
            raise Fault("only a name or an entry of an array can be assigned to", target)
        else:
            name, keys, old = target.id, [], self.read(target, scope)
            if items.is_list(old) and operator is ast.Add:
                return self._extend(name, items.branches(self.open_iterable(value)), scope)
            if not isinstance(old, Tensor) or items.is_list(old):
                return self._rebind(name, old, operators.binary(operator, old, value), scope)
        array = self.writable(name, scope)
        if operator in (ast.Add, ast.Sub) and array.dtype != "bool":
            term = value if operator is ast.Add else operators.unary(ast.USub(), value)
            return self._write(name, keys, numeric(term), scope, adds=True)
        part = items.part_of(array, indexing.subscript(array, keys))
        return self._write(name, keys, numeric(operators.binary(operator, part, value)), scope, adds=False)

    def _rebind(self, name: str, old: Item, new: Item, scope: Scope) -> None:
        """A number is not changed in place, unless it is a tensor."""
        if isinstance(new, Tensor):
            self.book(new, scope)
        if items.is_list(old):
            self._replace(name, new, self.memory.of(old), scope)
        elif self.tensors and isinstance(old, Node) and not e.is_position(old):
            memory = self.memory.views[old] = self.memory.of(old) or frozenset([object()])
            self._replace(name, new, memory, scope)
            if isinstance(new, Node) and new.children:
                self.memory.views[new] = memory
        else:
            scope.names[name] = new

    def change_by_call(self, call: ast.Call, scope: Scope) -> bool:
        """Carry out a call that is made for its effect, such as `out.append(a)`. False if it is no such call."""
        match call:
            case ast.Call(ast.Attribute(ast.Name(name), method), arguments, []) if items.is_list(scope.names.get(name)):
                match method, self.read_items(arguments, scope):
                    case "append", [item]:
                        self._extend(name, [((), item)], scope)
                    case "extend", [more]:
                        self._extend(name, items.branches(self.open_iterable(more)), scope)
                    case "insert", [e.Constant(0), item]:
                        self._extend(name, [((), item)], scope, at_front=True)
                    case _:
                        return False
            case ast.Call(ast.Attribute(ast.Name(name), "fill"), [filling], []) if name in scope.names:
                self._write(name, [], numeric(self.read(filling, scope)), scope, adds=False)
            case ast.Call(ast.Attribute(attr=method)) if method.endswith("_"):
                return False
            case ast.Call(function, [ast.Name(name), filling], []) if self.callee(function, scope) == _FILL_DIAGONAL:
                filled = matrices.with_diagonal(self.writable(name, scope), self._filling(name, filling, scope))
                self._write(name, [], filled, scope, adds=False)
            case _:
                return self.callee(call.func, scope) == LibraryName("builtins.print")
        return True

    def _filling(self, name: str, filling: ast.expr, scope: Scope) -> Numeric:
        value = self.read(filling, scope)
        if self.memory.shares(value, self.writable(name, scope).memory):
            raise shared_with("the new diagonal", name).fault()
        return numeric(value)

    def in_place(self, receiver: ast.expr, method: str, call: ast.Call, scope: Scope) -> Item:
        """As in `x.clamp_(min=0)`: the tensor takes the value that the method without the underscore returns."""
        old = self.read(receiver, scope)
        arguments, keywords = self.read_items(call.args, scope), self.keywords(call, scope)
        if method == "fill_diagonal" and len(arguments) == 1:
            new: Item = matrices.with_diagonal(numeric(old), items.scalar(arguments[0]))
        else:
            new = self.call(self.attribute(old, method, is_called=True), arguments, keywords, scope)
        if not isinstance(old, Tensor) or not arrays.have_same_shape(numeric(new), old):
            raise Fault(f".{method}_ can be read only on a tensor with axes, whose shape it keeps")
        self.book(new, scope)
        new = _stored_as(numeric(DataType.of(old).cast(numeric(new))), old.dtype, old.memory)
        self._replace(receiver.id if isinstance(receiver, ast.Name) else None, new, old.memory, scope)
        return new

    def _extend(self, name: str, branches: list[items.Branch], scope: Scope, *, at_front: bool = False) -> None:
        old = scope.names[name]
        stream = old if isinstance(old, Stream) else Stream(items.branches(old), True, memory=self.memory.of(old))
        branches = branches + stream.branches if at_front else stream.branches + branches
        self._replace(name, replace(stream, branches=branches), stream.memory, scope)

    def _locate_target(self, target: ast.Subscript, scope: Scope) -> tuple[str, list[indexing.Subscript]]:
        """`out[i][j]` is `out[i, j]`."""
        match target:
            case ast.Subscript(ast.Attribute(ast.Name(flat), "flat"), ast.Slice(None, None, ast.expr() as step)):
                return flat, _flat_diagonal(self.writable(flat, scope), items.scalar(self.read(step, scope)))
        if (name := root_name(target)) is None:
            raise Fault("give this array a name before you write into it", target)
        keys = keys_of(self.read(target.slice, scope))
        if isinstance(target.value, ast.Subscript):
            outer = self._locate_target(target.value, scope)[1]
            if not all(isinstance(key, Node) for key in outer) or any(isinstance(key, Tensor) for key in keys):
                raise Fault("this writes into a part of a part. Give all the indices at once, as in out[i, j]", target)
            keys = outer + keys
        if items.is_list(scope.names.get(name)) and not all(isinstance(key, Node) for key in keys):
            raise Fault("a slice of a list cannot be assigned to here. Use an array", target)
        return name, keys

    def writable(self, name: str, scope: Scope) -> Tensor:
        """A list whose entries are assigned to becomes an array."""
        if name not in scope.names:
            raise Fault(f"{name} belongs to another function, and is changed here. Return the new value instead")
        value = items.require_known(scope.names[name])
        if isinstance(value, Stream) and value.is_list:
            rows = self.memory.of(value) - value.memory
            if any(self.memory.shares(other, rows) for key, other in scope.names.items() if key != name):
                raise Fault(f"the rows of {name} may be one and the same. Make it with np.zeros")
            value = _stored_as(numeric(_zeros_for_none(value)), _list_type(value, name), self.memory.of(value))
            scope.names[name] = value
        if not isinstance(value, Tensor):
            raise Fault(f"{name} is not an array or a list, so it has no entries to assign to")
        return value

    def _write(self, name: str, keys: list[indexing.Subscript], value: Numeric, scope: Scope, *, adds: bool) -> None:
        array, given = self.writable(name, scope), value
        if array.dtype != "list":
            dtype = DataType.of(array)
            if adds and dtype.kind == "int":  # cutting a term to an integer is not cutting the sum
                dtype = replace(dtype, is_inferred=True)
            value = numeric(dtype.cast(value))
        if items.is_list(array) and len(keys) < len(array.axes) and (array.dtype == "list" or not adds):
            raise Fault(f"a whole row of the list {name} is replaced here. Make {name} with np.zeros")
        if items.is_list(array) and len(keys) == len(array.axes) and isinstance(value, Tensor):
            raise Fault(f"an array takes the place of a number in the list {name}. Make {name} with np.zeros")
        if not keys and not adds:  # all entries at once: a loop can solve this as it solves a number
            new = _stored_as(arrays.elementwise(lambda _, each: each, array, value), array.dtype, array.memory)
            self.ledger.pay(scope.loops, steps_over(array.axes) if isinstance(value, Node) else ())
        else:
            updates = writes.updates_for(array, keys, value, adds=adds)
            new = self.memory.apply_updates(array, updates)
            self.ledger.pay(scope.loops, (steps_in(update.clauses) for update in updates))
        self._replace(name, new, array.memory, scope)
        self.book(given, scope)

    def _replace(self, name: str | None, value: Item, memory: frozenset[object], scope: Scope) -> None:
        if not memory.isdisjoint(self.borrowed):
            raise Fault(f"this changes {name or 'a tensor'} in place, which the caller sees too. Change a copy")
        self.memory.written.append(memory)
        notes.current().paid.update(memory)
        for other, held in scope.names.items():
            if other != name and self.memory.shares(held, memory):
                scope.names[other] = shared_with(other, name or "a view")
        if name:
            scope.names[name] = value


def _flat_diagonal(matrix: Tensor, step: Node) -> list[indexing.Subscript]:
    keys = keys_of(selections.diagonal_indices_from(matrix))
    if not positions.are_equal(step, positions.plus(ax.count(matrix.axes[0]), 1)):
        raise Fault("a write through .flat is read only for a diagonal, as in A.flat[:: len(A) + 1]")
    return keys


def shared_with(name: str, changed: str) -> Unknown:
    return Unknown(f"{name} shares its entries with {changed}, which is changed in place. Make one of them a copy")


def _stored_as(array: Numeric, dtype: arrays.Dtype, memory: frozenset[object]) -> Tensor:
    assert isinstance(array, Tensor)
    return replace(array, dtype=dtype, memory=memory)


def _list_type(value: Stream, name: str) -> arrays.Dtype:
    rows = [item for _, item in items.leaves(value)]
    if rows and all(isinstance(row, Tensor) and DataType.of(row).kind == "float" for row in rows):
        return "rows"
    if any(
        isinstance(row, Tensor | Boolean) or (isinstance(row, Stream) and _list_type(row, name) == "rows")
        for row in rows
    ):
        raise Fault(f"the entries of {name} can be assigned to only if it is an array. Make it with np.zeros")
    return "list"


def _zeros_for_none(value: Item) -> Item:
    """`[None] * n` waits to be filled."""
    if isinstance(value, Stream):
        return replace(value, branches=[(clauses, _zeros_for_none(item)) for clauses, item in value.branches])
    return scalars.ZERO if value is None else value
