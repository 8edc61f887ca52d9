"""Expanding the difference of two formulas, with each inverse and determinant written by its simplest associate."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby

from identity_search.algebra.atoms import Atoms, IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.guards import Guarded
from identity_search.algebra.matrices import arrays
from identity_search.algebra.matrices.variants import is_call
from identity_search.algebra.normal_form import formula_as_part
from identity_search.algebra.ring import NoNormalForm, Ring, Value, constant
from identity_search.budget import Budget
from identity_search.ir.diagram import Piece
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Formula, Index, Node
from identity_search.ir.formula.pivots import is_whole_inverse
from identity_search.ir.graph import postorder
from identity_search.ir.monoids import PROD
from identity_search.ir.signature import Sizes
from identity_search.verify.proof.inverses.associates import Associates
from identity_search.verify.proof.inverses.existence import calls_and_reciprocals, inverts
from identity_search.verify.proof.inverses.factors import Logarithms
from identity_search.verify.proof.inverses.kronecker import split_kronecker_calls
from identity_search.verify.proof.inverses.reduction import Reducer
from identity_search.verify.proof.inverses.squares import Square, as_square, by_sides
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
    if any(map(_is_sum_of_factors, nodes)):
        policies.append(policies[0]._replace(keeps=lambda node, _: _is_sum_of_factors(node)))
    for policy in policies:
        for last_update in (None, 0, -1):
            ring = Ring(Atoms(signature), budget, effort, first.conditions + second.conditions)
            associates = Associates(Unknowns(Reducer(ring, policy)), last_update)
            with suppress(NoNormalForm):
                if _InverseExpander(difference, policy, associates).is_zero():
                    yield ring.assumptions.minimum({})
            if not associates.has_choice:
                break


class _InverseExpander(Expander):
    """An inverse that may not exist stays an atom of which nothing is known."""

    def __init__(self, part: Part, policy: Policy, associates: Associates) -> None:
        super().__init__(part, associates.ring, policy)
        self._associates, self._unknowns, self._reducer = associates, associates.unknowns, associates.unknowns.reducer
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
            own = len(calls) if node.label == "pinv" else node in calls  # any other call may show its rank
            depths[node] = own + max((depths[child] for child in node.children), default=0)
        for _, level in groupby(sorted(calls, key=depths.__getitem__), depths.__getitem__):
            squares = []
            for call in (each for each in level if inverts(each) or each.label in ("det", "Inverse")):
                if call.has_input or inverts(call):
                    squares.append(self._square(call.children[0])[0])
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
        value = by_sides(square.value, self._ring) if self._policy.order == "cancelled" else square.value
        return square._replace(value=self._reducer.reduce_on(square, value)), nodes

    def _may_invert(self, node: Node) -> bool:
        return self._associates.may_invert(self._square(node)[0])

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
        square, nodes = self._square(matrix)
        own = dict(zip(square.dims, map(self.scope.node, indices), strict=False))
        return self._ring.substitute(self._associates.invert(square).inverse, nodes | own)

    def _at_full_rank(self, matrix: e.Array) -> e.Array | None:
        """The pseudo-inverse, if the inverses that the sides compute show that a Gram matrix of it is invertible.

        Almost all inputs would not do, since a pseudo-inverse has a value at a lower rank too, and jumps there.
        """
        turned = arrays.transpose(matrix)
        for tall in () if matrix.is_complex else (matrix, turned):
            if self._associates.is_never_zero(self._of_square(gram := self._gram(tall))):
                inverse = arrays.product(arrays.inverse(gram), arrays.transpose(tall))
                return inverse if tall is matrix else arrays.transpose(inverse)
        return None

    def _gram(self, matrix: e.Array) -> e.Array:
        """XᵀX, with a 1 on the diagonal for a column that is left out, and so is 0."""
        rows, columns = matrix.shape
        indices = (each for each in matrix.free if isinstance(each, Index))
        places = (each for each in indices if self.scope[each] == IndexAxis(each, columns))
        gaps = [each for each in places if not self._reduce(self.value(arrays.at(matrix, Index(rows), each)))]
        gram = arrays.product(arrays.transpose(matrix), matrix)

        def entry(row: Node, column: Node) -> Node:
            ones = (e.Mul((e.Equal(row, each), e.Equal(column, each))) for each in gaps)
            return scalars.add([arrays.at(gram, row, column), *ones])

        return arrays.array(gram.shape, entry)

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
                return self._of_square(matrix)
            case e.Call("abs" | "sign" as function, (inner,)):
                return self._logarithms.apply(function, self._logarithm(inner))
            case e.Inverse(value) if self._may_invert(value):
                return ring.subtract({}, self._logarithm(value))
            case e.Exponential(base, exponent) if e.is_position(exponent) and not exponent.free:
                inner = self.scope.inline_entry(base)
                inner = inner.children[0] if inner.label in ("abs", "sign") else inner
                if not any(times := self.value(exponent)) and self._may_invert(inner):
                    return ring.multiply(self._logarithm(base), times)
            case e.Reduction(monoid, e.Tuples((index,)), body, None) if monoid == PROD:
                return self.simplify(self._sum_over(self._logarithm(body), [index]))
        return None

    def _of_square(self, node: Node) -> Value:
        square, nodes = self._square(node)
        return self._ring.substitute(self._associates.invert(square).logarithm, nodes)


def _has_order(node: Node) -> bool:
    """Whether it orders indices in a sum, where that order may cancel; or in a triangle, which has several forms."""
    if isinstance(node, e.Less):
        return not node.has_input
    return e.is_sum(node) and (isinstance(node.binder, e.Range) or len(node.bound) > 1)


def _is_sum_of_factors(node: Node) -> bool:
    """Whether it adds matrices that are not square, as U − mean(U) does. Multiplied out, it hides a low rank."""
    dims = {each.dim for each in node.free if isinstance(each, Index)}
    is_plain = isinstance(node, e.Add) and node.has_input and len(node.free) == len(dims) == 2
    return is_plain and not any(map(is_call, postorder([node])))
