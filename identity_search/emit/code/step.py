"""What an operation writes its code with: the code of its operands, the layout of arrays, and statements of its own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from identity_search.emit.code.language import Language
from identity_search.ir.length import Length
from identity_search.ir.operation import within
from identity_search.ir.tree import Tree
from identity_search.notation.code import Code
from identity_search.ops.repair import Routine

if TYPE_CHECKING:
    from identity_search.emit.code.writer import Writer


class StepPrinter:
    """For one step. A piece of code comes with *letters*, one for each axis of the array that it computes."""

    def __init__(self, writer: "Writer", language: Language, step: Tree, operands: Sequence[Code]) -> None:
        assert step.operation
        self.language, self.step, self.operands = language, step, operands
        self.spell, self.align_axes = language.spell, language.align_axes
        self.variable: str | None = None
        """The one in which statements have begun the step's value."""
        self._writer, self._subscripts, self._result = writer, step.operation.operands, step.operation.result

    def knows(self, function: str) -> bool:
        """Whether the language has one of the spellings that only save time."""
        return function in self.language.table

    def extent(self, letter: str) -> Code:
        if (dim := self.step.dims[letter]) >= 0:
            return self.language.extent(dim)
        code, letters = next(pair for pair in zip(self.operands, self._subscripts, strict=True) if letter in pair[1])
        return self.spell("length_along", code, letters.index(letter))  # only the data tell how many entries are stored

    def shape(self, letters: str) -> str:
        return self.language.shape([self.extent(letter) for letter in letters])

    def repeat_along(self, value: Code, present: str, letters: str) -> Code:
        """A value that broadcasts against the letters, repeated along those that are not present."""
        return value if set(letters) <= set(present) else self.spell("repeated", value, self.shape(letters))

    def spread(self, value: Code, letters: str, target: str) -> Code:
        return self.repeat_along(self.align_axes(value, letters, target), letters, target)

    def broadcast(self, operands: Sequence[Code], subscripts: Sequence[str], result: str) -> list[Code]:
        """The operands of a step that works entry by entry."""
        codes = [self.align_axes(code, letters, result) for code, letters in zip(operands, subscripts, strict=True)]
        arrays = [letters for letters in subscripts if letters]
        is_outer = len(arrays) > 1 and all(result[-1] in each and 1 < len(each) < len(result) for each in arrays)
        if not (is_outer and self.knows("short_axis_first")):
            return codes
        return [
            self.spell("short_axis_first", code) if own else code for code, own in zip(codes, subscripts, strict=True)
        ]

    def broadcast_operands(self) -> list[Code]:
        return self.broadcast(self.operands, self._subscripts, self._result)

    def leading(self, operand: int, first: str, rest: str) -> Code:
        """An operand with the `first` axes at their full length, and then every axis of `rest`, if only of length 1."""
        value, letters = self.operands[operand], self._subscripts[operand]
        if not set(first) <= set(letters):
            longer = first + within(rest, letters)
            value, letters = self.spread(value, letters, longer), longer
        return self.align_axes(value, letters, first + rest, in_full=True)

    def sum_to(self, operand: int, kept: str) -> Code:
        """An operand, summed over all its other letters."""
        value, letters = self.operands[operand], self._subscripts[operand]
        if sorted(letters) == sorted(kept):
            return self.align_axes(value, letters, kept)
        return self.language.reduce_axes(value, letters, kept, self.extent)

    def without_units(self, value: Code, letters: str, target: str) -> Code:
        """Arranged, where a dot among the letters is an axis of length 1."""
        while "." in letters:
            value = self.language.pick_entry(value, letters.index("."), Length(), letters)
            letters = letters.replace(".", "", 1)
        return self.align_axes(value, letters, target)

    def is_spare(self, operand: int) -> bool:
        """Whether the operand is a new array that only this step reads, or that it takes its own mean from."""
        array, last = self.step.children[operand], self.step.children[-1]
        total = last.children[0] if len(last.children) == 1 and last.children[0] is not array else last
        is_summed = total.rule is not None and total.children == (array,) and bool(total.rule.summed)
        return self._writer.is_spare(array, 1 + is_summed)

    @property
    def may_update(self) -> bool:
        """Whether the step's value may be built up in place."""
        return self._writer.may_update(self.step)

    def has_type_of(self, operands: Sequence[Tree]) -> bool:
        """Whether the step is complex only where one of these is."""
        sources = self._writer.complex_sources
        return sources[self.step] == frozenset().union(*(sources[each] for each in operands))

    def assign(self, value: Code) -> Code:
        """Begin the step's value in a variable."""
        self.variable = self.variable or self._writer.names.of(self.step)
        return self._writer.assign(self.variable, value, self.step)

    def name_value(self, kind: str, value: Code) -> Code:
        """A variable for something that is no array."""
        name = self._writer.names.claim_function(kind)
        self._writer.add_line(self.spell("assign", name, value).text, allocates=False)
        return Code(name)

    def subroutine(self, routine: Routine, captured: Sequence[Code]) -> Code:
        """Something to call with the routine's places."""
        return self._writer.subroutine(routine, captured)

    def update(self, operator: str, value: Code, allocates: bool = True) -> None:
        """As in `variable += value`."""
        assert self.variable
        self._writer.add_line(self.spell("update", self.variable, operator, value).text, allocates)
