"""How many axes each part of a formula's text has, as the reader finds them. Typesetting depends on it.

In `sum(A @ x)`, `A` has 2, `A @ x` has 1, and the sum has 0.
"""

import ast
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from identity_search.ir.formula.fault import Fault
from identity_search.ir.signature import K, Signature
from identity_search.read import notes
from identity_search.read.lower import FormulaReader, new_notes
from identity_search.read.reading import Scope
from identity_search.read.values import items
from identity_search.read.values.arrays import Tensor
from identity_search.read.values.items import Item


def ranks(tree: ast.expr, signature: Signature, k: K) -> Counter[ast.expr]:
    """A part that is never read, or that comes after a fault, has none."""
    reader = _Recorder(k)
    with suppress(Fault), notes.use_notes(new_notes(replace(signature, result=()), k)):
        reader.read(tree, Scope(reader.declared_names, reader.outside))
    return reader.ranks


class _Recorder(FormulaReader):
    def __init__(self, k: K) -> None:
        super().__init__(k)
        self.ranks: Counter[ast.expr] = Counter()

    def read(self, node: ast.expr, scope: Scope) -> Item:
        value = super().read(node, scope)
        self.ranks[node] = max(self.ranks[node], _rank(value))
        return value


def _rank(value: Item) -> int:
    if isinstance(value, items.Stream):
        value = tuple(item for _, item in items.leaves(value))
    if isinstance(value, tuple):
        return 1 + max(map(_rank, value), default=0)
    return len(value.axes) if isinstance(value, Tensor) else 0
