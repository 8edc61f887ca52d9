"""The indices around a point of a formula: the axis along which each runs, its node, and what is known of its range."""

from collections.abc import Container, Iterable, Sequence
from typing import TypeAlias

from identity_search.algebra.atoms import IndexAxis
from identity_search.algebra.ring import NoNormalForm, Ring, constant
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import inequality, linear_form, node_of, within
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine, along, implies
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.monoids import Monoid
from identity_search.ir.rewrite import Rewrite, Trace

FormulaRule: TypeAlias = Rewrite[Node, "IndexScope"]
"""It rewrites a node, and knows where the indices around that node run."""


class IndexScope:
    """A loop with fixed ends gets an axis of its own length, so that what lies outside it is never computed.

    If it `prefers_declared`, it gets its declared dimension wherever it fits in that at all but small sizes. Sums over
    different ranges can then cancel.
    """

    def __init__(self, axes: Sequence[IndexAxis], ring: Ring, prefers_declared: bool = False) -> None:
        self.axes, self.known, self.least = tuple(axes), ring.known, ring.atoms.signature.least
        self.dims: dict[int, int] = {}
        """Of each free node."""
        self.nested: Trace = []
        """The rules that other rules have applied on their way."""
        self._ring, self._prefers_declared = ring, prefers_declared
        self._axis_of = {axis.variable: axis for axis in axes}
        self._ends: dict[Index, list[Affine]] = {}
        self._nodes: dict[Index, int] = {}
        for axis in axes:
            self.node(axis.variable)

    def __getitem__(self, index: Index) -> IndexAxis:
        return self._axis_of.get(index) or IndexAxis(index, index.dim)

    def node(self, index: Index) -> int:
        if index not in self._nodes:
            self._nodes[index] = self.new_node(self[index].dim)
        return self._nodes[index]

    def new_node(self, dim: int) -> int:
        self.dims[node := ~len(self.dims)] = dim
        return node

    def on_nodes(self, form: Affine) -> Affine:
        """The part of a form that is in indices and sizes, as a form in the nodes."""
        indices = [each for each in form.terms if isinstance(each, Index)]
        places = (Affine({self.node(each): 1}, self[each].start) * form.terms[each] for each in indices)
        return sum(places, Affine({}, form.offset))

    def reduce_over(self, node: Node, variables: Container[object], monoid: Monoid) -> Node:
        """The reduction of the node, with each of these indices run over its whole axis."""
        for variable in [each for each in postorder([node]) if isinstance(each, Index) and each in variables]:
            index = Index(self[variable].dim)
            body = substitute(node, {variable: node_of(Affine({index: 1}, self[variable].start))})
            node = e.Reduction(monoid, e.Tuples((index,)), body)
        return node

    def enter(self, binder: e.Binder) -> None:
        """Call before looking at the body of a sum."""
        if not isinstance(binder, e.Range) or binder.index in self._axis_of:
            return
        low, high = linear_form(binder.low), linear_form(binder.high)
        start, stop = self._bound(binder.low, -1), self._bound(binder.high, 1)
        is_fixed = low is not None and high is not None and not low.terms and not high.terms
        axis = IndexAxis(binder.index, (stop - start).dim, start)
        for dim in (
            [binder.index.dim, *range(min(len(stop.slopes), MAX_DIMS))]
            if self._prefers_declared or not is_fixed
            else ()
        ):
            if self._is_not_negative(start) and self._is_not_negative(Length.of(dim) - stop):
                axis = IndexAxis(binder.index, dim)
                break
        self._axis_of[binder.index] = axis
        self._ends[binder.index] = [form for each in within(binder) if (form := inequality(each)) is not None]

    def facts(self, variables: Iterable[object]) -> list[Affine]:
        """Forms that are not negative wherever the formula reads these variables."""
        found, waiting = list(self.known), list(dict.fromkeys(variables))
        for variable in waiting:
            if isinstance(variable, e.Image):
                found += along(variable, variable.shuffle.dim)
            elif isinstance(variable, Index):
                low, high = along(variable, self[variable].dim)
                ends = self._ends.get(variable, [])
                found += [low - self[variable].start, high + self[variable].start, *ends]
                waiting += {other for form in ends for other in form.terms} - set(waiting)
        return found

    def proves(self, claim: Affine) -> bool:
        return implies(self.facts(claim.terms), claim)

    def is_inside(self, position: Node, dim: int) -> bool:
        form = linear_form(position)
        return form is not None and self.proves(form) and self.proves(-form + Length.of(dim) - 1)

    def inline_entry(self, node: Node) -> Node:
        """An entry of a computed array as that array's body. Anything else is returned as it is."""
        while isinstance(node, e.Entry) and isinstance(array := node.array, e.Array):
            if not all(self.is_inside(index, axis.dim) for index, axis in zip(node.indices, array.axes, strict=True)):
                break
            node = substitute(array.body, dict(zip(array.axes, node.indices, strict=True)))
        return node

    def extreme(self, form: Affine, side: int) -> Length:
        """A bound that a form never passes: below it if `side` is -1, and above it if 1."""
        total = form.offset
        for variable, slope in form.terms.items():
            assert isinstance(variable, Index | e.Image)
            _, dim, start = self[variable] if isinstance(variable, Index) else (None, variable.shuffle.dim, Length())
            total += (start + Length.of(dim) - 1 if slope * side > 0 else start) * slope
        return total

    def _bound(self, position: Node, side: int) -> Length:
        if (form := linear_form(position)) is not None:
            return self.extreme(form, side)
        match position:
            case e.Add():
                return sum((self._bound(term, side) for term in position.terms), Length())
            case e.Mul((e.Constant(times), other)):
                return self._bound(other, side if times > 0 else -side) * int(times)
            case e.Call("maximum" | "minimum" as function, arguments):
                bounds = sorted((self._bound(each, side) for each in arguments), key=lambda each: len(each.slopes))
                is_either = (function == "maximum") == (side < 0)
                return bounds[0] if is_either else self._outermost(bounds, side)
            case e.Where():
                return self._outermost([self._bound(position.body, side), Length()], side)
            case e.Call("abs", (inner,)):
                return self._outermost([self._bound(inner, 1), -self._bound(inner, -1)], 1) if side > 0 else Length()
            case e.Quotient(left, e.Constant(divisor)) if divisor > 0:
                return self._outermost([self._bound(left, side), Length()], side)
            case e.Share(_, (count, *_)):
                return self._bound(count, 1) * position.most_times if side > 0 else Length()
            case e.Modulo(_, right) if self._is_not_negative(self._bound(right, -1)):
                return self._bound(right, 1) - 1 if side > 0 else Length()
        raise NoNormalForm("one of its ranges has an end that no linear function of the sizes bounds")

    def _outermost(self, bounds: Sequence[Length], side: int) -> Length:
        """A length that lies at or past all of these, for sizes that are not negative."""
        for bound in bounds:
            if all(implies(self.known, Affine({}, (bound - other) * side)) for other in bounds):
                return bound
        pick = max if side > 0 else min
        slopes = (pick(dict(enumerate(each.slopes)).get(dim, 0) for each in bounds) for dim in range(MAX_DIMS))
        return sum(
            (Length.of(d) * slope for d, slope in enumerate(slopes)), Length(offset=pick(b.offset for b in bounds))
        )

    def _is_not_negative(self, length: Length) -> bool:
        if (
            self._prefers_declared
            and not implies(self.known, Affine({}, -length - 1))
            and min(length.slopes, default=0) >= 0
        ):
            return self._ring.holds(length, is_assumed=True) == constant(1)
        return implies(self.known, Affine({}, length))
