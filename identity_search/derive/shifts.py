"""The search for a target with shifts or fixed windows, such as Σ_i x[i]·x[i + 1].

It runs on x and shifted copies of x. In what it finds, each copy becomes x again, under a condition such as j = i + 1.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

from identity_search.algebra.constraints import Constraints
from identity_search.algebra.ring import Ring, Value
from identity_search.algebra.simplification import Simplifier
from identity_search.derive.expanded import no_parts, plan_expansion
from identity_search.derive.form import Derivation, Setting, greatest
from identity_search.errors import NotFound
from identity_search.ir.answer import Term
from identity_search.ir.diagram import EQUAL, Diagram, expand_terms, flatten_pieces, node_dims
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.target import Mismatch
from identity_search.search.sampler import OutOfEffort
from identity_search.search.scheduler import Effort, Problem, Scheduler
from identity_search.search.scorer import Naive
from identity_search.search.space import stages
from identity_search.search.stencils import Shifted, shifted_dims, stencils

T = TypeVar("T")

EFFORT = Effort(candidates=200_000, terms=2000, sampling=10.0)
"""For each stencil. That is enough for the fourth power of a window of 5."""


class ShiftSearch(Generic[T]):
    def __init__(
        self, problem: Problem, primes: Iterator[int], accept: Callable[[Derivation, Sizes], T], setting: Setting
    ) -> None:
        """`accept` takes a fit and its sizes, and raises Mismatch unless it passes a check."""
        self._problem, self._primes, self._accept, self._setting = problem, primes, accept, setting
        self.candidates = 0

    def run(self) -> T | None:
        """None if no stencil serves, each within a fixed amount of work."""
        target, grammar, budget = self._problem.target, self._problem.grammar, self._setting.budget
        if not grammar.relations or not (dims := shifted_dims(target, budget)):
            return None
        degrees = target.degrees((1,) * len(target.signature.dims), budget)
        rules = replace(grammar, costs=stages(target.signature, grammar.costs).flat)
        too_wide: set[str] = set()
        for stencil in stencils(target, dims, grammar.relations, budget):
            shifted = Shifted(target, dims, stencil)
            if stencil.border in too_wide or (related := shifted.target(degrees)) is None:
                continue
            problem = replace(self._problem, target=related, grammar=rules, scorer=Naive(), price=shifted.price)
            scheduler = Scheduler(problem, self._primes, partial(self._check_fit, shifted), budget)
            try:
                with suppress(NotFound):
                    return scheduler.run(EFFORT)
            except OutOfEffort:
                too_wide.add(stencil.border)
            finally:
                self.candidates += scheduler.candidates
            budget.tick()
        return None

    def _check_fit(self, shifted: Shifted, terms: Sequence[Term], fitted: Sizes) -> T:
        """A fit may hold only where its stencil has room: a count of n - 2 windows is wrong at n = 1."""
        ring, shape = self._setting.ring(), self._setting.signature.result
        value: Value = {}
        for diagram, weight in expand_terms(shifted.signature.inputs, terms).items():
            ring.add_to(value, _over_inputs(diagram, shifted, shape, ring), weight)
        simplifier = Simplifier(ring, node_dims((), shape))
        derivation = plan_expansion(simplifier.simplify(value), shape, ring, self._setting, no_parts)
        with suppress(Mismatch, NotFound):
            return self._accept(derivation, fitted)
        width = 1 + shifted.stencil.before + shifted.stencil.after
        roomy = tuple(width if dim in shifted.dims else 1 for dim in range(len(fitted)))
        return self._accept(replace(derivation, minimum=greatest([derivation.minimum, roomy])), fitted)


def _over_inputs(diagram: Diagram, shifted: Shifted, shape: Shape, ring: Ring) -> Value:
    """A copy's entry at a node is the input's at a new node, which an equation puts beside that one.

    A summed node that skips the borders runs over the windows, so that the inputs are read by slices.
    """
    summed, copies = flatten_pieces(diagram)
    dims = node_dims(summed, shape)
    before, after, border = shifted.stencil
    constraints, edges = Constraints(ring), [edge for edge in copies if edge[0] == EQUAL]
    entries = [(shifted.copies[leaf], nodes) for leaf, nodes in copies if leaf != EQUAL]
    moved = {node for copy, nodes in entries for node, by in zip(nodes, copy.offsets, strict=True) if by is not None}
    starts = dict.fromkeys(dims, 0)
    for node in sorted(moved) if border == "skipped" else ():
        windows = Length.of(dims[node]) - before - after
        if node >= 0:
            dims[node], starts[node] = windows.dim, before
        elif dims[node] < MAX_DIMS:
            place = Affine({node: 1}) - before
            edges += [constraints.edge(form, ">=", dims) for form in (place, Affine({}, windows - 1) - place)]

    def shifted_node(node: int, offset: int | None, dim: int) -> int:
        if not offset and dims[node] == dim:
            return node
        dims[new := len(dims) - len(shape)] = dim
        gap = Affine({new: 1, node: -1}) - starts[node] - (offset or 0)
        is_wrapped = border == "wrapped"
        edges.append(constraints.edge(gap, "mod" if is_wrapped else "==", dims, new if is_wrapped else None))
        return new

    for (position, offsets), nodes in entries:
        edges.append((position, tuple(map(shifted_node, nodes, offsets, ring.atoms[position].shape))))
    return ring.graph([dim for node, dim in dims.items() if node >= 0], edges)
