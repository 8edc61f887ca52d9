"""The logarithms of two partition functions that have no form in other steps: of a ring of spins, and of a Gaussian."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.formula.expression import LOG_PARTITIONS
from identity_search.ir.operation import Method, Operation, Requirements
from identity_search.ir.signature import Shape
from identity_search.ir.timing import Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_NANOSECONDS = {"logtransfer": 20.0, "logdet": 0.1}
"""For one iteration of its loops: a `logaddexp`, and a step of LAPACK."""


@dataclass(frozen=True)
class LogPartition(Operation):
    """One number for the last axes of its operand. Batch letters come first.

    `logtransfer` (tij->) is log tr(M[0] @ M[1] @ ...), where M has the exponential of each entry. Of none it is 0.
    `logdet` (ij->) is log det of a symmetric matrix that is positive definite, and −inf of any other.
    """

    function: str

    stored_as = "log_partition"
    operand_entries = "n"
    bound_letters = ""
    takes_matrices = True

    def requirements(self, step: Tree) -> Requirements:
        yield f"be one of {', '.join(LOG_PARTITIONS)}", self.function in LOG_PARTITIONS
        has_core = len(self.summed) == LOG_PARTITIONS[self.function]
        yield f"have the subscripts of {self.function}", has_core and self.operands[0] == self.result + self.summed
        yield "have square matrices", len(set(step.children[0].shape[-2:])) == 1

    def define(self, entry: Definition[V]) -> V:
        return entry.matrix_function(self.function, [entry.place], [])

    def is_rational(self, step: Tree) -> bool:
        return False

    def loops(self, step: Tree) -> list[Shape]:
        shape = step.children[0].shape
        return [(*shape, shape[-1])]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + _NANOSECONDS[self.function] * work.loops

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(f"run_{self.function}", printer.leading(0, self.summed, self.result))

    @property
    def method(self) -> Method | None:
        by_pairs = Method("transfer matrices are multiplied by pairs, as logarithms")
        return by_pairs if self.function == "logtransfer" else None
