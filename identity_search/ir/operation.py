"""What every operation of a program has to say of itself. The operations are in `ops`, a module for each family.

As in `einsum`, *subscripts* have a letter for each axis. An operation has subscripts for each operand and for its
result, and axes with the same letter line up. An operand is repeated along the letters that it lacks.

No pass asks which class an operation is of, unless it rewrites that operation. It calls these methods, most of which
get the step: the `Tree` that applies the operation. The defaults suit a rational function that writes a new array.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, TypeAlias, TypeVar

from identity_search.ir.cost import Order, Scale, loops_over
from identity_search.ir.signature import Shape

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation
    from identity_search.ir.definition import Definition
    from identity_search.ir.inequalities import Affine
    from identity_search.ir.timing import Workload
    from identity_search.ir.tree import Tree
    from identity_search.ir.weight import Weight
    from identity_search.notation.code import Code
    from identity_search.notation.maths import Math
    from identity_search.ops.contraction import Rule

V = TypeVar("V")

Entries: TypeAlias = Literal["number", "integer", "boolean", "relation"]
"""What an array holds: numbers of the inputs' type, positions, or conditions. A relation is never written out."""

Requirements: TypeAlias = Iterator[tuple[str, bool]]
"""What a step must do, as the end of a sentence, and whether it does. Each is tested only if those before it hold."""

Role: TypeAlias = Literal["label", "key", "number"]
"""A label is only compared, as it stands. A key is only compared, after rational arithmetic. All else is a number."""

Memory: TypeAlias = Literal["new", "view", "shared", "unknown"]
"""The array of a step's code: its own to overwrite; a view of its operand; never its own; or no view of an input."""


class Method(NamedTuple):
    """The fast routine behind a step, which the mathematics hides."""

    use: str


@dataclass(frozen=True)
class Operation(ABC):
    operands: tuple[str, ...]
    result: str

    stored_as: ClassVar[str] = ""
    """Its name in a result file. Empty for an operation that only a back end brings in."""

    @cached_property
    def letters(self) -> str:
        return "".join(dict.fromkeys("".join(self.operands) + self.result))

    @cached_property
    def summed(self) -> str:
        """The letters that the result lacks."""
        return "".join(letter for letter in self.letters if letter not in self.result)

    @property
    def rule(self) -> Rule | None:
        """Itself, if it is a rule of a grammar."""
        return None

    def as_rule(self, step: Tree) -> Rule | None:
        """A rule that does the same, on the same letters."""
        return self.rule

    # The type rule

    def bind(self, shapes: Sequence[Shape], result: Shape | None = None) -> dict[str, int] | None:
        """The dimension of each letter that these shapes determine, or None if they do not fit the subscripts."""
        pairs = list(zip(self.operands, shapes, strict=True))
        dims: dict[str, int] = {}
        for letters, shape in pairs if result is None else [*pairs, (self.result, result)]:
            if len(letters) != len(shape) or any(
                dims.setdefault(letter, dim) != dim for letter, dim in zip(letters, shape, strict=True)
            ):
                return None
        return dims

    @property
    def operand_entries(self) -> str:
        """What its operands may hold, as a regular expression over the initials of `Entries`."""
        return "n*"

    def requirements(self, step: Tree) -> Requirements:
        """All else that its code and its meaning rely on. A step that is read from a file is tested for these."""
        yield from ()

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "number"

    def degree(self, degrees: Sequence[int]) -> int:
        """In the inputs, given those of the operands."""
        return sum(degrees)

    # The meaning

    @abstractmethod
    def define(self, entry: Definition[V]) -> V:
        """One entry, with no regard to cost. The proof, SymPy and index notation all follow from this."""

    def linear_form(self, entry: Definition[V]) -> Affine | None:
        """One entry, if it is a position that is linear in the indices."""
        return None

    @property
    def bound_letters(self) -> str:
        """The letters that its definition runs over."""
        return self.summed

    def constant_value(self, step: Tree, operands: Sequence[Fraction]) -> Fraction | int | None:
        """For an operation on entries: its exact value on these, if that is known and short."""
        return None

    # What follows from the meaning

    @property
    def is_entrywise(self) -> bool:
        """Whether each entry comes from the operands' entries at the same place."""
        return False

    @property
    def only_moves(self) -> bool:
        """Whether its entries are those of its first operand."""
        return False

    @property
    def is_polynomial(self) -> bool:
        """Whether it only adds and multiplies the numbers that it is given."""
        return False

    def is_modular(self, step: Tree) -> bool:
        """Whether the search's kernels can evaluate it modulo a prime."""
        return self.as_rule(step) is not None

    def is_rational(self, step: Tree) -> bool:
        """Whether it keeps fractions as fractions."""
        return True

    @property
    def divides(self) -> bool:
        """Whether it makes fractions of integers, other than by a constant."""
        return False

    @property
    def keeps_integers(self) -> bool:
        """Whether inputs of an integer type give it a value of that type."""
        return not self.divides

    @property
    def constants(self) -> tuple[Weight, ...]:
        """The functions of the sizes that it holds."""
        return ()

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        """What it asks of the operand at this place, where `own` is asked of it."""
        if not self.is_rational(step):
            return "number"
        return "key" if own == "label" and not self.only_moves else own

    @property
    def is_discontinuous(self) -> bool:
        """Whether an error in the last digit of an operand can change its value."""
        return False

    @property
    def is_conjunction(self) -> bool:
        """Whether it holds where all its operands do."""
        return False

    @property
    def sums_locally(self) -> bool:
        """Whether each entry sums a part of the last operand, such as a window or a group."""
        return False

    is_centre: ClassVar[bool] = False
    """Whether it is any finite value amid the data, on which no exact value of the program depends."""

    takes_matrices: ClassVar[bool] = False
    """Whether it needs its operands as whole matrices, and not an entry at a time."""

    @property
    def field(self) -> Literal["real", "complex"] | None:
        """Of its value. None if that is complex where an operand is."""
        return None

    # The cost and the time

    def loops(self, step: Tree) -> list[Shape]:
        """The nests of loops that it takes, logarithms aside."""
        return [step.shape]

    def logarithms(self, step: Tree) -> Shape:
        """The axes along which it sorts or transforms. Each brings its logarithm."""
        return ()

    def orders(self, step: Tree) -> list[Order]:
        """The terms of its order of cost."""
        factors: list[Order] = [(Scale("logarithm", (dim,)),) for dim in self.logarithms(step)]
        return [loops_over(shape) + factor for shape in self.loops(step) for factor in factors or [()]]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """In NumPy, on float64, beside the cost of a call."""
        return work.traffic

    def shared_work(self, step: Tree) -> list[Tree]:
        """Steps that its routine does within itself, and only once for all that need them. They are timed apart."""
        return []

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        """On exact numbers: its nests of loops, each with about how many plain operations an iteration takes."""
        return dict.fromkeys(self.loops(step), max(1, len(self.operands) - 1))

    # The spellings

    @abstractmethod
    def code(self, printer: StepPrinter) -> Code:
        """An expression in any language, given the code of its operands."""

    def memory(self, step: Tree) -> Memory:
        return "unknown"

    @property
    def is_glance(self) -> bool:
        """Whether it only looks at its one operand, and may do so as soon as that is made, so that it is not kept."""
        return False

    @property
    def discards(self) -> bool:
        """Whether its code computes or reads entries that have no part in its value, and that may overflow."""
        return False

    def variable_name(self, operands: Sequence[str]) -> str | None:
        """What it is, as in `rows_A`, given the same for its operands."""
        return None

    def total_exponent(self, exponents: Sequence[int]) -> int | None:
        """The power that it is of some array, if its operands are these powers of that array."""
        return None

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        """In matrix notation, if it has one. The step and its operands hold numbers, with two axes at most."""
        return None

    @property
    def method(self) -> Method | None:
        return None

    # Requirements that many operations have

    def keeps_axes(self) -> tuple[str, bool]:
        return "keep every axis", not self.summed

    def makes_no_axis(self) -> tuple[str, bool]:
        return "make no new axis", set(self.result) <= set("".join(self.operands))


@dataclass(frozen=True)
class Rearrangement(Operation):
    """It moves the entries of its first operand about, whatever they hold."""

    only_moves = True
    bound_letters = ""

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return operands[0].entries


def within(subscripts: str, letters: str) -> str:
    """Those of the subscripts that are among the letters, each once."""
    return "".join(letter for letter in dict.fromkeys(subscripts) if letter in letters)


def without(subscripts: str, letters: str) -> str:
    return "".join(letter for letter in dict.fromkeys(subscripts) if letter not in letters)
