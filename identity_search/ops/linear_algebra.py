"""Functions of whole matrices, as `numpy.linalg` has them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.operation import Memory, Operation, Requirements, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import Workload
from identity_search.ir.tree import Tree
from identity_search.notation import functions, maths
from identity_search.notation.code import Code
from identity_search.notation.maths import Math
from identity_search.ops.factorisation import factorising_time, has_factors, solving_time

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation

_SUBSCRIPTS = {
    "inv": r"(\w*)(\w)(\w)->\1\3\2",
    "pinv": r"(\w*)(\w)(\w)->\1\3\2",
    "det": r"(\w*)\w\w->\1",
    "solve": r"\w*(\w)(\w),\w*\1(\w?)->\w*\2\3",
}


def matrix_loops(matrix: Shape, solution: Shape | None = None) -> list[Shape]:
    """Those of factorising a matrix, or a batch of them, and of solving for an array of this shape."""
    columns = matrix[-1]
    return [(*matrix, columns)] if solution is None else [(*matrix, columns), (*solution, columns)]


@dataclass(frozen=True)
class LinearAlgebra(Operation):
    """`inv` (ij->ji), `pinv` (ij->ji), `solve` (ij,ik->jk or ij,i->j) or `det` (ij->). Batch letters come first."""

    function: str

    stored_as = "linear_algebra"
    bound_letters = ""
    divides = takes_matrices = True

    def requirements(self, step: Tree) -> Requirements:
        yield self.makes_no_axis()
        yield f"be one of {', '.join(_SUBSCRIPTS)}", self.function in _SUBSCRIPTS
        fits = re.fullmatch(_SUBSCRIPTS[self.function], f"{','.join(self.operands)}->{self.result}")
        yield f"have the subscripts of {self.function}", bool(fits)

    def define(self, entry: Definition[V]) -> V:
        """The letters from a matrix's rows on are its own, and those before them are a batch."""
        rows, columns = self.operands[0][-2], self.operands[0][-1]
        batches = [[entry.at[each] for each in letters[: letters.index(rows)]] for letters in self.operands]
        own = "" if self.function == "det" else self.result[self.result.index(columns) :]
        return entry.matrix_function(self.function, batches, [entry.at[each] for each in own])

    @property
    def batch(self) -> str:
        """The letters along which one entry needs only its own matrices."""
        sides = self.operands[1][: self.operands[1].index(self.operands[0][-2])] if self.function == "solve" else ""
        return self.operands[0][:-2] + sides

    def loops(self, step: Tree) -> list[Shape]:
        return matrix_loops(step.children[0].shape, step.shape if self.function == "solve" else None)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """The matrix is factorised again for each of a batch of right-hand sides, unless those are vectors."""
        matrices = step.children[0].shape
        if self.function == "solve":
            repeats = without(self.operands[1], self.operands[0])[:-1]
            matrices = (*map(step.dims.__getitem__, repeats), *matrices)
        if self.function == "pinv":
            return work.traffic + factorising_time("singular", matrices, work)
        solving = 0 if self.function == "det" else solving_time(step.shape, matrices[-1:], work)
        return work.traffic + factorising_time("lu", matrices, work) + solving

    def code(self, printer: StepPrinter) -> Code:
        return self.call(printer, f"matrix_{self.function}")

    def call(self, printer: StepPrinter, routine: str, *options: Code | str) -> Code:
        """A dot in the subscripts is an axis of length 1, which makes a vector a column."""
        batch, rows, columns = self.operands[0][:-2], self.operands[0][-2], self.operands[0][-1]
        cores, result = [rows + columns], columns + rows
        if self.function == "solve":
            sides = without(self.operands[1], self.operands[0])
            batch, side = batch + sides[:-1], sides[-1:] or "."
            cores, result = [rows + columns, rows + side], columns + side
        paged = printer.language.stack_subscripts
        operands = [
            printer.align_axes(code, letters, paged(batch, core), in_full=True)
            for code, letters, core in zip(printer.operands, self.operands, cores, strict=True)
        ]
        routine = routine.replace("matrix_", "lu_") if has_factors(printer.step) else routine
        value = printer.spell(routine, *operands, *options)
        if self.function == "det":
            return printer.align_axes(printer.spell("without_core", value) if batch else value, batch, self.result)
        return printer.without_units(value, paged(batch, result), self.result)

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        if self.function == "det":
            return maths.call("det", *operands)
        if self.operands[-1][0] != self.operands[0][0]:  # a batch of right-hand sides
            return None
        inverse = functions.inverse(operands[0], self.function)
        if operands[0] in notation.symmetric:
            notation.symmetric.add(inverse)
        return maths.matmul(inverse, operands[1], len(step.shape)) if self.function == "solve" else inverse


@dataclass(frozen=True)
class FinePseudoInverse(LinearAlgebra):
    """With the cut-off of `numpy.linalg.pinv`."""

    stored_as = "fine_pinv"

    def requirements(self, step: Tree) -> Requirements:
        yield "be pinv", self.function == "pinv"
        yield from super().requirements(step)

    def code(self, printer: StepPrinter) -> Code:
        return self.call(printer, "fine_pinv")


@dataclass(frozen=True)
class LogAbsDeterminant(LinearAlgebra):
    """log|det A|, which is in range long after the determinant has overflowed."""

    function: str = "det"

    stored_as = ""
    field = "real"

    def define(self, entry: Definition[V]) -> V:
        return entry.function("log", [entry.function("abs", [super().define(entry)])])

    def is_rational(self, step: Tree) -> bool:
        return False

    def code(self, printer: StepPrinter) -> Code:
        return self.call(printer, "matrix_log_abs_det")

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class DeterminantSign(LinearAlgebra):
    """sign(det A), which has a value where the determinant is out of range."""

    function: str = "det"

    stored_as = ""

    def define(self, entry: Definition[V]) -> V:
        return entry.function("sign", [super().define(entry)])

    def code(self, printer: StepPrinter) -> Code:
        return self.call(printer, "matrix_det_sign")

    def memory(self, step: Tree) -> Memory:
        return "new"
