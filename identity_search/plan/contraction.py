"""Multiplying and summing arrays whose axes lie on the nodes of a diagram, so that equal steps give the same tree.

Σ_j A[i,j]·x[j] and Σ_l x[l]·A[k,l] both give the one tree `A @ x`, which a program then computes once.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product
from typing import TypeAlias

from identity_search.ir.diagram import LESS, Edge
from identity_search.ir.signature import Input, Shape
from identity_search.ir.tree import Tree, apply, leaf
from identity_search.ops.contraction import Rule
from identity_search.plan.factors import (
    UNIT,
    Factor,
    Nodes,
    as_number,
    dims_of,
    entrywise,
    number,
    on_axes,
    subscripts_for,
)

Symmetries: TypeAlias = tuple[tuple[int, ...], ...]
"""Orders of an array's axes that leave it unchanged, the identity among them."""

_MATRIX_PRODUCT = Rule.parse("ij,jk->ik")


class Contractor:
    """Builds trees in one normal order of operands and axes, and remembers which of them are symmetric."""

    def __init__(self, inputs: Sequence[Input], symmetric: Iterable[Tree] = ()) -> None:
        leaves = [leaf(position, each.shape) for position, each in enumerate(inputs) if each.symmetric]
        self._symmetries: dict[Tree, Symmetries] = dict.fromkeys([*leaves, *symmetric], ((0, 1), (1, 0)))
        self._binary = {leaf(position, each.shape) for position, each in enumerate(inputs) if each.binary}
        self._matrix_bases: dict[Tree, Tree] = {}
        self._steps: dict[tuple[object, ...], tuple[Tree, Nodes]] = {}

    def place(self, tree: Tree, nodes: Nodes) -> Factor:
        """The tree with its axes on these nodes. A node given twice takes a diagonal."""
        if len(set(nodes)) == len(nodes):
            return self._orient(tree, nodes)
        diagonal = self._step([Factor(as_number(on_axes(tree)).tree, nodes)])
        return diagonal if tree.entries == "number" else entrywise("unequal", diagonal, number(0))

    def as_mask(self, factor: Factor) -> Factor | None:
        """As booleans, if it holds only 0 and 1."""
        tree = factor.tree
        while tree.operation and tree.operation.only_moves:
            tree = tree.children[0]
        if tree in self._binary:
            return entrywise("unequal", factor, number(0))
        return factor if tree.entries == "boolean" else None

    def eliminate(
        self, node: int, factors: Iterable[Factor], relations: Collection[Edge], dims: Mapping[int, int]
    ) -> Factor:
        """The sum over `node` of the product of the factors and relations, all of which touch it."""
        groups = self.group_by_nodes(factors)
        running = None
        for relation in sorted(relations):
            pair = set(relation[1])
            covering = [group for group in groups if pair <= set(group.nodes)]
            if covering:
                smallest = min(covering, key=lambda group: len(group.nodes))
                groups[groups.index(smallest)] = self.mask(smallest, relation)
            elif running is None and sum(set(ends) == pair for _, ends in relations) == 1:
                running = relation
            else:
                groups.append(self.mask(contract([UNIT], relation[1], dims), relation))
        if running:
            merged = self._merge_groups(groups, 1, dims)[0] if groups else contract([UNIT], (node,), dims)
            return self._step([merged], node, running)
        return self._step(self._merge_groups(groups, 2, dims), node)

    def product(self, factors: Iterable[Factor], dims: Mapping[int, int]) -> Factor:
        groups = self._merge_groups(self.group_by_nodes(factors), 1, dims)
        return groups[0] if groups else UNIT

    def mask(self, factor: Factor, relation: Edge) -> Factor:
        return self._step([factor], None, relation)

    def power(self, factor: Factor, exponent: int) -> Factor:
        """By squaring, which is much quicker on arrays than NumPy's general power."""
        if exponent == 1:
            return factor
        half = self.power(factor, exponent // 2)
        return self._step([half, self.power(factor, exponent - exponent // 2) if exponent % 2 else half])

    def group_by_nodes(self, factors: Iterable[Factor]) -> list[Factor]:
        """The elementwise product of the factors on each set of nodes."""
        groups: dict[frozenset[int], Factor] = {}
        for factor in sorted((self.power(*item) for item in Counter(factors).items()), key=_rank):
            scope = frozenset(factor.nodes)
            groups[scope] = self._step([groups[scope], factor]) if scope in groups else factor
        return sorted(groups.values(), key=_rank)

    def _merge_groups(self, groups: list[Factor], count: int, dims: Mapping[int, int]) -> list[Factor]:
        """Multiply the pair with the fewest axes between them, until `count` factors are left."""

        def spread(pair: tuple[Factor, Factor]) -> tuple[int, int]:
            nodes = {*pair[0].nodes, *pair[1].nodes}
            return len(nodes), -sum(dims[node] for node in nodes)

        while len(groups) > count:
            first, second = min(combinations(groups, 2), key=spread)
            groups.remove(first)
            groups.remove(second)
            groups.append(self._step([first, second]))
        return groups

    def _step(self, operands: list[Factor], summed: int | None = None, relation: Edge | None = None) -> Factor:
        if len(operands) == 2 and _place(operands[0].tree) > _place(operands[1].tree):
            operands = operands[::-1]
        numbers: dict[int, int] = {}
        pattern = tuple([tuple([numbers.setdefault(node, len(numbers)) for node in each.nodes]) for each in operands])
        where = relation and (relation[0], tuple([numbers.setdefault(node, len(numbers)) for node in relation[1]]))
        gone = None if summed is None else numbers[summed]
        trees = tuple([each.tree for each in operands])
        key = (trees, pattern, gone, where)
        if (known := self._steps.get(key)) is None:
            described = tuple([(tree.shape, self._symmetries.get(tree)) for tree in trees])
            swap, rule, result, symmetries = _normal(pattern, described, trees[0] is trees[-1], gone, where)
            known = self._steps[key] = apply(rule, *(trees[::-1] if swap else trees)), result
            if rule == _MATRIX_PRODUCT and (base := self._matrix_base(trees[0])) is self._matrix_base(trees[1]):
                self._matrix_bases[known[0]] = base
                symmetries = self._symmetries.get(base, symmetries)
            if len(symmetries) > 1:
                self._symmetries[known[0]] = symmetries
        nodes = list(numbers)
        return self._orient(known[0], tuple([nodes[position] for position in known[1]]))

    def _matrix_base(self, tree: Tree) -> Tree:
        """The matrix of which this one is a power. Powers of a symmetric matrix are symmetric."""
        return self._matrix_bases.get(tree, tree)

    def _orient(self, tree: Tree, nodes: Nodes) -> Factor:
        if len(nodes) > 1 and (symmetries := self._symmetries.get(tree)):
            ways = (tuple([nodes[axis] for axis in order]) for order in symmetries)
            nodes = min(ways, key=lambda way: [(node >= 0, abs(node)) for node in way])  # the result's axes in order
        return Factor(tree, nodes)


def make_rule(operands: Sequence[Sequence[int]], result: Sequence[int], relation: Edge | None = None) -> Rule:
    """The rule whose letters are these nodes."""
    *given, last, pair = subscripts_for(*operands, result, relation[1] if relation else ())
    text = f"{','.join(given)}->{last}"
    if relation:
        text += f"|{pair[0]}{'<' if relation[0] == LESS else '<='}{pair[1]}"
    return Rule.parse(text)


def contract(
    operands: Sequence[Factor], nodes: Nodes, dims: Mapping[int, int] = {}, relation: Edge | None = None
) -> Factor:
    """The product of one or two arrays, summed over all nodes but these.

    `dims` is needed for those that it repeats on.
    """
    if len(operands) == 1 and operands[0].nodes == nodes and not relation:
        return operands[0]
    shape = tuple(map({**dims, **dims_of(operands)}.__getitem__, nodes))
    rule = make_rule([each.nodes for each in operands], nodes, relation)
    return Factor(apply(rule, *(each.tree for each in operands), shape=shape), nodes)


def _place(tree: Tree) -> tuple[int, int]:
    """Inputs in their declared order, after all other trees."""
    return -1 if tree.input is None else tree.input, tree.key


def _rank(factor: Factor) -> tuple[int, tuple[int, int], Nodes]:
    return factor.tree.degree, _place(factor.tree), factor.nodes


@lru_cache(maxsize=1 << 14)
def _normal(
    pattern: tuple[Nodes, ...],
    operands: tuple[tuple[Shape, Symmetries | None], ...],
    same: bool,
    summed: int | None,
    relation: Edge | None,
) -> tuple[bool, Rule, Nodes, Symmetries]:
    """Of all the ways to write a step, the one with the fewest transposes.

    Returns whether the operands change places, the rule, the result's nodes, and its symmetries: two ways that give
    the same rule on the same operands are the same array.
    """
    dims = {n: dim for nodes, (shape, _) in zip(pattern, operands, strict=True) for n, dim in zip(nodes, shape)}  # noqa: B905
    views = [
        [tuple(nodes[axis] for axis in order) for order in symmetries] if symmetries else [nodes]
        for nodes, (_, symmetries) in zip(pattern, operands, strict=True)
    ]
    ways = []
    for swap in (False, True) if len(pattern) == 2 else (False,):
        for chosen in product(*(views[::-1] if swap else views)):
            left, right = chosen[0], chosen[-1]
            appearing = list(dict.fromkeys(left + right))
            if relation and summed is not None:
                result = tuple(sum(relation[1]) - summed if node == summed else node for node in appearing)
            else:
                result = tuple(node for node in appearing if node != summed)
            shape = [dims.get(node, 0) for node in result]
            transposes = 0 if summed is None else (left[-1] != summed) + (right[0] != summed)
            rule = make_rule(chosen, result, relation)
            score = (-len(left), shape != sorted(shape), transposes, str(rule), swap and not same)
            ways.append((score, swap, rule, result))
    best, swap, rule, result = min(ways, key=lambda way: way[0])
    return swap, rule, result, tuple(sorted({tuple(map(result.index, way[3])) for way in ways if way[0] == best}))
