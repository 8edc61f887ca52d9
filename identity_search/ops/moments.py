"""Local centres, which keep the digits of a variance by window or by group however far the data drift."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.inequalities import Affine
from identity_search.ir.operation import Memory, Method, Operation, Requirements, without
from identity_search.ir.signature import MAX_DEGREE, Shape
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import Code
from identity_search.ops.comparison import Comparison
from identity_search.ops.scan import OverSpan

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


@dataclass(frozen=True)
class _OverSlidingWindow(OverSpan):
    def requirements(self, step: Tree) -> Requirements:
        yield "run along an axis of its result", 0 <= self.axis < len(self.result)
        yield "sum along one axis", len(self.along) == 1
        yield (
            "have that axis, and not the one it runs along, in each array",
            all(self.along in letters and self.stays not in letters for letters in self.operands[::2]),
        )
        yield "make no other axis", set(self.result) <= {self.stays, *"".join(self.operands)}
        yield "have two ends and step 1", len(self.span.ends) == 2 and self.span.step == 1

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in without(self.letters, self.stays))]

    def _call(self, printer: StepPrinter, routine: str, arguments: Sequence[Code | int]) -> Code:
        ends = map(printer.language.length, self.span.ends)
        value = printer.spell(routine, *ends, printer.extent(self.stays), *arguments)
        return printer.align_axes(value, self.stays + without(self.result, self.stays), self.result)

    def _rows(self, printer: StepPrinter, operand: int) -> Code:
        return printer.leading(operand, self.along, without(self.result, self.stays))

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class WindowCentre(_OverSlidingWindow):
    """For each window, one of its entries, or 0 if that is not finite. As many windows as are wide share one."""

    stored_as = "window_centre"
    operand_entries = "n"
    is_centre = True
    method = Method("to keep digits, the code first subtracts an entry of each window, on which no exact value depends")

    def define(self, entry: Definition[V]) -> V:
        return entry.centre()

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, "window_centres", [self._rows(printer, 0)])


@dataclass(frozen=True)
class WindowMoment(_OverSlidingWindow):
    """The sum over a window of (x[j] - c[i])**p * (y[j] - d[i])**q * ... * weights[j].

    The operands are x, its `WindowCentre` c, y, d and so on, and last the weights, if there are any.
    """

    powers: tuple[int, ...]

    stored_as = "window_moment"
    operand_entries = "n+"
    is_polynomial = discards = True
    method = Method("a sum over a window is put together from blocks, with no subtraction")

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "have a power for each array with a centre", 0 < len(self.powers) == len(self.operands) // 2
        yield "have positive powers", all(0 < power <= MAX_DEGREE for power in self.powers)
        yield "have a centre of each array, over the same windows", self.fits(step)

    def fits(self, step: Tree) -> bool:
        """Whether each centre is the one that the routine takes."""
        for place in range(0, 2 * len(self.powers), 2):
            array, centre = step.children[place : place + 2]
            own = centre.operation
            if not isinstance(own, WindowCentre) or own.span != self.span or centre.children != (array,):
                return False
            renamed = str.maketrans(own.operands[0] + own.stays, self.operands[place] + self.stays)
            if own.result.translate(renamed) != self.operands[place + 1]:
                return False
        return True

    def degree(self, degrees: Sequence[int]) -> int:
        return sum(power * degree for power, degree in zip((*self.powers, 1), degrees[::2], strict=False))

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        operands = entry.operands()
        pairs = zip(operands[::2], operands[1::2], strict=False)
        deviations = [entry.weighted_sum([(Weight.of(1), x), (Weight.of(-1), centre)]) for x, centre in pairs]
        factors = [entry.power(each, p) if p > 1 else each for each, p in zip(deviations, self.powers, strict=True)]
        return factors + operands[2 * len(factors) :]

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return dict.fromkeys(self.loops(step), 4 + 2 * sum(self.powers))

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.loops

    def code(self, printer: StepPrinter) -> Code:
        """The routine finds the centres by itself, and takes the weights as an array with the power 0."""
        pairs = zip(range(0, len(self.operands), 2), (*self.powers, 0), strict=False)
        return self._call(printer, "window_moments", [x for at, p in pairs for x in (self._rows(printer, at), p)])


@dataclass(frozen=True)
class GroupCentre(Operation):
    """For each j, an entry of the last operand in the group of j, or 0 if that is not finite.

    The second operand is a `Comparison` with equalities only, whose keys of j make the groups. A program takes these
    centres only where its sums stay within groups, so it has the same exact value with one centre for all. That is
    the first operand, and is how it is defined.
    """

    stored_as = "group_centre"
    operand_entries = "nrn"
    bound_letters = ""

    def requirements(self, step: Tree) -> Requirements:
        centre, relation, array = self.operands
        groups = step.children[1].operation
        yield (
            "take groups with no batch",
            isinstance(groups, Comparison) and not groups.order_count and not relation[2:],
        )
        yield "have the axes of its last operand", self.result == array and relation[-1] in array
        yield "stand for one centre", set(centre) <= set(array) - {relation[-1]} and relation[0] not in array

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[-1]

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.written

    def code(self, printer: StepPrinter) -> Code:
        along = self.operands[1][-1]
        rest = without(self.result, along)
        value = printer.spell("group_centres", printer.operands[1], printer.leading(-1, along, rest))
        return printer.align_axes(value, along + rest, self.result)

    def memory(self, step: Tree) -> Memory:
        return "new"
