"""Expanding the difference of two formulas, with each inverse and determinant written by its simplest associate."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import TypeGuard

from identity_search.algebra.atoms import Atoms, IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.guards import Guarded
from identity_search.algebra.matrices import arrays
from identity_search.algebra.matrices.minors import gram, minor_determinant, minor_inverse
from identity_search.algebra.matrices.scope import MatrixScope
from identity_search.algebra.matrices.variants import is_call
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.budget import Budget
from identity_search.ir.diagram import Piece
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.minors import as_minor
from identity_search.ir.formula.pivots import is_whole_inverse
from identity_search.ir.graph import postorder
from identity_search.ir.monoids import PROD
from identity_search.ir.rewrite import apply_first
from identity_search.ir.signature import Sizes
from identity_search.verify.proof.inverses.associates import Associates
from identity_search.verify.proof.inverses.existence import calls_and_reciprocals, inverts
from identity_search.verify.proof.inverses.factors import Logarithms
from identity_search.verify.proof.inverses.kronecker import split_kronecker_calls
from identity_search.verify.proof.inverses.reduction import Reducer
from identity_search.verify.proof.inverses.squares import Square, as_square
from identity_search.verify.proof.inverses.unknowns import Unknowns


def prove_with_inverses(first: Formula, second: Formula, budget: Budget, effort: int) -> Iterator[Sizes]:
    """For each proof that is found, the sizes from which the two are equal wherever both have a value."""
    first, second = (split_kronecker_calls(each, budget, effort) for each in (first, second))
    nodes = postorder([first.body, second.body])
    if not any(map(is_call, nodes)):
        return
    signature = max(first.signature, second.signature, key=lambda each: len(each.inputs))
    other = arrays.at(e.Array(second.axes, second.body), *first.axes)
    difference = formula_as_part(first)._replace(node=e.Add((first.body, e.Mul((scalars.MINUS_ONE, other)))))
    policies = [Policy(order="kept", is_for_proof=True)]
    if any(map(_has_order, nodes)):
        policies.append(Policy(is_for_proof=True))
    for policy in policies:
        ring = Ring(Atoms(signature), budget, effort, first.conditions + second.conditions)
        with suppress(NoNormalForm):
            if _InverseExpander(difference, ring, policy).is_zero():
                yield ring.assumptions.minimum({})


class _InverseExpander(Expander):
    """An inverse that may not exist stays an atom of which nothing is known."""

    def __init__(self, part: Part, ring: Ring, policy: Policy) -> None:
        super().__init__(part, ring, policy)
        self._reducer = Reducer(ring, policy)
        self._unknowns = Unknowns(self._reducer)
        self._associates = Associates(self._unknowns)
        self._logarithms = Logarithms(self._associates, self.scope.dims)
        self._logarithm = cache(self._logarithm_of)

    def is_zero(self) -> bool:
        axes = tuple(axis.variable for axis in self._part.axes)
        self._learn(calls_and_reciprocals(e.Array(axes, self._guards.add_guards(self._part.node)), self._ring))
        value = self._reduce(self.run())
        while divisors := [each for diagram in value for each in diagram if self._is_divisor(each)]:
            value = self._reduce(self._clear(value, max(divisors)))
        return not value

    def _learn(self, calls: Mapping[Node, bool]) -> None:
        """From the inside out, and the simplest first, so that each matrix can serve as a factor of the later ones."""
        depths: dict[Node, int] = {}
        for node in postorder([*calls]):
            own = len(calls) if _depends_on_others(node) else node in calls
            depths[node] = own + max((depths[child] for child in node.children), default=0)
        for _, level in groupby(sorted(calls, key=depths.__getitem__), depths.__getitem__):
            squares = []
            for call in (each for each in level if inverts(each) or each.label in ("det", "Inverse")):
                [operand, *_] = call.children
                if _is_minor(operand):
                    if inverts(call) and calls[call]:
                        self._associates.note_invertible(self._logarithm(arrays.determinant(operand)))
                elif inverts(call) or operand.has_input:
                    squares.append(self._square(operand)[0])
                    if call.label != "det" and calls[call]:
                        self._associates.assume_invertible(squares[-1])
            for square in sorted(squares, key=lambda each: (each.dim is not None, each.size)):
                self._associates.offer(square)

    def _is_divisor(self, piece: Piece) -> bool:
        square = None if piece.dims else self._unknowns.inverses.get(piece.edges[0][0])
        return square is not None and square.dim is None

    def _clear(self, value: Value, reciprocal: Piece) -> Value:
        """Times the highest power of a number that it divides by."""
        ring, [(label, nodes)] = self._ring, reciprocal.edges
        square = self._unknowns.inverses[label]
        divisor = ring.substitute(square.value, dict(zip(square.batch_dims, nodes, strict=True)))
        highest, total = max(diagram.count(reciprocal) for diagram in value), Value()
        for diagram, weight in value.items():
            rest = tuple(each for each in diagram if each != reciprocal)
            ring.add_product(total, {rest: weight}, ring.power(divisor, highest - diagram.count(reciprocal)))
        return total

    def _reduce(self, value: Value) -> Value:
        return self._reducer.reduce(value, self)

    def _square(self, node: Node) -> tuple[Square, dict[int, int]]:
        """Of a matrix or a number, with the node here for each of its own."""
        body, axes = (node.body, node.axes) if isinstance(node, e.Array) else (node, ())
        own = list(map(self.scope.node, axes))
        square, nodes = as_square(self._reduce(self.value(body)), own, self.scope.dims, self._ring)
        return square._replace(value=self._reducer.reduce_on(square, square.value)), nodes

    def _may_invert(self, node: Node) -> bool:
        if _is_minor(node):
            return self._associates.is_almost_never_zero(self._logarithm(arrays.determinant(node)))
        square = self._square(node)[0]
        is_taken = self._associates.offer(square)
        return is_taken or (bool(square.value) and self._associates.is_almost_never_zero(self._of_square(node)))

    def _function(self, node: Node, guarded: Node) -> Value:
        is_known = all(isinstance(each, Index) for each in guarded.free)
        if not is_known or (value := self._own_function(node)) is None:
            return super()._function(node, guarded)
        if isinstance(guarded, Guarded):
            value = self._ring.multiply(self.value(guarded.condition), value)
        return self._reduce(value)

    def _own_function(self, node: Node) -> Value | None:
        match node:
            case e.MatrixCall("solve", (matrix, sides), indices) if self._may_invert(matrix):
                return self.value(arrays.at(arrays.product(arrays.inverse(matrix), sides), *indices))
            case e.MatrixCall("inv", (matrix,)) if self._may_invert(matrix):
                return self._inverse(node, matrix)
            case e.MatrixCall("pinv", (matrix,), indices) if inverse := self._at_full_rank(matrix):
                return self.value(arrays.at(inverse, *indices))
            case e.Call("log" | "log1p" as function, (inner,)) if not inner.is_complex:
                argument = inner if function == "log" else scalars.add((scalars.ONE, inner))
                return self._logarithms.apply("abs", self._logarithm(argument))
        logarithm = self._by_factors(node) if node.has_input or isinstance(node, e.Exponential) else None
        return None if logarithm is None else self._logarithms.product(logarithm)

    def _inverse(self, call: e.MatrixCall, matrix: e.Array) -> Value:
        indices = [each for each in call.indices if isinstance(each, Index)]
        if not is_whole_inverse(call) or any(self.scope[each] != IndexAxis(each, each.dim) for each in indices):
            return self.value(arrays.at(arrays.inverse(matrix), *call.indices))
        if entry := self._by_whole(call):
            return self.value(entry)
        square, nodes = self._square(matrix)
        own = dict(zip(square.dims, map(self.scope.node, indices), strict=False))
        return self._ring.substitute(self._associates.invert(square).inverse, nodes | own)

    def _by_whole(self, call: e.MatrixCall) -> Node | None:
        """The inverse or the determinant of a minor, from the inverse of the whole matrix."""
        if not (minor := as_minor(call.operands[0])) or not self._may_invert(minor.whole):
            return None
        scope = MatrixScope(self.scope, lambda: self._ring, self.scope.least)
        return apply_first([minor_inverse, minor_determinant], call, scope, self.trace)

    def _at_full_rank(self, matrix: e.Array) -> e.Array | None:
        """The pseudo-inverse, if the inverses that the sides compute show that a Gram matrix of it is invertible.

        Almost all inputs would not do, since a pseudo-inverse has a value at a lower rank too, and jumps there.
        """
        for axis in () if matrix.is_complex else (1, 0):
            if self._associates.is_never_zero(self._logarithm(arrays.determinant(square := gram(matrix, axis)))):
                factors = [arrays.inverse(square), arrays.transpose(matrix)]
                return arrays.product(*factors if axis else factors[::-1])
        return None

    def _logarithm_of(self, node: Node) -> Value:
        ring = self._ring
        match node := self.scope.inline_entry(node):
            case e.Mul(factors):
                return ring.add(*map(self._logarithm, factors))
            case e.Power(base, exponent):
                return ring.multiply(self._logarithm(base), constant(exponent))
        return self._of_square(node) if (logarithm := self._by_factors(node)) is None else logarithm

    def _by_factors(self, node: Node) -> Value | None:
        """The logarithm of a function that is no polynomial, where it follows from that of its operand."""
        ring = self._ring
        match node:
            case e.MatrixCall("det", (matrix,)):
                return self._logarithm(cofactor) if (cofactor := self._by_whole(node)) else self._of_square(matrix)
            case e.Call("abs" | "sign" as function, (inner,)):
                return self._logarithms.apply(function, self._logarithm(inner))
            case e.Inverse(value) if self._may_invert(value):
                return ring.subtract({}, self._logarithm(value))
            case e.Exponential(base, exponent) if e.is_position(exponent) and not exponent.free:
                if not any(times := self.value(exponent)) and self._may_invert(base):
                    return ring.multiply(self._logarithm(base), times)
            case e.Reduction(monoid, e.Tuples((index,)), body, None) if monoid == PROD:
                return self.simplify(self._sum_over(self._logarithm(body), [index]))
        return None

    def _of_square(self, node: Node) -> Value:
        square, nodes = self._square(node)
        return self._ring.substitute(self._associates.invert(square).logarithm, nodes)


def _is_minor(node: Node) -> TypeGuard[e.Array]:
    return isinstance(node, e.Array) and as_minor(node) is not None


def _depends_on_others(node: Node) -> bool:
    """Whether any other call may be what shows that it has full rank."""
    return node.label == "pinv" or _is_minor(node)


def _has_order(node: Node) -> bool:
    """Whether it orders indices in a sum, where that order may cancel."""
    return e.is_sum(node) and (isinstance(node.binder, e.Range) or len(node.bound) > 1)
