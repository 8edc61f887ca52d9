"""Whether a function that looks like a polynomial on random inputs is one on all: at ties, at any scale, and on nan.

Its values at such points have to continue those around them. That shows nothing about a branch that none of the points
takes, so each comparison of values that a watched call notices must also have come out in two ways.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from identity_search.ir.target import Undefined
from identity_search.verify.oracles.function.box import DENSE, Box
from identity_search.verify.oracles.function.call import Inputs
from identity_search.verify.oracles.function.constants import constants
from identity_search.verify.oracles.function.degree import Lines, NotPolynomial
from identity_search.verify.oracles.function.probe import Probe
from identity_search.verify.oracles.function.watch import Branching

TIES = ([1.0, 0.0, 1.0, 2.0, -1.0], [3.0])
"""Entries that are repeated to fill the inputs: some equal or zero, and all equal."""
EXACT_SCALES = (-100, 100)
FLOAT_SCALES = (-40, -30, -20, -10, 10, 20, 30)
"""Powers of two. Beyond these, rounding swamps what is left when terms cancel."""
MOST_CONSTANTS = 12


def require_no_branch(box: Box, probe: Probe, top: int) -> None:
    """`top` is the highest degree. Raises NotPolynomial."""
    if not box.scalable:
        return
    points = [box.reals(probe.sizes, "probe")]
    if probe.exact or probe.scale or not probe.noise:  # else its values are nothing but rounding
        lines = Lines(box, probe)
        lines.require_through(box.reals(probe.sizes, "line"), top)
        points += _require_ties(box, probe, lines, top)
        points += _require_scales(box, probe, lines, top)
    box.watch(points)
    require_both_ways(box.branchings)
    if probe.scale:
        _require_nan_to_spread(box, probe)


def require_both_ways(branchings: set[Branching]) -> None:
    """A comparison that was void every time, as in `assert np.allclose(A, A.T)`, does not depend on the inputs."""
    seen = defaultdict(list)
    for branching in sorted(branchings):
        seen[branching.place, branching.test].append(branching)
    for (place, _), ways in seen.items():
        if len({way.sign for way in ways}) == 1 and not all(way.is_void for way in ways):
            raise NotPolynomial(f"it compares values ({place}), and no sample took the other branch")


def _require_ties(box: Box, probe: Probe, lines: Lines, top: int) -> list[Inputs]:
    def inputs_from(entries: Sequence[float]) -> Inputs:
        return box.draw(probe.sizes, box.rng("ties"), DENSE, partial(np.resize, np.array(entries, dtype=float)))

    ties = [inputs_from(entries) for entries in TIES]
    lines.require_through(ties[0], top)
    with suppress(Undefined):
        lines.require_through(ties[1], top)
    if not probe.exact:  # it may compare what it has converted, out of a watched call's sight
        unusual = [number for number in constants(box.function) if number not in (0, 1, 2) and abs(number) < 1e300]
        for number in sorted(set(unusual), key=lambda each: (-abs(math.log(abs(each))), each))[:MOST_CONSTANTS]:
            with suppress(Undefined):
                lines.require_through(inputs_from([number, 1, number, -2]), top, max(abs(number) / 4, 1))
    return ties


def _require_scales(box: Box, probe: Probe, lines: Lines, top: int) -> list[Inputs]:
    exponents = EXACT_SCALES if probe.exact else FLOAT_SCALES
    factors = [sign * 2.0**exponent for exponent in exponents for sign in (1, -1)]
    if not probe.exact:  # float32 ends at 2**±126, and float64 at 2**±1022
        room = 100 if probe.noise > 1e-9 else 900
        factors = [factor for factor in factors if abs(math.log2(abs(factor))) * top <= room]
    lines.require_at_scales(factors)
    return [box.scale_inputs(box.reals(probe.sizes, "probe"), factor) for factor in factors[:2] + factors[-2:]]


def _require_nan_to_spread(box: Box, probe: Probe) -> None:
    """A polynomial is nan as soon as an entry is that it depends on."""
    inputs = box.reals(probe.sizes, "probe")

    def with_entries(position: int, value: float) -> Inputs:
        array = inputs[position]
        chosen = np.indices(array.shape).sum(axis=0) == min(array.ndim, 1)  # symmetric, and off the diagonal
        return (*inputs[:position], np.where(chosen, value, array), *inputs[position + 1 :])

    for position in box.scalable:
        with suppress(Undefined):
            box.values(probe.sizes, [with_entries(position, math.nan)])
            before, after = box.values(probe.sizes, [inputs, with_entries(position, 3.0)])
            if np.abs(after - before).max() > max(1e-9, 100 * probe.noise) * probe.scale:
                raise NotPolynomial(f"it skips or replaces nan in {box.signature.inputs[position].name}")
