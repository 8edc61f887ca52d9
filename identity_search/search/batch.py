"""Batch axes: taken off a target before the search, and put back on the trees that it finds.

A target from Q[b,n,d] and K[b,m,d] to [b,n] is searched as one from Q[n,d] and K[m,d] to [n].
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from identity_search.budget import Budget
from identity_search.ir.answer import Term
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Shape, Signature, Sizes
from identity_search.ir.target import Logs, Reals, Residues, Samples, Target
from identity_search.ir.tree import ONE, Tree, apply, leaf
from identity_search.ops.contraction import LETTERS, Rule

_MATRIX = 2
"""Up to this many axes, a search is small as it stands."""


def batch_dims(signature: Signature, separate: frozenset[int]) -> Shape:
    """Those of the dimensions that are never summed over which no array has twice."""
    shapes = [signature.result, *(each.shape for each in signature.inputs)]
    if max(map(len, shapes)) <= _MATRIX:
        return ()
    return tuple(dim for dim in sorted(separate) if all(shape.count(dim) <= 1 for shape in shapes))


class Unbatched:
    """The first item of a target's batch. The batch keeps its size, on which a weight may depend."""

    def __init__(self, target: Target, dims: Shape) -> None:
        self._target = target
        self._batched = target.signature
        self.dims = dims
        """Those of the batch."""
        inputs = tuple(replace(each, shape=self._without_batch(each.shape)) for each in self._batched.inputs)
        self.signature = replace(self._batched, inputs=inputs, result=self._without_batch(self._batched.result))
        self.generic = target.generic
        self.work, self.seconds = target.work, target.seconds

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        samples = self._target.sample(sizes, prime, stream, span, budget)
        pairs = zip(samples.inputs, self._batched.inputs, strict=True)
        inputs = tuple(self._first(array, declared.shape) for array, declared in pairs)
        return Samples(inputs, self._first(samples.values, self._batched.result))

    def evaluate(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        values = self._target.evaluate(self._in_every_item(inputs, sizes), sizes, prime, budget)
        return self._first(values, self._batched.result)

    def log_totals(self, inputs: Sequence[Reals], weights: Reals, sizes: Sizes, budget: Budget) -> Logs:
        """Every item of the batch gets the same inputs, so the sum over them is a constant factor."""
        repeated = self._in_every_item(inputs, sizes)
        return self._target.log_totals(
            repeated, self._repeat_over_batch(weights, self._batched.result, sizes), sizes, budget
        )

    def restore_batch(self, terms: list[Term]) -> list[Term]:
        """Terms of the whole target, each as one tree. Its steps are not the cheapest: a plan has to follow."""
        if not self.dims:
            return terms
        lifted: dict[Tree, Tree] = {}
        for tree in postorder([ONE, *(factor for term in terms for factor in term.factors)]):
            lifted[tree] = self._lift_tree(tree, [lifted[child] for child in tree.children])
        batch, result = LETTERS[-len(self.dims) :], self._batched.result
        into_place = Rule.parse(f"{self._batch_first(result)}->{self._in_place(result)}")

        def times(tree: Tree, scalar: Tree) -> Tree:
            letters = batch + LETTERS[: len(tree.shape) - len(batch)]
            return apply(Rule.parse(f"{letters},{batch}->{letters}"), tree, scalar)

        def product(factors: Sequence[Tree]) -> Tree:
            return apply(into_place, reduce(times, [lifted[factor] for factor in reversed(factors or [ONE])]))

        return [Term(term.weight, (product(term.factors),)) for term in terms]

    def _lift_tree(self, tree: Tree, children: Sequence[Tree]) -> Tree:
        """The tree with all the batch axes in front."""
        batch, shape = LETTERS[-len(self.dims) :], self.dims + tree.shape
        if rule := tree.rule:
            operands = ",".join(batch + letters for letters in rule.operands)
            _, arrow, rest = str(rule).partition("->")
            return apply(Rule.parse(operands + arrow + batch + rest), *children, shape=shape)
        batched = ONE if tree.input is None else leaf(tree.input, self._batched.inputs[tree.input].shape)
        return apply(
            Rule.parse(f"{self._in_place(batched.shape)}->{self._batch_first(batched.shape)}"), batched, shape=shape
        )

    def _in_place(self, shape: Shape) -> str:
        """A letter for each axis: from the end of the alphabet for batch axes, and from its start for the others."""
        others, batch = iter(LETTERS), dict(zip(self.dims, LETTERS[-len(self.dims) :], strict=True))
        return "".join(batch.get(dim) or next(others) for dim in shape)

    def _batch_first(self, shape: Shape) -> str:
        return LETTERS[-len(self.dims) :] + LETTERS[: len(self._without_batch(shape))]

    def _without_batch(self, shape: Shape) -> Shape:
        return tuple(dim for dim in shape if dim not in self.dims)

    def _first(self, array: Reals, shape: Shape) -> Reals:
        return np.ascontiguousarray(array[tuple(0 if dim in self.dims else slice(None) for dim in shape)])

    def _in_every_item(self, inputs: Sequence[Reals], sizes: Sizes) -> list[Reals]:
        pairs = zip(inputs, self._batched.inputs, strict=True)
        return [
            np.ascontiguousarray(self._repeat_over_batch(array, declared.shape, sizes)) for array, declared in pairs
        ]

    def _repeat_over_batch(self, array: Reals, shape: Shape, sizes: Sizes) -> Reals:
        axes = [axis for axis, dim in enumerate(shape) if dim in self.dims]
        return np.broadcast_to(np.expand_dims(array, axes), (*(sizes[dim] for dim in shape), array.shape[-1]))
