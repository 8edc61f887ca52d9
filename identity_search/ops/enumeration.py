"""Sums over all the states of some noise, and the choice between two programs by the sizes.

The body of such a sum is stored for one state, as ordinary steps above a `State`. `plan.enumeration` makes it a routine
for a tile of states, just before the program is printed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING

from identity_search.errors import BadInput
from identity_search.ir.cost import Order, Scale, step_orders
from identity_search.ir.definition import Definition, V
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS, Length
from identity_search.ir.operation import Memory, Method, Operation, Requirements, Role
from identity_search.ir.timing import WRITE, Workload
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.repair import OnFloats, Routine, Work, work_code

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

LARGEST_VALUE = 2**53
"""Of a numerator. Every language holds these integers exactly."""

_TYPICAL_STATES = 2**12
"""Their true number is the same in all forms of a part, and would drown the differences between those."""


@dataclass(frozen=True)
class State(Operation):
    """The array that an `OverStates` is at. Each entry is one of the numerators, over the denominator."""

    numerators: tuple[int, ...]
    denominator: int
    level: int
    """It tells the states of nested sums apart."""

    stored_as = "state"
    operand_entries = ""

    @property
    def values(self) -> tuple[Fraction, ...]:
        return tuple(Fraction(each, self.denominator) for each in self.numerators)

    def requirements(self, step: Tree) -> Requirements:
        yield "lie along declared dimensions", bool(step.shape) and max(step.shape) < MAX_DIMS
        yield "have two values or more", len(self.numerators) > 1 and self.denominator > 0
        yield "have short values", max(map(abs, self.numerators)) <= LARGEST_VALUE
        yield "have a level from 0 up", 0 <= self.level < MAX_DIMS

    def degree(self, degrees: Sequence[int]) -> int:
        return 1

    def define(self, entry: Definition[V]) -> V:
        return entry.state(self.values, self.level)

    @property
    def keeps_integers(self) -> bool:
        return self.denominator == 1

    def code(self, printer: StepPrinter) -> Code:
        raise BadInput("the program reads a state outside the sum over it")


def state_of(step: Tree) -> State:
    assert isinstance(step.operation, State)
    return step.operation


def free_states(roots: Sequence[Tree]) -> dict[Tree, frozenset[Tree]]:
    """For each step in order, the states that it changes with. A sum over a state does not change with that one."""
    free: dict[Tree, frozenset[Tree]] = {}
    for step in postorder(roots):
        own = [step] if isinstance(step.operation, State) else []
        bound = step.children[:1] if isinstance(step.operation, OverStates) else ()
        free[step] = frozenset(own).union(*map(free.__getitem__, step.children)).difference(bound)
    return free


def moving_steps(state: Tree, body: Tree) -> list[Tree]:
    """The state, and then the steps of the body that change with it."""
    return [step for step, free in free_states([state, body]).items() if state in free]


@dataclass(frozen=True)
class OverStates(Operation):
    """The sum of the second operand over all values of the first, a `State`. With `is_log`, its logsumexp."""

    is_log: bool
    rival: Length | None = None
    """The length of the state that a `Branch` takes instead, if that is shorter. Only the order of cost reads it."""

    stored_as = "over_states"
    operand_entries = "nn"
    bound_letters = ""
    method = Method("the states are visited a tile at a time, and refused where they are too many")

    def requirements(self, step: Tree) -> Requirements:
        state, body = step.children
        yield "run over a state", isinstance(state.operation, State)
        yield "keep just the axes of its body", self.operands[1] == self.result and self.summed == self.operands[0]
        inner = (each for each in postorder([body]) if isinstance(each.operation, OverStates))
        yield "lie inside no sum over the same state", all(each.children[0] is not state for each in inner)
        yield (
            "have a declared dimension as its rival",
            self.rival is None or self.rival in map(Length.of, range(MAX_DIMS)),
        )

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[1]

    def define(self, entry: Definition[V]) -> V:
        state, term = entry.step.children[0], entry.operand(1)
        term = entry.function("exp", [term]) if self.is_log else term
        total = entry.over_states(state, state_of(state).values, state_of(state).level, term)
        return entry.function("log", [total]) if self.is_log else total

    def is_rational(self, step: Tree) -> bool:
        return not self.is_log

    def orders(self, step: Tree) -> list[Order]:
        state, body = step.children
        count = Scale("exponential", state.shape, len(state_of(state).numerators))
        if self.rival:
            count = Scale("least exponential", tuple(sorted((*state.shape, self.rival.dim))), count.base)
        return [(count, *order) for each in moving_steps(state, body) for order in step_orders(each)]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        moving = moving_steps(*step.children)
        return _TYPICAL_STATES * WRITE * sum(work.entries(each.shape) for each in moving)

    def code(self, printer: StepPrinter) -> Code:
        raise TypeError("a sum over states is put into tiles before it is printed")


@dataclass(frozen=True)
class Branch(Operation):
    """The second operand if the first, one condition, holds, and else the third. Only that one is computed."""

    stored_as = "branch"
    operand_entries = "bnn"

    def requirements(self, step: Tree) -> Requirements:
        yield "choose between whole arrays", self.operands == ("", self.result, self.result)

    def degree(self, degrees: Sequence[int]) -> int:
        return max(degrees)

    def define(self, entry: Definition[V]) -> V:
        return entry.choice()

    def code(self, printer: StepPrinter) -> Code:
        raise TypeError("the sides of a branch become routines before it is printed")


@dataclass(frozen=True)
class _OfRoutines(OnFloats):
    def degree(self, degrees: Sequence[int]) -> int:
        return max([1, *degrees])

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number"

    def memory(self, step: Tree) -> Memory:
        return "new"


@dataclass(frozen=True)
class TilesOfStates(_OfRoutines):
    """An `OverStates` whose routine gives the terms for a tile of numerators. The operands are what that captures."""

    routine: Routine = field(repr=False)
    numerators: tuple[int, ...]
    is_log: bool
    width: Work
    """The entries that one state takes."""
    inner_bits: Work
    """The binary logarithm of the number of states that the routine itself visits."""

    def code(self, printer: StepPrinter) -> Code:
        language, [tile] = printer.language, self.routine.places
        return printer.spell(
            "sum_over_states",
            printer.subroutine(self.routine, printer.operands),
            language.shape([Code(str(each)) for each in self.numerators]),
            language.shape([language.extent(dim) for dim in tile.shape[1:]]),
            work_code(printer, self.width),
            work_code(printer, self.inner_bits),
            int(self.is_log),
            "one",
        )


@dataclass(frozen=True)
class BranchOfRoutines(_OfRoutines):
    """A `Branch`. The operands are the condition, and what both routines capture."""

    routines: tuple[Routine, ...] = field(repr=False)

    def code(self, printer: StepPrinter) -> Code:
        test, *captured = printer.operands
        return printer.spell("run_either", test, *(printer.subroutine(each, captured) for each in self.routines))
