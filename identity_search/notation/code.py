"""Source text that knows when it needs brackets."""

from collections.abc import Sequence
from typing import NamedTuple

COMPARISON, SUM, PRODUCT, MATRIX_PRODUCT, POWER, ATOM = range(6)


class Code(NamedTuple):
    text: str
    level: int = ATOM
    """How tightly its outermost operator binds."""

    def at(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    def then(self, suffix: str) -> "Code":
        """With an index, a method call or a transpose after it."""
        return Code(self.at(ATOM) + suffix)


UNIT = Code("1")


def call(function: str, *arguments: Code | str | int) -> Code:
    return Code(f"{function}({', '.join(each.text if isinstance(each, Code) else str(each) for each in arguments)})")


def product(left: Code, operator: str, right: Code, level: int = PRODUCT) -> Code:
    """Brackets keep the order of evaluation, and keep the two kinds of product apart."""
    return Code(f"{left.text if left.level == level else left.at(POWER)} {operator} {right.at(POWER)}", level)


def signed_sum(summands: Sequence[tuple[int, Code]]) -> Code:
    (sign, first), *rest = summands
    if not rest and sign > 0:
        return first
    text = first.text if sign > 0 else f"-{first.at(PRODUCT)}"
    return Code(text + "".join(f" {'+' if sign > 0 else '-'} {code.at(PRODUCT)}" for sign, code in rest), SUM)
