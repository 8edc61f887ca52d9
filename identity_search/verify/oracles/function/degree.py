"""Whether a function is a polynomial, and of which degrees, from its values along lines."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import combinations

import numpy as np
from flint import fmpq, fmpq_mat

from identity_search.ir.signature import MAX_DEGREE, Degree, extents
from identity_search.ir.target import Undefined
from identity_search.verify.oracles.function.box import DENSE, Box
from identity_search.verify.oracles.function.call import Inputs
from identity_search.verify.oracles.function.probe import Probe

MAX_MIXED_DEGREE = {True: 64, False: 24}
"""The highest degree that is told apart from lower ones, with exact numbers and with floats."""
MARGIN = 256
"""How many times the measured rounding error a gap has to be, to count."""
FAR_TOLERANCE = Fraction(1, 100)
"""Relative, for values far from where the coefficients were measured."""


class NotPolynomial(Exception):
    """The text says how that showed."""


class Lines:
    """The function at one size, with an array result mixed into one number."""

    def __init__(self, box: Box, probe: Probe) -> None:
        self._box = box
        self._probe = probe
        self._noise = Fraction(0 if probe.exact else MARGIN * probe.noise)
        shape = extents(box.signature.result, probe.sizes)
        self._weights = box.rng("mix").integers(1000, 2000, shape).ravel().tolist()
        # One draw of a binary input can switch whole terms off.
        numbers = (DENSE,) if len(box.scalable) == len(box.signature.inputs) else (0, 1, DENSE)
        self._points = [box.reals(probe.sizes, "probe", number) for number in numbers]

    def degrees(self) -> frozenset[Degree]:
        """Those combinations of each input's own degrees that also fit the scaling of several inputs together."""
        box = self._box
        if not self._probe.scale:
            return frozenset()
        own = [set(self._terms([p])) if p in box.scalable else {0} for p in range(len(box.signature.inputs))]
        mixed = [position for position, powers in enumerate(own) if len(powers) > 1]
        groups = {tuple(mixed[:end]) for end in range(2, len(mixed) + 1)} | set(combinations(mixed[:5], 2))
        degrees: list[Degree] = [()]
        for position, powers in enumerate(own):
            degrees = [(*degree, power) for degree in degrees for power in powers]
            for group in sorted(group for group in groups if group[-1] == position):
                totals = self._terms(group)
                degrees = [degree for degree in degrees if sum(degree[p] for p in group) in totals]
        return frozenset(degrees)

    def require_through(self, point: Inputs, top: int, length: float = 1.0) -> None:
        """Along a line through the point, differences of an order above the degree vanish. Raises `Undefined` too."""
        order = top + 1
        if top > MAX_MIXED_DEGREE[True]:
            return
        step = 2.0 ** math.floor(math.log2(3 * length / order))
        line = [
            tuple(
                np.asarray(x + (k - order // 2) * step * y) if position in self._box.scalable else x
                for position, (x, y) in enumerate(zip(point, self._points[-1], strict=True))
            )
            for k in range(order + 1)
        ]
        values = self._values_with_errors(line)
        gap = sum((-1) ** k * math.comb(order, k) * value for k, (value, _) in enumerate(values))
        if abs(gap) > 2**order * max(error for _, error in values):
            raise NotPolynomial("its values along a straight line fit no polynomial")

    def require_at_scales(self, factors: Sequence[float]) -> None:
        """The polynomial that its values follow near 1 holds when all inputs are multiplied by each factor."""
        positions = self._box.scalable
        terms, (_, rounding) = self._terms(positions), self._value_at_scale(positions, 1.0)
        for factor in factors:
            parts = [coefficient * Fraction(factor) ** power for power, coefficient in terms.items()]
            slack = 0 if self._probe.exact else rounding + sum(map(abs, parts)) * FAR_TOLERANCE
            with suppress(Undefined):
                if abs(self._value_at_scale(positions, factor)[0] - sum(parts)) > slack:
                    which = "large" if abs(factor) > 1 else "tiny"
                    raise NotPolynomial(f"its values for {which} inputs do not continue those for inputs near 1")

    def _values_with_errors(self, samples: Sequence[Inputs]) -> list[tuple[Fraction, Fraction]]:
        """Each value with the most that rounding may have changed it. Raises `Undefined`."""
        try:
            arrays = self._box.values(self._probe.sizes, samples, self._probe.exact)
        except Undefined:
            self._box.values(self._probe.sizes, samples)  # raises again, unless only exact numbers fail
            raise NotPolynomial("for some inputs it computes in another way") from None
        mixed = []
        for array in arrays:
            parts = [weight * Fraction(x) for weight, x in zip(self._weights, array.ravel().tolist(), strict=True)]
            mixed.append((sum(parts, Fraction(0)), self._noise * sum(map(abs, parts))))
        return mixed

    def _value_at_scale(self, positions: Sequence[int], factor: float) -> tuple[Fraction, Fraction]:
        values = self._values_with_errors([self._box.scale_inputs(point, factor, positions) for point in self._points])
        return sum((v for v, _ in values), Fraction(0)), sum((error for _, error in values), Fraction(0))

    def _terms(self, positions: Sequence[int]) -> dict[int, Fraction]:
        """The coefficient of each power of t in the value, when these inputs are multiplied by t."""
        one, error = self._value_at_scale(positions, 1.0)
        half, _ = self._value_at_scale(positions, 0.5)
        if one and half:
            ratio = abs(one / half)
            power = round(math.log2(ratio.numerator) - math.log2(ratio.denominator))
            if power < 0 and abs(half * Fraction(2) ** power - one) <= 2 * error:
                raise NotPolynomial("it divides by an input")
            if abs(half * Fraction(2) ** power - one) <= 2 * error:
                if power > MAX_DEGREE:
                    raise NotPolynomial(f"its degree is {power}, and the limit is {MAX_DEGREE}")
                factor = -(2.0 ** min(6, 40 // max(power, 1)))
                if abs(self._value_at_scale(positions, factor)[0] / Fraction(factor) ** power - one) <= 2 * error:
                    return {power: one}
        return self._interpolate(positions)

    def _interpolate(self, positions: Sequence[int]) -> dict[int, Fraction]:
        """Newton's divided differences, until three more nodes bring no surprise."""
        limit = MAX_MIXED_DEGREE[self._probe.exact]
        nodes: list[Fraction] = []
        values: list[Fraction] = []
        differences: list[Fraction] = []
        error, hits = Fraction(0), 0
        for node in _spread_nodes(limit + 3):
            value, rounding = self._value_at_scale(positions, float(node))
            error = max(error, rounding)
            surprise, basis = value, Fraction(1)
            for earlier, difference in zip(nodes, differences, strict=True):
                surprise -= difference * basis
                basis *= node - earlier
            hits = hits + 1 if abs(surprise) <= error else 0
            if hits == 3:
                break
            nodes.append(node)
            values.append(value)
            differences.append(surprise / basis)
        else:
            raise NotPolynomial(f"its values for a scaled input fit no polynomial of degree up to {limit}")

        count = len(nodes) - 2
        inverse = fmpq_mat([[fmpq(*x.as_integer_ratio()) ** p for p in range(count)] for x in nodes[:count]]).inv()
        terms: dict[int, Fraction] = {}
        for power, row in enumerate(inverse.tolist()):
            weights = [Fraction(int(entry.p), int(entry.q)) for entry in row]
            coefficient = sum((weight * value for weight, value in zip(weights, values, strict=False)), Fraction(0))
            if abs(coefficient) > error * sum(abs(weight) for weight in weights):
                terms[power] = coefficient
        # Near zero, floats cannot tell exp or cos from its Taylor series.
        far = 2 ** min(8, 100 // max([1, *terms]))
        expected = sum(coefficient * far**power for power, coefficient in terms.items())
        if terms and abs(self._value_at_scale(positions, far)[0] - expected) > abs(expected) * FAR_TOLERANCE:
            raise NotPolynomial("its values for large inputs do not continue those for small ones")
        return terms


def _spread_nodes(count: int) -> list[Fraction]:
    """Points of [-2, 2], each as far as can be from the earlier ones, which keeps interpolation well conditioned."""
    grid = np.arange(-512, 513) / 256
    distance = np.abs(grid - 0.1)
    nodes = []
    for _ in range(count):
        nodes.append(float(grid[distance.argmax()]))
        distance *= np.abs(grid - nodes[-1])
    return list(map(Fraction, nodes))
