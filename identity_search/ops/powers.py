"""A product of matrices to a power that depends on the sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from identity_search.ir.cost import Cost, Order, Scale, loops_over
from identity_search.ir.definition import Definition, V
from identity_search.ir.formula.powers import Exponent
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_SLOPE, Length
from identity_search.ir.operation import Method, Operation, Requirements, within, without
from identity_search.ir.signature import Shape, Signature
from identity_search.ir.timing import CALL, MULTIPLY_ADD, READ, Workload
from identity_search.ir.tree import Tree
from identity_search.notation import maths
from identity_search.notation.code import Code
from identity_search.notation.maths import Math
from identity_search.notation.weights import position
from identity_search.ops.arithmetic import is_ones

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation

FORMS = ("times", "whole", "diagonal", "trace")


@dataclass(frozen=True)
class MatrixPower(Operation):
    """A power of a product: `times` a start (ij,jk,k->i), `whole` (ij,jk->ik), its `diagonal` (->i) or `trace` (->).

    The exponent is `Exponent(first, divisor, is_exact)`. With a `slope`, the result has a letter t of its own, and the
    exponent is first + slope·t. Batch letters come first, and the result may have its letters in any order.
    """

    form: str
    first: Length
    slope: int = 0
    divisor: int = 1
    is_exact: bool = False
    thinnest: int = 0
    """The factor with the fewest rows at the typical sizes. It serves the cost only: the code looks for itself."""

    stored_as = "matrix_power"
    bound_letters = ""
    operand_entries = "n+"
    takes_matrices = True
    method = Method("a power of a matrix is applied factor by factor, or squared on its thinnest side")

    @property
    def factors(self) -> tuple[str, ...]:
        return self.operands[:-1] if self.form == "times" else self.operands

    @property
    def _own(self) -> str:
        """The result's letters for the rows and the columns of the power."""
        row, column = self.factors[0][-2], self.factors[-1][-1]
        return {"whole": row + column, "trace": ""}.get(self.form, row)

    @property
    def _batches(self) -> list[str]:
        return [letters[: -2 if at < len(self.factors) else -1] for at, letters in enumerate(self.operands)]

    @property
    def _time(self) -> str:
        return without(self.result, "".join(self.operands))

    @property
    def _columns(self) -> str:
        """The letters that only the start has."""
        return without(self.operands[-1], "".join(self.factors))

    def requirements(self, step: Tree) -> Requirements:
        yield f"be one of {', '.join(FORMS)}", self.form in FORMS
        yield "have matrices", min(map(len, self.factors), default=0) >= 2 and bool(self.operands[-1])
        sides, batch = self.factors[0][-2] + "".join(each[-1] for each in self.factors), "".join(self._batches)
        is_chain = all(left[-1] == right[-2] for left, right in pairwise(self.factors))
        is_apart = len(set(sides) - set(batch)) == len(sides) and all(len({*x}) == len(x) for x in self.operands)
        yield "have the subscripts of a product", is_chain and is_apart and self.operands[-1][-1] == sides[-1]
        yield "have a square product", step.dims[sides[0]] == step.dims[sides[-1]]
        yield "keep its batches", sorted(self.result) == sorted({*batch, *self._own, *self._time})
        yield "have an axis for its slope", len(self._time) == bool(self.slope) and abs(self.slope) < MAX_SLOPE
        yield "divide a single exponent only", self.divisor == 1 or (self.divisor > 1 and not self.slope)
        yield "have a bounded exponent", all(abs(slope) < MAX_SLOPE for slope in self.most(step).slopes)
        yield "name one of its factors", 0 <= self.thinnest < len(self.factors)

    def _exponent(self, time: Affine) -> Exponent:
        return Exponent(time * self.slope + self.first, self.divisor, self.is_exact)

    def most(self, step: Tree) -> Length:
        rise = (Length.of(step.dims[self._time]) - 1) * self.slope if self.slope > 0 else Length()
        return self.first + rise + self.divisor - 1

    def define(self, entry: Definition[V]) -> V:
        batches = [[entry.at[each] for each in letters] for letters in self._batches]
        exponent = self._exponent(entry.at.get(self._time, Affine()))
        return entry.matrix_power(
            self.form, exponent, self.most(entry.step), batches, [entry.at[each] for each in self._own]
        )

    def _shape_of(self, step: Tree, letters: str) -> Shape:
        return tuple(step.dims[letter] for letter in dict.fromkeys(letters))

    def _by_steps(self, step: Tree) -> list[Shape]:
        """A nest for each factor, without the loop over the steps."""
        batch = "".join(self._batches)
        return [self._shape_of(step, batch + letters) for letters in self.factors]

    def _by_squaring(self, step: Tree) -> tuple[list[Shape], Shape]:
        """The nests that are taken once, and that of a product of two powers."""
        side = step.dims[self.factors[0 if self.slope else self.thinnest][-2]]
        batch = "".join(self._batches[: len(self.factors)])
        once = [(*self._shape_of(step, batch + letters), side) for letters in self.factors]
        if self.form == "times":
            once += self._by_steps(step)
        elif self.form == "whole":
            once.append((*step.shape, side) if not self.slope else step.shape)
        return once, (*self._shape_of(step, batch), side, side, side)

    def loops(self, step: Tree) -> list[Shape]:
        (once, square), most = self._by_squaring(step), self.most(step).dim
        if self.form == "times":
            return [(*shape, most) for shape in self._by_steps(step)]
        return [*once, (*square, most) if self.slope else square]

    def orders(self, step: Tree) -> list[Order]:
        """Where the code has a choice it takes the quicker way, so either cost is a bound."""
        (once, square), plain = self._by_squaring(step), super().orders(step)
        squaring = [*map(loops_over, once), (*loops_over(square), Scale("logarithm", (self.most(step).dim,)))]
        is_squared = not self.slope and (self.form != "times" or Cost.of(squaring).is_within(Cost.of(plain)))
        return squaring if is_squared else plain

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        (once, square), most = self._by_squaring(step), self.most(step).dim
        count = work.entries((most,)) / self.divisor
        products = count if self.slope else 1.5 * work.rounds(most)  # every other binary digit takes a second one
        times = [MULTIPLY_ADD * sum(map(work.entries, once)) + products * (CALL + MULTIPLY_ADD * work.entries(square))]
        if self.form == "times":
            each = (
                CALL * len(self.factors)
                + READ * work.read
                + MULTIPLY_ADD * sum(map(work.entries, self._by_steps(step)))
            )
            times = [count * each] if self.slope else [count * each, *times]
        return work.traffic + min(times)

    @property
    def discards(self) -> bool:
        """Steps that overflow are taken again from a scaled start."""
        return self.form == "times"

    def counts(self, printer: StepPrinter) -> list[Code | int]:
        """The first exponent, the slope and the number of exponents."""
        first = printer.language.length(self.first)
        if self.divisor > 1:
            first = printer.spell("exact_quotient" if self.is_exact else "floordiv", first, self.divisor)
        return [first, self.slope, printer.extent(self._time) if self.slope else 1]

    def code(self, printer: StepPrinter) -> Code:
        """One letter of the start makes its columns. A dot in the subscripts is an axis of length 1."""
        column, paged = self._columns[-1:] or ".", printer.language.stack_subscripts
        batch = without("".join(self._batches), column)
        cores = [*(letters[-2:] for letters in self.factors), self.operands[-1][-1] + column]
        arrays = [
            printer.align_axes(code, letters, paged(batch, core), in_full=True)
            for code, letters, core in zip(printer.operands, self.operands, cores, strict=False)
        ]
        letters = paged(self._time + batch, (self._own + column + ".")[:2])
        return printer.without_units(self.call(printer, arrays), letters, self.result)

    def call(self, printer: StepPrinter, arrays: Sequence[Code]) -> Code:
        first, *series = self.counts(printer)
        if self.slope:
            return printer.spell("list_powers", first, *series, f"'{self.form}'", *arrays)
        return printer.spell("take_power", first, f"'{self.form}'", *arrays)

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        if self.slope or any(self._batches[: len(self.factors)]):
            return None
        if self._columns:
            operands = [*operands[:-1], notation.reduce_axes(operands[-1], self.operands[-1], self.operands[-1][::-1])]
        value = power_math(step, self.form, self._exponent(Affine()), operands, notation.signature)
        return value if self.result == within(self._own + self._columns, self.result) else maths.transpose(value)


def avoids_matrix(step: Tree) -> bool:
    """Whether it is a power that need not form what was typed: the power itself, or the product under it."""
    return isinstance(step.operation, MatrixPower) and len(step.children) > 1


def power_math(step: Tree, form: str, exponent: Exponent, operands: Sequence[Math], signature: Signature) -> Math:
    """The variables of the exponent are `Math`."""
    count = position(exponent.top, signature)
    if exponent.divisor > 1:
        count = Math("ratio", (count, maths.number(exponent.divisor)))
        count = count if exponent.is_exact else maths.fence("⌊⌋", count)
    factors = tuple(operands[:-1] if form == "times" else operands)
    power = Math("power", (Math("matmul", factors, rank=2) if factors[1:] else factors[0], count), rank=2)
    if form == "times":
        is_vector_of_ones = is_ones(step.children[-1]) and operands[-1].rank == 1
        return maths.matmul(power, maths.ONES if is_vector_of_ones else operands[-1], operands[-1].rank)
    return {"diagonal": maths.call("diag", power, rank=1), "trace": maths.call("tr", power)}.get(form, power)
