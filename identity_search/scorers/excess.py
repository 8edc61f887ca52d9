"""Learning how far to mark down a candidate tree that repeats a pattern more often than the target does.

`search.census` counts small patterns in the target, such as how often A and x share an index. If they do so once, a
candidate in which they do so twice has an *excess* of one pair. Solved trees go in, and a weight for each sort of
pattern comes out: what one in excess adds to a candidate's score. No weight is positive.

The weights come from a logistic regression. Each solved tree serves as a target. The products that it has are the
positive examples, and the other products that its subtrees could form are the negative ones.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.graph import postorder
from identity_search.ir.signature import Input, Shape, Signature
from identity_search.ir.target import Reals
from identity_search.ir.tree import Tree
from identity_search.modular.evaluate import Steps, flatten
from identity_search.modular.layout import SizedRule
from identity_search.ops.contraction import Rule
from identity_search.search.census import SORTS, take_census
from identity_search.search.parts import SeveralTerms
from identity_search.search.points import Points
from identity_search.search.tally import Tally

EXCESS_KEY = "excess"
"""The name of the weights in a model file."""
BLIND = np.zeros(len(SORTS), np.float32)
"""The weights of a scorer that ignores the target."""
TRUST = 0.2
"""Multiplies a scorer's usual score where the excess is known too. At 1, the scorer's taste for repetition drives the
parts of a branching answer out of the beam."""
_MOST_TREES = 40
"""So few weights need no more examples than these give."""
_HIGHEST_DEGREE = 32
"""The pairs of parts grow with the square of the degree, and a longer tree teaches nothing more."""
_DECAY = 1e-4
"""Solutions have next to no excess, so only this penalty keeps the weights finite."""
_NEWTON_STEPS = 40
"""On classes that are all but separable, each step adds about 1 to a weight, and the weights end below 20."""


def stored_weights(arrays: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
    """Models of the first release have none."""
    return arrays.get(EXCESS_KEY, BLIND).reshape(BLIND.shape)


def excess_weights(trees: Sequence[Tree]) -> NDArray[np.float32]:
    """One weight for each of `SORTS`, in log-odds. Rounded, so that every machine trains the same model."""
    usable = [tree for tree in trees if 0 < tree.degree <= _HIGHEST_DEGREE and not _is_ordered(tree)]
    rules = dict.fromkeys(part.rule for part in postorder(usable))
    products = [rule for rule in rules if rule and len(rule.operands) == 2 and not rule.new]
    examples = [each for tree in usable[:: 1 + len(usable) // _MOST_TREES] for each in _examples(tree, products)]
    if not examples:
        return BLIND
    excess, is_used = map(np.concatenate, zip(*examples, strict=True))
    features = np.column_stack([excess, np.ones(len(excess))])
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = np.exp(-np.logaddexp(0, -features @ weights))
        curvature = (features.T * chance * (1 - chance)) @ features + _DECAY * np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (is_used - chance) - _DECAY * weights)
    return np.asarray(np.minimum(weights[:-1], 0).round(1), np.float32)


def _is_ordered(tree: Tree) -> bool:
    return any(part.rule and part.rule.where for part in postorder([tree]))


def _examples(tree: Tree, rules: Sequence[Rule]) -> Iterator[tuple[Reals, NDArray[np.bool_]]]:
    """For each product of two subtrees: its excess over the whole tree, and whether the tree has that product."""
    steps = flatten([tree])
    names = ("",) * (1 + max((dim for part in postorder([tree]) for dim in part.shape), default=0))
    signature = Signature(names, tuple(Input("", shape) for _, shape in steps.leaves), tree.shape)
    census = None
    degree = tuple(_power_in(tree, position) for position, _ in steps.leaves)
    with suppress(SeveralTerms):  # more ends meet at one index than are counted
        census = take_census(signature, degree, lambda points: _tally_parts(steps, points)[1].astype(complex))
    if census is None:
        return
    tally, _ = _tally_parts(steps, census.points)
    results = [steps.operations[number].shape for number in steps.code[:, 0]]
    parts: dict[Shape, list[int]] = defaultdict(list)
    for node, shape in enumerate([*(shape for _, shape in steps.leaves), *results], 1):
        parts[shape].append(node)
    used = {(steps.operations[number], left, right) for number, left, right in steps.code.tolist()}
    for rule, shapes in itertools.product(rules, itertools.product(parts, repeat=2)):
        if dims := rule.bind(shapes):
            operation = SizedRule(rule, tuple(map(dims.__getitem__, rule.letters)))
            pairs = list(itertools.product(*map(parts.__getitem__, shapes)))
            excess = census.excess(
                tally.log_totals(operation, *np.array(pairs).T), len(rule.result)
            ) + census.spare_axes(rule)
            yield excess, np.array([(operation, *pair) in used for pair in pairs])


def _power_in(tree: Tree, position: int) -> int:
    powers: dict[Tree, int] = {}
    for part in postorder([tree]):
        powers[part] = sum(map(powers.__getitem__, part.children)) + (part.input == position)
    return powers[tree]


def _tally_parts(steps: Steps, points: Points) -> tuple[Tally, Reals]:
    """The values of one tree's subtrees at the points, and the `log_totals` of its root."""
    tally = Tally(points)
    totals = [tally.add(steps.operations[step[0]], step[1:2], step[2:3]) for step in steps.code]
    return tally, totals[-1][0]
