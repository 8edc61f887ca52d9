"""A part of a formula as a sum of diagrams over atoms, with weights that are exact functions of the sizes.

Each node of the formula becomes a sum of diagrams with one free node for each index that is still unbound. Entries of
noise and of permutations are marker edges until the sum over them is reached.

`sum((a - b)**2 for a in x for b in y)` comes out as three diagrams: m·sum(x²) − 2·sum(x)·sum(y) + n·sum(y²).
"""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from types import UnionType
from typing import Literal, NamedTuple

from identity_search.algebra import workings
from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.averages import distinct, noise_mean, shuffle_mean
from identity_search.algebra.chains import Chains
from identity_search.algebra.gaps import has_offset_orders, settle_gaps
from identity_search.algebra.guards import Guarded, Guards
from identity_search.algebra.opaque_parts import OpaqueParts
from identity_search.algebra.piecewise import COMPARISONS, ENTRIES
from identity_search.algebra.position_edges import Placing
from identity_search.algebra.products import plain_products, product_graph
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.algebra.separation import POWERS, SPLITS, UNSHIFTED_SPLITS
from identity_search.algebra.simplification import Simplifier
from identity_search.algebra.size_functions import SizeFunctions
from identity_search.algebra.summands import all_summands, sides
from identity_search.algebra.symmetry import is_symmetric
from identity_search.algebra.thresholds import comparison_as_typed, exact_form
from identity_search.ir import monoids
from identity_search.ir.diagram import LESS, Edge, labels_of
from identity_search.ir.explanation import Reason
from identity_search.ir.formula import expression as ir
from identity_search.ir.formula.called import Called
from identity_search.ir.formula.gradients import Detached, Tied
from identity_search.ir.formula.linear import gap, within
from identity_search.ir.formula.rounded import spell_out_jumps
from identity_search.ir.formula.scalars import conjuncts, negation
from identity_search.ir.graph import postorder
from identity_search.ir.links import Deviation, Fading, Ordering
from identity_search.ir.rewrite import Trace, apply_first
from identity_search.ir.weight import Weight

_FRAMES = 8000
"""Of recursion, for a formula at the limit on depth."""
_DEEPEST = 1000
"""The meaning of a long program is deeper than any formula."""


class Policy(NamedTuple):
    """How far a formula is multiplied out."""

    keeps: Callable[[ir.Node, IndexScope], bool] = lambda node, scope: False
    """Whether a node becomes an atom although it could be expanded."""
    order: Literal["kept", "cancelled"] = "cancelled"
    """Conditions on the order of positions stay as relations, or are removed wherever they can be shown to cancel."""
    is_literal: bool = False
    """Whether functions and comparisons stay as typed, and are not split."""
    is_for_proof: bool = False
    """Whether a comparison that becomes an atom is written with `<` alone, so that it cancels with its opposite."""
    keeps_gaps: bool = False
    """Whether a bend is solved for a key like a typed test. Unless for a proof, differences of keys then stay whole."""


class Expander:
    def __init__(self, part: Part, ring: Ring, policy: Policy) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))
        self._part, self._ring, self._policy = part, ring, policy
        self.trace: Trace = []
        """The rules that have been applied so far."""
        cancels = policy.order == "cancelled"
        self.scope = IndexScope(part.axes, ring, cancels)
        self._chains = Chains(ring) if cancels else None
        self._simplifier = Simplifier(ring, self.scope.dims, keeps_chains=cancels)
        self._guards = Guards(self.scope, follows_order=not cancels)
        self._keeps_deviations = policy.keeps_gaps and not policy.is_for_proof
        self._has_kinks = not policy.is_for_proof and any(
            isinstance(node, Tied) or node.label == "abs" for node in postorder([part.node])
        )
        """Whether a gradient may jump where the value does not. A bound that is moved must then fall as typed."""
        self._splits = UNSHIFTED_SPLITS if policy.is_for_proof else SPLITS
        self._opaque = OpaqueParts(ring, self.scope, self.value, policy.is_literal, self.trace)
        self._sizes = SizeFunctions(ring, self.scope.dims, lambda node: self.simplify(self.value(node)))
        self._values: dict[ir.Node, Value] = {}
        self._products: set[ir.Node] = set()
        self._workings = workings.Workings(part.node, self.scope, self.trace)

    def run(self) -> Value:
        """The free node ~k is axis k of the part."""
        if self._part.node.depth > _DEEPEST:
            self._expand_arrays()
        root = self._workings.root = self._guards.add_guards(self._part.node)
        value = self.simplify(self._expand(root), root)
        if self._policy.is_literal or self._policy.is_for_proof:
            return value
        if self._links_in(value, Deviation | Fading):
            value = self.simplify(self._noted(root, workings.GAPS, value, settle_gaps(value, self._ring)))
        if not self._policy.keeps_gaps and has_offset_orders(value, self._ring.atoms):
            with suppress(NoNormalForm):
                expander = Expander(self._part, self._ring, self._policy._replace(keeps_gaps=True))
                if self._links_in(with_gaps := expander.run(), Deviation):
                    value, self.trace, self._workings = with_gaps, expander.trace, expander._workings
        return value

    def stage(self, value: Value) -> workings.Stage:
        """For the value that `run` has returned."""
        return workings.Stage((), self._part, value, self._ring.atoms, self._workings)

    def _noted(self, node: ir.Node | None, reason: Reason, before: Value, after: Value) -> Value:
        if node and after is not before and after != before:
            self._workings.note(node, reason, after)
        return after

    def _links_in(self, value: Value, kind: type | UnionType) -> bool:
        return any(isinstance(self._ring.atoms.link(label), kind) for label in labels_of(value))

    def value(self, node: ir.Node) -> Value:
        if node not in self._values:
            is_kept = self._policy.keeps(node, self.scope)
            self._values[node] = self._opaque.as_atom(node, self._expand) if is_kept else self._expand(node)
        return self._values[node]

    def simplify(self, value: Value, node: ir.Node | None = None) -> Value:
        """The workings of the node, which has this value, are told if the order cancels."""
        value = self._simplifier.simplify(value)
        return self._simplifier.simplify(self._cancel_order(value, node)) if self._chains else value

    def _cancel_order(self, value: Value, node: ir.Node | None) -> Value:
        return self._noted(node, workings.ORDER, value, self._chains.cancel_order(value)) if self._chains else value

    def _expand_arrays(self) -> None:
        """From the inputs up, so that no recursion is deep. A plain product waits until something else reads it."""
        self._products = plain_products(self._part.node, self._ring.atoms.signature)
        for node in postorder([self._part.node]):
            if isinstance(node, ir.Array) and not node.free:
                body = self._guards.add_guards(node.body)
                if body not in self._products:
                    self.value(body)

    def _whole_axes(self, node: ir.Node) -> dict[ir.Node, int] | None:
        """The node of each free index, if each runs over the whole of its own dimension."""
        indices = [each for each in node.free if isinstance(each, ir.Index)]
        if any(self.scope[index] != IndexAxis(index, index.dim) for index in indices):
            return None
        return {index: self.scope.node(index) for index in indices}

    def _rewrite(self, rules: Sequence[FormulaRule], node: ir.Node) -> ir.Node | None:
        return apply_first(rules, node, self.scope, self.trace)

    def _placing(self) -> Placing:
        return Placing(self._ring, self.scope, self._chains)

    def _expand(self, node: ir.Node) -> Value:
        ring, placing = self._ring, self._placing()
        if node.free and (form := placing.form(node)) is not None:
            return placing.sum_positions(placing.number(form))
        match node:
            case ir.Constant():
                return constant(node.value)
            case ir.Size():
                return constant(Weight.size(node.dim))
            case ir.Entry():
                return self._entry(node)
            case ir.Add() if self._keeps_deviations and (kept := self._opaque.deviation(node)) is not None:
                return kept
            case ir.Add():
                return self._cancel_order(ring.add(*map(self.value, node.terms)), node)
            case Guarded():
                return self._function(node.body, node)
            case ir.Mul() | ir.Where():
                return reduce(ring.multiply, map(self.value, node.children), constant(1))
            case ir.Power():
                simpler = None if self._policy.is_literal else self._rewrite(POWERS, node)
                return self.value(simpler) if simpler else ring.power(self.value(node.base), node.exponent)
            case ir.Equal() | ir.Less():
                return self._comparison(node, True)
            case ir.Not():
                return self._negation(node.condition)
            case ir.Reduction() if node in self._products and (free := self._whole_axes(node)) is not None:
                return ring.graph(*product_graph(node, free))
            case ir.Reduction(monoids.SUM):
                self.scope.enter(node.binder)
                return self.simplify(self._sum(node), node)
            case ir.Call("conj", (inner,)):
                return ring.map_edges(self.value(inner), lambda edge: (ring.atoms.conjugate(edge[0]), edge[1]))
        return self._function(node, node)

    def _function(self, node: ir.Node, guarded: ir.Node) -> Value:
        """Of a node that is no polynomial in its operands. `guarded` is the node with its guard, if it has one."""
        if not node.has_input:
            with suppress(NoNormalForm):
                return self._sizes.value(node)
        conditions = tuple(conjuncts(guarded.condition)) if isinstance(guarded, Guarded) else ()
        if not self._policy.is_literal:
            if not self._policy.is_for_proof and (fading := self._opaque.fading(node, conditions)) is not None:
                return fading
            if (decay := self._opaque.decay(node, conditions)) is not None:
                return decay
            if (gates := self._opaque.gates(node)) is not None:
                return gates
            if (split := self._rewrite(self._splits, node)) is not None:
                is_bend = getattr(node, "function", None) in ir.PIECEWISE  # it reads its arguments in every case
                return self.value(split if is_bend else self._guards.add_guards(split, conditions))
        return self._opaque.atom(guarded)

    def _entry(self, entry: ir.Entry) -> Value:
        array, ring, placing = entry.array, self._ring, self._placing()
        shape = entry.shape_in(ring.atoms.signature)
        located = [placing.node_at(index, dim) for index, dim in zip(entry.indices, shape, strict=True)]
        nodes = [node for node in located if node is not None]
        if len(nodes) < len(located):
            cases = self._rewrite(ENTRIES, entry)
            return self._opaque.atom(entry) if cases is None else self.value(cases)
        if isinstance(array, ir.Array):
            axes = map(self.scope.node, array.axes)
            is_kept = isinstance(array, Called) and self._policy.keeps(array, self.scope)
            value = self._opaque.library_call(array) if is_kept else self.value(array.body)
            return placing.sum_positions(ring.substitute(value, dict(zip(axes, nodes, strict=True))))
        label = array if isinstance(array, int) else ring.atoms.marker(array)
        if isinstance(entry, Detached):
            label = ring.atoms.stopped(label)
        return placing.sum_positions(ring.edge(label, *nodes))

    def _negation(self, condition: ir.Node) -> Value:
        """As conditions that hold, where there are such. A range is never the total minus the rest."""
        if isinstance(condition, ir.Less | ir.Equal):
            return self._comparison(condition, False)
        if isinstance(condition, ir.Where):
            first, second = (self.value(negation(each)) for each in condition.children)
            return self._ring.add(first, self._ring.multiply(self.value(condition.condition), second))
        return self._ring.subtract(constant(1), self.value(condition))

    def _comparison(self, node: ir.Less | ir.Equal, holds: bool) -> Value:
        ring, placing = self._ring, self._placing()
        if (form := placing.form(gap(node))) is not None:
            if isinstance(node, ir.Less):
                return placing.sum_positions(placing.is_not_negative(form - 1 if holds else -form))
            equal = placing.sum_positions(placing.is_zero(form))
            return equal if holds else ring.subtract(constant(1), equal)
        if not node.has_input or (len(node.free) > 1 and not self._policy.is_literal):
            test = node if holds else ir.Not(node)
            is_solved = self._policy.keeps_gaps or (self._has_kinks and len(all_summands(gap(node), self.scope)) > 2)
            typed = is_solved and self._rewrite([comparison_as_typed], spell_out_jumps(test))
            if typed:
                return self.value(exact_form(typed) if self._policy.is_for_proof else typed)
            if simpler := self._rewrite(COMPARISONS, test):
                return self.value(simpler)
            if keys := sides(gap(node), self.scope):
                return self._opaque.ordering(node, *keys, holds)
        if self._policy.is_for_proof and node.has_input and not gap(node).is_complex:
            return self._by_strict_order(node, holds)
        return self._opaque.atom(node if holds else negation(node))

    def _by_strict_order(self, node: ir.Less | ir.Equal, holds: bool) -> Value:
        value = self._opaque.atom(ir.Less(node.left, node.right))
        if isinstance(node, ir.Equal):
            value, holds = self._ring.add(value, self._opaque.atom(ir.Less(node.right, node.left))), not holds
        return value if holds else self._ring.subtract(constant(1), value)

    def _sum(self, node: ir.Reduction) -> Value:
        ring, binder, body = self._ring, node.binder, self.value(node.body)

        def by(reasons: Sequence[Reason], total: Value) -> Value:
            self._workings.moves[node] = workings.Move(tuple(reasons), total, body)
            return total

        if isinstance(binder, ir.Noise):
            total, cumulants = self._noise_sum(binder, body)
            return by([workings.by_cumulants(cumulants)], total)
        if isinstance(binder, ir.Choice):
            raise NoNormalForm("it has a sum over k items that no rule takes out")
        if isinstance(binder, ir.Shuffle):
            mean, least = shuffle_mean(ring, body, ring.atoms.marker(binder), binder.dim)
            ring.assumptions.require(binder.dim, least)
            count = constant(ring.assumptions.factorial(Weight.size(binder.dim)))
            return by([workings.SHUFFLE, workings.DISTINCT], ring.multiply(mean, count))
        if isinstance(binder, ir.Range):
            for end in within(binder):
                body = ring.multiply(body, self.value(end))
            return self._sum_over(body, [binder.index])
        places = range(len(binder.indices))
        if len(places) < 2 or (binder.increasing and not self._drops_order(node.body, body, binder.indices)):
            return self._sum_over(body, binder.indices, [(LESS, pair) for pair in pairwise(places)])
        label = ring.atoms.marker("distinct")
        total = distinct(ring, self._sum_over(body, binder.indices, [(label, (place,)) for place in places]), label)
        if not binder.increasing:
            return by([workings.DISTINCT], total)
        share = constant(Fraction(1, math.factorial(len(places))))
        return by([workings.SYMMETRY, workings.DISTINCT], ring.multiply(total, share))

    def _drops_order(self, body: ir.Node, value: Value, indices: Sequence[ir.Index]) -> bool:
        """A symmetric sum over i < j < l is one over distinct indices, over 3!.

        The order is kept for its running sums, but beside comparisons of values it would only be one more to sort by.
        """
        compares = self._links_in(value, Ordering)
        return (compares or self._policy.order == "cancelled") and is_symmetric(body, indices)

    def _noise_sum(self, noise: ir.Noise, body: Value) -> tuple[Value, list[Value]]:
        """With the cumulants that it took."""

        def moment(order: int) -> Value:
            if noise.chance is not None:
                return self.value(noise.chance)
            if noise.law == "normal":
                return constant(0 if order % 2 else math.prod(range(1, order, 2)))
            return constant(Fraction(sum(value**order for value in noise.values), len(noise.values)))

        if noise.law == "values" and not noise.values:
            return {}, []
        mean, cumulants = noise_mean(self._ring, body, self._ring.atoms.marker(noise), moment)
        if noise.law != "values":
            return mean, cumulants
        entries = math.prod(map(self._ring.assumed_size, noise.shape), start=Weight.of(1))
        return self._ring.multiply(mean, constant(Weight.exponential(len(noise.values), entries))), cumulants

    def _sum_over(self, value: Value, indices: Sequence[ir.Index], edges: Sequence[Edge] = ()) -> Value:
        nodes = {self.scope.node(index): place for place, index in enumerate(indices)}
        return self._ring.substitute(value, nodes, [self.scope[index].dim for index in indices], edges)
