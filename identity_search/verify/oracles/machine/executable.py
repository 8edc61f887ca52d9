"""A compiled formula at fixed sizes: its work, and running it on blocks of samples."""

import math
from collections.abc import Sequence

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.target import OutOfReach, Residues, Undefined
from identity_search.modular.field import balanced_residues, residue
from identity_search.modular.lanes import aligned_zeros
from identity_search.verify.oracles.machine.builder import Assembly
from identity_search.verify.oracles.machine.interpreter import LANES, Status, interpret

MAX_WIDTH = 15 * LANES
"""An odd multiple of a cache line, so that the rows do not compete for the same places in the cache."""
MIN_WIDTH = 3 * LANES
CACHE_BYTES = 1 << 20
MAX_BYTES = 400_000_000
"""For the rows of one block."""

STEP_SECONDS = 3.5e-9
SWEEP_SECONDS = 2e-10
"""For one sample."""
COPY_SECONDS = 1e-8
"""To draw or copy one entry of an input or the result."""
LOOKUP_SECONDS = 3e-8
"""To build and copy one entry of a table of states."""
CALL_SECONDS = 0.03
"""The kernel pauses this often, so that Ctrl-C and the timeout hold."""

_FAILURES = {
    Status.DIVIDED_BY_ZERO: "the formula divides by zero, or takes the mean of nothing",
    Status.OUT_OF_RANGE: "an index or a factorial in the formula is out of range",
}


class Executable:
    def __init__(self, assembly: Assembly, inputs: Sequence[int], result: int, shape: tuple[int, ...]) -> None:
        """`inputs` and `result` are first rows."""
        self._code = np.array(assembly.top.code, dtype=np.int64)
        self._registers, self._presets = assembly.registers, assembly.presets
        self._lookups, self._lookup_entries = assembly.lookups, assembly.lookup_entries
        self._rows, self._constants = assembly.rows, assembly.constants
        self._steps, self._sweeps = assembly.steps, assembly.sweeps
        self._inputs, self._result, self._shape = inputs, result, shape
        lane_bytes = 8 * LANES * self._rows
        if lane_bytes + 8 * self._registers > MAX_BYTES:
            raise OutOfReach(f"the formula's arrays would take over {MAX_BYTES // 10**6} MB")
        self._width = min(MAX_WIDTH, max(MIN_WIDTH, CACHE_BYTES // lane_bytes * LANES), MAX_BYTES // lane_bytes * LANES)

    def seconds(self, samples: int) -> float:
        """An estimate for one core. Up to `LANES` samples take as long as one."""
        one_block = self._steps * STEP_SECONDS + self._lookup_entries * LOOKUP_SECONDS
        stepping = math.ceil(samples / self._width) * one_block
        return stepping + _pad_to_lanes(samples) * self._sweeps * SWEEP_SECONDS + samples * self._rows * COPY_SECONDS

    def run(self, inputs: Sequence[Residues], prime: int, budget: Budget) -> Residues:
        samples = inputs[0].shape[-1]
        try:
            constants = np.array([[residue(value, prime)] for _, value in self._constants])
        except ZeroDivisionError:
            raise OutOfReach(f"the prime {prime} divides a denominator in the formula") from None
        jobs = budget.jobs if self.seconds(samples) > CALL_SECONDS / 10 else 1
        width = min(self._width, _pad_to_lanes(max(1, math.ceil(samples / jobs))))
        if (size := 8 * width * self._rows * jobs) > CACHE_BYTES * 16:
            budget.reserve(size, "the values of the formula")
        values = np.empty((math.prod(self._shape), samples))

        def fill(start: int) -> None:
            block = slice(start, min(start + width, samples))
            values[:, block] = self._run_block([x[..., block] for x in inputs], constants, prime, budget)

        if jobs > 1:
            budget.map(fill, range(0, samples, width))
        else:
            for start in range(0, samples, width):
                budget.tick()
                fill(start)
        return balanced_residues(values.reshape(*self._shape, samples), prime)

    def _run_block(self, inputs: Sequence[Residues], constants: Residues, prime: int, budget: Budget) -> Residues:
        samples = inputs[0].shape[-1]
        width = _pad_to_lanes(samples)
        rows = aligned_zeros(self._rows, width, np.float64)
        flat = rows.reshape(-1)
        rows[[row for row, _ in self._constants]] = constants
        for first, array in zip(self._inputs, inputs, strict=True):
            rows[first : first + array.size // samples, :samples] = array.reshape(-1, samples)
        ints = np.zeros(self._registers, dtype=np.int64)
        for first, preset in self._presets:
            ints[first : first + len(preset)] = preset
        for first, build in self._lookups:
            budget.tick()
            table = build().ravel()
            ints[first : first + table.size] = table
        fuel = int(CALL_SECONDS / (STEP_SECONDS + width * SWEEP_SECONDS))
        while (status := Status(interpret(self._code, ints, flat, width // LANES, prime, fuel))) is Status.PAUSED:
            budget.tick()
        if status is not Status.DONE:
            raise Undefined(_FAILURES[status])
        return rows[self._result : self._result + math.prod(self._shape), :samples]


def _pad_to_lanes(samples: int) -> int:
    return math.ceil(samples / LANES) * LANES
