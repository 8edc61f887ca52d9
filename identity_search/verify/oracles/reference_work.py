"""How long the reference takes on a formula, estimated from how often each node is evaluated."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula, Node
from identity_search.ir.formula.quantiles import Quantile
from identity_search.ir.graph import postorder
from identity_search.ir.length import extent
from identity_search.ir.signature import Sizes, extents
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.verify.oracles.outcomes import outcomes
from identity_search.verify.oracles.quadrature import needs_quadrature, point_count
from identity_search.verify.oracles.reference import MAX_ITERATIONS, nodes_to_cache, reference_value

_STEP_SECONDS = 1e-6
"""For one evaluation of a plain node."""
_BUILDING_STEPS = 6
_READING_STEPS = 2
"""To convert one entry of an input, whether or not it is used."""
_FUNCTION_STEPS = 10
_ELIMINATION_STEPS = 6
"""For each entry of a matrix and each pivot."""


class ReferenceWork:
    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._nodes = postorder([formula.body])[::-1]
        self._known: dict[Sizes, float] = {}
        self._depths: dict[e.Variable, int] = {}
        """For the index of a range, how many ranges nest to bound it. k of them have about n^k / k! iterations."""
        for node in self._nodes:
            if isinstance(node, e.Reduction) and isinstance(binder := node.binder, e.Range):
                outer = (self._depths.get(variable, 1) for variable in binder.low.free | binder.high.free)
                self._depths[binder.index] = 1 + max(outer, default=0)

    def seconds(self, sizes: Sizes) -> float:
        """Conditions are taken to hold."""
        if sizes not in self._known:
            try:
                self._known[sizes] = self._steps(sizes) * _STEP_SECONDS
            except (OutOfReach, OverflowError):
                self._known[sizes] = math.inf
        return self._known[sizes]

    def _steps(self, sizes: Sizes) -> float:
        lengths: dict[e.Variable, float] = {}

        def combinations(variables: Iterable[e.Variable]) -> float:
            return math.prod(lengths.get(each) or extent(getattr(each, "dim", 0), sizes) for each in variables)

        body = self._formula.body
        kept, calls = nodes_to_cache(body), defaultdict[Node, float](float)
        steps = calls[body] = combinations(self._formula.axes)
        steps += _READING_STEPS * sum(math.prod(extents(each.shape, sizes)) for each in self._formula.signature.inputs)
        for node in self._nodes:
            runs = min(calls[node], combinations(node.free)) if node in kept else calls[node]
            steps += _BUILDING_STEPS + calls[node] + runs * _FUNCTION_STEPS * isinstance(node, e.Call | e.Exponential)
            if isinstance(node, e.Reduction):
                iterations = self._iterations(node, sizes)
                if not isinstance(node.binder, e.Tuples):
                    lengths[e.bound_by(node.binder)[0]] = iterations
                runs *= iterations
            elif isinstance(node, e.Array):
                runs = calls[node]
            for operand in node.operands if isinstance(node, e.MatrixCall) else ():
                entries = combinations(operand.free) * combinations(operand.axes)
                calls[operand] += entries
                steps += entries * _ELIMINATION_STEPS * combinations(operand.axes[-max(len(operand.axes) // 2, 1) :])
            if isinstance(node, Quantile):
                entries = combinations(node.entries.free | node.kept.free) * combinations(node.kept.axes)
                calls[node.entries] += entries
                calls[node.kept] += entries
                steps += entries * _FUNCTION_STEPS
            for child in node.children:
                calls[child] += runs
            if runs > MAX_ITERATIONS:
                raise OutOfReach
        return steps

    def _iterations(self, node: e.Reduction, sizes: Sizes) -> float:
        binder = node.binder
        if isinstance(binder, e.Noise):
            entries = math.prod(extents(binder.shape, sizes))
            return (
                point_count(entries)
                if needs_quadrature(binder, node.body)
                else outcomes(binder, node.body, entries).count
            )
        if isinstance(binder, e.Shuffle):
            return math.gamma(extent(binder.dim, sizes) + 1)
        if isinstance(binder, e.Tuples):
            count = math.comb if binder.increasing else math.perm
            return count(extent(binder.indices[0].dim, sizes), len(binder.indices))
        if not binder.low.free | binder.high.free:
            with suppress(Undefined):
                return max(0, self._position(binder.high, sizes) - self._position(binder.low, sizes))
        return max(1, extent(binder.index.dim, sizes) / self._depths[binder.index])

    def _position(self, node: Node, sizes: Sizes) -> float:
        return float(reference_value(replace(self._formula, axes=(), body=node), (), sizes)[()])
