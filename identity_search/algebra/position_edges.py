"""Positions, as forms in the nodes of a diagram: comparing them, reading arrays at them, and using them as numbers.

`x[i + 1]` becomes Σ_j [j = i + 1]·x[j], with a new node j, so that x is only ever read at a plain index.
"""

from identity_search.algebra.chains import Chains
from identity_search.algebra.constraints import Constraints
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.algebra.scope import IndexScope
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.links import Test, nodes_of

MAX_PLACE = 100
"""A condition such as i < 100 becomes one term for each place that it singles out."""


class Placing:
    """Places the nodes for one entry or condition. `sum_positions` then sums over those that had to be added.

    With `chains`, a condition becomes edges LESS and pins wherever it can, which is the form in which order cancels.
    """

    def __init__(self, ring: Ring, scope: IndexScope, chains: Chains | None) -> None:
        self._ring, self._scope, self._chains = ring, scope, chains
        self._constraints = Constraints(ring)
        self._added: list[tuple[int, Value]] = []
        """Nodes for positions such as `p[i]` or `i + 1`, each with the factor that puts it there; innermost first."""

    def sum_positions(self, value: Value) -> Value:
        for node, factor in reversed(self._added):
            value = self._ring.substitute(self._ring.multiply(value, factor), {node: 0}, [self._scope.dims[node]])
        return value

    def form(self, position: Node) -> Affine | None:
        """None if the position is not linear."""
        if (linear := linear_form(position)) is None:
            return None
        total = self._scope.on_nodes(linear)
        for variable in (each for each in linear.terms if isinstance(each, e.Image)):
            dim = variable.shuffle.dim
            if (start := self.node_at(variable.position, dim)) is None:
                raise NoNormalForm("it reads a permutation at a position that is not linear")
            end = self._scope.new_node(dim)
            self._added.append((end, self._ring.edge(self._ring.atoms.marker(variable.shuffle), start, end)))
            total += Affine({end: linear.terms[variable]})
        return total

    def node_at(self, position: Node, dim: int) -> int | None:
        """The node for a position along an axis of this dimension. As in Python, a negative one counts from the end."""
        length = Length.of(dim)
        is_cyclic = isinstance(position, e.Modulo) and linear_form(position.right) == Affine({}, length)
        if (form := self.form(position.children[0] if is_cyclic else position)) is None:
            return None
        match nodes_of(form):
            case [node] if form == Affine({node: 1}) and self._scope.dims[node] == dim:
                return node
        node = self._scope.new_node(dim)
        gap = form - Affine({node: 1})
        if self._chains and not form.terms and (place := _place(form.offset, dim)) is not None and not is_cyclic:
            if form.offset.slopes and place >= 0:
                raise NoNormalForm("it reads past the end of an array")
            self._ring.assumptions.require(dim, max(place, ~place) + 1)
            factor = self._chains.pin(node, dim, place)
        elif is_cyclic:
            factor = self._edge(gap, "mod", node)
        else:
            linear = linear_form(position) or Affine()
            wraps = [] if self._scope.proves(linear) else [self._edge(gap + length, "==")]
            factor = self._ring.add(self._edge(gap, "=="), *wraps)
        self._added.append((node, factor))
        return node

    def is_zero(self, form: Affine) -> Value:
        if self._chains and len(form.terms) < 2:
            return self._ring.subtract(self.is_not_negative(form), self.is_not_negative(form - 1))
        return self._edge(form, "==") if form.terms else self._ring.multiply(*map(self.is_not_negative, (form, -form)))

    def is_not_negative(self, form: Affine) -> Value:
        ring, chains = self._ring, self._chains
        if not form.terms:
            return ring.holds(form.offset, is_assumed=chains is not None)
        [node, *others] = nodes_of(form)
        dim, slope = self._scope.dims[node], form.terms[node]
        if chains and not others and slope == -1:
            return ring.subtract(constant(1), self.is_not_negative(-form - 1))
        if chains and not others and slope == 1 and (place := _place(-form.offset, dim)) is not None:
            if form.offset.slopes:
                return ring.add(*(chains.pin(node, dim, step) for step in range(place, 0)))
            return ring.subtract(constant(1), ring.add(*(chains.pin(node, dim, step) for step in range(place))))
        return self._edge(form, ">=")

    def number(self, form: Affine) -> Value:
        """With chains, an index counts the indices below it."""
        ring, dims = self._ring, self._scope.dims
        total: Value = {}
        if self._chains:
            for node in nodes_of(form):
                ring.add_to(total, ring.graph([dims[node]], [(LESS, (0, node))]), form.terms[node])
            form = Affine({}, form.offset)
        for weight, edges in self._constraints.ramp(form, dims):
            ring.add_to(total, ring.graph((), edges), weight)
        return total

    def _edge(self, form: Affine, test: Test, first: int | None = None) -> Value:
        label, nodes = self._constraints.edge(form, test, self._scope.dims, first)
        if label == AT_MOST and self._chains:
            return self._ring.add(self._ring.edge(LESS, *nodes), self._ring.edge(EQUAL, *nodes))
        return self._ring.edge(label, *nodes)


def _place(position: Length, dim: int) -> int | None:
    """The position c as c, and n + c as c too, if c is small. A negative place counts from the end."""
    is_from_an_end = dim < MAX_DIMS and position.slopes in ((), Length.of(dim).slopes)
    return position.offset if is_from_an_end and abs(position.offset) <= MAX_PLACE else None
