"""Medians, quantiles and the entries at some rank: of whole axes, of ranges that move, and of bands of keys.

The first operand holds the entries, and the second the level. Of no entries, the value is nan.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, Interpolation, V
from identity_search.ir.formula.quantiles import SELECTING, TieRule
from identity_search.ir.length import Length
from identity_search.ir.operation import Method, Operation, Requirements, Role, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import Tree, apply
from identity_search.notation.code import Code
from identity_search.ops.arithmetic import is_constant
from identity_search.ops.bands import Band
from identity_search.ops.indexing import Positions

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_TREE = Method("the entry at some rank in each range comes from a wavelet tree, which halves the ranks of all entries")


@dataclass(frozen=True)
class _Quantile(Operation):
    interpolation: Interpolation
    ties: TieRule

    discards = True

    def requirements(self, step: Tree) -> Requirements:
        yield self.makes_no_axis()
        yield (
            "run along its entries, and not along its level",
            bool(self.summed) and self._has_along(0) and not self._has_along(1),
        )
        yield "have integers as its ranks", (self.interpolation == "rank") == (step.children[1].entries == "integer")

    def _has_along(self, operand: int) -> bool:
        return not set(self.summed).isdisjoint(self.operands[operand])

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[0]

    @property
    def divides(self) -> bool:
        return self.interpolation not in SELECTING

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label" if operand == 1 else "number"

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, step.children[0].shape]

    def logarithms(self, step: Tree) -> Shape:
        return tuple(step.dims[letter] for letter in self.summed)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.loops * sum(map(work.rounds, self.logarithms(step)))

    def _options(self, printer: StepPrinter, letters: str) -> list[Code | str]:
        """A constant level is passed as a fraction, since the type of the entries may be too short for it."""
        level, tree = printer.leading(1, "", letters), printer.step.children[1]
        weights = tree.operation.constants if tree.operation and is_constant(tree) else ()
        if len(weights) == 1 and (fraction := weights[0].as_fraction()) is not None:
            level = printer.spell("fraction", fraction.numerator, fraction.denominator)
        return [level, f"'{self.interpolation}'", f"'{self.ties}'"]

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"{'median' if self.interpolation == 'median' else 'quantile'}_{operands[0]}"


@dataclass(frozen=True)
class AxisQuantile(_Quantile):
    """By a sort along the letters that the result lacks. A third operand tells which entries count."""

    stored_as = "axis_quantile"
    operand_entries = "n[ni]b?"

    def define(self, entry: Definition[V]) -> V:
        value, level, *kept = entry.operands()
        return entry.quantile(self.interpolation, kept, value, level)

    def loops(self, step: Tree) -> list[Shape]:
        letters = dict.fromkeys(self.operands[0] + "".join(self.operands[2:]))
        return [step.shape, tuple(step.dims[letter] for letter in letters)]

    def logarithms(self, step: Tree) -> Shape:
        """One rank for all takes a partition."""
        return super().logarithms(step) if self.operands[1] or self.operands[2:] else ()

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + 3 * SCAN * work.loops  # a partition and a vectorised sort take about as long

    def code(self, printer: StepPrinter) -> Code:
        if self._only_sorts(printer.step):
            rest = without(self.result, self.operands[1])
            rising = printer.spell("sorted_key", printer.leading(0, self.summed, rest))
            return printer.align_axes(rising, self.operands[1] + rest, self.result)
        x, *kept = (printer.leading(at, self.summed, self.result) for at in range(0, len(self.operands), 2))
        return printer.spell("axis_quantiles", x, len(self.summed), *self._options(printer, self.result), *kept)

    def _only_sorts(self, step: Tree) -> bool:
        """Whether it reads every rank of one axis in turn."""
        if len(self.operands) > 2 or len(self.summed) > 1 or self.ties != "stable":
            return False
        ranks = apply(Positions((), "i", Length(), 1), shape=(step.dims[self.summed],))
        return step.children[1] == ranks and self.operands[1] not in self.operands[0]


@dataclass(frozen=True)
class RangeQuantile(_Quantile):
    """Of the entries at `start + k`, for each k below `count`, as far as both lie on the axis. Those are operands."""

    stored_as = "range_quantile"
    operand_entries = "n[ni]ii"
    method = _TREE

    @property
    def stays(self) -> str:
        """The letters along which only the ranges move."""
        return without(self.operands[2] + self.operands[3], self.operands[0])

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "have ranges that move along one axis", len(self.summed) == 1 and bool(self.stays)
        yield "have ends that lack that axis", not (self._has_along(2) or self._has_along(3))

    def define(self, entry: Definition[V]) -> V:
        k = entry.at[self.summed]
        place, dim = entry.integer(2) + k, entry.step.dims[self.summed]
        entry.lies_along(k, dim)
        conditions = [entry.precedes(k, entry.integer(3), or_equal=False), *entry.on_axis(place, dim)]
        return entry.quantile(self.interpolation, conditions, entry.operand(0, {self.summed: place}), entry.operand(1))

    def code(self, printer: StepPrinter) -> Code:
        stays, rest = self.stays[0], without(self.result, self.stays[0])
        x, ranges = printer.leading(0, self.summed, rest), [printer.leading(at, "", stays + rest) for at in (2, 3)]
        value = printer.spell("range_quantiles", x, *ranges, *self._options(printer, stays + rest))
        return printer.align_axes(value, stays + rest, self.result)


@dataclass(frozen=True)
class BandQuantile(_Quantile):
    """Of the entries that a `Band`, the third operand, relates to each i."""

    stored_as = "band_quantile"
    operand_entries = "n[ni]r"
    method = _TREE

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        stays, along = self.operands[2][-2], self.operands[2][-1]
        yield "run over the last axis of a band", isinstance(step.children[2].operation, Band) and self.summed == along
        yield "have the axis that stays in its band alone", stays not in self.operands[0] + self.operands[1]

    def define(self, entry: Definition[V]) -> V:
        conditions = _band_of(entry.step).conditions(entry.of_operand(2))
        return entry.quantile(self.interpolation, conditions, entry.operand(0), entry.operand(1))

    def code(self, printer: StepPrinter) -> Code:
        band, stays = _band_of(printer.step), self.operands[2][-2]
        batch = band.key_batch.translate(str.maketrans(band.result, self.operands[2]))
        rest = batch + without(self.operands[0] + self.operands[1], batch + self.summed)
        x, options = printer.leading(0, self.summed, rest), self._options(printer, stays + rest)
        return printer.spread(
            printer.spell("band_quantiles", x, printer.operands[2], *options), stays + rest, self.result
        )


def _band_of(step: Tree) -> Band:
    band = step.children[2].operation
    assert isinstance(band, Band)
    return band
