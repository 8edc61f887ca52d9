"""Timing an export against the function. An estimate knows neither the libraries' own calls nor Python's loops."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.emit.validity import Domain
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Signature, Sizes, extents
from identity_search.ir.target import Undefined
from identity_search.modular.draw import normal_inputs
from identity_search.verify.export.calls import Caller, Pace
from identity_search.verify.values.sizes import ValidSizes, at_least, in_proportion

CLEAR_LEAD = 4.0
"""A fast form that is this many times quicker at some sizes is taken to be quicker at larger ones."""
_OVERHEAD_SECONDS = 2e-3
"""On a shorter call, a lead may come from a library's checks of its arguments, which count for nothing later."""
_CALL_SECONDS = 1.0
_TIMING_SECONDS = 0.25
_MOST_CALLS = 5
"""The least of several times counts, since the first call fills caches, and another process may interrupt any."""
_MOST_ENTRIES = 4_000_000
"""In the inputs, at sizes beyond the example's."""


class Lap(NamedTuple):
    sizes: Sizes
    lead: float
    """The function's time over the export's."""


class Example(NamedTuple):
    arrays: Sequence[NDArray[Any]]
    sizes: Sizes


def race(
    caller: Caller, answer: Answer, export: Callable[..., Any], pace: Pace, example: Example | None
) -> tuple[list[Lap], Pace]:
    """At growing sizes, until the export has a clear lead."""
    laps, last_fast = list[Lap](), math.inf
    for sizes in _rising_sizes(answer, example):
        is_settled = bool(laps) and at_least(laps[-1].sizes, answer.typical or ()) and pace.seconds > _OVERHEAD_SECONDS
        if is_settled or pace.at(sizes) > _CALL_SECONDS:
            break
        times = int(np.clip(_TIMING_SECONDS / pace.at(sizes), 2, _MOST_CALLS))
        arrays = _entries_at(answer.signature, sizes, example)
        try:
            slow, fast = (caller.run(side, arrays, sizes, times).seconds for side in (None, export))
        except Undefined:
            continue
        laps.append(Lap(sizes, slow / fast))
        pace = pace.after(sizes, slow) if at_least(sizes, pace.sizes) else pace
        next_fast, last_fast = fast * max(fast / last_fast, 1), fast
        if (laps[-1].lead > CLEAR_LEAD and slow > _OVERHEAD_SECONDS) or next_fast > _CALL_SECONDS:
            break
    return laps, pace


def _rising_sizes(answer: Answer, example: Example | None) -> Iterator[Sizes]:
    """Up to the example's and the typical ones, and on to larger ones, in case those are too quick to tell."""
    signature, domain, typical = answer.signature, Domain.of(answer), answer.typical or ()
    top = example.sizes if example else typical
    steps = [in_proportion(signature, top, 4**power) for power in range(2, 15) if 2 * 4**power <= max(top, default=0)]
    steps = [tuple(map(min, sizes, top)) for sizes in steps]
    beyond = [tuple(size * 4**power for size in typical) for power in (1, 2, 3)]
    for sizes in ValidSizes(domain.minimum, domain.conditions).move_inside([*steps, top, typical, *beyond]):
        shapes = [signature.result, *(each.shape for each in signature.inputs)]
        is_small = sum(math.prod(extents(shape, sizes)) for shape in shapes) <= _MOST_ENTRIES
        if is_small or (example and at_least(example.sizes, sizes)):
            yield sizes


def _entries_at(signature: Signature, sizes: Sizes, example: Example | None) -> list[NDArray[Any]]:
    """The example's own, since the time may depend on them. An array of ones shows only a shape."""
    if example is None:
        return normal_inputs(signature, sizes, np.random.default_rng(0))
    shapes = [extents(each.shape, sizes) for each in signature.inputs]
    cuts = [np.asarray(array[tuple(map(slice, shape))]) for array, shape in zip(example.arrays, shapes, strict=True)]
    serves = [
        cut.shape == shape and (cut.size < 2 or (cut != cut.flat[0]).any())
        for cut, shape in zip(cuts, shapes, strict=True)
    ]
    drawn = cuts if all(serves) else _entries_at(signature, sizes, None)
    return [
        cut if is_own else np.resize(cut, other.shape) if _are_labels(cut) else other
        for cut, other, is_own in zip(cuts, drawn, serves, strict=True)
    ]


def _are_labels(array: NDArray[Any]) -> bool:
    """Distinct numbers in their place would make a loop over the groups quadratic."""
    return array.ndim == 1 and 1 < len(np.unique(array)) < len(array) / 2
