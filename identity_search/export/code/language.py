"""What differs between the languages of exported code: a table of spellings, and the layout of arrays.

A *word* has one letter for each axis of an array, as in `einsum`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from identity_search.export.code.arithmetic_kinds import Role, input_roles
from identity_search.export.code.header import ASSUMPTIONS
from identity_search.export.code.names import Names
from identity_search.export.code.source import ATOM, SUM, Code, call
from identity_search.export.code.spelling import Spelled, Speller
from identity_search.export.validity import Domain
from identity_search.model.answer import Answer
from identity_search.model.length import Length
from identity_search.model.rule import Rule
from identity_search.model.signature import Input
from identity_search.model.weight import Weight
from identity_search.plan.stored_entries import on_stored_entries


class Template(NamedTuple):
    text: str
    """With `{0}` and so on for the operands."""
    level: int = ATOM
    operands: int = 0
    """An operand that binds less tightly than this gets brackets."""


class Language(ABC):
    table: Mapping[str, Template | str]
    """The spelling of each function, or just its name. One that is not here is a routine, and has its own name.

    Five only save time, and are left out unless they are here: `update`, `in_place`, `square`, `presorted` and
    `short_axis_first`.
    """
    routines: str
    """The folder in `export.routines`."""
    takes_bare_numbers: frozenset[str]
    """The functions to which a constant such as 0 may be passed beside an array, whose type it then takes."""

    def __init__(self, answer: Answer, names: Names, speller: Speller) -> None:
        self.answer, self.names, self.speller = answer, names, speller
        self.domain = Domain.of(answer)
        self.roots = on_stored_entries([each.program for each in (answer, *answer.others)], answer.signature)
        self.roles = input_roles(self.roots, answer.signature)
        self.assumes_real = any(each.assumes_real for each in (answer, *answer.others))

    def spell(self, function: str, *operands: Code | str | int) -> Code:
        form = self.table.get(function, function)
        if isinstance(form, str):
            return call(form, *operands)
        texts = [each.at(form.operands) if isinstance(each, Code) else each for each in operands]
        return Code(form.text.format(*texts), form.level)

    def inputs(self, *roles: Role) -> list[str]:
        return [name for name, role in zip(self.names.inputs, self.roles, strict=True) if role in roles]

    def real_inputs(self) -> list[tuple[str, str]]:
        """Those that must be refused if they are complex, each with the routine that does so."""
        inputs = zip(self.names.inputs, self.answer.signature.inputs, strict=True)
        return [
            (name, "sparse_" * each.sparse + "require_real")
            for name, each in inputs
            if self.assumes_real and not each.complex
        ]

    def sparse_inputs(self) -> dict[str, Input]:
        return {
            name: each
            for name, each in zip(self.names.inputs, self.answer.signature.inputs, strict=True)
            if each.sparse
        }

    def dense_requirements(self) -> list[Code]:
        """A call for each matrix that is not declared sparse, which fails if it is."""
        signature = self.answer.signature
        return [
            call(
                "require_dense",
                name,
                f"'{' '.join([each.name + signature.brackets(each.shape), *each.properties])} sparse'",
            )
            for name, each in zip(self.names.inputs, signature.inputs, strict=True)
            if len(each.shape) == 2 and not each.sparse
        ]

    def requirements(self) -> list[Code]:
        """A call for each declared property, which fails if the input lacks it."""
        return [
            call("sparse_" * each.sparse + "require_property", name, f"'{name}'", f"'{word}'")
            for name, each in zip(self.names.inputs, self.answer.signature.inputs, strict=True)
            for word in each.properties
            if word in ASSUMPTIONS
        ]

    def weight(self, weight: Weight) -> Spelled:
        return self.speller.weight(weight)

    def length(self, length: Length) -> Code:
        text = length.spelled(tuple(self.names.dims))
        return Code(text, ATOM if text.isidentifier() or text.isdigit() else SUM)

    def extent(self, dim: int) -> Code:
        length = Length.of(dim)
        return self.length(length) if self.is_never_negative(length) else call("max", 0, self.length(length))

    def is_never_negative(self, length: Length) -> bool:
        """At the sizes that the code accepts."""
        rests = [length - known for known in (Length(), *self.domain.conditions)]
        return any(min(rest.slopes, default=0) >= 0 and rest.at(self.domain.minimum) >= 0 for rest in rests)

    @abstractmethod
    def arranged(self, value: Code, word: str, target: str, *, in_full: bool = False) -> Code:
        """A view that broadcasts against an array whose word is `target`; `in_full`, it has as many axes."""

    @abstractmethod
    def paged(self, batch: str, core: str) -> str:
        """The word of a stack of matrices."""

    @abstractmethod
    def listed(self, names: Sequence[str]) -> str: ...

    @abstractmethod
    def shape(self, extents: Sequence[Code]) -> str: ...

    @abstractmethod
    def sliced(self, value: Code, axis: int, start: Length, step: int, dim: int) -> Code: ...

    @abstractmethod
    def picked(self, value: Code, axis: int, place: Length, word: str) -> Code:
        """One entry along the axis, which is dropped."""

    @abstractmethod
    def bare(self, weight: Spelled) -> Code | None:
        """The weight but for its sign, if it can be added to an array as it stands."""

    @abstractmethod
    def scaled(self, value: Code, weight: Spelled) -> Code:
        """Times the weight, but for its sign."""

    @abstractmethod
    def reduced(self, value: Code, word: str, result: str, extent: Callable[[str], Code]) -> Code:
        """Diagonals where the word has a letter twice, and sums over the letters that the result lacks."""

    @abstractmethod
    def contracted(self, rule: Rule, left: Code, right: Code, extent: Callable[[str], Code]) -> Code:
        """No operand has a letter twice, and both have every summed letter, of which there is at least one."""


def groups_of(rule: Rule) -> tuple[str, str, str, str]:
    """The letters of a product by role: in both operands and kept, left only, summed, right only."""
    left, right = rule.operands
    batch = "".join(letter for letter in rule.result if letter in left and letter in right)
    rows, columns = ("".join(x for x in word if x in rule.result and x not in batch) for word in (left, right))
    return batch, rows, rule.summed, columns


def within(word: str, letters: str) -> str:
    return "".join(letter for letter in dict.fromkeys(word) if letter in letters)


def without(word: str, letters: str) -> str:
    return "".join(letter for letter in dict.fromkeys(word) if letter not in letters)


def infix(symbol: str, level: int, operands: int) -> Template:
    return Template(f"{{0}} {symbol} {{1}}", level, operands)
