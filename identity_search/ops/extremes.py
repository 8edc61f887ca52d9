"""Maxima and minima over the j that a span or a comparison relates to i. Where there is none, they are 0."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.monoids import MAX, Monoid
from identity_search.ir.operation import Method, Operation, Requirements, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code, signed_sum
from identity_search.ops.comparison import key_batch_of, relation_of
from identity_search.ops.scan import OverSpan

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


def _by_maxima(printer: StepPrinter, monoid: Monoid, routine: str, rows: Code, rest: Sequence[Code]) -> Code:
    """A minimum is minus the maximum of the negated entries."""
    sign = 1 if monoid == MAX else -1
    return signed_sum([(sign, printer.spell(routine, signed_sum([(sign, rows)]), *rest))])


@dataclass(frozen=True)
class SpanExtreme(OverSpan):
    monoid: Monoid

    stored_as = "span_extreme"
    operand_entries = "n"
    method = Method("the largest entry of a range that moves is a running maximum, of blocks for a window")

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "take a maximum or a minimum", self.monoid.selects
        yield "have an end, and step 1", bool(self.span.ends) and self.span.step == 1

    def define(self, entry: Definition[V]) -> V:
        low, high = self.span.at(entry.at[self.stays])
        return entry.fold(self.monoid, entry.between(low, entry.at[self.along], high), entry.operands())

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, step.children[0].shape]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.loops * len(self.span.ends) / 2

    def code(self, printer: StepPrinter) -> Code:
        ends, rest = self.span.ends, without(self.result, self.stays)
        routine = "window_maxima" if len(ends) == 2 else "maxima_before" if self.span.is_forward else "maxima_from"
        arguments = [*map(printer.language.length, ends), printer.extent(self.stays)]
        value = _by_maxima(printer, self.monoid, routine, printer.leading(0, self.along, rest), arguments)
        return printer.align_axes(value, self.stays + rest, self.result)


@dataclass(frozen=True)
class ComparedExtreme(Operation):
    """The first operand is a `Comparison` with one order at most, or a `Band`."""

    monoid: Monoid

    stored_as = "compared_extreme"
    operand_entries = "rn"

    def requirements(self, step: Tree) -> Requirements:
        stays, summed, array = self.operands[0][-2], self.operands[0][-1], self.operands[1]
        yield self.makes_no_axis()
        yield "take a maximum or a minimum", self.monoid.selects
        yield "run over the last axis of its relation", self.summed == summed and summed in array and stays not in array
        yield "have one order at most, or a band", relation_of(step).routines != "dominance"

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[-1]

    def define(self, entry: Definition[V]) -> V:
        return entry.fold(self.monoid, relation_of(entry.step).conditions(entry.of_operand(0)), [entry.operand(1)])

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in without(self.letters, self.operands[0][-2]))]

    def logarithms(self, step: Tree) -> Shape:
        return step.children[0].shape[-1:]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + 2 * SCAN * work.loops

    def code(self, printer: StepPrinter) -> Code:
        stays, summed, array = self.operands[0][-2], self.operands[0][-1], self.operands[1]
        batch = key_batch_of(printer.step)
        rest = batch + without(within(self.result, array), batch)
        routine = f"{relation_of(printer.step).routines}_maxima"
        value = _by_maxima(printer, self.monoid, routine, printer.leading(1, summed, rest), printer.operands[:1])
        return printer.spread(value, stays + rest, self.result)
