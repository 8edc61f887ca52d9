"""Functions of entries: the elementary ones, arithmetic on positions, comparisons, connectives, casts and `where`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce
from typing import TYPE_CHECKING, Literal, NamedTuple

from identity_search.ir.definition import Definition, V
from identity_search.ir.elementary import ELEMENTARY, FILLINGS
from identity_search.ir.inequalities import Affine
from identity_search.ir.operation import Entries, Memory, Operation, Requirements, Role
from identity_search.ir.signature import Shape
from identity_search.ir.timing import Workload
from identity_search.ir.tree import ONE, Tree
from identity_search.notation import functions
from identity_search.notation.code import Code, signed_sum
from identity_search.notation.maths import Math
from identity_search.ops.arithmetic import is_constant
from identity_search.ops.indexing import Positions
from identity_search.ops.rounded import Rounded, is_literal, literal_code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation

ON_INTEGERS = ("add", "multiply", "mod", "floordiv")
"""With Python's signs for `mod` and `floordiv`."""
COMPARISONS = ("less", "at_most", "equal", "unequal")

_LONGEST_FRACTION = 60
"""Bits. Numerator and denominator then fit in the 64-bit integers of every library."""


class Function(NamedTuple):
    operands: str
    """A regular expression over the initials of their `Entries`."""
    result: Entries | None = None
    """None if it holds what its last operand does."""
    exact: Callable[..., Fraction | int | None] | None = None
    """Its value on fractions, or None where that is no short fraction."""
    nanoseconds: float = 0.5
    """For one entry, beside the memory traffic."""


def _elementary(name: str, operands: str = "", exact: Callable[..., Fraction | int] | None = None) -> Function:
    known = ELEMENTARY[name]
    points: dict[Fraction | int, int] = {0: 0} if known.parity == -1 else _KNOWN_POINTS.get(name, {})
    at_points = points.get if known.arity == 1 else None
    return Function(operands or "n" * known.arity, None, exact or at_points, known.nanoseconds)


_KNOWN_POINTS: dict[str, dict[Fraction | int, int]] = {
    **{name: {0: 0} for name in ("expm1", "log1p")},
    **{name: {0: 1} for name in ("exp", "cos", "cosh")},
    **{name: {1: 0} for name in ("log", "log2", "log10")},
    "sqrt": {0: 0, 1: 1},
}

FUNCTIONS = {
    **{name: _elementary(name) for name in ELEMENTARY},
    "abs": _elementary("abs", "n|i", abs),
    "sign": _elementary("sign", "n|i", lambda x: (x > 0) - (x < 0)),
    "maximum": _elementary("maximum", "nn|ii", max),
    "minimum": _elementary("minimum", "nn|ii", min),
    "floor": _elementary("floor", exact=math.floor),
    "ceil": _elementary("ceil", exact=math.ceil),
    "conj": _elementary("conj", exact=Fraction),
    "real": _elementary("real", exact=Fraction),
    "imag": _elementary("imag", exact=lambda x: 0),
    **dict.fromkeys(FILLINGS, Function("bn")),
    "detach": Function("n", exact=Fraction, nanoseconds=0.0),
    "divide": Function("nn", exact=lambda top, bottom: top / bottom if bottom else None),
    "power": Function("n[ni]", "number", lambda base, n: base if base in (0, 1) and n > 0 else None, 10.0),
    **dict.fromkeys(ON_INTEGERS, Function("ii")),
    **dict.fromkeys(("float_floor", "float_ceil"), Function("iiiii")),
    "factorial": Function("i", "number"),
    "number": Function("[ib]", "number", Fraction),
    "integer": Function("b", "integer", Fraction),
    "less": Function("nn|ii", "boolean", operator.lt),
    "at_most": Function("nn|ii", "boolean", operator.le),
    "equal": Function("nn|ii", "boolean", operator.eq),
    "unequal": Function("nn|ii", "boolean", operator.ne),
    "and": Function("bb+", "boolean", lambda *conditions: all(conditions)),
    "or": Function("bb+", "boolean", lambda *conditions: any(conditions)),
    "not": Function("b", "boolean", operator.not_),
    "where": Function("b(nn|ii|bb)"),
}
"""`number` and `integer` are casts. `where` takes a condition, the value where it holds, and the value elsewhere.

`float_floor` and `float_ceil` round `count / (a / b) * (c / d)` as float64 has it.
`detach` is its operand, with the gradient stopped.
"""


@dataclass(frozen=True)
class Entrywise(Operation):
    """One of `FUNCTIONS`. Every letter of the result is in some operand."""

    function: str

    stored_as = "entrywise"
    is_entrywise = True

    @property
    def operand_entries(self) -> str:
        return FUNCTIONS[self.function].operands if self.function in FUNCTIONS else "no such function"

    def requirements(self, step: Tree) -> Requirements:
        yield self.keeps_axes()
        yield self.makes_no_axis()
        if self.function in ("float_floor", "float_ceil"):
            yield "have positive constants after its count", all(map(_is_positive_constant, step.children[1:]))

    def entries(self, operands: Sequence[Tree]) -> Entries:
        known = FUNCTIONS.get(self.function)
        return (known and known.result) or (operands[-1].entries if operands else "number")

    def degree(self, degrees: Sequence[int]) -> int:
        return max(degrees, default=0)

    def define(self, entry: Definition[V]) -> V:
        held = [child.entries for child in entry.step.children]
        if form := self.linear_form(entry):
            return entry.position(form)
        match self.function, held:
            case "where", _:
                return entry.choice()
            case "less" | "at_most", ["integer", "integer"]:
                return entry.precedes(entry.integer(0), entry.integer(1), self.function == "at_most")
            case "number" | "integer", ["boolean"]:
                return entry.indicator(entry.operand(0))
            case "number" | "detach" | "nonempty", _:
                return entry.operand(-1)
        return entry.function(self.function, entry.operands())

    def linear_form(self, entry: Definition[V]) -> Affine | None:
        return entry.integer(0) + entry.integer(1) if self.function == "add" else None

    def constant_value(self, step: Tree, operands: Sequence[Fraction]) -> Fraction | int | None:
        exact = FUNCTIONS[self.function].exact
        return exact(*operands) if exact else None

    def is_rational(self, step: Tree) -> bool:
        if self.function == "power":
            return step.children[1].entries == "integer"
        return self.function not in ELEMENTARY or ELEMENTARY[self.function].is_rational

    @property
    def divides(self) -> bool:
        return self.function in ("divide", "power")

    @property
    def keeps_integers(self) -> bool:
        return not self.divides and self.function != "number"

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label" if self.function in COMPARISONS else super().role_of(step, operand, own)

    @property
    def is_discontinuous(self) -> bool:
        return self.function in ("floor", "ceil", "sign", *COMPARISONS)

    @property
    def is_conjunction(self) -> bool:
        return self.function == "and"

    @property
    def field(self) -> Literal["real", "complex"] | None:
        if self.function == "imaginary_unit":
            return "complex"
        return "real" if self.function in ("abs", "real", "imag") else None

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        if self.function == "detach":
            return 0.0
        return work.traffic + FUNCTIONS[self.function].nanoseconds * work.written

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        return {step.shape: 4}

    def code(self, printer: StepPrinter) -> Code:
        step, function = printer.step, self.function
        can_overwrite = printer.knows("in_place") and len(self.operands) == 1 and printer.is_spare(0)
        if can_overwrite and not self.is_rational(step):
            value = printer.spell("in_place", function, printer.operands[0])
            return printer.align_axes(value, self.operands[0], self.result)
        arguments = self._arguments(printer)
        is_outer = all(0 < len(letters) < len(self.result) for letters in self.operands)
        if function == "detach" and not printer.knows(function):
            return arguments[0]
        if function == "nan_where":
            return printer.spell(function, *arguments, int(printer.language.refuses_nan))
        if function in ("and", "or"):
            return reduce(partial(printer.spell, function), arguments)
        if (
            function in COMPARISONS
            and step.children[0].entries == "integer"
            and is_outer
            and printer.knows("narrow_integers")
        ):
            arguments = [printer.spell("narrow_integers", each) for each in arguments]
        return printer.spell(self._spelling(step, arguments), *arguments)

    def _spelling(self, step: Tree, arguments: Sequence[Code]) -> str:
        """The key in a language's table, which for some functions depends on what the operands hold."""
        is_on_integers = bool(step.children) and step.children[-1].entries == "integer"
        if self.function in COMPARISONS and not is_on_integers:
            return f"numbers_{self.function}"
        if self.function == "power" and is_on_integers:
            return "integer_power"
        if self.function == "where" and step.entries == "number":
            if self.operands[1] and arguments[2].text in ("0", "1"):
                return "where_constant"
            if not any(self.operands[1:]):
                return "where_scalars"
        return self.function

    def _arguments(self, printer: StepPrinter) -> list[Code]:
        """Beside an array, a constant may be passed with no type of its own."""
        children, arguments = printer.step.children, printer.broadcast_operands()
        numbers = [at for at, child in enumerate(children) if child.entries == "number"]
        has_type = not all(is_constant(children[at]) or is_literal(children[at]) for at in numbers)
        if has_type and self.function in printer.language.takes_bare_numbers:
            for at in numbers:
                arguments[at] = self._bare(printer, children[at]) or arguments[at]
        return arguments

    def _bare(self, printer: StepPrinter, operand: Tree) -> Code | None:
        if isinstance(operand.operation, Rounded) and is_literal(operand) and self.function in COMPARISONS:
            return literal_code(printer, operand)
        if not is_constant(operand) or len(operand.children) > 1:
            return None
        weights = operand.operation.constants if operand.operation else ()
        if not (weights and weights[0]):
            return Code("1" if operand is ONE else "0")
        spelled, fraction = printer.language.weight(weights[0]), weights[0].as_fraction()
        if bare := printer.language.bare(spelled):
            return signed_sum([(spelled.sign, bare)])
        if self.function in COMPARISONS and fraction is not None and spelled.bits < _LONGEST_FRACTION:
            return printer.spell("fraction", fraction.numerator, fraction.denominator)
        return None

    def memory(self, step: Tree) -> Memory:
        if self.function in ("real", "conj", "detach"):
            return "view"
        if self.function == "imag":
            return "shared"
        return "new" if self.function == "where" or not self.is_rational(step) else "unknown"

    @property
    def discards(self) -> bool:
        return self.function == "where"

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return "_".join([self.function, *operands]) if self.function in ELEMENTARY else None

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        is_broadcast = any(0 < len(letters) < len(self.result) for letters in self.operands)
        if is_broadcast or (self.function == "power" and self.operands[1]):
            return None
        pairs = zip(operands, self.operands, strict=True)
        aligned = [notation.reduce_axes(value, letters, self.result) if letters else value for value, letters in pairs]
        value = functions.apply_function(self.function, aligned)
        if all(each in notation.symmetric or not each.rank for each in aligned):
            notation.symmetric.add(value)
        return value


@dataclass(frozen=True)
class Clip(Entrywise):
    """The first operand, raised to at least the second and then lowered to at most the third, in one pass."""

    function: str = "minimum"

    stored_as = ""

    def define(self, entry: Definition[V]) -> V:
        *floored, highest = entry.operands()
        return entry.function("minimum", [entry.function("maximum", floored), highest])

    def code(self, printer: StepPrinter) -> Code:
        return printer.spell("clip", *self._arguments(printer))

    def variable_name(self, operands: Sequence[str]) -> str | None:
        return f"clipped_{operands[0]}"


@dataclass(frozen=True)
class Clamp(Entrywise):
    """A `maximum` or a `minimum` that gives one operand the whole gradient at a tie, where a plain one halves it."""

    winner: Literal["first", "second"]

    stored_as = "clamp"

    def requirements(self, step: Tree) -> Requirements:
        yield from super().requirements(step)
        yield "be a maximum or a minimum", self.function in ("maximum", "minimum")

    def code(self, printer: StepPrinter) -> Code:
        if not printer.knows(spelling := f"clamp_{self.function}"):
            return super().code(printer)
        arguments = self._arguments(printer)
        return printer.spell(spelling, *(arguments if self.winner == "first" else arguments[::-1]))


def _is_positive_constant(step: Tree) -> bool:
    ramp = step.operation
    return isinstance(ramp, Positions) and not step.shape and not ramp.start.slopes and 0 < ramp.start.offset < 2**63


def function_of(step: Tree) -> str | None:
    """None for any other operation."""
    operation = step.operation
    return operation.function if isinstance(operation, Entrywise) and not isinstance(operation, Clip) else None


def is_indicator(step: Tree) -> bool:
    """Whether it is a condition, as the numbers 0 and 1."""
    return function_of(step) == "number" and step.children[0].entries == "boolean"
