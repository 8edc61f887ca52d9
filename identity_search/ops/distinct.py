"""The steps by which code computes once for each distinct key. `emit.code.per_group` brings them in.

An array *of the groups* has one entry for each distinct key, in ascending order, along an axis that its tree still
gives the length of the key.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from identity_search.ir.definition import Definition, V
from identity_search.ir.operation import Entries, Memory, Operation, Rearrangement, Role
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.repair import Repaired

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

Move: TypeAlias = Literal["at_first_members", "at_every_member"]


@dataclass(frozen=True)
class OfKeys(Operation):
    """`distinct_keys` groups a key. From its groups, `key_ranks` has the number of each entry's group, and
    `are_repeats` whether an earlier entry is in it."""

    routine: Literal["distinct_keys", "key_ranks", "are_repeats"]
    holds: Entries

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return self.holds

    def define(self, entry: Definition[V]) -> V:
        raise TypeError("a program is defined before it is taken by groups")

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(self.routine, *printer.operands)


@dataclass(frozen=True)
class Regrouped(Rearrangement):
    """Along an axis, the first operand at the first member of each group, or back at every member."""

    routine: Move
    axis: int

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(self.routine, *printer.operands, self.axis)

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class RepairedGroups(Repaired):
    """The value and its magnitude are of the groups, which are the last operand. The routines are not."""

    axis: int

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("repair_groups", printer.operands[-1], self.axis, *self.arguments(printer))
