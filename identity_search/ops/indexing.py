"""Positions, and arrays read at positions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.operation import Entries, Memory, Operation, Rearrangement, Requirements, without
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code, product, signed_sum

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


@dataclass(frozen=True)
class Positions(Operation):
    """The integers `start + step * i` along one axis or, with no axis, `start`. It has no operands."""

    start: Length
    step: int

    stored_as = "positions"
    operand_entries = ""

    def requirements(self, step: Tree) -> Requirements:
        yield "have at most one axis", len(self.result) <= 1

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "integer"

    def define(self, entry: Definition[V]) -> V:
        return entry.position(self.linear_form(entry))

    def linear_form(self, entry: Definition[V]) -> Affine:
        return sum((form * self.step for form in entry.place), Affine(offset=self.start))

    def code(self, printer: StepPrinter) -> Code:
        language = printer.language
        start = language.length(self.start)
        if not (self.result and self.step):
            return printer.repeat_along(printer.spell("one_integer", start), "", self.result)
        length = Length.of(printer.step.shape[0])
        if (self.start or self.step != 1) and language.is_never_negative(length):
            return printer.spell("ramp", start, language.length(self.start + length * self.step), self.step)
        ramp = printer.spell("positions", printer.extent(self.result))
        if abs(self.step) > 1:
            ramp = product(Code(str(abs(self.step))), "*", ramp)
        offset = [(1, Code(start.text))] if self.start else []
        return signed_sum([*offset, (self.step, ramp)])


@dataclass(frozen=True)
class Slice(Rearrangement):
    """`operand[start + step * i]` along one axis, which never leaves the operand. With step 0 the axis is dropped.

    The axis has another letter in the result, since its length differs.
    """

    axis: int
    start: Length
    step: int

    stored_as = "slice"
    operand_entries = "[nib]"
    is_polynomial = True

    def requirements(self, step: Tree) -> Requirements:
        [letters] = self.operands
        yield "cut an axis of its operand", 0 <= self.axis < len(letters)
        others = set(letters) - {letters[self.axis]}
        yield "keep the other axes", others <= set(self.result) and len(self.result) == len(others) + bool(self.step)

    def define(self, entry: Definition[V]) -> V:
        [letters] = self.operands
        cut = letters[self.axis]
        own = without(self.result, letters.replace(cut, ""))
        return entry.operand(0, {cut: sum((entry.at[each] * self.step for each in own), Affine()) + self.start})

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return 0.0

    def code(self, printer: StepPrinter) -> Code:
        [value], [letters] = printer.operands, self.operands
        if new := without(self.result, letters):
            value = printer.language.slice_axis(value, self.axis, self.start, self.step, printer.step.dims[new])
        else:
            value = printer.language.pick_entry(value, self.axis, self.start, letters)
        return printer.align_axes(value, letters[: self.axis] + new + letters[self.axis + 1 :], self.result)

    def memory(self, step: Tree) -> Memory:
        return "view"


@dataclass(frozen=True)
class Gather(Rearrangement):
    """The first operand at the integers that the others hold, one for each of its axes, taken modulo its lengths."""

    stored_as = "gather"
    operand_entries = "[nib]i+"

    def requirements(self, step: Tree) -> Requirements:
        yield "have positions for each axis", len(self.operands) == 1 + len(self.operands[0])
        yield "have the axes of its positions", set(self.result) == set("".join(self.operands[1:]))

    def define(self, entry: Definition[V]) -> V:
        source = entry.step.children[0]
        forms = [entry.integer(operand) for operand in range(1, len(self.operands))]
        return entry.read(source, [entry.wrap_around(form, dim) for form, dim in zip(forms, source.shape, strict=True)])

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.written

    def code(self, printer: StepPrinter) -> Code:
        pairs = zip(printer.operands[1:], self.operands[1:], strict=True)
        places = [printer.align_axes(code, letters, self.result) for code, letters in pairs]
        value = printer.spell("gather_entries", printer.operands[0], *places)
        return printer.repeat_along(value, "".join(self.operands[1:]), self.result)

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class CyclicSlice(Rearrangement):
    """`operand[(start + i) % length]` along each axis, by copying blocks. The result has those axes, in their order."""

    starts: tuple[Length, ...]

    def define(self, entry: Definition[V]) -> V:
        [source] = entry.step.children
        axes = zip(entry.place, self.starts, source.shape, strict=True)
        return entry.read(source, [entry.wrap_around(form + start, dim) for form, start, dim in axes])

    def code(self, printer: StepPrinter) -> Code:
        language = printer.language
        starts = language.shape([language.length(start) for start in self.starts])
        return printer.spell("cyclic_slice", printer.operands[0], starts, printer.shape(self.result))

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class IdentityMatrix(Operation):
    """It has no operands."""

    keeps_integers = False

    def define(self, entry: Definition[V]) -> V:
        return entry.indicator(entry.compare("==", *map(entry.position, entry.place)))

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("identity", printer.extent(self.result[0]))
