"""One number that the errors of all entries of a form with inverses are about a roundoff of.

It takes a pass or two over each array. The errors of different entries count as independent, so that a product with a
matrix multiplies them by the norm of a row. On well-conditioned data it is about ten times the real error.
"""

from collections.abc import Sequence
from functools import reduce

from identity_search.ir.tree import ONE, Tree
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.entrywise import function_of, is_indicator
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.pivots import LargestNorm, Normal, SoftAlgebra
from identity_search.ops.solvers import LargestInverse, Shifted, Solution
from identity_search.plan.factors import Factor, apply_operation, on_axes, operands_of, raise_to, weighted_sum
from identity_search.plan.rounding import gauge, is_sum, product, summed_shape, total

_KEEP_ERRORS = ("real", "imag", "conj", "abs", "where")


class Unbounded(Exception):
    """A step has no rule for its error."""


def forward_error(steps: Sequence[Tree]) -> Tree | None:
    """Of the last of the steps. None if each entry is within a few roundoffs of itself. Raises `Unbounded`."""
    errors = _Errors()
    for step in steps:
        errors.add(step)
    return errors.of(steps[-1])


class _Errors:
    def __init__(self) -> None:
        self._absolute: dict[Tree, Tree] = {}
        self._relative: dict[Tree, Tree] = {}
        """Of determinants, which may be out of range."""

    def of(self, step: Tree) -> Tree | None:
        return product([self._relative[step], _peak(step)]) if step in self._relative else self._absolute.get(step)

    def add(self, step: Tree) -> None:
        operation, first = step.operation, step.children[0] if step.children else ONE
        if isinstance(operation, LinearAlgebra) and operation.function == "det":
            inverse = _inverse(first)
            self._relative[step] = product([self._backward(first), _norm(inverse, -2, -1)])
        elif isinstance(operation, Shifted):
            errors = self._relative if operation.function == "det" else self._absolute
            errors[step] = self._of_shifted(step, operation)
        elif first in self._relative and (isinstance(operation, Normal) or function_of(step) == "abs"):
            self._relative[step] = self._relative[first]
        elif first in self._relative and function_of(step) in ("log", "sign"):
            self._absolute[step] = total([self._relative[first], _peak(step)])
        elif (error := self._error(step)) is not None:
            self._absolute[step] = error

    def _error(self, step: Tree) -> Tree | None:
        operation, function = step.operation, function_of(step)
        assert operation
        numbers = [child for child in step.children if child.entries == "number"]
        known = [error for child in numbers if (error := self.of(child))]
        if isinstance(operation, LinearAlgebra):
            return self._of_pivot(step, operation)
        if isinstance(operation, Solution) and not operation.triangle:
            return self._of_solution(step, operation.pair.replace(operation.summed, ""))
        if isinstance(operation, Combine) and (known or len(numbers) > 1):
            terms = zip(operation.weights, numbers, strict=True)
            return total(_scaled(weight, self._or_rounding(child)) for weight, child in terms)
        if step.rule and step.rule.summed and not step.rule.where:
            return self._of_contraction(step)
        if operation.takes_matrices or (known and not operation.is_polynomial and is_sum(step)):
            raise Unbounded
        if not known:
            return None
        if operation.only_moves or isinstance(operation, Normal) or function in _KEEP_ERRORS:
            return total(known)
        if function in ("log", "sign"):
            return total([product([*known, gauge("largest_reciprocal", numbers[0])]), _peak(step)])
        if function == "divide":
            top, bottom = numbers
            both = total(filter(None, [self.of(top), product([_peak(step), self._or_rounding(bottom)])]))
            return product([both, gauge("largest_reciprocal", bottom)])
        if isinstance(operation, Raised):
            lower = raise_to(Factor(_peak(numbers[0]), ()), operation.exponent - 1).tree
            return _scaled(Weight.of(operation.exponent), product([lower, *known]))
        if operation.is_polynomial and not operation.discards:
            return _scaled(_count(step), self._of_product(numbers, list(map(_peak, numbers))))
        raise Unbounded

    def _of_product(self, factors: Sequence[Tree], sizes: Sequence[Tree]) -> Tree:
        errors = ((at, error) for at, each in enumerate(factors) if (error := self.of(each)))
        return total(product([error, *sizes[:at], *sizes[at + 1 :]]) for at, error in errors)

    def _of_contraction(self, step: Tree) -> Tree | None:
        assert step.rule
        factors, summed = step.children, step.rule.summed
        norms = [
            _norm(child, *(axis for axis, letter in enumerate(letters) if letter in summed))
            for child, letters in zip(factors, step.rule.operands, strict=True)
        ]
        if not any(map(self.of, factors)):
            if len(set(factors)) < len(factors):  # no entry of a Gram matrix has larger terms than its diagonal
                return None
            at = min(range(len(factors)), key=lambda at: len(factors[at].shape))
            return total([product([norms[at], *map(_peak, [*factors[:at], *factors[at + 1 :]])]), _peak(step)])
        if not step.shape or len(factors) == 1:  # the errors of one inverse may have the same sign in every term
            return _scaled(_count(step), self._of_product(factors, list(map(_peak, factors))))
        return self._of_product(factors, norms)

    def _of_pivot(self, step: Tree, operation: LinearAlgebra) -> Tree:
        matrix = step.children[0]
        if operation.function in ("inv", "pinv"):
            return product([self._backward(matrix), _norm(step, -1), _norm(step, -2)])
        if operation.function != "solve":
            raise Unbounded
        return self._of_solution(step, operation.operands[0][-1])

    def _of_solution(self, step: Tree, unknowns: str) -> Tree:
        """Their letter is that of the matrix's columns, or of its rows in a transposed system."""
        assert step.operation
        (matrix, sides), along = step.children, step.operation.result.index(unknowns)
        residual = total([product([self._backward(matrix), _norm(step, along)]), self._or_rounding(sides)])
        return product([_norm(_inverse(matrix), -1 if unknowns == step.operation.operands[0][-1] else -2), residual])

    def _of_shifted(self, step: Tree, operation: Shifted) -> Tree:
        """Relative for a determinant. An eigendecomposition errs as much as a factorisation, but in any entry."""
        matrix, scales, shifts, *sides = step.children
        reach = apply_operation(LargestInverse, operands_of(on_axes(step))[:3], ()).tree
        scaled = (product([error, _norm(matrix, -1)]) for error in filter(None, [self.of(scales)]))
        backward = total(filter(None, [product([self._backward(matrix), _peak(scales)]), *scaled, self.of(shifts)]))
        if not sides:
            return _scaled(Weight.size(matrix.shape[0]), product([backward, reach]))
        if operation.function == "solve":
            along = operation.result.index(operation.pair.replace(operation.summed, ""))
            return product([reach, total([product([backward, _norm(step, along)]), self._or_rounding(sides[0])])])
        ends = zip(sides, operation.operands[3:], operation.pair[::-1], strict=True)
        norms = [_norm(side, letters.index(end)) for side, letters, end in ends]
        own = (product([self._or_rounding(side), norm]) for side, norm in zip(sides, norms[::-1], strict=True))
        return product([reach, total([product([backward, reach, *norms]), *own])])

    def _backward(self, matrix: Tree) -> Tree:
        """The error of each entry once the matrix is factorised, which adds about a roundoff of its row."""
        return total(filter(None, [self.of(matrix), _norm(matrix, -1)]))

    def _or_rounding(self, step: Tree) -> Tree:
        return self.of(step) or _peak(step)


def _peak(step: Tree) -> Tree:
    return ONE if step is ONE or is_indicator(step) else gauge("peak", step)


def _norm(step: Tree, *axes: int) -> Tree:
    along = tuple(axis % len(step.shape) for axis in axes)
    return apply_operation(LargestNorm, [on_axes(step)], (), along=along).tree if along else _peak(step)


def _inverse(matrix: Tree) -> Tree:
    whole = on_axes(matrix)
    *batch, rows, columns = whole.nodes
    return apply_operation(SoftAlgebra, [whole], (*batch, columns, rows), function="inv").tree


def _scaled(weight: Weight, error: Tree) -> Tree:
    if (constant := weight.as_fraction()) is not None:
        return weighted_sum([(abs(constant), Factor(error, ()))], ()).tree
    return gauge("peak", weighted_sum([(weight, Factor(error, ()))], ()).tree)


def _count(step: Tree) -> Weight:
    """Of the terms of each entry."""
    return reduce(Weight.__mul__, map(Weight.size, summed_shape(step)), Weight.of(1))
