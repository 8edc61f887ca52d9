"""Contractions: the rules of a grammar, and with them the products and the sums of every program."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import TYPE_CHECKING

from identity_search.errors import BadInput
from identity_search.ir.definition import Definition, V
from identity_search.ir.monoids import SUM
from identity_search.ir.operation import Entries, Memory, Operation, within, without
from identity_search.ir.signature import Shape
from identity_search.ir.timing import MULTIPLY_ADD, READ, SCAN, WRITE, Workload
from identity_search.ir.tree import Tree
from identity_search.notation import maths
from identity_search.notation.code import Code
from identity_search.notation.maths import IDENTITY, Math

if TYPE_CHECKING:
    from identity_search.emit.code.step import StepPrinter
    from identity_search.emit.maths.fast.matrix_notation import MatrixNotation

LETTERS = "ijklmnopqrstuvwxyzabcdefgh" + string.ascii_uppercase


@dataclass(frozen=True)
class Rule(Operation):
    """Build one with `Rule.parse`, which names the letters in order of appearance so that equal rules compare equal.

    It means what `einsum` means, and more: a letter only in the result repeats (`i->ij`), and a letter twice in the
    result fills a diagonal (`i->ii`). `where` keeps the terms in which one index is below another: a triangular mask
    if both are in the result (`ij->ij if i<j`), a running sum if one is summed and the other new (`i->j if i<=j`).
    A running sum is how a grammar spells a `Scan`, which takes its place in a program.
    """

    where: tuple[str, str, str] | None = None
    """The lower index, `<` or `<=`, and the upper index."""

    is_polynomial = True

    @staticmethod
    @cache
    def parse(text: str) -> Rule:
        compact = "".join(re.sub(r"\bif\b", "|", text).split())
        index = "[A-Za-z]"
        match = re.fullmatch(rf"({index}*(?:,{index}*)?)->({index}*)(?:\|({index})([<>]=?)({index}))?", compact)
        if not match:
            raise BadInput(f"{text[:80]!r} is not a signature with one or two operands, such as 'ij,jk->ik'")
        operands, result, low, relation, high = match.groups()
        letters = "".join(dict.fromkeys(operands.replace(",", "") + result))
        rename = str.maketrans(letters, LETTERS[: len(letters)])
        where = None
        if relation:
            if relation[0] == ">":
                low, high = high, low
            pair = {low, high}
            masks = operands == result and pair <= set(result)
            runs = set(operands) ^ set(result) == pair and len(set(operands)) == len(set(result))
            if len(pair) < 2 or "," in operands or not (masks or runs) or len(set(result)) < len(result):
                raise BadInput(f"{text!r} is neither a mask ('ij->ij if i<j') nor a running sum ('j->i if j<=i')")
            where = (low.translate(rename), relation.replace(">", "<"), high.translate(rename))
        return Rule(tuple(operands.translate(rename).split(",")), result.translate(rename), where)

    def __str__(self) -> str:
        return f"{','.join(self.operands)}->{self.result}" + (f" if {''.join(self.where)}" if self.where else "")

    @cached_property
    def new(self) -> str:
        """The letters of the result that no operand has."""
        return "".join(letter for letter in self.letters if letter not in "".join(self.operands))

    @property
    def rule(self) -> Rule:
        return self

    @cached_property
    def has_diagonal(self) -> bool:
        """Whether it reads or fills one."""
        return any(len(set(letters)) < len(letters) for letters in (*self.operands, self.result))

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has no order and no diagonal."""
        return not self.where and not self.has_diagonal

    @property
    def is_running_sum(self) -> bool:
        return bool(self.where and self.summed)

    @property
    def cost_letters(self) -> str:
        """Those whose sizes multiply to the cost."""
        return self.result if self.is_running_sum else self.letters

    @cached_property
    def groups(self) -> tuple[str, str, str, str]:
        """The letters of a product of two by role: in both operands and kept, left only, summed, right only."""
        left, right = self.operands
        batch = within(self.result, within(left, right))
        rows, columns = (without(within(letters, self.result), batch) for letters in self.operands)
        return batch, rows, self.summed, columns

    @property
    def multiplies_matrices(self) -> bool:
        return len(self.operands) == 2 and all(self.groups[1:])

    def bind(self, shapes: Sequence[Shape], result: Shape | None = None) -> dict[str, int] | None:
        """Two letters that are compared have one dimension."""
        dims = super().bind(shapes, result)
        if dims is not None and self.where:
            pair = self.where[::2]
            compared = {dims[letter] for letter in pair if letter in dims}
            if len(compared) != 1:
                return None
            dims.update(dict.fromkeys(pair, compared.pop()))
        return dims

    def define(self, entry: Definition[V]) -> V:
        pairs = [(entry.at[letter], form) for letter, form in zip(self.result, entry.place, strict=True)]
        conditions = [entry.compare("==", *map(entry.position, pair)) for pair in pairs if pair[0] != pair[1]]
        if self.where:
            low, sign, high = self.where
            ends = entry.position(entry.at[low]), entry.position(entry.at[high])
            conditions.append(entry.compare("<" if sign == "<" else "<=", *ends))
        return entry.fold(SUM, conditions, entry.operands())

    def constant_value(self, step: Tree, operands: Sequence[Fraction]) -> Fraction | int | None:
        product = math.prod(operands, start=Fraction(1))
        return product if abs(product) < 2**64 and product.denominator < 2**64 else None  # squaring doubles digits

    @cached_property
    def is_entrywise(self) -> bool:
        return self.is_plain and not self.summed

    @cached_property
    def only_moves(self) -> bool:
        is_filled = len(set(self.result)) == len(self.result)
        return len(self.operands) == 1 and is_filled and not (self.summed or self.where)

    def loops(self, step: Tree) -> list[Shape]:
        return [tuple(sorted(map(step.dims.__getitem__, self.cost_letters)))]

    def nanoseconds(self, step: Tree, work: Workload) -> float:
        if self.where:
            return work.traffic + work.written * (SCAN if self.summed else 1.0)
        if len(self.operands) == 1:
            return min(work.traffic, SCAN * work.loops + WRITE * work.written)  # a trace reads only the diagonal
        left, right = map(set, self.operands)
        is_matrix_product = self.summed and left - right and right - left
        is_blas = is_matrix_product or not set(self.result) & left & right
        return work.traffic + work.loops * (MULTIPLY_ADD if is_blas else READ)

    def code(self, printer: StepPrinter) -> Code:
        if self.where:
            return self._mask(printer, *self.where)
        present = within(self.result, "".join(self.operands))
        if len(self.operands) == 1:
            value = printer.sum_to(0, present)
        else:
            first, second = self.operands
            needed = within(first, present + second), within(second, present + first)
            value = Rule(needed, present)._product(printer, printer.sum_to(0, needed[0]), printer.sum_to(1, needed[1]))
        distinct = within(self.result, self.result)
        value = printer.spread(value, present, distinct)
        return value if distinct == self.result else self._put_on_diagonal(printer, value, distinct)

    def _product(self, printer: StepPrinter, left: Code, right: Code) -> Code:
        if self.summed:
            return printer.language.contract(self, left, right, printer.extent)
        operands = printer.broadcast((left, right), self.operands, self.result)
        return printer.spell("multiply" if all(self.operands) else "scalar_multiply", *operands)

    def _mask(self, printer: StepPrinter, low: str, sign: str, high: str) -> Code:
        assert not self.summed, "a running sum is printed as a scan"
        if len(self.result) == 2:
            is_upper, offset = low == self.result[0], int(sign == "<")
            return printer.spell("triu" if is_upper else "tril", printer.operands[0], offset if is_upper else -offset)
        return _keep_where(printer, printer.operands[0], "less" if sign == "<" else "at_most", low + high, self.result)

    def _put_on_diagonal(self, printer: StepPrinter, value: Code, letters: str) -> Code:
        if len(self.result) == 2:
            return printer.spell("diagonal_matrix", value)
        axes = "".join(x if self.result.index(x) == axis else LETTERS[-1 - axis] for axis, x in enumerate(self.result))
        value = printer.align_axes(value, letters, axes)
        for letter, own in zip(self.result, axes, strict=True):
            if own != letter:
                value = _keep_where(printer, value, "equal", letter + own, axes)
        return value

    def memory(self, step: Tree) -> Memory:
        if len(self.operands) == 2:
            return "new"
        return "view" if self.only_moves else "unknown"

    @property
    def discards(self) -> bool:
        return bool(self.where) and not self.summed

    def variable_name(self, operands: Sequence[str]) -> str | None:
        first, last, result = self.operands[0], self.operands[-1], self.result
        if self.where:
            return None
        if self.operands == ("ii",):
            return f"{'diag' if result else 'trace'}_{operands[0]}"
        if first == last:
            prefix = "" if result == first else {"": "sum_", "i": "rows_", "j": "cols_"}.get(result)
            return None if prefix is None or "_" in "".join(operands) else prefix + "_".join(operands)
        if len(self.summed) == 1 and len(first) == len(last) == len(result) == 2 and "".join(operands).isalpha():
            left = f"{operands[0]}t" if first[0] == self.summed else operands[0]
            return left + (f"{operands[1]}t" if last[1] == self.summed else operands[1])
        return None

    def total_exponent(self, exponents: Sequence[int]) -> int | None:
        return sum(exponents) if len(self.operands) == 2 and self.operands[0] == self.operands[1] else None

    def in_matrices(self, notation: MatrixNotation, step: Tree, operands: Sequence[Math]) -> Math | None:
        if self.is_running_sum:
            return None
        value = self._of_one(notation, *operands) if len(operands) == 1 else self._of_two(notation, *operands)
        return value and notation.shorten_total(value, step)

    def _of_one(self, notation: MatrixNotation, value: Math) -> Math | None:
        [letters], result = self.operands, self.result
        if self.where:
            low, sign, _ = self.where
            function, offset = ("triu", 1) if low == letters[0] else ("tril", -1)
            return maths.call(function, value, *([maths.number(offset)] if sign == "<" else []), rank=2)
        if len(letters) == 2 and letters[0] == letters[1]:
            if not result:
                return maths.call("tr", value)
            return Rule.parse(f"i->{result}")._of_one(notation, maths.call("diag", value, rank=1))
        if len(result) == 2 and result[0] == result[1]:
            if not letters:
                return maths.times([value, IDENTITY])
            return notation.diagonal(notation.reduce_axes(value, letters, result[0])) if result[0] in letters else None
        return None if self.new else notation.reduce_axes(value, letters, result)

    def _of_two(self, notation: MatrixNotation, left: Math, right: Math) -> Math | None:
        (first, second), result, reduced = self.operands, self.result, notation.reduce_axes
        if self.new or self.has_diagonal:
            return None
        if len(first) < len(second):
            first, second, left, right = second, first, right, left
        if not second:
            return maths.times([right, reduced(left, first, result)])
        if any(letter not in first or letter not in second for letter in self.summed):
            return None
        if set(first) == set(second):
            return reduced(notation.entrywise(maths.powers(left, reduced(right, second, first))), first, result)
        if len(first) == 1:
            left, right = (left, right) if result == first + second else (right, left)
            return maths.matmul(left, maths.transpose(right), 2)
        if len(second) == 1 and len(result) == 1:
            return maths.matmul(reduced(left, first, result + second), right, 1)
        if len(second) == 1:
            matrix, scale = reduced(left, first, result), notation.diagonal(right)
            if matrix == IDENTITY:
                return scale
            return maths.matmul(scale, matrix, 2) if second == result[0] else maths.matmul(matrix, scale, 2)
        if result[0] not in first:
            first, second, left, right = second, first, right, left
        rows, columns = result[0] + self.summed, self.summed + result[1]
        return notation.matrix_product(reduced(left, first, rows), reduced(right, second, columns))


def _keep_where(printer: StepPrinter, value: Code, comparison: str, pair: str, letters: str) -> Code:
    """Zero wherever the positions on two axes, of the first one's length, fail the comparison."""
    ramp = printer.spell("positions", printer.extent(pair[0]))
    condition = printer.spell(comparison, *(printer.align_axes(ramp, letter, letters) for letter in pair))
    return printer.spell("where", condition, value, Code("0"))


@dataclass(frozen=True)
class Tally(Operation):
    """The sum of integers or booleans over the letters that the result lacks, as integers."""

    def entries(self, operands: Sequence[Tree]) -> Entries:
        return "integer"

    def define(self, entry: Definition[V]) -> V:
        [value] = entry.operands()
        return entry.fold(SUM, [], [entry.indicator(value) if entry.step.children[0].entries == "boolean" else value])

    def code(self, printer: StepPrinter) -> Code:
        if printer.knows("count") and not self.result and printer.step.children[0].entries == "boolean":
            return printer.spell("count", *printer.operands)
        return printer.sum_to(0, self.result)
