"""The last check of an answer for a function: on real numbers, at sizes as large as a moment allows."""

import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.errors import NotFound
from identity_search.model.signature import Sizes
from identity_search.model.target import Undefined
from identity_search.target.function.box import Box
from identity_search.target.function.call import Function, Inputs
from identity_search.target.function.constants import size_hints
from identity_search.target.function.work import ladder

SECONDS = 1.5
"""For the climb through ever larger sizes."""
HINT_SECONDS = 4.0
"""For all the sizes that constants in the function point to."""
LARGEST = 3000
NUDGES = (3.1e-5, -4.7e-5, 7.3e-5, -8.9e-5, 10.1e-5)


class CrossCheck:
    def __init__(self, box: Box, fast: Function, noise: float, top: int) -> None:
        self._box = box
        self._fast = fast
        self._tolerance = max(1e-8, min(1000 * noise, 1e-2))
        self._large = 2.0 ** min(20, 100 // max(top, 1))
        self._small = max(1 / self._large, 2.0**-12)  # below this, (x + 1)**2 - 1 - 2*x loses x**2 for good
        self._fast_seconds = 0.0

    def run(self, minimum: Sizes) -> tuple[Sizes, ...]:
        """The sizes at which the two were compared."""
        box = self._box
        checked: list[Sizes] = []
        # A function that is slow at every size gets as many calls as a quick one needs to reach large sizes.
        overhead = box.seconds(minimum)
        allowance = min(SECONDS + 20 * overhead, box.budget.remaining / 2)
        spent = 0.0
        for sizes in self._climb(minimum, SECONDS / 100 + 2 * overhead):
            seconds = box.seconds(sizes)
            kinds = (0, 1, 2, 3) if not checked or seconds < allowance / 40 else (2 + len(checked) % 2,)
            spent += len(kinds) * seconds
            if checked and (spent > allowance or self._fast_seconds > SECONDS / 30):
                break
            checked += [sizes] * self._agree(sizes, kinds)
        allowance = min(HINT_SECONDS + 10 * overhead, box.budget.remaining / 2)
        spent = 0.0
        for sizes in self._hinted(minimum):
            if sizes not in checked and spent + (seconds := box.seconds(sizes)) < allowance:
                spent += seconds
                checked += [sizes] * self._agree(sizes, (2,))
        return tuple(checked)

    def _climb(self, minimum: Sizes, quick: float) -> Iterator[Sizes]:
        """Each dimension takes its turn at being the largest. Quick sizes are mostly skipped."""
        last = 0
        for turn, level in enumerate(takewhile(lambda level: level <= (LARGEST if minimum else 3), ladder())):
            sizes = tuple(max(least, level - (dim + turn) % len(minimum)) for dim, least in enumerate(minimum))
            if level >= 3 and (level >= 1.5 * last or self._box.seconds(sizes) > quick):
                last = level
                yield sizes

    def _hinted(self, minimum: Sizes) -> Iterator[Sizes]:
        hints = size_hints(self._box.function)
        for level in [hint + 1 for hint in hints] + hints:
            for large in range(len(minimum)):
                yield tuple(max(least, level if dim == large else 3) for dim, least in enumerate(minimum))
            if len(minimum) > 1:
                yield tuple(max(least, level) for least in minimum)

    def _agree(self, sizes: Sizes, kinds: tuple[int, ...]) -> bool:
        """False if there was nothing to compare. Raises NotFound if they differ."""
        box = self._box
        draws = (
            lambda: box.scaled(box.reals(sizes, "check", 0, mean=1.0), self._large),
            lambda: box.scaled(box.reals(sizes, "check", 1, mean=-0.5), self._small),
            lambda: box.reals(sizes, "check", 2),
            lambda: box.integers(sizes, "check", 3, largest=2),
        )
        compared = False
        # Binary inputs cannot be nudged to expose rounding, but their values all have one scale.
        scale = 0.0 if box.scalable else 1.0
        for kind in kinds:
            inputs = draws[kind]()
            if (pair := self._both(sizes, inputs)) is None:
                continue
            compared = True
            slow, fast = pair
            scale = max(0.0 if box.scalable else scale, float(np.abs(pair).max()))
            if np.abs(slow - fast).max() > self._tolerance * scale and self._is_steady(sizes, inputs, slow - fast):
                worst = np.abs(slow - fast).argmax()
                raise NotFound(
                    "grammar",
                    f"a formula fits {box.name} at small sizes, but at {box.signature.describe(sizes)} it gives "
                    f"{fast.flat[worst]:.12g} where the function gives {slow.flat[worst]:.12g}. "
                    "Look for a branch on a size or a value, or for an overflow, in the function",
                )
        return compared

    def _is_steady(self, sizes: Sizes, inputs: Inputs, gap: NDArray[Any]) -> bool:
        """A true difference barely moves when the inputs do, and one from rounding jumps about."""
        for nudge in NUDGES if self._box.scalable else ():
            pair = self._both(sizes, self._box.scaled(inputs, 1 + nudge))
            if pair is None or np.abs(pair[0] - pair[1] - gap).max() > 0.1 * np.abs(gap).max():
                return False
        return True

    def _both(self, sizes: Sizes, inputs: Inputs) -> tuple[NDArray[Any], NDArray[Any]] | None:
        try:
            [slow] = self._box.values(sizes, [inputs])
            start = time.thread_time()
            with np.errstate(all="ignore"):
                fast = np.asarray(self._fast(*(array.astype(np.float64)[()] for array in inputs)), dtype=np.float64)
            self._fast_seconds = time.thread_time() - start
        except (Undefined, OverflowError):
            return None
        return (slow.astype(np.float64), fast) if np.isfinite(fast).all() else None
