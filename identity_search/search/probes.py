"""What a target's values on chosen inputs reveal, and so which trees it can need.

Shuffling x changes `cumsum(x)` by more than the same shuffle, so its search needs masks and running sums.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.signature import Degree, Shape, Sizes, extents
from identity_search.ir.target import OutOfReach, Residues, Target, Undefined
from identity_search.modular.draw import DENSITIES, draw_inputs
from identity_search.modular.field import balanced_residues, primes

_PRIME = next(primes(1))
_STREAM = -2
"""Apart from the streams of the fit and the check."""
_ENTRIES = 4
"""Along each axis of the block that is moved apart."""
_RESULT_AXES = 3
"""The most that a rule has. Summing over each raises the degree in the width of a gap by one."""
_SPACING_SECONDS = 0.005
"""For one sample. The probe takes some twenty, and only spares a search that would fail."""

_Change = Callable[[Residues, Shape], Residues]


class Traits(NamedTuple):
    degrees: frozenset[Degree]
    ordered: frozenset[int] = frozenset()
    """The dimensions whose order matters."""
    separate: frozenset[int] = frozenset()
    """The dimensions that are never summed over, such as that of a batch."""

    def union(self, other: "Traits") -> "Traits":
        return Traits(self.degrees | other.degrees, self.ordered | other.ordered, self.separate & other.separate)


def probe(target: Target, floor: Sizes, budget: Budget) -> Traits:
    signature = target.signature
    # Blanking a slice would break `centered`, and a few binary samples can hide that it matters.
    unclear = {dim for each in signature.inputs if each.centered or each.binary for dim in each.shape}
    with budget.phase("sample"):
        degrees = target.degrees(floor, budget)
        ordered = frozenset(dim for dim in range(len(floor)) if is_ordered(target, dim, floor, budget))
        # A position is a running sum of ones, which sums over its dimension and mixes no inputs.
        free = set(signature.result) - unclear - ordered
        return Traits(degrees, ordered, frozenset(dim for dim in free if not _is_mixed(target, dim, floor, budget)))


def is_ordered(target: Target, dim: int, floor: Sizes, budget: Budget) -> bool:
    """Whether shuffling this dimension of the inputs does anything but shuffle the result.

    One swap and one rotation generate every shuffle, so those two are tried.
    """
    for sizes in target.probe_sizes(floor, budget):
        size = sizes[dim]
        orders = [[1, 0, *range(2, size)], [*range(1, size), 0]] if size > 1 else []
        shuffles = [partial(_shuffle_along, dim=dim, order=order) for order in orders]
        with suppress(Undefined, OutOfReach):
            for shuffle, before, after in _values_under_changes(target, shuffles, sizes, budget):
                if not np.array_equal(shuffle(before, target.signature.result), after):
                    return True
    return False


def is_circular(target: Target, dim: int, floor: Sizes, budget: Budget) -> bool:
    """Whether rotating this dimension of the inputs only rotates the result."""
    for sizes in target.probe_sizes(floor, budget):
        rotation = partial(_shuffle_along, dim=dim, order=[*range(1, sizes[dim]), 0])
        with suppress(Undefined, OutOfReach):
            [(_, before, after)] = _values_under_changes(target, [rotation], sizes, budget)
            return np.array_equal(rotation(before, target.signature.result), after)
    return False


def _is_mixed(target: Target, dim: int, floor: Sizes, budget: Budget) -> bool:
    """Whether blanking one index of this dimension in the inputs changes the result at other indices.

    Both ends are blanked in turn, since a running sum carries only one of them to the others.
    """
    blanks = [partial(_zero_slice, dim=dim, index=index) for index in (0, -1)]
    try:
        return any(
            blank(after - before, target.signature.result).any()
            for sizes in target.probe_sizes(floor, budget)
            for blank, before, after in _values_under_changes(target, blanks, sizes, budget)
        )
    except (Undefined, OutOfReach):
        return True


def depends_on_spacing(target: Target, orders: int, budget: Budget) -> bool:
    """Whether it depends on exact positions, as x[0] and x[i] * x[i + 1] do. False where that takes long to tell.

    A tree with this many masks and running sums sees positions only by counting the indices in a gap. So as a gap of
    zeros between its entries widens, the total of its result is a polynomial in the width, of a low degree.
    """
    signature = target.signature
    widest = orders + _RESULT_AXES + 1
    sizes = (_ENTRIES + widest,) * len(signature.dims)
    if not sizes or target.work(sizes) > _SPACING_SECONDS:
        return False
    rng = np.random.default_rng(0)
    small = (_ENTRIES,) * len(sizes)
    blocks = draw_inputs(signature, small, rng, range(1), lambda shape: rng.integers(1, 4, shape).astype(np.float64))
    for cut in (0, _ENTRIES // 2):
        inputs = [np.zeros((*extents(each.shape, sizes), widest + 1)) for each in signature.inputs]
        for width in range(widest + 1):
            places = [place + width * (place >= cut) for place in range(_ENTRIES)]
            for array, block in zip(inputs, blocks, strict=True):
                array[..., width][np.ix_(*[places] * (array.ndim - 1))] = block[..., 0]
        with suppress(Undefined, OutOfReach):
            totals = target.evaluate(inputs, sizes, _PRIME, budget).reshape(-1, widest + 1).sum(axis=0)
            if np.diff(totals.astype(np.int64), widest)[0] % _PRIME:
                return True
    return False


def _values_under_changes(
    target: Target, changes: Sequence[_Change], sizes: Sizes, budget: Budget
) -> Iterator[tuple[_Change, Residues, Residues]]:
    """Each change, with the values before and after it is made to the inputs. Few binary samples can hide much."""
    declared = target.signature.inputs
    count = len(DENSITIES) + 1 if any(each.binary for each in declared) else 2
    samples = target.sample(sizes, _PRIME, _STREAM, range(count), budget)
    for change in changes:
        inputs = [change(array, each.shape) for array, each in zip(samples.inputs, declared, strict=True)]
        yield (
            change,
            balanced_residues(samples.values, _PRIME),
            balanced_residues(target.evaluate(inputs, sizes, _PRIME, budget), _PRIME),
        )


def _shuffle_along(array: Residues, shape: Shape, dim: int, order: Sequence[int]) -> Residues:
    for axis in (axis for axis, each in enumerate(shape) if each == dim):
        array = array.take(order, axis)
    return array


def _zero_slice(array: Residues, shape: Shape, dim: int, index: int) -> Residues:
    copy = np.array(array)
    for axis in (axis for axis, each in enumerate(shape) if each == dim):
        np.moveaxis(copy, axis, 0)[index] = 0
    return copy
