"""The stored program in the types that the printers still read."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from identity_search.model import operations
from identity_search.model.answer import Answer
from identity_search.model.rule import Rule
from identity_search.model.signature import Shape, Signature
from identity_search.model.tree import ONE, Tree, count_uses, postorder
from identity_search.model.weight import Weight


@dataclass(frozen=True, eq=False)
class Read:
    """The input at this position."""

    shape: Shape
    input: int

    @property
    def operands(self) -> tuple["Step", ...]:
        return ()


@dataclass(frozen=True, eq=False)
class Contract:
    """A rule applied to one or two operands.

    One operand: sums and diagonals (`ij->i`, `ii->`), filling a diagonal (`i->ii`), a mask or a running sum.
    Two operands: any product, summed or not (`,->`, `,ij->ij`, `ij,j->ij`, `ij,ji->`, `ij,kj->ik`). Neither of the
    two then has a letter twice, and every summed letter is in both. No rule repeats along a new axis.
    """

    shape: Shape
    rule: Rule
    operands: tuple["Step", ...] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Power:
    """Each entry to a whole power of 2 or more."""

    shape: Shape
    base: "Step" = field(repr=False)
    exponent: int

    @property
    def operands(self) -> tuple["Step", ...]:
        return (self.base,)


class Part(NamedTuple):
    weight: Weight
    operand: "Step | None"
    """None stands for the number 1."""
    axes: tuple[int, ...]
    """For each axis of the operand, the axis of the sum that it lies along. It is repeated along the others."""


@dataclass(frozen=True, eq=False)
class Combine:
    """A weighted sum. With one part it only scales, transposes or repeats; with none it is zero.

    Parts come in the order in which to add them. Together they may leave an axis out, along which the sum repeats.
    """

    shape: Shape
    parts: tuple[Part, ...] = field(repr=False)

    @property
    def operands(self) -> tuple["Step", ...]:
        return tuple(part.operand for part in self.parts if part.operand is not None)


Step: TypeAlias = Read | Contract | Power | Combine


@dataclass(frozen=True)
class Program:
    signature: Signature
    steps: tuple[Step, ...]
    """Operands come before their uses, and the last step is the result. A common weight, such as 2^(n+m-4), is
    the one part of a last `Combine`."""
    shared: frozenset[Step]
    """The steps, other than inputs, that are used more than once: the ones that need a name."""

    @property
    def result(self) -> Step:
        return self.steps[-1]


def build_program(answer: Answer) -> Program:
    done: dict[Tree, Step] = {}
    trees = postorder([answer.program])
    for tree in trees:
        operation, operands = tree.operation, tuple(done[child] for child in tree.children)
        if tree.rule:
            done[tree] = Contract(tree.shape, tree.rule, operands)
        elif isinstance(operation, operations.Raised):
            done[tree] = Power(tree.shape, operands[0], operation.exponent)
        elif isinstance(operation, operations.Combine):
            rows = zip(operation.weights, tree.children, operation.operands, strict=True)
            parts = [Part(w, None if c is ONE else done[c], tuple(map(operation.result.index, x))) for w, c, x in rows]
            done[tree] = Combine(tree.shape, tuple(parts))
        else:
            done[tree] = (
                Combine((), (Part(Weight.of(1), None, ()),)) if tree.input is None else Read(tree.shape, tree.input)
            )
    needed = {step for each in done.values() for step in each.operands} | {done[answer.program]}
    shared = frozenset(done[tree] for tree, uses in count_uses(trees).items() if uses > 1 and tree.operation)
    return Program(answer.signature, tuple(step for step in done.values() if step in needed), shared)
