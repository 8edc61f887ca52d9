"""A Python function as a target, known only by calling it.

Samples are integer inputs with exact rational values, so that every prime shares them. They come from running the
function on exact numbers where it allows that, and otherwise from floats (`floats`).
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer
from identity_search.ir.signature import Degree, Signature, Sizes, extents
from identity_search.ir.target import Arithmetic, Logs, Opacity, OutOfReach, Reals, Residues, Samples, Undefined
from identity_search.modular.field import balanced_residues, residue
from identity_search.verify.oracles.function.box import DENSE, EXACT_RANGE, Box
from identity_search.verify.oracles.function.branches import require_both_ways, require_no_branch
from identity_search.verify.oracles.function.call import Function, Inputs, Invocation, Runner, run_here
from identity_search.verify.oracles.function.constants import constants, size_hints
from identity_search.verify.oracles.function.convention import Convention, conventions
from identity_search.verify.oracles.function.degree import Lines, NotPolynomial
from identity_search.verify.oracles.function.floats import ExactSample, FloatSampler
from identity_search.verify.oracles.function.probe import (
    Probe,
    first_value,
    is_holomorphic,
    probe,
    require_callable,
    require_repeatable,
    result_shape,
    rising,
)

_PROBE_STREAM = -1
"""Of samples that neither a fit nor a check uses."""
MAX_CALL_SECONDS = 600.0
"""A size at which one call would take longer is out of reach."""
_CALL_OVERHEAD = 1e-4
"""Seconds, for drawing the inputs and passing them to the calling thread."""
_SLOW_SECONDS = 0.002
"""A call that takes longer than this at the least sizes is priced as if it took just this long there."""
SURVEY_SECONDS = 0.005
"""For one of the calls, up to a few hundred, that look for more degrees at larger sizes."""


class FunctionTarget:
    generic = False
    is_modular = True

    def __init__(
        self,
        function: Function,
        signature: Signature,
        seed: int,
        budget: Budget,
        runner: Runner = run_here,
        shown: Convention | None = None,
    ) -> None:
        """Probes the function, and raises BadInput if it cannot be a target. The signature's result is found here."""
        self._box = box = Box(function, signature, seed, runner, budget)
        self._samples: dict[tuple[Sizes, int, int], ExactSample] = {}
        self._surveys: dict[Sizes, tuple[Probe, frozenset[Degree]]] = {}
        require_callable(function, signature)
        if signature.integers:
            raise BadInput("an integer input needs a function that can be read. Give it a default, and leave it out")
        if signature.joined_axes():
            raise BadInput(
                "an axis that is a product needs a function that can be read. Declare each factor as an axis"
            )
        sizes = first_value(box, conventions(function, signature, shown))
        require_repeatable(box, sizes, 2)
        self.signature = box.signature = replace(signature, result=result_shape(box, sizes))
        box.takes_objects = not box.watch([box.reals(sizes, "probe")])[0].fault
        with self._refusing(sizes):
            self._probe, degrees = self._first_nonzero(sizes)
            self._top = max(map(sum, degrees), default=0)
            require_no_branch(box, self._probe, self._top)
            self._assumes_real = not is_holomorphic(box, self._probe, self._top)
            if self._assumes_real and any(each.complex for each in signature.inputs):
                raise NotPolynomial("it takes the conjugate, modulus or a part of a complex number")
        self._floats = FloatSampler(box, self._probe, degrees)
        self._require_fractions()

    @property
    def convention(self) -> Convention:
        return self._box.convention

    @property
    def shows_branches(self) -> bool:
        """Whether watched calls see each comparison of values. They cannot see past a conversion to floats."""
        return self._probe.exact or not self._box.scalable

    def complete_answer(self, answer: Answer) -> Answer:
        """With what the calls have shown of where the answer holds. Raises BadInput if a late one met a branch."""
        box, notes = self._box, list(answer.notes)
        with self._refusing(self._probe.sizes):
            require_both_ways(box.branchings)
        if not self.shows_branches:
            notes.append(
                f"{box.name} runs on floats only, so a branch on a value that no sample met would not be noticed"
            )
        if box.is_timed:
            notes.append(f"{box.name} works in compiled code, so processor time chose the largest sizes to compare")
        return replace(answer, assumes_real=self._assumes_real, notes=tuple(notes))

    @property
    def opacity(self) -> Opacity:
        return Opacity(self._probe.noise, self._top)

    @property
    def smallest(self) -> Sizes:
        return self.signature.least

    @cached_property
    def thresholds(self) -> tuple[int, ...]:
        return tuple(size_hints(self._box.function))

    @cached_property
    def constants(self) -> tuple[Fraction, ...]:
        found = (number for number in constants(self._box.function) if abs(number) < EXACT_RANGE)
        return tuple(Fraction(sign * number) for number in found for sign in (1, -1))

    def degrees(self, floor: Sizes, budget: Budget) -> frozenset[Degree]:
        """A term can vanish until the sizes reach its degree, so larger sizes are probed until nothing new shows."""
        box = self._box
        sizes = tuple(map(max, floor, self._probe.sizes))
        found = self._surveys[self._probe.sizes][1]
        tops = [self._top]
        for step in (0, 3, 6, 9):
            larger = tuple(size + step for size in sizes)
            if step and self.work(larger) > max(SURVEY_SECONDS, 3 * self.work(self._probe.sizes)):
                break
            with suppress(Undefined):
                degrees = self._survey(larger)[1]
                if step and degrees <= found:
                    break
                found |= degrees
                tops.append(max(map(sum, found), default=0))
        if len(set(tops)) > 3:  # a late term raises the degree once or twice, but not at every step
            raise NotFound("grammar", f"the degree of {box.name} grows with the sizes, and that of a formula cannot")
        return found

    def work(self, sizes: Sizes) -> float:
        seconds = self._box.seconds(sizes)
        if not self._probe.exact:
            seconds *= self._floats.calls_per_sample
        elif seconds <= MAX_CALL_SECONDS:  # an exact call may fail at once, and leave the work to one on floats
            seconds = max(seconds, self._box.seconds(sizes, exact=True))
        return seconds + _CALL_OVERHEAD if seconds <= MAX_CALL_SECONDS else float("inf")

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        """A function that is slow at every size is still to be compared at large ones, so it is priced lower."""
        each = self._box.seconds if arithmetic in ("float", "logs") else self.work
        least = each(self.smallest)
        return samples * (each(sizes) if least < _SLOW_SECONDS else each(sizes) * _SLOW_SECONDS / least)

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        if missing := [number for number in span if (sizes, stream, number) not in self._samples]:
            if self.work(sizes) > MAX_CALL_SECONDS:
                raise OutOfReach(f"at {self.signature.describe(sizes)}, a call of {self._box.name} takes too long")
            for number, sample in zip(missing, self._take(sizes, stream, missing), strict=True):
                self._samples[sizes, stream, number] = sample
        inputs = [np.empty((*extents(each.shape, sizes), len(span))) for each in self.signature.inputs]
        values = np.empty((*extents(self.signature.result, sizes), len(span)))
        for column, number in enumerate(span):
            budget.tick()
            drawn, exact = self._samples[sizes, stream, number]
            for array, entries in zip(inputs, drawn, strict=True):
                array[..., column] = entries
            values[..., column] = _residues(exact, prime)
        return Samples(tuple(balanced_residues(array, prime) for array in inputs), values)

    def value_at(self, inputs: Sequence[Residues], sizes: Sizes, budget: Budget) -> np.ndarray:
        """The exact value on one sample of small integers. Raises `Undefined` or `OutOfReach`."""
        box = self._box
        if any(map(np.iscomplexobj, inputs)):
            raise OutOfReach("a function has exact values on real numbers only")
        typed = _floats(inputs)
        if self._probe.exact:
            with suppress(Undefined):
                return box.values(sizes, [typed], exact=True)[0]
        return self._floats.value(sizes, typed)

    def evaluate(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        return np.stack([_residues(self.value_at(each, sizes, budget), prime) for each in _samples(inputs)], axis=-1)

    def approximate(self, inputs: Sequence[np.ndarray], sizes: Sizes, budget: Budget) -> np.ndarray:
        return _floats(self._box.values(sizes, [_floats(inputs)]))[0]

    def log_totals(self, inputs: Sequence[Reals], weights: Reals, sizes: Sizes, budget: Budget) -> Logs:
        values = np.stack(self._box.values(sizes, _samples(inputs)), axis=-1) * weights
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(values.reshape(-1, weights.shape[-1]).sum(axis=0) + 0j))

    def probe_sizes(self, floor: Sizes, budget: Budget) -> list[Sizes]:
        box = self._box
        start = tuple(map(max, floor, self._probe.sizes))
        for sizes in chain([start], rising(box, start)):
            with suppress(Undefined):
                box.values(sizes, [box.reals(sizes, "probe")])
                return [sizes]
        return []

    def _take(self, sizes: Sizes, stream: int, numbers: Sequence[int]) -> list[ExactSample]:
        box = self._box
        found: dict[int, ExactSample] = {}
        if self._probe.exact:
            calls = [Invocation(box.integers(sizes, stream, number), exact=True) for number in numbers]
            for number, call, outcome in zip(numbers, calls, box.run(calls), strict=True):
                if not outcome.fault:
                    found[number] = call.inputs, box.value(sizes, outcome)
        # Only a call on floats shows that there is no value: an exact one can fail for reasons of its own.
        if rest := [number for number in numbers if number not in found]:
            found.update(zip(rest, self._floats.samples(sizes, stream, rest), strict=True))
        return [found[number] for number in numbers]

    def _survey(self, sizes: Sizes) -> tuple[Probe, frozenset[Degree]]:
        """Raises `Undefined` if the function has no value at these sizes."""
        if sizes not in self._surveys:
            seen = probe(self._box, sizes)
            with self._refusing(sizes):
                self._surveys[sizes] = seen, Lines(self._box, seen).degrees()
        return self._surveys[sizes]

    def _first_nonzero(self, start: Sizes) -> tuple[Probe, frozenset[Degree]]:
        """A sum over seven distinct indices is zero until there are seven."""
        if not self._survey(start)[1]:
            for sizes in rising(self._box, start):
                with suppress(Undefined):
                    if self._survey(sizes)[1]:
                        return self._survey(sizes)
        return self._survey(start)

    def _require_fractions(self) -> None:
        """At two sizes, because a square root can be an integer at one."""
        for step in (0, 1):
            sizes = tuple(size + step for size in self._probe.sizes)
            try:
                if not step or self.work(sizes) < 1:
                    self._take(sizes, _PROBE_STREAM, [DENSE])
            except Undefined:
                continue
            except OutOfReach:
                raise BadInput(
                    f"the values of {self._box.name} on small integers cannot be read as exact fractions. Pass a "
                    "constant such as pi or sqrt(n) as a scalar input, and compute in float64 or without converting"
                ) from None

    @contextmanager
    def _refusing(self, sizes: Sizes) -> Iterator[None]:
        """Turns a sign that the function is no polynomial into the user's error."""
        try:
            yield
        except (NotPolynomial, Undefined) as error:
            require_repeatable(self._box, sizes, 12)  # a coin toss can pass the first test, and looks like a branch
            sign = f"for some inputs {error}" if isinstance(error, Undefined) else error
            raise BadInput(
                f"{self._box.name} is not a polynomial in its inputs: {sign}. Look for abs, max, sqrt, exp, rounding "
                "to integers, division by an input or a branch on a value. Pass that part as an input, or declare an "
                "input of zeros and ones as binary"
            ) from None


def _floats(arrays: Sequence[np.ndarray]) -> Inputs:
    return tuple(array.astype(complex if np.iscomplexobj(array) else float) for array in arrays)


def _samples(inputs: Sequence[np.ndarray]) -> list[Inputs]:
    """From arrays whose last axis runs over them."""
    return [_floats([array[..., number] for array in inputs]) for number in range(inputs[0].shape[-1])]


def _residues(exact: np.ndarray, prime: int) -> Residues:
    try:
        return np.reshape([residue(value, prime) for value in exact.flat], exact.shape)
    except ZeroDivisionError as error:
        raise OutOfReach(str(error)) from None
