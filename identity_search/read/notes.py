"""What one reading has learnt so far: where its indices run, and what it has had to assume.

Views of arrays are lazy, so an entry may be built long after the line that made the array, and far down the stack.
The notes therefore travel in a context variable, which `taken` sets for the length of one reading.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from identity_search.ir.formula.expression import Index, Node, Noise
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.signature import Signature
from identity_search.read.infinities import STAND_INS

Usage: TypeAlias = Literal["k", "series", "numpy sum", "bare sum of a matrix", "python number", "numpy position"]
"""What has been met, where another place depends on that.

After a `python number` such as `float(a)`, a comparison of entries may give Python's boolean and not NumPy's. After a
`numpy position` from `arange`, a comparison of positions may give NumPy's.
"""


@dataclass
class Notes:
    signature: Signature
    is_function: bool = False
    """Whether Python's meanings hold where a formula's differ."""
    taylor: int | None = None
    """The order at which series are cut off, if they are expanded."""
    used: set[Usage] = field(default_factory=set)
    ranges: dict[Index, tuple[Node, Node]] = field(default_factory=dict)
    """Each index is in `range(low, high)` wherever it is bound."""
    guards: tuple[Node, ...] = ()
    """The indices of the loops around the present line, and the conditions that lead to it."""
    conditions: list[Length] = field(default_factory=list)
    assumes_real: bool = False
    warnings: list[str] = field(default_factory=list)
    unknowns: set[Noise] = field(default_factory=lambda: set(STAND_INS))
    """Stand-ins for inf and nan, and for what the variables hold when a turn of a loop starts."""
    floats: set[Node] = field(default_factory=set)
    """The constants that were written as floats. An array that is made from `0.0` holds floats."""
    forms: dict[Node, Affine] = field(default_factory=dict)
    terms: dict[Hashable, Node] = field(default_factory=dict)
    """One node for each position that is not linear, by its structure."""


_CURRENT: ContextVar[Notes] = ContextVar("notes")


def current() -> Notes:
    return _CURRENT.get()


@contextmanager
def taken(notes: Notes) -> Iterator[None]:
    token = _CURRENT.set(notes)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def guarded(*guards: Node) -> Iterator[None]:
    """What is built inside is used only where these indices are bound and these conditions hold."""
    notes = current()
    outer, notes.guards = notes.guards, (*notes.guards, *guards)
    try:
        yield
    finally:
        notes.guards = outer


def warn(sentence: str) -> None:
    if sentence not in current().warnings:
        current().warnings.append(sentence)
