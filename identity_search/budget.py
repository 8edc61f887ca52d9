"""The time, memory and cores that one run may use, and its channel for progress."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import TypeVar

import psutil

from identity_search.container import usable_cores, usable_memory
from identity_search.errors import BadInput, NotFound

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_MEMORY = 3.5e9
"""Bytes. It leaves more than half of an 8 GB laptop to other programs."""
_LONG_MAP = 0.5
"""Seconds of work left in a `map`, from which the other cores have enough to do while the caller does a chore."""


class Budget:
    """Long loops call `tick` at least every 50 ms or so, and `reserve` before they allocate much."""

    def __init__(
        self,
        timeout: float | None = None,
        memory: float | None = None,
        jobs: int | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        for name, value in (("timeout", timeout), ("memory", memory), ("jobs", jobs)):
            if value is not None and not (isinstance(value, Integral if name == "jobs" else Real) and float(value) > 0):
                raise BadInput(f"--{name} must be a number above zero, not {value!r}")
        self.started = time.monotonic()
        self.timeout = math.inf if timeout is None else float(timeout)
        self._process = psutil.Process()
        usual = min(DEFAULT_MEMORY, usable_memory() / 2)
        # The limit counts the whole process, and a caller's own data may already fill the usual amount.
        self.memory = memory or max(usual, self._process.memory_info().rss + usual / 2)
        self.jobs = int(jobs or usable_cores())
        self.spent: dict[str, float] = defaultdict(float)
        """Seconds by phase. A phase inside another is not counted twice."""
        self.progress = progress
        self._phases: list[str] = []
        self._chores: dict[int, list[Callable[[], object]]] = {}
        """By the thread that is to do them."""
        self._abandoned = threading.Event()
        self._pool = ThreadPoolExecutor(max(1, self.jobs - 1))

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def remaining(self) -> float:
        return self.timeout - self.elapsed

    @property
    def free_memory(self) -> float:
        return float(self.memory - self._process.memory_info().rss)

    def tick(self) -> None:
        """Raise `NotFound` if time has run out, or if another item of the same `map` has failed."""
        if self.remaining < 0 or self._abandoned.is_set():
            raise self.out_of_time()

    def out_of_time(self) -> NotFound:
        return NotFound("time", f"time ran out after {self.timeout:g} s. Raise --timeout")

    def reserve(self, size: float, purpose: str) -> None:
        """Raise `NotFound` unless `size` more bytes fit in the limit."""
        if size > (free := self.free_memory):
            used = f"with {(self.memory - free) / 1e9:.2g} GB in use"
            raise NotFound(
                "memory", f"memory ran out at {self.memory / 1e9:.3g} GB, for {purpose}, {used}. Raise --memory"
            )

    def report(self, status: str) -> None:
        if self.progress:
            self.progress(status)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Book the time inside to `name`. For the main thread only."""
        start = time.monotonic()
        self._phases.append(name)
        try:
            yield
        finally:
            seconds = time.monotonic() - start
            self.spent[self._phases.pop()] += seconds
            if self._phases:
                self.spent[self._phases[-1]] -= seconds

    @contextmanager
    def meanwhile(self, *chores: Callable[[], object]) -> Iterator[None]:
        """Inside, the caller of a long `map` does these Python jobs in turn, while the other cores run its kernels.

        A chore may never run, so it should only fill a cache. For the main thread only.
        """
        earlier, self._chores = self._chores, {threading.get_ident(): list(chores)}
        try:
            yield
        finally:
            self._chores = earlier

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Run `work`, which should release the GIL, on all cores. If one item fails, the others stop."""
        listed = list(enumerate(items))
        waiting = iter(listed)
        results: dict[int, R] = {}

        def drain(chores: list[Callable[[], object]]) -> None:
            try:
                for number, item in waiting:
                    self.tick()
                    start = time.monotonic()
                    results[number] = work(item)
                    if chores and (time.monotonic() - start) * (len(listed) - len(results)) > _LONG_MAP:
                        with suppress(NotFound):  # it is raised again when the chore's result is needed
                            chores.pop(0)()
            finally:
                listed.clear()  # so that nothing more is started after a failure

        # The caller works too, since a thread takes as long to wake as a small item takes to run.
        helpers = [self._pool.submit(drain, []) for _ in range(min(self.jobs, len(listed)) - 1)]
        try:
            drain(self._chores.get(threading.get_ident(), []) if helpers else [])
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException:
            self._abandoned.set()
            wait([helper for helper in helpers if not helper.cancel()])
            self._abandoned.clear()
            raise
        return [results[number] for number in range(len(results))]
