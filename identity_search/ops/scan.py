"""Sums over a range of positions j that moves with the position i: scans, windows, and scans of outer products.

None subtracts, so an entry outside a range has no effect on its sum. The array that is summed is the last operand.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from identity_search.ir.definition import Definition, V
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.monoids import PROD, SUM, Monoid
from identity_search.ir.operation import Entries, Memory, Method, Operation, Requirements, Role, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import Code, product
from identity_search.ops.contraction import Rule
from identity_search.ops.gating import MOST_EXTRA, Gating

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

CHUNK = 64
"""Positions in a chunk of `ChunkedScan`, each of which meets all the others. The runtime has the same number."""

_DECAY_OPERANDS = {None: 0, "power": 1, "rate": 1, "exponential": 2}


class Span(NamedTuple):
    """The j with `low + step * i <= j < high + step * i`. An end that is None is open. Either may lie off the axis."""

    low: Length | None
    high: Length | None
    step: int = 1

    @staticmethod
    def running(is_forward: bool, is_strict: bool) -> Span:
        """j < i or j ≤ i if `is_forward`, and else j > i or j ≥ i."""
        return (
            Span(None, Length(offset=int(not is_strict))) if is_forward else Span(Length(offset=int(is_strict)), None)
        )

    @property
    def ends(self) -> list[Length]:
        return [end for end in (self.low, self.high) if end is not None]

    @property
    def is_forward(self) -> bool:
        return self.low is None

    @property
    def is_running(self) -> bool:
        """Whether it has one end, which is at i or beside it."""
        return self.step == 1 and self.ends in ([Length()], [Length(offset=1)])

    @property
    def is_strict(self) -> bool:
        """Whether a running span leaves out i itself."""
        return self == Span.running(self.is_forward, True)

    def at(self, i: Affine) -> list[Affine | None]:
        return [None if end is None else i * self.step + end for end in (self.low, self.high)]

    def distance(self, i: Affine, j: Affine) -> Affine:
        """Of j from the last place inside the span's one end."""
        end = i * self.step + self.ends[0]
        return end - j - 1 if self.is_forward else j - end


@dataclass(frozen=True)
class OverSpan(Operation):
    axis: int
    """That of the result along which i runs."""
    span: Span

    @property
    def stays(self) -> str:
        """The letter of i."""
        return self.result[self.axis]

    @property
    def along(self) -> str:
        """The letter of j."""
        return without(self.summed, self.gate_letter)

    @property
    def gate_letter(self) -> str:
        """That of the axis along which gates lie, if there are any."""
        return ""

    @property
    def bound_letters(self) -> str:
        return without(self.summed, self.gate_letter)

    def requirements(self, step: Tree) -> Requirements:
        yield "run along an axis of its result", 0 <= self.axis < len(self.result)
        yield "sum along an axis of its last operand", len(self.along) == 1 and self.along in self.operands[-1]
        yield "sum an array that lacks the axis it runs along", self.stays not in self.operands[-1]
        yield "make no other axis", set(self.result) <= {self.stays, *"".join(self.operands)}

    def define(self, entry: Definition[V]) -> V:
        i, j, dims = entry.at[self.stays], entry.at[self.along], entry.step.dims
        if dims[self.stays] == dims[self.along]:
            entry.lies_along(i, dims[self.stays])
        low, high = self.span.at(i)
        return entry.fold(SUM, entry.between(low, j, high), self._factors(entry, i, j))

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        return entry.operands()

    def _fold_gates(self, entry: Definition[V], gating: Gating, operand: int, monoid: Monoid = PROD) -> V:
        i, j = entry.at[self.stays], entry.at[self.along]
        return gating.fold(entry, operand, self.gate_letter, monoid, *((j, i) if self.span.is_forward else (i, j)))

    def _require_gates(self, gating: Gating, letters: str, least_extra: int) -> Requirements:
        yield "have gates along one axis of their own", len(self.gate_letter) == letters.count(self.gate_letter) == 1
        yield "have gates that lack i and j", not within(letters, self.stays + self.along)
        extra = gating.extra(self.span.ends[0], self.span.is_forward)
        yield "have step 1, and gates up to the end of its span", self.span.step == 1 and extra is not None
        yield "have a gate for each step of a term", (extra or 0) >= least_extra


@dataclass(frozen=True)
class _OnePass(OverSpan):
    """Its routine has the summed axis first."""

    @property
    def sums_locally(self) -> bool:
        return True

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in without(self.letters, self.stays + self.gate_letter))]

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return dict.fromkeys(self.loops(step), 4)

    def code(self, printer: StepPrinter) -> Code:
        rest = without(self.result, self.stays)
        ends = [printer.language.length(end) for end in self.span.ends]
        value = self._call(printer, [printer.leading(-1, self.along, rest), *ends], rest)
        return printer.align_axes(value, self.stays + rest, self.result)

    @abstractmethod
    def _call(self, printer: StepPrinter, first: Sequence[Code], rest: str) -> Code:
        """`first` are the array and the ends, and `rest` are the array's other letters."""

    def _exponents(self, printer: StepPrinter, rest: str) -> list[Code]:
        return [printer.leading(0, self.stays, rest), printer.leading(1, self.along, rest)]

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class Scan(_OnePass):
    """The sum over a span with one end. If that has step 1, the terms may decay, by operands before the last:

    - `power`: one operand g[batch...] weights a term by g ** (its distance from the last place inside the span);
    - `rate`: likewise by exp(g * that distance), which is not rounded to a base first;
    - `exponential`: a[batch..., i] and b[batch..., j] weight it by exp(a[i] + b[j]), where a or b alone may overflow.

    With a `gating`, the last operand but one holds gates along an axis of their own, and a term is multiplied by those
    that it passes. The monoid may then be max or min, and the gates are added. An extreme of nothing is 0.
    """

    decay: Literal["power", "rate", "exponential"] | None = None
    gating: Gating | None = None
    monoid: Monoid = SUM

    stored_as = "scan"

    @property
    def operand_entries(self) -> str:
        return "n" * (1 + _DECAY_OPERANDS[self.decay] + bool(self.gating))

    @property
    def gate_letter(self) -> str:
        return without(self.summed, "".join((*self.operands[:-2], self.operands[-1]))) if self.gating else ""

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "have one end", len(self.span.ends) == 1
        yield "have step 1, to decay", not self.decay or self.span.step == 1
        own = [within(letters, self.stays + self.along) for letters in self.operands[: _DECAY_OPERANDS[self.decay]]]
        yield "have its decay on the right axes", own in ([], [""], [self.stays, self.along])
        is_extreme = self.monoid.selects and bool(self.gating) and not self.decay
        yield "take a sum, or an extreme with gates alone", self.monoid == SUM or is_extreme
        if self.gating:
            yield "have no decay beside gates but a power", self.decay in (None, "power")
            yield from self._require_gates(self.gating, self.operands[-2], 0 if is_extreme else -MOST_EXTRA)
        if is_extreme:
            end, (count, length) = self.span.ends[0], (Length.of(step.dims[each]) for each in self.stays + self.along)
            room = length - count - end + 1 if self.span.is_forward else end
            yield "take an extreme over a span that ends on the axis", min((room.offset, *room.slopes)) >= 0

    def define(self, entry: Definition[V]) -> V:
        if not (self.gating and self.monoid.selects):
            return super().define(entry)
        low, high = self.span.at(entry.at[self.stays])
        terms = [(Weight.of(1), each) for each in (entry.operand(1), self._fold_gates(entry, self.gating, 0, SUM))]
        return entry.fold(self.monoid, entry.between(low, entry.at[self.along], high), [entry.weighted_sum(terms)])

    def as_rule(self, step: Tree) -> Rule | None:
        if self.discards or not self.span.is_running or step.dims[self.stays] != step.dims[self.along]:
            return None
        low, high = (self.along, self.stays) if self.span.is_forward else (self.stays, self.along)
        return Rule(self.operands, self.result, (low, "<" if self.span.is_strict else "<=", high))

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        decay, value = list(map(entry.operand, range(_DECAY_OPERANDS[self.decay]))), entry.operand(-1)
        gates = [self._fold_gates(entry, self.gating, -2)] if self.gating else []
        if self.decay == "power":
            return [entry.function("power", [*decay, entry.position(self.span.distance(i, j))]), *gates, value]
        if self.decay == "rate":
            exponent = entry.function("multiply", [*decay, entry.position(self.span.distance(i, j))])
            return [entry.function("exp", [exponent]), value]
        return [entry.exp_of_sum(decay), value] if self.decay else [*gates, value]

    @property
    def sums_locally(self) -> bool:
        return self.monoid == SUM

    @property
    def is_polynomial(self) -> bool:
        return self.decay in (None, "power") and self.monoid == SUM

    def is_rational(self, step: Tree) -> bool:
        return self.decay in (None, "power")

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number" if self.gating else super().role_of(step, operand, own)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """Its loops count the operand and the result, which one pass serves. A decay takes four."""
        return work.traffic + SCAN * work.loops * (2.0 if self.discards else 0.5)

    def _call(self, printer: StepPrinter, first: Sequence[Code], rest: str) -> Code:
        side, count = "before" if self.span.is_forward else "from", printer.extent(self.stays)
        if self.gating:
            gates = [printer.leading(-2, self.gate_letter, rest), *map(printer.language.length, self.gating)]
            bases = [printer.leading(0, "", "." + rest)] if self.decay else []
            kind = f"'{self.monoid.name}{' compared' if printer.language.keeps_ties and self.monoid.selects else ''}'"
            return printer.spell(f"gated_{side}", *first, count, *gates, kind, printer.language.one, *bases)
        if self.decay in ("power", "rate"):
            base = printer.leading(0, "", rest) if self.operands[0] else printer.operands[0]
            return printer.spell(f"decay_sums_{side}", *first, count, base, *[1] if self.decay == "rate" else [])
        if self.decay == "exponential":
            return printer.spell(f"exponentials_{side}", *first, count, *self._exponents(printer, rest))
        return printer.spell(f"sums_{side}", *first, self.span.step, count)

    @property
    def discards(self) -> bool:
        return bool(self.decay or self.gating)

    @property
    def method(self) -> Method:
        if self.gating:
            return Method(f"a {self.monoid.name} of terms that pass through gates is a scan, which never undoes a gate")
        if self.decay:
            return Method("a sum that decays is a scan, which takes no negative power")
        return Method("a sum over earlier or later positions is a running sum")


@dataclass(frozen=True)
class Window(_OnePass):
    """The sum over a span with two ends. With step 1, operands a and b may come first, as for a `Scan`."""

    stored_as = "window"
    operand_entries = "(nn)?n"
    method = Method("a sum over a window is put together from blocks, with no subtraction")

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "have two ends", len(self.span.ends) == 2
        own = [within(letters, self.stays + self.along) for letters in self.operands[:-1]]
        yield "have step 1, to decay", not own or self.span.step == 1
        yield "have its decay on the right axes", own in ([], [self.stays, self.along])

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        *exponents, value = entry.operands()
        return [entry.exp_of_sum(exponents), value] if exponents else [value]

    @property
    def is_polynomial(self) -> bool:
        return not self.discards

    def is_rational(self, step: Tree) -> bool:
        return self.is_polynomial

    @property
    def discards(self) -> bool:
        return len(self.operands) > 1

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + SCAN * work.loops * len(self.operands)

    def _call(self, printer: StepPrinter, first: Sequence[Code], rest: str) -> Code:
        count = printer.extent(self.stays)
        if self.is_polynomial:
            return printer.spell("window_sums", *first, self.span.step, count)
        return printer.spell("window_exponentials", *first, count, *self._exponents(printer, rest))


@dataclass(frozen=True)
class ChunkedScan(OverSpan):
    """The sum over a running span of j, and over d, of q[i,d] k[j,d] v[j,e], by matrix products on chunks of positions.

    The operands are q, k and v, after those of a `Scan` with a decay by `power` or `exponential`, or with gates. The
    other summed letters are d, which q and k both have, and the gates may. The letters that only v has, if any, are e.
    The rest are batch letters.
    """

    gating: Gating | None = None

    stored_as = "chunked_scan"
    discards = True
    method = Method("a running sum of products is taken by matrix products on chunks of positions")

    @property
    def along(self) -> str:
        return without(self.summed, self.operands[-3] + self.gate_letter)

    @property
    def operand_entries(self) -> str:
        return "n?nnnn" if self.gating else "n{3,5}"

    @property
    def gate_letter(self) -> str:
        return without(self.summed, "".join((*self.operands[:-4], *self.operands[-3:]))) if self.gating else ""

    @property
    def _decay_operands(self) -> tuple[str, ...]:
        return self.operands[: -4 if self.gating else -3]

    @property
    def has_exponents(self) -> bool:
        return len(self._decay_operands) == 2

    def is_rational(self, step: Tree) -> bool:
        return not self.has_exponents

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number" if self.gating else super().role_of(step, operand, own)

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield self.makes_no_axis()
        yield "have a running span", self.span.is_running and step.dims[self.stays] == step.dims[self.along]
        own = [within(letters, self.stays + self.summed) for letters in self._decay_operands]
        yield "have its decay on the right axes", own in ([], [""], [self.stays, self.along])
        if self.gating:
            yield from self._require_gates(self.gating, self.operands[-4], 0)
            inner = within(self.summed, self.operands[-3])
            yield "have gates for all the columns of k or for none", within(inner, self.operands[-4]) in ("", inner)

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        decay = list(map(entry.operand, range(len(self._decay_operands))))
        if self.has_exponents:
            weights = [entry.exp_of_sum(decay)]
        else:
            weights = [entry.function("power", [g, entry.position(self.span.distance(i, j))]) for g in decay]
        weights += [self._fold_gates(entry, self.gating, -4)] if self.gating else []
        return [*weights, *map(entry.operand, (-3, -2, -1))]

    @property
    def bound_letters(self) -> str:
        return self.along + without(self.summed, self.along + self.gate_letter)

    def loops(self, step: Tree) -> list[Shape]:
        return [tuple(step.dims[letter] for letter in without(self.letters, self.along + self.gate_letter))]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        batch = without("".join(self.operands[:-3]), self.stays + self.along + self.gate_letter)
        masks = work.entries(tuple(step.dims[letter] for letter in batch + self.stays))
        return work.traffic + 2 * MULTIPLY_ADD * (work.loops + CHUNK * work.read) + CHUNK * masks

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return dict.fromkeys(self.loops(step), CHUNK // 4)

    def code(self, printer: StepPrinter) -> Code:
        *of_decay, of_q, of_k, of_v = self.operands
        inner = without(self.summed, self.along + self.gate_letter)
        outer = without(of_v, "".join(of_decay) + of_q + of_k + self.along)
        batch = without(self.result, self.stays + outer)
        q, k, v = (
            self._stack(printer, operand, batch, position, features)
            for operand, position, features in (
                (-3, self.stays, inner),
                (-2, self.along, inner),
                (-1, self.along, outer),
            )
        )
        routine, weights = self._routine(printer, batch, inner)
        value = printer.spell(routine, q, k, v, 1 if self.span.is_forward else -1, int(self.span.is_strict), *weights)
        letters = printer.language.stack_subscripts(batch, self.stays + (outer or "."))
        if len(outer) > 1:
            value = printer.spell("reshaped", value, printer.shape(letters))
        return printer.without_units(value, letters, self.result)

    def _routine(self, printer: StepPrinter, batch: str, inner: str) -> tuple[str, list[Code]]:
        """With its arguments for the decay and the gates."""
        if self.has_exponents:
            return "exponential_products", [
                self._stack(printer, *each, "") for each in ((0, batch, self.stays), (1, batch, self.along))
            ]
        if not self.gating:
            return "chunked_products", [
                printer.align_axes(printer.operands[0], own, batch) for own in self._decay_operands
            ]
        columns, language = inner if within(inner, self.operands[-4]) else "", printer.language
        paged = language.stack_subscripts(batch, "..")
        bases = [printer.align_axes(printer.operands[0], own, paged, in_full=True) for own in self._decay_operands]
        gates = self._stack(printer, -4, batch, self.gate_letter, columns)
        return "gated_products", [gates, *map(language.length, self.gating), language.one, *bases]

    def _stack(self, printer: StepPrinter, operand: int, batch: str, position: str, features: str) -> Code:
        """An operand as matrices with a row for each position, and one column for each combination of the features."""
        value, letters, paged = printer.operands[operand], self.operands[operand], printer.language.stack_subscripts
        if position not in letters:
            value, letters = printer.spread(value, letters, position + letters), position + letters
        value = printer.align_axes(value, letters, paged(batch, position + (features or ".")), in_full=True)
        if len(features) < 2:
            return value
        merged = printer.extent(features[0])
        for letter in features[1:]:
            merged = product(merged, "*", printer.extent(letter))
        extents = {letter: printer.extent(letter) if letter in letters else Code("1") for letter in batch + position}
        shape = [extents.get(letter, merged) for letter in paged(batch, position + ".")]
        return printer.spell("reshaped", value, printer.language.shape(shape))


def has_gates(step: Tree) -> bool:
    return isinstance(step.operation, Scan | ChunkedScan) and step.operation.gating is not None


@dataclass(frozen=True)
class SpanCount(Operation):
    """For each i, how many positions of an axis of this length lie in the span. It has no operands."""

    span: Span
    length: Length

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "integer"

    def define(self, entry: Definition[V]) -> V:
        low, high = self.span.at(entry.place[0])
        start, stop = entry.position(Affine()), entry.position(Affine(offset=self.length))
        start = entry.function("maximum", [start, entry.position(low)]) if low else start
        stop = entry.function("minimum", [stop, entry.position(high)]) if high else stop
        return entry.function("maximum", [entry.position(Affine()), entry.position(Affine({stop: 1, start: -1}))])

    def code(self, printer: StepPrinter) -> Code:
        language, ends = printer.language, self.span.ends
        routine = "window_counts" if len(ends) == 2 else "counts_before" if self.span.is_forward else "counts_from"
        length, count = language.extent(self.length.dim), printer.extent(self.result)
        return printer.spell(routine, length, *map(language.length, ends), self.span.step, count)
