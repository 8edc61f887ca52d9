"""Square roots that compare exactly with exact numbers, so that a bound on a square can be undone."""

import functools
import operator
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray


class Surd:
    """shift + R(square), where R is the square root of the magnitude, with the sign."""

    def __init__(self, square: Any, shift: Any = 0) -> None:
        self.square, self.shift = square, shift

    def __add__(self, other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else Surd(self.square, self.shift + other)

    def __mul__(self, by: Any) -> Any:
        return NotImplemented if isinstance(by, np.ndarray) else Surd(self.square * by * abs(by), self.shift * by)

    def __truediv__(self, by: Any) -> Any:
        return self * (1 / by)

    def __neg__(self) -> Any:
        return self * -1

    def compare(self, test: Any, other: Any) -> Any:
        """Where the shifts and the roots differ in opposite ways, the squares of those differences decide."""
        if isinstance(other, np.ndarray):
            return NotImplemented
        other = other if isinstance(other, Surd) else Surd(0, other)
        shifts, roots = self.shift - other.shift, self.square - other.square
        if not shifts * roots < 0:
            return test(shifts + roots, 0)
        excess = shifts * shifts - abs(self.square) - abs(other.square)
        return test(shifts * (excess * abs(excess) + 4 * self.square * other.square), 0)

    __radd__, __rmul__ = __add__, __mul__
    __lt__, __le__ = functools.partialmethod(compare, operator.lt), functools.partialmethod(compare, operator.le)
    __gt__, __ge__ = functools.partialmethod(compare, operator.gt), functools.partialmethod(compare, operator.ge)
    __eq__ = functools.partialmethod(compare, operator.eq)


def exact_roots(squares: AnyArray) -> AnyArray:
    return np.frompyfunc(Surd, 1, 1)(squares)
