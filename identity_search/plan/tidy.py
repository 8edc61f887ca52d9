"""Trees of any grammar as plain products, without their transposes, repeats and multiplications by one."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from identity_search.model.diagram import AT_MOST, LESS, Edge, merged_nodes
from identity_search.model.rule import Rule
from identity_search.model.signature import Shape
from identity_search.model.tree import Tree, postorder
from identity_search.plan.contraction import Contractor, Factor


class Product(NamedTuple):
    """A tree's value. Its nodes are the tree's axes; nothing is multiplied out until a sum needs it."""

    sizes: Shape
    """Dimensions whose sizes multiply it: they come from summing a repeat."""
    factors: dict[Factor, int]
    """Each with its exponent."""
    relations: frozenset[Edge]
    roots: tuple[int, ...]
    """For each axis, the first one that it must equal: (0, 0) is a diagonal matrix."""


def products(trees: Iterable[Tree], maker: Contractor) -> dict[Tree, Product | None]:
    """None for a tree that is zero. The sums are done in the tree's own order, so no step gets dearer."""
    known: dict[Tree, Product | None] = {}
    for tree in postorder(trees):
        if tree.rule is None:
            axes = tuple(range(len(tree.shape)))
            known[tree] = Product((), {} if tree.input is None else {maker.place(tree, axes): 1}, frozenset(), axes)
        else:
            operands = [operand for child in tree.children if (operand := known[child])]
            whole = len(operands) == len(tree.children)
            known[tree] = _applied(tree.rule, tree.dims, operands, maker) if whole else None
    return known


def _applied(rule: Rule, letter_dims: dict[str, int], operands: list[Product], maker: Contractor) -> Product | None:
    # The result's letters get the low numbers, so that they stand for any summed letter that must equal them.
    letters = rule.result + rule.summed
    pairs = list(zip(rule.operands, operands, strict=True))
    merged = merged_nodes(
        (letters.index(word[axis]), letters.index(word[root]))
        for word, operand in pairs
        for axis, root in enumerate(operand.roots)
        if root != axis
    )
    node = {letter: merged.get(first := letters.index(letter), first) for letter in letters}
    dims = {node[letter]: dim for letter, dim in letter_dims.items()}

    sizes = [dim for operand in operands for dim in operand.sizes]
    factors: Counter[Factor] = Counter()
    relations: set[Edge] = set()
    for word, operand in pairs:
        for factor, exponent in operand.factors.items():
            factors[maker.place(factor.tree, tuple([node[word[axis]] for axis in factor.nodes]))] += exponent
        relations.update((label, tuple(node[word[axis]] for axis in ends)) for label, ends in operand.relations)
    if rule.where:
        low, relation, high = rule.where
        relations.add((LESS if relation == "<" else AT_MOST, (node[low], node[high])))
    if any(label == LESS and ends[0] == ends[1] for label, ends in relations):
        return None
    relations = {relation for relation in relations if relation[1][0] != relation[1][1]}

    for summed in range(len(rule.result), len(letters)):
        if summed in merged:
            continue
        touching = [factor for factor in factors.elements() if summed in factor.nodes]
        ordering = {relation for relation in relations if summed in relation[1]}
        if touching or ordering:
            for factor in touching:
                del factors[factor]
            relations -= ordering
            factors[maker.eliminate(summed, touching, ordering, dims)] += 1
        else:
            sizes.append(dims[summed])
    return Product(tuple(sorted(sizes)), factors, frozenset(relations), tuple([node[x] for x in rule.result]))
