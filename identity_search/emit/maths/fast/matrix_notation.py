"""What operations write matrix notation with. Brackets in a product are kept, because they are what makes it cheap."""

from collections import Counter
from collections.abc import Container, Sequence

from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree
from identity_search.notation import maths
from identity_search.notation.maths import IDENTITY, ONES, Math


class MatrixNotation:
    def __init__(self, signature: Signature, complex_steps: Container[Tree]) -> None:
        self.signature, self._complex_steps = signature, complex_steps
        self.symmetric = {IDENTITY, *(maths.name(each.name, 2) for each in signature.inputs if each.symmetric)}
        """The matrices that are known to be so, and so need no sign for a transpose."""

    def spread(self, value: Math, letters: str, result: str) -> Math:
        """Repeated along the letters that it lacks."""
        if len(letters) == len(result):
            return self.reduce_axes(value, letters, result)
        if not letters:
            return maths.times([value, ONES if len(result) == 1 else maths.matmul(ONES, maths.transpose(ONES), 2)])
        column, row = (value, ONES) if letters == result[0] else (ONES, value)
        return maths.matmul(column, maths.transpose(row), 2)

    def reduce_axes(self, value: Math, letters: str, result: str) -> Math:
        """Sum over the letters that the result lacks, and put the others in its order."""
        if letters and not result:
            return _total(value)
        if len(result) < len(letters):
            return maths.matmul(value if result == letters[0] else self._transpose(value), ONES, 1)
        return value if result == letters else self._transpose(value)

    def matrix_product(self, left: Math, right: Math) -> Math:
        (base, low), (other, high) = _as_matrix_power(left), _as_matrix_power(right)
        if base == other:
            product = Math("power", (base, maths.number(low + high)), rank=2)
        else:
            product = maths.matmul(left, right, 2)
        if self._transpose(left) == right or (base == other and base in self.symmetric):
            self.symmetric.add(product)
        return product

    def entrywise(self, factors: Sequence[Math], exponents: Counter[Math]) -> Math:
        product = maths.entrywise(exponents)
        if self.symmetric.issuperset(factors):
            self.symmetric.add(product)
        return product

    def diagonal(self, vector: Math) -> Math:
        matrix = IDENTITY if vector == ONES else maths.call("Diag", vector, rank=2)
        self.symmetric.add(matrix)
        return matrix

    def shorten_total(self, value: Math, step: Tree) -> Math:
        """As a norm or an inner product, unless the step has complex operands: those are read with a conjugate."""
        return value if any(child in self._complex_steps for child in step.children) else _shorter_total(value)

    def _transpose(self, value: Math) -> Math:
        return value if value in self.symmetric else maths.transpose(value)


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
    if value.kind == "matmul" and value.parts[1] == maths.matmul(maths.transpose(value.parts[0]), ONES, 1):
        return maths.power(Math("norm", value.parts[1:]), 2)
    match list(maths.powers(value).items()):
        case [(base, 2)] if base.rank == 2 or base.kind != "name":
            inside = base.parts[0] if base.kind == "transposed" else base
            return maths.power(Math("norm", (inside,)), 2)
        case [(left, 1), (right, 1)] if value.rank == 1:
            return maths.fence("⟨⟩", maths.infix(",", left, right))
    return total
