"""The vocabulary in which an operation defines one entry of its result.

An operation states its meaning once, in `Operation.define`. That of a window, for instance, is

    entry.fold(SUM, entry.between(i + low, j, i + high), [entry.operand(0)])

`ir.meaning` reads this as a formula, for the proof and for SymPy, and `emit.maths` as Σ_{i+low≤j<i+high} x[j].
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Generic, Literal, Self, TypeAlias, TypeVar

from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.length import Length
from identity_search.ir.monoids import Monoid
from identity_search.ir.tree import Tree
from identity_search.ir.weight import Weight

if TYPE_CHECKING:
    from identity_search.ir.formula.powers import Exponent

V = TypeVar("V")

Place: TypeAlias = Sequence[Affine]
"""A position for each axis. The variables are values: indices, and integers that are not linear in them."""

Interpolation: TypeAlias = Literal["median", "linear", "midpoint", "lower", "higher", "nearest", "rank"]
"""NumPy's methods. With `rank`, the level is a place in the sorted entries, from 0, and a nan only sorts last."""


class Definition(ABC, Generic[V]):
    """One entry of one step. `V` is the type of values, and of conditions."""

    def __init__(self, step: Tree, place: Place, indices: Sequence[V]) -> None:
        """`indices` has a new index for each of the operation's `bound_letters`."""
        assert step.operation
        self.step, self.place, self.indices, self.operation = step, place, indices, step.operation
        bound = {
            letter: Affine({index: 1}) for letter, index in zip(self.operation.bound_letters, indices, strict=True)
        }
        self.at = bound | dict(zip(self.operation.result[::-1], place[::-1], strict=True))
        """The position of each letter. One that the result has twice is at the first of its places."""

    def place_of(self, operand: int, moved: Mapping[str, Affine] = {}) -> Place:
        return [moved.get(letter) or self.at[letter] for letter in self.operation.operands[operand]]

    def operand(self, operand: int, moved: Mapping[str, Affine] = {}) -> V:
        """The entry of an operand that lines up with this one, but for the letters that are `moved`."""
        return self.read(self.step.children[operand], self.place_of(operand, moved))

    def operands(self) -> list[V]:
        return [self.operand(each) for each in range(len(self.step.children))]

    def of_operand(self, operand: int) -> Self:
        """The definition of that same entry."""
        return self.of(self.step.children[operand], self.place_of(operand))

    def integer(self, operand: int) -> Affine:
        """That same entry, as a position."""
        inner = self.of_operand(operand)
        return inner.operation.linear_form(inner) or Affine({self.operand(operand): 1})

    def exp_of_sum(self, terms: Sequence[V]) -> V:
        return self.function("exp", [self.weighted_sum([(Weight.of(1), term) for term in terms])])

    @abstractmethod
    def of(self, step: Tree, place: Place) -> Self:
        """The definition of an entry of another step, in the same surroundings."""

    @abstractmethod
    def read(self, step: Tree, place: Place) -> V: ...

    @abstractmethod
    def position(self, form: Affine) -> V: ...

    @abstractmethod
    def weighted_sum(self, terms: Sequence[tuple[Weight, V]]) -> V: ...

    @abstractmethod
    def power(self, base: V, exponent: int) -> V: ...

    @abstractmethod
    def function(self, name: str, arguments: Sequence[V]) -> V:
        """One of those of `ops.entrywise` that is neither a cast nor `where`."""

    @abstractmethod
    def indicator(self, condition: V) -> V:
        """1 where the condition holds, and 0 elsewhere."""

    @abstractmethod
    def choice(self) -> V:
        """The second operand where the first holds, and else the third. Each is read only there."""

    @abstractmethod
    def compare(self, sign: Sign, left: V, right: V) -> V: ...

    @abstractmethod
    def precedes(self, low: Affine, high: Affine, or_equal: bool) -> V: ...

    @abstractmethod
    def between(self, low: Affine | None, form: Affine, high: Affine | None) -> list[V]:
        """The conditions for low ≤ form < high."""

    @abstractmethod
    def on_axis(self, form: Affine, dim: int) -> list[V]:
        """The conditions that keep a position on an axis of this dimension."""

    @abstractmethod
    def wrap_around(self, form: Affine, dim: int) -> Affine:
        """Modulo the length of an axis of this dimension."""

    @abstractmethod
    def fold(self, monoid: Monoid, conditions: Sequence[V], factors: Sequence[V]) -> V:
        """The product of the factors, reduced over those values of the `indices` at which the conditions hold."""

    @abstractmethod
    def quantile(self, interpolation: Interpolation, conditions: Sequence[V], value: V, level: V) -> V:
        """Of the value, over those values of the `indices` at which the conditions hold."""

    @abstractmethod
    def state(self, values: Sequence[Fraction], level: int) -> V:
        """This entry of an array that runs over all ways to fill it with the values."""

    @abstractmethod
    def over_states(self, state: Tree, values: Sequence[Fraction], level: int, term: V) -> V:
        """The sum of the term over all those ways."""

    @abstractmethod
    def centre(self) -> V:
        """Any value amid the entries of the operand, over the `indices`."""

    @abstractmethod
    def matrix_function(self, name: str, batches: Sequence[Place], indices: Place) -> V:
        """The entry at `indices` of a function of the operands, each taken at a place along its first axes."""

    @abstractmethod
    def matrix_power(
        self, form: str, exponent: "Exponent", most: Length, batches: Sequence[Place], indices: Place
    ) -> V:
        """The same for a power of their product, as `ops.powers` has it."""

    def lies_along(self, form: Affine, dim: int) -> None:
        """A hint that a reader takes this position for one on an axis of this dimension."""
