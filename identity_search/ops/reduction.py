"""Reductions over whole axes, by a monoid; and the centre that keeps a sum's digits. A plain sum is a contraction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.monoids import SUM, Monoid
from identity_search.ir.operation import Method, Operation, Requirements
from identity_search.ir.signature import Shape
from identity_search.ir.tree import Tree
from identity_search.notation import maths
from identity_search.notation.code import Code
from identity_search.notation.maths import Math

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation


@dataclass(frozen=True)
class _OverAxes(Operation):
    """One number for all the entries along the letters that the result lacks."""

    operand_entries = "n"

    def requirements(self, step: Tree) -> Requirements:
        yield self.makes_no_axis()

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, step.children[0].shape]

    def _call(self, printer: StepPrinter, routine: str) -> Code:
        """The routine takes the array with the axes to reduce first, and their number."""
        value = printer.align_axes(printer.operands[0], self.operands[0], self.summed + self.result)
        return printer.spell(routine, value, len(self.summed))

    def _of_all(self, function: str, operands: Sequence[Math]) -> Math | None:
        return maths.call(function, *operands) if self.summed and not self.result else None


@dataclass(frozen=True)
class Reduce(_OverAxes):
    """A language spells it as `reduce_` and the monoid's name."""

    monoid: Monoid

    stored_as = "reduce"

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "leave sums to a rule", self.monoid != SUM

    def define(self, entry: Definition[V]) -> V:
        return entry.fold(self.monoid, [], entry.operands())

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, f"reduce_{self.monoid.name}")

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"{self.monoid.name}_{operands[0]}"

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        return self._of_all(self.monoid.name, operands)


@dataclass(frozen=True)
class Centre(_OverAxes):
    """Any finite value amid the data that one nan or outlier cannot move, such as the median of a sample.

    No exact value depends on it, so the mathematics writes it as the mean.
    """

    stored_as = "centre"
    is_centre = True
    method = Method("to keep digits, the code first subtracts a central value, on which no exact value depends")

    def define(self, entry: Definition[V]) -> V:
        return entry.centre()

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, "centre_of")

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"centre_{operands[0]}"

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        return self._of_all("mean", operands)
