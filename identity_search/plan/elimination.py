"""Variable elimination: the order in which to sum a piece's nodes so that the costliest step is cheapest.

For Σ_ijk A[i,j]·B[j,k], summing j first takes n·m·p steps. Summing i and k before j takes at most n·m or m·p.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from identity_search.budget import Budget
from identity_search.ir.diagram import Piece, members

MAX_STATES = 20_000
"""The exact search keeps the best order so far after this many dead ends. No piece of 14 nodes has that many."""


class Amounts(dict[int, int]):
    """For a set of nodes, the product of their sizes."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        self[0] = 1

    def __missing__(self, mask: int) -> int:
        amount = self[mask] = self.sizes[mask.bit_length() - 1] * self[mask ^ 1 << mask.bit_length() - 1]
        return amount


class Graph(NamedTuple):
    """What is left of a piece. Sets of nodes are bit masks, in which the free nodes follow the summed ones."""

    left: int
    """The nodes still to be summed."""
    near: list[int]
    """For each node, itself and the nodes with which it shares an array."""
    ordered: list[int]
    """For each node, those to which only one relation of order joins it, so that a running sum can reach them."""

    @staticmethod
    def of(piece: Piece, free: int) -> "Graph":
        count = len(piece.dims)
        near, ordered = [1 << node for node in range(count + free)], [0] * (count + free)
        for label, nodes in piece.edges:
            places = {node if node >= 0 else count + ~node for node in nodes}
            scope = sum(1 << place for place in places)
            for place in places:
                if label >= 0 or ordered[place] & scope:
                    near[place] |= scope if label >= 0 else ordered[place] & scope
                if label < 0:
                    ordered[place] |= scope ^ 1 << place
        return Graph((1 << count) - 1, near, [each & ~shared for each, shared in zip(ordered, near, strict=True)])

    def loops(self, node: int) -> int:
        """The nodes whose sizes multiply to the cost of summing `node`. A running sum saves one."""
        ordered = self.ordered[node]
        return self.near[node] | ordered & ordered - 1

    def neighbours(self, node: int) -> Iterator[int]:
        """The nodes still to be summed whose loops can change when `node` is."""
        return members((self.near[node] | self.ordered[node]) & self.left & ~(1 << node))

    def without(self, node: int) -> "Graph":
        keep = ~(1 << node)
        scope = (self.near[node] | self.ordered[node]) & keep
        near, ordered = self.near.copy(), self.ordered.copy()
        for other in members(scope):
            near[other] = near[other] & keep | scope
            ordered[other] &= keep & ~scope
        return Graph(self.left & keep, near, ordered)


def best_order(graph: Graph, amounts: Amounts, budget: Budget) -> tuple[int, list[int]]:
    """The least cost of the costliest step, and an order that has it."""
    order, peak, rest = [], 0, graph
    costs = {node: amounts[graph.loops(node)] for node in members(graph.left)}
    while costs:
        order.append(node := min(costs, key=costs.__getitem__))
        changed, rest = rest.neighbours(node), rest.without(node)
        peak = max(peak, costs.pop(node))
        costs.update({other: amounts[rest.loops(other)] for other in changed})
    size = amounts.sizes[0]
    if peak <= size**3 and set(amounts.sizes) == {size} and not any(graph.ordered):
        return peak, order  # the greedy order is exact up to treewidth 2
    dead: set[int] = set()
    while better := _order_below(graph, peak, amounts, dead, budget):
        order, peak = better, _peak(graph, better, amounts)
    return peak, order


def _peak(graph: Graph, order: list[int], amounts: Amounts) -> int:
    peak = 0
    for node in order:
        peak = max(peak, amounts[graph.loops(node)])
        graph = graph.without(node)
    return peak


def _order_below(start: Graph, limit: int, amounts: Amounts, dead: set[int], budget: Budget) -> list[int] | None:
    """Depth first. What is left depends on which nodes are gone and not on their order, so `dead` holds sets."""
    order: list[int] = []
    stack = [(start, iter(_moves(start, limit, amounts)))]
    while stack and len(dead) < MAX_STATES:
        budget.tick()
        graph, moves = stack[-1]
        node = next((node for node in moves if graph.left ^ 1 << node not in dead), None)
        del order[len(stack) - 1 :]
        if node is None:
            dead.add(stack.pop()[0].left)
            continue
        order.append(node)
        rest = graph.without(node)
        if not rest.left:
            return order
        stack.append((rest, iter(_moves(rest, limit, amounts))))
    return None


def _moves(graph: Graph, limit: int, amounts: Amounts) -> list[int]:
    """The nodes that cost less than `limit` to sum; or just one, if summing it first can do no harm."""
    moves = [node for node in members(graph.left) if amounts[graph.loops(node)] < limit]
    plain = not any(graph.ordered[node] for node in members(graph.left))
    for node in moves:
        if graph.ordered[node]:
            continue
        around = graph.near[node] ^ 1 << node
        strangers = {other: missing for other in members(around) if (missing := around & ~graph.near[other])}
        # If one neighbour, no larger than the node, is in every missing link, it just takes the node's place.
        if not strangers or any(
            plain
            and amounts.sizes[hub] <= amounts.sizes[node]
            and all(other == hub or missing == 1 << hub for other, missing in strangers.items())
            for hub in strangers
        ):
            return [node]
    return sorted(moves, key=lambda node: amounts[graph.loops(node)])
