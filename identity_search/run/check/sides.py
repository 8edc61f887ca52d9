"""The things that `check` compares: formulas, Python functions, and the terms of a saved result."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import islice
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, normal_form
from identity_search.budget import Budget
from identity_search.formula.expression import Formula
from identity_search.model.answer import Answer
from identity_search.model.diagram import AT_MOST, LESS, Expansion, expanded
from identity_search.model.signature import Signature, Sizes
from identity_search.model.target import OutOfReach, Residues, Undefined
from identity_search.modular.combine import Products
from identity_search.modular.evaluate import WIDTH
from identity_search.modular.field import balanced, primes
from identity_search.modular.reconstruct import Remainders
from identity_search.target.formula import FormulaTarget
from identity_search.target.function.constants import size_hints
from identity_search.target.function.file import load_function
from identity_search.target.function.opaque import FunctionTarget

Exact = NDArray[Any]
"""Python integers and Fractions."""

_EFFORT = 8 * PROOF_EFFORT
_MAX_PRIMES = 400
_TERMS_PER_TICK = 100


class Side(Protocol):
    name: str
    signature: Signature

    def normal_form(self) -> NormalForm:
        """Raises `NoNormalForm`."""

    def seconds(self, sizes: Sizes, samples: int) -> float:
        """About how long that many samples take."""

    def exact(self, inputs: Sequence[Residues], sizes: Sizes) -> Exact:
        """The value on one sample of small integers. Raises `Undefined` or `OutOfReach`."""


class FormulaSide:
    def __init__(self, name: str, formula: Formula, seed: int, budget: Budget) -> None:
        self.name = name
        self.signature = formula.signature
        self.target = FormulaTarget(formula, seed)
        self.landmarks = self.target.landmarks
        self.hints: Sequence[int] = ()
        self.least = (1,) * len(formula.signature.dims)
        self._formula = formula
        self._budget = budget

    def normal_form(self) -> NormalForm:
        return normal_form(self._formula, self._budget, _EFFORT)

    def seconds(self, sizes: Sizes, samples: int) -> float:
        return self.target.seconds(sizes, samples)

    def residues(self, inputs: Sequence[Residues], sizes: Sizes, prime: int) -> Residues:
        return balanced(self.target.evaluate(inputs, sizes, prime, self._budget), prime)

    def exact(self, inputs: Sequence[Residues], sizes: Sizes) -> Exact:
        return _reconstructed(self, inputs, sizes)


class FunctionSide:
    def __init__(self, reference: str, signature: Signature, seed: int, budget: Budget) -> None:
        function = load_function(reference)
        self.name = "the function"
        self.target = FunctionTarget(function, signature, seed, budget)
        self.signature = self.target.signature
        self.landmarks = self.target.landmarks
        self.hints: Sequence[int] = size_hints(function)
        """Numbers in the code. Unlike landmarks they are guesses, so a check may leave the costly ones out."""
        self._budget = budget

    def normal_form(self) -> NormalForm:
        raise NoNormalForm("it is known only by its values")

    def seconds(self, sizes: Sizes, samples: int) -> float:
        return samples * self.target.work(sizes)

    def exact(self, inputs: Sequence[Residues], sizes: Sizes) -> Exact:
        return self.target.value_at(inputs, sizes, self._budget)


class ResultSide:
    """Of a saved result, only the terms and the sizes that it claims are read."""

    def __init__(self, answer: Answer, budget: Budget) -> None:
        self.name = "the result"
        self.signature = answer.signature
        self.landmarks: tuple[int, ...] = ()
        self.least = tuple(max(size, 1) for size in answer.minimum)
        self._terms = answer.terms
        self._products = Products([term.factors for term in answer.terms], answer.signature.result)
        self._budget = budget

    def normal_form(self) -> NormalForm:
        total: Expansion = {}
        for start in range(0, len(self._terms), _TERMS_PER_TICK):
            self._budget.tick()
            for diagram, weight in expanded(
                self.signature.inputs, self._terms[start : start + _TERMS_PER_TICK]
            ).items():
                total[diagram] = weight + total.get(diagram, 0)
        total = {diagram: weight for diagram, weight in total.items() if weight}
        if any(label in (LESS, AT_MOST) for diagram in total for piece in diagram for label, _ in piece.edges):
            raise NoNormalForm("it has running sums or triangular masks, for which the order matters")
        return NormalForm(total, self.least)

    def seconds(self, sizes: Sizes, samples: int) -> float:
        moving = 1e-9 * self._products.footprint(sizes, samples)
        return max(samples, WIDTH) * self._products.work(sizes) + moving

    def residues(self, inputs: Sequence[Residues], sizes: Sizes, prime: int) -> Residues:
        try:
            values = {weight: weight.at(sizes) for weight in {term.weight for term in self._terms}}
        except ZeroDivisionError:
            raise Undefined("a weight divides by zero") from None
        self._budget.reserve(self._products.footprint(sizes, inputs[0].shape[-1]), "the terms of the result")
        try:
            return self._products.total([values[t.weight] for t in self._terms], inputs, sizes, prime, self._budget)
        except ZeroDivisionError as error:
            raise OutOfReach(str(error)) from None

    def exact(self, inputs: Sequence[Residues], sizes: Sizes) -> Exact:
        return _reconstructed(self, inputs, sizes)


Reference = FormulaSide | FunctionSide
"""A side that chooses the samples."""
Claim = FormulaSide | ResultSide
"""A side that can be evaluated on any sample."""


def _reconstructed(side: Claim, inputs: Sequence[Residues], sizes: Sizes) -> Exact:
    """Add primes until two in a row change nothing."""
    remainders: Remainders | None = None
    guesses: list[list[Fraction]] = []
    for prime in islice(primes(0), _MAX_PRIMES):
        values = side.residues([array[..., None] for array in inputs], sizes, prime)[..., 0]
        remainders = remainders or Remainders(values.size)
        remainders.add(values.ravel(), prime)
        guesses = [*guesses[-2:], remainders.guess()]
        if guesses.count(guesses[-1]) == 3:
            return np.array(guesses[-1], dtype=object).reshape(values.shape)
    raise OutOfReach("the value has thousands of digits")
