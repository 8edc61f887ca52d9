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
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Entries, Memory, Method, Operation, Requirements, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, SCAN, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code, product
from identity_search.ops.contraction import Rule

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
        return self.summed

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


@dataclass(frozen=True)
class _OnePass(OverSpan):
    """Its routine has the summed axis first."""

    sums_locally = True

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, tuple(step.dims[letter] for letter in self.letters if letter != self.stays)]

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
    """

    decay: Literal["power", "rate", "exponential"] | None = None

    stored_as = "scan"

    @property
    def operand_entries(self) -> str:
        return "n" * (1 + _DECAY_OPERANDS[self.decay])

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "have one end", len(self.span.ends) == 1
        yield "have step 1, to decay", not self.decay or self.span.step == 1
        own = [within(letters, self.stays + self.along) for letters in self.operands[:-1]]
        yield "have its decay on the right axes", own in ([], [""], [self.stays, self.along])

    def as_rule(self, step: Tree) -> Rule | None:
        if self.decay or not self.span.is_running or step.dims[self.stays] != step.dims[self.along]:
            return None
        low, high = (self.along, self.stays) if self.span.is_forward else (self.stays, self.along)
        return Rule(self.operands, self.result, (low, "<" if self.span.is_strict else "<=", high))

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        *decay, value = entry.operands()
        if self.decay == "power":
            return [entry.function("power", [*decay, entry.position(self.span.distance(i, j))]), value]
        if self.decay == "rate":
            exponent = entry.function("multiply", [*decay, entry.position(self.span.distance(i, j))])
            return [entry.function("exp", [exponent]), value]
        return [entry.exp_of_sum(decay), value] if self.decay else [value]

    @property
    def is_polynomial(self) -> bool:
        return self.decay in (None, "power")

    def is_rational(self, step: Tree) -> bool:
        return self.is_polynomial

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """Its loops count the operand and the result, which one pass serves. A decay takes four."""
        return work.traffic + SCAN * work.loops * (2.0 if self.decay else 0.5)

    def _call(self, printer: StepPrinter, first: Sequence[Code], rest: str) -> Code:
        side, count = "before" if self.span.is_forward else "from", printer.extent(self.stays)
        if self.decay in ("power", "rate"):
            base = printer.leading(0, "", rest) if self.operands[0] else printer.operands[0]
            return printer.spell(f"decay_sums_{side}", *first, count, base, *[1] if self.decay == "rate" else [])
        if self.decay == "exponential":
            return printer.spell(f"exponentials_{side}", *first, count, *self._exponents(printer, rest))
        return printer.spell(f"sums_{side}", *first, self.span.step, count)

    @property
    def discards(self) -> bool:
        return self.decay is not None

    @property
    def method(self) -> Method:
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

    The operands are q, k and v, after the g of a `Scan`'s decay by `power`, if it has one. The summed letters but j are
    d, which q and k both have. The letters that only v has, if any, are e. The rest are batch letters.
    """

    stored_as = "chunked_scan"
    operand_entries = "n?nnn"
    discards = True
    method = Method("a running sum of products is taken by matrix products on chunks of positions")

    @property
    def along(self) -> str:
        return without(self.summed, self.operands[-3])

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield self.makes_no_axis()
        yield "have a running span", self.span.is_running and step.dims[self.stays] == step.dims[self.along]

    def _factors(self, entry: Definition[V], i: Affine, j: Affine) -> list[V]:
        *decay, q, k, v = entry.operands()
        return [*(entry.function("power", [g, entry.position(self.span.distance(i, j))]) for g in decay), q, k, v]

    @property
    def bound_letters(self) -> str:
        return self.along + without(self.summed, self.along)

    def loops(self, step: Tree) -> list[Shape]:
        return [tuple(step.dims[letter] for letter in self.letters if letter != self.along)]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        masks = work.entries(tuple(step.dims[letter] for letter in "".join(self.operands[:-3]) + self.stays))
        return work.traffic + 2 * MULTIPLY_ADD * (work.loops + CHUNK * work.read) + CHUNK * masks

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return dict.fromkeys(self.loops(step), CHUNK // 4)

    def code(self, printer: StepPrinter) -> Code:
        *of_decay, of_q, of_k, of_v = self.operands
        inner = without(self.summed, self.along)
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
        decay = [printer.align_axes(printer.operands[0], letters, batch) for letters in of_decay]
        direction = 1 if self.span.is_forward else -1
        value = printer.spell("chunked_products", q, k, v, direction, int(self.span.is_strict), *decay)
        letters = printer.language.stack_subscripts(batch, self.stays + (outer or "."))
        if len(outer) > 1:
            value = printer.spell("reshaped", value, printer.shape(letters))
        return printer.without_units(value, letters, self.result)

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
