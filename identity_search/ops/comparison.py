"""Sums over the j whose keys compare with those of i, by sorting and grouping; and the sorting of arrays itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from identity_search.ir.definition import Definition, V
from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Entries, Method, Operation, Rearrangement, Requirements, Role, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import SCAN, Workload
from identity_search.ir.tree import ONE, Tree, apply
from identity_search.notation.code import Code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

# Each by the number of orders.
_PREPARE = ("equal_groups", "one_order", "two_orders", "three_orders")
_APPLY = ("group", "order", "dominance", "dominance")
_METHODS = (
    Method("a sum over equal values is taken by grouping"),
    Method("a sum over smaller or larger values is a sort and a running sum"),
    Method("a sum under two orders at once is a dominance sum"),
    Method("a sum under an order and between two bounds, as in a window, is a range query in a wavelet tree"),
)

_SORTING_VALUES = 0.5
"""Nanoseconds an entry and a round. It needs no indices, and NumPy vectorises it."""


@dataclass(frozen=True)
class Comparison(Operation):
    """The relation R[batch..., i, j], which is 1 where `u[j] sign v[i]` for every sign. It is never written out.

    It is a step of its own, so that its sort serves every `ComparedSum` of it. The operands are u and v for each sign
    in turn. There are any number of equalities, and at most two orders, or three of which the first two have one u.
    With a nan among the keys it is arbitrary, and the filter discards what comes of it.
    """

    signs: tuple[Sign, ...]
    is_sorted: bool = False
    """Whether there is one sign, and both its keys are in ascending order."""

    stored_as = "comparison"
    is_discontinuous = True
    takes_weights: ClassVar[bool] = True

    @property
    def order_count(self) -> int:
        return sum(sign != "==" for sign in self.signs)

    @property
    def routines(self) -> str:
        """How the names of those that apply it begin."""
        return _APPLY[self.order_count]

    @property
    def has_plain_orders(self) -> bool:
        """Whether it has no equality, and its keys are vectors. The sort of such a key serves other comparisons too."""
        are_vectors = self.operands == (self.result[-1], self.result[-2]) * len(self.signs)
        return "==" not in self.signs and self.order_count < 3 and are_vectors

    @property
    def key_batch(self) -> str:
        return within(self.result[:-2], "".join(self.operands))

    @property
    def operand_entries(self) -> str:
        return f"(nn|ii){{{len(self.signs)}}}"

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield "have two axes", len(self.result) >= 2
        yield "have a sign, and at most three orders", bool(self.signs) and self.order_count <= 3
        keys = [(step.children[2 * at], self.operands[2 * at]) for at, sign in enumerate(self.signs) if sign != "=="]
        yield "have one key for the first two of three orders", len(keys) < 3 or keys[0] == keys[1]

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "relation"

    def define(self, entry: Definition[V]) -> V:
        return entry.fold(SUM, self.conditions(entry), [])

    def conditions(self, entry: Definition[V]) -> list[V]:
        keys = entry.operands()
        return [entry.compare(sign, u, v) for sign, u, v in zip(self.signs, keys[::2], keys[1::2], strict=True)]

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def loops(self, step: Tree) -> list[Shape]:
        return [child.shape for child in step.children]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        if not self.order_count:  # labels are nearly always integers, which are counted
            return work.traffic
        has_order = self.is_sorted or (self.has_plain_orders and self.order_count == 1)
        return work.traffic if has_order else SCAN * work.read * work.rounds(step.shape[-1])

    def shared_work(self, step: Tree) -> list[Tree]:
        is_shared = self.has_plain_orders and self.order_count == 1 and not self.is_sorted
        return [apply(Ranking(("i",), "i"), key) for key in step.children] if is_shared else []

    def code(self, printer: StepPrinter) -> Code:
        arguments: list[Code | str | int] = [int(self.takes_weights)] if self.order_count >= 2 else []
        for at, sign in sorted(enumerate(self.signs), key=lambda each: each[1] == "=="):
            if sign != "==":
                arguments.append(f"'{sign}'")
            arguments.append(printer.leading(2 * at, self.result[-1], self.key_batch))
            arguments.append(printer.leading(2 * at + 1, self.result[-2], self.key_batch))
        in_groups = "_in_groups" if self.order_count in (1, 2) and "==" in self.signs else ""
        return printer.spell(_PREPARE[self.order_count] + in_groups, *arguments)

    @property
    def method(self) -> Method:
        return _METHODS[self.order_count]


@dataclass(frozen=True)
class CountedComparison(Comparison):
    """One that only a `ComparedCount` reads, so that it has less to prepare."""

    stored_as = ""
    takes_weights = False


@dataclass(frozen=True)
class ComparedSum(Operation):
    """The sum over j of a `Comparison`, the first operand, times the last: an array that has j, or `ONE`.

    Under one order at most or in a band, operands a[batch..., i] and b[batch..., j] may stand between them,
    and weight a term by exp(a[i] + b[j]), where a or b alone may overflow.
    """

    stored_as = "compared_sum"
    operand_entries = "r(nn)?n"
    sums_locally = True

    @property
    def decays(self) -> bool:
        return len(self.operands) > 2

    def requirements(self, step: Tree) -> Requirements:
        stays, summed = self.operands[0][-2], self.operands[0][-1]
        yield self.makes_no_axis()
        yield "sum over the last axis of its relation", self.summed == summed
        yield "sum an array that lacks the axis that stays", stays not in self.operands[-1]
        yield "have one order at most or a band, to decay", not self.decays or relation_of(step).routines != "dominance"

    def define(self, entry: Definition[V]) -> V:
        conditions = relation_of(entry.step).conditions(entry.of_operand(0))
        decay = [entry.exp_of_sum([entry.operand(1), entry.operand(2)])] if self.decays else []
        return entry.fold(SUM, conditions, [*decay, entry.operand(-1)])

    @property
    def is_polynomial(self) -> bool:
        return not self.decays

    def is_rational(self, step: Tree) -> bool:
        return not self.decays

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in without(self.letters, self.operands[0][-2]))]

    def logarithms(self, step: Tree) -> Shape:
        return step.children[0].shape[-1:]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """One order takes a gather and a running sum. Two take a pass per bit of a rank, unless they only count."""
        passes = (
            work.rounds(*self.logarithms(step)) if relation_of(step).order_count > 1 and not is_count(step) else 2.0
        )
        return work.traffic + SCAN * work.loops * passes

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return dict.fromkeys(self.loops(step), 4)

    def code(self, printer: StepPrinter) -> Code:
        stays, summed = self.operands[0][-2], self.operands[0][-1]
        batch, kind = key_batch_of(printer.step), relation_of(printer.step).routines
        rest = batch + without(within(self.result, "".join(self.operands[1:])), batch + stays)
        arguments = [printer.operands[0], printer.leading(-1, summed, rest)]
        if self.decays:
            arguments += [printer.leading(1, stays, rest), printer.leading(2, summed, rest)]
        value = printer.spell(f"{kind}_{'exponentials' if self.decays else 'sums'}", *arguments)
        return printer.spread(value, stays + rest, self.result)

    @property
    def discards(self) -> bool:
        return self.decays


@dataclass(frozen=True)
class ComparedCount(ComparedSum):
    """The sum of `ONE`, as integers."""

    stored_as = ""

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "integer"

    def code(self, printer: StepPrinter) -> Code:
        counts = printer.spell(f"{relation_of(printer.step).routines}_counts", printer.operands[0])
        return printer.spread(counts, self.operands[0][-2] + key_batch_of(printer.step), self.result)


def key_batch_of(step: Tree) -> str:
    """The batch of the keys of its first operand, in the step's own letters."""
    assert step.operation
    relation = relation_of(step)
    return relation.key_batch.translate(str.maketrans(relation.result, step.operation.operands[0]))


def is_count(step: Tree) -> bool:
    return isinstance(step.operation, ComparedSum) and step.children[1:] == (ONE,)


def relation_of(step: Tree) -> Comparison:
    relation = step.children[0].operation
    assert isinstance(relation, Comparison)
    return relation


@dataclass(frozen=True)
class _Sorting(Operation):
    """The axis that is sorted is the last of the last operand. Its routine has that axis first."""

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield self.makes_no_axis()
        yield "have an axis to sort", all(self.operands)

    def logarithms(self, step: Tree) -> Shape:
        return step.shape[-1:] if len(self.operands) == 1 else ()

    def _call(self, printer: StepPrinter, routine: str) -> Code:
        ranked = self.operands[-1][-1] + self.operands[-1][:-1]
        letters = ranked + without(self.operands[0], ranked)
        arguments = [printer.align_axes(printer.operands[0], self.operands[0], letters, in_full=True)]
        if len(self.operands) > 1:
            arguments.append(printer.align_axes(printer.operands[1], self.operands[1], ranked))
        return printer.align_axes(printer.spell(routine, *arguments), letters, self.result)


@dataclass(frozen=True)
class Ranking(_Sorting):
    """The integers that sort a key along its last axis."""

    stored_as = "ranking"
    operand_entries = "[ni]"
    is_discontinuous = True

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "integer"

    def define(self, entry: Definition[V]) -> V:
        return entry.position(self.linear_form(entry))

    def linear_form(self, entry: Definition[V]) -> Affine:
        return entry.place[-1]

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return SCAN * work.written * work.rounds(step.shape[-1])

    def code(self, printer: StepPrinter) -> Code:
        return self._call(printer, "ranking_of")

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"order_{operands[0]}"


@dataclass(frozen=True)
class Sorted(_Sorting, Rearrangement):
    """The first operand, with the axis of the last letter of a `Ranking`, the second, put in its order or back.

    With one operand, that is the key itself, sorted along its last axis. A program sorts all that lies on an index, or
    none of it, so it has the same exact value if this does nothing. That is how it is defined.
    """

    is_inverse: bool = False

    stored_as = "sorted"
    operand_entries = "[nib]i?"

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "take its order from a ranking", all(isinstance(each.operation, Ranking) for each in step.children[1:])

    def degree(self, degrees: Sequence[int]) -> int:
        return max(degrees)

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        if len(self.operands) == 1:
            return _SORTING_VALUES * work.written * work.rounds(step.shape[-1])
        return work.traffic + SCAN * work.written

    def code(self, printer: StepPrinter) -> Code:
        if len(self.operands) == 1:
            return self._call(printer, "sorted_key")
        return self._call(printer, "rows_back" if self.is_inverse else "rows_at")

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"sorted_{operands[0]}"


@dataclass(frozen=True)
class Presorted(Rearrangement):
    """A key, with its order at hand for each comparison that reads it."""

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("presort_key", *printer.operands)

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"{operands[0]}_in_order"
