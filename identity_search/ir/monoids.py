"""The monoids that a reduction takes as its parameter. `docs/architecture.md` says how to add one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Monoid:
    name: str
    """That of NumPy's reduction. Results store it."""
    operator: str
    """The function of two entries that it folds with."""
    unit: int | None
    """The value of an empty reduction. None if it has none."""
    selects: bool = False
    """Whether its value is one of the entries, chosen by comparing them."""


SUM = Monoid("sum", "add", 0)
MAX = Monoid("max", "maximum", None, selects=True)
MIN = Monoid("min", "minimum", None, selects=True)

MONOIDS = {each.name: each for each in (SUM, MAX, MIN)}
