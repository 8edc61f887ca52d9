"""Timing the slow and the fast form on growing random inputs."""

import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.export.digits import MAX_WORK, Floats, Gauge, normal_inputs
from identity_search.model.answer import Answer
from identity_search.model.cost import DEFAULT_SIZE, amount
from identity_search.model.signature import Sizes
from identity_search.model.target import OutOfReach, Undefined
from identity_search.modular.draw import uniform_inputs
from identity_search.modular.field import primes
from identity_search.run.find.request import Request, Slow
from identity_search.target.formula import FormulaTarget

LONGEST_CALL = 0.5
"""Seconds. Sizes stop growing when the next call looks like taking longer."""
MAX_ENTRIES = 4_000_000
MAX_ROWS = 6

SlowSide = FormulaTarget | Callable[..., Any]


class Row(NamedTuple):
    sizes: Sizes
    slow: float
    fast: float
    """Seconds for one value."""
    error: float | None
    """Of the fast form in float64, relative to the exact value. None where that is zero or too dear to compute."""

    @property
    def speedup(self) -> float:
        return self.slow / self.fast


def slow_side(request: Request, slow: Slow) -> SlowSide:
    """What to time: the user's own function, or the formula by brute force on this machine."""
    return FormulaTarget(slow.formula) if slow.formula else request.loaded_function


def measure(answer: Answer, slow: SlowSide, budget: Budget, typical: Sizes | None = None) -> list[Row]:
    """The sizes grow towards the typical ones, until a call takes too long or the budget's time is up."""
    gauge, signature = Gauge(answer), answer.signature
    rng = np.random.default_rng(0)
    timed: list[tuple[Row, list[Floats]]] = []
    for sizes in _growing(answer, typical or (DEFAULT_SIZE,) * len(signature.dims)):
        expected = _next_seconds([row for row, _ in timed])
        if isinstance(slow, FormulaTarget) and timed:
            expected = max(expected, slow.seconds(sizes, 1) / 4)
        if expected > min(LONGEST_CALL, budget.remaining / 4):
            break
        budget.report(f"timing both forms at {signature.describe(sizes)}")
        inputs = normal_inputs(signature, sizes, rng)
        try:
            with np.errstate(all="ignore"):
                fast = best_time(partial(gauge.fast, *inputs))
                timed.append((Row(sizes, best_time(_slow_call(slow, sizes, inputs, budget)), fast, None), inputs))
        except (ValueError, Undefined):  # one of the forms has no value at these sizes
            continue
        except (OverflowError, OutOfReach, NotFound):
            break

    rows = []
    for position in sorted({round(at) for at in np.linspace(0, len(timed) - 1, min(len(timed), MAX_ROWS))}):
        row, inputs = timed[position]
        affordable = gauge.exact_work(row.sizes) <= MAX_WORK and budget.remaining > 2
        rows.append(row._replace(error=gauge.error(inputs, gauge.exact(inputs))) if affordable else row)
    return rows


def format_rows(answer: Answer, rows: Sequence[Row]) -> str:
    if not rows:
        return "Nothing was timed: no size gave a value from both forms in the time left."
    table = [("sizes", "slow", "fast", "speed-up", "float error")]
    for row in rows:
        speedup = f"{row.speedup:,.0f}×" if row.speedup >= 10 else f"{row.speedup:.2g}×"
        error = "-" if row.error is None else f"{row.error:.0e}" if row.error else "0"
        table.append((answer.signature.describe(row.sizes), duration(row.slow), duration(row.fast), speedup, error))
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ["   ".join([sizes.ljust(first), *map(str.rjust, cells, widths)]) for sizes, *cells in table]
    slow = "your function" if answer.source.kind == "python" else "the built-in brute-force evaluator, modulo a prime"
    return "\n".join(
        [
            *lines,
            "",
            f"slow: {slow}. fast: the NumPy export, on standard normal float64 inputs.",
            "float error: of the fast form, relative to exact arithmetic (-: the value is zero, or too dear to get).",
        ]
    )


def best_time(call: Callable[[], object], seconds: float = 0.02) -> float:
    """The quickest of as many calls as fit in this time. Unless the first is long, there are at least three."""
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 10 * seconds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    value, unit = (
        (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    )
    return f"{value:.{1 if value < 10 else 0}f} {unit}"


def _growing(answer: Answer, typical: Sizes) -> Iterator[Sizes]:
    """Each size is the same power of its typical size, so that a long axis stays the long one."""
    signature, longest = answer.signature, max([*typical, 4])
    size, last = 4, None
    while size <= longest:
        power = math.log(size) / math.log(longest)
        sizes = tuple(max(round(each**power), low) for each, low in zip(typical, answer.minimum, strict=True))
        if (
            max(amount(shape, sizes) for shape in (signature.result, *(x.shape for x in signature.inputs)))
            > MAX_ENTRIES
        ):
            return
        if sizes != last:
            yield (last := sizes)
        size = max(size + 1, min(longest, size + size // 4))


def _next_seconds(rows: Sequence[Row]) -> float:
    """Steps get longer, so the next is taken to grow by more than the last did."""
    times = [max(row.slow, row.fast) for row in rows[-2:]]
    return float(times[-1] * max(1, times[-1] / times[0]) ** 1.5) if times else 0.0


def _slow_call(slow: SlowSide, sizes: Sizes, inputs: Sequence[Floats], budget: Budget) -> Callable[[], object]:
    if isinstance(slow, FormulaTarget):
        prime = next(primes(0))
        residues = uniform_inputs(slow.signature, sizes, prime, np.random.default_rng(0), range(1, 2))
        return partial(slow.evaluate, residues, sizes, prime, budget)
    function = slow

    def call() -> None:
        try:
            with redirect_stdout(io.StringIO()):  # standard output is for the answer
                function(*(array.copy() if array.ndim else float(array) for array in inputs))
        except Exception as error:
            raise Undefined(str(error)) from error

    return call
