"""Calling a user's function: on its own copies of the inputs, silenced, and never past the budget.

A call and its outcome are plain data, so that a checkpoint can replay them and a cluster can carry them.
"""

import ctypes
import queue
import reprlib
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.signature import Signature, Sizes
from identity_search.ir.target import Undefined
from identity_search.verify.oracles.function.convention import Convention, Passing, as_array
from identity_search.verify.oracles.function.exact import Exact, rational
from identity_search.verify.oracles.function.silence import silence_output
from identity_search.verify.oracles.function.watch import Branching, Watch

T = TypeVar("T")
Function: TypeAlias = Callable[..., Any]
Inputs: TypeAlias = tuple[NDArray[Any], ...]
Failure: TypeAlias = Literal["raises", "not finite", "not numbers", "not exact"]

_PACKAGE = Path(__file__).parents[3]
_POLL_SECONDS = 0.05
"""How often the budget is looked at during a call."""
_UNWIND_SECONDS = 0.2
"""How long an abandoned call is waited for. One that is inside compiled code is left behind."""


@dataclass(frozen=True)
class Invocation:
    """One call to make."""

    inputs: Inputs
    exact: bool = False
    """Whether the function gets the same values as object arrays of `Exact`."""
    repeat: int = 0
    """Tells apart calls that are made again on purpose."""
    watched: tuple[int, ...] | None = None
    """If set, the call is for its steps and branchings only. With `exact` it then gets `Watched` numbers, and
    comparisons are noted for the inputs at these positions."""
    convention: Convention = ()
    """Empty for NumPy's arrays of floats."""


@dataclass(frozen=True)
class CallOutcome:
    values: NDArray[Any]
    """Floats, or for an exact call integers and Fractions. Empty after a fault, and for a watched call."""
    processor: float
    """The seconds of processor time that the call took."""
    fault: Failure | None = None
    detail: str = ""
    """What the function did, as in "raises KeyError: 3"."""
    steps: int = 0
    branchings: tuple[Branching, ...] = ()
    """What a watched call did, up to its end or its fault."""


Done: TypeAlias = Callable[[int, CallOutcome], None]
Runner: TypeAlias = Callable[[Function, Sequence[Invocation], Done, Budget], None]
"""Makes the calls in any order, and hands over each position and outcome as soon as it has them."""


class _Unusable(Exception):
    """Its arguments are a `Failure` and the detail."""


class _Abandoned(BaseException):
    """Raised inside a call whose result is no longer wanted."""


def run_here(function: Function, calls: Sequence[Invocation], done: Done, budget: Budget) -> None:
    """The calls run on a thread of their own, which leaves this one free to notice Ctrl-C and the time limit."""
    outcomes: queue.SimpleQueue[CallOutcome] = queue.SimpleQueue()
    stop = threading.Event()

    def work() -> None:
        try:
            for call in calls:
                if not stop.is_set():
                    outcomes.put(perform(function, call))
        except _Abandoned:
            pass

    thread = threading.Thread(target=work, daemon=True)
    position = 0
    with silence_output(thread):
        try:
            thread.start()
            while position < len(calls):
                budget.tick()
                try:
                    outcome = outcomes.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
                done(position, outcome)
                position += 1
        except BaseException:
            stop.set()
            if thread.ident and thread.is_alive():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(_Abandoned))
                thread.join(_UNWIND_SECONDS)
            raise


def perform(function: Function, call: Invocation) -> CallOutcome:
    """Make the call on this thread. Whatever goes wrong in the function is an outcome, not an error."""
    watch = Watch()
    if not call.exact:
        arrays = list(call.inputs)
    elif call.watched is None:
        arrays = list(map(_exact, call.inputs))
    else:
        arrays = [watch.numbers(array, position in call.watched) for position, array in enumerate(call.inputs)]
    started = time.thread_time()
    values = np.empty(0)
    fault: Failure | None = None
    detail = ""
    try:
        with np.errstate(all="ignore"):
            arguments = list(map(Passing.of, call.convention or [Passing()] * len(arrays), arrays))
            if call.watched is None:
                values = _numbers(function(*arguments), call)
            else:
                with watch.counting_lines():
                    function(*arguments)
    except _Unusable as unusable:
        fault, detail = unusable.args
    except _Abandoned:
        raise
    except BaseException as error:  # also sys.exit
        fault, detail = "raises", f"raises {describe_error(error)}"
    return CallOutcome(
        values, time.thread_time() - started, fault, detail, watch.steps, tuple(sorted(watch.branchings))
    )


def result_of(
    function: Function, signature: Signature, convention: Convention, inputs: Inputs, sizes: Sizes, budget: Budget
) -> Any:
    """Whatever one call returns, with `integer` inputs taken from the sizes. Raises `Undefined` if the call raises."""

    def call() -> Any:
        return function(
            *signature.as_arguments(list(map(Passing.of, convention or [Passing()] * len(inputs), inputs)), sizes)
        )

    try:
        return run_apart(call, budget)
    except Undefined as error:
        raise Undefined(f"at {signature.describe(sizes)}, it {error}") from None


def run_apart(work: Callable[[], T], budget: Budget) -> T:
    """As a call is run: silenced, and never past the budget. Any error becomes the cause of an `Undefined`."""
    results: list[T] = []
    errors: list[Exception] = []

    def keeping() -> int:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)
            raise
        return 0

    def require_value(_: int, outcome: CallOutcome) -> None:
        if outcome.fault:
            raise Undefined(outcome.detail) from next(iter(errors), None)

    run_here(keeping, [Invocation(())], require_value, budget)
    return results[0]


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def describe_error(error: BaseException) -> str:
    """The error, and the last line that ran in the user's own file."""
    text = f"{type(error).__name__}: {error}"[:500].removesuffix(": ")
    frames = [each for each in traceback.extract_tb(error.__traceback__) if _PACKAGE not in Path(each.filename).parents]
    if not frames:
        return text
    frame = [each for each in frames if each.filename == frames[0].filename][-1]
    return f"{text} ({Path(frame.filename).name}, line {frame.lineno}{f': {frame.line}' if frame.line else ''})"


def _exact(array: NDArray[Any]) -> NDArray[Any]:
    entries = [Exact(int(x) if x == int(x) else fmpq(*x.as_integer_ratio())) for x in array.ravel().tolist()]
    return np.array(entries, dtype=object).reshape(array.shape)


def _numbers(result: Any, call: Invocation) -> NDArray[Any]:
    def not_numbers() -> _Unusable:
        return _Unusable("not numbers", f"returns {reprlib.repr(result)}")

    try:
        array = as_array(result)
    except (ValueError, TypeError, RuntimeError):
        raise not_numbers() from None
    if array.dtype.kind in "biufc" and any(map(np.iscomplexobj, call.inputs)):
        return _finite(array.astype(np.complex128))
    if array.dtype.kind == "c" and not array.imag.any():
        array = array.real
    if array.dtype.kind not in "biufO":
        raise not_numbers()
    if array.dtype == object and not all(isinstance(x, Exact | Real | Decimal) for x in array.flat):
        raise not_numbers()
    if call.exact:
        if not any(isinstance(entry, Exact) for entry in array.flat) and any(array.flat):
            raise _Unusable("not exact", "returns floats")
        entries = [x if type(x) is int else Fraction(int(x.p), int(x.q)) for x in map(rational, array.flat)]
        return np.array(entries, dtype=object).reshape(array.shape)
    return _finite(array.astype(np.float32 if array.dtype == np.float32 else np.float64))


def _finite(array: NDArray[Any]) -> NDArray[Any]:
    if not np.isfinite(array).all():
        raise _Unusable("not finite", "returns nan or inf")
    return array
