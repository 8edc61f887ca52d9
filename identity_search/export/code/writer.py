"""A program as statements. A subclass supplies the spelling of one language."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from identity_search.export.code.header import Domain, header
from identity_search.export.code.names import Names
from identity_search.export.code.source import COMPARISON, PRODUCT, Code, signed_sum
from identity_search.export.code.spelling import Spelled, Speller
from identity_search.model.answer import Answer
from identity_search.model.rule import LETTERS
from identity_search.model.signature import Shape
from identity_search.plan.steps import Combine, Contract, Power, Read, Step, build_program

LONGEST_INLINE = 48
LONGEST_SUM = 90
MANY_ARRAYS = 6
"""With more named matrices than this, each is released after its last use."""


class Writer(ABC):
    """A *word* has one letter for each axis of an array, as in `einsum`."""

    def __init__(self, answer: Answer, names: Names, speller: Speller) -> None:
        self.answer, self.names, self.speller = answer, names, speller
        self.program = build_program(answer)
        self.domain = Domain.of(answer)
        self._statements: list[tuple[str, str]] = []
        self._large: set[str] = set()

    def header(self, numbers: str) -> list[str]:
        return header(self.answer, self.domain, self.speller, self.names.renamed, numbers)

    def body(self) -> list[str]:
        """Statements that leave the value in `result`."""
        codes: dict[Step, Code] = {}
        for step in self.program.steps:
            self.names.note(step)
            name = "result" if step is self.program.result else None
            if isinstance(step, Combine):
                code, name = self._combine(step, codes, name)
            else:
                code = self._simple(step, [codes[operand] for operand in step.operands])
            if name == "result":
                code = self.copy(code) if _is_view(step) else code
            elif not isinstance(step, Read) and (step in self.program.shared or len(code.text) > LONGEST_INLINE):
                name = name or self.names.of(step)
            codes[step] = self._assign(name, code, step.shape) if name else code
        return self._released()

    def extents(self, shape: Shape) -> list[str]:
        return [self.names.dims[dim] for dim in shape]

    def _assign(self, name: str, code: Code, shape: Shape) -> Code:
        self._statements.append((name, code.text))
        if len(shape) > 1 and name != "result":
            self._large.add(name)
        return Code(name)

    def _released(self) -> list[str]:
        live: set[str] = set()
        lines = []
        for name, text in reversed(self._statements):
            if len(self._large) > MANY_ARRAYS:
                last = self._large.intersection(re.findall(r"(?<![\w.\"])\w+", text)) - live
                live |= last
                if last and name != "result":
                    lines.append(self.release(sorted(last)))
            lines.append(self.statement(name, text))
        return lines[::-1]

    def _combine(self, step: Combine, codes: dict[Step, Code], name: str | None) -> tuple[Code, str | None]:
        """A long sum is built up in one variable, over several lines."""
        word = LETTERS[: len(step.shape)]
        line: list[tuple[int, Code]] = []
        for weight, operand, axes in step.parts:
            spelled = self.speller.weight(weight)
            value = operand and self.arranged(codes[operand], "".join(word[axis] for axis in axes), word)
            number = None if value or not step.operands else self.number(spelled)
            summand = self.scaled(value, spelled) if value else number or self.scaled(self.one(), spelled)
            if len(line) > 1 and sum(len(code.text) + 3 for _, code in line) + len(summand.text) > LONGEST_SUM:
                name = name or self.names.of(step)
                line = [(1, self._assign(name, signed_sum(line), step.shape))]
            line.append((spelled.sign, summand))
        total = signed_sum(line or [(1, Code(f"0 * {self.one().text}", PRODUCT))])
        covered = {axis for part in step.parts for axis in part.axes}
        return total if len(covered) == len(word) else self.repeated(total, step.shape), name

    def _simple(self, step: Read | Power | Contract, operands: list[Code]) -> Code:
        if isinstance(step, Read):
            return Code(self.names.inputs[step.input])
        if isinstance(step, Power):
            return self.power(operands[0], step.exponent, len(step.shape))
        rule = step.rule
        dims = rule.bind([operand.shape for operand in step.operands], step.shape) or {}
        size = {letter: self.names.dims[dim] for letter, dim in dims.items()}
        if len(operands) == 2 and rule.summed:
            return self.contracted(step, operands, size)
        if len(operands) == 2:
            left, right = (self.arranged(*each, rule.result) for each in zip(operands, rule.operands, strict=True))
            return self.times(left, right, not all(rule.operands))
        [value], [word] = operands, rule.operands
        if rule.is_running_sum:
            return self._running(value, word, step, size)
        if rule.where:
            low, relation, high = rule.where
            if len(word) == 2:
                return self.triangle(value, low == word[0], relation == "<")
            return self.kept(value, self.compared(size[low], low, relation, high, word))
        if len(set(rule.result)) < len(rule.result):
            return self._on_diagonal(value, word, rule.result, size)
        return self.reduced(value, word, rule.result, size)

    def _running(self, value: Code, word: str, step: Contract, size: dict[str, str]) -> Code:
        assert step.rule.where
        low, relation, _ = step.rule.where
        summed = step.rule.summed
        axis, forward = word.index(summed), low == summed
        value = (
            self.cumulative(value, axis)
            if forward
            else self.flipped(self.cumulative(self.flipped(value, axis), axis), axis)
        )
        if relation == "<":  # moving by one place is exact, where subtracting each entry would cancel
            position = self.arranged(self.positions(size[summed]), summed, word)
            edge = "0" if forward else f"{size[summed]} - 1"
            condition = Code(f"{position.text} {'>' if forward else '<'} {edge}", COMPARISON)
            value = self.kept(self.rolled(value, 1 if forward else -1, axis), condition)
        return self.arranged(value, word.replace(summed, step.rule.new), step.rule.result)

    def _on_diagonal(self, value: Code, word: str, result: str, size: dict[str, str]) -> Code:
        if len(result) == 2:
            return self.diagonal_matrix(value)
        axes = "".join(x if result.index(x) == axis else LETTERS[-1 - axis] for axis, x in enumerate(result))
        value = self.arranged(value, word, axes)
        for letter, own in zip(result, axes, strict=True):
            if own != letter:
                value = self.kept(value, self.compared(size[letter], letter, "==", own, axes))
        return value

    def compared(self, size: str, first: str, relation: str, second: str, word: str) -> Code:
        left, right = (self.arranged(self.positions(size), letter, word) for letter in (first, second))
        return Code(f"{left.text} {relation} {right.text}", COMPARISON)

    @abstractmethod
    def statement(self, name: str, text: str) -> str: ...

    @abstractmethod
    def release(self, names: Sequence[str]) -> str: ...

    @abstractmethod
    def one(self) -> Code:
        """The number 1, of the inputs' type."""

    @abstractmethod
    def copy(self, value: Code) -> Code: ...

    @abstractmethod
    def arranged(self, value: Code, word: str, target: str) -> Code:
        """A view that broadcasts against an array whose word is `target`."""

    @abstractmethod
    def repeated(self, value: Code, shape: Shape) -> Code:
        """A real array of this shape."""

    @abstractmethod
    def number(self, weight: Spelled) -> Code | None:
        """The weight but for its sign, if it can be added to an array as it stands."""

    @abstractmethod
    def scaled(self, value: Code, weight: Spelled) -> Code:
        """Times the weight, but for its sign."""

    @abstractmethod
    def power(self, value: Code, exponent: int, axes: int) -> Code: ...

    @abstractmethod
    def times(self, left: Code, right: Code, scalar: bool) -> Code: ...

    @abstractmethod
    def reduced(self, value: Code, word: str, result: str, size: dict[str, str]) -> Code:
        """Diagonals where the word has a letter twice, and sums over the letters that the result lacks."""

    @abstractmethod
    def contracted(self, step: Contract, operands: Sequence[Code], size: dict[str, str]) -> Code: ...

    @abstractmethod
    def positions(self, size: str) -> Code:
        """The vector 0, 1, 2, ..."""

    @abstractmethod
    def kept(self, value: Code, condition: Code) -> Code:
        """Zero wherever the condition fails."""

    @abstractmethod
    def triangle(self, value: Code, upper: bool, strict: bool) -> Code: ...

    @abstractmethod
    def diagonal_matrix(self, value: Code) -> Code: ...

    @abstractmethod
    def cumulative(self, value: Code, axis: int) -> Code: ...

    @abstractmethod
    def flipped(self, value: Code, axis: int) -> Code: ...

    @abstractmethod
    def rolled(self, value: Code, shift: int, axis: int) -> Code: ...


def roles(step: Contract) -> tuple[str, str, str, str]:
    """The letters of a product by role: in both operands and kept, left only, summed, right only."""
    left, right = step.rule.operands
    kept = step.rule.result
    batch = "".join(letter for letter in kept if letter in left and letter in right)
    rows, columns = ("".join(x for x in word if x in kept and x not in batch) for word in (left, right))
    return batch, rows, step.rule.summed, columns


def _is_view(step: Step) -> bool:
    """Whether the step's value may share its memory with an input."""
    if isinstance(step, Combine) and len(step.parts) == 1 and step.operands:
        return (
            step.parts[0].weight.as_fraction() == 1
            and len(step.parts[0].axes) == len(step.shape)
            and _is_view(step.operands[0])
        )
    if isinstance(step, Contract):
        return len(step.operands) == 1 and len(step.rule.result) < len(step.rule.operands[0]) and not step.rule.summed
    return isinstance(step, Read)
