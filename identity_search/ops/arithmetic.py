"""Weighted sums and integer powers. With contractions, they make up every polynomial program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from identity_search.ir.definition import Definition, V
from identity_search.ir.operation import Memory, Operation, Requirements
from identity_search.ir.signature import MAX_DEGREE
from identity_search.ir.timing import READ, WRITE, Workload
from identity_search.ir.tree import ONE, Tree, apply
from identity_search.ir.weight import Weight
from identity_search.notation import maths
from identity_search.notation.code import UNIT, Code, product, signed_sum
from identity_search.notation.maths import Math
from identity_search.notation.weights import weighted_sum
from identity_search.ops.reduction import Centre, Reduce

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation

LONGEST_SUM = 90
"""Characters. With its indent and its variable, a line of code then stays within 120."""


@dataclass(frozen=True)
class Combine(Operation):
    """A weighted sum of numbers, added in order. With one operand it only scales, transposes or repeats.

    A constant is a weight on the operand `ONE`, and zero has no operands.
    """

    weights: tuple[Weight, ...]

    stored_as = "weighted_sum"
    is_entrywise = is_polynomial = True

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield "have a weight for each operand", len(self.weights) == len(self.operands)

    def degree(self, degrees: Sequence[int]) -> int:
        return max(degrees, default=0)

    def define(self, entry: Definition[V]) -> V:
        return entry.weighted_sum(list(zip(self.weights, entry.operands(), strict=True)))

    def constant_value(self, step: Tree, operands: Sequence[Fraction]) -> Fraction | int | None:
        terms = [(weight.as_fraction(), value) for weight, value in zip(self.weights, operands, strict=True) if value]
        products = [weight * value for weight, value in terms if weight is not None]
        return sum(products) if len(products) == len(terms) else None

    @property
    def only_moves(self) -> bool:
        return len(self.weights) == 1 and self.weights[0].as_fraction() == 1

    def is_modular(self, step: Tree) -> bool:
        return True

    @property
    def divides(self) -> bool:
        return any(weight.as_polynomial() is None for weight in self.weights)

    @property
    def keeps_integers(self) -> bool:
        polynomials = (weight.as_polynomial() for weight in self.weights)
        return all(each is not None and all(c.denominator == 1 for c in each.values()) for each in polynomials)

    @property
    def constants(self) -> tuple[Weight, ...]:
        return self.weights

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        pairs = zip(self.weights, step.children, strict=True)
        scaled = [child for weight, child in pairs if weight.as_fraction() not in (1, -1)]
        if len(self.weights) == 1:
            return 0.0 if not scaled and work.read == work.written else work.traffic
        passes = sum(work.entries(child.shape) for child in scaled) + (len(self.weights) - 2) * work.written
        return work.traffic + (READ + WRITE) * max(passes, 0)

    def code(self, printer: StepPrinter) -> Code:
        """A long sum is built up in one variable over several lines, in place where that is safe."""
        if quotient := self._divide_in_place(printer):
            return quotient
        first, *others = self._summands(printer)
        line, owned_from = [first], self._owned_from(printer)
        if others and owned_from == 1 and first[0] > 0 and first[1].text.isidentifier():
            printer.variable = first[1].text  # an operator reuses no array that has a name
        for at, (sign, summand) in enumerate(others, 1):
            is_long = sum(len(code.text) + 3 for _, code in line) + len(summand.text) > LONGEST_SUM
            # An operator reuses a temporary only if the other operand is a scalar or has the same shape.
            is_broadcast = 0 < len(self.operands[at]) < len(self.result)
            if is_long or (at >= owned_from and (is_broadcast or printer.variable)):
                line = [(1, printer.assign(signed_sum(line)))]
            if printer.variable and at >= owned_from:
                printer.update("+" if sign > 0 else "-", summand)
            else:
                line.append((sign, summand))
        return printer.repeat_along(signed_sum(line), "".join(self.operands), self.result)

    def _summands(self, printer: StepPrinter) -> list[tuple[int, Code]]:
        """Each with its sign."""
        language, children, summands = printer.language, printer.step.children, []
        has_type = any(child is not ONE for child in children)
        for weight, child, code in zip(self.weights, children, printer.broadcast_operands(), strict=True):
            if weight:
                spelled = language.weight(weight)
                bare = language.bare(spelled) if child is ONE and has_type else None
                summands.append((spelled.sign, bare or language.scale(code, spelled)))
            else:
                summands.append((1, product(Code("0"), "*", code)))
        return summands or [(1, product(Code("0"), "*", language.one))]

    def _divide_in_place(self, printer: StepPrinter) -> Code | None:
        """The variable of a spare operand, if the step only divides it."""
        if self.operands != (self.result,) or not (printer.may_update and printer.is_spare(0)):
            return None
        language, [operand] = printer.language, printer.operands
        weight = language.weight(self.weights[0])
        (_, top, bottom), *others = weight.ratios
        is_quotient = not others and (weight.sign, top) == (1, UNIT) and bottom != UNIT
        if not is_quotient or weight.bits > language.plain_bits or not operand.text.isidentifier():
            return None
        printer.variable = operand.text
        printer.update("/", product(language.one, "*", bottom), allocates=False)
        return operand

    def _owned_from(self, printer: StepPrinter) -> int:
        """After how many summands the partial sum is an array of its own, with the shape and the type of the total."""
        for count in range(1, len(self.operands) + 1) if printer.may_update else ():
            is_own = count > 1 or printer.is_spare(0) or self.weights[0].as_fraction() != 1
            has_shape = set("".join(self.operands[:count])) == set(self.result)
            if is_own and has_shape and printer.has_type_of(printer.step.children[:count]):
                return count
        return len(self.operands)

    def memory(self, step: Tree) -> Memory:
        return "view" if self.only_moves else "new"

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        """A scalar stands bare beside a vector, and in a shift such as `A − mean(A)`. Else it is a multiple of ones."""
        if not operands:
            return notation.spread(maths.number(0), "", self.result)
        is_bare = is_shift(step) or (len(self.result) == 1 and any(self.operands))
        terms = [
            value if is_bare and not letters else notation.spread(value, letters, self.result)
            for value, letters in zip(operands, self.operands, strict=True)
        ]
        return weighted_sum(zip(self.weights, terms, strict=True), notation.signature)


@dataclass(frozen=True)
class Raised(Operation):
    """Each entry to an integer power of 2 or more."""

    exponent: int

    stored_as = "power"
    operand_entries = "n"
    is_entrywise = is_polynomial = True

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield self.makes_no_axis()
        yield f"have an exponent from 2 to {MAX_DEGREE**2}", 2 <= self.exponent <= MAX_DEGREE**2

    def degree(self, degrees: Sequence[int]) -> int:
        return sum(degrees) * self.exponent

    def define(self, entry: Definition[V]) -> V:
        return entry.power(entry.operand(0), self.exponent)

    def constant_value(self, step: Tree, operands: Sequence[Fraction]) -> Fraction | int | None:
        return operands[0] if operands[0] in (0, 1) else None

    def is_modular(self, step: Tree) -> bool:
        return True

    def code(self, printer: StepPrinter) -> Code:
        is_by_squaring = self.result and self.exponent > 2 and not printer.language.keeps_ties
        routine = "power_by_squaring" if is_by_squaring else "plain_power"
        value = printer.spell(routine, printer.operands[0], self.exponent)
        return printer.align_axes(value, self.operands[0], self.result)

    def memory(self, step: Tree) -> Memory:
        return "new"

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return operands[0]

    def total_exponent(self, exponents: Sequence[int]) -> int | None:
        return exponents[0] * self.exponent

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        powers = maths.powers(notation.reduce_axes(operands[0], self.operands[0], self.result))
        return notation.entrywise(Counter({base: n * self.exponent for base, n in powers.items()}))


class Addend(NamedTuple):
    weight: Weight
    operand: Tree
    subscripts: str


def add_up(parts: Sequence[Addend], subscripts: str, like: Tree) -> Tree:
    """Their weighted sum, in the shape of `like`."""
    operation = Combine(tuple(part.subscripts for part in parts), subscripts, tuple(part.weight for part in parts))
    return apply(operation, *(part.operand for part in parts), shape=like.shape)


def is_constant(step: Tree) -> bool:
    return step is ONE or (isinstance(step.operation, Combine) and not step.shape and set(step.children) <= {ONE})


def is_ones(step: Tree) -> bool:
    """Whether it is an array that holds only 1."""
    return step.children == (ONE,) and step.operation is not None and step.operation.only_moves


def is_shift(step: Tree) -> bool:
    """Whether it is an array minus a centre, a maximum or a minimum."""
    operation = step.operation
    if not isinstance(operation, Combine) or operation.weights[1:] != (Weight.of(-1),):
        return False
    return isinstance(step.children[1].operation, Reduce | Centre) and step.children[0].shape == step.shape
