"""A formula for every k, as the slow side of a comparison. Its values are those of its members, each read by itself.

So nothing that reads or sums out a symbolic k has a part in them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.formula.expression import Formula
from identity_search.ir.signature import Sizes, extents
from identity_search.ir.target import Arithmetic, OutOfReach, Undefined
from identity_search.read.lower import lower
from identity_search.verify.oracles.formula import FormulaTarget
from identity_search.verify.precise.number import Objects

HIGHEST_MEMBER = 9
"""Reading a member takes longer than evaluating it at small sizes, and one this high has few sizes in reach."""


class FamilyTarget(FormulaTarget):
    """Its last dimension is k."""

    def __init__(self, formula: Formula, seed: int = 0) -> None:
        super().__init__(formula, seed)
        self.is_modular = False
        self._member = cache(self._read_member)

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        member = self._member(sizes[-1])
        return member.seconds(sizes[:-1], samples, "precise") if member else math.inf

    def value_at(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> Objects:
        return self._shaped(self._member_at(sizes).value_at(inputs, sizes[:-1], budget), sizes)

    def approximate(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> NDArray[Any]:
        return self._shaped(self._member_at(sizes).approximate(inputs, sizes[:-1], budget), sizes)

    def _shaped(self, values: NDArray[Any], sizes: Sizes) -> NDArray[Any]:
        """An axis of length k is no axis of the first member."""
        return values.reshape(extents(self.signature.result, sizes))

    def _member_at(self, sizes: Sizes) -> FormulaTarget:
        if member := self._member(sizes[-1]):
            return member
        raise OutOfReach("k is too high") if sizes[-1] > HIGHEST_MEMBER else Undefined("this k has no member")

    def _read_member(self, k: int) -> FormulaTarget | None:
        signature = self.signature
        own = replace(signature, dims=signature.dims[:-1], integers=signature.integers[:-1], result=())
        try:
            return FormulaTarget(lower(self.formula.text, own, k, self.formula.taylor)) if k <= HIGHEST_MEMBER else None
        except BadInput:
            return None
