"""An array that a library call returned."""

from collections.abc import Hashable
from dataclasses import dataclass

from identity_search.ir.formula.expression import Array
from identity_search.ir.library import TypedCall


@dataclass(frozen=True, eq=False)
class Called(Array):
    """Its body is the definition, and its one child. Only a pass that may keep the call has to know more.

    It has no free variable, and may have no axis.
    """

    call: TypedCall
    operands: tuple[Array, ...]

    @property
    def label(self) -> Hashable:
        return self.call
