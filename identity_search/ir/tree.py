"""The one operation graph: immutable, interned applications of operations. A program is the tree of its result.

The search builds only trees of rules. Those are all that a scorer sees.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from identity_search.ir.graph import postorder
from identity_search.ir.operation import Entries, Operation
from identity_search.ir.signature import Shape

if TYPE_CHECKING:
    from identity_search.ops.contraction import Rule


@dataclass(frozen=True, eq=False)
class Tree:
    """Build trees with `leaf`, `ONE` and `apply`. Equal trees are then the same object."""

    operation: Operation | None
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
    rule: "Rule | None" = field(default=None, repr=False)
    """The operation, if it is a rule of a grammar."""

    def __hash__(self) -> int:
        return self.key

    @property
    def dims(self) -> dict[str, int]:
        """The dimension of each letter of the operation."""
        shapes = tuple([child.shape for child in self.children])
        return _bound(self.operation, shapes, self.shape) if self.operation else {}


_interned: WeakValueDictionary[tuple[object, ...], Tree] = WeakValueDictionary()

ONE = Tree(None, (), (), None, 0, 0)


def leaf(position: int, shape: Shape) -> Tree:
    return _interned.setdefault((position, shape), Tree(None, (), shape, position, 1, hash((position, shape))))


def apply(operation: Operation, *children: Tree, shape: Shape | None = None) -> Tree:
    """`shape` is needed only if the result has an axis that no operand has. Raises ValueError on a misfit."""
    dims = _bound(operation, tuple([child.shape for child in children]), shape)
    if shape is None:
        shape = tuple([dims[letter] for letter in operation.result])
    tree = _interned.get((operation, children, shape))
    if tree is None:
        key = hash((_digest(operation), shape, *(child.key for child in children)))
        degree = operation.degree([child.degree for child in children])
        tree = Tree(operation, children, shape, None, degree, key, operation.entries(children), operation.rule)
        tree = _interned.setdefault((operation, children, shape), tree)
    return tree


def with_children(tree: Tree, children: Iterable[Tree]) -> Tree:
    """The same operation on other operands of the same shapes."""
    operands = tuple(children)
    return apply(tree.operation, *operands, shape=tree.shape) if tree.operation and operands != tree.children else tree


def is_of_rules(tree: Tree) -> bool:
    """Whether the search could have built it, so that it has one diagram."""
    return all(node.rule or not node.operation for node in postorder([tree]))


def is_polynomial_program(tree: Tree) -> bool:
    """Whether it only adds and multiplies, so that the kernels can evaluate it modulo a prime."""
    return all(node.operation.is_modular(node) for node in postorder([tree]) if node.operation)


@lru_cache(maxsize=1 << 12)
def _digest(operation: Operation) -> int:
    return zlib.crc32(str(operation).encode())


@lru_cache(maxsize=1 << 14)
def _bound(operation: Operation, shapes: tuple[Shape, ...], result: Shape | None) -> dict[str, int]:
    dims = operation.bind(shapes, result)
    if dims is None:
        raise ValueError(f"the operation {operation} does not fit operands of shapes {shapes}")
    return dims
