"""Timing the slow and the fast form on growing random inputs."""

import math
import operator
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.errors import NotFound
from identity_search.ir.answer import Answer
from identity_search.ir.cost import DEFAULT_SIZE, amount
from identity_search.ir.signature import Shape, Signature, Sizes
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.jobs.find.request import Request, Slow
from identity_search.modular.draw import uniform_inputs
from identity_search.modular.field import primes
from identity_search.verify.oracles.formula import FormulaTarget
from identity_search.verify.oracles.function.silence import silence_output
from identity_search.verify.precise.number import precise
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.values.gauge import Arrays, rounding_error, typical_inputs
from identity_search.verify.values.sizes import ValidSizes, in_proportion

LONGEST_CALL = 0.5
"""Seconds. Sizes stop growing when the next call looks like taking longer."""
MAX_ENTRIES = 4_000_000
"""In one array, which is then 32 MB."""
MAX_ROWS = 6
MAX_EXACT_SECONDS = 1.0
"""For the exact value behind one row's error, by estimate."""
_ON_PRECISE = "on exact and 256-bit numbers, which is several times slower than loops in Python"

SlowSide = FormulaTarget | Callable[..., Any]


class TimedRow(NamedTuple):
    sizes: Sizes
    slow: float
    fast: float
    """Seconds for one value."""
    error: float | None
    """Of the fast form in float64, relative to the exact value. None where that is zero or too costly to compute."""
    stored: tuple[int, ...] = ()
    """The entries of each sparse input."""

    @property
    def speedup(self) -> float:
        return self.slow / self.fast


def slow_side(request: Request, slow: Slow) -> SlowSide:
    """What to time: the user's own function, or the formula by brute force on this machine."""
    if slow.formula and request.function is None:
        return FormulaTarget(slow.formula)
    signature = slow.target.signature
    convert: list[Callable[[Any], Any]]
    convert = signature.as_arguments([each.of for each in slow.convention], [int] * len(signature.dims))
    return lambda *arguments: request.loaded_function(*map(operator.call, convert, arguments))


def measure(answer: Answer, slow: SlowSide, budget: Budget, stored: Mapping[int, int]) -> list[TimedRow]:
    """The sizes grow towards the typical ones, until a call takes too long or the budget's time is up.

    `stored` has the typical stored entries of sparse inputs, by position, where the user gave them.
    """
    program, fast, signature = ProgramSide(answer), compile_export(answer), answer.signature
    typical = answer.typical or (DEFAULT_SIZE,) * len(signature.dims)
    timed: list[tuple[TimedRow, Arrays]] = []
    for sizes in _growing(answer, typical):
        expected = _next_seconds([row for row, _ in timed])
        if isinstance(slow, FormulaTarget) and timed:
            expected = max(expected, slow.seconds(sizes, 1, "modular" if slow.is_modular else "precise") / 4)
        if expected > min(LONGEST_CALL, budget.remaining / 4):
            break
        budget.report(f"timing both forms at {signature.describe(sizes)}")
        densities = {at: _density(signature.inputs[at].shape, count, typical, sizes) for at, count in stored.items()}
        try:
            with silence_output(threading.current_thread()):
                timed += islice(_timings(program, fast, slow, sizes, densities, budget), 1)
        except (OverflowError, OutOfReach, NotFound):
            break

    rows = []
    for position in sorted({round(at) for at in np.linspace(0, len(timed) - 1, min(len(timed), MAX_ROWS))}):
        row, inputs = timed[position]
        is_affordable = program.seconds(row.sizes, 1, "precise") <= MAX_EXACT_SECONDS and budget.remaining > 2
        rows.append(row._replace(error=rounding_error(program, inputs, row.sizes, budget)) if is_affordable else row)
    return rows


def _timings(
    program: ProgramSide,
    fast: Callable[..., Any],
    slow: SlowSide,
    sizes: Sizes,
    densities: Mapping[int, float],
    budget: Budget,
) -> Iterator[tuple[TimedRow, Arrays]]:
    """One for each kind of input on which both forms have a value."""
    signature = program.signature
    for inputs in typical_inputs(signature, sizes, densities).values():
        passed = program.as_passed(inputs)
        stored = tuple(array.nnz for each, array in zip(signature.inputs, passed, strict=True) if each.sparse)
        with suppress(ValueError, ZeroDivisionError, Undefined), np.errstate(all="ignore"):
            fast_seconds = best_time(partial(fast, *signature.as_arguments(passed, sizes)))
            slow_seconds = best_time(_slow_call(slow, signature, sizes, inputs, budget))
            yield TimedRow(sizes, slow_seconds, fast_seconds, None, stored), inputs


def format_rows(answer: Answer, rows: Sequence[TimedRow], is_modular: bool = True) -> str:
    if not rows:
        return "Nothing was timed: no size gave a value from both forms in the time left."
    sparse = [each.name for each in answer.signature.inputs if each.sparse]
    table = [("sizes", "slow", "fast", "speed-up", "float error")]
    for row in rows:
        speedup = f"{row.speedup:,.0f}×" if row.speedup >= 10 else f"{row.speedup:.2g}×"
        error = "-" if row.error is None else f"{row.error:.0e}" if row.error else "0"
        stored = "".join(f", {name} = {count}" for name, count in zip(sparse, row.stored, strict=True))
        table.append(
            (answer.signature.describe(row.sizes) + stored, duration(row.slow), duration(row.fast), speedup, error)
        )
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ["   ".join([sizes.ljust(first), *map(str.rjust, cells, widths)]) for sizes, *cells in table]
    slow = "the built-in brute-force evaluator, " + ("modulo a prime" if is_modular else _ON_PRECISE)
    slow = "your function" if answer.source.kind == "python" else slow
    return "\n".join(
        [
            *lines,
            "",
            f"slow: {slow}. fast: the NumPy export, on random float64 inputs.",
            "float error: of the fast form, relative to exact arithmetic (-: the value is zero, or too costly to get).",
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
    signature, longest = answer.signature, max([*typical, 4])
    steps = [4]
    while steps[-1] < longest:
        steps.append(min(longest, steps[-1] + steps[-1] // 4))
    shapes = [signature.result, *(each.shape for each in signature.inputs)]
    candidates = ValidSizes(answer.minimum, answer.conditions).move_inside(
        in_proportion(signature, typical, step) for step in steps
    )
    return takewhile(lambda sizes: max(amount(shape, sizes) for shape in shapes) <= MAX_ENTRIES, candidates)


def _density(shape: Shape, stored: int, typical: Sizes, sizes: Sizes) -> float:
    """The stored entries are the same power of all entries as they are at the typical sizes."""
    entries = amount(shape, sizes)
    return float(entries ** math.log(stored, max(amount(shape, typical), 2)) / entries)


def _next_seconds(rows: Sequence[TimedRow]) -> float:
    """Steps get longer, so the next is taken to grow by more than the last did."""
    times = [max(row.slow, row.fast) for row in rows[-2:]]
    return float(times[-1] * max(1, times[-1] / times[0]) ** 1.5) if times else 0.0


def _slow_call(
    slow: SlowSide, signature: Signature, sizes: Sizes, inputs: Arrays, budget: Budget
) -> Callable[[], object]:
    if isinstance(slow, FormulaTarget):
        if not slow.is_modular:
            return partial(slow.value_at, [precise(array) for array in inputs], sizes, budget)
        prime = next(primes(0))
        residues = uniform_inputs(signature, sizes, prime, np.random.default_rng(0), range(1, 2))
        return partial(slow.evaluate, residues, sizes, prime, budget)
    function = slow

    def call() -> None:
        try:
            result = function(*signature.as_arguments([array.copy() for array in inputs], sizes))
        except Exception as error:
            raise Undefined(str(error)) from error
        if isinstance(result, float) and math.isnan(result):
            raise Undefined("it returns nan")

    return call
