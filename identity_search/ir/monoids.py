"""The monoids that a reduction takes as its parameter. `docs/architecture.md` says how to add one."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Law: TypeAlias = Literal["cases", "constant", "merges", "monotone", "factor", "sides"]
"""Each is a rule of `algebra.folds`, where it has its equation and its condition."""

FoldTie: TypeAlias = Literal["shared", "first", "last", "any", "refused"]
"""Who gets the gradient of a maximum among the entries that tie. It is `any` where no gradient reaches the maximum.

It is `refused` in a part of a larger maximum, which cannot know the share of each. A tie then gives nan if a gradient
is asked for, and the filter computes the larger one as typed.
"""


@dataclass(frozen=True)
class Monoid:
    name: str
    """That of NumPy's reduction. Results store it."""
    operator: str
    """The function of two entries that it folds with."""
    unit: int | None
    """The value of an empty reduction. None if it has none, and 0 then stands in."""
    routine: str = ""
    """Its function in `emit.runtime`."""
    laws: tuple[Law, ...] = ()
    direction: int = 0
    """1 if the largest entry wins, and -1 if the least does. Such a monoid is idempotent."""
    is_positional: bool = False
    """Whether its value is the position of the first winner. It folds pairs of an entry and a position."""

    @property
    def selects(self) -> bool:
        """Whether its value is one of the entries."""
        return bool(self.direction) and not self.is_positional


_OF_EXTREMES: tuple[Law, ...] = ("cases", "constant", "merges", "monotone")

SUM = Monoid("sum", "add", 0)
"""Its laws are those of the ring."""
PROD = Monoid("prod", "multiply", 1, "products", ("cases", "constant", "factor"))
MAX = Monoid("max", "maximum", None, "maxima", _OF_EXTREMES, 1)
MIN = Monoid("min", "minimum", None, "minima", _OF_EXTREMES, -1)
# Rounding makes ties, so the first winner among floats does not pass through a + x or c·x.
ARGMAX = Monoid("argmax", "maximum", None, "places_of_maxima", ("sides",), 1, is_positional=True)
ARGMIN = Monoid("argmin", "minimum", None, "places_of_minima", ("sides",), -1, is_positional=True)

MONOIDS = {each.name: each for each in (SUM, PROD, MAX, MIN, ARGMAX, ARGMIN)}


def extreme_towards(direction: int) -> Monoid:
    return MAX if direction > 0 else MIN
