"""The spelling that NumPy and PyTorch share."""

import keyword
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from identity_search.export.code.names import Names
from identity_search.export.code.source import ATOM, MATRIX_PRODUCT, POWER, Code, call, product, signed_sum
from identity_search.export.code.spelling import UNIT, Spelled, Speller
from identity_search.export.code.writer import Writer, roles
from identity_search.model.answer import Answer
from identity_search.plan.steps import Contract, Power, Read, Step

_RESERVED = "np torch math fast Fraction ValueError result whole one _arrays _plain _times __debug__"


@dataclass(frozen=True)
class Library:
    module: str
    axis: str
    """The keyword for an axis."""
    permute: str
    plain_bits: int
    """A Python integer of up to this length can multiply an array of any type."""


class PythonWriter(Writer):
    def __init__(self, answer: Answer, library: Library) -> None:
        names = Names(answer.signature, [*_RESERVED.split(), *keyword.kwlist])
        super().__init__(answer, names, Speller(names.dims, "**", "math.factorial", "{:#x}"))
        self.library = library
        self.like = names.inputs[0]
        self.needs: set[str] = set()
        """What the statements so far rely on: `one`, `_times`, and `@` between matrices."""

    def module(self, numbers: str, imports: str, convert: str, finish: list[str], helpers: list[str]) -> str:
        """`fast` begins with `convert` and the checks, and goes on with `finish`, which holds `body`."""
        text = "\n".join(self.header(numbers)).replace("\\", "\\\\").replace('"', '\\"')
        lines = [convert, *self._checks(), *[f"one = {self.unit()}"] * ("one" in self.needs), "", *finish]
        function = "\n".join(f"    {line}" if line else "" for line in lines)
        standard = ["import math"] * ("math.factorial(" in function)
        standard += ["from fractions import Fraction"] * ("Fraction(" in function or "_times" in self.needs)
        top = "\n\n".join(filter(None, [f'"""{text}\n"""', "\n".join(standard), imports]))
        return "\n\n\n".join([top, f"def fast({', '.join(self.names.inputs)}):\n{function}", *helpers]) + "\n"

    @abstractmethod
    def unit(self) -> str:
        """What `one` is set to."""

    def _checks(self) -> list[str]:
        signature, names = self.answer.signature, self.names
        inputs = list(zip(names.inputs, signature.inputs, strict=True))
        first: dict[int, str] = {}
        faults = [f"{name}.ndim != {len(each.shape)}" for name, each in inputs]
        for name, each in inputs:
            for axis, dim in enumerate(each.shape):
                if first.setdefault(dim, extent := f"{name}.shape[{axis}]") != extent:
                    faults.append(f"{extent} != {first[dim]}")
        wanted = ", ".join(each.name + signature.brackets(each.shape) for each in signature.inputs)
        got = ", ".join(f"{{{name}.shape}}" for name in names.inputs)
        lines = _refusal(faults, f"expected {wanted}, but got the shape{'s' * (len(inputs) > 1)} {got}")
        if first:
            lines.append(f"{', '.join(names.dims)} = {', '.join(first[dim] for dim in sorted(first))}")
        faults = [f"{name} < {low}" for name, low in zip(names.dims, self.domain.minimum, strict=True) if low]
        faults += [f"{self.speller.polynomial(pole).text} == 0" for pole in self.domain.poles]
        sizes = ", ".join(f"{name} = {{{name}}}" for name in names.dims)
        return lines + _refusal(faults, f"this identity holds for {self.domain.describe(self.speller)}, but {sizes}")

    def statement(self, name: str, text: str) -> str:
        return f"{name} = {text}"

    def release(self, names: Sequence[str]) -> str:
        return f"del {', '.join(names)}"

    def one(self) -> Code:
        self.needs.add("one")
        return Code("one")

    def arranged(self, value: Code, word: str, target: str) -> Code:
        order = [word.index(letter) for letter in target if letter in word]
        if order != sorted(order):
            value = value.then(".T" if len(order) == 2 else f".{self.library.permute}{tuple(order)}")
        index = [":" if letter in word else "None" for letter in target]
        index = index[index.index(":") :] if word else []  # broadcasting supplies the leading axes
        return value.then(f"[{', '.join(index)}]") if "None" in index else value

    def number(self, weight: Spelled) -> Code | None:
        (_, top, bottom), *others = weight.ratios
        return top if not others and bottom == UNIT and weight.bits <= self.library.plain_bits else None

    def scaled(self, value: Code, weight: Spelled) -> Code:
        if number := self.number(weight):
            return value if number == UNIT else product(number, "*", value)
        self.needs.add("_times")
        ratios = [
            (sign, top if bottom == UNIT else call("Fraction", top, bottom)) for sign, top, bottom in weight.ratios
        ]
        return call("_times", value, signed_sum(ratios))

    def power(self, value: Code, exponent: int, axes: int) -> Code:
        return Code(f"{value.at(ATOM)}**{exponent}", POWER)

    def times(self, left: Code, right: Code, scalar: bool) -> Code:
        return product(left, "*", right)

    def reduced(self, value: Code, word: str, result: str, size: dict[str, str]) -> Code:
        if word == "ii":
            return value.then(".diagonal()" if result else ".trace()")
        if len(set(word)) < len(word):
            return self._einsum([word], result, [value])
        axes = tuple(axis for axis, letter in enumerate(word) if letter not in result)
        value = value.then(f".sum({self.library.axis}={axes[0] if len(axes) == 1 else axes})" if result else ".sum()")
        return self.arranged(value, "".join(letter for letter in word if letter in result), result)

    def contracted(self, step: Contract, operands: Sequence[Code], size: dict[str, str]) -> Code:
        batch, rows, summed, columns = roles(step)
        (left, right), (first, second), result = operands, step.rule.operands, step.rule.result
        if first == second and not result and len(first) > 1:
            return product(left.then(".ravel()"), "@", right.then(".ravel()"), MATRIX_PRODUCT)
        if not (rows and columns) and (batch or len(summed) > 1):
            return self._einsum(step.rule.operands, result, operands)  # one pass, with nothing for BLAS to reuse
        if rows and columns:
            self.needs.add("@")
        if left == right and rows and columns and self._is_symmetric(step.operands[0]):
            return product(left, "@", right.then(".T"), MATRIX_PRODUCT)  # BLAS then computes only one triangle

        def matrices(value: Code, word: str, *groups: str) -> Code:
            value = self.arranged(value, word, batch + "".join(groups))
            if all(len(group) < 2 for group in groups):
                return value
            merged = [" * ".join(map(size.__getitem__, group)) for group in (*batch, *groups) if group]
            return value.then(f".reshape({', '.join(merged)})")

        value = product(
            matrices(left, first, rows, summed), "@", matrices(right, second, summed, columns), MATRIX_PRODUCT
        )
        word = batch + rows + columns
        if max(len(rows), len(columns)) > 1:
            value = value.then(f".reshape({', '.join(map(size.__getitem__, word))})")
        return self.arranged(value, word, result)

    def _is_symmetric(self, step: Step) -> bool:
        """Whether it is a symmetric input or a Gram matrix, or comes from one by squaring."""
        while isinstance(step, Power | Contract) and len(step.shape) == 2 and len(set(step.operands)) == 1:
            if isinstance(step, Contract):
                if str(step.rule) in ("ij,ik->jk", "ij,kj->ik"):
                    return True
                if str(step.rule) != "ij,jk->ik":
                    return False
            step = step.operands[0]
        return isinstance(step, Read) and self.answer.signature.inputs[step.input].symmetric

    def _einsum(self, words: Sequence[str], result: str, operands: Sequence[Code]) -> Code:
        return call(f"{self.library.module}.einsum", f'"{",".join(words)}->{result}"', *operands)

    def kept(self, value: Code, condition: Code) -> Code:
        return call(f"{self.library.module}.where", condition, value, 0)

    def triangle(self, value: Code, upper: bool, strict: bool) -> Code:
        return call(f"{self.library.module}.tri{'u' if upper else 'l'}", value, *[1 if upper else -1] * strict)

    def diagonal_matrix(self, value: Code) -> Code:
        return call(f"{self.library.module}.diag", value)

    def cumulative(self, value: Code, axis: int) -> Code:
        return value.then(f".cumsum({self.library.axis}={axis})")

    def flipped(self, value: Code, axis: int) -> Code:
        return call(f"{self.library.module}.flip", value, f"[{axis}]")

    def rolled(self, value: Code, shift: int, axis: int) -> Code:
        return call(f"{self.library.module}.roll", value, shift, axis)


def _refusal(faults: list[str], message: str) -> list[str]:
    if not faults:
        return []
    condition = [f"if {' or '.join(faults)}:"]
    if len(condition[0]) > 110:
        condition = ["if (", f"    {faults[0]}", *(f"    or {fault}" for fault in faults[1:]), "):"]
    return [*condition, f'    raise ValueError(f"{message}")']
