"""Comparisons of positions, as diagrams."""

from typing import NamedTuple

from identity_search.algebra.domain import Assumptions, linear
from identity_search.algebra.order import Orderings
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.model.diagram import EQUAL, LESS
from identity_search.model.weight import Weight

MAX_PLACE = 100
ARITHMETIC = "it does arithmetic on indices, so the order of the entries may matter"


class Free(NamedTuple):
    """A free node."""

    node: int
    dim: int


class Position(NamedTuple):
    """A sum of indices with whole coefficients, plus a function of the sizes."""

    indices: dict[Free, int]
    offset: Weight

    def plus(self, other: "Position", times: int = 1) -> "Position":
        both = {i: self.indices.get(i, 0) + times * other.indices.get(i, 0) for i in self.indices | other.indices}
        return Position({index: each for index, each in both.items() if each}, self.offset + other.offset * times)

    def shifted(self, step: int) -> "Position":
        return Position(self.indices, self.offset + step)


ZERO = Position({}, Weight.of(0))


class Comparisons:
    def __init__(self, ring: Ring, domain: Assumptions, order: Orderings) -> None:
        self._ring = ring
        self._domain = domain
        self._order = order

    def is_zero(self, position: Position) -> Value:
        return self._ring.subtract(self.is_not_negative(position), self.is_not_negative(position.shifted(-1)))

    def is_not_negative(self, position: Position) -> Value:
        ring = self._ring
        match sorted((times, index) for index, times in position.indices.items()):
            case []:
                return constant(int(self._domain.is_not_negative(position.offset)))
            case [(-1, _)]:
                return ring.subtract(constant(1), self.is_not_negative(ZERO.plus(position, -1).shifted(-1)))
            case [(1, index)]:
                from_end, count = _place(-position.offset, index.dim)
                pins = ring.add(*(self._order.pin(*index, ~step if from_end else step) for step in range(count)))
                return pins if from_end else ring.subtract(constant(1), pins)
            case [(-1, low), (1, high)] if position.offset.as_fraction() in (-1, 0):
                if low.dim != high.dim:
                    raise NoNormalForm("it compares indices of different dimensions")
                below = ring.edge(LESS, low.node, high.node)
                return below if position.offset else ring.add(below, ring.edge(EQUAL, low.node, high.node))
        raise NoNormalForm(ARITHMETIC)

    def reads(self, index: Free, position: Position) -> Value:
        """1 where the index is the entry that this fixed position reads."""
        if position.indices:
            raise NoNormalForm(ARITHMETIC if position.offset else "it indexes one dimension by another, or backwards")
        from_end, count = _place(position.offset, index.dim)
        if from_end and count <= 0:
            raise NoNormalForm("it reads past the end of an array")
        place = -count if from_end else count
        self._domain.require(index.dim, max(place, ~place) + 1)
        return self._order.pin(*index, place)

    def within(self, index: Free, low: Position, high: Position) -> Value:
        """1 where the index is in `range(low, high)`, which has to lie inside the dimension."""
        here = Position({index: 1}, Weight.of(0))
        inside = self._ring.multiply(
            self.is_not_negative(here.plus(low, -1)), self.is_not_negative(high.plus(here, -1).shifted(-1))
        )
        # A bound with an index got past the comparisons above only as i or i + 1, and these cannot leave.
        for bound, slack in ((low, low.offset), (high, Weight.size(index.dim) - high.offset)):
            if not bound.indices and not self._domain.is_not_negative(slack):
                raise NoNormalForm("one of its ranges reaches outside its dimension")
        return inside


def _place(position: Weight, dim: int) -> tuple[bool, int]:
    """(False, c) for the position c, and (True, c) for the position n - c."""
    found, slope, offset = linear(position) or (dim, None, None)
    if offset is None or offset.denominator != 1 or not (found is None or (found == dim and slope == 1)):
        raise NoNormalForm("it has a position that is not a fixed distance from an end of its dimension")
    if abs(offset) > MAX_PLACE:
        raise NoNormalForm(f"it singles out an entry more than {MAX_PLACE} places from the end of its dimension")
    return (False, offset.numerator) if found is None else (True, -offset.numerator)
