"""Evaluate many trees on many samples, sharing their subtrees."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Shape, Sizes, extents
from identity_search.ir.target import Residues
from identity_search.ir.tree import ONE, Tree
from identity_search.modular.jit import kernel
from identity_search.modular.lanes import aligned_zeros, load, multiply_add, reduce_lanes, spread, store
from identity_search.modular.layout import Addition, Integers, SizedRule

WIDTH = 16
"""Samples that are evaluated together: one cache line of float32."""
SECONDS_PER_PRODUCT = 3e-9
"""A rough cost of one multiply-add on `WIDTH` samples, for planning work."""
_PRODUCTS_PER_CALL = 20_000_000
"""So that the kernel returns within a tick of the budget."""
_RUN = 512
"""Products summed between two reductions: a power of two, and at most `field.MAX_PRODUCTS`."""


class Steps(NamedTuple):
    """Trees flattened to arrays, children first. Node 0 is the constant 1, then come the inputs, then the steps."""

    leaves: Sequence[tuple[int, Shape]]
    """The position and shape of each input."""
    operations: Sequence[SizedRule | Addition]
    code: Integers
    """For each step: its operation, and the nodes on its left and right."""
    roots: Integers


def flatten(trees: Sequence[Tree]) -> Steps:
    nodes = postorder(trees)
    leaves = {tree: (tree.input, tree.shape) for tree in nodes if tree.input is not None}
    number = {tree: position for position, tree in enumerate([ONE, *leaves])}
    operations: dict[SizedRule, int] = {}
    code = []
    for tree in nodes:
        if tree.rule:
            operation = SizedRule(tree.rule, tuple(map(tree.dims.__getitem__, tree.rule.letters)))
            left, right, *_ = (number[child] for child in (*tree.children, ONE))
            code.append((operations.setdefault(operation, len(operations)), left, right))
            number[tree] = len(number)
    roots = np.array([number[tree] for tree in trees], np.int64)
    return Steps(list(leaves.values()), list(operations), np.array(code, np.int64).reshape(-1, 3), roots)


class Evaluator:
    def __init__(self, trees: Sequence[Tree] | Steps) -> None:
        steps = self._steps = trees if isinstance(trees, Steps) else flatten(trees)
        leaves = [(), *(shape for _, shape in steps.leaves)]
        results = [operation.shape for operation in steps.operations]
        self._shapes = list(dict.fromkeys(leaves + results))
        kinds = np.array([self._shapes.index(shape) for shape in leaves + results])
        self._kind = np.concatenate([kinds[: len(leaves)], kinds[len(leaves) + steps.code[:, 0]]])
        self._slot, self._slots = _allocate(steps.code, self._kind, steps.roots, len(self._shapes))
        self._uses = np.bincount(steps.code[:, 0], minlength=len(results)).tolist()

    def products(self, sizes: Sizes) -> int:
        """The multiply-adds that one sample takes."""
        return sum(uses * each.products(sizes) for each, uses in zip(self._steps.operations, self._uses, strict=True))

    def footprint(self, sizes: Sizes) -> int:
        """The bytes of working memory, for one core."""
        entries = (math.prod(extents(shape, sizes)) for shape in self._shapes)
        return 4 * WIDTH * sum((int(slots) + 4) * count for slots, count in zip(self._slots, entries, strict=True))

    def run(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> list[Residues]:
        """The value of each tree, with the samples on the last axis."""
        stacked = self.stack_entries(inputs, sizes, prime, budget)
        values, start = [], 0
        for kind in self._kind[self._steps.roots].tolist():
            shape = extents(self._shapes[kind], sizes)
            values.append(stacked[start : start + math.prod(shape)].reshape(*shape, -1))
            start += math.prod(shape)
        return values

    def stack_entries(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        """A row for each entry of each tree in turn, and a column for each sample."""
        steps = self._steps
        entries = np.array([math.prod(extents(shape, sizes)) for shape in self._shapes])
        starts = np.concatenate([[0], np.cumsum(entries * self._slots)])
        address = starts[self._kind] + self._slot * entries[self._kind]
        lengths = entries[self._kind[steps.roots]]
        rows = np.repeat(address[steps.roots] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())

        tables = [operation.tables(sizes) for operation in steps.operations]
        outer = np.concatenate([np.empty((0, 4), np.int64), *(table for table, _ in tables)])
        inner = np.concatenate([np.empty((0, 2), np.int64), *(table for _, table in tables)])
        bounds = np.cumsum([(0, 0), *((len(first), len(second)) for first, second in tables)], axis=0)

        count = inputs[0].shape[-1]
        memory = aligned_zeros(starts[-1], WIDTH, np.float32)
        memory[address[0]] = 1
        values = np.empty((len(rows), count))
        for start in range(0, count, WIDTH):
            width = min(WIDTH, count - start)
            for node, (position, _) in enumerate(steps.leaves, 1):
                block = inputs[position][..., start : start + width].reshape(-1, width)
                memory[address[node] : address[node] + len(block), :width] = block
            step = 0
            while step < len(steps.code):
                budget.tick()
                step = _execute(steps.code, address, bounds, outer, inner, memory, float(prime), step)
            values[:, start : start + width] = memory.take(rows, axis=0)[:, :width]
        return values


@kernel
def _allocate(code: Integers, kind: Integers, roots: Integers, kinds: int) -> tuple[Integers, Integers]:
    """A slot for each node among those of its shape, reused after the node's last use, and the slots per shape."""
    first = len(kind) - len(code)
    last_use = np.zeros(len(kind), np.int64)
    for step in range(len(code)):
        last_use[code[step, 1]] = last_use[code[step, 2]] = first + step
    for root in roots:
        last_use[root] = -1
    slot, following = np.zeros(len(kind), np.int64), np.zeros(len(kind), np.int64)
    slots, vacated = np.zeros(kinds, np.int64), np.zeros(kinds, np.int64)
    for node in range(len(kind)):
        donor = vacated[kind[node]]
        if donor:
            slot[node], vacated[kind[node]] = slot[donor], following[donor]
        else:
            slot[node] = slots[kind[node]]
            slots[kind[node]] += 1
        for side in range(1, 3 if node >= first else 1):
            child = code[node - first, side]
            if child >= first and last_use[child] == node:
                last_use[child] = -1
                following[child], vacated[kind[child]] = vacated[kind[child]], child
    return slot, slots


@kernel
def _execute(
    code: Integers,
    address: Integers,
    bounds: Integers,
    outer: Integers,
    inner: Integers,
    memory: NDArray[np.float32],
    prime: float,
    step: int,
) -> int:
    """Run steps from `step` for a moment, and return the next one."""
    modulus, reciprocal, zero = spread(prime, WIDTH), spread(1 / prime, WIDTH), spread(0.0, WIDTH)
    first = len(address) - len(code)
    work = 0
    while step < len(code) and work < _PRODUCTS_PER_CALL:
        # Unsigned indices spare Numba's test for negative ones.
        line = np.uint64(step)
        operation, following = np.uint64(code[line, 0]), np.uint64(code[line, 0] + 1)
        left, right = address[np.uint64(code[line, 1])], address[np.uint64(code[line, 2])]
        start, base = bounds[operation, 0], bounds[operation, 1]
        entries, terms = bounds[following, 0] - start, bounds[following, 1] - base
        result = address[np.uint64(first + step)]
        work += 1 + entries * terms
        for entry in range(entries):
            row = np.uint64(start + entry)
            a, b, total = left + outer[row, 0], right + outer[row, 1], zero
            if terms > 1:
                for term in range(base + outer[row, 2], base + outer[row, 3]):
                    x, y = a + inner[np.uint64(term), 0], b + inner[np.uint64(term), 1]
                    total = multiply_add(load(memory, x, WIDTH), load(memory, y, WIDTH), total)
                    if term & (_RUN - 1) == _RUN - 1:
                        total = reduce_lanes(total, modulus, reciprocal)
            elif terms == 0:  # an `Addition`
                total = multiply_add(load(memory, a, WIDTH), spread(1.0, WIDTH), load(memory, b, WIDTH))
            elif outer[row, 2] < outer[row, 3]:
                total = multiply_add(load(memory, a, WIDTH), load(memory, b, WIDTH), total)
            store(memory, result + entry, reduce_lanes(total, modulus, reciprocal))
        step += 1
    return step
