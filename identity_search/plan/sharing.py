"""Choosing a tree for every piece at once, so that they share as much work as they can.

sum(A @ A @ x) and sum(A @ A) could each start from either end. Starting both from `ones @ A @ A` pays for it once.

Work is the order of cost at the typical sizes, and not the estimated time. The time of a step can still fall by much
after planning, as when a running sum of outer products becomes matrix products on chunks.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from identity_search.budget import Budget
from identity_search.ir.cost import amount
from identity_search.ir.diagram import Edge, Piece, members, node_dims
from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.tree import Tree
from identity_search.plan.contraction import Contractor
from identity_search.plan.elimination import Amounts, Graph, best_order
from identity_search.plan.factors import Factor

MAX_BEAM = 8
BEAM_NODES = 1500
"""The beam is this, divided by the number of nodes in all pieces."""
EFFORT = 15_000
"""Plans are revised until this many sums have been tried: half a second. It is a count, so that runs repeat."""
STEP_OVERHEAD = 500
"""What a call costs, in arithmetic operations."""

Work: TypeAlias = dict[int, int]
"""The cost of each step, by the key of its tree."""


class _Partial(NamedTuple):
    price: int
    factors: tuple[Factor, ...]
    relations: tuple[Edge, ...]
    work: Work
    graph: Graph
    loops: dict[int, float]
    """For each node still to be summed, the loops that its sum takes; infinite if that is above the peak."""

    def next_nodes(self) -> list[int]:
        """The nodes within the peak whose sums have the fewest loops."""
        fewest = min(self.loops.values())
        return [node for node, count in self.loops.items() if count == fewest] if fewest < math.inf else []


class _Move(NamedTuple):
    """The sum over one node."""

    start: _Partial
    node: int
    price: int
    """Of the whole plan so far."""
    result: Factor
    work: Work


class _BoundedPiece:
    """One piece, with the cost that none of its steps may exceed."""

    def __init__(
        self, piece: Piece, trees: Mapping[int, Tree], shape: Shape, sizes: Sizes, maker: Contractor, budget: Budget
    ) -> None:
        self.dims = node_dims(piece.dims, shape)
        self.amounts = _amounts(tuple(self.dims.values()), sizes)
        graph = Graph.of(piece, len(shape))
        self.peak, self.order = best_order(graph, self.amounts, budget)
        entries = [(label, nodes) for label, nodes in piece.edges if label >= 0]
        factors = tuple(maker.place(trees[label], nodes) for label, nodes in entries)
        relations = tuple(edge for edge in piece.edges if edge[0] < 0)
        self.start = _Partial(0, factors, relations, {}, graph, self.loops(graph, members(graph.left)))

    def loops(self, graph: Graph, nodes: Iterable[int]) -> dict[int, float]:
        masks = {node: graph.loops(node) for node in nodes}
        return {node: mask.bit_count() if self.amounts[mask] <= self.peak else math.inf for node, mask in masks.items()}

    def after_move(self, move: _Move) -> _Partial:
        partial, node, price, factor, work = move
        factors = (*[each for each in partial.factors if node not in each.nodes], factor)
        relations = tuple([relation for relation in partial.relations if node not in relation[1]])
        graph = partial.graph.without(node)
        loops = partial.loops | self.loops(graph, partial.graph.neighbours(node))
        del loops[node]
        return _Partial(price, factors, relations, partial.work | work, graph, loops)


@lru_cache(maxsize=1 << 8)
def _amounts(dims: Shape, sizes: Sizes) -> Amounts:
    """Pieces with the same dimensions share one table."""
    return Amounts([max(2, amount((dim,), sizes)) for dim in dims])


def plan_pieces(
    pieces: Iterable[Piece], trees: Mapping[int, Tree], shape: Shape, typical: Sizes, maker: Contractor, budget: Budget
) -> dict[Piece, Factor]:
    """A tree for each piece, all of which have summed nodes. Each has the lowest order of cost that it can have."""
    sizes = tuple(max(size, 2) for size in typical)
    ordered = sorted(pieces, key=lambda piece: (len(piece.edges), len(piece.dims), piece))
    problems = [_BoundedPiece(piece, trees, shape, sizes, maker, budget) for piece in ordered]
    planner = _Planner(problems, sizes, maker, budget)
    planner.revise()
    return {piece: plan.factors[0] for piece, plan in zip(ordered, planner.plans, strict=True)}


class _Planner:
    """Each piece pays only for the steps that no other piece has."""

    def __init__(self, problems: Sequence[_BoundedPiece], sizes: Sizes, maker: Contractor, budget: Budget) -> None:
        self._problems, self._maker, self._budget = problems, maker, budget
        # Between equal costs, lean to one side throughout: the first dimension is usually the longest.
        self._sizes = tuple(size * 64 + len(sizes) - dim for dim, size in enumerate(sizes))
        self._beam = max(1, min(MAX_BEAM, BEAM_NODES // (1 + sum(len(problem.order) for problem in problems))))
        self._users: Counter[int] = Counter()
        self._costs: Work = {}
        self._sums: dict[tuple[object, ...], tuple[Factor, Work]] = {}
        self._total = self._tried = 0
        self.plans: list[_Partial] = []
        for problem in problems:
            self.plans.append(self._plan(problem, None))
            self._count(self.plans[-1], 1)

    def revise(self) -> None:
        """Take out one piece, or all that use one step, and plan them again without it; keep what is cheaper."""
        before = None
        while before != self._total and self._tried < EFFORT:
            before = self._total
            for key in sorted(+self._users, key=lambda key: -self._costs[key]):
                if self._tried < EFFORT and self._users[key]:
                    self._replan([at for at, plan in enumerate(self.plans) if key in plan.work], key)

    def _replan(self, positions: list[int], banned: int) -> None:
        before, old = self._total, [self.plans[at] for at in positions]
        for plan in old:
            self._count(plan, -1)
        new = []
        for at in positions:
            plan = self._plan(self._problems[at], banned)
            self._count(plan, 1)
            new.append(plan)
            if self._total >= before:
                break
        if self._total < before:
            for at, plan in zip(positions, new, strict=True):
                self.plans[at] = plan
        else:
            for plans, change in ((new, -1), (old, 1)):
                for plan in plans:
                    self._count(plan, change)

    def _count(self, plan: _Partial, change: int) -> None:
        for key, cost in plan.work.items():
            was = self._users[key]
            self._users[key] = was + change
            self._total += cost * (bool(was + change) - bool(was))

    def _plan(self, problem: _BoundedPiece, banned: int | None) -> _Partial:
        """A beam search over the orders of summation. If it strays to where the peak cannot be kept, the safe order."""
        beam = [problem.start]
        for _ in problem.order:
            self._budget.tick()
            reached: dict[int, _Partial] = {}
            for move in sorted(self._moves(problem, beam, banned), key=lambda move: move.price):
                left = move.start.graph.left ^ 1 << move.node
                if left not in reached and len(reached) < self._beam:
                    reached[left] = problem.after_move(move)
            beam = list(reached.values())
        if beam:
            return beam[0]
        partial = problem.start
        for node in problem.order:
            partial = problem.after_move(self._move(problem, partial, node, banned))
        return partial

    def _moves(self, problem: _BoundedPiece, beam: list[_Partial], banned: int | None) -> Iterator[_Move]:
        for partial in beam:
            for node in partial.next_nodes():
                yield (move := self._move(problem, partial, node, banned))
                if self._beam == 1 and move.price == partial.price:
                    return  # nothing beats a step that is paid for

    def _move(self, problem: _BoundedPiece, partial: _Partial, node: int, banned: int | None) -> _Move:
        self._tried += 1 + len(partial.factors) // 8
        factors = [factor for factor in partial.factors if node in factor.nodes]
        relations = [relation for relation in partial.relations if node in relation[1]]
        key = (node, *factors, *relations, problem.dims[node])
        if (known := self._sums.get(key)) is None:
            result = self._maker.eliminate(node, factors, relations, problem.dims)
            known = self._sums[key] = result, self._work(result.tree, [factor.tree for factor in factors])
        price = partial.price
        for step, cost in known[1].items():
            if step == banned:
                price += 4 * cost
            elif not self._users.get(step) and step not in partial.work:
                price += cost
        return _Move(partial, node, price, *known)

    def _work(self, root: Tree, given: list[Tree]) -> Work:
        work: Work = {}
        stack = [root]
        while stack:
            tree = stack.pop()
            if tree.rule and tree not in given and tree.key not in work:
                if tree.key not in self._costs:
                    [order] = tree.rule.loops(tree)
                    operations = len(tree.children) if tree.rule.summed else 1
                    self._costs[tree.key] = operations * amount(order, self._sizes) // 64 ** len(order) + STEP_OVERHEAD
                work[tree.key] = self._costs[tree.key]
                stack += tree.children
        return work
