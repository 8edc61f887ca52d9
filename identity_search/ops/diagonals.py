"""Sums over all pairs of windows. The two windows at i + 1 and j + 1 share all but one term with those at i and j."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.length import Length
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Memory, Method, Operation, Requirements, Role
from identity_search.ir.signature import Shape
from identity_search.ir.timing import CALL, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.repair import Routine

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_CALLS_IN_A_ROW = 4
"""The routine adds to two running sums, and stores each."""


def skewed_shape(rows: int, columns: int, width: Length) -> Shape:
    """Of the terms of a result with these two dimensions: the places along a diagonal, and the diagonals."""
    return (Length.of(rows) + width - 1).dim, (Length.of(rows) + Length.of(columns) - 1).dim


@dataclass(frozen=True)
class DiagonalWindow(Operation):
    """Entry [i, j, batch...] is the sum of terms[t, d, batch...] over i ≤ t < i + width, without subtraction.

    The diagonal d is j − i, counted from the last row's first entry.
    """

    width: Length

    stored_as = "diagonal_window"
    operand_entries = "n"
    is_polynomial = sums_locally = discards = True
    method = Method("a sum over two windows is a window along a diagonal, put together with no subtraction")

    @property
    def bound_letters(self) -> str:
        return self.operands[0][0]

    def requirements(self, step: Tree) -> Requirements:
        [terms] = self.operands
        yield "turn the first two axes into others", len(terms) > 1 and self.summed == terms[:2]
        yield "keep the further axes", self.result[2:] == terms[2:] and len(set(self.result)) == len(terms)
        rows, columns = step.shape[:2]
        yield "have the terms of all diagonals", step.children[0].shape[:2] == skewed_shape(rows, columns, self.width)

    def define(self, entry: Definition[V]) -> V:
        (i, j, *batch), t = entry.place, entry.at[self.bound_letters]
        term = entry.read(self._terms(entry.step), [t, j - i + Length.of(entry.step.shape[0]) - 1, *batch])
        return entry.fold(SUM, entry.between(i, t, i + self.width), [term])

    def _terms(self, step: Tree) -> Tree:
        return step.children[0]

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, self._terms(step).shape]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + _CALLS_IN_A_ROW * CALL * work.entries(step.shape[:1])

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, printer.spell("nothing"), 0, 0, *printer.operands)

    def _call(self, printer: StepPrinter, terms: Code, *others: Code | int) -> Code:
        sizes = [*map(printer.extent, self.result[:2]), printer.language.length(self.width)]
        return printer.spell("diagonal_windows", terms, printer.language.shape(sizes), *others)

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class TiledDiagonalWindow(DiagonalWindow):
    """The same, where the terms are made a tile at a time: by a routine, or else as the product of the operands.

    The first operands begin with the axis t, with d, or with both. The next have one axis for t + d. The routine
    captures the rest.
    """

    terms: Tree = field(repr=False)
    """What that makes, as one step."""
    routine: Routine | None = field(repr=False)
    leading: tuple[str, ...]
    """For each of the first operands: "t", "d" or "td". The very first has t."""
    commutes: bool
    """Whether the terms stay the same if those operands change places with the next."""

    stored_as = ""
    operand_entries = "n+"

    def requirements(self, step: Tree) -> Requirements:
        yield from ()

    def _terms(self, step: Tree) -> Tree:
        return self.terms

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number"

    def code(self, printer: StepPrinter) -> Code:
        count = len(self.routine.places) if self.routine else len(self.operands)
        routine = printer.subroutine(self.routine, printer.operands[count:]) if self.routine else None
        arrays = list(printer.operands[:count])
        for at, axes in enumerate(self.leading):
            rest = self.operands[at][len(axes) :].upper()
            arrays[at] = printer.align_axes(arrays[at], axes + rest, "td" + rest, in_full=True)
        sliding = count - len(self.leading)
        return self._call(printer, routine or printer.spell("nothing"), sliding, int(self.commutes), *arrays)
