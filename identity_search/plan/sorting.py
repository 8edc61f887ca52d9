"""Sorting summed nodes by their keys, once. A sum does not depend on the order of its terms, so nothing is unsorted.

In Σ_ij [x[j] < x[i]]·y[j], x becomes sorted x, and y is put in that same order.
"""

from collections.abc import Collection, Sequence

from identity_search.ir.links import Ordering, map_link
from identity_search.ir.tree import with_children
from identity_search.ops.arithmetic import Combine
from identity_search.ops.comparison import Ranking, Sorted
from identity_search.ops.rounded import Rounded, Threshold
from identity_search.plan.factors import Factor, apply_operation, is_entrywise, operands_of, weighted_sum
from identity_search.plan.placed_links import PlacedLink, link_nodes


def presort_nodes(
    summed: Collection[int], factors: Sequence[Factor], links: Sequence[PlacedLink]
) -> tuple[list[Factor], list[PlacedLink]]:
    """With every node sorted that is only compared, by one key, with other such nodes."""
    keys = _keys(summed, factors, links)
    factors, links = list(factors), list(links)
    for node, key in keys.items():

        def in_sorted_order(factor: Factor, node: int = node, key: Factor = key) -> Factor:
            return _of_sorted_key(factor, node, key) or _sort_by_key(factor, node, key)

        factors = list(map(in_sorted_order, factors))
        links = [map_link(each, in_sorted_order, lambda form: form) for each in links]
    return factors, [
        each._replace(is_sorted=True) if isinstance(each, Ordering) and link_nodes(each) & set(keys) else each
        for each in links
    ]


def _keys(summed: Collection[int], factors: Sequence[Factor], links: Sequence[PlacedLink]) -> dict[int, Factor]:
    keys: dict[int, Factor] = {}
    barred: set[int] = set()
    pairs: set[frozenset[int]] = set()
    for each in links:
        ends = set(each.left.nodes) ^ set(each.right.nodes) if isinstance(each, Ordering) else set()
        if not isinstance(each, Ordering) or len(ends) != 2 or len(each.left.nodes) != len(each.right.nodes):
            barred |= link_nodes(each)
            continue
        barred |= link_nodes(each) - ends
        pairs.add(frozenset(ends))
        for side in (each.left, each.right):
            [node] = ends.intersection(side.nodes)
            if node not in summed or keys.setdefault(node, _monotone_core(side, node)) != _monotone_core(side, node):
                barred.add(node)
    barred |= {node for pair in pairs for node in pair if any(pair <= set(f.nodes) for f in factors)}
    while spread := {node for pair in pairs if pair & barred for node in pair} - barred:
        barred |= spread
    return {node: key for node, key in keys.items() if node not in barred}


def _monotone_core(key: Factor, node: int) -> Factor:
    """What the key rises with: `x` for `2 * x + 1`."""
    if isinstance(operation := key.tree.operation, Combine):
        moving = [pair for pair in zip(operation.weights, operands_of(key), strict=True) if node in pair[1].nodes]
        if len(moving) == 1 and (moving[0][0].as_fraction() or 0) > 0:
            return _monotone_core(moving[0][1], node)
    if isinstance(operation, Rounded | Threshold) and operation.function in ("add", "subtract"):
        rising, other = operands_of(key)[:: -1 if isinstance(operation, Threshold) else 1]
        if node not in other.nodes:
            return _monotone_core(rising, node)
    return key


def _of_sorted_key(factor: Factor, node: int, key: Factor) -> Factor | None:
    """A function of the key is taken of the sorted key, since sorting values is much quicker than sorting indices."""
    if node not in factor.nodes:
        return factor
    if factor == key:
        last = _with_last(key, node)
        return weighted_sum([(1, apply_operation(Sorted, [last], last.nodes))], key.nodes)
    if not is_entrywise(factor.tree):
        return None
    operands = [_of_sorted_key(each, node, key) for each in operands_of(factor)]
    trees = [each.tree for each in operands if each]
    return Factor(with_children(factor.tree, trees), factor.nodes) if len(trees) == len(operands) else None


def _sort_by_key(factor: Factor, node: int, key: Factor) -> Factor:
    last = _with_last(key, node)
    nodes = (*(each for each in last.nodes if each not in factor.nodes), *factor.nodes)
    return apply_operation(Sorted, [factor, apply_operation(Ranking, [last], last.nodes)], nodes)


def _with_last(key: Factor, node: int) -> Factor:
    return weighted_sum([(1, key)], (*(each for each in key.nodes if each != node), node))
