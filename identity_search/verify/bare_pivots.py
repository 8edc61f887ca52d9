"""A program that inverts matrices of its own and has no safe route, as one side of a comparison."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Undefined
from identity_search.verify.precise.number import Objects
from identity_search.verify.program_side import ProgramSide


class BarePivots(ProgramSide):
    """It claims nothing where a pivot is singular, so that to have no value there is no difference."""

    def value_at(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> Objects:
        values = super().value_at(inputs, sizes, budget)
        if not all(each.is_finite for each in values.flat):
            raise Undefined("a pivot is singular")
        return values
