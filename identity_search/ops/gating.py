"""The gates that a term of a scan passes on its way from j to i."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from identity_search.ir.definition import Definition, V
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import Monoid
from identity_search.ir.operation import Operation, without
from identity_search.ir.tree import apply
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

MOST_EXTRA = 8
"""Gates more or fewer than the steps between j and i. Each takes a pass of its own."""


class Gating(NamedTuple):
    """The k on the axis of the gates from the earlier of i and j plus `first`, to before the later plus `stop`."""

    first: Length
    stop: Length

    def extra(self, end: Length, is_forward: bool) -> int | None:
        """How many gates the term has that is nearest to this end of a span. None unless that is a small constant."""
        count = self.stop - self.first + (-end + 1 if is_forward else end)
        return None if count.slopes or abs(count.offset) > MOST_EXTRA else count.offset

    def fold(self, entry: Definition[V], operand: int, along: str, monoid: Monoid, earlier: Affine, later: Affine) -> V:
        """Of the gates, which lie in this operand along this letter."""
        letters, gates = entry.operation.operands[operand], entry.step.children[operand]
        batch = without(letters, along)
        fold = _BetweenEnds((letters,), batch, monoid, earlier + self.first, later + self.stop)
        return fold.define(entry.of(apply(fold, gates), [entry.at[letter] for letter in batch]))


@dataclass(frozen=True)
class _BetweenEnds(Operation):
    """A fold inside a definition. It is never a step of a program."""

    monoid: Monoid
    low: Affine
    high: Affine

    def define(self, entry: Definition[V]) -> V:
        return entry.fold(self.monoid, entry.between(self.low, entry.at[self.summed], self.high), entry.operands())

    def code(self, printer: StepPrinter) -> Code:
        raise TypeError("a scan writes the code for its gates")
