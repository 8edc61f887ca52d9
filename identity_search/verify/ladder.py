"""The sizes at which two things are compared."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from identity_search.model.signature import Sizes

LARGEST = 100
_EVERY_SIZE_TO = 14
_GRID = 64
_ODD = 150
_OVERHEAD = 0.001
"""Seconds for a comparison at any size, beside the arithmetic."""


def small_sizes(around: Sizes) -> list[Sizes]:
    """Every size up to `around` along each dimension and along the diagonal, and the corner nearest to 1."""
    dims = range(len(around))
    side = 3 if 3 ** len(around) <= _GRID else 2
    corner = itertools.islice(itertools.product(range(1, side + 1), repeat=len(around)), _GRID)
    lines = (moved(around, dim, size) for dim in dims for size in range(1, around[dim] + 1))
    diagonal = (tuple(min(size, most) for most in around) for size in range(1, max(around, default=0) + 1))
    return list(dict.fromkeys([*lines, *diagonal, *corner]))


def large_sizes(around: Sizes, enough: Sizes, is_affordable: Callable[[Sizes], bool]) -> list[Sizes]:
    """Sizes above `around`: each one for a while, then in growing steps, to the largest that is affordable.

    They go past `enough` if they can. Dimensions get different sizes, and each also grows alone.
    """
    sizes = [tuple(size + 1 for size in around)]
    if len(around) > 1:
        sizes.append(tuple(size + dim % 2 + (dim == 0) * 2 for dim, size in enumerate(around)))
    top = max([LARGEST, *(size + 1 for size in enough)])

    def together(size: int) -> Sizes:
        return tuple(max(low, size - dim % 3) for dim, low in enumerate(around))

    sizes += _climb(together, max(around, default=0) + 2, top, _EVERY_SIZE_TO, is_affordable)
    for dim in range(len(around)) if len(around) > 1 else ():
        alone = _climb(lambda size, dim=dim: moved(around, dim, size), around[dim] + 1, top, 0, is_affordable)  # type: ignore[misc]
        sizes += list(alone)[-1:]
    return list(dict.fromkeys(sizes))


def landmark_sizes(around: Sizes, landmarks: Sequence[int]) -> list[Sizes]:
    """For each landmark, sizes at it and just past it, in one dimension at a time."""
    steps = sorted({landmark + step for landmark in landmarks for step in (-1, 0, 1, 2) if landmark + step > 0})
    return [moved(around, dim, size) for size in steps for dim in range(len(around))]


def odd_sizes(least: Sizes, marks: Sequence[int], seconds: Callable[[Sizes], float], allowance: float) -> list[Sizes]:
    """Sizes for a rule such as n == m + 7, or n > 20 and m < 3, that a ladder steps over. As many as time allows.

    One dimension grows while the others are at their least, two are at marks, and small sizes meet in every way.
    """
    dims = range(len(least))
    steps = [*(mark + step for mark in marks for step in (-1, 0, 1)), LARGEST, *range(1, LARGEST)]
    lines = (moved(least, dim, least[dim] + step) for step in steps for dim in dims)
    pairs = (
        moved(moved(least, one, first + step), other, second + step)
        for first, second in itertools.product(marks, repeat=2)
        for one, other in itertools.combinations(dims, 2)
        for step in (0, 1)
    )
    side = max(2, round(_GRID ** (1 / max(len(least), 2))))
    box = itertools.product(*(range(low, low + side) for low in least))
    turns = itertools.zip_longest(*(itertools.islice(each, _ODD) for each in (lines, pairs, box)))
    chosen, most = [], allowance / 8
    for sizes in dict.fromkeys(tuple(map(max, sizes, least)) for turn in turns for sizes in turn if sizes):
        if allowance > _OVERHEAD and (price := seconds(sizes) + _OVERHEAD) <= min(most, allowance):
            chosen.append(sizes)
            allowance -= price
    return chosen


def moved(sizes: Sizes, dim: int, size: int) -> Sizes:
    return (*sizes[:dim], size, *sizes[dim + 1 :])


def _climb(
    sizes_at: Callable[[int], Sizes], size: int, top: int, every_to: int, is_affordable: Callable[[Sizes], bool]
) -> Iterator[Sizes]:
    reached = size - 1
    while reached < top:
        if is_affordable(sizes_at(size)):
            yield sizes_at(size)
            reached, size = size, min(top, size + 1 if size < every_to else size * 8 // 5 + 1)
        elif size <= max(reached + 1, reached * 5 // 4):
            return
        else:
            top, size = size - 1, (reached + size) // 2
