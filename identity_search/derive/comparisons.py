"""A sum of diagrams with comparisons, as a target for the search.

The search knows only products of arrays. So each comparison, such as x[j] < x[i], and each conjunction that one routine
applies, becomes an input: a matrix of 0s and 1s. `restore_atoms` turns the trees that are found back into diagrams.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.algebra.orderings import Ordered, ordering_edges
from identity_search.algebra.ring import Ring, Value
from identity_search.budget import Budget
from identity_search.derive.form import Setting
from identity_search.ir.answer import Term
from identity_search.ir.diagram import (
    AT_MOST,
    EQUAL,
    LESS,
    Edge,
    Expansion,
    canonical_diagram,
    expand_terms,
    flatten_pieces,
    labels_of,
    merged_nodes,
    node_dims,
)
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import TESTS, Sign
from identity_search.ir.links import Ordering
from identity_search.ir.signature import Input, Shape, Signature, Sizes, extents
from identity_search.ir.target import Residues, Samples
from identity_search.ir.weight import Weight
from identity_search.modular.evaluate import WIDTH
from identity_search.modular.field import balanced_residues
from identity_search.modular.program_values import ModularProgram
from identity_search.plan.diagrams import plan
from identity_search.search.related import Related, compositions
from identity_search.search.terms import Candidate

POSITION = -1
"""In place of a key's label: the index itself."""
MAX_ORDERS_APPLIED = 2
"""A dominance sum applies two orders at once, and no routine applies three."""
_MOST_DEGREES = 1000
"""With more ways to choose a term's relations than this, there would be too many terms."""
_MOST_CONJUNCTIONS = 100_000
"""Listing more takes seconds, and leaves far more relations than a search can use."""
_ROOM = 4
"""Samples have this many times as many entries as a diagram has points, so that most patterns occur in each."""
_ORDER_PRICE, _WEIGHTED_PRICE, _POINT_PRICE = 8, 3, 10_000
"""A dominance sum takes about 8 times as long as a sort, and either takes 3 times as long with weights as a count.
Fewer points come before all that, since a term that is used in place of a smaller one gets a weight with a pole."""


class Conjunction(NamedTuple):
    """The matrix that is 1 at i, j where every test holds of its left key at j and its right key at i."""

    shape: Shape
    tests: tuple[Ordering[int], ...]

    @property
    def orders(self) -> int:
        return sum(test.sign != "==" for test in self.tests)


class Comparisons:
    """Every atom has at most one axis. An atom that is both compared and multiplied is drawn twice, independently."""

    def __init__(self, value: Value, shape: Shape, ring: Ring, setting: Setting, kinds: Sequence[str]) -> None:
        """`kinds` are the relations that the grammar allows."""
        self._ring, self._value = ring, value
        atoms, labels = ring.atoms, sorted(labels_of(value))
        self._factors = [label for label in labels if label >= 0 and not atoms.link(label)]
        self._links = [link for label in labels if isinstance(link := atoms.link(label), Ordering)]
        self._keys = sorted({key for link in self._links for key in (link.left, link.right)})
        self._roots = merged_nodes((link.left, link.right) for link in self._links)
        self._points = max(len(shape) + len(flatten_pieces(diagram)[0]) for diagram in value)
        self._typed: list[Conjunction] = []
        """The comparisons that the diagrams have, each alone."""
        expansion = self._over_matrices(shape)
        self._relations = list(self._basis(kinds))
        own = replace(setting.signature, result=shape)
        typed = self._signature(own, self._typed)
        program = plan(expansion, typed, setting.typical, setting.budget).program
        self._program = ModularProgram(program, len(typed.inputs))
        self.signature = self._signature(own, self._relations)

    def target(self) -> Related | None:
        """None if there are too many ways to choose the k − 1 matrices that join a tree's k indices."""
        joins = max(self._points - 1, 2)  # the search pairs the matrices up, even if no term has two
        if self._points < 2 or not 1 < math.comb(len(self._relations) + joins, joins) <= _MOST_DEGREES:
            return None
        counts = ([label for label, _ in flatten_pieces(diagram)[1]].count for diagram in self._value)
        totals = {(*map(count, self._factors), applied) for count in counts for applied in range(self._points)}
        sources = [*range(len(self._factors)), *[len(self._factors)] * len(self._relations)]
        smallest = (_ROOM * self._points,) * len(self.signature.dims)

        def work(sizes: Sizes) -> float:
            return self._program.seconds(sizes, WIDTH) / WIDTH

        return Related(self.signature, frozenset(compositions(totals, sources)), smallest, self._draw, work)

    def price(self, term: Candidate) -> int | None:
        """None for a term with more points than any diagram has."""
        price = _POINT_PRICE * sum(term.nodes)
        for tree in postorder(term.factors):
            if tree.children and (position := tree.children[0].input) is not None and position >= len(self._factors):
                relation = self._relations[position - len(self._factors)]
                weighted = _WEIGHTED_PRICE if len(tree.children) > 1 else 1
                price += weighted * (_ORDER_PRICE**relation.orders + len(relation.tests))
        return price if sum(term.nodes) <= self._points else None

    def restore_atoms(self, terms: Sequence[Term]) -> Value:
        """Terms over the leaves, as diagrams over the atoms."""
        total: Value = {}
        for diagram, weight in expand_terms(self.signature.inputs, terms).items():
            dims, edges = flatten_pieces(diagram)
            self._ring.add_to(total, self._ring.graph(dims, [e for edge in edges for e in self._edges(*edge)]), weight)
        return total

    def _edges(self, leaf: int, nodes: tuple[int, ...]) -> Iterator[Edge]:
        if leaf < len(self._factors):
            yield self._factors[leaf], nodes
            return
        for sign, left, right, _ in self._relations[leaf - len(self._factors)].tests:
            fact = Ordered((left, nodes[1:]), sign, (right, nodes[:1]))
            yield from [(LESS, nodes[::-1])] if left == POSITION else ordering_edges(self._ring.atoms, fact)

    def _over_matrices(self, shape: Shape) -> Expansion:
        """The same diagrams, with a plain matrix for each comparison."""
        expansion: Expansion = {}
        for diagram, coefficient in self._value.items():
            dims, edges = flatten_pieces(diagram)
            dim_of = node_dims(dims, shape)
            plain: list[Edge] = []
            for label, nodes in edges:
                if label in self._factors:
                    plain.append((self._factors.index(label), nodes))
                    continue
                test = self._ring.atoms.link(label) or Ordering("<" if label == LESS else "<=", POSITION, POSITION)
                assert isinstance(test, Ordering) and label != EQUAL and label >= AT_MOST
                matrix = Conjunction((dim_of[nodes[1]], dim_of[nodes[0]]), (test,))
                if matrix not in self._typed:
                    self._typed.append(matrix)
                plain.append((len(self._factors) + self._typed.index(matrix), nodes[::-1]))
            form = canonical_diagram([Input("", ())] * (len(self._factors) + len(self._typed)), dims, plain)
            assert form
            expansion[form[1]] = Weight.of(coefficient)
        return expansion

    def _basis(self, kinds: Sequence[str]) -> Iterator[Conjunction]:
        """With `<` and `==` only. `>` is all pairs less those two, so one dominance sum serves all four quadrants."""
        dims = sorted({dim for matrix in self._typed for dim in matrix.shape})
        for shape in product(dims, repeat=2):
            choices = [
                [Ordering(sign, left, right) for sign in self._signs(left, right, kinds)]
                for right, left in product(self._keys, repeat=2)
                if self._root(left) == self._root(right) and self._shape(right) + self._shape(left) == shape
            ]
            if "earlier" in kinds and any(m.shape == shape and m.tests[0].left == POSITION for m in self._typed):
                choices.append([Ordering("<", POSITION, POSITION)])
            if math.prod(1 + len(choice) for choice in choices) > _MOST_CONJUNCTIONS:
                continue
            for tests in product(*([None, *choice] for choice in choices)):
                relation = Conjunction(shape, tuple(filter(None, tests)))
                if relation.tests and relation.orders <= MAX_ORDERS_APPLIED:
                    yield relation

    def _signs(self, left: int, right: int, kinds: Sequence[str]) -> Iterator[Sign]:
        is_ordered = any(link.sign != "==" and self._root(link.left) == self._root(left) for link in self._links)
        if "less" in kinds and is_ordered:
            yield "<"
        if "equal" in kinds and not self._is_distinct(left):
            yield "=="

    def _root(self, key: int) -> int:
        """One key for all those that are compared with each other."""
        return self._roots.get(key, key)

    def _shape(self, label: int) -> Shape:
        return self._ring.atoms[label].shape

    def _is_distinct(self, key: int) -> bool:
        is_alone = key not in self._roots and key not in self._roots.values()
        return is_alone and isinstance(atom := self._ring.atoms[key], Input) and atom.distinct

    def _signature(self, base: Signature, matrices: Sequence[Conjunction]) -> Signature:
        shapes = [*map(self._shape, self._factors), *(matrix.shape for matrix in matrices)]
        return replace(base, inputs=tuple(Input("", shape) for shape in shapes))

    def _draw(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        """Each key of a sample takes its own small number of values, so that ties of all kinds occur."""
        longest, count = max(sizes), len(self._keys) + len(self._factors)
        generators = (np.random.default_rng([stream % 2**64, number, prime, *sizes]) for number in span)
        uniform = np.stack([rng.random((count, longest + 1)) for rng in generators], axis=-1)
        keys: dict[int, NDArray[Any]] = {POSITION: np.broadcast_to(np.arange(longest)[:, None], (longest, len(span)))}
        for key, drawn in zip(self._keys, uniform, strict=False):
            keys[key] = drawn if self._is_distinct(key) else np.floor(drawn * (2 + drawn[-1] * self._points))
        factors = []
        for label, drawn in zip(self._factors, uniform[len(self._keys) :], strict=True):
            length = extents(self._shape(label), sizes)
            factors.append(balanced_residues(prime * (drawn[: length[0]] if length else drawn[0]), prime))

        def dense(matrix: Conjunction) -> Residues:
            rows, columns = extents(matrix.shape, sizes)
            held = (
                TESTS[sign](keys[left][None, :columns], keys[right][:rows, None])
                for sign, left, right, _ in matrix.tests
            )
            return np.asarray(np.all(list(held), axis=0), np.float64)

        values = self._program.run([*factors, *map(dense, self._typed)], sizes, prime, budget)
        return Samples((*factors, *map(dense, self._relations)), values)
