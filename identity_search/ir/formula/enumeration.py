"""The nodes for a sum that visits every state of some noise. The algebra takes each for an atom."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.graph import transform
from identity_search.ir.signature import Shape


@dataclass(frozen=True)
class States:
    """All the arrays of one shape whose entries are among some values."""

    shape: Shape
    values: tuple[Fraction, ...]
    level: int
    """How many enumerations nest inside its own. That tells it from them, and is the same in equal formulas."""


@dataclass(frozen=True, eq=False)
class StateEntry(Node):
    """An entry of the state that an `Enumerated` is at. To all that lies between the two, it is like an input."""

    states: States
    indices: tuple[Node, ...]

    @property
    def label(self) -> Hashable:
        return self.states

    def _reads_input(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Enumerated(Node):
    """The sum of the body over all the states or, if it `is_log`, the logarithm of the sum of its exponential."""

    states: States
    body: Node
    is_log: bool

    @property
    def label(self) -> Hashable:
        return self.states, self.is_log


@dataclass(frozen=True, eq=False)
class Either(Node):
    """The first where a test of the sizes holds, and else the second. The other one is never computed."""

    test: Node
    first: Node
    second: Node


def with_entries(root: Node, noise: e.Noise, read: Callable[[tuple[Node, ...]], Node]) -> Node:
    """With another value for each entry of the noise, given its indices."""

    def change(node: Node, children: Sequence[Node]) -> Node:
        is_entry = isinstance(node, e.Entry) and node.array is noise
        return read(tuple(children)) if is_entry else e.with_children(node, children)

    return transform([root], change)[0]
