"""One step of a program as an expression, in any language, given the code of its operands."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from identity_search.emit.code.language import Language, within, without
from identity_search.ir.length import Length
from identity_search.ir.operations import (
    COMPARISONS,
    Combine,
    Entrywise,
    Gather,
    LinearAlgebra,
    Positions,
    Raised,
    Reduce,
    Slice,
)
from identity_search.ir.relations import Ranking, Sorted
from identity_search.ir.signature import Signature
from identity_search.ir.sparse_steps import SparseStep
from identity_search.ir.tree import ONE, Tree
from identity_search.notation.code import Code, product, signed_sum
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.plan.factors import is_identity


def is_constant(tree: Tree) -> bool:
    return tree is ONE or (isinstance(tree.operation, Combine) and not tree.shape and set(tree.children) <= {ONE})


def last_two(word: str) -> tuple[str, str]:
    return word[-2], word[-1]


class StepPrinter:
    def __init__(self, language: Language, tree: Tree, codes: Mapping[Tree, Code]) -> None:
        assert tree.operation
        self.language, self.tree, self.codes = language, tree, codes
        self.words, self.result = tree.operation.operands, tree.operation.result
        self.operands = [language.one if child is ONE else codes[child] for child in tree.children]
        self.spell, self.arranged = language.spell, language.arranged

    def expression(self) -> Code:
        match operation := self.tree.operation:
            case Rule():
                return self._rule(operation)
            case Combine():
                return self.filled(signed_sum(self.summands()), "".join(self.words), self.result)
            case Raised():
                value = self.spell(
                    "raised" if self.result and operation.exponent > 2 else "plain_power",
                    self.operands[0],
                    operation.exponent,
                )
                return self.arranged(value, self.words[0], self.result)
            case Entrywise():
                return self._entrywise(operation.function)
            case Positions():
                return self._positions(operation)
            case Slice():
                return self._slice(operation)
            case Gather():
                return self._gather()
            case Reduce():
                value = self.arranged(self.operands[0], self.words[0], operation.summed + self.result)
                if operation.function == "centre":
                    return self.spell("centre_of", value, len(operation.summed))
                return self.spell("extreme", value, len(operation.summed), 1 if operation.function == "max" else -1)
            case LinearAlgebra():
                return self.linear_algebra(operation.function)
            case Ranking() | Sorted():
                return self._sorting(operation)
            case SparseStep():
                return self.spell(f"sparse_{operation.function}", *self.operands)
        raise ValueError(f"the operation {operation} has no code")

    def extent(self, letter: str) -> Code:
        if (dim := self.tree.dims[letter]) >= 0:
            return self.language.extent(dim)
        code, word = next(pair for pair in zip(self.operands, self.words, strict=True) if letter in pair[1])
        return self.spell("length_along", code, word.index(letter))  # only the data tell how many entries are stored

    def filled(self, value: Code, present: str, word: str) -> Code:
        """A value that broadcasts against the word, repeated along the letters that are not present."""
        if set(word) <= set(present):
            return value
        return self.spell("repeated", value, self.language.shape([self.extent(letter) for letter in word]))

    def spread(self, value: Code, word: str, target: str) -> Code:
        return self.filled(self.arranged(value, word, target), word, target)

    def broadcast(self, operands: Sequence[Code], words: Sequence[str], result: str) -> list[Code]:
        """The operands of a step that works entry by entry."""
        codes = [self.arranged(code, word, result) for code, word in zip(operands, words, strict=True)]
        is_outer = all(result[-1] in word and 1 < len(word) < len(result) for word in words if word)
        if is_outer and "short_axis_first" in self.language.table and sum(map(bool, words)) > 1:
            return [
                self.spell("short_axis_first", code) if word else code for code, word in zip(codes, words, strict=True)
            ]
        return codes

    def summands(self) -> list[tuple[int, Code]]:
        """Of a weighted sum, each with its sign."""
        operation, language = self.tree.operation, self.language
        assert isinstance(operation, Combine)
        summands, is_typed = [], any(child is not ONE for child in self.tree.children)
        operands = self.broadcast(self.operands, self.words, self.result)
        for weight, child, code in zip(operation.weights, self.tree.children, operands, strict=True):
            if weight:
                spelled = language.weight(weight)
                bare = language.bare(spelled) if child is ONE and is_typed else None
                summands.append((spelled.sign, bare or language.scaled(code, spelled)))
            else:
                summands.append((1, product(Code("0"), "*", code)))
        return summands or [(1, product(Code("0"), "*", language.one))]

    def _arguments(self, function: str) -> list[Code]:
        children = self.tree.children
        operands = self.broadcast(self.operands, self.words, self.result)
        if function in self.language.takes_bare_numbers:
            numbers = [at for at, child in enumerate(children) if child.entries == "number"]
            if not all(is_constant(children[at]) for at in numbers):
                for at in numbers:
                    operands[at] = self._bare(children[at], function in COMPARISONS) or operands[at]
        return operands

    def _entrywise(self, function: str) -> Code:
        children, operands, table = self.tree.children, self._arguments(function), self.language.table
        is_whole = bool(children) and children[-1].entries == "whole"
        if function in COMPARISONS and not is_whole:
            return self.spell(f"numbers_{function}", *operands)
        if function in COMPARISONS and "narrowed" in table and all(0 < len(w) < len(self.result) for w in self.words):
            return self.spell(function, *(self.spell("narrowed", each) for each in operands))
        if function == "number" and "identity" in table and is_identity(children[0]):
            return self.spell("identity", self.extent(self.result[0]))
        is_clip = _is_bound(self.tree, "minimum") and _is_bound(children[0], "maximum")
        if is_clip and "clip" in table and not operands[0].text.isidentifier():  # with a name, it is computed already
            floored = StepPrinter(self.language, children[0], self.codes)._arguments("maximum")
            return self.spell("clip", *floored, operands[1])
        if function in ("and", "or"):
            return reduce(partial(self.spell, function), operands)
        if function == "power" and is_whole:
            return self.spell("whole_power", *operands)
        if function == "where" and self.words[1] and children[1].entries == "number" and operands[2].text in ("0", "1"):
            return self.spell("where_constant", *operands)
        if function == "where" and self.tree.entries == "number" and not any(self.words[1:]):
            return self.spell("where_scalars", *operands)
        return self.spell(function, *operands)

    def _bare(self, tree: Tree, may_be_fraction: bool) -> Code | None:
        """A constant with no type of its own."""
        if not is_constant(tree) or len(tree.children) > 1:
            return None
        if not isinstance(tree.operation, Combine) or not any(tree.operation.weights):
            return Code("1" if tree is ONE else "0")
        [weight] = tree.operation.weights
        spelled, fraction = self.language.weight(weight), weight.as_fraction()
        if bare := self.language.bare(spelled):
            return signed_sum([(spelled.sign, bare)])
        if may_be_fraction and fraction is not None and spelled.bits < 60:
            return self.spell("fraction", fraction.numerator, fraction.denominator)
        return None

    def _positions(self, operation: Positions) -> Code:
        start = self.language.length(operation.start)
        if not self.result:
            return self.spell("one_whole", start)
        if not operation.step:
            return self.filled(self.spell("one_whole", start), "", self.result)
        length = Length.of(self.tree.shape[0])
        if (operation.start or operation.step != 1) and self.language.is_never_negative(length):
            stop = self.language.length(operation.start + length * operation.step)
            return self.spell("ramp", start, stop, operation.step)
        ramp = self.spell("positions", self.extent(self.result))
        if abs(operation.step) > 1:
            ramp = product(Code(str(abs(operation.step))), "*", ramp)
        return signed_sum([(1, Code(start.text))] * bool(operation.start) + [(operation.step, ramp)])

    def _slice(self, operation: Slice) -> Code:
        [value], [word], axis = self.operands, self.words, operation.axis
        new = without(self.result, word)
        if not new:
            value = self.language.picked(value, axis, operation.start, word)
        else:
            value = self.language.sliced(value, axis, operation.start, operation.step, self.tree.dims[new])
        return self.arranged(value, word[:axis] + new + word[axis + 1 :], self.result)

    def _gather(self) -> Code:
        ramps = [each.operation for each in self.tree.children[1:] if isinstance(each.operation, Positions)]
        word = "".join(self.words[1:])
        is_cyclic = [ramp.step for ramp in ramps] == [1] * len(self.words[0]) and sorted(word) == sorted(self.result)
        if is_cyclic and "cyclic_slice" in self.language.table:
            starts = self.language.shape([self.language.length(ramp.start) for ramp in ramps])
            value = self.spell("cyclic_slice", self.operands[0], starts, self.language.shape([*map(self.extent, word)]))
            return self.arranged(value, word, self.result)
        places = [self.arranged(*each, self.result) for each in zip(self.operands[1:], self.words[1:], strict=True)]
        return self.filled(self.spell("gathered", self.operands[0], *places), "".join(self.words[1:]), self.result)

    def linear_algebra(self, function: str) -> Code:
        rows, columns = last_two(self.words[0])
        batch, core = self.words[0][:-2], rows + columns
        targets, word = [core], columns + rows
        if function == "solve":
            sides = without(self.words[1], self.words[0])
            batch, side = batch + sides[:-1], sides[-1:] or "."
            targets, word = [core, rows + side], columns + side
        paged = self.language.paged
        operands = [
            self.arranged(code, own, paged(batch, target), in_full=True)
            for code, own, target in zip(self.operands, self.words, targets, strict=True)
        ]
        value = self.spell(f"matrix_{function}", *operands)
        if function in ("det", "log_abs_det"):
            return self.arranged(self.spell("without_core", value) if batch else value, batch, self.result)
        return self.without_units(value, paged(batch, word), self.result)

    def without_units(self, value: Code, word: str, target: str) -> Code:
        """Arranged, where a dot in the word is an axis of length 1."""
        while "." in word:
            value, word = self.language.picked(value, word.index("."), Length(), word), word.replace(".", "", 1)
        return self.arranged(value, word, target)

    def _sorting(self, operation: Ranking | Sorted) -> Code:
        ranked = self.words[-1][-1] + self.words[-1][:-1]
        word = ranked + without(self.words[0], ranked)
        value = self.arranged(self.operands[0], self.words[0], word, in_full=True)
        if len(self.operands) == 1:
            value = self.spell("ranking_of" if isinstance(operation, Ranking) else "sorted_key", value)
        else:
            order = self.arranged(self.operands[1], self.words[1], ranked)
            is_inverse = isinstance(operation, Sorted) and operation.is_inverse
            value = self.spell("rows_back" if is_inverse else "rows_at", value, order)
        return self.arranged(value, word.replace(ranked[0], without(self.result, word) or ranked[0]), self.result)

    def _rule(self, rule: Rule) -> Code:
        if rule.where:
            return self._running_sum(rule) if rule.is_running_sum else self._masked(rule)
        present = within(rule.result, "".join(self.words))
        if len(self.words) == 1:
            value = self._reduced(self.operands[0], self.words[0], present)
        else:
            words = [within(word, present + other) for word, other in zip(self.words, self.words[::-1], strict=True)]
            left, right = map(self._reduced, self.operands, self.words, words)
            value = self._product(Rule(tuple(words), present), left, right)
        distinct = within(rule.result, rule.result)
        value = self.spread(value, present, distinct)
        return value if distinct == rule.result else self._on_diagonal(value, distinct)

    def _reduced(self, value: Code, word: str, result: str) -> Code:
        if sorted(word) == sorted(result):
            return self.arranged(value, word, result)
        return self.language.reduced(value, word, result, self.extent)

    def _product(self, rule: Rule, left: Code, right: Code) -> Code:
        if rule.summed:
            first, second = rule.operands
            is_square = left == right and len(first) == len(second) == len(rule.result) == 2 and first[1] == second[0]
            if is_square and _is_symmetric(self.tree.children[0], self.language.answer.signature):
                rule = Rule((first, second[::-1]), rule.result)  # as a Gram matrix, BLAS computes only one triangle
            return self.language.contracted(rule, left, right, self.extent)
        operands = self.broadcast((left, right), rule.operands, rule.result)
        return self.spell("multiply" if all(rule.operands) else "scalar_multiply", *operands)

    def _running_sum(self, rule: Rule) -> Code:
        assert rule.where
        low, relation, _ = rule.where
        rest, is_forward = without(self.result, rule.new), low == rule.summed
        value = self.arranged(self.operands[0], self.words[0], rule.summed + rest)
        start = int((relation == "<=") == is_forward)
        value = self.spell("sums_before" if is_forward else "sums_from", value, start, 1, self.extent(rule.new))
        return self.arranged(value, rule.new + rest, self.result)

    def _masked(self, rule: Rule) -> Code:
        assert rule.where
        low, relation, high = rule.where
        if len(self.result) == 2:
            is_upper, offset = low == self.result[0], int(relation == "<")
            return self.spell("triu" if is_upper else "tril", self.operands[0], offset if is_upper else -offset)
        return self._kept(self.operands[0], "less" if relation == "<" else "at_most", (low, high), self.result)

    def _on_diagonal(self, value: Code, word: str) -> Code:
        if len(self.result) == 2:
            return self.spell("diagonal_matrix", value)
        axes = "".join(x if self.result.index(x) == axis else LETTERS[-1 - axis] for axis, x in enumerate(self.result))
        value = self.arranged(value, word, axes)
        for letter, own in zip(self.result, axes, strict=True):
            if own != letter:
                value = self._kept(value, "equal", (letter, own), axes)
        return value

    def _kept(self, value: Code, comparison: str, pair: Sequence[str], word: str) -> Code:
        """Zero wherever the positions on two axes, of the first one's length, fail the comparison."""
        ramp = self.spell("positions", self.extent(pair[0]))
        condition = self.spell(comparison, *(self.arranged(ramp, letter, word) for letter in pair))
        return self.spell("where", condition, value, Code("0"))


def _is_bound(tree: Tree, function: str) -> bool:
    """Whether it is the `maximum` or the `minimum` of an array of numbers, as that lies, and a scalar."""
    own = tree.operation
    is_function = isinstance(own, Entrywise) and own.function == function and own.operands == (own.result, "")
    return is_function and bool(tree.shape) and tree.entries == "number"


def _is_symmetric(tree: Tree, signature: Signature) -> bool:
    """Whether it is a symmetric input or a Gram matrix, or comes from one by squaring."""
    while len(tree.shape) == 2 and len(set(tree.children)) == 1:
        if str(tree.rule) in ("ij,ik->jk", "ij,kj->ik"):
            return True
        if str(tree.rule) != "ij,jk->ik" and not isinstance(tree.operation, Raised):
            return False
        tree = tree.children[0]
    return tree.input is not None and signature.inputs[tree.input].symmetric
