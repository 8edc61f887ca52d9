"""The steps of the filter on a form with inverses. `plan.pivots` brings them in, just before a program is printed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from identity_search.ir.operation import Role
from identity_search.ir.signature import Shape
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.repair import Filter, OnFloats, Routine, SafeRoute

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter


@dataclass(frozen=True)
class SoftAlgebra(LinearAlgebra):
    """An inverse or a solution that is nan for each singular matrix of a batch, where the library would raise."""

    cut_off: Shape = ()
    """If it stands in for a `pinv`, the shape of that matrix. It is nan too where that may drop a direction."""

    stored_as = ""
    discards = True

    def code(self, printer: StepPrinter) -> Code:
        if self.function == "solve" or not self.cut_off:
            return self.call(printer, "regular_inv" if self.function == "inv" else "solve_or_nan")
        size = " + ".join(printer.language.extent(dim).text for dim in self.cut_off)
        return self.call(printer, "full_rank_inv", size, printer.language.key_one)


@dataclass(frozen=True)
class Normal(OnFloats):
    """Its operand, with nan for each entry that is 0, or has underflowed or overflowed."""

    is_entrywise = True

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("nan_unless_normal", *printer.operands)


@dataclass(frozen=True)
class LargestNorm(OnFloats):
    """The largest Euclidean norm along some axes. It is 0 for numbers other than floats."""

    along: tuple[int, ...]

    field = "real"
    is_glance = True

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def code(self, printer: StepPrinter) -> Code:
        [letters] = self.operands
        first = "".join(letters[axis] for axis in self.along)
        array = printer.align_axes(printer.operands[0], letters, "".join(dict.fromkeys(first + letters)))
        return printer.spell("largest_norm", array, len(first), printer.language.one)


@dataclass(frozen=True)
class Jittered(OnFloats):
    """The first operand, moved at random by a few roundings in some trials. The second is the number of the trial."""

    salt: int
    is_given: bool
    """Whether the part as typed has this value too. Other trials move these, which shows the part's own condition."""

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("jitter_given" if self.is_given else "jitter", *printer.operands, self.salt)


@dataclass(frozen=True)
class JitteredInNorm(OnFloats):
    """Likewise a matrix, by roundings of its largest entry. An eigendecomposition may always drop smaller ones."""

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("jitter_in_norm", *printer.operands, printer.language.one)


@dataclass(frozen=True)
class PivotsRepaired(Filter):
    """The operands are a value, one magnitude for the errors of all its entries, and a condition number.

    `again` gives all three for a type and a trial. Any further operands are what it captures.
    """

    again: Routine = field(repr=False)
    whole: SafeRoute | None = field(repr=False)
    """All entries as typed, where many of them share one factorisation."""

    def code(self, printer: StepPrinter) -> Code:
        again = printer.subroutine(self.again, printer.operands[3:])
        routes = [printer.name_value("route", self.route(printer, each)) for each in (self.typed, self.whole) if each]
        routes = routes or [self.route(printer, None)]
        return printer.spell("repair_pivots", *printer.operands[:3], printer.language.one, again, *routes)
