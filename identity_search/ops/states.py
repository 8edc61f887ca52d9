"""Linear recurrences whose state is several numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.length import Length
from identity_search.ir.operation import Method, Operation, Requirements, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_OVER_PRODUCT = 10
"""A product with one vector takes about this many times as long, for each term, as one of matrices."""


@dataclass(frozen=True)
class Recurrence(Operation):
    """Of coefficients a, terms b and perhaps a start, with which the result then begins. Batch letters come first.

    With `rank` 1 it is y[t] = b[t] + Σ_k a[k]·y[t − 1 − k], as `k,t,k->u`. With 2 it is h[t] = b[t] + a @ h[t − 1], as
    `ij,ti,i->ui`. Coefficients that vary have t in front, and the result may have its letters in any order.
    """

    rank: int
    gaps: str = ""
    """Row by row, 1 for each coefficient that is 0 because its term was never typed. It passes on no inf or nan."""
    is_rounded: bool = False
    """Whether the coefficients are computed, so that the same rounding error enters every step."""

    stored_as = "recurrence"
    bound_letters = ""
    operand_entries = "nnn?"
    takes_matrices = True
    method = Method("a recurrence runs in compiled code, and in PyTorch as a scan of matrices")

    @property
    def _time(self) -> str:
        return self.operands[1][-self.rank]

    @property
    def _state(self) -> str:
        return self.operands[1][-1] if self.rank == 2 else ""

    @property
    def _rows(self) -> str:
        return without(self.result, "".join(self.operands)) if len(self.operands) == 3 else self._time

    @property
    def _cores(self) -> list[str]:
        """The last letters of each operand."""
        last, varies = self.operands[0][-1], self._time in self.operands[0]
        cores = [(self._time if varies else "") + self._state + last, self._time + self._state, self._state or last]
        return cores[: len(self.operands)]

    @property
    def _batches(self) -> list[str]:
        return [letters.removesuffix(core) for letters, core in zip(self.operands, self._cores, strict=True)]

    def requirements(self, step: Tree) -> Requirements:
        yield "have the rank 1 or 2", self.rank in (1, 2) and min(map(len, self.operands[:2])) >= self.rank
        last, batch = self.operands[0][-1], "".join(self._batches)
        own = self._time + self._state + last
        fits = all(map(str.endswith, self.operands, self._cores)) and len(set(own) - set(batch)) == len(own)
        yield "have the subscripts of a recurrence", fits and len(self._rows) == 1
        yield "keep its batches and its state", set(self.result) == set(batch + self._rows + self._state)
        yield "have square matrices", self.rank == 1 or step.dims[last] == step.dims[self._state]
        side = Length.of(step.dims[last])
        marks = 0 if side.slopes else side.offset**self.rank
        yield "mark each coefficient with 0 or 1", set(self.gaps) <= set("01") and len(self.gaps) in (0, marks)
        lead = side if self.rank == 1 else Length(offset=1)
        added = Length.of(step.dims[self._rows]) - Length.of(step.dims[self._time])
        yield "be as long as its start and its terms", len(self.operands) == 2 or added == lead

    def define(self, entry: Definition[V]) -> V:
        batches = [[entry.at[each] for each in letters] for letters in self._batches]
        return entry.matrix_function("recurrence", batches, [entry.at[each] for each in self._rows + self._state])

    def loops(self, step: Tree) -> list[Shape]:
        return [(*step.shape, step.children[0].shape[-1])]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + self.rank * SCAN * work.written + _OVER_PRODUCT * MULTIPLY_ADD * work.loops

    def code(self, printer: StepPrinter) -> Code:
        """The batches that share their coefficients come last, as the columns of a matrix product."""
        batch, last = self._batches[0], self.operands[0][-1]
        rest = batch + self._state + without("".join(self._batches), batch)
        a = printer.align_axes(
            printer.operands[0], self.operands[0], self._time + batch + self._state + last, in_full=True
        )
        b = printer.leading(1, self._time + rest, "")
        start = printer.spell("nothing")
        if len(self.operands) == 3:
            first = last if self.rank == 1 else ""
            start = printer.leading(2, first + rest, "")
            start = printer.align_axes(start, first + rest, last + rest, in_full=True)
        options = printer.extent(self._rows), self.rank, len(batch), f"'{self.gaps}'", int(self.is_rounded)
        value = printer.spell("run_recurrence", a, b, start, *options)
        return printer.align_axes(value, self._rows + rest, self.result)
