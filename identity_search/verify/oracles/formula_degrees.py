"""The degrees of a formula's monomials, from its values on scaled inputs."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from flint import nmod_mat

from identity_search.errors import BadInput
from identity_search.ir.formula.analysis import degree_span
from identity_search.ir.formula.expression import Formula
from identity_search.ir.signature import Degree
from identity_search.ir.target import Residues
from identity_search.modular.field import balanced_residues, dot

MAX_DEGREES = 100_000
MAX_SEPARATED = 200
"""Up to this many possible degrees are told apart by one more solve."""


@dataclass(frozen=True)
class Baseline:
    inputs: tuple[Residues, ...]
    """A few random samples."""
    prime: int
    rng: np.random.Generator
    evaluate: Callable[[Sequence[Residues]], Residues]


def degrees(formula: Formula, baseline: Baseline) -> set[Degree]:
    """For a formula that is not zero at the baseline's sizes. Bounds from the graph only limit what is tried."""
    inputs = formula.signature.inputs
    scalable = {place for place, declared in enumerate(inputs) if not declared.binary}

    def degrees_in(places: set[int]) -> list[int]:
        low, high = degree_span(formula.body, places.__contains__)
        return [powers[0] for powers in _present(baseline, [places], [(degree,) for degree in range(low, high + 1)])]

    each = [degrees_in({place} & scalable) for place in range(len(inputs))]
    if math.prod(map(len, each)) > MAX_DEGREES:
        raise BadInput(f"the formula mixes more than {MAX_DEGREES:,} degrees of its inputs. Split it into parts")
    possible: list[Degree] = list(itertools.product(*each))
    if sum(len(found) > 1 for found in each) > 1:
        totals = degrees_in(scalable)
        possible = [degree for degree in possible if sum(degree) in totals]
        if len(possible) <= MAX_SEPARATED:
            possible = _present(baseline, [{place} & scalable for place in range(len(inputs))], possible)
    return set(possible)


def _present(baseline: Baseline, groups: list[set[int]], possible: list[Degree]) -> list[Degree]:
    """Those degrees in groups of inputs that have a part in the value: scale each group, and solve for the parts."""
    count, prime = len(possible), baseline.prime
    if count < 2:
        return possible
    while True:
        scales = baseline.rng.integers(2, prime, (count, len(groups)))
        entries = [
            math.prod(map(pow, row, degree, itertools.repeat(prime))) for row in scales.tolist() for degree in possible
        ]
        matrix = nmod_mat(count, count, entries, prime)
        if matrix.det():
            break
    factors = np.ones((len(baseline.inputs), count))
    for column, group in enumerate(groups):
        factors[list(group)] = scales[:, column]
    scaled = [
        balanced_residues(x[..., None, :] * f[:, None], prime).reshape(*x.shape[:-1], -1)
        for x, f in zip(baseline.inputs, factors, strict=True)
    ]
    values = baseline.evaluate(scaled).reshape(-1, scaled[0].shape[-1])
    mixed = dot(values.T, balanced_residues(baseline.rng.integers(prime, size=len(values)), prime), prime)
    parts = matrix.solve(nmod_mat(mixed.reshape(count, -1).astype(int).tolist(), prime)).tolist()
    return [degree for degree, part in zip(possible, parts, strict=True) if any(map(int, part))]
