"""Comparisons of values, as edges: making them, and dropping those that others imply.

Of the edges for x[i] < x[j] and x[i] ≤ x[j], only the first stays.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from identity_search.algebra.atoms import Atoms
from identity_search.ir.diagram import EQUAL, Edge
from identity_search.ir.inequalities import Sign
from identity_search.ir.links import Ordering
from identity_search.ir.signature import Atom, Input

Key: TypeAlias = Edge
"""The entry of an atom that is compared."""


class Ordered(NamedTuple):
    """`low sign high`, where the sign is `<`, `<=` or `==`."""

    low: Key
    sign: Sign
    high: Key


def ordering_edges(atoms: Atoms, fact: Ordered) -> list[Edge]:
    low, sign, high = fact
    if sign == "==":
        low, high = sorted((low, high))
        if low[0] == high[0] and isinstance(key := atoms[low[0]], Input) and key.distinct:
            return [(EQUAL, pair) for pair in zip(low[1], high[1], strict=True)]
    shape = atoms[low[0]].shape + atoms[high[0]].shape
    is_pair = low[0] == high[0] and len(shape) == 2
    atom = Atom("", shape, symmetric=is_pair and sign == "==", hollow=is_pair and sign == "<", binary=True)
    return [(atoms.label(Ordering(sign, low[0], high[0]), atom), low[1] + high[1])]


def orderings_in(atoms: Atoms, edges: Sequence[Edge]) -> tuple[list[Ordered], list[Edge]]:
    """The comparisons of values, and the other edges."""
    facts, others = [], []
    for label, nodes in edges:
        if isinstance(link := atoms.link(label), Ordering):
            left, right = atoms.halves(link.left, nodes)
            facts.append(Ordered((link.left, left), link.sign, (link.right, right)))
        else:
            others.append((label, nodes))
    return facts, others


def closure(facts: Sequence[Ordered]) -> dict[tuple[Key, Key], bool]:
    """The pairs of keys of which the first is at most the second, each with whether it is strictly below."""
    keys = list(dict.fromkeys(key for fact in facts for key in (fact.low, fact.high)))
    known = {(key, key): False for key in keys}
    for low, sign, high in facts:
        known[low, high] = known.get((low, high), False) or sign == "<"
        if sign == "==":
            known.setdefault((high, low), False)
    for middle, low, high in product(keys, repeat=3):  # Warshall's algorithm
        if (low, middle) in known and (middle, high) in known:
            known[low, high] = known.get((low, high), False) or known[low, middle] or known[middle, high]
    return known


def reduced_orderings(facts: Sequence[Ordered]) -> list[Ordered] | None:
    """Without the facts that others imply, and with `==` for a ≤ b ≤ a. None if they contradict each other."""
    known = closure(facts)
    if any(is_strict for (low, high), is_strict in known.items() if low == high):
        return None
    strongest = (
        Ordered(low, "==" if (high, low) in known else "<" if known[low, high] else "<=", high)
        for low, _, high in facts
        if low != high
    )
    kept = list(dict.fromkeys(strongest))
    for fact in list(kept):
        rest = closure([each for each in kept if each != fact])
        is_strict = rest.get((fact.low, fact.high))
        if is_strict is not None and {"<": is_strict, "==": (fact.high, fact.low) in rest}.get(fact.sign, True):
            kept.remove(fact)
    return kept
