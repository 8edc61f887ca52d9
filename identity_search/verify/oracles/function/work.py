"""What a call costs at sizes where none has been made, without ever making one that would hang.

Work is counted in steps and not timed, so that the sizes that are sampled and compared do not depend on the machine or
its load. Only work inside compiled code cannot be counted. Where that proves to be nearly all of it, processor time
has to stand in.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from identity_search.ir.signature import Sizes

PROBE_SECONDS = 0.02
"""No call that is expected to take longer is made just to measure it."""
NEGLIGIBLE = 0.0005
"""A call this quick is not told apart from smaller ones."""
JITTER = 0.00002
"""What differs between two calls of equal work, such as a branch on a binary input."""
STEEPEST_POWER = 7.0
"""Work that grows faster than this power of the size is taken to grow exponentially."""
GENTLE_POWER, RISING = 3.0, 1.15
"""So is work whose power is above the first, and has grown by this factor. For 2^n it grows by 1.2 or more."""
UNCOUNTED = 50
"""A call that takes this many times its counted work is mostly compiled code. Load slows a processor far less."""
SURPRISE = 10
"""A call that takes this many times what was expected may have imported or compiled something, and is made again."""


class Measurement(NamedTuple):
    counted: float
    """The steps of one call, in seconds at a fixed rate."""
    processor: float


def ladder() -> Iterator[int]:
    """Sizes in steps small enough that even n! and 2^n grow by a bearable factor, until they are slow."""
    size = 1
    while True:
        yield size
        size += 1 if size < 8 else 2 if size < 24 else size // 4 if size < 64 else size // 2


class CallWork:
    def __init__(self, measure: Callable[[Sizes, int], Measurement]) -> None:
        """`measure` takes sizes and the number of the attempt, and makes one call."""
        self.is_timed = False
        self._measure = measure
        self._measured: dict[Sizes, Measurement] = {}
        self._overhead = 0.0
        """The quickest call so far."""
        self._ceiling = cache(self._quickest_above)

    def estimate(self, sizes: Sizes) -> float:
        """Seconds. Climbs towards the sizes for as long as calls are quick, and extrapolates from there."""
        rungs: list[Sizes] = []
        if not self._is_known(sizes):
            for level in ladder():
                expected = self._extrapolate(rungs, level)
                patience = max(PROBE_SECONDS, 3 * self._overhead)
                if len(rungs) > 1 and (level >= max(sizes) or expected > patience):
                    return min(self._extrapolate(rungs, max(sizes)), self._ceiling(sizes))
                rungs.append(tuple(min(size, level) for size in sizes))
                if not self._is_known(rungs[-1]):
                    self._record(rungs[-1], expected)
                if rungs[-1] == sizes:
                    break
        return self._ceiling(sizes)

    def _record(self, sizes: Sizes, expected: float) -> None:
        def is_uncounted(measured: Measurement) -> bool:
            return measured.processor > max(PROBE_SECONDS, UNCOUNTED * measured.counted)

        measured = self._measure(sizes, 0)
        if is_uncounted(measured) or measured.counted > SURPRISE * max(expected, NEGLIGIBLE):
            measured = self._measure(sizes, 1)
        self.is_timed |= is_uncounted(measured)
        self._measured[sizes] = measured
        self._overhead = min(map(self._seconds, self._measured.values()))
        self._ceiling.cache_clear()

    def _seconds(self, measured: Measurement) -> float:
        return max(measured) if self.is_timed else measured.counted

    def _is_known(self, sizes: Sizes) -> bool:
        return sizes in self._measured or self._ceiling(sizes) < max(NEGLIGIBLE, 1.5 * self._overhead)

    def _quickest_above(self, sizes: Sizes) -> float:
        """The quickest call that was at least as large."""
        larger = (measured for other, measured in self._measured.items() if all(map(int.__ge__, other, sizes)))
        return min(map(self._seconds, larger), default=math.inf)

    def _extrapolate(self, rungs: list[Sizes], level: int) -> float:
        """As a power of the size, unless the power is itself rising, as it does for 2^n and n!."""
        if len(rungs) < 2:
            return 0.0
        last = max(rungs[-1])
        earlier, power = self._last_slope(rungs)
        is_rising = len(earlier) > 1 and power > max(GENTLE_POWER, RISING * self._last_slope(earlier)[1])
        if is_rising or power > STEEPEST_POWER:
            first = max(earlier[-1])
            rate = power * math.log(last / first) / (last - first)
            growth = rate * (level - last) * math.log(level) / math.log(last)
        else:
            growth = power * math.log(level / last)
        return self._ceiling(rungs[-1]) * math.exp(min(growth, 50))  # e**50 is never, and more could overflow

    def _last_slope(self, rungs: list[Sizes]) -> tuple[list[Sizes], float]:
        """The rungs up to one that is well below the last, and the power by which the work grows from there.

        Neighbours may differ mostly by chance, so that rung has a third of the work or half the size.
        """
        last, seconds = max(rungs[-1]), self._ceiling(rungs[-1])
        earlier = rungs[:-1]
        while len(earlier) > 1 and 2 * max(earlier[-1]) > last and 3 * self._ceiling(earlier[-1]) > seconds:
            earlier.pop()
        gain = (seconds + JITTER) / (self._ceiling(earlier[-1]) + JITTER)
        return earlier, max(math.log(gain) / math.log(last / max(earlier[-1])), 1.0)
