"""The one operation graph: immutable, interned applications of operations. A program is the tree of its result.

The search builds only trees of rules. Those are all that a scorer sees.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from weakref import WeakValueDictionary

from identity_search.ir.graph import postorder
from identity_search.ir.operations import (
    COMPARISONS,
    CONNECTIVES,
    Combine,
    Entries,
    Entrywise,
    Gather,
    Positions,
    Raised,
    Slice,
    Worded,
)
from identity_search.ir.relations import Ranking, Relation, Sorted
from identity_search.ir.signature import Shape
from identity_search.ir.sparse_steps import GATHERING, SparseStep
from identity_search.ops.contraction import Rule


@dataclass(frozen=True, eq=False)
class Tree:
    """Build trees with `leaf`, `ONE` and `apply`. Equal trees are then the same object."""

    operation: Worded | None
    """None for an input and for the number 1."""
    children: tuple["Tree", ...] = field(repr=False)
    shape: Shape
    input: int | None
    """At a leaf, the position of the input; None for the constant 1 and for inner nodes."""
    degree: int
    """In the inputs, if the tree is a polynomial. Otherwise it only orders trees."""
    key: int = field(repr=False)
    """A structural hash that is the same in every process, to order trees repeatably."""
    entries: Entries = "number"

    def __hash__(self) -> int:
        return self.key

    @property
    def rule(self) -> Rule | None:
        return self.operation if isinstance(self.operation, Rule) else None

    @property
    def dims(self) -> dict[str, int]:
        """The dimension of each letter of the operation."""
        shapes = tuple([child.shape for child in self.children])
        return _bound(self.operation, shapes, self.shape) if self.operation else {}


_interned: WeakValueDictionary[tuple[object, ...], Tree] = WeakValueDictionary()

ONE = Tree(None, (), (), None, 0, 0)


def leaf(position: int, shape: Shape) -> Tree:
    return _interned.setdefault((position, shape), Tree(None, (), shape, position, 1, hash((position, shape))))


def apply(operation: Worded, *children: Tree, shape: Shape | None = None) -> Tree:
    """`shape` is needed only if the result has an axis that no operand has. Raises ValueError on a misfit."""
    dims = _bound(operation, tuple([child.shape for child in children]), shape)
    if shape is None:
        shape = tuple([dims[letter] for letter in operation.result])
    tree = _interned.get((operation, children, shape))
    if tree is None:
        key = hash((_digest(operation), shape, *(child.key for child in children)))
        tree = Tree(operation, children, shape, None, _degree(operation, children), key, _entries(operation, children))
        tree = _interned.setdefault((operation, children, shape), tree)
    return tree


def rebuilt(tree: Tree, children: Iterable[Tree]) -> Tree:
    """The same operation on other operands of the same shapes."""
    return apply(tree.operation, *children, shape=tree.shape) if tree.operation else tree


def is_of_rules(tree: Tree) -> bool:
    """Whether the search could have built it, so that it has one diagram."""
    return all(node.rule or not node.operation for node in postorder([tree]))


def is_polynomial_program(tree: Tree) -> bool:
    """Whether it only adds and multiplies, so that the kernels can evaluate it modulo a prime."""
    return all(isinstance(node.operation, Rule | Combine | Raised | None) for node in postorder([tree]))


@lru_cache(maxsize=1 << 12)
def _digest(operation: Worded) -> int:
    return zlib.crc32(str(operation).encode())


def _degree(operation: Worded, children: tuple[Tree, ...]) -> int:
    degrees = [child.degree for child in children]
    if isinstance(operation, SparseStep) and operation.function in GATHERING:
        return degrees[0]
    if isinstance(operation, Combine | Entrywise | Sorted):
        return max(degrees, default=0)
    return sum(degrees) * (operation.exponent if isinstance(operation, Raised) else 1)


def _entries(operation: Worded, children: tuple[Tree, ...]) -> Entries:
    if isinstance(operation, Relation):
        return "relation"
    if isinstance(operation, Positions | Ranking):
        return "whole"
    if isinstance(operation, Slice | Gather | Sorted) or getattr(operation, "function", None) in GATHERING:
        return children[0].entries
    if not isinstance(operation, Entrywise) or operation.function in ("number", "factorial", "power"):
        return "number"
    if operation.function in (*COMPARISONS, *CONNECTIVES):
        return "truth"
    return "whole" if operation.function == "whole" else children[-1].entries if children else "number"


@lru_cache(maxsize=1 << 14)
def _bound(operation: Worded, shapes: tuple[Shape, ...], result: Shape | None) -> dict[str, int]:
    dims = operation.bind(shapes, result)
    if dims is None:
        raise ValueError(f"the operation {operation} does not fit operands of shapes {shapes}")
    return dims
