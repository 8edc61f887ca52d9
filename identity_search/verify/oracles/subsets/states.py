"""The states of placing distinct indices one after another, and the moves between them, as tables of integers.

A state is the set of values that are used, and the values of those placed indices that a later factor still reads.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.formula import expression as e

Table: TypeAlias = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Lookup(e.Node):
    """A position that is read from a table. It lies on the axis that it is used for."""

    table: Callable[[], Table]
    """Called only when a value is wanted, so that an estimate of work builds no table."""
    indices: tuple[e.Index, ...]
    length: int
    """Of that axis."""
    makes_position = True


@dataclass(frozen=True)
class Layer:
    """The states that follow when one more index is placed. The first layer has one state, with nothing placed."""

    size: int
    before: "Layer | None" = None
    kept: tuple[int, ...] = ()
    """The turns at which the indices that are still read were placed."""

    @cached_property
    def placed(self) -> int:
        return self.before.placed + 1 if self.before else 0

    @property
    def count(self) -> int:
        return math.comb(self.size, self.placed) * math.perm(self.placed, len(self.kept))

    @property
    def choices(self) -> int:
        return self.size - self.placed

    def kept_values(self, turn: int) -> Table:
        """For each state."""
        return self._tables[1][1 + self.kept.index(turn)]

    def unused_values(self) -> Table:
        """For each state and choice."""
        is_unused = (self._tables[1][0][:, None] >> np.arange(self.size, dtype=np.int32)) & 1 == 0
        return np.nonzero(is_unused)[1].astype(np.int32).reshape(self.count, self.choices)

    def arrivals(self) -> Table:
        """For each state and choice of the layer before, the state that it leads to."""
        return self._tables[0]

    @cached_property
    def _tables(self) -> tuple[Table, list[Table]]:
        """The arrivals, and the columns of the states: the used values as bits, and then each kept value."""
        if not (before := self.before):
            return np.zeros(0, np.int32), [np.zeros(1, np.int32)]
        new = before.unused_values()
        used = before._tables[1][0][:, None] | (1 << new)
        kept = [new if turn == before.placed else before.kept_values(turn)[:, None] for turn in self.kept]
        shape = (2**self.size, *[self.size] * len(kept))
        states, arrivals = np.unique(np.ravel_multi_index((used, *kept), shape), return_inverse=True)
        columns = [column.astype(np.int32) for column in np.unravel_index(states, shape)]
        return arrivals.astype(np.int32).reshape(new.shape), columns
