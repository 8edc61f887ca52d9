"""Comparing two sides at one size, in each of three arithmetics."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.signature import Sizes, extents
from identity_search.ir.target import Arithmetic, OutOfReach, Side, Target, Undefined
from identity_search.modular.draw import (
    BLANK_STYLES,
    DENSITIES,
    INTEGER_STYLES,
    POSITIVE,
    SIGNED,
    STYLES,
    TIES,
    styled_inputs,
)
from identity_search.modular.field import balanced_residues
from identity_search.verify.precise.entries import is_stated
from identity_search.verify.precise.number import Precise, is_same, precise
from identity_search.verify.values.sizes import BEYOND_MEMORY

T = TypeVar("T")
Sample: TypeAlias = tuple[NDArray[Any], ...]

_STREAM = 1
"""Of samples that no fit has seen."""
_SAMPLES = 3
"""Modulo the prime. A false formula of degree d passes each with a chance of d in four million."""
_ALL_INTEGER_STYLES = len(INTEGER_STYLES) + len(BLANK_STYLES) + 2
_ALL_STYLES = len(STYLES) + len(BLANK_STYLES) + 2
"""One sample of each style, and two that hold the constants which the sides compare with."""
_RARE_SAMPLES = (4096, 1024, 256)
"""A difference can show on few binary inputs, so without a proof these get many samples where that is cheap."""
_DRAW_SECONDS = 1e-7
"""For one entry of an input."""
_NUDGES = [(-1) ** step * (3.1 + 1.3 * step) * 1e-5 for step in range(16)]
"""Rounding can turn a tie either way, so it takes this many to rule it out."""
COARSE = 1e-5
"""The tolerance for floats where the exact values are compared too."""


class Witness(NamedTuple):
    """Inputs on which two sides differ."""

    sizes: Sizes
    inputs: Sample
    arithmetic: Arithmetic
    description: str
    """Of the kind of inputs."""
    entry: tuple[int, ...]
    """A place in the result at which the values differ."""
    values: tuple[Any, Any]

    @property
    def is_undefined(self) -> bool:
        """Whether the second value is nan."""
        return bool(self.values[1] != self.values[1])


class Lack(NamedTuple):
    """A side has no value. The second is asked only where the first has one."""

    is_second: bool
    cause: str
    inputs: Sample | None = None
    """None if the sizes alone decide."""


class Outcome(NamedTuple):
    samples: int = 0
    """On which both sides had a value, and the same."""
    witness: Witness | None = None
    lack: Lack | None = None


class Trials:
    def __init__(self, first: Target, second: Side, prime: int, is_proved: bool, spare: float, budget: Budget) -> None:
        """The first side chooses the modular samples, so if one side is a function, it has to be that.

        `spare` is the estimated seconds that one size may take for more samples than are necessary.
        """
        self.first, self.second, self.prime = first, second, prime
        self._is_proved, self._spare, self._budget = is_proved, spare, budget
        self._signature = first.signature
        self._opacity = first.opacity
        constants = {*first.constants, *second.constants}
        self._marks = sorted(each for each in constants if not self._opacity or each.denominator == 1)

    def seconds(self, sizes: Sizes, arithmetic: Arithmetic) -> float:
        return self._seconds(sizes, self._count(sizes, arithmetic), arithmetic)

    def run(self, sizes: Sizes, arithmetic: Arithmetic) -> Outcome:
        self._budget.tick()
        trial = {"modular": self._modular, "precise": self._precise, "float": self._floats}[arithmetic]
        return trial(sizes, self._count(sizes, arithmetic))

    def on(self, inputs: Sample, sizes: Sizes, description: str = "") -> Outcome:
        """On precise numbers, for one given sample."""
        first = None
        try:
            first = precise(self.first.value_at(inputs, sizes, self._budget))
            second = precise(self.second.value_at(inputs, sizes, self._budget))
            pairs = {place: (value, second.item(place)) for place, value in np.ndenumerate(first)}
            if any(map(_is_gap, first.flat)):  # a gap in one side may spread in the other
                pairs = {at: pair for at, pair in pairs.items() if is_stated(pair[0]) or not any(map(_is_gap, pair))}
                if not pairs:
                    raise Undefined("it has no value where the other side has one")
            entry = next((place for place, pair in pairs.items() if not _agree(*pair)), None)
        except Undefined as cause:
            return Outcome(lack=Lack(first is not None, str(cause), inputs))
        except OutOfReach:
            return Outcome()
        if entry is None:
            return Outcome(1)
        return Outcome(witness=Witness(sizes, inputs, "precise", description, entry, (first[entry], second[entry])))

    def _seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic) -> float:
        if max(sizes, default=0) >= BEYOND_MEMORY:
            return math.inf
        entries = sum(math.prod(extents(each.shape, sizes)) for each in self._signature.inputs)
        sides = sum(side.seconds(sizes, samples, arithmetic) for side in (self.first, self.second))
        return sides + samples * entries * _DRAW_SECONDS

    def _count(self, sizes: Sizes, arithmetic: Arithmetic) -> int:
        if arithmetic == "float":
            options = [4, 1] if self._opacity else [1]
        elif arithmetic == "precise":
            options = [_ALL_INTEGER_STYLES] if self._opacity else [_ALL_STYLES, 4, 2, 1]
        elif any(each.binary for each in self._signature.inputs):
            options = [*(() if self._is_proved else _RARE_SAMPLES), len(DENSITIES) + 1]
        else:
            options = [_SAMPLES]
        spare = (count for count in options[:-1] if self._seconds(sizes, count, arithmetic) <= self._spare)
        return next(spare, options[-1])

    def _modular(self, sizes: Sizes, count: int) -> Outcome:
        samples = None
        try:
            samples = self.first.sample(sizes, self.prime, _STREAM, range(count), self._budget)
            values = self.second.evaluate(samples.inputs, sizes, self.prime, self._budget)
        except Undefined as cause:
            return Outcome(lack=Lack(samples is not None, str(cause)))
        except OutOfReach:
            return Outcome()
        expected = balanced_residues(samples.values, self.prime)
        unequal = np.argwhere(expected != balanced_residues(values, self.prime)).tolist()
        if not unequal:
            return Outcome(count)
        *entry, column = place = tuple(unequal[0])
        inputs = tuple(array[..., column] for array in samples.inputs)
        first, second = (f"{int(each[place]) % self.prime} modulo {self.prime}" for each in (expected, values))
        return Outcome(witness=Witness(sizes, inputs, "modular", "whole numbers", tuple(entry), (first, second)))

    def _precise(self, sizes: Sizes, count: int) -> Outcome:
        """A sample on which a side has no value is replaced by one of another style."""
        agreed, lack = 0, None
        for description, inputs in self._styled_samples(sizes):
            outcome = self.on(inputs, sizes, description)
            if outcome.witness:
                return outcome
            agreed += outcome.samples
            lack = lack if lack and lack.is_second else outcome.lack or lack
            if agreed == count:
                break
        return Outcome(agreed, lack=lack)

    def _styled_samples(self, sizes: Sizes) -> Iterator[tuple[str, Sample]]:
        """Few samples may be affordable at each size, so their order changes with the sizes. The most telling lead."""
        rng = np.random.default_rng([self.prime, *sizes])
        draw = partial(styled_inputs, self._signature, sizes, rng)
        styles = INTEGER_STYLES if self._opacity else STYLES
        leading = [(style.description, partial(draw, style)) for style in (TIES, SIGNED) if style in styles]
        if self._marks:
            leading.append((TIES.description, partial(draw, TIES, self._marks)))
        others = [(style.description, partial(draw, style)) for style in styles if style not in (TIES, SIGNED)]
        for description, drawn in [*_rotate(leading, sum(sizes)), *_rotate(others, sum(sizes))]:
            yield description, drawn()
        if self._marks:
            yield "the numbers that are compared with", draw(TIES, self._marks, 1)
        for style in BLANK_STYLES:
            yield style.description, draw(style)
        places = range(len(self._signature.inputs))
        for _ in styles if len(places) > 1 else ():  # one input may have to be positive, and another below one
            yield "numbers of mixed kinds", tuple(draw(styles[rng.integers(len(styles))])[place] for place in places)

    def _floats(self, sizes: Sizes, count: int) -> Outcome:
        agreed = 0
        for description, inputs in self._reals(sizes):
            with suppress(Undefined, OutOfReach):
                first, second = self._approximate(inputs, sizes)
                gap = first - second
                if np.abs(gap).max(initial=0) > self._tolerance(first, second) and self._is_steady(inputs, sizes, gap):
                    entry = tuple(map(int, np.unravel_index(np.abs(gap).argmax(), gap.shape)))
                    values = (first[entry].item(), second[entry].item())
                    return Outcome(witness=Witness(sizes, inputs, "float", description, entry, values))
                agreed += 1
            if agreed == count:
                break
        return Outcome(agreed)

    def _reals(self, sizes: Sizes) -> Iterator[tuple[str, Sample]]:
        """A function may also branch on the size of a value, so it gets huge and tiny ones."""
        rng = np.random.default_rng([self.prime, *sizes])
        signed, positive, ties = (styled_inputs(self._signature, sizes, rng, each) for each in (SIGNED, POSITIVE, TIES))
        yield SIGNED.description, signed
        if self._opacity is None:
            yield POSITIVE.description, positive
            return
        yield TIES.description, ties
        large = 2.0 ** min(20, 100 // max(self._opacity.degree, 1))
        yield "large numbers", self._scale_inputs(positive, large)
        yield (
            "small numbers",
            self._scale_inputs(signed, max(1 / large, 2.0**-12)),
        )  # below it, (x + 1)**2 - 1 loses x**2

    def _approximate(self, inputs: Sample, sizes: Sizes) -> tuple[NDArray[Any], NDArray[Any]]:
        first, second = (side.approximate(inputs, sizes, self._budget) for side in (self.first, self.second))
        if not (np.isfinite(first).all() and np.isfinite(second).all()):
            raise OutOfReach("a value is beyond the range of floats")
        return first, second

    def _tolerance(self, first: NDArray[Any], second: NDArray[Any]) -> float:
        """Nudges expose rounding only where they move the value. A count ignores them, so it gets a fixed slack."""
        scale = float(np.abs([first, second]).max(initial=0))
        if self._opacity is None:
            return COARSE * max(scale, 1)
        noise = max(side.opacity.noise for side in (self.first, self.second) if side.opacity)
        is_count = all(each.binary for each in self._signature.inputs)
        return max(1e-8, min(1000 * noise, 1e-2)) * max(scale, is_count)

    def _is_steady(self, inputs: Sample, sizes: Sizes, gap: NDArray[Any]) -> bool:
        """A true difference barely moves when the inputs do, and one from rounding jumps about."""
        nudged = (self._approximate(self._scale_inputs(inputs, 1 + nudge), sizes) for nudge in _NUDGES)
        return all(np.abs(first - second - gap).max() <= 0.1 * np.abs(gap).max() for first, second in nudged)

    def _scale_inputs(self, inputs: Sample, factor: float) -> Sample:
        pairs = zip(self._signature.inputs, inputs, strict=True)
        return tuple(array if declared.binary else np.asarray(array * factor) for declared, array in pairs)


def _is_gap(value: Precise) -> bool:
    return not (value.is_finite or is_stated(value))


def _agree(first: Precise, second: Precise) -> bool:
    if is_stated(first) or is_stated(second):
        return np.array_equal(complex(first), complex(second), equal_nan=True)
    return is_same(first, second)


def _rotate(items: list[T], shift: int) -> list[T]:
    return [items[(shift + place) % len(items)] for place in range(len(items))]
