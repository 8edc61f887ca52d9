"""From inputs on which two sides differ to the smallest such inputs that are quickly found."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from identity_search.modular.draw import BLANK_STYLES, Style, styled_inputs
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.trials import Sample, Trials, Witness

_RANGES = ((0, 1), (1, 2), (-2, 2), (-4, 4), (-9, 9), (-99, 99))
_TRIES = 12
"""For each range of entries."""
_THINNINGS = 40
"""For each input."""
_QUICK_SECONDS = 0.03
"""Above this much work for one value, the smallest entries, which often hide a difference, are not tried."""
_LONGEST_SECONDS = 5.0


def shrink_witness(comparison: ValueCheck, witness: Witness) -> Witness:
    """First the sizes shrink, then the entries, and then as many of those as can be become zero."""
    trials = comparison.trials
    witness = comparison.shrink_sizes(witness)
    seconds = sum(side.seconds(witness.sizes, 1, "precise") for side in (trials.first, trials.second))
    if seconds > _LONGEST_SECONDS:
        return witness
    is_quick = seconds < _QUICK_SECONDS
    outcomes = (trials.on(inputs, witness.sizes) for inputs in _small_inputs(trials, witness, is_quick))
    witness = next(filter(None, (outcome.witness for outcome in outcomes)), witness)
    return _zero_entries(trials, witness) if is_quick and witness.arithmetic == "precise" else witness


def _small_inputs(trials: Trials, witness: Witness, is_quick: bool) -> Iterator[Sample]:
    """The smallest first. A difference can show on few binary inputs, so every range also tries the witness's."""
    signature, rng = trials.first.signature, np.random.default_rng(trials.prime)
    for style in () if is_quick else BLANK_STYLES:  # these will not be thinned, and may have to be printed
        yield styled_inputs(signature, witness.sizes, rng, style)
    for low, high in _RANGES if is_quick else _RANGES[3:]:
        style = Style("whole numbers", low, high)
        samples = [styled_inputs(signature, witness.sizes, rng, style) for _ in range(_TRIES if is_quick else 1)]
        samples.sort(key=lambda sample: sum(float(np.abs(array).sum()) for array in sample))
        yield from samples
        if any(declared.binary for declared in signature.inputs):
            pairs = zip(signature.inputs, witness.inputs, samples[-1], strict=True)
            yield tuple(known if declared.binary else small for declared, known, small in pairs)


def _zero_entries(trials: Trials, witness: Witness) -> Witness:
    """Set runs of entries to zero while the difference stays, halving the runs that cannot go."""
    for place, declared in enumerate(trials.first.signature.inputs):
        runs = [] if declared.centered or declared.distinct else [np.flatnonzero(witness.inputs[place])]
        for run in islice(runs, _THINNINGS):
            array = np.array(witness.inputs[place])
            array.flat[run] = 0
            if declared.symmetric:
                array.T.flat[run] = 0
            inputs = (*witness.inputs[:place], array, *witness.inputs[place + 1 :])
            if thinner := trials.on(inputs, witness.sizes).witness:
                witness = thinner
            elif len(run) > 1:
                runs += np.array_split(run, 2)
    return witness
