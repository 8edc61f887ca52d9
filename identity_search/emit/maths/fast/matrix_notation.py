"""What operations write matrix notation with. Brackets in a product are kept, because they are what makes it cheap.

Where an identity makes it cheap instead, the order of products is beside the point. They are then written as chains,
as in `diag(X·G⁻¹·Xᵀ)` for `(X∘(X·G⁻¹))·𝟏`. The brackets of a chain go once its parts have their names.
"""

from collections import Counter
from collections.abc import Container, Sequence

from identity_search.ir.signature import Signature
from identity_search.ir.tree import Tree
from identity_search.notation import functions, maths
from identity_search.notation.maths import IDENTITY, ONES, TIGHT, Math

LONGEST_MIRRORED = 12
"""Factors of a product that are compared for its symmetry. Shared products can double their number at each step."""

_KEEPING_SYMMETRY = ("minus", "times", "entrywise", "ratio", "power", "inverse", "transposed")


class MatrixNotation:
    def __init__(self, signature: Signature, complex_steps: Container[Tree], in_chains: bool) -> None:
        self.signature, self._complex_steps, self._in_chains = signature, complex_steps, in_chains
        self.symmetric = {IDENTITY, *(maths.name(each.name, 2) for each in signature.inputs if each.symmetric)}
        """The matrices that are known to be so, and so need no sign for a transpose."""
        self._examined: set[Math] = set()

    def examine(self, square: Math) -> bool:
        """Whether a square matrix is symmetric by its form. If so, it joins `symmetric`."""
        if square.rank == 2 and square not in self._examined:
            self._examined.add(square)
            if self._is_symmetric(square):
                self.symmetric.add(square)
        return square in self.symmetric or not square.rank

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
        if len(result) == len(letters):
            return value if result == letters else self._transpose(value)
        if self._in_chains and (value.kind, value.rank, len(value.parts)) == ("entrywise", 2, 2):
            left, right = value.parts if result == letters[0] else map(self._transpose, value.parts)
            if any(len(self._chain(each)) > 1 or each.kind == "inverse" for each in value.parts):
                product = maths.matmul(left, self._transpose(right), 2)
                return maths.call("diag" if result else "tr", product, rank=len(result))
        if not result:
            return _total(value)
        return maths.matmul(value if result == letters[0] else self._transpose(value), ONES, 1)

    def matrix_product(self, left: Math, right: Math) -> Math:
        (base, low), (other, high) = _as_matrix_power(left), _as_matrix_power(right)
        if base == other:
            return Math("power", (base, maths.number(low + high)), rank=2)
        return maths.matmul(left, right, 2)

    def entrywise(self, exponents: Counter[Math]) -> Math:
        """A factor 1/x divides the others. Its powers do so in chains, where it would have no name."""
        dividing = (each for each, exponent in exponents.items() if exponent == 1 or self._in_chains)
        reciprocals = Counter({each: exponents[each] for each in filter(_is_reciprocal, dividing)})
        if not reciprocals:
            return maths.entrywise(exponents)
        top = maths.entrywise(others) if (others := exponents - reciprocals) else maths.number(1)
        below = (maths.power(each.parts[1], exponent) for each, exponent in reciprocals.items())
        return maths.over(top, maths.entrywise(maths.powers(*below)))

    def diagonal(self, vector: Math) -> Math:
        if _is_reciprocal(vector):
            matrix = functions.inverse(self.diagonal(vector.parts[1]))
        else:
            matrix = IDENTITY if vector == ONES else maths.call("Diag", vector, rank=2)
        self.symmetric.add(matrix)
        return matrix

    def shorten_total(self, value: Math, step: Tree) -> Math:
        """As a norm or an inner product, unless the step has complex operands: those are read with a conjugate."""
        if any(child in self._complex_steps for child in step.children):
            return value
        shorter = _shorter_total(value)
        if self._in_chains and (shorter.kind, shorter.text) == ("fence", "⟨⟩"):
            left, right = shorter.parts[0].parts
            return maths.matmul(maths.transpose(left), right, 0)
        return shorter

    def _transpose(self, value: Math) -> Math:
        return transposed(value, self.symmetric)

    def _is_symmetric(self, square: Math) -> bool:
        if square.kind == "matmul":
            factors = self._chain(square)
            return factors == list(map(self._transpose, reversed(factors)))
        if square.kind == "add":
            others = Counter(term for term in square.parts if not self.examine(term))
            return others == Counter(map(maths.transpose, others.elements()))
        return square.kind in _KEEPING_SYMMETRY and all(map(self.examine, square.parts))

    def _chain(self, product: Math) -> list[Math]:
        """Its factors, with inner products multiplied out."""
        done, waiting = list[Math](), [product]
        while waiting and len(done) + len(waiting) < LONGEST_MIRRORED:
            match waiting.pop():
                case Math(kind="matmul", parts=factors):
                    waiting += reversed(factors)
                case Math(kind="transposed", parts=[Math(kind="matmul", parts=factors)]):
                    waiting += map(self._transpose, factors)
                case factor:
                    done.append(factor)
        return done + waiting[::-1]


def transposed(value: Math, symmetric: Container[Math]) -> Math:
    return value if value in symmetric else maths.transpose(value)


def as_chain(value: Math, symmetric: Container[Math]) -> Math:
    """A product without inner brackets, given that its parts have none. It is turned to show the fewest transposes.

    Scalars go in front of it, and a 1 goes first in a sum, as in `1 + vᵀ·A⁻¹·u`.
    """

    def turned(product: Math) -> Math:
        return product.with_parts(transposed(factor, symmetric) for factor in reversed(product.parts))

    def plainer(product: Math) -> Math:
        return min(product, turned(product), key=lambda each: sum(part.kind == "transposed" for part in each.parts))

    match value:
        case Math(kind="transposed", parts=[Math(kind="matmul") as product]):
            return turned(product)
        case Math(kind="call", text="diag" | "tr", parts=[Math(kind="matmul") as product]):
            return value.with_parts([plainer(product)])
        case Math(kind="transposed" | "matmul", parts=parts) if any(len(_scaled(each)) > 1 for each in parts):
            factors = [factor for each in parts for factor in _scaled(each)]
            bare = as_chain(value.with_parts(each for each in factors if each.rank), symmetric)
            return maths.product([*(each for each in factors if not each.rank), bare])
        case Math(kind="times", parts=parts) if value.rank:
            return maths.product(parts)
        case Math(kind="add", parts=[*terms, last]) if last == maths.number(1) and value.text != TIGHT:
            return value.with_parts([last, *terms])
        case Math(kind="matmul", parts=parts):
            chain = value.with_parts(factor for each in parts for factor in _factors(each))
            return chain if chain.rank else plainer(chain)
    return value


def _factors(value: Math) -> Sequence[Math]:
    return value.parts if value.kind == "matmul" else [value]


def _scaled(array: Math) -> list[Math]:
    """The scalars that multiply it, and the rest."""
    if array.kind == "ratio" and not array.parts[1].rank:
        top, bottom, *body = array.parts
        return [maths.over(maths.number(1), bottom), *maths.factors_of([top, *body])]
    if array.kind == "ratio" and array.parts[0].rank:
        above = _scaled(array.parts[0])
        return [array.with_parts([each, array.parts[1]]) if each.rank else each for each in above]
    return maths.factors_of([array])


def _is_reciprocal(value: Math) -> bool:
    """Whether it is 1/x, for an array x."""
    return value.kind == "ratio" and value.parts[:-1] == (maths.number(1),) and value.parts[1].rank > 0


def _has_variable_exponent(value: Math) -> bool:
    return value.kind == "power" and not value.text and value.parts[1].kind != "number"


def _as_matrix_power(value: Math) -> tuple[Math, int]:
    is_fixed = value.kind == "power" and not value.text and not _has_variable_exponent(value)
    return (value.parts[0], int(value.parts[1].text)) if is_fixed else (value, 1)


def _total(value: Math) -> Math:
    """The sum of all entries. That of a power times a vector shows the vector, since the power is not formed."""
    if (value.kind, value.rank) == ("matmul", 1) and _has_variable_exponent(value.parts[0]):
        return Math("matmul", (maths.transpose(ONES), *value.parts))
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
