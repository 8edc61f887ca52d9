"""Sums over distinct indices, and means over noise and permutations. Each is a sum over partitions of legs.

`sum(a * b for a, b in permutations(x, 2))` has two *legs*, which mark its indices. With the indices independent
it is sum(x)², and the partition that makes them equal adds −sum(x²).
"""

import math
from collections.abc import Callable

from identity_search.algebra.partitions import sum_over_partitions
from identity_search.algebra.ring import Ring, Value, constant, count_edges
from identity_search.ir.diagram import Diagram, flatten_pieces
from identity_search.ir.weight import Weight


def distinct(ring: Ring, value: Value, label: int) -> Value:
    """Keep the part in which the nodes with this label all differ, by Möbius inversion on the partition lattice."""
    value = {diagram: coefficient for diagram, coefficient in value.items() if not _has_repeated_leg(diagram, label)}
    weights = [constant((-1) ** joins * math.factorial(joins)) for joins in range(_most_legs(value, label))]
    return sum_over_partitions(ring, value, label, weights)


def noise_mean(ring: Ring, value: Value, label: int, moment: Callable[[int], Value]) -> tuple[Value, list[Value]]:
    """The expectation, where edges with this label are independent entries of one law, and the cumulants it took."""
    moments = [moment(order) for order in range(1, _most_legs(value, label) + 1)]
    cumulants: list[Value] = []
    for order, raw in enumerate(moments):
        cumulant = dict(raw)
        for lower, known in enumerate(cumulants):
            ring.add_to(cumulant, ring.multiply(known, moments[order - lower - 1]), -math.comb(order, lower))
        cumulants.append(cumulant)
    return sum_over_partitions(ring, value, label, cumulants), cumulants


def shuffle_mean(ring: Ring, value: Value, label: int, dim: int) -> tuple[Value, int]:
    """The mean over permutations p, where an edge (i, a) with this label says p[i] = a; and the least valid size.

    The edges all hold with chance 1 / (n (n - 1) ... (n - b + 1)) if they form b different pairs, no two of which
    share a start or an end, and never otherwise.
    """
    ends = ring.atoms.marker("start"), ring.atoms.marker("end")
    paired = sum_over_partitions(ring, value, label, [constant(1)] * _most_legs(value, label), ends)
    paired = {
        diagram: each for diagram, each in paired.items() if not any(_has_repeated_leg(diagram, end) for end in ends)
    }
    most = _most_legs(paired, ends[0])
    chances = [Weight.falling(dim, pairs) ** -1 for pairs in range(most + 1)]
    mean: Value = {diagram: chances[count_edges(diagram, ends[0])] * each for diagram, each in paired.items()}
    for end in ends:
        mean = distinct(ring, mean, end)
    return mean, most


def _most_legs(value: Value, label: int) -> int:
    return max((count_edges(diagram, label) for diagram in value), default=0)


def _has_repeated_leg(diagram: Diagram, label: int) -> bool:
    legs = [edge for edge in flatten_pieces(diagram)[1] if edge[0] == label]
    return len(set(legs)) < len(legs)
