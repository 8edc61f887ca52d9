"""The edges for what is not multiplied out: atoms, comparisons of values, decay and waves.

`log(x[i])` becomes an edge on i for a new atom. `x[j] < x[i]` becomes an `Ordering` link on j and i.
"""

from collections.abc import Callable, Hashable, Sequence

from identity_search.algebra.folds import Fold, holds_extreme
from identity_search.algebra.gaps import about_first_key, count_bounds, gap_in
from identity_search.algebra.gates import run_of_gates
from identity_search.algebra.guards import Guarded
from identity_search.algebra.hoisting import ITSELF, axes_of, hoist_as_atom
from identity_search.algebra.orderings import Ordered, ordering_edges, orderings_in
from identity_search.algebra.ring import Ring, Value, constant
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.separation import IMAGINARY_UNIT
from identity_search.algebra.simplification import Simplifier
from identity_search.algebra.summands import split_summands
from identity_search.algebra.tabulation import TABULATIONS
from identity_search.algebra.waves import wave_edge
from identity_search.ir.diagram import EQUAL, LESS, Edge, flatten_pieces
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import gap, inequality, linear_form
from identity_search.ir.formula.pivots import is_whole_inverse
from identity_search.ir.formula.scalars import conjunction, minus, multiply, negation
from identity_search.ir.inequalities import Affine, implies
from identity_search.ir.length import Length
from identity_search.ir.links import Decay, Deviation, Exponents, Fading, Gates, nodes_of
from identity_search.ir.monoids import PROD
from identity_search.ir.rewrite import Trace, apply_first
from identity_search.ir.signature import Atom
from identity_search.ir.weight import Weight


class OpaqueParts:
    def __init__(
        self, ring: Ring, scope: IndexScope, value: Callable[[Node], Value], is_literal: bool, trace: Trace
    ) -> None:
        """`value` expands a node, and `trace` gets the rules that are applied.

        If `is_literal`, arguments are not expanded, so only the same node is the same atom.
        """
        self._ring, self._scope, self._is_literal = ring, scope, is_literal
        self._trace = trace
        self._expand, self._simplifier = value, Simplifier(ring, scope.dims)

    def as_atom(self, node: Node, expand: Callable[[Node], Value]) -> Value:
        """An atom for a node that could be expanded."""
        if (entry := apply_first(TABULATIONS, node, self._scope, self._trace)) is not None:
            return self._value(entry)
        if self._is_literal:
            return self._edge(hoist_as_atom(self._ring, self._scope, node, node))
        value = expand(node)
        return value if _only_edge(value) or not any(value) else self._edge(self._sum_edge(node, value))

    def atom(self, node: Node) -> Value:
        if (entry := apply_first(TABULATIONS, node, self._scope, self._trace)) is not None:
            return self._value(entry)
        if self._is_literal:
            return self._edge(hoist_as_atom(self._ring, self._scope, node, node))
        if wave := wave_edge(node, self._ring.atoms, self._scope):
            return self._edge(wave)
        if isinstance(node, Guarded):
            return self._guarded_atom(node)
        edge = hoist_as_atom(self._ring, self._scope, node, *self._identity(node))
        self._note_reciprocal(node, edge)
        return self._edge(edge)

    def library_call(self, array: e.Array) -> Value:
        """One atom for all that a call returns, on the array's own axes."""
        entry = e.Entry(array, array.axes)
        if self._is_literal:
            return self._edge(hoist_as_atom(self._ring, self._scope, entry, array))
        return self._edge(hoist_as_atom(self._ring, self._scope, entry, array.label, [self._value(array.body)]))

    def ordering(self, node: e.Less | e.Equal, left: Node, right: Node, holds: bool) -> Value:
        """The comparison, or its negation, with its terms moved to these sides."""
        low, high = self._key(left), self._key(right)
        if isinstance(node, e.Less):
            fact = Ordered(low, "<", high) if holds else Ordered(high, "<=", low)
            return self._ring.graph((), ordering_edges(self._ring.atoms, fact))
        equal = self._ring.graph((), ordering_edges(self._ring.atoms, Ordered(low, "==", high)))
        return equal if holds else self._ring.subtract(constant(1), equal)

    def deviation(self, node: Node) -> Value | None:
        """The sum with one edge for the difference of two keys in it. None if it has no such difference."""
        if (gap := gap_in(node, self._scope)) is None:
            return None
        keys, atoms = [self._key(gap.left), self._key(gap.right)], self._ring.atoms
        (left, first), (right, second) = sorted(keys)
        label = atoms.label(Deviation(left, right), Atom("", atoms[left].shape + atoms[right].shape))
        rate = self._expand(gap.rate if keys == sorted(keys) else minus(gap.rate))
        return self._ring.add(self._ring.multiply(rate, self._edge((label, first + second))), self._expand(gap.rest))

    def fading(self, node: Node, conditions: Sequence[Node]) -> Value | None:
        """One edge for `exp(r * (a[i] - b[j]))`, where all orders are bounds on a or on b. Else None."""
        gap = gap_in(node.children[0], self._scope) if node.label == "exp" and not node.is_complex else None
        if gap is None or gap.rest.free >= gap.left.free ^ gap.right.free:
            return None
        across = [each for each in conditions if each.free >= gap.left.free ^ gap.right.free]
        atoms, (left, right) = self._ring.atoms, map(self._key, (gap.left, gap.right))
        held = [orderings_in(atoms, flatten_pieces(each)[1])[0] for each in self._value(multiply(across))]
        if not any(
            count_bounds(facts, left, right, atoms) or count_bounds(facts, right, left, atoms) for facts in held
        ):
            return None
        rate = self._key(gap.rate)
        link = Fading(rate[0], left[0], right[0])
        atom = Atom("", tuple(dim for label in link for dim in atoms[label].shape))
        fading = self._edge((atoms.label(link, atom), rate[1] + left[1] + right[1]))
        is_plain = not gap.rest.has_input and not gap.rest.free and not self._value(gap.rest)
        return fading if is_plain else self._ring.multiply(fading, self._expand(e.Call("exp", (gap.rest,))))

    def decay(self, node: Node, conditions: Sequence[Node]) -> Value | None:
        """One edge for `g**(i - j)` where j ≤ i, or for `exp(a[i] + b[j])` under a comparison. None for anything else.

        Split into a factor for each index, it would overflow.
        """
        if isinstance(node, e.Call) and node.function == "exp" and not node.is_complex:
            powers = (self._power(power, conditions) for power in _as_powers(node.arguments[0], self._scope))
            return next(filter(None, powers), None) or self._exponents(node.arguments[0], conditions)
        return self._power(node, conditions) if isinstance(node, e.Exponential) else None

    def gates(self, node: Node) -> Value | None:
        """One edge for a product over the positions between two indices. None for anything else."""
        if (run := run_of_gates(node, PROD, self._scope)) is None:
            return None
        atoms, scope, (gates, nodes) = self._ring.atoms, self._scope, self._key(run.gate)
        if (own := scope.node(run.along)) not in nodes:
            return None
        ends = [scope.on_nodes(run.low), scope.on_nodes(run.high)]
        edge = (*(each for each in nodes if each != own), *(each for end in ends for each in nodes_of(end)))
        link = Gates(
            gates, nodes.index(own), *(Affine(dict(enumerate(end.terms.values())), end.offset) for end in ends)
        )
        atom = Atom("", tuple(scope.dims[each] for each in edge), complex=node.is_complex)
        return self._edge((atoms.label(link, atom), edge))

    def _exponents(self, exponent: Node, conditions: Sequence[Node]) -> Value | None:
        """Under one order, in a window, in groups, or for all but one, which is those before and those after.

        An exponent that has its maximum taken out stays whole under any orders, such as those of a band.
        """
        parts, atoms = split_summands(exponent, self._scope) or [], self._ring.atoms
        across = [each for each in conditions if not any(each.free <= part.free for part in parts)]
        orders = [each for each in across if isinstance(e.without_not(each), e.Less)]
        unequal = [each.condition for each in across if isinstance(each, e.Not) and isinstance(each.condition, e.Equal)]
        is_grouped = any(isinstance(each, e.Equal) and each.has_input for each in across)
        is_apart = len(unequal) == 1 and not orders
        is_fast = self._is_one_order(orders) or _is_window(orders) or is_apart or (is_grouped and not orders)
        is_shifted = bool(orders) and holds_extreme(exponent)
        if len(parts) != 2 or not (is_fast or is_shifted):
            return None
        (left, first), (right, second) = sorted(map(self._key, about_first_key(exponent, self._scope) or parts))
        atom = Atom("", atoms[left].shape + atoms[right].shape)
        edge = self._edge((atoms.label(Exponents(left, right), atom), first + second))
        if not is_apart:
            return edge
        one, other = unequal[0].children
        sides = self._expand(e.Less(one, other)), self._expand(e.Less(other, one))
        return self._ring.multiply(edge, self._ring.add(*sides))

    def _is_one_order(self, conditions: Sequence[Node]) -> bool:
        """Whether there is one, or one that implies the others, as in `tril(exp(tril(...)))`."""
        if len(conditions) < 2:
            return bool(conditions)
        return _only_edge(self._value(conjunction(conditions))) is not None

    def _power(self, node: e.Exponential, conditions: Sequence[Node]) -> Value | None:
        atoms = self._ring.atoms
        if (form := linear_form(node.exponent)) is None:
            return None
        indices = [each for each in form.terms if isinstance(each, Index) and each not in node.base.free]
        bounds = {each: bound for each in conditions if (bound := inequality(each)) and len(bound.terms) > 1}
        is_distance = len(indices) == 2 and sorted(form.terms.values()) == [-1, 1]
        if not (is_distance and implies([*bounds.values()], form) and self._is_one_order([*bounds])):
            return None
        base, batch = self._key(node.base)
        axes = [self._scope[index] for index in sorted(indices, key=lambda index: form.terms[index])]
        exponent = Affine({0: -1, 1: 1}, form.offset + axes[1].start - axes[0].start)
        atom = Atom("", atoms[base].shape + tuple(each.dim for each in axes), complex=node.is_complex)
        nodes = tuple(self._scope.node(each.variable) for each in axes)
        return self._edge((atoms.label(Decay(base, exponent), atom), batch + nodes))

    def _value(self, node: Node) -> Value:
        return self._simplifier.simplify(self._expand(node))

    def _edge(self, edge: Edge) -> Value:
        return self._ring.graph((), [edge])

    def _key(self, node: Node) -> Edge:
        """The node as one entry of one atom."""
        value = self._value(node)
        edge = _only_edge(value)
        if edge and edge[0] >= 0 and not self._ring.atoms.link(edge[0]):
            return edge
        return self._sum_edge(node, value)

    def _sum_edge(self, node: Node, value: Value) -> Edge:
        return hoist_as_atom(self._ring, self._scope, node, ITSELF, [value])

    def _identity(self, node: Node) -> tuple[Hashable, list[Value], list[Index]]:
        """The function, the expansions of its arguments, and the indices that it binds in them."""
        inner = e.without_not(node)
        match inner:
            case e.Comparison():
                return (inner.label, inner is node, getattr(inner, "holds_on_nan", None)), [self._value(gap(inner))], []
            case e.Entry():
                return inner.label, [*map(self._value, inner.indices)] if isinstance(inner.array, int) else [], []
            case e.Reduction() if e.is_fold(inner):
                fold = Fold.of(inner, self._scope)
                function = fold.monoid, fold.tie, fold.start if fold.monoid.is_positional else None
                return function, [self._value(conjunction(fold.tests)), self._value(fold.body)], [fold.along]
        if is_whole_inverse(node) and all(self._scope[each][1:] == (each.dim, Length()) for each in _axes(node)):
            # By the matrix on the same axes, so that the inverse of Aᵀ is that of A, transposed.
            return (
                node.label,
                [self._value(e.Entry(node.operands[0], node.indices)), self._value(e.Equal(*node.indices))],
                [],
            )
        arrays = [child for child in node.children if isinstance(child, e.Array)]
        arguments = [child.body if isinstance(child, e.Array) else child for child in node.children]
        bound = [index for each in (node, *arrays) for index in each.bound if isinstance(index, Index)]
        return node.label, [*map(self._value, arguments)], bound

    def _guarded_atom(self, node: Guarded) -> Value:
        """A symmetric part has a value above the diagonal if it has one below, so that guard can be symmetric too."""
        ring, guard = self._ring, self._value(node.condition)
        if guard == constant(1) or not guard:
            return self.atom(node.body) if guard else {}
        function, arguments, inner = self._identity(node.body)
        plain = hoist_as_atom(ring, self._scope, node.body, function, arguments, inner)
        if ring.atoms[plain[0]].symmetric and guard in [ring.edge(LESS, *plain[1][::step]) for step in (1, -1)]:
            apart = negation(e.Equal(*(axis.variable for axis in axes_of(node, self._scope))))
            node, guard = Guarded(apart, node.body), ring.subtract(constant(1), ring.edge(EQUAL, *plain[1]))
        return self._edge(hoist_as_atom(ring, self._scope, node, ("guarded", function), [guard, *arguments], inner))

    def _note_reciprocal(self, node: Node, edge: Edge) -> None:
        atoms = self._ring.atoms
        match node:
            case e.Inverse(value) if (other := _only_edge(self._value(value))) and other[0] >= 0:
                if other[1] == edge[1] and not atoms.link(other[0]):
                    atoms.reciprocals[edge[0]] = other[0]
            case e.Call("exp", (e.Mul(factors),)) if [each for each in factors if each.is_complex] == [IMAGINARY_UNIT]:
                atoms.reciprocals[edge[0]] = atoms.conjugate(edge[0])


def _as_powers(exponent: Node, scope: IndexScope) -> list[e.Exponential]:
    """exp(c·(i − j)) as exp(c)^(i − j) and as exp(−c)^(j − i). In floats, c·i and c·j would each be rounded."""
    factors = _factors(exponent, scope)
    moving = [each for each in factors if len(each.free) > 1 and linear_form(each)]
    if len(moving) != 1:
        return []
    rate = multiply(each for each in factors if each is not moving[0])
    signed = ((rate, moving[0]), (minus(rate), minus(moving[0])))
    return [e.Exponential(e.Call("exp", (own,)), distance) for own, distance in signed]


def _factors(node: Node, scope: IndexScope) -> list[Node]:
    node = scope.inline_entry(node) if len(node.free) > 1 else node
    return [each for part in node.factors for each in _factors(part, scope)] if isinstance(node, e.Mul) else [node]


def _is_window(orders: Sequence[Node]) -> bool:
    """Whether they are the two ends of a range of positions that slides."""
    match list(map(inequality, orders)):
        case [Affine() as low, Affine() as high]:
            return not (low + high).terms and sorted(low.terms.values()) == [-1, 1]
    return False


def _only_edge(value: Value) -> Edge | None:
    """The edge, if the value is just that, on different nodes."""
    match list(value.items()):
        case [([(dims, [(label, nodes)])], weight)] if not dims and len(set(nodes)) == len(nodes):
            return (label, nodes) if Weight.of(weight) == Weight.of(1) else None
    return None


def _axes(call: e.MatrixCall) -> list[Index]:
    return [each for each in call.indices if isinstance(each, Index)]
