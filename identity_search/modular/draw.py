"""Random inputs that have their declared properties."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.signature import Input, Signature, Sizes, extents
from identity_search.ir.target import Residues
from identity_search.modular.field import balanced_residues

DENSITIES = (1.0, 0.5, 0.8, 0.35, 0.65, 0.9, 0.45, 0.7, 0.25, 0.6, 0.95, 0.55, 0.75, 0.4, 0.85)
"""The share of ones in binary samples, in turn. A false identity of degree d can hide in all but one of 2^d samples
of density 1/2, so the densities are mixed, and the first sample of a stream is all ones."""
_GRID = 2.0**-40
"""Normal entries are multiples of this, so that centring them rounds nothing."""
_STORED_PER_ROW = 10


def uniform_inputs(
    signature: Signature, sizes: Sizes, prime: int, rng: np.random.Generator, span: range
) -> tuple[Residues, ...]:
    """Samples numbered by `span`, uniform modulo the prime except for binary inputs."""
    drawn = draw_inputs(signature, sizes, rng, span, lambda shape: rng.integers(prime, size=shape).astype(np.float64))
    return tuple(balanced_residues(array, prime) for array in drawn)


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
        arrays.append(_impose_properties(declared, array))
    return tuple(arrays)


def normal_inputs(
    signature: Signature, sizes: Sizes, rng: np.random.Generator, densities: Mapping[int, float] | None = None
) -> list[NDArray[Any]]:
    """One sample of standard normal entries. Scalars, often probabilities or rates of decay, lie between 0 and 1.

    `densities` has the share of stored entries of some sparse inputs, by position.
    """
    arrays = []
    for position, declared in enumerate(signature.inputs):
        shape = extents(declared.shape, sizes)
        array = np.asarray(rng.standard_normal(shape) if shape else rng.uniform(0.25, 0.75))
        if declared.complex:
            array = np.asarray(array + 1j * rng.standard_normal(shape))
        if declared.binary or declared.sparse:
            density = min(0.5, _STORED_PER_ROW / shape[-1]) if declared.sparse else 0.5
            density = (densities or {}).get(position, density)
            array = np.where(rng.random(shape) < density, 1.0 if declared.binary else array, 0)
        arrays.append(_impose_properties(declared, np.asarray(np.round(array / _GRID) * _GRID)))
    return arrays


class Style(NamedTuple):
    """A way to draw real entries: multiples of `step` from `low` to `high`, which floats hold exactly."""

    description: str
    low: float
    high: float
    step: float = 1.0
    density: float = 0.6
    """The share of entries that are not zero, in an input that is binary or sparse."""
    corner: int | None = None
    """If set, an entry is zero unless all its indices are below this."""
    diagonal: int = 0
    """Times the size, added to the diagonal of a square matrix to make it positive definite."""


_FINE = 2.0**-8

TIES = Style("small whole numbers", -2, 2)
SIGNED = Style("real numbers", -2, 2, _FINE)
POSITIVE = Style("positive numbers", 0.25, 3, _FINE, density=1, diagonal=3)
INTEGER_STYLES = (TIES, Style("positive whole numbers", 1, 3, density=0.8))
STYLES = (
    *INTEGER_STYLES,
    SIGNED,
    POSITIVE,
    Style("small positive numbers", _FINE, 0.25, _FINE, density=1),
    Style("numbers above one", 1, 20, _FINE),
)
"""Between them they have ties, zeros and both signs, and give a value to `log`, `arcsin`, `arccosh` and `inv`."""
BLANK_STYLES = (
    Style("inputs that are all zeros", 0, 0, density=0),
    Style("inputs that are mostly zeros", 1, 1, density=1, corner=2),
)
"""Code often treats the empty graph, or a vector of zeros, apart. Random samples never meet those."""


def styled_inputs(
    signature: Signature,
    sizes: Sizes,
    rng: np.random.Generator,
    style: Style,
    marks: Sequence[Fraction] = (),
    share: float = 0.5,
) -> tuple[NDArray[Any], ...]:
    """One sample, of float64 or complex128. With `marks`, it holds exact objects, and this share are marks."""
    arrays = []
    for declared in signature.inputs:
        shape = extents(declared.shape, sizes)
        array = _draw_in_style(style, shape, rng)
        if declared.complex:
            array = array + 1j * _draw_in_style(style, shape, rng)
        elif marks and not declared.binary:
            dealt = rng.permutation(np.resize(rng.permutation(np.array(marks)), array.size))  # each equally often
            array = np.where(rng.random(shape) < share, dealt.reshape(shape), _fractions(array))
        if declared.binary or declared.sparse:
            array = np.where(rng.random(shape) < style.density, 1.0 if declared.binary else array, 0)
        if style.corner is not None:
            array = np.where((np.indices(shape) < style.corner).all(axis=0), array, 0)
        if style.diagonal and len(shape) == 2 and shape[0] == shape[1] and not declared.binary:
            array = array + style.diagonal * len(array) * np.eye(len(array), dtype=int)
        arrays.append(_impose_properties(declared, _without_ties(array, style) if declared.distinct else array))
    return tuple(arrays)


def _draw_in_style(style: Style, shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[Any]:
    return np.asarray(rng.integers(int(style.low / style.step), int(style.high / style.step) + 1, shape) * style.step)


def _fractions(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(array))


def _without_ties(array: NDArray[Any], style: Style) -> NDArray[Any]:
    """An entry that came up before is moved. The first keeps its value, and so may tie with another input."""
    shift = int(style.high - style.low) + 1 if style.step == 1 else Fraction(style.step) / 2 ** array.size.bit_length()
    entries: dict[Any, None] = {}
    for entry in array.ravel().tolist():
        while entry in entries:
            entry += shift
        entries[entry] = None
    return np.array(list(entries), array.dtype).reshape(array.shape)


def _impose_properties(declared: Input, array: Residues) -> Residues:
    if declared.symmetric:
        rows, columns = np.triu_indices(len(array), 1)
        array[columns, rows] = array[rows, columns]
    if declared.hollow:
        array[np.diag_indices(len(array))] = 0
    if declared.centered:
        array[-1] -= array.sum(axis=0)
    return array
