"""Coefficients of generating functions, which `ir.formula.series` defines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.formula.expression import SERIES
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.operation import Method, Operation, Requirements, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_PRODUCT = 2.0
"""Nanoseconds to multiply two coefficients and add that to a third."""


@dataclass(frozen=True)
class Series(Operation):
    """The coefficient of t to the power `highest`. If the result has a letter of its own, all from 0 up to that.

    The function takes the last letters of the first operand. All others are a batch.
    """

    function: str
    highest: Length

    stored_as = "series"
    takes_matrices = True

    @property
    def _degrees(self) -> str:
        return without(self.result, "".join(self.operands))

    @property
    def cancels(self) -> bool:
        """Whether it adds terms that may be larger than those of the sum that it stands for."""
        return self.function in ("moments", "cumulants")

    def requirements(self, step: Tree) -> Requirements:
        yield f"be one of {', '.join(SERIES)}", self.function in SERIES
        first, *others = self.operands
        yield "have the operands of its function", len(others) % 2 == 1 if self.function == "moments" else not others
        yield "take the last axes of its first operand", first.endswith(self.summed)
        yield "have scalars after that", not within("".join(others), self.summed)
        lengths = [Length.of(step.dims[letter]) for letter in self._degrees]
        yield "have at most one axis of degrees", lengths in ([], [self.highest + 1])
        if self.function == "cumulants":
            yield (
                "have a term for each degree",
                [Length.of(step.dims[own]) for own in self.summed] == [self.highest + 1],
            )

    def define(self, entry: Definition[V]) -> V:
        batches = [[entry.at[each] for each in without(letters, self.summed)] for letters in self.operands]
        degree = entry.at[self._degrees] if self._degrees else Affine(offset=self.highest)
        return entry.matrix_function(self.function, batches, [degree])

    def loops(self, step: Tree) -> list[Shape]:
        """A factor 1 + t·x has two terms, and any other has one for each degree."""
        degrees = [(self.highest + 1).dim] * (1 if self.function in ("subsets", "cumulants") else 2)
        return [(*(dim for letter, dim in step.dims.items() if letter != self._degrees), *degrees)]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + _PRODUCT * work.loops

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, is_bound=False)

    def _call(self, printer: StepPrinter, is_bound: bool) -> Code:
        batch, language = without(self.result, self._degrees), printer.language
        first = printer.leading(0, self.summed, batch)
        scalars = [printer.leading(at, "", batch) for at in range(1, len(self.operands))]
        degree, flags = language.length(self.highest), [int(is_bound)] if self.cancels else []
        value = printer.spell(
            f"series_of_{self.function}", first, len(self.summed), degree, language.one, *flags, *scalars
        )
        if self._degrees:
            return printer.align_axes(value, self._degrees + batch, self.result)
        return printer.without_units(printer.spell("last_coefficient", value), "." + batch, self.result)

    @property
    def method(self) -> Method:
        if self.function == "cumulants":
            return Method("the exponential of a series follows from a recurrence")
        return Method("series are cut off at the degree that is asked for, and multiplied by pairs")


@dataclass(frozen=True)
class SeriesMagnitude(Series):
    """The same with the magnitudes of all terms, which the rounding error is relative to."""

    stored_as = ""

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, is_bound=True)
