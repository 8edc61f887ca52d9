"""Running an experiment's parts side by side, with limits that other work on the machine changes little."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeAlias

from identity_search.budget import Budget

Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in `map`. The function and the items can be pickled, and each item takes one core."""


def on_every_core(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """A `Map` with a process for each core."""
    with ProcessPoolExecutor(Budget().jobs, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(work, items))


class ProcessorBudget(Budget):
    """One core, and a limit on the time that this process computes."""

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout, jobs=1)
        self._processor = time.process_time()

    @property
    def elapsed(self) -> float:
        return time.process_time() - self._processor
