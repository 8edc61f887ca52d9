"""Arithmetic whose rounding is part of the answer: an operation as it was typed, and the key at which a test turns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

from identity_search.ir.definition import Definition, V
from identity_search.ir.elementary import OPERATORS
from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Operation, Requirements
from identity_search.ir.signature import MAX_DEGREE
from identity_search.ir.timing import CALL, Workload
from identity_search.ir.tree import ONE, Tree
from identity_search.ir.weight import Weight
from identity_search.notation.code import Code, product, signed_sum
from identity_search.ops.arithmetic import is_constant

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_ROUTINES = {"mod": "floor_remainder", "floordiv": "floor_quotient"}
_LONGEST_LITERAL = 60
"""Bits of an integer that every library takes beside a float."""
_NUDGE_NANOSECONDS, _NUDGE_CALLS = 30.0, 25
"""A threshold tries four neighbours, in about this many calls."""


@dataclass(frozen=True)
class _OfTwoNumbers(Operation):
    operand_entries = "nn"
    is_entrywise = True

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield self.makes_no_axis()

    def _arguments(self, printer: StepPrinter) -> list[Code]:
        """Beside an array, a literal is a bare number, which takes that array's precision as it does in Python."""
        children, arguments = printer.step.children, printer.broadcast_operands()
        for at, child in enumerate(children):
            if is_literal(child):
                arguments[at] = literal_code(printer, child, is_float=not self.keeps_integers)
            if all(map(is_literal, children)):
                arguments[at] = printer.spell("scalar_multiply", printer.language.one, arguments[at])
        return arguments


@dataclass(frozen=True)
class Rounded(_OfTwoNumbers):
    """One of Python's operators, which no rule regroups. A power is of a literal, to a constant exponent."""

    function: Literal["add", "subtract", "multiply", "divide", "power", "mod", "floordiv"]

    stored_as = "rounded"

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        if self.function == "power":
            yield f"raise a literal to at most {MAX_DEGREE}", is_literal(step) and exponent_of(step.children[1]) > 0

    def degree(self, degrees: Sequence[int]) -> int:
        return sum(degrees) if self.function == "multiply" else max(degrees)

    def define(self, entry: Definition[V]) -> V:
        left, right = entry.operands()
        if self.function == "power":
            return entry.power(left, exponent_of(entry.step.children[1]))
        if self.function in ("multiply", "divide"):
            return entry.function(self.function, [left, right])
        if self.function in ("mod", "floordiv"):
            quotient = entry.function("floor", [entry.function("divide", [left, right])])
            if self.function == "floordiv":
                return quotient
            right = entry.function("multiply", [right, quotient])
        return entry.weighted_sum([(Weight.of(1), left), (Weight.of(1 if self.function == "add" else -1), right)])

    def constant_value(self, step: Tree, operands: Sequence[Fraction]) -> Fraction | int | None:
        is_unknown = self.function == "power" or (self.divides and not operands[1])
        return None if is_unknown else Fraction(OPERATORS[self.function](*operands))

    @property
    def divides(self) -> bool:
        return self.function in ("divide", "mod", "floordiv")

    @property
    def is_discontinuous(self) -> bool:
        return self.function in ("mod", "floordiv")

    def code(self, printer: StepPrinter) -> Code:
        if is_literal(printer.step):
            return printer.spell("scalar_multiply", printer.language.one, literal_code(printer, printer.step))
        return self.applied_to(printer, printer.step, *self._arguments(printer))

    def applied_to(self, printer: StepPrinter, step: Tree, left: Code, right: Code) -> Code:
        if self.function in ("add", "subtract"):
            return signed_sum([(1, left), (1 if self.function == "add" else -1, right)])
        if self.function == "power":
            return printer.spell("plain_power", left, exponent_of(step.children[1]))
        if self.function == "divide" and is_literal(step.children[1]):
            return product(left, "/", right)
        return printer.spell(_ROUTINES.get(self.function, self.function), left, right)


@dataclass(frozen=True)
class Threshold(_OfTwoNumbers):
    """For the operands c and p, the θ with which `function(u, p) sign c` holds exactly where `u sign θ` does.

    On exact numbers that is c + p, c / p or c·p, and for a square p itself. On floats it is moved from there by a few
    units in the last place. For `multiply` and `divide`, p is not negative, and c / 0 is 0.
    `root` undoes u·|u|, and ignores p. It is sign(c)·√|c|, which the code keeps exact for comparisons.
    """

    function: Literal["subtract", "multiply", "divide", "square", "root"]
    sign: Sign

    stored_as = "threshold"
    is_discontinuous = discards = True

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "turn an order", self.sign != "=="

    def degree(self, degrees: Sequence[int]) -> int:
        return sum(degrees) if self.function == "divide" else max(degrees)

    def define(self, entry: Definition[V]) -> V:
        bound, operand = entry.operands()
        if self.function == "subtract":
            return entry.weighted_sum([(Weight.of(1), operand), (Weight.of(1), bound)])
        if self.function == "square":
            return operand
        if self.function == "root":
            root = entry.function("sqrt", [entry.function("abs", [bound])])
            return entry.function("multiply", [entry.function("sign", [bound]), root])
        if self.function == "divide":
            return entry.function("multiply", [bound, operand])
        may_vanish = not is_literal(entry.step.children[1])
        guard = [entry.compare("<", entry.position(Affine()), operand)] if may_vanish else []
        return entry.fold(SUM, guard, [entry.function("divide", [bound, operand])])

    @property
    def divides(self) -> bool:
        return self.function == "multiply"

    @property
    def keeps_integers(self) -> bool:
        return self.function == "subtract"

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        return work.traffic + _NUDGE_NANOSECONDS * work.written + _NUDGE_CALLS * CALL

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell(f"{self.function}_threshold", f"'{self.sign}'", *self._arguments(printer))

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return "threshold"


def is_literal(step: Tree) -> bool:
    """Whether it is arithmetic on constants and sizes, which Python does in its own floats."""
    if isinstance(step.operation, Rounded):
        return all(map(is_literal, step.children))
    if not is_constant(step) or len(step.children) > 1:
        return False
    weight = _weight(step)
    return weight.as_fraction() is not None or bool(step.operation and step.operation.keeps_integers)


def literal_code(printer: StepPrinter, step: Tree, is_float: bool = False) -> Code:
    """A bare number. With `is_float`, an integer is a float too, unless the inputs are exact."""
    if isinstance(operation := step.operation, Rounded):
        return operation.applied_to(printer, step, *(literal_code(printer, each, True) for each in step.children))
    if not (weight := _weight(step)):
        return Code("0")
    spelled = printer.language.speller.weight(weight)
    [(_, top, bottom)] = spelled.ratios
    is_plain = bottom.text == "1" and not is_float and spelled.bits < _LONGEST_LITERAL
    return signed_sum(
        [(spelled.sign, top if is_plain else printer.spell("as_literal", top, bottom, printer.language.one))]
    )


def _weight(constant: Tree) -> Weight:
    weights = constant.operation.constants if constant.operation else ()
    return weights[0] if weights else Weight.of(int(constant is ONE))


def exponent_of(step: Tree) -> int:
    """0 if it is not an integer from 2 to the limit."""
    value = _weight(step).as_fraction() if is_constant(step) else None
    return int(value) if value and value in range(2, MAX_DEGREE + 1) else 0
