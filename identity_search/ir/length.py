"""Integers that are linear in the sizes, such as n - w + 1, and the dimensions that have them as lengths.

A declared dimension is known by its position in `Signature.dims`. The number of any other dimension spells out its
length, so equal lengths are one dimension in every process, with no table to carry about.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

MAX_DIMS = 12
"""Declared dimensions and integer inputs together."""

MAX_SLOPE = 1 << 15
"""A size is multiplied by less than this in a length, so that each slope is one digit of a dimension's number."""

_RADIX = 2 * MAX_SLOPE


@dataclass(frozen=True, order=True)
class Length:
    """`offset` plus the sum of each slope times its size. It may be negative; an axis of such a length is empty."""

    slopes: tuple[int, ...] = ()
    """For each declared dimension, with no zeros at the end."""
    offset: int = 0

    @staticmethod
    @lru_cache(maxsize=1 << 10)
    def of(dim: int) -> "Length":
        if dim < MAX_DIMS:
            return Length((0,) * dim + (1,))
        rest, slopes = dim - MAX_DIMS, []
        for _ in range(MAX_DIMS):
            rest, digit = divmod(rest, _RADIX)
            slopes.append(_zigzag_decode(digit))
        return Length(_trim_zeros(slopes), _zigzag_decode(rest))

    @property
    def dim(self) -> int:
        """The dimension of this length. Raises ValueError if a slope is past the limit."""
        if self.slopes and self == Length.of(len(self.slopes) - 1):
            return len(self.slopes) - 1
        if any(abs(slope) >= MAX_SLOPE for slope in self.slopes):
            raise ValueError(f"a length multiplies a size by {MAX_SLOPE:,} or more")
        digits = sum(_zigzag_encode(slope) * _RADIX**place for place, slope in enumerate(self.slopes))
        return int(MAX_DIMS + digits + _zigzag_encode(self.offset) * _RADIX**MAX_DIMS)

    def at(self, sizes: tuple[int, ...]) -> int:
        return self.offset + sum(slope * size for slope, size in zip(self.slopes, sizes, strict=False))

    def __add__(self, other: "Length | int") -> "Length":
        if isinstance(other, int):
            return Length(self.slopes, self.offset + other)
        slopes = [one + two for one, two in zip_longest(self.slopes, other.slopes, fillvalue=0)]
        return Length(_trim_zeros(slopes), self.offset + other.offset)

    def __mul__(self, times: int) -> "Length":
        return Length(_trim_zeros([slope * times for slope in self.slopes]), self.offset * times)

    def __neg__(self) -> "Length":
        return self * -1

    def __sub__(self, other: "Length | int") -> "Length":
        return self + -other

    def __bool__(self) -> bool:
        return bool(self.slopes or self.offset)

    def as_python(self, names: tuple[str, ...]) -> str:
        """As Python, as in `n - w + 1`."""
        pairs = [(slope, name) for slope, name in zip(self.slopes, names, strict=False) if slope]
        terms = [(slope, name if abs(slope) == 1 else f"{abs(slope)} * {name}") for slope, name in pairs]
        if self.offset or not terms:
            terms.append((self.offset, str(abs(self.offset))))
        terms = sorted(terms, key=lambda term: term[0] < 0 and terms[0][0] < 0)
        text = " ".join(f"{'-' if sign < 0 else '+'} {word}" for sign, word in terms)
        return text[2:] if text[0] == "+" else "-" + text[2:]


def extent(dim: int, sizes: tuple[int, ...]) -> int:
    """How many entries an axis of this dimension has."""
    return sizes[dim] if dim < MAX_DIMS else max(0, Length.of(dim).at(sizes))


def is_fixed(dim: int) -> bool:
    """Whether its length is the same at all sizes, as that of `range(200)` is."""
    return not Length.of(dim).slopes


def _trim_zeros(slopes: list[int]) -> tuple[int, ...]:
    while slopes and not slopes[-1]:
        slopes.pop()
    return tuple(slopes)


def _zigzag_encode(number: int) -> int:
    return 2 * number if number >= 0 else -2 * number - 1


def _zigzag_decode(digit: int) -> int:
    return -(digit + 1) // 2 if digit % 2 else digit // 2
