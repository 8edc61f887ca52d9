"""Reading statements: blocks, branches and loops. They change what the names in a `Scope` hold.

Both branches of an `if` are read. After `if a > 0: b = a` and `else: b = 0`, b holds `a if a > 0 else 0`.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, variables_of
from identity_search.read import notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.library.calls import LibraryName
from identity_search.read.library.creation import DataType
from identity_search.read.library.entrywise import with_tie
from identity_search.read.reading import Scope, choose_item, locate_faults
from identity_search.read.source import variables
from identity_search.read.source.assignments import AssignmentReader
from identity_search.read.source.symbolic_loop import SymbolicLoop
from identity_search.read.source.tails import with_tails
from identity_search.read.values import axes as ax
from identity_search.read.values import items
from identity_search.read.values.arrays import Tensor
from identity_search.read.values.gradients import NO_GRADIENT, detach, with_gradient_of
from identity_search.read.values.items import Item, Stream

_REFUSED: dict[type, str] = {
    ast.While: "a while loop cannot be read. Write a for loop over a range",
    ast.Try: "try cannot be read. Test the condition with if",
    ast.Global: "a function that changes a global variable cannot be read",
    ast.Nonlocal: "a function that changes a variable of another cannot be read. Return the new value instead",
}
_EXTREMES = {"builtins.max": "maximum", "builtins.min": "minimum"}


@dataclass(frozen=True)
class Exit:
    """How a block is left early."""

    kind: Literal["continue", "break", "return"]
    node: ast.stmt
    value: Item = None


class StatementReader(AssignmentReader):
    def run(self, block: Sequence[ast.stmt], scope: Scope) -> Exit | None:
        for place, statement in enumerate(block):
            with locate_faults(statement):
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
                self.assign_each(targets, [self.read(value, scope)] * len(targets), scope)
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
                test = positions.settle_condition(self.read_condition(node.test, scope))
                sides = [lambda side=side: self.run([*side, *rest], scope) for side in (node.body, node.orelse)]
                return self._either(test, sides[0], sides[1], scope)
            case ast.For():
                return self._for(node, scope)
            case ast.With():
                stops = [self._stops_gradients(each, scope) for each in node.items]
                if not any(stops):
                    return self.run([*node.body, *rest], scope)
                return self._without_gradients(node.body, scope) or self.run(rest, scope)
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

    def call(self, function: Item, arguments: list[Item], keywords: dict[str, Item], scope: Scope) -> Item:
        """A Python number that is made from a tensor has no gradient. Of equal tensors, `max` returns the first."""
        name = function.name if isinstance(function, LibraryName) else ""
        if self.tensors and name in _EXTREMES and len(arguments) > 1 and not keywords:
            return reduce(partial(with_tie, _EXTREMES[name], "first"), map(items.scalar, arguments))
        result = super().call(function, arguments, keywords, scope)
        is_of_math = name.startswith(("math.", "statistics.")) and name != "math.prod"
        return detach(result) if self.tensors and (is_of_math or isinstance(function, DataType)) else result

    def _stops_gradients(self, item: ast.withitem, scope: Scope) -> bool:
        """Of a context manager that changes no value. Any other is a fault."""
        match item.context_expr:
            case ast.Call(function, arguments, keywords):
                manager = self.callee(function, scope)
                if manager == LibraryName("numpy.errstate"):
                    return False
                if isinstance(manager, LibraryName) and manager.name in NO_GRADIENT and not (arguments or keywords):
                    return True
        raise Fault("of context managers, only np.errstate, torch.no_grad() and torch.inference_mode() can be read")

    def _without_gradients(self, block: Sequence[ast.stmt], scope: Scope) -> Exit | None:
        """What the block computes is detached. A tensor that it changes in place keeps the gradient that it had."""
        before, start = dict(scope.names), len(self.memory.written)
        left = self.run(block, scope)
        written = frozenset().union(*self.memory.written[start:])
        lists = [each for each in before.values() if isinstance(each, Stream)]
        older = [*before.values(), *(item for each in lists for _, item in each.branches)]

        def after(value: Item, old: Item = None) -> Item:
            if any(value is each for each in older):
                return value
            if isinstance(value, Stream):
                return replace(value, branches=[(clauses, after(each)) for clauses, each in value.branches])
            if isinstance(old, Node | Tensor) and isinstance(value, Node | Tensor) and self.memory.shares(old, written):
                return with_gradient_of(old, value)
            return detach(value)

        scope.names.update({name: after(value, before.get(name)) for name, value in scope.names.items()})
        return left and replace(left, value=after(left.value))

    def _either(
        self, test: Node, yes: Callable[[], Exit | None], no: Callable[[], Exit | None], scope: Scope
    ) -> Exit | None:
        if isinstance(test, e.Constant):
            return yes() if test.value else no()
        start, ends, exits = dict(scope.names), [], []
        for condition, side in ((test, yes), (scalars.negation(test), no)):
            scope.names.update(start)
            with notes.under_guards(condition):
                exits.append(side())
            ends.append(dict(scope.names))
        leaving = [each for each in exits if each and each.kind != "continue"]
        if [each.kind for each in leaving] == ["return", "return"]:
            return replace(leaving[0], value=choose_item(test, leaving[0].value, leaving[1].value))
        if leaving:
            raise _leaves_early(leaving[0])
        scope.names.update(
            {name: self.memory.merge_variable(name, test, ends[0][name], ends[1][name]) for name in start}
        )
        return exits[0] or exits[1]

    def _for(self, node: ast.For, scope: Scope) -> Exit | None:
        with locate_faults(node.iter):
            branches = items.branches(self.open_iterable(self.read(node.iter, scope)))
        bound = [variable for clauses, _ in branches for variable in variables_of(clauses)]
        if len(set(bound)) < len(bound):
            raise Fault(
                "this loop mixes a range with a list of fixed length. Write one loop inside the other", node.iter
            )
        sources = frozenset().union(*(self.memory.of(scope.names.get(n)) for n in variables.looped_names(node.iter)))
        start = len(self.memory.written)
        for clauses, item in branches:
            left = self._run_branch(node, clauses, item, sources, scope)
            if any(not sources.isdisjoint(memory) for memory in self.memory.written[start:]):
                raise Fault("this loop changes what it runs over. Loop over the indices, or over a copy", node.iter)
            if left and left.kind != "continue":
                return left if left.kind == "return" else None
        return self.run(node.orelse, scope)

    def _run_branch(
        self, node: ast.For, clauses: Clauses, item: Item, sources: frozenset[object], scope: Scope
    ) -> Exit | None:
        """The iterations of one branch of the loop."""
        count = max((place + 1 for place, clause in enumerate(clauses) if not isinstance(clause, Node)), default=0)
        loop, test = clauses[:count], scalars.conjunction(each for each in clauses[count:] if isinstance(each, Node))
        inside = replace(scope, loops=scope.within(loop).loops)

        def body() -> Exit | None:
            self.assign(node.target, item, inside)
            for name in variables.assigned_names([node.target]):
                self.memory.note_part(inside.names[name], sources)
            return self.run(self._without_break(node, clauses, inside), inside)

        def iteration() -> Exit | None:
            return self._either(test, body, lambda: None, inside)

        def symbolic_iteration() -> None:
            if (left := iteration()) and left.kind != "continue":
                raise _leaves_early(left)

        if not loop:
            return iteration()
        for name in variables.indexed_names(node.body) - variables.assigned_names(node.body):
            if items.is_list(scope.names.get(name)):
                self.writable(name, scope)
        node, tails = self._with_tails(node, clauses, item, inside)
        scope.names.update({name: first for name, (_, first) in tails.items()})
        before = dict(scope.names)
        SymbolicLoop(node, loop, scope.names, self.memory).read(symbolic_iteration)
        for name, (source, _) in tails.items():
            items.require_known(scope.names[source])  # it may have been changed under another name
            del scope.names[name]
        for name, value in scope.names.items():
            if value is not before[name] and isinstance(value, Node | Tensor):
                self.ledger.enter(value, None)
        return None

    def _with_tails(
        self, node: ast.For, clauses: Clauses, item: Item, scope: Scope
    ) -> tuple[ast.For, dict[str, tuple[str, Item]]]:
        known = {node.target.id: item} if isinstance(node.target, ast.Name) else {}
        steady = known.keys() - variables.assigned_names(node.body)

        def read_key(key: ast.expr) -> Node | None:
            is_steady = all(each.id in steady for each in ast.walk(key) if isinstance(each, ast.Name))
            value = self.read(key, replace(scope, names=dict(known))) if is_steady else None
            return value if isinstance(value, Node) and e.is_position(value) else None

        span = ax.span_of(clauses)
        return with_tails(node, scope.names, positions.minus(span.index, span.low), read_key) if span else (node, {})

    def _without_break(self, node: ast.For, clauses: Clauses, scope: Scope) -> Sequence[ast.stmt]:
        """An opening `if j > i: break` is a `continue`, if its test stays true in all later iterations."""
        match node.body[0], ax.span_of(clauses):
            case ast.If(test, [ast.Break() as jump], []) as first, e.Range(index) if not node.orelse:
                is_steady = not any(
                    getattr(each, "id", None) in variables.changed_names(node.body) for each in ast.walk(test)
                )
                if is_steady and e.is_position(now := self.read_condition(test, scope)):
                    later = evaluate_at(now, {index: positions.plus(index, 1)})
                    if positions.excludes([now, scalars.negation(later)]):
                        skip = ast.If(test, [ast.copy_location(ast.Continue(), jump)], [])
                        return [ast.copy_location(skip, first), *node.body[1:]]
        return node.body


def _may_leave(statement: ast.stmt) -> bool:
    """Whether it holds a `return`, or a `continue` or `break` of a loop around it."""
    if isinstance(statement, ast.If | ast.With):
        return any(map(_may_leave, [*statement.body, *getattr(statement, "orelse", ())]))
    if isinstance(statement, ast.For) and any(map(_may_leave, statement.orelse)):
        return True
    is_jump = isinstance(statement, ast.Continue | ast.Break)
    return is_jump or any(isinstance(node, ast.Return) for node in variables.own_nodes([statement]))


def _leaves_early(left: Exit) -> Fault:
    advice = "Put the condition into the range, or skip iterations with continue"
    return Fault(f"this {left.kind} is reached only for some inputs, and cannot be read. {advice}", left.node)
