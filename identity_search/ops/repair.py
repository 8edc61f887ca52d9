"""The steps that test a value for lost digits and compute its doubtful entries again.

`plan.filters` brings them in, just before a program is printed. None of them changes an exact value.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from identity_search.ir.definition import Definition
from identity_search.ir.operation import Entries, Memory, Operation, Rearrangement, Role, V, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import CALL, READ, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code, call

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

Work: TypeAlias = tuple[tuple[Fraction, Shape], ...]
"""A number of entries to compute, as a weighted sum of the products of some sizes."""

Measure: TypeAlias = Literal[
    "peak", "peak_without_nan", "norm_of", "magnitudes", "nan_if_negative", "underflow_floor", "largest_reciprocal"
]

Trait: TypeAlias = Literal["local", "selects", "integral", "rational", "inner", "folds", "winners", "kink", "compared"]
"""Of a fast form: a nan reaches just the entries that it does as typed; but not one among the keys, whose terms the
typed test leaves out; integers stay so; fractions stay so; what it loses is left as nan, for a later step to repair;
it is that of a fold; its value goes on to be compared.
Of a jump: it is between the entries that tie for a maximum; it is one of the gradient alone."""


@dataclass(frozen=True)
class Expanded(Rearrangement):
    """Its operand, which is the fast form of a part. It keeps rules from merging that with its users."""

    site: int
    """The number of the part, in the list that the chooser keeps."""

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def loops(self, step: Tree) -> list[Shape]:
        return []

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """Of the test that will take its place."""
        return CALL + READ * work.read

    def code(self, printer: StepPrinter) -> Code:
        return printer.operands[0]


@dataclass(frozen=True)
class OnFloats(Operation):
    """A step that serves only the filter, and so has no part in what a program means."""

    def define(self, entry: Definition[V]) -> V:
        raise TypeError("a program is defined before it gets its filters")

    def degree(self, degrees: Sequence[int]) -> int:
        return max(degrees, default=0)


@dataclass(frozen=True)
class Gauge(OnFloats):
    """How large floats are. Each function is the routine of its name, and gives 0 for other numbers.

    `peak` is the largest magnitude, and `peak_without_nan` skips each nan, as `norm_of` does.
    `magnitudes` has that of each entry, and `largest_reciprocal` is 1 over the least.
    `nan_if_negative` is 0 unless an entry is below 0.
    `underflow_floor` is the magnitude whose rounding error is that of an underflow, multiplied by the operand.
    """

    function: Measure

    field = "real"

    @property
    def is_glance(self) -> bool:
        return bool(self.summed)

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(self.function, *printer.operands, printer.language.one)

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"peak_{operands[0]}" if self.function.startswith("peak") else None


@dataclass(frozen=True)
class TieGauge(OnFloats):
    """nan if keys that come from splitting a compared sum tie but for their rounding, and otherwise 0.

    The operands are the size of their terms, and then for each side its keys and the rows that those are sums of.
    """

    field = "real"
    is_discontinuous = True

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def code(self, printer: StepPrinter) -> Code:
        sides = []
        for at in range(1, len(self.operands), 2):
            keys, rows = self.operands[at : at + 2]
            sides += [
                printer.operands[at],
                printer.align_axes(printer.operands[at + 1], rows, keys + without(rows, keys)),
            ]
        return printer.spell("nan_if_near_ties", printer.language.one, printer.operands[0], *sides)


@dataclass(frozen=True)
class Untied(OnFloats):
    """The first operand, which is an extreme of the other two. Under a gradient it is nan where they tie."""

    is_entrywise = True

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("nan_at_ties", *printer.broadcast_operands())


@dataclass(frozen=True)
class Widened(Rearrangement):
    """Integers as numbers of the working type. Floats stay as they are."""

    is_entrywise = True

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def code(self, printer: StepPrinter) -> Code:
        value = printer.spell("key_as_number", printer.operands[0], printer.language.one)
        return printer.align_axes(value, self.operands[0], self.result)

    def memory(self, step: Tree) -> Memory:
        return "view"


@dataclass(frozen=True)
class Parameter(OnFloats):
    """An array that a `Routine` is given. It has no operands."""

    name: str
    holds: Entries

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return self.holds

    def code(self, printer: StepPrinter) -> Code:
        raise TypeError("a routine names its own parameters")

    def memory(self, step: Tree) -> Memory:
        return "shared"


class Routine(NamedTuple):
    """A program that runs only when a step calls it. It is printed as a function of its own."""

    name: str
    results: tuple[Tree, ...]
    captured: tuple[Tree, ...] = ()
    """The `Parameter`s that stand for operands of the step."""
    places: tuple[Tree, ...] = ()
    """The `Parameter`s that the step passes at each call: vectors of positions, all of one length."""
    widened: tuple[Tree, ...] | None = None
    """If the step passes the number 1 in another type: those of `captured` that take that type, as the inputs do."""


@dataclass(frozen=True)
class Tiled(OnFloats):
    """The rows of a routine, a few at a time. Those lie along the first axis, and the operands are captured."""

    routine: Routine = field(repr=False)
    width: Work
    """The entries that one row needs in memory."""

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number"

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return self.routine.results[0].entries

    def code(self, printer: StepPrinter) -> Code:
        routine = printer.subroutine(self.routine, printer.operands)
        return printer.spell("in_tiles", routine, printer.extent(self.result[0]), work_code(printer, self.width), "one")


class SafeRoute(NamedTuple):
    """The formula as typed, at some entries."""

    routine: Routine
    fixed_work: Work
    entry_work: Work


@dataclass(frozen=True)
class Filter(Rearrangement):
    """The first operand, with its doubtful entries computed again."""

    typed: SafeRoute | None = field(repr=False)
    fast_work: Work
    traits: tuple[Trait, ...]

    discards, only_moves = True, False

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[0]

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return own if operand == 0 else "key"

    def memory(self, step: Tree) -> Memory:
        value = step.children[0]
        return "new" if value.operation and value.operation.memory(value) == "new" else "view"

    def route(self, printer: StepPrinter, typed: SafeRoute | None) -> Code:
        language = printer.language
        routine = printer.subroutine(typed.routine, []) if typed else printer.spell("nothing")
        works = [self.fast_work, *((typed.fixed_work, typed.entry_work) if typed else ((), ()))]
        inputs = [name for name, each in language.declared.items() if not each.sparse]
        return call(
            "safe_route", routine, *(work_code(printer, each) for each in works), f"'{' '.join(self.traits)}'", *inputs
        )


@dataclass(frozen=True)
class Repaired(Filter):
    """The operands are a value, the magnitude that its rounding error is relative to, and a condition number.

    Those two are rough and quick. Where they leave doubt, `again` gives all three, in wider numbers and entry by entry.
    Any further operands are what it captures. `terms` gives the size of the terms as typed, from a sample.
    """

    again: Routine = field(repr=False)
    terms: Routine | None = field(repr=False)

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("repair_digits", *self.arguments(printer))

    def arguments(self, printer: StepPrinter) -> list[Code]:
        value, magnitude, condition = printer.operands[:3]
        magnitude = printer.align_axes(magnitude, self.operands[1], self.result)
        again = printer.subroutine(self.again, printer.operands[3 : 3 + len(self.again.captured)])
        terms = printer.subroutine(self.terms, []) if self.terms else printer.spell("nothing")
        route = printer.name_value("route", self.route(printer, self.typed))
        return [value, magnitude, condition, printer.language.one, again, terms, route]


@dataclass(frozen=True)
class Decided(Filter):
    """The operands are a value that jumps where two numbers meet, and those two, of which one has rounding errors."""

    def code(self, printer: StepPrinter) -> Code:
        value, *sides = printer.broadcast_operands()
        route = printer.name_value("route", self.route(printer, self.typed))
        return printer.spell("repair_jumps", value, *sides, printer.language.one, route)


def work_code(printer: StepPrinter, work: Work) -> str:
    def term(share: Fraction, shape: Shape) -> str:
        factors = [printer.language.extent(dim).text for dim in shape]
        factors = [each if each.isidentifier() or each.startswith("max") else f"({each})" for each in factors]
        if share.numerator > 1 or not factors:
            factors.insert(0, str(share.numerator))
        return " * ".join(factors) + (f" / {share.denominator}" if share.denominator > 1 else "")

    return " + ".join(term(*each) for each in work) or "0"
