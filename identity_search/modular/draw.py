"""Random inputs that have their declared properties."""

from collections.abc import Callable

import numpy as np

from identity_search.model.signature import Input, Shape, Signature, Sizes, extents
from identity_search.model.target import Residues
from identity_search.modular.field import balanced

DENSITIES = (1.0, 0.5, 0.8, 0.35, 0.65, 0.9, 0.45, 0.7, 0.25, 0.6, 0.95, 0.55, 0.75, 0.4, 0.85)
"""The share of ones in binary samples, in turn. A false identity of degree d can hide in all but one of 2^d samples
of density 1/2, so the densities are mixed, and the first sample of a stream is all ones."""


def uniform_inputs(
    signature: Signature, sizes: Sizes, prime: int, rng: np.random.Generator, span: range
) -> tuple[Residues, ...]:
    """Samples numbered by `span`, uniform modulo the prime except for binary inputs."""
    drawn = draw_inputs(signature, sizes, rng, span, lambda shape: rng.integers(prime, size=shape).astype(np.float64))
    return tuple(balanced(array, prime) for array in drawn)


def draw_inputs(
    signature: Signature,
    sizes: Sizes,
    rng: np.random.Generator,
    span: range,
    entries: Callable[[tuple[int, ...]], Residues],
) -> tuple[Residues, ...]:
    """`entries` draws an array of integers of a given shape, for the inputs that are not binary."""
    density = np.array([DENSITIES[1 + (number - 1) % (len(DENSITIES) - 1) if number else 0] for number in span])
    arrays = []
    for declared in signature.inputs:
        shape = (*extents(declared.shape, sizes), len(span))
        array = (rng.random(shape) < density).astype(np.float64) if declared.binary else entries(shape)
        arrays.append(_constrained(declared, array))
    return tuple(arrays)


def _constrained(declared: Input, array: Residues) -> Residues:
    if declared.symmetric:
        rows, columns = np.triu_indices(len(array), 1)
        array[columns, rows] = array[rows, columns]
    if declared.hollow:
        array[np.diag_indices(len(array))] = 0
    if declared.centered:
        array[-1] -= array.sum(axis=0)
    return array


def blanked(array: Residues, shape: Shape, dim: int, index: int) -> Residues:
    """A copy with zeros at this index of every axis of this dimension."""
    copy = np.array(array)
    for axis in (axis for axis, each in enumerate(shape) if each == dim):
        np.moveaxis(copy, axis, 0)[index] = 0
    return copy
