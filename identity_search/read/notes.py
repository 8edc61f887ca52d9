"""What one reading has learnt so far: where its indices run, and what it has had to assume.

Views of arrays are lazy, so an entry may be built long after the line that made the array, and far down the stack.
The notes therefore travel in a context variable, which `use_notes` sets for the length of one reading.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.cost import Order
from identity_search.ir.formula.bounds import Bounds
from identity_search.ir.formula.expression import Node

SHORT_LOOP = 12
"""A loop of a fixed length up to this is written out. It is the most distinct indices that brute force reaches."""

Usage: TypeAlias = Literal["k", "series", "python number", "numpy position", "unrolling helps", "skips nan", "spectrum"]
"""What has been met, where another place depends on that.

After a `python number` such as `float(a)`, a comparison of entries may give Python's boolean and not NumPy's. After a
`numpy position` from `arange`, a comparison of positions may give NumPy's. `if a > best` `skips nan`.
"""


class Split(NamedTuple):
    """That a declared dimension may be a product of these dimensions. None stands for one that is not declared."""

    dim: int
    factors: tuple[int | None, ...]


class Residue(NamedTuple):
    """That the size of a dimension leaves this remainder."""

    dim: int
    modulus: int
    remainder: int


@dataclass
class Notes(Bounds):
    is_function: bool = False
    """Whether Python's meanings hold where a formula's differ."""
    has_every_k: bool = False
    """Whether a number of factors, or of items to choose, may be a size. The last dimension is then k."""
    residue: Residue | None = None
    """The case that is being read, if the last factor of a chain depends on one. The first has no remainder."""
    taylor: int | None = None
    """The order at which series are cut off, if they are expanded."""
    longest_unrolled: int = SHORT_LOOP
    kept_lengths: set[int] = field(default_factory=set)
    """Of the loops of a fixed length that were not written out."""
    labels: set[int] = field(default_factory=set)
    """The fixed integers that entries have been tested for, as in `g == 3`."""
    used: set[Usage] = field(default_factory=set)
    assumes_real: bool = False
    warnings: list[str] = field(default_factory=list)
    floats: set[Node] = field(default_factory=set)
    """The constants that were written as floats. An array that is made from `0.0` holds floats."""
    widened: set[int] = field(default_factory=set)
    """The inputs that are cast to float64."""
    masks: set[int] = field(default_factory=set)
    """The inputs that select entries, as in `x[ok]` or `if ok[i]`."""
    past_gaps: dict[Node, tuple[Node, Node]] = field(default_factory=dict)
    """For each test `i < j` that a loop over all j but i has made, i and j."""
    splits: list[Split] = field(default_factory=list)
    """What would let lengths match that did not."""
    paid: set[object] = field(default_factory=set)
    """The nodes, and the memory of the arrays, whose work is in the cost as written. Reading them again is free."""
    charges: list[Order] = field(default_factory=list)
    """The work of the library calls in the present expression, until the ledger takes it."""


_CURRENT: ContextVar[Notes] = ContextVar("notes")


def current() -> Notes:
    return _CURRENT.get()


@contextmanager
def use_notes(notes: Notes) -> Iterator[None]:
    token = _CURRENT.set(notes)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def under_guards(*guards: Node) -> Iterator[None]:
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
