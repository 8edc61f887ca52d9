"""The operations of a program, beside `Rule`. Each is plain data; `ir.tree` joins them into graphs.

As in a rule, a *word* has a letter for each axis. An operation has a word for each operand and one for its result,
and axes with the same letter line up. An operand is repeated along the letters that it lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from identity_search.ir.length import Length
from identity_search.ir.signature import Shape
from identity_search.ir.weight import Weight

Entries: TypeAlias = Literal["number", "whole", "truth", "relation"]
"""What an array holds: numbers of the inputs' type, positions, or conditions. A relation is never written out."""

ON_WHOLES = ("add", "multiply", "mod", "floordiv")
COMPARISONS = ("less", "at_most", "equal", "unequal")
CONNECTIVES = ("and", "or", "not")


@dataclass(frozen=True)
class Worded:
    operands: tuple[str, ...]
    result: str

    @cached_property
    def letters(self) -> str:
        return "".join(dict.fromkeys("".join(self.operands) + self.result))

    @cached_property
    def summed(self) -> str:
        """The letters that the result lacks."""
        return "".join(letter for letter in self.letters if letter not in self.result)

    def bind(self, shapes: Sequence[Shape], result: Shape | None = None) -> dict[str, int] | None:
        """The dimension of each letter that these shapes determine, or None if they do not fit the words."""
        pairs = list(zip(self.operands, shapes, strict=True))
        dims: dict[str, int] = {}
        for letters, shape in pairs if result is None else [*pairs, (self.result, result)]:
            if len(letters) != len(shape) or any(
                dims.setdefault(letter, dim) != dim for letter, dim in zip(letters, shape, strict=True)
            ):
                return None
        return dims


@dataclass(frozen=True)
class Combine(Worded):
    """A weighted sum of numbers, added in order. With one operand it only scales, transposes or repeats.

    A constant is a weight on the operand `ONE`, and zero has no operands.
    """

    weights: tuple[Weight, ...]


@dataclass(frozen=True)
class Raised(Worded):
    """Each entry to a whole power of 2 or more."""

    exponent: int


@dataclass(frozen=True)
class Entrywise(Worded):
    """A function of entries. Every letter of the result is in some operand.

    | Function | Operands | Result |
    | --- | --- | --- |
    | Those of `ir.elementary` | numbers; also wholes for `abs`, `sign`, `maximum`, `minimum` | the same |
    | `divide` | numbers | number |
    | `power` | a number, and a number or a whole | number |
    | `ON_WHOLES` | wholes, with Python's signs for `mod` and `floordiv` | whole |
    | `factorial` | whole | number |
    | `number` | a whole, or a truth as 0 or 1 | number |
    | `whole` | a truth as 0 or 1 | whole |
    | `COMPARISONS` | two numbers, where nan is an error, or two wholes | truth |
    | `CONNECTIVES` | truths | truth |
    | `where` | a truth, the value where it holds, and the value elsewhere | as the values |
    """

    function: str


@dataclass(frozen=True)
class Positions(Worded):
    """The wholes `start + step * i` along one axis or, with no axis, `start`. It has no operands."""

    start: Length
    step: int


@dataclass(frozen=True)
class Slice(Worded):
    """`operand[start + step * i]` along one axis, which never leaves the operand. With step 0 the axis is dropped.

    The axis has another letter in the result, since its length differs.
    """

    axis: int
    start: Length
    step: int


@dataclass(frozen=True)
class Gather(Worded):
    """The first operand at the wholes that the others hold, one for each of its axes, taken modulo its lengths."""


@dataclass(frozen=True)
class Reduce(Worded):
    """`max`, `min` or `centre` over the letters that the result lacks.

    A centre is any finite value amid the data that one nan or outlier cannot move, such as the median of a sample.
    No exact value depends on it.
    """

    function: Literal["max", "min", "centre"]


@dataclass(frozen=True)
class LinearAlgebra(Worded):
    """`inv` (ij->ji), `pinv` (ij->ji), `solve` (ij,ik->jk or ij,i->j) or `det` (ij->). Batch letters come first."""

    function: str
