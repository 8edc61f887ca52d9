"""A formula as its unique sum of diagrams, with weights that are exact functions of the sizes.

Each node of the formula becomes a sum of diagrams with one free node for each index that is still unbound. Entries of
noise and of permutations are marker edges until the sum over them is reached.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise
from typing import NamedTuple

from identity_search.algebra.averages import distinct, noise_mean, shuffle_mean
from identity_search.algebra.domain import Assumptions, divided
from identity_search.algebra.order import Orderings
from identity_search.algebra.positions import ARITHMETIC, ZERO, Comparisons, Free, Position
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.budget import Budget
from identity_search.formula import expression as ir
from identity_search.model.diagram import EQUAL, LESS, Edge, Expansion
from identity_search.model.signature import Sizes
from identity_search.model.weight import Weight

__all__ = ["PROOF_EFFORT", "NoNormalForm", "NormalForm", "normal_form"]

PROOF_EFFORT = 400_000
"""A few seconds of work."""


class NormalForm(NamedTuple):
    expansion: Expansion
    minimum: Sizes
    """From these sizes on, the expansion equals the formula wherever none of its weights divides by zero."""


def normal_form(formula: ir.Formula, budget: Budget, effort: int | None = None) -> NormalForm:
    """Raises `NoNormalForm` if there is none, or after `effort` units of work, which are the same in every run."""
    return _Expander(formula, Ring(formula.signature.inputs, budget, effort)).run()


_Links = list[tuple[Free, Value]]
"""Nodes that stand for positions such as `p[i]` or `0`, each with the factor that puts it there; innermost first."""


class _Expander:
    def __init__(self, formula: ir.Formula, ring: Ring) -> None:
        self._formula = formula
        self._ring = ring
        self._domain = Assumptions(len(formula.signature.dims))
        self._order = Orderings(ring, self._domain)
        self._compare = Comparisons(ring, self._domain, self._order)
        self._free: dict[object, Free] = {axis: Free(~number, axis.dim) for number, axis in enumerate(formula.axes)}
        self._values: dict[ir.Node, Value] = {}

    def run(self) -> NormalForm:
        for node in ir.walk(self._formula.body):  # children first, so that `_value` never recurses far
            if node.has_input or isinstance(node, ir.Sum | ir.Array):
                self._value(node)
        value = self._order.resolved(self._value(self._formula.body))
        if any(map(self._order.is_ordered, value)):
            raise NoNormalForm("its conditions on the order of indices do not cancel, so the order matters")
        expansion = {diagram: Weight.of(value[diagram]) for diagram in sorted(value)}
        return NormalForm(expansion, self._domain.minimum(expansion))

    def _node(self, key: object, dim: int) -> Free:
        return self._free.setdefault(key, Free(~len(self._free), dim))

    def _value(self, node: ir.Node) -> Value:
        if node not in self._values:
            self._values[node] = self._expand(node)
        return self._values[node]

    def _expand(self, node: ir.Node) -> Value:
        ring = self._ring
        links: _Links = []
        match node:
            case ir.Constant():
                return constant(node.value)
            case ir.Size():
                return constant(Weight.size(node.dim))
            case ir.Index() | ir.Image():  # as a number, an index counts the indices below it
                [index] = self._position(node, links).indices
                return self._linked(ring.graph([index.dim], [(LESS, (0, index.node))]), links)
            case ir.Array():
                return self._value(node.body)
            case ir.Entry():
                return self._entry(node)
            case ir.Add():
                return self._order.resolved(ring.add(*map(self._value, node.terms)))
            case ir.Mul() | ir.Where():
                return reduce(ring.multiply, map(self._value, node.children), constant(1))
            case ir.Power():
                return ring.power(self._value(node.base), node.exponent)
            case ir.Inverse():
                return self._applied(self._domain.inverse, node.value, skip_zero=True)
            case ir.Factorial():
                return self._applied(self._domain.factorial, node.position)
            case ir.Exponential():
                base = self._weight(node.base)
                return self._applied(lambda exponent: self._domain.power(base, exponent), node.exponent)
            case ir.Equal() | ir.Less():
                gap = self._position(node.right, links).plus(self._position(node.left, links), -1)
                if isinstance(node, ir.Equal):
                    return self._linked(self._compare.is_zero(gap), links)
                return self._linked(self._compare.is_not_negative(gap.shifted(-1)), links)
            case ir.Sum():
                return self._order.resolved(self._sum(node.binder, self._value(node.body)))
            case ir.Quotient() | ir.Modulo():
                quotient, remainder = divided(self._weight(node.left), self._weight(node.right))
                return constant(quotient if isinstance(node, ir.Quotient) else remainder)
        raise NoNormalForm(f"it has an operation with no expansion: {type(node).__name__}")

    def _entry(self, entry: ir.Entry) -> Value:
        array = entry.array
        if isinstance(array, ir.Array):
            shape = tuple(axis.dim for axis in array.axes)
        else:
            shape = array.shape if isinstance(array, ir.Noise) else self._ring.inputs[array].shape
        links: _Links = []
        nodes = [self._located(index, dim, links) for index, dim in zip(entry.indices, shape, strict=True)]
        if isinstance(array, ir.Array):
            axes = [self._node(axis, axis.dim).node for axis in array.axes]
            value = self._ring.substituted(self._value(array), dict(zip(axes, nodes, strict=True)))
        else:
            value = self._ring.edge(array if isinstance(array, int) else self._ring.label(array), *nodes)
        return self._linked(value, links)

    def _sum(self, binder: ir.Binder, body: Value) -> Value:
        ring = self._ring
        if isinstance(binder, ir.Noise):
            return self._noise_sum(binder, body)
        if isinstance(binder, ir.Shuffle):
            mean, least = shuffle_mean(ring, body, ring.label(binder), binder.dim)
            self._domain.require(binder.dim, least)
            return ring.multiply(mean, constant(self._domain.factorial(Weight.size(binder.dim))))
        if isinstance(binder, ir.Range):
            index = self._node(binder.index, binder.index.dim)
            links: _Links = []
            inside = self._compare.within(index, self._position(binder.low, links), self._position(binder.high, links))
            return self._summed(ring.multiply(body, self._linked(inside, links)), [index])
        indices = [self._node(index, index.dim) for index in binder.indices]
        places = range(len(indices))
        if binder.increasing or len(indices) < 2:
            return self._summed(body, indices, [(LESS, pair) for pair in pairwise(places)])
        label = ring.label("distinct")
        return distinct(ring, self._summed(body, indices, [(label, (place,)) for place in places]), label)

    def _noise_sum(self, noise: ir.Noise, body: Value) -> Value:
        def moment(order: int) -> Value:
            if noise.chance is not None:
                return self._value(noise.chance)
            if noise.law == "normal":
                return constant(0 if order % 2 else math.prod(range(1, order, 2)))
            return constant(Fraction(sum(value**order for value in noise.values), len(noise.values)))

        if noise.law == "values" and not noise.values:
            return {}
        mean = noise_mean(self._ring, body, self._ring.label(noise), moment)
        if noise.law != "values":
            return mean
        entries = Weight.polynomial({tuple(sorted(noise.shape)): 1})
        return self._ring.multiply(mean, constant(Weight.exponential(len(noise.values), entries)))

    def _summed(self, value: Value, indices: Sequence[Free], edges: Sequence[Edge] = ()) -> Value:
        nodes = {index.node: place for place, index in enumerate(indices)}
        return self._ring.substituted(value, nodes, [index.dim for index in indices], edges)

    def _linked(self, value: Value, links: _Links) -> Value:
        for index, factor in reversed(links):
            value = self._summed(self._ring.multiply(value, factor), [index])
        return value

    def _located(self, node: ir.Node, dim: int, links: _Links) -> int:
        """The free node for a position along an axis of this dimension."""
        position = self._position(node, links)
        match list(position.indices.items()):
            case [(index, 1)] if index.dim == dim and not position.offset:
                return index.node
        index = self._node(object(), dim)
        links.append((index, self._compare.reads(index, position)))
        return index.node

    def _position(self, node: ir.Node, links: _Links) -> Position:
        if isinstance(node, ir.Index):
            return Position({self._node(node, node.dim): 1}, ZERO.offset)
        if isinstance(node, ir.Image):
            start = self._located(node.position, node.shuffle.dim, links)
            end = self._node(object(), node.shuffle.dim)
            links.append((end, self._ring.edge(self._ring.label(node.shuffle), start, end.node)))
            return Position({end: 1}, ZERO.offset)
        if node.free and isinstance(node, ir.Add):
            return reduce(Position.plus, [self._position(term, links) for term in node.terms])
        if node.free and isinstance(node, ir.Mul):
            numbers = [factor.value for factor in node.factors if isinstance(factor, ir.Constant)]
            others = [factor for factor in node.factors if not isinstance(factor, ir.Constant)]
            if len(others) == 1 and math.prod(numbers).denominator == 1:
                return ZERO.plus(self._position(others[0], links), int(math.prod(numbers)))
        return Position({}, self._weight(node))

    def _weight(self, node: ir.Node) -> Weight:
        value = self._value(node)
        if any(value):
            raise NoNormalForm(ARITHMETIC)
        return Weight.of(value.get((), 0))

    def _applied(self, function: Callable[[Weight], Weight], node: ir.Node, skip_zero: bool = False) -> Value:
        """A function of a number that may depend on which indices are equal, as the count of a mean does.

        With `skip_zero`, a case in which the number is zero is left out: a condition has to exclude it.
        """
        ring, value = self._ring, self._order.resolved(self._value(node))
        edges = {edge for diagram in value for piece in diagram for edge in piece.edges}
        if any(label != EQUAL for label, _ in edges):
            raise NoNormalForm("it has a divisor, an exponent or a factorial that changes from one index to the next")
        if not edges:
            return constant(function(Weight.of(value.get((), 0))))
        tied = {end for _, ends in edges for end in ends}
        cases = [constant(1)]
        for one, other in combinations([index for index in self._free.values() if index.node in tied], 2):
            if one.dim == other.dim:
                same = ring.edge(EQUAL, one.node, other.node)
                sides = (same, ring.subtract(constant(1), same))
                cases = [case for side in sides for whole in cases if (case := ring.multiply(whole, side))]
        total: Value = {}
        for case in cases:
            number = Weight.of(ring.multiply(value, case).get(min(case, key=len), 0))
            if number or not skip_zero:
                ring.add_to(total, case, function(number))
        return total
