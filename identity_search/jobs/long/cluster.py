"""Spreading work over a Dask cluster. Each task is repeatable, so Dask can redo what a lost worker held.

Dask carries code and data as pickles, so a cluster and its user have to trust each other. None of them is stored.
"""

import logging
import math
import pickle
import queue
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Samples, Target
from identity_search.jobs.long.relay import Relay, join_samples
from identity_search.verify.oracles.function.call import Done, Function, Invocation, perform, run_here

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 3
"""How long to wait for the scheduler."""
WORKER_SECONDS = 10
"""How long to wait for a first worker."""
TASK_SECONDS = 0.1
"""Less work than this is not worth sending."""
_POLL_SECONDS = 0.05
"""How often the budget is looked at while the workers are busy."""


class Cluster:
    def __init__(self, address: str) -> None:
        """Connects to the scheduler. Call `close` when done."""
        try:
            import distributed
        except ImportError:
            raise BadInput('a cluster needs Dask. Install it with: pip install ".[cluster]"') from None
        self._address = address = address.strip()
        if not re.fullmatch(r"(\w+://)?[^/\s]+:\d{1,5}/?", address):
            raise BadInput(f"{address!r} is not the address of a scheduler. Write it as in tcp://HOST:8786")
        for name in ("distributed", "distributed.client"):  # they log what is also raised, and explained below
            logging.getLogger(name).setLevel(logging.CRITICAL)
        connection: Future[Any] = Future()

        def connect() -> None:
            try:
                client = distributed.Client(address.rstrip("/"), timeout=CONNECT_SECONDS, set_as_default=False)
                connection.set_result(client)
            except Exception as error:
                connection.set_exception(error)

        # Dask's own time limit does not cover a server that accepts and then says nothing, such as its dashboard.
        threading.Thread(target=connect, daemon=True).start()
        try:
            self._client = connection.result(CONNECT_SECONDS + 1)
        except Exception as error:
            raise BadInput(
                f"no Dask scheduler answers at {address} ({str(error) or 'something else listens there'}). "
                "Check the address and the port, or run `dask scheduler` there"
            ) from None
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            self.close()
            raise BadInput(
                f"the cluster at {address} has no workers. Start some with `dask worker {address}`"
            ) from None

    def close(self) -> None:
        self._client.close()

    def map(self, work: Callable[[T], R], items: Sequence[T], budget: Budget) -> list[R]:
        """`work` on each item, in order. An error in `work` is raised here."""
        with closing(self._as_completed(work, items, budget)) as completed:
            results = dict(completed)
        return [results[position] for position in range(len(items))]

    def run_calls(self, function: Function, calls: Sequence[Invocation], done: Done, budget: Budget) -> None:
        """A `Runner`. A call that raises on a worker is made again here, since the fault may be that worker's alone."""
        if len(calls) == 1:
            run_here(function, calls, done, budget)
            return
        failed: list[int] = []
        with closing(self._as_completed(partial(perform, function), calls, budget)) as completed:
            for position, outcome in completed:
                if outcome.fault == "raises":
                    failed.append(position)
                else:
                    done(position, outcome)
        if failed:
            run_here(function, [calls[p] for p in failed], lambda index, again: done(failed[index], again), budget)

    def _as_completed(self, work: Callable[[T], R], items: Sequence[T], budget: Budget) -> Generator[tuple[int, R]]:
        """Each position and result, as it comes in."""
        # Sent once, and as a task rather than as data, so that it survives the loss of any worker.
        code, arguments = _by_value(work), list(map(pickle.dumps, items))
        try:
            packed = self._client.submit(bytes, code, pure=False)
            futures = self._client.map(_attempt, [packed] * len(items), arguments, pure=False)
        except Exception as failure:
            raise self._cluster_error(failure) from None
        positions = {future.key: position for position, future in enumerate(futures)}
        fetched: queue.SimpleQueue[tuple[int, Any, Exception | None]] = queue.SimpleQueue()

        def fetch(future: Any) -> None:
            """It takes as long as the transfer does, or as computing it again if its worker goes down meanwhile."""
            try:
                result, error = future.result()
            except Exception as failure:
                result, error = None, self._cluster_error(failure)
            fetched.put((positions[future.key], result, error))

        try:
            for future in futures:
                future.add_done_callback(lambda done: threading.Thread(target=fetch, args=[done], daemon=True).start())
            for _ in futures:
                position, result, error = _wait_for(fetched, budget)
                if error:
                    raise error
                yield position, result
        finally:
            for future in (*futures, packed):
                future.release()

    def _cluster_error(self, failure: Exception) -> BadInput:
        return BadInput(
            f"the cluster at {self._address} could not do the work ({type(failure).__name__}: {failure}). Check "
            "that it is running, and that its workers have the same Python, identity-search and libraries"
        )


class SpreadSamples(Relay):
    """A formula target whose costly samples are taken by the workers."""

    def __init__(self, target: Target, cluster: Cluster) -> None:
        super().__init__(target)
        self._cluster = cluster

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        seconds = self.work(sizes)
        if not TASK_SECONDS < seconds * len(span) < math.inf:
            return self.target.sample(sizes, prime, stream, span, budget)
        length = math.ceil(TASK_SECONDS / seconds)
        parts = [span[start : start + length] for start in range(0, len(span), length)]
        work = partial(_sample, self.target, sizes, prime, stream, budget.remaining)
        return join_samples(self._cluster.map(work, parts, budget))


def _wait_for(items: queue.SimpleQueue[T], budget: Budget) -> T:
    while True:
        budget.tick()
        with suppress(queue.Empty):
            return items.get(timeout=_POLL_SECONDS)


def _sample(target: Target, sizes: Sizes, prime: int, stream: int, timeout: float, span: range) -> Samples:
    return target.sample(sizes, prime, stream, span, Budget(timeout, jobs=1))


def _attempt(work: bytes, item: bytes) -> tuple[object, Exception | None]:
    """On a worker. An error of the work itself is returned, which tells it from a failure of the cluster."""
    function, argument = pickle.loads(work), pickle.loads(item)
    try:
        return function(argument), None
    except Exception as error:
        return None, error


def _by_value(work: object) -> bytes:
    """Pickled along with the code of the user's own modules, which the workers need not have."""
    import cloudpickle

    registered = cloudpickle.list_registry_pickle_by_value()
    own = [module for module in _users_modules() if module.__name__ not in registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(work))
    except Exception as error:
        raise BadInput(
            f"the function cannot be sent to the cluster ({error}). Have it open files and connections itself, "
            "or run without --cluster"
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _users_modules() -> Iterator[ModuleType]:
    """The imported Python files that belong neither to an installed library nor to this package."""
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and module.__name__ == name and name.partition(".")[0] != "identity_search":
            file = vars(module).get("__file__") or ""
            if file.endswith(".py") and not file.startswith(installed):
                yield module
