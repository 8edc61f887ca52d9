"""How long a call takes at sizes where none has been made, without ever making one that would hang."""

import math
from collections.abc import Callable, Iterator

from identity_search.model.signature import Sizes

PROBE_SECONDS = 0.06
"""No call that is expected to take longer is made just to time it."""
NEGLIGIBLE = 0.0005
JITTER = 0.0001
"""What a cold cache can add to a call."""
STEEPEST_POWER = 7.0
"""Time that grows faster than this power of the size is taken to grow exponentially."""


def ladder() -> Iterator[int]:
    """Sizes in steps small enough that even n! and 2^n grow by a bearable factor, until they are slow."""
    size = 1
    while True:
        yield size
        size += 1 if size < 8 else 2 if size < 24 else size // 4 if size < 64 else size // 2


class Timings:
    def __init__(self, measure: Callable[[Sizes, int], object]) -> None:
        """`measure` takes sizes and the number of the attempt, makes one call, and passes it to `record`."""
        self._measure = measure
        self._seconds: dict[Sizes, float] = {}
        self._waits = 0

    def record(self, sizes: Sizes, processor: float, wall: float) -> None:
        """Processor time is the steadier on a busy machine, so it counts unless most calls spend their time waiting."""
        self._waits += 1 if wall > 10 * processor else -1
        seconds = wall if self._waits > 0 else processor
        self._seconds[sizes] = min(self._seconds.get(sizes, math.inf), max(seconds, 1e-6))

    def estimate(self, sizes: Sizes) -> float:
        """Climbs towards the sizes for as long as calls are quick, and extrapolates from there."""
        if (known := self._known(sizes)) is not None:
            return known
        points: list[tuple[int, float]] = []
        for level in ladder():
            if len(points) > 1:
                patience = max(PROBE_SECONDS, 3 * min(self._seconds.values()))
                if level >= max(sizes) or _extrapolated(points, level) > patience:
                    break
            rung = tuple(min(size, level) for size in sizes)
            if (seconds := self._known(rung)) is None:
                self._measure(rung, 0)
                expected = _extrapolated(points, level) if len(points) > 1 else 0
                if self._seconds[rung] > 10 * max(expected, NEGLIGIBLE):  # it may have imported or compiled something
                    self._measure(rung, 1)
                seconds = self._seconds[rung]
            if rung == sizes:
                return seconds
            points.append((level, seconds))
        return min(_extrapolated(points, max(sizes)), self._ceiling(sizes))

    def _known(self, sizes: Sizes) -> float | None:
        ceiling = self._ceiling(sizes)
        overhead = max(NEGLIGIBLE, 1.5 * min(self._seconds.values(), default=0))
        return ceiling if sizes in self._seconds or ceiling < overhead else None

    def _ceiling(self, sizes: Sizes) -> float:
        """The quickest call that was at least as large."""
        larger = (seconds for other, seconds in self._seconds.items() if all(map(int.__ge__, other, sizes)))
        return min(larger, default=math.inf)


def _extrapolated(points: list[tuple[int, float]], level: int) -> float:
    last, seconds = points[-1]
    # Neighbouring timings differ mostly by noise, so the slope is taken from further back.
    first, before = next((p for p in points[-2::-1] if 5 * p[1] <= seconds or 2 * p[0] <= last), points[0])
    gain = math.log((seconds + JITTER) / (before + JITTER))
    power = max(gain / math.log(last / first), 1.0)
    if power > STEEPEST_POWER:
        growth = gain / (last - first) * (level - last) * math.log(level) / math.log(last)
    else:
        growth = power * math.log(level / last)
    return seconds * math.exp(growth) if growth < 50 else math.inf
