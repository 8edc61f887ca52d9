"""Convolutions and correlations, along one axis or several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from identity_search.ir.definition import Definition, V
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Method, Operation, Requirements, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


class Lag(NamedTuple):
    """The position `start + outer * i + inner * j` in the kernel, where `outer` and `inner` are 1 or -1."""

    result_axis: int
    """The one along which i runs."""
    operand_axis: int
    """That of the second operand along which j runs."""
    start: Length
    outer: int
    inner: int
    is_cyclic: bool = False
    """Whether it is taken modulo the length of the kernel's axis. If not, the kernel is 0 outside that axis."""


@dataclass(frozen=True)
class Convolution(Operation):
    """The sum over j of kernel[batch..., lag(i, j)] * x[j]. The kernel's last axes are one for each lag."""

    lags: tuple[Lag, ...]

    stored_as = "convolution"
    operand_entries = "nn"
    is_polynomial = sums_locally = True
    method = Method("a convolution is taken by FFT, and term by term where that would lose digits")

    @property
    def stays(self) -> str:
        """The letters of i."""
        return "".join(self.result[lag.result_axis] for lag in self.lags)

    @property
    def bound_letters(self) -> str:
        """The letters of j."""
        return "".join(self.operands[1][lag.operand_axis] for lag in self.lags)

    @property
    def lagged(self) -> str:
        """The kernel's own letters."""
        return self.operands[0][-len(self.lags) :]

    def requirements(self, step: Tree) -> Requirements:
        kernel, array = self.operands
        yield "have an axis of its kernel for each lag", 0 < len(self.lags) <= len(kernel)
        has_axes = (0 <= lag.result_axis < len(self.result) and 0 <= lag.operand_axis < len(array) for lag in self.lags)
        yield "have two axes for each lag", all(has_axes)
        yield "sum over the axes of its lags", sorted(self.summed) == sorted(self.bound_letters + self.lagged)
        yield "make an axis for each lag", sorted(without(self.result, kernel + array)) == sorted(self.stays)
        yield "have lags with steps of 1 or -1", all(abs(lag.outer) == abs(lag.inner) == 1 for lag in self.lags)

    def define(self, entry: Definition[V]) -> V:
        conditions, moved = [], {}
        for lag, own, i, j in zip(self.lags, self.lagged, self.stays, self.bound_letters, strict=True):
            form, dim = entry.at[i] * lag.outer + entry.at[j] * lag.inner + lag.start, entry.step.dims[own]
            moved[own] = entry.wrap_around(form, dim) if lag.is_cyclic else form
            conditions += [] if lag.is_cyclic else entry.on_axis(form, dim)
        return entry.fold(SUM, conditions, self._factors(entry, moved))

    def _factors(self, entry: Definition[V], moved: Mapping[str, Affine]) -> list[V]:
        return [entry.operand(0, moved), entry.operand(1)]

    def _axes_without(self, step: Tree, letters: str) -> Shape:
        return tuple(step.dims[letter] for letter in without(self.letters, letters))

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, self._axes_without(step, self.stays + self.lagged)]

    def logarithms(self, step: Tree) -> Shape:
        return tuple(map(step.dims.__getitem__, self.bound_letters))

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """Along a short axis it is taken by slices, each of which is about four times as quick as a round."""
        last = self.logarithms(step)[-1]
        return work.traffic + SCAN * work.loops * min(work.rounds(last), work.entries((last,)) / 4)

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        """There is no FFT, so it costs all that it stands for."""
        return {self._axes_without(step, self.lagged): 4}

    def code(self, printer: StepPrinter) -> Code:
        rest, length = without(self.operands[0], self.lagged), printer.language.length
        rest += without(self.result, rest + self.stays)
        lags = [
            printer.spell("lag", length(lag.start), lag.outer, lag.inner, int(lag.is_cyclic), printer.extent(letter))
            for lag, letter in zip(self.lags, self.stays, strict=True)
        ]
        own = self.lagged, self.bound_letters
        arrays = [printer.leading(at, own[at % 2], rest) for at in range(len(self.operands))]
        return printer.align_axes(self._call(printer, arrays, lags), self.stays + rest, self.result)

    def _call(self, printer: StepPrinter, arrays: Sequence[Code], lags: Sequence[Code]) -> Code:
        return printer.spell("lagged_sums", *arrays, *lags)


@dataclass(frozen=True)
class Correlations(Convolution):
    """A weighted sum of convolutions that have one lag, which rises with j. Each has two operands, in turn."""

    weights: tuple[int, ...]

    stored_as = ""

    def _factors(self, entry: Definition[V], moved: Mapping[str, Affine]) -> list[V]:
        pairs = ([entry.operand(at, moved), entry.operand(at + 1)] for at in range(0, len(self.operands), 2))
        products = (entry.function("multiply", pair) for pair in pairs)
        return [entry.weighted_sum(list(zip(map(Weight.of, self.weights), products, strict=True)))]

    def _call(self, printer: StepPrinter, arrays: Sequence[Code], lags: Sequence[Code]) -> Code:
        distinct = list(dict.fromkeys(arrays))
        places = list(map(distinct.index, arrays))
        terms = list(zip(self.weights, places[::2], places[1::2], strict=True))
        return printer.spell("lagged_totals", *lags, str(terms), *distinct)
