"""Variable elimination for a piece that has links, conditions or sparse matrices, by a beam search over its moves.

A move uses a fast routine where one fits, and otherwise forms the dense mask, so there is always a right answer.

Σ_ij [x[j] < x[i]]·y[j] goes in as one piece with one link. Summing j first fits a sort and a running sum, so that move
wins over the n×n mask.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

from identity_search.budget import Budget
from identity_search.ir.cost import step_orders
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine, along, implies
from identity_search.ir.links import Constraint, Exponents, Gates, Ordering, map_link, nodes_of
from identity_search.ir.tree import Tree
from identity_search.plan.contraction import Contractor
from identity_search.plan.diagonals import sum_two_windows
from identity_search.plan.factors import UNIT, Factor, as_number, number, select_where, weighted_sum
from identity_search.plan.fast_sums import convolve, sum_through_links
from identity_search.plan.peepholes import apply_peepholes
from identity_search.plan.placed_links import PlacedLink, as_array, link_nodes
from identity_search.plan.slicing import is_inside, read_at
from identity_search.plan.sorting import presort_nodes
from identity_search.plan.timing import Timer

BEAM = 6
"""Partial plans kept at each step. Pieces with links have few nodes, or are chains with only two good moves."""

DEPTH = 0.05
"""The surcharge for each degree of a scan or the like. Of equal plans, the shallow one is the likelier to be shared."""

LEFT_OUT = -(2**60)
"""The exponent of a term that has the weight 0. Any would give the same exact value, and this one fits every float."""


class _State(NamedTuple):
    left: frozenset[int]
    """The nodes still to be summed."""
    factors: Sequence[Factor]
    links: Sequence[PlacedLink]


class LinkPlanner:
    """A step that an earlier piece needed is free for later ones."""

    def __init__(self, maker: Contractor, timer: Timer, known: Sequence[Affine], budget: Budget) -> None:
        self._maker, self._timer, self._known, self._budget = maker, timer, known, budget
        self._paid: set[Tree] = set()
        self._dims: Mapping[int, int] = {}

    def plan(self, dims: Mapping[int, int], factors: Sequence[Factor], links: Sequence[PlacedLink]) -> list[Factor]:
        """The sum over the nodes from 0 up, as factors on the others. Some may hold booleans."""
        self._dims, links = dims, [*links, *self._spans_of_gates(dims, links)]
        state = self._take_slices(_State(frozenset(node for node in dims if node >= 0), factors, links))
        sparse = {node for each in state.factors if self._timer.lowering.has_pattern(each.tree) for node in each.nodes}
        sorted_first = presort_nodes(state.left - sparse, state.factors, state.links)
        waiting = {len(state.left): [_State(state.left, *sorted_first)]}
        for count in range(len(state.left), 0, -1):
            cheapest: dict[frozenset[int], _State] = {}
            for each in sorted(waiting.pop(count, []), key=self._price):
                cheapest.setdefault(each.left, each)
            for each in list(cheapest.values())[:BEAM]:
                self._budget.tick()
                for after in self._moves(each):
                    waiting.setdefault(len(after.left), []).append(after)
        finished = [
            _State(each.left, [*each.factors, *(as_array(c, dims) for c in each.links)], []) for each in waiting[0]
        ]
        best = min(finished, key=lambda each: self._price(_with_peepholes(each))) if finished[1:] else finished[0]
        self._paid.update(self._times(best), self._times(_with_peepholes(best)))
        return list(best.factors)

    def _spans_of_gates(self, dims: Mapping[int, int], links: Sequence[PlacedLink]) -> Iterator[Constraint]:
        """That gates end after they start, where other conditions only imply it, as j = 0 does. A scan needs that."""
        tests = [each for each in links if isinstance(each, Constraint) and each.test == ">="]
        equations = [each.form for each in links if isinstance(each, Constraint) and each.test == "=="]
        facts = [*self._known, *(each.form for each in tests), *equations, *(-form for form in equations)]
        facts += [form for each in dims for form in along(each, dims[each])]
        for count in (each.high - each.low for each in links if isinstance(each, Gates)):
            is_stated = any(each.form.terms == count.terms for each in tests)
            if len(count.terms) == 2 and not is_stated and implies(facts, count):
                yield Constraint(count, ">=")

    def _times(self, state: _State) -> dict[Tree, float]:
        return self._timer.of_steps(postorder(self._timer.lowering.needed_trees(state.factors)))

    def _price(self, state: _State) -> tuple[int, float]:
        """Where all sizes are equal, as by default, the lower order of cost wins, and the time settles a tie.

        At n = d = 1000, a matrix product of n²·d steps is quicker than FFTs of n·d·log n, but it does not stay so.
        """
        times = {step: time for step, time in self._times(state).items() if step not in self._paid}
        is_by_order = len(set(self._timer.sizes)) == 1 and not self._timer.lowering.inputs
        power = max(map(_power_of_cost, times), default=0) if is_by_order else 0
        return power, sum(time * _surcharge(step) for step, time in times.items())

    def _moves(self, state: _State) -> Iterator[_State]:
        for node in sorted(state.left):
            yield from self._sums(state, node)
            for equation in state.links:
                if (position := self._solution(equation, node)) is not None and isinstance(equation, Constraint):
                    yield self._substitute_node(state, node, equation, position)
        yield from self._convolutions(state)
        yield from self._diagonals(state)

    def _solution(self, equation: PlacedLink, node: int) -> Affine | None:
        """The position at which an equation puts a node."""
        if not isinstance(equation, Constraint) or equation.test == ">=" or abs(equation.form.terms.get(node, 0)) != 1:
            return None
        is_exact = equation.wraps in (None, self._dims[node])
        return Affine({node: 1}) - equation.form * equation.form.terms[node] if is_exact else None

    def _take_slices(self, state: _State) -> _State:
        """With a slice for each node that lies at a fixed place, or in step with another. That costs nothing."""
        ends = {node for each in state.links if isinstance(each, Gates) for node in nodes_of(each.high - each.low)}
        for equation in state.links:
            for node in sorted(state.left & link_nodes(equation) - ends):  # at one place, gates would be no scan
                position = self._solution(equation, node)
                if position is None or len(position.terms) > 1 or not isinstance(equation, Constraint):
                    continue
                if is_inside(position, self._dims[node], self._dims, self._known):
                    return self._take_slices(
                        self._substitute_node(state, node, equation._replace(test="=="), position, equation)
                    )
        return state

    def _substitute_node(
        self, state: _State, node: int, equation: Constraint, position: Affine, used: PlacedLink | None = None
    ) -> _State:
        dims = self._dims

        def read(factor: Factor) -> Factor:
            return read_at(factor, node, position, dims, self._known)

        factors, links = list(state.factors), []
        for each in state.links:
            if each is (used or equation):
                continue
            if equation.test == "mod" and node in link_nodes(each):
                factors.append(as_array(each, dims))  # a position that wraps is not linear
            else:
                links.append(map_link(each, read, lambda form: form.substitute(node, position)))
        facts = [*self._known, *(form for each in dims if each != node for form in along(each, dims[each]))]
        facts += [each.form for each in links if isinstance(each, Constraint) and each.test != "mod"]
        ends = [form.substitute(node, position) for form in along(node, dims[node])] if equation.test == "==" else []
        links += [Constraint(end, ">=") for end in ends if not implies(facts, end)]
        return _State(state.left - {node}, list(map(read, factors)), links)

    def _sums(self, state: _State, node: int) -> Iterator[_State]:
        own = [factor for factor in state.factors if node in factor.nodes]
        others = [factor for factor in state.factors if node not in factor.nodes]
        near = [each for each in state.links if node in link_nodes(each)]
        far = [each for each in state.links if node not in link_nodes(each)]
        occupied = {node, *(each for factor in own for each in factor.nodes)}
        for stays in sorted({each for link in near for each in link_nodes(link)} - occupied):
            across = [each for each in near if stays in link_nodes(each)]
            masks = [as_array(each, self._dims) for each in near if stays not in link_nodes(each)]
            weights = self._maker.product(self._apply_masks([*own, *masks]), self._dims)
            if any(isinstance(each, Exponents) for each in across):
                for mask in filter(None, map(self._maker.as_mask, [*own, *masks])):
                    across = [_mask_exponents(each, mask) for each in across]
            if result := sum_through_links(node, stays, across, weights, self._dims):
                yield _State(state.left - {node}, [*others, *result], far)
                if all(map(_is_grouping, across)) and len(weights.nodes) <= max([1, *(len(f.nodes) for f in own)]):
                    return  # a matrix of 0 and 1 is no quicker, and would take an empty group's nan into all gradients
        factors = self._apply_masks([*own, *(as_array(each, self._dims) for each in near)])
        if factors:
            total = self._maker.eliminate(node, factors, (), self._dims)
        else:
            total = self._maker.eliminate(node, [weighted_sum([(1, UNIT)], (node,), self._dims)], (), self._dims)
        yield _State(state.left - {node}, [*others, total], far)

    def _apply_masks(self, factors: Sequence[Factor]) -> list[Factor]:
        """The same product, with no factor of booleans.

        A condition selects from the arrays that it lies within, so that no nan outside it gets through.
        """
        numbers = self._maker.group_by_nodes(factor for factor in factors if factor.tree.entries == "number")
        for mask in (factor for factor in factors if factor.tree.entries != "number"):
            covering = [factor for factor in numbers if set(mask.nodes) <= set(factor.nodes)]
            numbers = [select_where(mask, each) if each in covering else each for each in numbers]
            numbers += [] if covering else [as_number(mask)]
        return numbers

    def _diagonals(self, state: _State) -> Iterator[_State]:
        """For two nodes that an equation ties, and that run through two windows together."""
        for equation in (each for each in state.links if len(link_nodes(each)) == 4):
            for pair in combinations(sorted(state.left & link_nodes(equation)), 2):
                near = [each for each in state.links if link_nodes(each) & set(pair)]
                own = [each for each in state.factors if set(each.nodes) & set(pair)]
                if all(each.tree.entries == "number" for each in own):
                    others = [each for each in state.factors if each not in own]
                    far = [each for each in state.links if each not in near]
                    for total in sum_two_windows(pair, near, own, self._dims, self._known, self._maker):
                        yield _State(state.left - set(pair), [*others, total], far)

    def _convolutions(self, state: _State) -> Iterator[_State]:
        """Along one axis, and along all that the same two arrays share."""
        triples = [
            (node, equation, summed)
            for equation in state.links
            if isinstance(equation, Constraint) and sorted(map(abs, equation.form.terms.values())) == [1, 1, 1]
            for node, summed in permutations(sorted(state.left & link_nodes(equation)), 2)
            if self._solution(equation, node) is not None
        ]
        for node, equation, summed in triples:
            chosen = {node: (equation, summed)}
            for more, other, partner in triples:
                is_new = all(link_nodes(other).isdisjoint(link_nodes(each)) for each, _ in chosen.values())
                pairs = ({node, more}, {summed, partner})
                if is_new and all(any(pair <= set(factor.nodes) for factor in state.factors) for pair in pairs):
                    chosen[more] = (other, partner)
            if after := self._convolve(state, chosen):
                yield after

    def _convolve(self, state: _State, equations: Mapping[int, tuple[Constraint, int]]) -> _State | None:
        gone = {*equations, *(summed for _, summed in equations.values())}
        tied = {node for equation, _ in equations.values() for node in nodes_of(equation.form)}
        rest = [each for each in state.links if not any(each is equation for equation, _ in equations.values())]
        factors = [*state.factors, *(as_array(each, self._dims) for each in rest if link_nodes(each) & gone)]
        sides = []
        for nodes in (set(equations), gone - set(equations)):
            side = [factor for factor in factors if nodes.intersection(factor.nodes)]
            if any((tied - nodes).intersection(factor.nodes) for factor in side):
                return None
            sides.append(self._maker.product(self._apply_masks(side), self._dims))
        others = [factor for factor in factors if gone.isdisjoint(factor.nodes)]
        far = [each for each in rest if not link_nodes(each) & gone]
        return _State(state.left - gone, [*others, convolve(equations, sides[0], sides[1], self._dims)], far)


def _is_grouping(link: PlacedLink) -> bool:
    return isinstance(link, Ordering) and link.sign == "=="


def _mask_exponents(link: PlacedLink, mask: Factor) -> PlacedLink:
    """A term that is left out must not be the largest exponent, beside which the others would underflow."""

    def lowered(side: Factor) -> Factor:
        return select_where(mask, side, number(LEFT_OUT)) if set(mask.nodes) <= set(side.nodes) else side

    return Exponents(*map(lowered, link)) if isinstance(link, Exponents) else link


def _power_of_cost(step: Tree) -> int:
    """3 for n²·d, and 2 for n·d·log n."""
    return max((sum(scale.kind == "dimension" for scale in order) for order in step_orders(step)), default=0)


def _surcharge(step: Tree) -> float:
    return 1 + DEPTH * step.degree if step.operation and step.operation.sums_locally else 1


def _with_peepholes(state: _State) -> _State:
    """With the savings of a finished program, as when a product is only summed."""
    return state._replace(factors=[each._replace(tree=apply_peepholes(each.tree, [])) for each in state.factors])
