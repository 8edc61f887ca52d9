"""Which loops of a fixed length are written out, item by item.

A long one stays a loop, as one over a dimension does: `range(200)` is an axis of 200 entries. It is written out only
where its items are needed one by one, as in `prod(x[i] for i in range(20))`, which is 20 factors.
A short one stays a loop if it runs over labels, as in `[mean(x[g == c]) for c in range(5)]`, which is then one pass.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from identity_search.ir.formula.fault import Fault
from identity_search.read import notes
from identity_search.read.notes import Notes
from identity_search.read.values.items import MAX_UNROLLED

T = TypeVar("T")

WORTH_UNROLLING = 32
"""Where a loop can be kept but would be better written out. Deriving many more copies takes over ten seconds."""

FEW_LABELS = 2
"""A pass over the data for each of so many labels takes no longer than grouping them."""


def read_keeping_loops(read: Callable[[], T], new_notes: Callable[[], Notes]) -> T:
    """While a reading fails or asks for it, the shortest loops that it kept are written out, and it starts again."""
    known, readings, faults = new_notes(), list[T](), list[Fault]()
    while True:
        try:
            with notes.use_notes(known):
                readings.append(read())
            has_labels = len(known.labels) > FEW_LABELS and known.longest_unrolled == notes.SHORT_LOOP
            if has_labels and (grouped := _read_over_labels(read, new_notes(), known.labels)):
                return grouped
            if "unrolling helps" not in known.used:
                break
        except Fault as fault:
            faults.append(fault)
        shortest = min(known.kept_lengths, default=None)
        if shortest is None or shortest > (WORTH_UNROLLING if readings else MAX_UNROLLED):
            break
        known = new_notes()
        known.longest_unrolled = shortest
    if not readings:
        raise max(reversed(faults), key=_progress)  # the reading that got furthest met the true obstacle
    return readings[-1]


def _read_over_labels(read: Callable[[], T], known: Notes, labels: set[int]) -> T | None:
    """None unless a loop that is now kept takes the place of some of the labels."""
    known.longest_unrolled = min(max(len(labels) - 2, FEW_LABELS), notes.SHORT_LOOP)  # 0 may be tested for elsewhere
    with suppress(Fault), notes.use_notes(known):
        reading = read()
        if known.labels < labels and "unrolling helps" not in known.used:
            return reading
    return None


def _progress(fault: Fault) -> tuple[float, float]:
    """Where its place in the source ends. A fault with no place is one of the result."""
    return (fault.node.end_lineno or 0, fault.node.end_col_offset or 0) if fault.node else (math.inf, math.inf)
