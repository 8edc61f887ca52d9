"""Complete terms: products of the bank's connected trees that have the target's shape and degree.

For a scalar of degree 2 in x, the trees sum(x) and sum(x²) give the terms sum(x)·sum(x) and sum(x²).
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Degree, Sizes
from identity_search.ir.tree import ONE, Tree
from identity_search.modular.layout import Integers
from identity_search.search.bank import Bank
from identity_search.search.space import Space

Picks: TypeAlias = tuple[int, ...]
"""A term, as the nodes of its factors."""
_Class: TypeAlias = tuple[Degree, int]
"""A degree and a number of relations."""


class Candidate(NamedTuple):
    factors: tuple[Tree, ...]
    nodes: Sizes
    """Its indices in each dimension. Different diagrams are linearly independent from these sizes up."""
    price: int


def complete_terms(bank: Bank, start: int = 0) -> Integers:
    """The nodes, from `start` on, that are terms by themselves."""
    space = bank.space
    is_complete = [k.shape == space.signature.result and space.visible(k.degree) in space.degrees for k in space.kinds]
    return start + np.flatnonzero(np.array([*is_complete, False])[bank.kinds[start:]])


def singles(bank: Bank, nodes: Integers) -> list[Candidate]:
    return products(bank, [(node,) for node in nodes.tolist()])


def all_terms(bank: Bank, degree: int, relations: int, limit: int, budget: Budget) -> list[Picks] | None:
    """Every term within this total degree and number of relations, or None if there are more than `limit`."""
    space, result = bank.space, bank.space.signature.result
    useful = np.flatnonzero(np.array([*(kind.shape in ((), result) for kind in space.kinds), False])[bank.kinds])
    if len(useful) > 4 * limit + 1000:  # those of lower degrees are factors, and far fewer than the terms they make
        return None
    scalars: dict[_Class, list[int]] = defaultdict(list)
    arrays: dict[_Class, list[int]] = defaultdict(list)
    for node, number in zip(useful.tolist(), bank.kinds[useful].tolist(), strict=True):
        kind = space.kinds[number]
        if kind.shape or any(kind.degree):
            (arrays if kind.shape else scalars)[kind.degree, kind.relations].append(node)
    classes = sorted(scalars, key=lambda each: -sum(each[0]))
    ends = {each: [(node,) for node in nodes] for each, nodes in arrays.items()}
    starts = ends if result else {((0,) * len(space.signature.inputs), 0): [()]}

    def combinations() -> Iterator[Picks]:
        for start, last in starts.items():
            for multiset in _multisets(space, classes, start, (degree, relations), budget):
                choices = [
                    itertools.islice(itertools.combinations_with_replacement(scalars[each], len(list(run))), limit + 1)
                    for each, run in itertools.groupby(multiset)
                ]
                yield from (sum(parts, ()) for parts in itertools.product(*choices, last))

    listed = list(itertools.islice(combinations(), limit + 1))
    return listed if len(listed) <= limit else None


def _multisets(
    space: Space, classes: list[_Class], start: _Class, most: tuple[int, int], budget: Budget
) -> Iterator[tuple[_Class, ...]]:
    """The choices of scalar factors that complete `start` to a degree of the target, within `most`."""
    stack: list[tuple[tuple[_Class, ...], int, _Class]] = [((), 0, start)]
    while stack:
        chosen, first, (degree, relations) = stack.pop()
        if sum(degree) > most[0] or relations > most[1] or not space.fits(degree):
            continue
        budget.tick()
        if space.visible(degree) in space.degrees:
            yield chosen
        room = most[0] - sum(degree)
        for position, (more, extra) in enumerate(classes[first:], first):
            if sum(more) <= room:
                total = (tuple(map(operator.add, degree, more)), relations + extra)
                stack.append(((*chosen, classes[position]), position, total))


def products(bank: Bank, listed: list[Picks]) -> list[Candidate]:
    """The terms as trees, each with its indices counted and the price of its costliest step."""
    dims = range(len(bank.space.signature.dims))
    trees = {node: bank.tree(node) for node in dict.fromkeys(itertools.chain.from_iterable(listed))}
    summed: dict[Tree, Sizes] = {}
    for tree in postorder(trees.values()):
        own = [tree.dims[letter] for letter in tree.rule.summed] if tree.rule else []
        summed[tree] = _total(map(own.count, dims), *map(summed.__getitem__, tree.children))
    free = [bank.space.signature.result.count(dim) for dim in dims]
    indices = {node: summed[tree] for node, tree in trees.items()}
    prices = {node: bank.price(node) for node in trees}
    return [
        Candidate(
            tuple([trees[node] for node in nodes if trees[node] is not ONE]),
            _total(free, *map(indices.__getitem__, nodes)),
            max(map(prices.__getitem__, nodes), default=0),
        )
        for nodes in listed
    ]


def _total(*counts: Iterable[int]) -> Sizes:
    return tuple(map(sum, zip(*counts, strict=True)))
