"""Discrete Fourier transforms along one axis, and their cosine and sine parts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from identity_search.ir.definition import Definition, V
from identity_search.ir.length import Length
from identity_search.ir.links import Oscillation
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Method, Operation, Requirements, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import Workload
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_ROUND = 0.7
"""Nanoseconds for one entry in one round of NumPy's FFT, on a length with small factors."""


@dataclass(frozen=True)
class Fourier(Operation):
    """The sum over j of f(2π·step·(first + j)·(lowest + k) / period) * x[j], where f is cos, sin or θ ↦ exp(iθ).

    j is the one letter that the result lacks, and k the one that the operand lacks. Their lengths are free.
    """

    function: Oscillation
    step: int
    period: Length
    first: Length
    lowest: Length

    stored_as = "fourier"
    operand_entries = "n"
    sums_locally = True
    method = Method("a discrete Fourier transform is taken by FFT")

    @property
    def stays(self) -> str:
        return without(self.result, self.operands[0])

    @property
    def batch(self) -> str:
        return without(self.operands[0], self.summed)

    def requirements(self, step: Tree) -> Requirements:
        yield "sum over one axis, and make one", len(self.summed) == len(self.stays) == 1
        yield "have a period, and a step below 2**31", bool(self.period) and 0 < abs(self.step) < 2**31

    @property
    def constants(self) -> tuple[Weight, ...]:
        return (Weight.of(2 * self.step) / Weight.linear(self.period),)

    def define(self, entry: Definition[V]) -> V:
        units = [entry.function(name, []) for name in ("pi", "imaginary_unit")[: 2 if self.function == "exp" else 1]]
        places = entry.at[self.summed] + self.first, entry.at[self.stays] + self.lowest
        product = entry.function("multiply", [*units, *map(entry.position, places)])
        wave = entry.function(self.function, [entry.weighted_sum([(self.constants[0], product)])])
        return entry.fold(SUM, [], [wave, entry.operand(0)])

    def is_rational(self, step: Tree) -> bool:
        return False

    @property
    def field(self) -> Literal["complex"] | None:
        return "complex" if self.function == "exp" else None

    def _transformed(self, step: Tree) -> Shape:
        return (self.period.dim, *map(step.dims.__getitem__, self.batch))

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, step.children[0].shape, self._transformed(step)]

    def logarithms(self, step: Tree) -> Shape:
        return (self.period.dim,)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + _ROUND * work.entries(self._transformed(step)) * work.rounds(self.period.dim)

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        """There is no FFT, so it costs all that it stands for. A complex exponential is as slow as 40 products."""
        return {tuple(step.dims.values()): 4, (step.dims[self.summed], step.dims[self.stays]): 40}

    def code(self, printer: StepPrinter) -> Code:
        lengths = map(printer.language.length, (self.period, self.first, self.lowest))
        array, count = printer.leading(0, self.summed, self.batch), printer.extent(self.stays)
        value = printer.spell(
            "wave_sums", array, f"'{self.function}'", self.step, *lengths, count, printer.language.one
        )
        return printer.align_axes(value, self.stays + self.batch, self.result)

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"{'dft' if self.function == 'exp' else self.function + '_sums'}_{operands[0]}"
