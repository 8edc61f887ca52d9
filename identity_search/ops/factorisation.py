"""The factors of a matrix, which all the steps that use that matrix share, and the time that they take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from identity_search.ir.definition import Definition, V
from identity_search.ir.operation import Rearrangement
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, Workload
from identity_search.ir.tree import Tree, apply
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

Factors: TypeAlias = Literal["lu", "eigen", "singular"]

_TIMES: dict[Factors, tuple[float, float, float]] = {
    "lu": (60, 5, 0.01),
    "eigen": (20_000, 100, 0.15),
    "singular": (800, 100, 0.2),
}
"""Nanoseconds for each matrix, each entry and each multiplication, fitted to LAPACK from 2×2 to 700×700.

Only the data tell whether a matrix is symmetric. That of `eigen` is twice the time for one that is.
"""


def factorising_time(kind: Factors, matrices: Shape, work: Workload, axes: int = 1) -> float:
    """The rows run over so many axes, and so do the columns."""
    count, rows, columns = map(work.entries, (matrices[: -2 * axes], matrices[-2 * axes : -axes], matrices[-axes:]))
    fixed, per_entry, per_product = _TIMES[kind]
    return count * (fixed + rows * columns * (per_entry + per_product * min(rows, columns)))


def solving_time(solution: Shape, columns: Shape, work: Workload) -> float:
    """Given the LU factors. It is a little slower than a product with the inverse, and much slower if they are tiny."""
    return work.entries(solution) * (8 + 1.2 * MULTIPLY_ADD * work.entries(columns))


@dataclass(frozen=True)
class Factorisation(Rearrangement):
    """A matrix, with its factors at hand. It is brought in just before a program is timed or printed."""

    kind: Factors

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return factorising_time(self.kind, step.shape, work)

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(f"{self.kind}_factors", *printer.operands)

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"{self.kind}_{operands[0]}"


def factorise(matrix: Tree, kind: Factors) -> Tree:
    return apply(Factorisation(("ij",), "ij", kind), matrix)


def has_factors(step: Tree) -> bool:
    """Whether its first operand comes with its factors."""
    return isinstance(step.children[0].operation, Factorisation)
