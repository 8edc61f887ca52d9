"""The sizes at which two sides are compared. They follow from estimates of work, and never from a clock."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from identity_search.ir.length import Length
from identity_search.ir.signature import Signature, Sizes

USUAL_SIZE = 4
"""Most sums have all their kinds of terms by then."""
LARGEST = 100
"""Sizes grow no further unless a threshold or a chunk calls for it: a wrong weight shows long before."""
_PAST_CHUNKS = 135
"""Routines work in chunks and blocks of up to 64, and this spans more than two."""
_EVERY_SIZE_TO = 14
"""Up to here no size is skipped, since a term with r distinct indices first shows at size r."""
_FEW_DIMS = 3
"""With more, growing each alone would take longer than all the rest."""
_ALONE_SHARE = 2.5
"""The one size at which a dimension is longest may cost this many times what others may."""
_GRID = 64
"""About the most small sizes that are tried in every combination."""
_SCATTERED = 150
"""The most sizes of each of the three scattered kinds."""
_GROUP_SHARE = 5
"""A group of small or scattered sizes may cost this many times what one size may."""
_OVERHEAD = 0.001
"""Seconds for a comparison at any size, beside the arithmetic."""
_PAST_SECONDS = 3.0
"""For a size past the last threshold. That is enough for a thousand lags."""
BEYOND_MEMORY = 10**12
"""No axis this long can be held. Its work is not estimated, since that could overflow a float."""


@dataclass(frozen=True)
class ValidSizes:
    """The sizes that are at least `least`, and at which no condition is negative."""

    least: Sizes
    conditions: tuple[Length, ...] = ()

    def __contains__(self, sizes: Sizes) -> bool:
        return at_least(sizes, self.least) and all(condition.at(sizes) >= 0 for condition in self.conditions)

    def move_inside(self, candidates: Iterable[Sizes]) -> list[Sizes]:
        """Each candidate, or if it lies outside then sizes on the boundary that are larger, where there are any."""
        found = []
        for sizes in candidates:
            sizes = tuple(map(max, sizes, self.least))
            for condition in self.conditions * len(self.conditions):  # raising one size can break another condition
                slope = max(condition.slopes, default=0)
                if slope > 0 and (value := condition.at(sizes)) < 0:
                    dim = condition.slopes.index(slope)
                    sizes = with_size(sizes, dim, sizes[dim] + math.ceil(-value / slope))
            found.append(sizes)
        return [sizes for sizes in dict.fromkeys(found) if sizes in self]

    def below(self, sizes: Sizes) -> Iterator[Sizes]:
        """Smaller in one dimension: the least sizes, and then ever closer ones."""
        for dim, (low, size) in enumerate(zip(self.least, sizes, strict=True)):
            halfway = (size - ((size - low) >> shift) for shift in range(size.bit_length()))
            steps = {*range(low, min(size, low + _EVERY_SIZE_TO)), *halfway} - {size}
            yield from filter(self.__contains__, (with_size(sizes, dim, step) for step in sorted(steps)))


class SizeChooser:
    def __init__(self, region: ValidSizes, seconds: Callable[[Sizes], float], allowance: float) -> None:
        """`seconds` estimates a comparison at given sizes, and `allowance` is what one size may usually take."""
        self.region, self.allowance = region, allowance
        self.seconds = cache(seconds)
        self._dims = range(len(region.least))

    def usual(self, smallest: Sizes, most: int) -> Sizes:
        """The largest cube up to `most` that leaves room to grow; or else the smallest sizes, whatever they cost."""
        cubes = self.region.move_inside(tuple(max(low, side) for low in smallest) for side in range(most, 0, -1))
        roomy = (sizes for sizes in cubes if self.seconds(tuple(size + 1 for size in sizes)) <= self.allowance)
        return next(roomy, cubes[-1] if cubes else self.region.least)

    def small(self, around: Sizes) -> list[Sizes]:
        """The edges: every size up to `around` along each dimension and along the diagonal, and the lowest corner."""
        side = 3 if 3 ** len(around) <= _GRID else 2
        corner = itertools.product(*(range(low, max(low, 1) + side) for low in self.region.least))
        lines = (with_size(around, dim, size) for size in range(max(around, default=0) + 1) for dim in self._dims)
        diagonal = (tuple(min(size, most) for most in around) for size in range(max(around, default=0) + 1))
        candidates = _interleave(diagonal, (sizes for sizes in lines if at_least(around, sizes)), corner, most=_GRID)
        return sorted(self._group(candidates, self.allowance), key=lambda sizes: (sum(sizes), sizes))

    def growing(self, around: Sizes, top: int, every_size_to: int = 0) -> list[Sizes]:
        """All dimensions together, each with its own size, up to the largest that is affordable."""

        def together(size: int) -> Sizes:
            return tuple(max(low, size - dim % 3) for dim, low in enumerate(around))

        return list(self._climb(together, max(around, default=0) + 2, top, every_size_to, 1))

    def large(self, around: Sizes, top: int = LARGEST, every_size_to: int = _EVERY_SIZE_TO) -> list[Sizes]:
        """Above `around`: all dimensions together, and then each alone."""
        uneven = tuple(size + dim % 2 + (dim == 0) * 2 for dim, size in enumerate(around))
        sizes = self.affordable([tuple(size + 1 for size in around), uneven], 2)
        sizes += self.growing(around, top, every_size_to)
        for dim in self._dims if 1 < len(around) <= _FEW_DIMS else ():
            sizes += self._alone(around, dim, top, 1)
        return list(dict.fromkeys(sizes))

    def long(self, around: Sizes) -> list[Sizes]:
        """Each dimension longer than a chunk if it can be, with the others as small as that takes."""
        bases, sizes = (self.lean(around), tuple(max(low, 1) for low in self.region.least)), []
        for dim in self._dims:
            roomy = (base for base in bases if self.affordable([with_size(base, dim, _PAST_CHUNKS // 2)], _ALONE_SHARE))
            sizes += self._alone(next(roomy, bases[0]), dim, _PAST_CHUNKS, _ALONE_SHARE)
        return sizes

    def near(self, thresholds: Sequence[int], around: Sizes) -> list[Sizes]:
        """At each threshold and just past it, in one dimension at a time. These may cost anything."""
        steps = sorted({threshold + step for threshold in thresholds for step in (-1, 0, 1, 2)})
        chosen = []
        for size, dim in itertools.product(steps, self._dims):
            usual = self.affordable([with_size(around, dim, size)], 1)
            chosen += usual or self.region.move_inside([with_size(self.lean(around), dim, size)])
        return chosen + self.affordable([(threshold + 2,) * len(around) for threshold in thresholds], 10)

    def past(self, thresholds: Sequence[int], around: Sizes, has_value: Callable[[Sizes], bool]) -> Iterator[Sizes]:
        """Past the last threshold, since a window of 500 has no value before, and the lag 199 has no term.

        The sizes grow until one that was yielded `has_value`: 24 groups need several times 24 entries.
        """
        last = max(thresholds, default=0)
        for size in (times * (last + 2) for times in (1, 2, 4, 8) if last > USUAL_SIZE):
            alone = [with_size(self.lean(around), dim, size) for dim in self._dims]
            for candidates in (alone, [(size,) * len(around)]):
                chosen = self.affordable(candidates, _PAST_SECONDS / self.allowance)
                yield from chosen
                if any(map(has_value, chosen)):
                    return

    def scattered_sizes(self, thresholds: Sequence[int]) -> list[Sizes]:
        """Sizes for a rule such as n == m + 7, or n > 20 and m < 3, that growing steps would pass over.

        One dimension grows while the others are at their least, two are at thresholds, and small sizes all meet.
        """
        least = self.region.least
        steps = [*(mark + step for mark in thresholds for step in (-1, 0, 1)), LARGEST, *range(1, LARGEST)]
        lines = (with_size(least, dim, least[dim] + step) for step in steps for dim in self._dims)
        pairs = (
            with_size(with_size(least, one, first + step), other, second + step)
            for first, second in itertools.product(thresholds, repeat=2)
            for one, other in itertools.combinations(self._dims, 2)
            for step in (0, 1)
        )
        side = max(2, round(_GRID ** (1 / max(len(least), 2))))
        box = itertools.product(*(range(low, low + side) for low in least))
        return self._group(_interleave(lines, pairs, box, most=_SCATTERED), self.allowance / 2)

    def affordable(self, candidates: Iterable[Sizes], times: float) -> list[Sizes]:
        """Those that cost at most this many times the allowance."""
        return [sizes for sizes in self.region.move_inside(candidates) if self.seconds(sizes) <= times * self.allowance]

    def lean(self, around: Sizes) -> Sizes:
        """At size 1 too much coincides, so 2 is the least that is of use."""
        return tuple(min(usual, max(low, 2)) for usual, low in zip(around, self.region.least, strict=True))

    def _group(self, candidates: Iterable[Sizes], most: float) -> list[Sizes]:
        chosen, left = [], _GROUP_SHARE * self.allowance
        for sizes in self.region.move_inside(candidates):
            if left > _OVERHEAD and (price := self.seconds(sizes) + _OVERHEAD) <= min(most, left):
                chosen.append(sizes)
                left -= price
        return chosen

    def _alone(self, others: Sizes, dim: int, top: int, times: float) -> list[Sizes]:
        return list(self._climb(lambda size: with_size(others, dim, size), others[dim] + 1, top, 0, times))[-1:]

    def _climb(
        self, sizes_at: Callable[[int], Sizes], size: int, top: int, every_size_to: int, times: float
    ) -> Iterator[Sizes]:
        reached = size - 1
        while reached < top:
            if found := self.affordable([sizes_at(size)], times):
                yield from found
                reached, size = size, min(top, size + 1 if size < every_size_to else size * 8 // 5 + 1)
            elif size <= max(reached + 1, reached * 9 // 8):
                return
            else:
                top, size = size - 1, (reached + size) // 2


def in_proportion(signature: Signature, typical: Sizes, longest: int) -> Sizes:
    """Each size is the same power of its typical size, so that a long axis stays the long one.

    An integer input, which is often the length of a window, stays well below that.
    """
    power = math.log(longest) / math.log(max([*typical, 2]))
    integers = {dim for _, dim in signature.integers}
    return tuple(
        min(round(size**power), longest // 3 if dim in integers else longest) for dim, size in enumerate(typical)
    )


def with_size(sizes: Sizes, dim: int, size: int) -> Sizes:
    return (*sizes[:dim], size, *sizes[dim + 1 :])


def at_least(sizes: Sizes, least: Sizes) -> bool:
    return all(size >= low for size, low in zip(sizes, least, strict=True))


def _interleave(*kinds: Iterable[Sizes], most: int) -> Iterator[Sizes]:
    """So that no kind uses up the allowance of the others."""
    rounds = itertools.zip_longest(*(itertools.islice(kind, most) for kind in kinds))
    return (sizes for each_round in rounds for sizes in each_round if sizes is not None)
