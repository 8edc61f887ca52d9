"""A rule is a contraction signature, with an optional condition on the order of two indices."""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from identity_search.errors import BadInput
from identity_search.ir.operations import Worded
from identity_search.ir.signature import Shape

LETTERS = "ijklmnopqrstuvwxyzabcdefgh" + string.ascii_uppercase


@dataclass(frozen=True)
class Rule(Worded):
    """Build one with `Rule.parse`, which names the letters in order of appearance so that equal rules compare equal.

    It means what `einsum` means, and more: a letter only in the result repeats (`i->ij`), and a letter twice in the
    result fills a diagonal (`i->ii`). `where` keeps the terms in which one index is below another: a triangular mask
    if both are in the result (`ij->ij if i<j`), a running sum if one is summed and the other new (`i->j if i<=j`).
    """

    where: tuple[str, str, str] | None = None
    """The lower index, `<` or `<=`, and the upper index."""

    @staticmethod
    @cache
    def parse(text: str) -> "Rule":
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

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has no order and no diagonal."""
        return not self.where and all(len(set(word)) == len(word) for word in (*self.operands, self.result))

    @property
    def is_running_sum(self) -> bool:
        return bool(self.where and self.summed)

    @property
    def loops(self) -> str:
        """The letters whose sizes multiply to the cost."""
        return self.result if self.is_running_sum else self.letters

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
