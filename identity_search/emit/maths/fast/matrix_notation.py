"""One step of a program in matrix notation. Brackets in a product are kept, because they are what makes it cheap."""

from collections import Counter
from collections.abc import Sequence

from identity_search.emit.maths.fast.simplified import is_mean, is_shifted
from identity_search.ir.operations import Combine, Entrywise, LinearAlgebra, Raised, Reduce
from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree
from identity_search.notation import functions, maths
from identity_search.notation.maths import IDENTITY, ONES, Math
from identity_search.notation.weights import positive_first, weighted
from identity_search.ops.contraction import Rule


class MatrixNotation:
    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._symmetric = {IDENTITY, *(maths.name(each.name, 2) for each in signature.inputs if each.symmetric)}

    def written(self, tree: Tree, operands: Sequence[Math], is_real: bool) -> Math | None:
        """None if the step has no such notation. Its operands are numbers, with two axes at most.

        Of complex numbers, a norm or an inner product would be read with a conjugate.
        """
        operation = tree.operation
        match operation:
            case Rule() if not operation.is_running_sum:
                value = self._unary(operation, *operands) if len(operands) == 1 else self._binary(operation, *operands)
                return _shorter_total(value) if value and is_real else value
            case Raised(operands=[word], result=result, exponent=exponent):
                powers = maths.powers(self._reduced(operands[0], word, result))
                return self._entrywise(operands, Counter({base: n * exponent for base, n in powers.items()}))
            case Combine():
                return self._sum(operation, operands, is_shifted(tree))
            case Entrywise(function=function, operands=words, result=result):
                return self._function(function, operands, words, result)
            case Reduce(function=function, operands=[word], result="") if word:
                return maths.call("mean" if is_mean(tree) else function, *operands)
            case LinearAlgebra(function="det"):
                return maths.call("det", *operands)
            case LinearAlgebra(function=function, operands=words) if len(words) == 1 or words[1][0] == words[0][0]:
                inverse = functions.inverse(operands[0], function)
                if operands[0] in self._symmetric:
                    self._symmetric.add(inverse)
                return maths.matmul(inverse, operands[1], len(tree.shape)) if function == "solve" else inverse
        return None

    def _sum(self, operation: Combine, operands: Sequence[Math], is_shift: bool) -> Math:
        """A shift is written `x − mean(x)`. Any other scalar in a sum of arrays is a multiple of ones."""
        terms = []
        for weight, value, word in zip(operation.weights, operands, operation.operands, strict=True):
            spread = value if is_shift and not word else self._spread(value, word, operation.result)
            terms.append(weighted(weight, spread, self._signature))
        return maths.add(positive_first(terms)) if terms else self._spread(maths.number(0), "", operation.result)

    def _function(self, function: str, operands: Sequence[Math], words: Sequence[str], result: str) -> Math | None:
        if any(0 < len(word) < len(result) for word in words) or (function == "power" and words[1]):
            return None
        aligned = [
            self._reduced(value, word, result) if word else value for value, word in zip(operands, words, strict=True)
        ]
        value = functions.applied(function, aligned)
        if all(each in self._symmetric or not each.rank for each in aligned):
            self._symmetric.add(value)
        return value

    def _spread(self, value: Math, word: str, result: str) -> Math:
        """Repeated along the letters that it lacks."""
        if len(word) == len(result):
            return self._reduced(value, word, result)
        if not word:
            return maths.times([value, ONES if len(result) == 1 else maths.matmul(ONES, maths.transposed(ONES), 2)])
        column, row = (value, ONES) if word == result[0] else (ONES, value)
        return maths.matmul(column, maths.transposed(row), 2)

    def _unary(self, rule: Rule, value: Math) -> Math | None:
        letters = rule.operands[0]
        if rule.where:
            low, relation, _ = rule.where
            function, offset = ("triu", 1) if low == letters[0] else ("tril", -1)
            return maths.call(function, value, *[maths.number(offset)] * (relation == "<"), rank=2)
        if len(letters) == 2 and letters[0] == letters[1]:
            if not rule.result:
                return maths.call("tr", value)
            return self._unary(Rule.parse(f"i->{rule.result}"), maths.call("diag", value, rank=1))
        if len(rule.result) == 2 and rule.result[0] == rule.result[1]:
            if not letters:
                return maths.times([value, IDENTITY])
            diagonal = self._reduced(value, letters, rule.result[0]) if rule.result[0] in letters else None
            return diagonal and self._diagonal(diagonal)
        return None if rule.new else self._reduced(value, letters, rule.result)

    def _reduced(self, value: Math, letters: str, result: str) -> Math:
        """Sum over the letters that the result lacks, and put the others in its order."""
        if letters and not result:
            return _total(value)
        if len(result) < len(letters):
            return maths.matmul(value if result == letters[0] else self._transposed(value), ONES, 1)
        return value if result == letters else self._transposed(value)

    def _binary(self, rule: Rule, left: Math, right: Math) -> Math | None:
        (first, second), result = rule.operands, rule.result
        if rule.new or any(len(set(word)) < len(word) for word in (first, second, result)):
            return None
        if len(first) < len(second):
            first, second, left, right = second, first, right, left
        if not second:
            return maths.times([right, self._reduced(left, first, result)])
        if any(letter not in first or letter not in second for letter in rule.summed):
            return None
        if set(first) == set(second):
            factors = [left, self._reduced(right, second, first)]
            return self._reduced(self._entrywise(factors, maths.powers(*factors)), first, result)
        if len(first) == 1:
            left, right = (left, right) if result == first + second else (right, left)
            return maths.matmul(left, maths.transposed(right), 2)
        if len(second) == 1 and len(result) == 1:
            return maths.matmul(self._reduced(left, first, result + second), right, 1)
        if len(second) == 1:
            matrix, scale = self._reduced(left, first, result), self._diagonal(right)
            return maths.matmul(scale, matrix, 2) if second == result[0] else maths.matmul(matrix, scale, 2)
        if result[0] not in first:
            first, second, left, right = second, first, right, left
        rows, columns = result[0] + rule.summed, rule.summed + result[1]
        return self._matrix_product(self._reduced(left, first, rows), self._reduced(right, second, columns))

    def _matrix_product(self, left: Math, right: Math) -> Math:
        (base, low), (other, high) = _as_matrix_power(left), _as_matrix_power(right)
        if base == other:
            product = Math("power", (base, maths.number(low + high)), rank=2)
        else:
            product = maths.matmul(left, right, 2)
        if self._transposed(left) == right or (base == other and base in self._symmetric):
            self._symmetric.add(product)
        return product

    def _entrywise(self, factors: Sequence[Math], exponents: Counter[Math]) -> Math:
        product = maths.entrywise(exponents)
        if self._symmetric.issuperset(factors):
            self._symmetric.add(product)
        return product

    def _diagonal(self, vector: Math) -> Math:
        matrix = IDENTITY if vector == ONES else maths.call("Diag", vector, rank=2)
        self._symmetric.add(matrix)
        return matrix

    def _transposed(self, value: Math) -> Math:
        return value if value in self._symmetric else maths.transposed(value)


def _as_matrix_power(value: Math) -> tuple[Math, int]:
    return (value.parts[0], int(value.parts[1].text)) if value.kind == "power" and not value.text else (value, 1)


def _total(value: Math) -> Math:
    """The sum of all entries."""
    if value.kind == "transposed" or (value.kind == "matmul" and value.parts[1] == ONES):
        return _total(value.parts[0])
    return maths.call("tr", *value.parts) if (value.kind, value.text) == ("call", "diag") else maths.call("sum", value)


def _shorter_total(total: Math) -> Math:
    """A sum of real numbers as a norm or an inner product, if it is one."""
    if (total.kind, total.text) != ("call", "sum"):
        return total
    [value] = total.parts
    if value.kind == "matmul" and value.parts[1] == maths.matmul(maths.transposed(value.parts[0]), ONES, 1):
        return maths.power(Math("norm", value.parts[1:]), 2)
    match list(maths.powers(value).items()):
        case [(base, 2)] if base.rank == 2 or base.kind != "name":
            inside = base.parts[0] if base.kind == "transposed" else base
            return maths.power(Math("norm", (inside,)), 2)
        case [(left, 1), (right, 1)] if value.rank == 1:
            return maths.fence("⟨⟩", maths.infix(",", left, right))
    return total
