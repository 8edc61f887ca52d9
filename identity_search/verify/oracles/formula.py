"""A formula as a target: its values by brute force, modulo a prime if it is a polynomial, and on precise numbers."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.formula import analysis
from identity_search.ir.formula.expression import Formula
from identity_search.ir.formula.rounded import spell_out_jumps
from identity_search.ir.signature import Degree, Signature, Sizes, extents
from identity_search.ir.target import Arithmetic, Logs, OutOfReach, Reals, Residues, Samples, Undefined
from identity_search.modular.draw import uniform_inputs
from identity_search.modular.field import primes
from identity_search.verify.oracles import formula_degrees
from identity_search.verify.oracles.labels import compared_labels
from identity_search.verify.oracles.machine.compiler import compile_formula
from identity_search.verify.oracles.machine.executable import Executable
from identity_search.verify.oracles.machine.interpreter import LANES
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.oracles.reference_work import ReferenceWork
from identity_search.verify.oracles.scaled import as_entries, log_of_sum
from identity_search.verify.oracles.subsets.sums import over_subsets
from identity_search.verify.precise.number import Objects, Precise, entrywise, to_floats

MAX_SECONDS = 60.0
"""The limit on brute force: the estimated time for the first sample at one size."""
CHEAP_SECONDS = 0.002
COSTLY_SECONDS = 0.1
"""For one probe: what it may usually take, and what it may take where all the cheaper ones gave zero."""
MAX_RADIUS = 1e-5
"""Of a value on floats, beside the largest. Floats are compared to no more digits than that."""
TYPICAL_SAMPLES = 16
_PASSES_FOR_LOGS = 4
"""One pass over some dozens of `Scaled` samples takes about as long as so many exact ones."""
MAX_BATCH_ENTRIES = 1 << 18


class FormulaTarget:
    opacity = None

    def __init__(self, formula: Formula, seed: int = 0) -> None:
        """Raises `BadInput` if the smallest sizes at which every loop runs are past the limit on brute force."""
        self.formula, self.seed = formula, seed
        self._programs: dict[Sizes, Executable] = {}
        self._rewritten: dict[tuple[Formula, Sizes], Formula] = {}
        self._works: dict[Formula, ReferenceWork] = {}
        self._probed: dict[Sizes, list[Sizes]] = {}
        self.smallest = analysis.tuple_lengths(formula.body, len(formula.signature.dims))
        self.is_modular = analysis.is_polynomial(formula)
        if self.is_modular:
            self._require_reach(self.smallest)

    @property
    def signature(self) -> Signature:
        return self.formula.signature

    @property
    def generic(self) -> bool:
        return not any(declared.binary for declared in self.signature.inputs)

    @cached_property
    def thresholds(self) -> tuple[int, ...]:
        return analysis.thresholds(self.formula.body)

    @cached_property
    def constants(self) -> tuple[Fraction, ...]:
        return tuple(sorted({*analysis.compared_constants(self.formula.body), *compared_labels(self.formula)}))

    def work(self, sizes: Sizes) -> float:
        """Samples share the steps of the interpreter, so a handful take longer each, and hundreds less."""
        return self.seconds(sizes, TYPICAL_SAMPLES) / TYPICAL_SAMPLES

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        if arithmetic != "modular":
            passes = _PASSES_FOR_LOGS if arithmetic == "logs" else samples
            return passes * self._reference_work(self._over_subsets(self.formula, sizes)).seconds(sizes)
        try:
            return self._program(sizes).seconds(samples)
        except OutOfReach:
            return math.inf

    def evaluate(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        """Raises `Undefined` or `OutOfReach`."""
        return self._program(sizes).run(inputs, prime, budget)

    def value_at(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> Objects:
        return reference_value(self._over_subsets(self.formula, sizes), inputs, sizes, budget)

    def approximate(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> NDArray[Any]:
        """With each jump taken as floats take it. `OutOfReach` where the rounding of the inputs swamps the value."""
        balls = [entrywise(Precise.of, array) for array in inputs]
        values = reference_value(self._over_subsets(self._as_typed, sizes), balls, sizes, budget)
        floats = to_floats(values)
        finite = values[is_finite := np.isfinite(floats)]
        radii = [float(part.rad()) for entry in finite for part in entry.parts if hasattr(part, "rad")]
        if max(radii, default=0) > MAX_RADIUS * np.abs(floats[is_finite]).max(initial=1):
            raise OutOfReach("floats do not settle the value of the formula")
        return floats

    @cached_property
    def _as_typed(self) -> Formula:
        return replace(self.formula, body=spell_out_jumps(self.formula.body))

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        program = self._program(sizes)
        inputs = self._inputs(sizes, prime, stream, span, budget)
        return Samples(inputs, program.run(inputs, prime, budget))

    def log_totals(self, inputs: Sequence[Reals], weights: Reals, sizes: Sizes, budget: Budget) -> Logs:
        if not self.is_modular:
            raise OutOfReach("the formula is no polynomial")
        values = self.value_at([as_entries(array) for array in inputs], sizes, budget)
        return log_of_sum(list(values.flat), weights.reshape(values.size, -1))

    def degrees(self, floor: Sizes, budget: Budget) -> frozenset[Degree]:
        found: set[Degree] = set()
        for sizes in self.probe_sizes(floor, budget):
            found |= formula_degrees.degrees(self.formula, self._baseline(sizes, budget))
        return frozenset(found)

    def _over_subsets(self, formula: Formula, sizes: Sizes) -> Formula:
        if (formula, sizes) not in self._rewritten:
            self._rewritten[formula, sizes] = over_subsets(formula, sizes)
        return self._rewritten[formula, sizes]

    def _reference_work(self, formula: Formula) -> ReferenceWork:
        if formula not in self._works:
            self._works[formula] = ReferenceWork(formula)
        return self._works[formula]

    def _program(self, sizes: Sizes) -> Executable:
        if not self.is_modular:
            raise OutOfReach("it is not a polynomial on declared dimensions")
        if sizes not in self._programs:
            self._programs[sizes] = compile_formula(self._over_subsets(self.formula, sizes), sizes)
        if not self._programs[sizes].seconds(1) <= MAX_SECONDS:
            raise OutOfReach(f"one value would take over {MAX_SECONDS:g} s")
        return self._programs[sizes]

    def _require_reach(self, sizes: Sizes) -> None:
        try:
            self._program(sizes)
        except OutOfReach as cause:
            raise BadInput(
                f"the formula is past the limit on brute force. It costs {self.formula.cost.big_o(self.signature)} as "
                "written, and has to be "
                f"evaluated at {self.signature.describe(sizes)}, where {cause}. Lower k, or use fewer nested indices"
            ) from None

    def _inputs(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> tuple[Residues, ...]:
        """Drawn in fixed batches, which start small and double, so that a few samples are cheap."""
        shapes = [extents(declared.shape, sizes) for declared in self.signature.inputs]
        entries = sum(map(math.prod, shapes))
        if entries * len(span) > MAX_BATCH_ENTRIES:
            budget.reserve(8.0 * entries * len(span), "samples of the inputs")
        inputs = tuple(np.empty((*shape, len(span))) for shape in shapes)
        start, longest = 0, max(1, min(1024, MAX_BATCH_ENTRIES // entries))
        while start < span.stop:
            batch = range(start, start + min(max(start, 4), longest))
            low, high, start = max(batch.start, span.start), min(batch.stop, span.stop), batch.stop
            if low < high:
                budget.tick()
                rng = np.random.default_rng([self.seed % 2**64, stream % 2**64, batch.start, prime, *sizes])
                for whole, part in zip(inputs, uniform_inputs(self.signature, sizes, prime, rng, batch), strict=True):
                    whole[..., low - span.start : high - span.start] = part[..., low - batch.start : high - batch.start]
        return inputs

    def _baseline(self, sizes: Sizes, budget: Budget) -> formula_degrees.Baseline:
        prime, rng = next(primes(self.seed)), np.random.default_rng([self.seed % 2**64, *sizes])
        inputs = uniform_inputs(self.signature, sizes, prime, rng, range(2 if self.generic else LANES))
        return formula_degrees.Baseline(inputs, prime, rng, lambda given: self.evaluate(given, sizes, prime, budget))

    def probe_sizes(self, floor: Sizes, budget: Budget) -> list[Sizes]:
        """The two largest cheap sizes with a value that is not zero, or failing that one costlier size."""
        if floor in self._probed:
            return self._probed[floor]
        growing = self._growing(floor)
        cheap = list(itertools.takewhile(lambda sizes: self.seconds(sizes, LANES) <= CHEAP_SECONDS, growing))
        failures: list[Undefined | None] = []

        def is_live(sizes: Sizes) -> bool:
            self._require_reach(sizes)
            baseline = self._baseline(sizes, budget)
            failures.append(None)
            try:
                return bool(baseline.evaluate(baseline.inputs).any())
            except Undefined as failure:
                failures[-1] = failure
                return False

        found = list(itertools.islice(filter(is_live, reversed(cheap)), 2))
        found = found or list(itertools.islice(filter(is_live, self._costlier(growing[0], growing[len(cheap) :])), 1))
        if all(failures):
            advice = ". Every entry of the result needs a value, the first and last too" if self.formula.axes else ""
            raise BadInput(f"{failures[-1]}, at every size that was tried. Check its ranges and divisors{advice}")
        self._probed[floor] = found
        return found

    def _costlier(self, least: Sizes, growing: list[Sizes]) -> Iterator[Sizes]:
        """A formula counts as zero only after a size where all its nested indices can differ, whatever that costs."""
        yield from itertools.takewhile(lambda sizes: self.seconds(sizes, LANES) <= COSTLY_SECONDS, growing)
        nested = analysis.nested_indices(self.formula.body)
        yield tuple(max(low, nested[dim]) for dim, low in enumerate(least))

    def _growing(self, floor: Sizes) -> list[Sizes]:
        """Growing sizes, up to where every monomial has room for its indices. Dimensions take turns to be larger."""
        growing = [least := tuple(map(max, floor, self.smallest))]
        enough = max(*least, 1 + analysis.index_count(self.formula.body), *self.thresholds, analysis.FEW_ROOTS) + 2
        size = min(least, default=enough)
        while size < enough:
            size = min(enough, size + 1 + size // 4)
            growing.append(tuple(max(low, size) + (dim + len(growing)) % len(least) for dim, low in enumerate(least)))
        return growing
