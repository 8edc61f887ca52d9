"""A user's function as a black box: inputs of given sizes go in, and values and counts of work come out."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.errors import NotFound
from identity_search.ir.signature import Signature, Sizes, extents
from identity_search.ir.target import Undefined
from identity_search.modular.draw import draw_inputs
from identity_search.verify.oracles.function.call import CallOutcome, Function, Inputs, Invocation, Runner, name_of
from identity_search.verify.oracles.function.convention import Convention
from identity_search.verify.oracles.function.watch import Branching
from identity_search.verify.oracles.function.work import CallWork, Measurement

MAX_ENTRIES = 300_000
"""The most entries in the inputs and result of one call."""
EXACT_RANGE = 1 << 20
"""Of the entries of exact samples: nearly as many values as there are residues."""
DENSE = 2
"""The number of a sample whose binary inputs are mostly ones, but not all."""
STEP_SECONDS = 5e-7
"""A line of Python on NumPy's scalars, or an operation on exact numbers, takes about this long."""
VECTORISED = 300
"""NumPy does about this many operations on floats in the time of one step."""


class Box:
    """Draws repeatable inputs, makes the calls, and remembers what they cost and which branches they took."""

    def __init__(self, function: Function, signature: Signature, seed: int, runner: Runner, budget: Budget) -> None:
        self.function = function
        self.name = name_of(function)
        self.signature = signature
        self._budget = budget
        self.convention: Convention = ()
        self.takes_objects = False
        """Whether it runs on watched numbers, so that its operations inside NumPy can be counted too."""
        self.branchings: set[Branching] = set()
        """Those of all watched calls so far."""
        self._seed = seed
        self._runner = runner
        self._workloads = {exact: CallWork(partial(self._measure, exact)) for exact in (False, True)}

    @property
    def scalable(self) -> list[int]:
        """The positions of the inputs that are not binary."""
        return [position for position, declared in enumerate(self.signature.inputs) if not declared.binary]

    def rng(self, *key: object) -> np.random.Generator:
        text = repr((self._seed, key)).encode()
        return np.random.default_rng([zlib.crc32(text), *text])

    def draw(
        self, sizes: Sizes, rng: np.random.Generator, number: int, entries: Callable[[tuple[int, ...]], NDArray[Any]]
    ) -> Inputs:
        """One sample. Its number sets the density of binary inputs."""
        drawn = draw_inputs(self.signature, sizes, rng, range(number, number + 1), entries)
        return tuple(array[..., 0].astype(np.float64) for array in drawn)

    def reals(self, sizes: Sizes, key: object, number: int = DENSE) -> Inputs:
        """Normal entries, with few enough bits that scaling and centering them is exact."""
        rng = self.rng("reals", sizes, key, number)
        return self.draw(sizes, rng, number, lambda shape: np.rint(rng.normal(size=shape) * 2**30) / 2**30)

    def integers(self, sizes: Sizes, key: object, number: int) -> Inputs:
        rng = self.rng("integers", sizes, key, number)
        return self.draw(sizes, rng, number, lambda shape: rng.integers(-EXACT_RANGE, EXACT_RANGE + 1, shape) * 1.0)

    def scale_inputs(self, inputs: Inputs, factor: float, positions: Sequence[int] | None = None) -> Inputs:
        chosen = self.scalable if positions is None else positions
        return tuple(np.asarray(x * factor) if position in chosen else x for position, x in enumerate(inputs))

    def run(self, calls: Sequence[Invocation]) -> list[CallOutcome]:
        outcomes: dict[int, CallOutcome] = {}
        calls = [replace(call, convention=self.convention) for call in calls]
        if calls:
            self._runner(self.function, calls, outcomes.__setitem__, self._budget)
        for outcome in outcomes.values():
            self.branchings.update(outcome.branchings)
        return [outcomes[position] for position in range(len(calls))]

    def watch(self, samples: Sequence[Inputs]) -> list[CallOutcome]:
        """Call it on watched numbers. A branch on binary inputs is no fault: any function of bits is a polynomial."""
        return self.run([Invocation(inputs, exact=True, watched=tuple(self.scalable)) for inputs in samples])

    def values(self, sizes: Sizes, samples: Sequence[Inputs], exact: bool = False) -> list[NDArray[Any]]:
        return [self.value(sizes, outcome) for outcome in self.run([Invocation(inputs, exact) for inputs in samples])]

    def value(self, sizes: Sizes, outcome: CallOutcome) -> NDArray[Any]:
        """The values in the shape of the result. Raises `Undefined` after a fault."""
        where = self.signature.describe(sizes)
        if outcome.fault:
            raise Undefined(f"at {where}, {self.name} {outcome.detail}")
        shape = extents(self.signature.result, sizes)
        if np.squeeze(outcome.values).shape != tuple(extent for extent in shape if extent != 1):
            if 0 in shape:
                raise Undefined(f"at {where}, {self.name} has no room for a window")
            raise NotFound(
                "grammar",
                f"at {where}, {self.name} returns the shape {outcome.values.shape} where other sizes suggest {shape}, "
                "so no one formula fits every size",
            )
        return outcome.values.reshape(shape)

    @property
    def is_timed(self) -> bool:
        """Whether its work could not be counted, so that `seconds` goes by the clock."""
        return any(workload.is_timed for workload in self._workloads.values())

    def seconds(self, sizes: Sizes, exact: bool = False) -> float:
        """About how long a call takes."""
        shapes = [self.signature.result, *(declared.shape for declared in self.signature.inputs)]
        if sum(math.prod(extents(shape, sizes)) for shape in shapes) > MAX_ENTRIES:
            return math.inf
        return self._workloads[exact].estimate(tuple(map(int, sizes)))

    def _measure(self, exact: bool, sizes: Sizes, repeat: int) -> Measurement:
        inputs = self.reals(sizes, "work")
        [outcome] = self.run([Invocation(inputs, exact, repeat, watched=tuple(self.scalable))])
        counted = STEP_SECONDS * (1 + outcome.steps + sum(array.size for array in inputs) / VECTORISED)
        if self.takes_objects and not exact:
            counted += self.seconds(sizes, exact=True) / VECTORISED
        return Measurement(counted, outcome.processor)
