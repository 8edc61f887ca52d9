"""Products with the inverse of a matrix that never form it: by LU factors, by substitution, or by eigenvectors.

Each means the plain steps that `written_out` gives, which are rational, and which are what the mathematics shows.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Literal, TypeAlias

from identity_search.ir.definition import Definition, V
from identity_search.ir.operation import Method, Operation, Requirements, Role, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, READ, WRITE, Workload
from identity_search.ir.tree import ONE, Tree, apply
from identity_search.ir.weight import Weight
from identity_search.notation.code import UNIT, Code, product
from identity_search.ops.arithmetic import Combine
from identity_search.ops.contraction import Rule
from identity_search.ops.factorisation import factorise, factorising_time, has_factors, solving_time
from identity_search.ops.linear_algebra import LinearAlgebra

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

Triangle: TypeAlias = Literal["lower", "upper"]
_Array: TypeAlias = tuple[Tree, str]
"""With its letters."""

_IDENTITY = Rule.parse("->ii")
_SUBSTITUTION_CALL = 8000.0
"""Nanoseconds for each triangle of a batch, which NumPy solves one at a time."""


@dataclass(frozen=True)
class Solver(Operation):
    """The first operand ends with the rows and the columns of a matrix. Its inverse has them the other way round."""

    bound_letters = ""
    divides = takes_matrices = True

    @abstractmethod
    def written_out(self, step: Tree) -> Tree:
        """The same value, from `inv` or `det` of the whole matrix."""

    def define(self, entry: Definition[V]) -> V:
        return entry.read(self.written_out(entry.step), entry.place)

    @property
    def pair(self) -> str:
        return self.operands[0][-2:]

    def has_square_matrix(self, step: Tree) -> tuple[str, bool]:
        return "have a square matrix", len(self.pair) == 2 and len(set(step.children[0].shape[-2:])) == 1

    def solves_last_operand(self) -> tuple[str, bool]:
        """The columns are summed where the system is the transposed one."""
        is_one_sum = len(self.summed) == 1 and within(self.operands[-1], self.pair) == self.summed
        return "sum only the rows or the columns, which its last operand has", is_one_sum

    @property
    def is_transposed(self) -> bool:
        return self.summed == self.pair[1]

    def _inverse_times(self, step: Tree, matrix: _Array, *factors: _Array) -> Tree:
        tree, letters = matrix
        own = letters[:-2] + self.pair[::-1]
        inverse, others = apply(LinearAlgebra((letters,), own, "inv"), tree), []
        for factor in factors:
            if factor[0].rule == _IDENTITY and factor[0].children == (ONE,):  # it only renames an axis
                own = own.replace(within(factor[1], self.summed), without(factor[1], self.summed))
            else:
                others.append(factor)
        value = (inverse, own) if others else _rule(step, [(inverse, own)], self.result)
        for place, factor in enumerate(others, 1):
            kept = within(value[1] + factor[1], self.result + "".join(each for _, each in others[place:]))
            value = _rule(step, [value, factor], kept if place < len(others) else self.result)
        return value[0]

    def _factors(self, printer: StepPrinter, routine: str) -> Code:
        return printer.operands[0] if has_factors(printer.step) else printer.spell(routine, printer.operands[0])


@dataclass(frozen=True)
class Solution(Solver):
    """`inv(A) @ B` (ij,ik->jk) or `B @ inv(A)` (ij,kj->ki). Batch letters come first in A. B may have more."""

    triangle: Triangle | None = None
    """The one that is read. The entries beyond it count as 0."""
    is_unit: bool = False
    """Whether those on the diagonal count as 1."""

    stored_as = "solution"
    operand_entries = "nn"

    def requirements(self, step: Tree) -> Requirements:
        yield self.makes_no_axis()
        yield self.has_square_matrix(step)
        yield self.solves_last_operand()
        yield "have a triangle, for a diagonal of ones", bool(self.triangle) or not self.is_unit
        yield (
            "have one matrix or triangles, to be transposed",
            bool(self.triangle or self.uses_lu or not self.is_transposed),
        )

    @property
    def batch(self) -> str:
        return self.operands[0][:-2]

    @property
    def uses_lu(self) -> bool:
        """Whether it has one matrix, whose LU factors other steps can share."""
        return not (self.triangle or self.batch)

    def written_out(self, step: Tree) -> Tree:
        matrix, side = zip(step.children, self.operands, strict=True)
        if self.triangle:
            sign = ("<" if self.triangle == "upper" else ">") + ("" if self.is_unit else "=")
            matrix = _rule(step, [matrix], matrix[1], f" if {sign.join(self.pair)}")
        if self.is_unit:
            matrix = _sum([matrix, _diagonal(step, (ONE, ""), self.pair)], matrix[1])
        return self._inverse_times(step, matrix, side)

    def loops(self, step: Tree) -> list[Shape]:
        matrix = step.children[0].shape
        return [(*step.shape, matrix[-1])] if self.triangle else [(*step.shape, matrix[-1]), (*matrix, matrix[-1])]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        matrix = step.children[0].shape
        time = work.traffic + solving_time(step.shape, matrix[-1:], work)
        if self.triangle:
            return time / 2 + _SUBSTITUTION_CALL * work.entries(matrix[:-2])
        return time if self.uses_lu else time + factorising_time("lu", matrix, work)

    def shared_work(self, step: Tree) -> list[Tree]:
        return [factorise(step.children[0], "lu")] if self.uses_lu else []

    @property
    def method(self) -> Method:
        if self.triangle:
            return Method("a triangular system is solved by substitution")
        return Method("a product with an inverse is solved for, by LU factors")

    def code(self, printer: StepPrinter) -> Code:
        stacked, others = printer.language.stack_subscripts, without(self.operands[1], self.operands[0])
        given, solved = (
            [others if each == "." else each for each in stacked(self.batch, f"{own}.")]
            for own in (self.summed, without(self.pair, self.summed))
        )
        matrix = printer.align_axes(printer.operands[0], self.operands[0], stacked(self.batch, self.pair))
        side = _grouped(printer, 1, given)
        if self.triangle:
            flags = (self.triangle == "lower", self.is_unit, self.is_transposed)
            value = printer.spell("triangular_solve", matrix, side, *map(int, flags))
        elif self.is_transposed or has_factors(printer.step):
            routine = "lu_solve_transposed" if self.is_transposed else "lu_solve"
            value = printer.spell(routine, self._factors(printer, "lu_factors"), side)
        else:
            value = printer.spell("matrix_solve", matrix, side)
        return _ungrouped(printer, value, solved, self.result)


@dataclass(frozen=True)
class Shifted(Solver):
    """For the matrices M = c·A + d·I, where the first three operands are one A and any number of c and of d.

    `det` is their determinants. `solve` is M⁻¹·B or B·M⁻¹, as in `Solution`. `forms` is uᵀ·M⁻¹·v for some pairs of
    vectors, which are the same for every M. It is nan where M is singular.
    """

    function: Literal["det", "solve", "forms"]

    stored_as = "shifted"
    discards = True
    method = Method("matrices that differ by multiples of the identity share one eigendecomposition")

    @property
    def batch(self) -> str:
        return within(self.result + self.letters, "".join(self.operands[1:3]))

    def requirements(self, step: Tree) -> Requirements:
        count = {"det": 3, "solve": 4, "forms": 5}[self.function]
        yield f"have {count} operands", len(self.operands) == count
        yield self.makes_no_axis()
        yield self.has_square_matrix(step)
        is_one = self.operands[0] == self.pair and not within(self.pair, "".join(self.operands[1:3]))
        yield "have one matrix, and a batch of shifts", is_one and bool(self.batch)
        if self.function == "solve":
            yield self.solves_last_operand()
        else:
            yield "sum only the rows and the columns", self.summed == self.pair
        if self.function == "forms":
            ends = [within(each, self.pair + self.batch) for each in self.operands[3:]]
            yield "have one vector on the columns, and one on the rows", ends == [*self.pair[::-1]]

    def written_out(self, step: Tree) -> Tree:
        matrix, scales, shifts, *factors = zip(step.children, self.operands, strict=True)
        if scales[0] is not ONE:
            matrix = _rule(step, [scales, matrix], scales[1] + self.pair)
        matrices = _sum([matrix, _diagonal(step, shifts, self.pair)], self.batch + self.pair)
        if not factors:
            return apply(LinearAlgebra((matrices[1],), self.result, "det"), matrices[0])
        return self._inverse_times(step, matrices, *factors[::-1])

    def loops(self, step: Tree) -> list[Shape]:
        dim = step.children[0].shape[0]
        return [(dim,) * 3, (*step.shape, dim), *((*each.shape, dim) for each in step.children[3:])]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        dim = step.children[0].shape[0]
        gaps = work.entries((dim, *map(step.dims.__getitem__, self.batch)))
        return 2 * work.traffic + 5 * (READ + WRITE) * gaps + MULTIPLY_ADD * work.loops

    def shared_work(self, step: Tree) -> list[Tree]:
        return [factorise(step.children[0], "eigen")]

    def exact_work(self, step: Tree) -> dict[Shape, int]:
        """Each matrix is reduced by itself."""
        dim = step.children[0].shape[0]
        return {(*map(step.dims.__getitem__, self.batch), dim, dim, dim): 2, (*step.shape, dim, dim): 2}

    def code(self, printer: StepPrinter) -> Code:
        others = without("".join(self.operands[3:]), self.pair + self.batch)
        if self.function == "solve":
            own = self.batch if within(self.operands[3], self.batch) else ""
            side = _grouped(printer, 3, [own, others, self.summed])
            value = self.call(printer, "shifted_solve", side, int(self.is_transposed))
            return _ungrouped(printer, value, [self.batch, others, without(self.pair, self.summed)], self.result)
        if self.function == "forms":
            sides = (_grouped(printer, 3 + place, [others, end]) for place, end in enumerate(self.pair[::-1]))
            return _ungrouped(printer, self.call(printer, "shifted_forms", *sides), [self.batch, others], self.result)
        return _ungrouped(printer, self.call(printer, "shifted_det"), [self.batch], self.result)

    def call(self, printer: StepPrinter, routine: str, *operands: Code | int) -> Code:
        numbers = (_grouped(printer, place, [self.batch]) for place in (1, 2))
        return printer.spell(routine, self._factors(printer, "eigen_factors"), *numbers, *operands)


@dataclass(frozen=True)
class ShiftedLogAbsDeterminant(Shifted):
    function: Literal["det"] = "det"

    stored_as = ""
    field = "real"

    def define(self, entry: Definition[V]) -> V:
        return entry.function("log", [entry.function("abs", [super().define(entry)])])

    def is_rational(self, step: Tree) -> bool:
        return False

    def code(self, printer: StepPrinter) -> Code:
        return _ungrouped(printer, self.call(printer, "shifted_log_abs_det"), [self.batch], self.result)


@dataclass(frozen=True)
class LargestInverse(Shifted):
    """For the filter: about the largest norm of the inverses. It is 0 for numbers other than floats."""

    function: Literal["det"] = "det"

    stored_as = ""
    field = "real"

    def define(self, entry: Definition[V]) -> V:
        raise TypeError("a program is defined before it gets its filters")

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "label"

    def code(self, printer: StepPrinter) -> Code:
        return self.call(printer, "largest_inverse", printer.language.one)


def _rule(step: Tree, operands: Sequence[_Array], result: str, where: str = "") -> _Array:
    rule = Rule.parse(f"{','.join(letters for _, letters in operands)}->{result}{where}")
    return apply(rule, *(tree for tree, _ in operands), shape=tuple(map(step.dims.__getitem__, result))), result


def _sum(terms: Sequence[_Array], result: str) -> _Array:
    trees, letters = zip(*terms, strict=True)
    return apply(Combine(letters, result, (Weight.of(1),) * len(terms)), *trees), result


def _diagonal(step: Tree, multiples: _Array, pair: str) -> _Array:
    return _rule(step, [multiples], multiples[1] + pair[0] * 2)[0], multiples[1] + pair


def _grouped(printer: StepPrinter, operand: int, groups: Sequence[str]) -> Code:
    """With one axis for each group of letters. That of an empty group has length 1."""
    assert printer.step.operation
    letters = "".join(groups)
    value = printer.spread(printer.operands[operand], printer.step.operation.operands[operand], letters)
    if all(len(group) < 2 for group in groups):
        return printer.align_axes(value, letters, "".join(group or "." for group in groups), in_full=True)
    extents = [[printer.extent(letter) for letter in group] or [UNIT] for group in groups]
    merged = [reduce(lambda left, right: product(left, "*", right), each) for each in extents]
    return printer.spell("reshaped", value, printer.language.shape(merged))


def _ungrouped(printer: StepPrinter, value: Code, groups: Sequence[str], result: str) -> Code:
    if all(len(group) < 2 for group in groups) and groups.count("") < 2:
        return printer.without_units(value, "".join(group or "." for group in groups), result)
    letters = "".join(groups)
    return printer.align_axes(printer.spell("reshaped", value, printer.shape(letters)), letters, result)
