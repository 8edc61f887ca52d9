"""Shifted copies of the inputs as further leaves, for a target that reads its neighbours, as x[i] * x[i + 1] does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Literal, NamedTuple

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.signature import Degree, Input, Shape, Sizes, extents
from identity_search.ir.target import Residues, Samples, Target
from identity_search.search.probes import is_circular, is_ordered
from identity_search.search.related import Related, compositions
from identity_search.search.terms import Candidate

MAX_REACH = 12
"""The farthest shift: a year of months. Each reach that fails costs a small search of its own."""
_MOST_DEGREES = 3000
"""With more ways to choose a term's copies than this, there would be too many terms."""
_POINT_PRICE = 1000
"""Fewer indices come before shorter shifts."""


class Stencil(NamedTuple):
    """At place i, the entries from i - before to i + after can be read."""

    before: int
    after: int
    border: Literal["skipped", "zeros", "wrapped"]
    """Past an end, the place i is left out, or the entries are 0, or they come from the other end."""


class ShiftedCopy(NamedTuple):
    input: int
    offsets: tuple[int | None, ...]
    """For each axis; None if its order does not matter."""


def shifted_dims(target: Target, budget: Budget) -> frozenset[int]:
    dims = range(len(target.signature.dims))
    return frozenset(dim for dim in dims if is_ordered(target, dim, _roomy(target), budget))


def _roomy(target: Target) -> Sizes:
    """Sizes with room for two of the widest windows. With only one, the order of its entries may not matter."""
    return (MAX_REACH + 2,) * len(target.signature.dims)


def stencils(target: Target, dims: frozenset[int], kinds: Sequence[str], budget: Budget) -> Iterator[Stencil]:
    """Those to try along these dimensions, narrowest first. `kinds` are the relations that the grammar allows."""
    result, reaches = target.signature.result, range(1, MAX_REACH + 1)
    if shortened := {-Length.of(dim).offset for dim in result if dim >= MAX_DIMS}:
        if "shift" in kinds and len(shortened) == 1 and min(shortened) > 0 and full_shape(result) is not None:
            yield Stencil(0, shortened.pop(), "skipped")
        return
    # A sum over all places is the same wherever in the window its index lies.
    is_summed = dims.isdisjoint(result)
    if "circular_shift" in kinds and all(is_circular(target, dim, _roomy(target), budget) for dim in dims):
        yield from (Stencil(0 if is_summed else reach, reach, "wrapped") for reach in reaches)
    elif "shift" in kinds:
        for reach in reaches:
            for before in [0] if is_summed else sorted({0, reach // 2, reach}):
                yield Stencil(before, reach - before, "skipped")
            if reach % 2 == 0:
                yield Stencil(reach // 2, reach // 2, "zeros")


def full_shape(shape: Shape) -> Shape | None:
    """With n in place of each length such as n - 2. None if some length is of another kind."""
    dims = tuple(Length(Length.of(dim).slopes).dim for dim in shape)
    return dims if all(dim < MAX_DIMS for dim in dims) else None


class Shifted:
    """The leaves are the inputs and then the copies. A result that is shorter than the inputs is filled with zeros."""

    def __init__(self, target: Target, dims: frozenset[int], stencil: Stencil) -> None:
        self._target, self.dims, self.stencil = target, dims, stencil
        original = target.signature
        self.copies = [
            ShiftedCopy(position, (None,) * len(each.shape)) for position, each in enumerate(original.inputs)
        ]
        window = range(-stencil.before, stencil.after + 1)
        for position, declared in enumerate(original.inputs):
            choices: list[Sequence[int | None]] = [window if dim in dims else [None] for dim in declared.shape]
            for offsets in product(*choices):
                if any(offsets) or (stencil.border == "skipped" and 0 in offsets):
                    self.copies.append(ShiftedCopy(position, offsets))
        originals = (original.inputs[copy.input] for copy in self.copies[len(original.inputs) :])
        leaves = (*original.inputs, *(Input("", each.shape, binary=each.binary) for each in originals))
        self.signature = replace(original, inputs=leaves, result=full_shape(original.result) or ())

    def target(self, degrees: frozenset[Degree]) -> Related | None:
        """Each factor of an input may be any of its copies. None if that leaves too many choices."""
        sources, spread = [copy.input for copy in self.copies], set()
        for degree in compositions(degrees, sources):
            spread.add(degree)
            if len(spread) > _MOST_DEGREES:
                return None
        # Around a circle of less than twice the width, a shift forwards would equal another one backwards.
        size = 2 * (self.stencil.before + self.stencil.after) + 3
        smallest = tuple(size if dim in self.dims else 1 for dim in range(len(self.signature.dims)))
        return Related(self.signature, frozenset(spread), smallest, self._draw, self._target.work)

    def price(self, term: Candidate) -> int:
        trees = (tree for factor in term.factors for tree in postorder([factor]))
        copies = [self.copies[tree.input] for tree in trees if tree.input is not None]
        offsets = chain.from_iterable(copy.offsets for copy in copies)
        shifts = sum(1 + abs(offset) for offset in offsets if offset is not None)
        return _POINT_PRICE * (term.price + sum(term.nodes)) + shifts

    def _draw(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        samples = self._target.sample(sizes, prime, stream, span, budget)
        values = np.zeros((*extents(self.signature.result, sizes), len(span)))
        values[tuple(map(slice, samples.values.shape))] = samples.values
        return Samples(
            tuple(self._shift_array(samples.inputs[each.input], each.offsets) for each in self.copies), values
        )

    def _shift_array(self, array: Residues, offsets: Sequence[int | None]) -> Residues:
        before, after, border = self.stencil
        for axis, offset in enumerate(offsets):
            if offset is not None:
                array = np.roll(array, -offset, axis)
                first, last = {"skipped": (before, after), "zeros": (-offset, offset), "wrapped": (0, 0)}[border]
                places = np.arange(array.shape[axis])
                np.moveaxis(array, axis, 0)[(places < first) | (places >= len(places) - last)] = 0
        return array
