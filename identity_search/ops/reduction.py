"""Reductions over whole axes, by a monoid; and the centre that keeps a sum's digits. A plain sum is a contraction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.monoids import SUM, FoldTie, Monoid
from identity_search.ir.operation import Method, Operation, Requirements, Role
from identity_search.ir.signature import Shape
from identity_search.ir.timing import READ, WRITE, Workload
from identity_search.ir.tree import Tree
from identity_search.notation import maths
from identity_search.notation.code import Code
from identity_search.notation.maths import Math

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation


@dataclass(frozen=True)
class Folding(Operation):
    """A reduction of the last operand by a monoid other than the sum. A mask may stand before that operand.

    Where it has no terms, it is the monoid's unit, or 0 if there is none.
    """

    if TYPE_CHECKING:  # a subclass has these as its last fields
        monoid: Monoid = field(init=False)
        tie: FoldTie = field(init=False)

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "leave sums to a rule", self.monoid != SUM
        yield "run over one axis, for a place or under a mask", len(self.summed) == 1 or self.can_split(step)

    def can_split(self, step: Tree) -> bool:
        """Whether it is the same fold of its folds over parts of its terms."""
        return not self.monoid.is_positional and not _has_mask(step)

    def degree(self, degrees: Sequence[int]) -> int:
        return 0 if self.monoid.is_positional else degrees[-1]

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label" if self.monoid.is_positional else super().role_of(step, operand, own)

    @property
    def is_discontinuous(self) -> bool:
        return self.monoid.is_positional

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"{self.monoid.name}_{operands[-1]}"

    def _fold(self, entry: Definition[V], conditions: Sequence[V]) -> V:
        masks = [entry.operand(-2)] if _has_mask(entry.step) else []
        return entry.fold(self.monoid, [*conditions, *masks], [entry.operand(-1)])

    def _call(self, printer: StepPrinter, routine: str, first: str, rest: str, arguments: Sequence[Code | int]) -> Code:
        """The monoid's function gets the arrays with the axes to fold first, and hands the arguments on."""
        mask = printer.leading(-2, first, rest) if _has_mask(printer.step) else printer.spell("nothing")
        given = printer.spell("handle", routine), printer.leading(-1, first, rest), mask, f"'{self.tie}'"
        value = printer.spell(self.monoid.routine, *given, *arguments)
        return printer.spell("number", value) if self.monoid.is_positional else value


def _has_mask(step: Tree) -> bool:
    return any(child.entries == "boolean" for child in step.children)


def monoid_of(step: Tree) -> Monoid | None:
    return step.operation.monoid if isinstance(step.operation, Folding) else None


def selects(step: Tree) -> bool:
    """Whether each of its entries is one of its last operand's, chosen by comparing them."""
    return bool((monoid := monoid_of(step)) and monoid.selects)


@dataclass(frozen=True)
class _OverAxes(Operation):
    """One number for all the entries along the letters that the result lacks."""

    operand_entries = "n"

    def requirements(self, step: Tree) -> Requirements:
        yield self.makes_no_axis()

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in self.letters)]

    def _of_all(self, function: str, operands: Sequence[Math]) -> Math | None:
        return maths.call(function, *operands) if self.summed and not self.result and len(operands) == 1 else None


@dataclass(frozen=True)
class Reduce(Folding, _OverAxes):
    monoid: Monoid
    tie: FoldTie = "shared"

    stored_as = "reduce"
    operand_entries = "b?n"

    def define(self, entry: Definition[V]) -> V:
        return self._fold(entry, [])

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """A mask is filled in first, and is folded too."""
        return work.traffic + (3 * READ + WRITE) * work.loops * _has_mask(step)

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, "whole_folds", self.summed, self.result, [len(self.summed)])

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
        value = printer.align_axes(printer.operands[0], self.operands[0], self.summed + self.result)
        return printer.spell("centre_of", value, len(self.summed))

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"centre_{operands[0]}"

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        return self._of_all("mean", operands)
