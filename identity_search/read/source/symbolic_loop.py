"""Reading a loop whose length depends on the sizes: which variables one iteration hands to the next.

In `for a in x: b = a * a; s += b`, with s set before the loop, the body is read with an unknown in place of s. That
leaves s holding the unknown plus x[i]·x[i], which `recurrences` solves.
"""

import ast
from collections.abc import Callable, MutableMapping
from dataclasses import replace

from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses, variables_of
from identity_search.read import notes
from identity_search.read.library.creation import DataType
from identity_search.read.source import variables
from identity_search.read.source.assignments import shared_with
from identity_search.read.source.memory import Memory
from identity_search.read.source.recurrences import CarriedValue, Effect, LoopSolver
from identity_search.read.source.states import StateSolver
from identity_search.read.values import arrays, items
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Tensor
from identity_search.read.values.items import Item, Stream, Unknown


class SymbolicLoop:
    def __init__(self, node: ast.For, loop: Clauses, names: MutableMapping[str, Item], memory: Memory) -> None:
        self._node, self._loop, self._names, self._memory = node, loop, names, memory
        self._first = dict(names)
        self._assigned = variables.assigned_names([node.target, *node.body])
        self._changed = variables.changed_names([node.target, *node.body]) & set(names)
        self._complex: set[str] = set()
        self._carried: dict[str, CarriedValue] = {}

    def read(self, read_iteration: Callable[[], None]) -> None:
        """Set each name to its value after the loop. The body is read again until no more variables prove to change."""
        is_widened = True
        while is_widened:
            start, count = {name: self._stand_in(name) for name in self._first}, len(self._memory.written)
            self._names.update(start)
            with notes.under_guards(*ax.guards_of(self._loop)):
                read_iteration()
            widened = [name for name in start if self._widen_start(name, start[name])]
            is_widened = bool(widened)
        ends, written = dict(self._names), frozenset().union(*self._memory.written[count:])
        reused = [ends[name] for name in start if not written.isdisjoint(self._memory.of(start[name]))]
        rewritten = frozenset().union(*(x.memory if isinstance(x, Stream) else self._memory.of(x) for x in reused))
        solver = StateSolver(
            self._loop, self._carried, {name: self._effect_on(name, ends[name]) for name in self._carried}
        )
        for name in self._changed:
            try:
                self._names[name] = self._last(name, start[name], ends[name], solver, rewritten)
            except Fault as fault:
                self._names[name] = Unknown(str(fault), fault.node or self._node)

    def _stand_in(self, name: str) -> Item:
        """What the name holds when an iteration starts."""
        first = self._first[name]
        self._carried.pop(name, None)
        if name not in self._changed or isinstance(first, Unknown):
            return first
        if isinstance(first, Stream) and first.is_list:
            return replace(first, branches=[((), Unknown(f"{name} is read in the loop that fills it. Use an array"))])
        if not isinstance(first, Node | Tensor):
            unknown = Unknown(f"{name} is carried through a loop, and is no number, array or list")
            return unknown if name in self._assigned else first
        kind = DataType.of(first).kind
        typed = arrays.with_dtype(first, getattr(first, "dtype", None) or kind)
        self._carried[name] = carried = CarriedValue.of(typed, kind == "complex" or name in self._complex)
        self._memory.follow(carried.stand_in, first)
        return carried.stand_in

    def _widen_start(self, name: str, start: Item) -> bool:
        """Makes the start of an iteration more general, if this iteration has shown that it has to be."""
        end, carried = self._names[name], self._carried.get(name)
        if end is start:
            if name not in self._assigned:
                self._changed.discard(name)
            return carried is not None and name not in self._changed
        if name not in self._changed:  # it was changed through an alias
            self._first[name] = end if isinstance(end, Unknown) else shared_with(name, "another variable")
            return not isinstance(start, Unknown)
        if carried is None or not isinstance(end, Node | Tensor):
            return False
        sample = arrays.any_entry(end)
        if sample.is_complex and not arrays.any_entry(carried.stand_in).is_complex:
            self._complex.add(name)
            return True
        if isinstance(start, Node) and isinstance(end, Tensor) and carried.unknown in sample.free:  # 0 + an array
            axes = arrays.axes_of(arrays.detach_axes(end, variables_of(self._loop)))
            self._first[name] = DataType.of(end).cast(arrays.constant_array(axes, items.scalar(carried.first)))
            return True
        return self._widen_memory(name, end)

    def _widen_memory(self, name: str, end: Item) -> bool:
        """Arrays that share their entries when an iteration ends do so when the next one starts."""
        first = self._first[name]
        arrays_held = {other: held for other, held in self._names.items() if isinstance(held, Tensor)}
        partners = [other for other, held in arrays_held.items() if self._memory.shares(end, held.memory)]
        memory = frozenset().union(*(self._memory.of(self._first[other]) for other in partners))
        if not isinstance(first, Tensor) or memory <= first.memory:
            return False
        self._first[name] = replace(first, memory=first.memory | memory)
        return True

    def _effect_on(self, name: str, end: Item) -> Effect | Unknown:
        if (log := self._memory.writes_since(self._carried[name].stand_in, end)) is not None:
            return log
        if isinstance(end, Node | Tensor | Unknown):
            return end
        return Unknown(f"{name} changes its kind in this loop", self._node)

    def _last(self, name: str, start: Item, end: Item, solver: LoopSolver, rewritten: frozenset[object]) -> Item:
        """What the name holds after the loop. `rewritten` is the memory that the next iteration writes into."""
        first = self._first[name]
        if end is start:
            return first
        if name in self._carried:
            last = solver.solution(name).last
            if isinstance(last, list):
                assert isinstance(first, Tensor)
                return self._memory.apply_updates(first, last)
            if isinstance(end, Tensor) and isinstance(last, Tensor):
                return replace(last, dtype=end.dtype, memory=end.memory | self._memory.of(first))
            return last
        if (
            isinstance(first, Stream)
            and isinstance(start, Stream)
            and isinstance(end := items.require_known(end), Stream)
        ):
            if any(self._memory.shares(item, rewritten) for _, item in end.branches):
                raise shared_with(name, "an array or list that it holds").fault()
            if end.branches[:1] == start.branches:
                return replace(first, branches=[*first.branches, solver.appended_branch(end.branches[1:])])
            if end.branches[-1:] == start.branches:
                return replace(first, branches=[solver.prepended_branch(name, end.branches[:-1]), *first.branches])
        raise Fault(f"{name} is used after the loop that sets it, which may have had no iteration. Compute it outside")
