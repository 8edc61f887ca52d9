"""Which values of a function share their entries, and what a variable holds once two branches meet."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.read.reading import choose_item
from identity_search.read.source import writes
from identity_search.read.source.writes import Update
from identity_search.read.values import arrays, items
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.items import Item, Listing, Special, Stream, Unknown


@dataclass(eq=False)
class OneShotIterator(Special):
    """An iterator, which is used up by the first loop over it."""

    source: Item
    guards: tuple[Node, ...]
    """Of the place where it was made. Inside one more loop, it would be used more than once."""
    is_unchanged: Callable[[], bool] = lambda: True
    is_used: bool = False


EVERYTHING = object()
"""The memory of an iterator, which may read any array when it is advanced."""


class Memory:
    """Which values share their entries, and the writes that lead from a loop's stand-ins to the present arrays."""

    def __init__(self, tensors: bool) -> None:
        self._tensors = tensors
        self.views: dict[Node, frozenset[object]] = {}
        """In PyTorch, a single entry is a view too."""
        self.written: list[frozenset[object]] = []
        self._logs: dict[Tensor, tuple[Tensor, list[Update]]] = {}

    def of(self, value: Item) -> frozenset[object]:
        if isinstance(value, Stream):
            return value.memory.union(*(self.of(item) for _, item in value.branches))
        if isinstance(value, tuple):
            return frozenset().union(*map(self.of, value))
        if isinstance(value, OneShotIterator) or (isinstance(value, Listing) and not value.is_range):
            return frozenset([EVERYTHING])
        if isinstance(value, Node):
            return self.views.get(value, frozenset())
        return value.memory if isinstance(value, Tensor) else frozenset()

    def shares(self, value: Item, memory: frozenset[object]) -> bool:
        return bool(memory) and not self.of(value).isdisjoint({*memory, EVERYTHING})

    def note_part(self, part: Item, memory: frozenset[object]) -> None:
        """Record that a single entry of a tensor is a view of this memory."""
        if self._tensors and memory and isinstance(part, Node) and part.has_input:
            self.views[part] = memory

    def follow(self, stand_in: Numeric, first: Numeric) -> None:
        if isinstance(stand_in, Tensor):
            self._logs[stand_in] = stand_in, []
        elif self._tensors:
            self.views[stand_in] = self.of(first) or frozenset([object()])

    def writes_since(self, stand_in: Item, array: Item) -> list[Update] | None:
        base, log = self._logs.get(array, (None, None)) if isinstance(array, Tensor) else (None, None)
        return log if base is stand_in else None

    def apply_updates(self, array: Tensor, updates: list[Update]) -> Tensor:
        if array not in self._logs:
            return writes.apply_writes(array, updates)
        base, log = self._logs[array]
        result = writes.apply_writes(base, log + updates)
        self._logs[result] = base, log + updates
        return result

    def merge_variable(self, name: str, test: Node, yes: Item, no: Item) -> Item:
        """What a variable holds after an `if`."""
        if yes is no or isinstance(yes, Unknown):
            return yes
        try:
            return self._merge_values(test, yes, items.require_known(no))
        except Fault as fault:
            return no if isinstance(no, Unknown) else Unknown(f"{name} differs in kind between two branches: {fault}")

    def _merge_values(self, test: Node, yes: Item, no: Item) -> Item:
        other = scalars.negation(test)
        if isinstance(yes, Stream) and isinstance(no, Stream):
            common, own, others = _split_common_prefix(yes.branches, no.branches)
            if len(own) == len(others) == 1 and not own[0][0] and not others[0][0]:
                rest: list[items.Branch] = [((), self._merge_values(test, own[0][1], others[0][1]))]
            else:
                rest = [
                    ((side, *clauses), item) for side, part in ((test, own), (other, others)) for clauses, item in part
                ]
            return replace(yes, branches=common + rest, memory=yes.memory | no.memory)
        if isinstance(yes, Node) and isinstance(no, Node):
            found = _choice(test, yes, no)
            self.views[found] = self.of(yes) | self.of(no)
            return found
        if isinstance(yes, Tensor) and isinstance(no, Tensor):
            are_of_one_kind = yes.dtype == no.dtype or {yes.dtype, no.dtype}.isdisjoint(("list", "bool"))
            if not (arrays.have_same_shape(yes, no) and are_of_one_kind):
                raise Fault(f"it is {arrays.describe(yes)} in one and {arrays.describe(no)} in the other")
            if yes in self._logs and no in self._logs and self._logs[yes][0] is self._logs[no][0]:
                before, first, second = _split_common_prefix(self._logs[yes][1], self._logs[no][1])
                guarded = [each.inside((side,)) for side, part in ((test, first), (other, second)) for each in part]
                return self.apply_updates(self._logs[yes][0], before + guarded)
        if isinstance(yes, Stream) or isinstance(no, Stream):
            raise Fault("it is a list in only one of them")
        if items.is_boolean(yes) or not (isinstance(yes, Tensor) or isinstance(no, Tensor)):
            return choose_item(test, yes, no)
        array = arrays.elementwise(partial(_choice, test), items.numeric(yes), items.numeric(no))
        assert isinstance(array, Tensor)
        dtypes = {side.dtype for side in (yes, no) if isinstance(side, Tensor)}
        return replace(array, dtype=dtypes.pop() if len(dtypes) == 1 else None, memory=self.of(yes) | self.of(no))


def _split_common_prefix(
    first: list[items.T], second: list[items.T]
) -> tuple[list[items.T], list[items.T], list[items.T]]:
    """What both start with, and the rest of each."""
    count = next((place for place, pair in enumerate(zip(first, second, strict=False)) if pair[0] is not pair[1]), None)
    count = min(len(first), len(second)) if count is None else count
    return first[:count], first[count:], second[count:]


def _choice(test: Node, yes: Node, no: Node) -> Node:
    """The terms that both have stay outside, so that `if c: total += a` is still a sum."""
    own, others = list(e.terms_of(yes)), list(e.terms_of(no))
    common = []
    for term in list(own):
        if term in others:
            common.append(term)
            own.remove(term)
            others.remove(term)
    sides = [(test, scalars.add(own)), (scalars.negation(test), scalars.add(others))]
    return scalars.add(
        [*common, *(scalars.where(side, rest) for side, rest in sides if scalars.integer_value(rest) != 0)]
    )
