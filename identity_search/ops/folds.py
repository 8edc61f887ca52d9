"""Folds over the j that a span or a comparison relates to i."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.monoids import FoldTie, Monoid
from identity_search.ir.operation import Method, Requirements, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.comparison import key_batch_of, relation_of
from identity_search.ops.reduction import Folding
from identity_search.ops.scan import OverSpan

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


@dataclass(frozen=True)
class SpanFold(Folding, OverSpan):
    monoid: Monoid
    tie: FoldTie = "shared"

    stored_as = "span_fold"
    operand_entries = "b?n"

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "have an end, and step 1", bool(self.span.ends) and self.span.step == 1
        yield "have a mask that lacks the axis it runs along", self.stays not in self.operands[0]

    def define(self, entry: Definition[V]) -> V:
        low, high = self.span.at(entry.at[self.stays])
        return self._fold(entry, entry.between(low, entry.at[self.along], high))

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, *(child.shape for child in step.children)]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.loops * len(self.span.ends) / 2

    def code(self, printer: StepPrinter) -> Code:
        ends, rest = self.span.ends, without(self.result, self.stays)
        routine = "window_folds" if len(ends) == 2 else "folds_before" if self.span.is_forward else "folds_from"
        arguments = [*map(printer.language.length, ends), printer.extent(self.stays)]
        value = self._call(printer, routine, self.along, rest, arguments)
        return printer.align_axes(value, self.stays + rest, self.result)

    @property
    def method(self) -> Method:
        if len(self.span.ends) == 2:
            return Method(f"the {self.monoid.name} of a window joins the tail of one block to the head of the next")
        return Method(f"the {self.monoid.name} of earlier or later entries is a scan")


@dataclass(frozen=True)
class ComparedFold(Folding):
    """The first operand is a `Comparison` or a `Band`."""

    monoid: Monoid
    tie: FoldTie = "shared"

    stored_as = "compared_fold"
    operand_entries = "rb?n"

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        stays, summed = self.operands[0][-2], self.operands[0][-1]
        yield self.makes_no_axis()
        yield "run over the last axis of its relation", self.summed == summed and summed in self.operands[-1]
        yield "fold arrays that lack the axis that stays", stays not in "".join(self.operands[1:])

    def define(self, entry: Definition[V]) -> V:
        return self._fold(entry, relation_of(entry.step).conditions(entry.of_operand(0)))

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in without(self.letters, self.operands[0][-2]))]

    def logarithms(self, step: Tree) -> Shape:
        return step.children[0].shape[-1:]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        passes = work.rounds(*self.logarithms(step)) if relation_of(step).order_count > 1 else 2.0
        return work.traffic + SCAN * work.loops * passes

    def code(self, printer: StepPrinter) -> Code:
        stays, summed = self.operands[0][-2], self.operands[0][-1]
        batch = key_batch_of(printer.step)
        rest = batch + without(within(self.result, "".join(self.operands[1:])), batch)
        value = self._call(printer, f"{relation_of(printer.step).routines}_folds", summed, rest, printer.operands[:1])
        return printer.spread(value, stays + rest, self.result)
