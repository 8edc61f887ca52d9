"""A library call as it was typed, beside the steps that define it."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from identity_search.ir.definition import Definition, V
from identity_search.ir.graph import postorder, transform
from identity_search.ir.library import TypedCall
from identity_search.ir.operation import Memory, Operation, Requirements, Role
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, Workload
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.notation.code import ATOM, Code
from identity_search.ops.factorisation import factorising_time, has_factors

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter

_SLIDING_PRODUCT = 0.15
"""Nanoseconds for one term of NumPy's convolution, which takes a dot product for each entry."""


@dataclass(frozen=True)
class LibraryCall(Operation):
    """Its first operand is its value, by the definition. The others are those of the call, on letters of their own.

    `resolve_calls` leaves either the definition or the call, before a program is timed or printed.
    """

    call: TypedCall

    stored_as = "library_call"
    operand_entries = "nn+"
    bound_letters = ""

    def requirements(self, step: Tree) -> Requirements:
        yield "have the axes of its definition", self.operands[0] == self.result
        yield "be a known call, with operands and plain options", self.call.is_well_formed
        yield "have one place for each operand", self.call.arguments.count("{}") == len(self.operands) - 1

    def degree(self, degrees: Sequence[int]) -> int:
        return degrees[0]

    def define(self, entry: Definition[V]) -> V:
        return entry.operand(0)

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number"

    @property
    def is_discontinuous(self) -> bool:
        return self.call.jumps

    def loops(self, step: Tree) -> list[Shape]:
        return [step.shape, *_products(self.call.function, step.children[1:], step.shape)]

    def code(self, printer: StepPrinter) -> Code:
        return printer.operands[0]

    def memory(self, step: Tree) -> Memory:
        return "view"


@dataclass(frozen=True)
class _OnlyPrinted(Operation):
    def define(self, entry: Definition[V]) -> V:
        raise NotImplementedError("a call has its meaning only beside its definition")

    def role_of(self, step: Tree, operand: int, own: Role) -> Role:
        return "number"


@dataclass(frozen=True)
class _Invocation(_OnlyPrinted):
    """All that the call returns, so that two parts of it share one call."""

    function: str
    arguments: str
    returned: Shape

    @property
    def is_discontinuous(self) -> bool:
        return TypedCall(self.function, self.arguments).jumps

    def loops(self, step: Tree) -> list[Shape]:
        return _products(self.function, step.children, self.returned)

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        """The least that it can take, so that another form has to be truly quicker to replace it."""
        if self.function.endswith("slogdet"):
            return work.traffic + factorising_time("lu", step.children[0].shape, work)
        rate = _SLIDING_PRODUCT if self.function.endswith(("convolve", "correlate")) else MULTIPLY_ADD
        return work.traffic + rate * work.loops

    def code(self, printer: StepPrinter) -> Code:
        if has_factors(printer.step):
            return printer.spell("lu_slogdet", *printer.operands)
        places = iter(printer.operands)
        receiver, _, name = self.function.rpartition(".")
        is_method = receiver in ("torch.Tensor", "numpy.ndarray")

        def fill(text: str, level: int = 0) -> str:
            return re.sub(r"\{\}(?=([\[.])?)", lambda found: next(places).at(ATOM if found[1] else level), text)

        if not is_method:
            return Code(f"{receiver.replace('numpy', 'np')}.{name}({fill(self.arguments)})")
        first, *others = re.split(r"(?<=[}\])]), ", self.arguments, maxsplit=1)
        return Code(f"{fill(first, ATOM)}.{name}({fill(''.join(others))})")


@dataclass(frozen=True)
class _Returned(_OnlyPrinted):
    part: str
    may_lack_axes: bool
    """The covariance of one variable comes back as a scalar."""

    def code(self, printer: StepPrinter) -> Code:
        value = printer.operands[0].then(self.part)
        return printer.spell("reshaped", value, printer.shape(self.result)) if self.may_lack_axes else value


def resolve_calls(roots: Sequence[Tree], known: Container[str]) -> list[Tree]:
    """Each `LibraryCall` becomes the call alone if its function is `known`, and else its definition."""

    def change(step: Tree, operands: list[Tree]) -> Tree:
        if not isinstance(operation := step.operation, LibraryCall):
            return with_children(step, operands)
        function, arguments, part = operation.call
        if function not in known:
            return operands[0]
        shape = () if part[:3] in ("[0]", "[1]") else step.shape
        invocation = apply(_Invocation(operation.operands[1:], "", function, arguments, shape), *operands[1:])
        returned = _Returned(("",), operation.result, part, function.endswith(("cov", "corrcoef")))
        return apply(returned, invocation, shape=step.shape)

    return transform(roots, change) if library_calls_in(roots) else list(roots)


def invokes_slogdet(step: Tree) -> bool:
    """On its operand as that lies."""
    call = step.operation
    return isinstance(call, _Invocation) and call.function.endswith("slogdet") and call.arguments == "{}"


def library_calls_in(roots: Sequence[Tree]) -> list[TypedCall]:
    return [step.operation.call for step in postorder(roots) if isinstance(step.operation, LibraryCall)]


def _products(function: str, operands: Sequence[Tree], result: Shape) -> list[Shape]:
    """The nest of loops of a call that multiplies each entry with many others."""
    first, last = operands[0].shape, operands[-1].shape
    match function.rpartition(".")[2]:
        case "convolve" | "correlate":
            return [first + last]
        case "conv1d":
            return [result + last[1:]]
        case "cdist" | "linear":
            return [result + first[-1:]]
        case "cov" | "corrcoef":
            return [first + result[:1]]
        case "pinv" | "pinverse" | "lstsq" | "slogdet":
            return [first + first[-1:]]
    return []
