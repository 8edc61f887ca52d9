"""Reading statements: blocks, branches and loops."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from identity_search.formula import arrays, items, notes, positions, scalars
from identity_search.formula import axes as ax
from identity_search.formula import expression as e
from identity_search.formula.arrays import Tensor
from identity_search.formula.expression import Node
from identity_search.formula.fault import Fault
from identity_search.formula.items import Item, Stream, Unknown
from identity_search.formula.library.calls import LibraryName
from identity_search.formula.library.shapes import DataType
from identity_search.formula.reading import Scope, blamed, chosen
from identity_search.formula.source import variables
from identity_search.formula.source.assignments import AssignmentReader, shared_with
from identity_search.formula.source.recurrences import Carried, Solver, Turn
from identity_search.formula.substitution import Clauses, variables_of

_REFUSED: dict[type, str] = {
    ast.While: "a while loop cannot be read. Write a for loop over a range",
    ast.Try: "try cannot be read. Test the condition with if",
    ast.Global: "a function that changes a global variable cannot be read",
    ast.Nonlocal: "a function that changes a variable of another cannot be read. Return the new value instead",
}


@dataclass(frozen=True)
class Exit:
    """How a block is left early."""

    kind: Literal["continue", "break", "return"]
    node: ast.stmt
    value: Item = None


class StatementReader(AssignmentReader):
    def run(self, block: Sequence[ast.stmt], scope: Scope) -> Exit | None:
        for place, statement in enumerate(block):
            with blamed(statement):
                self.ledger.count()
                if isinstance(statement, ast.If | ast.With) and _may_leave(statement):
                    return self._statement(statement, block[place + 1 :], scope)
                if left := self._statement(statement, [], scope):
                    return left
        return None

    def _statement(self, node: ast.stmt, rest: Sequence[ast.stmt], scope: Scope) -> Exit | None:
        """An `if` that may leave its block is given the `rest` of it, to run in each branch that does not."""
        match node:
            case ast.Assign(targets, value):
                found = self.read(value, scope)
                for target in targets:
                    self.assign(target, found, scope)
            case ast.AnnAssign(target, _, value) if value:
                self.assign(target, self.read(value, scope), scope)
            case ast.AugAssign(target, operator, value):
                self.augment(target, type(operator), self.read(value, scope), scope)
            case ast.Expr(value):
                if not (isinstance(value, ast.Call) and self.change_by_call(value, scope)):
                    self.read(value, scope)
            case ast.If(body=[ast.Raise()]):  # nothing is claimed where the function raises
                return self.run([*node.orelse, *rest], scope)
            case ast.If(orelse=[ast.Raise()]):
                return self.run([*node.body, *rest], scope)
            case ast.If():
                test = positions.settled(self.truth(node.test, scope))
                sides = [lambda side=side: self.run([*side, *rest], scope) for side in (node.body, node.orelse)]
                return self._either(test, sides[0], sides[1], scope)
            case ast.For():
                return self._for(node, scope)
            case ast.With() if all(self._changes_no_value(each, scope) for each in node.items):
                return self.run([*node.body, *rest], scope)
            case ast.Return():
                return Exit("return", node, None if node.value is None else self.read(node.value, scope))
            case ast.Continue() | ast.Break():
                return Exit("continue" if isinstance(node, ast.Continue) else "break", node)
            case ast.Pass() | ast.Assert() | ast.AnnAssign():
                pass
            case _:
                self.declare(node, scope)
        return None

    def declare(self, node: ast.stmt, scope: Scope) -> None:
        """Any other statement."""
        raise Fault(_REFUSED.get(type(node), "this kind of statement cannot be read"))

    def _changes_no_value(self, item: ast.withitem, scope: Scope) -> bool:
        manager = self.callee(item.context_expr.func, scope) if isinstance(item.context_expr, ast.Call) else None
        return manager in (LibraryName("numpy.errstate"), LibraryName("torch.no_grad"))

    def _either(
        self, test: Node, yes: Callable[[], Exit | None], no: Callable[[], Exit | None], scope: Scope
    ) -> Exit | None:
        if isinstance(test, e.Constant):
            return yes() if test.value else no()
        start, ends, exits = dict(scope.names), [], []
        for condition, side in ((test, yes), (scalars.negation(test), no)):
            scope.names.update(start)
            with notes.guarded(condition):
                exits.append(side())
            ends.append(dict(scope.names))
        leaving = [each for each in exits if each and each.kind != "continue"]
        if len(leaving) == 2 and leaving[0].kind == leaving[1].kind == "return":
            return replace(leaving[0], value=chosen(test, leaving[0].value, leaving[1].value))
        if leaving:
            raise _leaves_early(leaving[0])
        scope.names.update({name: self.memory.merged(name, test, ends[0][name], ends[1][name]) for name in start})
        return exits[0] or exits[1]

    def _for(self, node: ast.For, scope: Scope) -> Exit | None:
        with blamed(node.iter):
            turns = items.branches(self.looped(self.read(node.iter, scope)))
        bound = [variable for clauses, _ in turns for variable in variables_of(clauses)]
        if len(set(bound)) < len(bound):
            raise Fault(
                "this loop mixes a range with a list of fixed length. Write one loop inside the other", node.iter
            )
        sources = frozenset().union(*(self.memory.of(scope.names.get(n)) for n in variables.looped_names(node.iter)))
        start = len(self.memory.written)
        for clauses, item in turns:
            left = self._turns(node, clauses, item, sources, scope)
            if any(not sources.isdisjoint(memory) for memory in self.memory.written[start:]):
                raise Fault("this loop changes what it runs over. Loop over the indices, or over a copy", node.iter)
            if left and left.kind != "continue":
                return left if left.kind == "return" else None
        return self.run(node.orelse, scope)

    def _turns(
        self, node: ast.For, clauses: Clauses, item: Item, sources: frozenset[object], scope: Scope
    ) -> Exit | None:
        """The turns of one branch of the loop."""
        count = max((place + 1 for place, clause in enumerate(clauses) if not isinstance(clause, Node)), default=0)
        loop, test = clauses[:count], scalars.conjunction(each for each in clauses[count:] if isinstance(each, Node))
        inside = replace(scope, loops=scope.within(loop).loops)

        def body() -> Exit | None:
            self.assign(node.target, item, inside)
            for name in variables.assigned([node.target]) if self.tensors else ():
                if isinstance(entry := inside.names[name], Node) and entry.has_input:
                    self.memory.views[entry] = sources
            return self.run(node.body, inside)

        def turn() -> Exit | None:
            return self._either(test, body, lambda: None, inside)

        if not loop:
            return turn()
        for name in variables.indexed(node.body) - variables.assigned(node.body):
            if items.is_list(scope.names.get(name)):
                self.writable(name, scope)
        before = dict(scope.names)
        _Loop(self, node, loop, scope.names).read(turn)
        for name, value in scope.names.items():
            if value is not before[name] and isinstance(value, Node | Tensor):
                self.ledger.enter(arrays.any_entry(value), None)
        return None


class _Loop:
    """A loop whose number of turns depends on the sizes."""

    def __init__(self, reader: StatementReader, node: ast.For, loop: Clauses, names: dict[str, Item]) -> None:
        self._memory, self._node, self._loop, self._names = reader.memory, node, loop, names
        self._first, self._tensors = dict(names), reader.tensors
        self._changed = variables.changed([node.target, *node.body]) & set(names)
        self._complex: set[str] = set()
        self._carried: dict[str, Carried] = {}

    def read(self, turn: Callable[[], Exit | None]) -> None:
        """Leaves in the names what they hold afterwards. A turn is read again while it shows that more can change."""
        while True:
            start, count = {name: self._stand_in(name) for name in self._first}, len(self._memory.written)
            self._names.update(start)
            with notes.guarded(*ax.guards_of(self._loop)):
                if (left := turn()) and left.kind != "continue":
                    raise _leaves_early(left)
            if not any([self._widen(name, start[name]) for name in start]):  # noqa: C419
                break
        ends, written = dict(self._names), frozenset().union(*self._memory.written[count:])
        reused = [ends[name] for name in start if not written.isdisjoint(self._memory.of(start[name]))]
        written = frozenset().union(*(self._memory.of(end) for end in reused if not isinstance(end, Stream)))
        written |= frozenset().union(*(end.memory for end in reused if isinstance(end, Stream)))
        solver = Solver(self._loop, self._carried, {name: self._turn(name, ends[name]) for name in self._carried})
        for name in self._changed:
            try:
                self._names[name] = self._last(name, start[name], ends[name], solver, written)
            except Fault as fault:
                self._names[name] = Unknown(str(fault), fault.node or self._node)

    def _stand_in(self, name: str) -> Item:
        first = self._first[name]
        self._carried.pop(name, None)
        if name not in self._changed or isinstance(first, Unknown):
            return first
        if isinstance(first, Stream) and first.is_list:
            return replace(first, branches=[((), Unknown(f"{name} is read in the loop that fills it. Use an array"))])
        if not isinstance(first, Node | Tensor):
            is_assigned = name in variables.assigned([self._node])
            return (
                Unknown(f"{name} is carried through a loop, and is no number, array or list") if is_assigned else first
            )
        is_complex = name in self._complex or DataType.of(first).kind == "complex"
        if isinstance(first, Tensor) and first.dtype is None:
            first = replace(first, dtype=DataType.of(first).kind)
        stand_in = self._carried.setdefault(name, Carried.of(first, is_complex)).stand_in
        if isinstance(stand_in, Tensor):
            self._memory.follow(stand_in)
        else:
            self._memory.views[stand_in] = self._memory.of(first) or frozenset([object()] * self._tensors)
        return stand_in

    def _widen(self, name: str, start: Item) -> bool:
        """Whether the turn has shown that the name must start as something more general."""
        end, carried = self._names[name], self._carried.get(name)
        if end is start:
            is_idle = name in self._changed and name not in variables.assigned([self._node])
            self._changed -= {name} if is_idle else set()
            return is_idle and carried is not None
        if name not in self._changed:
            self._first[name] = end if isinstance(end, Unknown) else shared_with(name, "another variable")
            return not isinstance(start, Unknown)
        if carried is None or not isinstance(end, Node | Tensor):
            return False
        for other, held in self._names.items():  # what shares its entries now does so when the next turn starts
            lacking = self._memory.of(self._first[other]) - self._memory.of(first := self._first[name])
            if (
                isinstance(first, Tensor)
                and isinstance(held, Tensor)
                and lacking
                and self._memory.shares(end, held.memory)
            ):
                self._first[name] = replace(first, memory=first.memory | lacking)
                return True
        sample = arrays.any_entry(end)
        if sample.is_complex and not arrays.any_entry(carried.stand_in).is_complex:
            self._complex.add(name)
            return True
        if isinstance(start, Node) and isinstance(end, Tensor) and carried.unknown in sample.free:
            axes = arrays.axes_of(arrays.detached(end, variables_of(self._loop)))
            self._first[name] = DataType.of(end).cast(arrays.filled(axes, items.scalar(carried.first)))
            return True
        return False

    def _turn(self, name: str, end: Item) -> Turn | Unknown:
        if (log := self._memory.writes_since(self._carried[name].stand_in, end)) is not None:
            return log
        if isinstance(end, Node | Tensor | Unknown):
            return end
        return Unknown(f"{name} changes its kind in this loop", self._node)

    def _last(self, name: str, start: Item, end: Item, solver: Solver, written: frozenset[object]) -> Item:
        first = self._first[name]
        if end is start:
            return first
        if name in self._carried:
            last = solver.solution(name).last
            if isinstance(last, list):
                assert isinstance(first, Tensor)
                return self._memory.updated(first, last)
            if isinstance(end, Tensor) and isinstance(last, Tensor):
                return replace(last, dtype=end.dtype, memory=end.memory | self._memory.of(first))
            return last
        if isinstance(first, Stream) and isinstance(start, Stream) and isinstance(items.known(end), Stream):
            assert isinstance(end, Stream)
            if start.branches[0] in (*end.branches[:1], *end.branches[-1:]):
                if any(self._memory.shares(item, written) for _, item in end.branches):
                    raise shared_with(name, "an array or list that it holds").fault()
                if end.branches[0] is start.branches[0]:
                    return replace(first, branches=[*first.branches, solver.appended(end.branches[1:])])
                return replace(first, branches=[solver.prepended(name, end.branches[:-1]), *first.branches])
        raise Fault(f"{name} is used after the loop that sets it, which may have had no turn. Compute it outside")


def _may_leave(statement: ast.stmt) -> bool:
    """Whether it holds a `return`, or a `continue` or `break` of a loop around it."""
    if isinstance(statement, ast.If | ast.With):
        return any(map(_may_leave, [*statement.body, *getattr(statement, "orelse", ())]))
    if isinstance(statement, ast.For) and any(map(_may_leave, statement.orelse)):
        return True
    is_jump = isinstance(statement, ast.Continue | ast.Break)
    return is_jump or any(isinstance(node, ast.Return) for node in variables.own_nodes([statement]))


def _leaves_early(left: Exit) -> Fault:
    advice = "Put the condition into the range, or skip turns with continue"
    return Fault(f"this {left.kind} is reached only for some inputs, and cannot be read. {advice}", left.node)
