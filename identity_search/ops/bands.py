"""Sums over the j whose key lies between bounds that each i sets, as under a kernel of bounded support."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Method, Requirements, within, without
from identity_search.ir.signature import MAX_DEGREE, Shape
from identity_search.ir.timing import CALL, Workload
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import Code
from identity_search.ops.comparison import ComparedSum, Comparison, key_batch_of, relation_of

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


@dataclass(frozen=True)
class Band(Comparison):
    """A comparison with any number of orders, which all have the same key u. Each i has one run of the sorted j."""

    stored_as = "band"
    has_plain_orders = False
    routines = "band"
    method = Method("a sum between bounds on one key is a sort, and then a sum of blocks of the sorted keys")

    @property
    def order_places(self) -> list[int]:
        return [at for at, sign in enumerate(self.signs) if sign != "=="]

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield "have two axes", len(self.result) >= 2
        keys = {(step.children[2 * at], self.operands[2 * at]) for at in self.order_places}
        yield "have one key for all its orders", len(keys) == 1

    def code(self, printer: StepPrinter) -> Code:
        orders = self.order_places
        equal = [2 * at + end for at in range(len(self.signs)) if at not in orders for end in (0, 1)]
        places = [2 * orders[0], *(2 * at + 1 for at in orders), *equal]
        keys = (printer.leading(at, self.result[-1 - at % 2], self.key_batch) for at in places)
        return printer.spell("one_band", f"'{' '.join(self.signs[at] for at in orders)}'", *keys)


@dataclass(frozen=True)
class BandMoment(ComparedSum):
    """The sum over j of a `Band` times d**power times the last operand, where d is side·(v[i] − u[j]).

    Between them stand u, v and perhaps a rate, which weights a term by exp(rate·d). If u is the band's key and d is
    not negative on the band, nothing cancels inside the routine, however large the keys are.
    With a rate and the power 0, the relation may also be a plain one with one order, which takes a scan.
    """

    power: int
    side: int

    stored_as = "band_moment"
    operand_entries = "rnnn?n"
    is_polynomial = False

    @property
    def decays(self) -> bool:
        return len(self.operands) > 4

    def requirements(self, step: Tree) -> Requirements:
        (*_, stays, summed), u, v, *others = map(list, self.operands)
        yield self.makes_no_axis()
        yield "sum over the last axis of its relation", self.summed == summed
        routines = relation_of(step).routines
        yield (
            "have a band, or only decay",
            routines == "band" or (routines == "order" and self.decays and not self.power),
        )
        yield "have the axis that stays in v alone", all(stays not in each for each in (u, *others))
        yield "lack the summed axis in v and in a rate", all(summed not in each for each in (v, *others[:-1]))
        yield f"have a power up to {MAX_DEGREE} and a side", 0 <= self.power <= MAX_DEGREE and abs(self.side) == 1

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[0] + self.power * max(degrees[1:3]) + degrees[-1]

    def define(self, entry: Definition[V]) -> V:
        gap = entry.weighted_sum([(Weight.of(self.side), entry.operand(2)), (Weight.of(-self.side), entry.operand(1))])
        factors = [entry.power(gap, self.power)] if self.power > 1 else [gap] * self.power
        if self.decays:
            factors.append(entry.function("exp", [entry.function("multiply", [entry.operand(3), gap])]))
        return entry.fold(SUM, relation_of(entry.step).conditions(entry.of_operand(0)), [*factors, entry.operand(-1)])

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """Each level shifts the sums of its blocks to a new origin, and reads them at both ends of each run."""
        if not isinstance(relation_of(step), Band):
            return super().nanoseconds(step, work)
        calls = (30 + 8 * self.power + self.power**2) * work.rounds(*self.logarithms(step))
        return super().nanoseconds(step, work) * (1 + self.power / 2 + self.decays) + CALL * calls

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return dict.fromkeys(self.loops(step), 8 * (1 + self.power) + math.comb(self.power + 1, 2))

    def code(self, printer: StepPrinter) -> Code:
        stays, summed = self.operands[0][-2], self.operands[0][-1]
        batch = key_batch_of(printer.step)
        rest = batch + without(within(self.result, "".join(self.operands[1:])), batch + stays)
        arrays = [printer.leading(at, axis, rest) for at, axis in ((-1, summed), (1, summed), (2, stays))]
        rate = [printer.align_axes(printer.operands[3], self.operands[3], stays + rest)] if self.decays else []
        if isinstance(relation_of(printer.step), Band):
            value = printer.spell("band_moments", printer.operands[0], *arrays, self.power, self.side, *rate)
        else:
            value = printer.spell("order_decays", printer.operands[0], *arrays, self.side, *rate)
        return printer.spread(value, stays + rest, self.result)
