"""The one expression type: an immutable, interned tree of rule applications."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from weakref import WeakValueDictionary

from identity_search.model.rule import Rule
from identity_search.model.signature import Shape


@dataclass(frozen=True, eq=False)
class Tree:
    """Build trees with `leaf`, `ONE` and `apply`. Equal trees are then the same object."""

    rule: Rule | None
    children: tuple["Tree", ...] = field(repr=False)
    shape: Shape
    input: int | None
    """At a leaf, the position of the input; None for the constant 1 and for inner nodes."""
    degree: int
    key: int = field(repr=False)
    """A structural hash that is the same in every process, to order trees repeatably."""

    def __hash__(self) -> int:
        return self.key

    @property
    def dims(self) -> dict[str, int]:
        """The dimension of each letter of the rule."""
        return _bound(self.rule, tuple(child.shape for child in self.children), self.shape) if self.rule else {}


_interned: WeakValueDictionary[tuple[object, ...], Tree] = WeakValueDictionary()

ONE = Tree(None, (), (), None, 0, 0)


def leaf(position: int, shape: Shape) -> Tree:
    return _interned.setdefault((position, shape), Tree(None, (), shape, position, 1, hash((position, shape))))


def apply(rule: Rule, *children: Tree, shape: Shape | None = None) -> Tree:
    """`shape` is needed only when the rule repeats along a new axis. Raises ValueError if the shapes do not fit."""
    dims = _bound(rule, tuple(child.shape for child in children), shape)
    if shape is None:
        shape = tuple(dims[letter] for letter in rule.result)
    tree = _interned.get((rule, children, shape))
    if tree is None:
        key = hash((zlib.crc32(str(rule).encode()), shape, *(child.key for child in children)))
        tree = Tree(rule, children, shape, None, sum(child.degree for child in children), key)
        tree = _interned.setdefault((rule, children, shape), tree)
    return tree


def postorder(roots: Iterable[Tree]) -> list[Tree]:
    """Each distinct subtree once, children first. Trees can be too deep for recursion, so walk them with this."""
    done: dict[Tree, None] = {}
    for root in roots:
        stack = [root]
        while stack:
            waiting = [child for child in stack[-1].children if child not in done]
            if waiting:
                stack.append(waiting[0])
            else:
                done[stack.pop()] = None
    return list(done)


@cache
def _bound(rule: Rule, shapes: tuple[Shape, ...], result: Shape | None) -> dict[str, int]:
    dims = rule.bind(shapes, result)
    if dims is None:
        raise ValueError(f"the rule {rule} does not fit operands of shapes {shapes}")
    return dims
