"""Functions of a matrix whose rows and columns each run over several axes, as those of a Kronecker product do."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.operation import Memory, Operation, Requirements, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import ATOM, UNIT, Code
from identity_search.ops.factorisation import factorising_time, solving_time

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_SUBSCRIPTS = {
    "tensorinv": r"(\w*)(\w{N})(\w{N})->\1\3\2",
    "tensordet": r"(\w*)\w{N}\w{N}->\1",
    "tensorsolve": r"\w*(\w{N})(\w{N}),\w*\1(\w*)->\w*\2\3",
}


@dataclass(frozen=True)
class TensorAlgebra(Operation):
    """`tensorinv` (ijkl->klij), `tensorsolve` (ijkl,ij->kl) or `tensordet` (ijkl->). Batch letters come first.

    The code joins the axes, and calls the routine for a matrix.
    """

    function: str
    factors: int
    """How many axes the rows have, and so the columns."""

    stored_as = "tensor_algebra"
    bound_letters = ""
    divides = takes_matrices = True

    @property
    def rows(self) -> str:
        return self.operands[0][-2 * self.factors : -self.factors]

    @property
    def columns(self) -> str:
        return self.operands[0][-self.factors :]

    def requirements(self, step: Tree) -> Requirements:
        yield self.makes_no_axis()
        yield f"be one of {', '.join(_SUBSCRIPTS)}", self.function in _SUBSCRIPTS
        yield "have two axes for each factor", 0 < 2 * self.factors <= max(map(len, self.operands), default=0)
        pattern = _SUBSCRIPTS[self.function].replace("N", str(self.factors))
        fits = re.fullmatch(pattern, f"{','.join(self.operands)}->{self.result}")
        is_plain = all(len(set(each)) == len(each) for each in (*self.operands, self.result))
        yield f"have the subscripts of {self.function}", bool(fits) and is_plain
        yield "keep its batch", set(self.summed) <= set(self.rows + self.columns)
        yield "take a square matrix", self._dims(step, self.rows) == self._dims(step, self.columns)

    def define(self, entry: Definition[V]) -> V:
        batches = [[entry.at[each] for each in letters.partition(self.rows)[0]] for letters in self.operands]
        own = "".join(self.result.partition(self.columns)[1:])
        return entry.matrix_function(self.function, batches, [entry.at[each] for each in own])

    def loops(self, step: Tree) -> list[Shape]:
        columns = self._dims(step, self.columns)
        return [shape + columns for shape in (step.children[0].shape, *(step.shape for _ in step.children[1:]))]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        matrices = step.children[0].shape
        solving = 0 if self.function == "tensordet" else solving_time(step.shape, matrices[-self.factors :], work)
        return work.traffic + factorising_time("lu", matrices, work, self.factors) + solving

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, self.function.replace("tensor", "matrix_"))

    def _call(self, printer: StepPrinter, routine: str) -> Code:
        """MATLAB joins axes in the other order. It does so for rows and columns alike, which changes no result."""
        batch = self.result.partition(self.columns)[0]
        paged, shape = printer.language.stack_subscripts, printer.language.shape

        def as_matrices(value: Code, letters: str) -> Code:
            front, _, back = letters.partition(self.rows)
            lengths = {letter: printer.extent(letter) if letter in front else UNIT for letter in batch}
            for mark, run in (("|", self.rows), ("-", back)):
                lengths[mark] = Code(" * ".join(printer.extent(letter).at(ATOM) for letter in run) or "1")
            value = printer.align_axes(value, letters, paged(batch, self.rows + back), in_full=True)
            return printer.spell("reshaped", value, shape([lengths[each] for each in paged(batch, "|-")]))

        value = printer.spell(routine, *map(as_matrices, printer.operands, self.operands))
        letters = paged(batch, without(self.result, batch))
        if not letters:
            return value
        return printer.align_axes(printer.spell("reshaped", value, printer.shape(letters)), letters, self.result)

    @staticmethod
    def _dims(step: Tree, letters: str) -> Shape:
        return tuple(step.dims[letter] for letter in letters)


@dataclass(frozen=True)
class TensorLogAbsDeterminant(TensorAlgebra):
    """As `LogAbsDeterminant`."""

    stored_as = ""
    field = "real"

    def define(self, entry: Definition[V]) -> V:
        return entry.function("log", [entry.function("abs", [super().define(entry)])])

    def is_rational(self, step: Tree) -> bool:
        return False

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, "matrix_log_abs_det")

    def memory(self, step: Tree) -> Memory:
        return "new"
