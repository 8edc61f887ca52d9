"""Small integer inputs on which two sides differ."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np

from identity_search.model.signature import Signature, Sizes
from identity_search.model.target import OutOfReach, Residues, Undefined
from identity_search.modular.draw import draw_inputs
from identity_search.run.check.sides import Side

_RANGES = ((0, 1), (1, 2), (-2, 2), (-4, 4), (-9, 9), (-99, 99))
_TRIES = 12
"""For each range of entries."""
_THINNINGS = 40
"""For each input."""
_SECONDS = 0.02
"""Above this much work for one value, the smallest entries, which often hide a difference, are not tried."""


@dataclass(frozen=True)
class Counterexample:
    inputs: tuple[Residues, ...]
    entry: tuple[int, ...]
    """The place in the result at which the values differ."""
    values: tuple[Fraction, Fraction]


def counterexample(
    sides: tuple[Side, Side], sizes: Sizes, witness: Sequence[Residues], seed: int
) -> Counterexample | None:
    """`witness` is a sample on which the sides differ. Its entries may be large, but its binary inputs are of use."""
    is_quick = sum(side.seconds(sizes, 1) for side in sides) < _SECONDS
    for inputs in _small_inputs(sides[0].signature, sizes, witness, seed, is_quick):
        if example := _tried(sides, sizes, inputs):
            return _thinned(sides, sizes, example) if is_quick else example
    return None


def _tried(sides: tuple[Side, Side], sizes: Sizes, inputs: tuple[Residues, ...]) -> Counterexample | None:
    with suppress(Undefined, OutOfReach):
        first, second = (side.exact(inputs, sizes) for side in sides)
        for entry in np.ndindex(first.shape):
            if first.item(entry) != second.item(entry):
                return Counterexample(inputs, entry, (Fraction(first.item(entry)), Fraction(second.item(entry))))
    return None


def _thinned(sides: tuple[Side, Side], sizes: Sizes, example: Counterexample) -> Counterexample:
    """Set runs of entries to zero while the difference stays, halving the runs that cannot go."""
    for position, declared in enumerate(sides[0].signature.inputs):
        runs = [] if declared.centered else [np.flatnonzero(example.inputs[position])]
        for run in islice(runs, _THINNINGS):
            array = np.array(example.inputs[position])
            array.flat[run] = 0
            if declared.symmetric:
                array.T.flat[run] = 0
            if thinner := _tried(sides, sizes, (*example.inputs[:position], array, *example.inputs[position + 1 :])):
                example = thinner
            elif len(run) > 1:
                runs += np.array_split(run, 2)
    return example


def _small_inputs(
    signature: Signature, sizes: Sizes, witness: Sequence[Residues], seed: int, is_quick: bool
) -> Iterator[tuple[Residues, ...]]:
    """The smallest first. A difference can show on few binary inputs, so every range also tries the witness's."""
    rng = np.random.default_rng(abs(seed))
    tries = _TRIES if is_quick else 1
    for low, high in _RANGES if is_quick else _RANGES[3:]:

        def entries(shape: tuple[int, ...], low: int = low, high: int = high) -> Residues:
            return rng.integers(low, high + 1, shape).astype(np.float64)

        drawn = draw_inputs(signature, sizes, rng, range(tries), entries)
        samples = [tuple(array[..., column] for array in drawn) for column in range(tries)]
        samples.sort(key=lambda sample: sum(float(np.abs(array).sum()) for array in sample))
        yield from samples
        if any(declared.binary for declared in signature.inputs):
            pairs = zip(signature.inputs, witness, samples[-1], strict=True)
            yield tuple(known if declared.binary else small for declared, known, small in pairs)
