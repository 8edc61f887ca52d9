"""What a formula is lowered to: a graph of scalar expressions.

Nodes are immutable, shared, and compared by identity, so a walk has to memoise by node. Every node stands for one
number, once its `free` variables are bound. Loops of a fixed length have been unrolled.

A *position* is an integer expression over `Constant`, `Size`, `Index`, `Image`, `Add`, `Mul`, `Power`, `Modulo`,
`Quotient`, `Equal`, `Less`, `Where`, and `Call` of `abs`, `sign`, `maximum` and `minimum`. A *condition* is 0 or 1, and
compares positions or values: `not c` is `scalars.negation(c)`, which is `1 - c`, `a and b` is
`Where(a, b)`, and `a or b` is `1 - Where(1 - a, 1 - b)`. Both can be used as numbers.

A `Sum` may be used many times, as in `Mul((s, s))`, and each use sums on its own. Two sums side by side may share a
binder, as a mean and its count do, but a variable is never bound again inside its own binder.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from identity_search.ir.cost import Cost
from identity_search.ir.length import Length
from identity_search.ir.signature import Shape, Signature

Law: TypeAlias = Literal["values", "bernoulli", "normal"]


@dataclass(frozen=True, eq=False)
class Shuffle:
    """A variable, and its binder: all n! permutations of a dimension. `Image` reads it."""

    dim: int


@dataclass(frozen=True, eq=False)
class Noise:
    """A variable, and its binder: an array with independent entries. `Entry` reads it.

    With the law `values`, a `Sum` is the plain sum over every way to fill the array from `values`. With `bernoulli`
    (1 with probability `chance`, else 0) and the standard `normal`, a `Sum` is the expectation.
    """

    shape: Shape
    law: Law
    values: tuple[Fraction, ...] = ()
    chance: "Node | None" = None


@dataclass(frozen=True, eq=False)
class Node:
    children: tuple["Node", ...] = field(init=False, repr=False)
    """Every node directly below, with the array of an `Entry` and the bounds or chance of a binder."""
    free: frozenset["Variable"] = field(init=False, repr=False)
    has_input: bool = field(init=False, repr=False)
    """Whether an input or noise is read anywhere below."""
    is_complex: bool = field(init=False, repr=False)
    """Whether its value may be complex when the inputs are as declared."""
    depth: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        children = self._children()
        free = frozenset().union(*(child.free for child in children), self._reads()) - self._binds()
        object.__setattr__(self, "children", children)
        object.__setattr__(self, "free", free)
        reads_input = isinstance(self, Entry) and not isinstance(self.array, Array)
        object.__setattr__(self, "has_input", reads_input or any(child.has_input for child in children))
        object.__setattr__(self, "is_complex", self._is_complex())
        object.__setattr__(self, "depth", 1 + max((child.depth for child in children), default=0))

    def _children(self) -> tuple["Node", ...]:
        values = parts_of(self).values()
        parts = (part for value in values for part in (value if isinstance(value, tuple) else (value,)))
        return tuple(part for part in parts if isinstance(part, Node))

    def _is_complex(self) -> bool:
        return any(child.is_complex for child in self.children)

    def _reads(self) -> set["Variable"]:
        return set()

    def _binds(self) -> set["Variable"]:
        return set()


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: Fraction


@dataclass(frozen=True, eq=False)
class Size(Node):
    """The size of a declared dimension, or the value of an `integer` input."""

    dim: int


@dataclass(frozen=True, eq=False)
class Index(Node):
    """A variable that runs along a dimension; as a number, its position, from 0.

    The dimension may be a `Length.dim`. Under a `Range` it says only which declared dimension is the likeliest home.
    """

    dim: int

    def _reads(self) -> set["Variable"]:
        return {self}


@dataclass(frozen=True, eq=False)
class Image(Node):
    """`p[position]`, for a permutation p."""

    shuffle: Shuffle
    position: Node

    def _reads(self) -> set["Variable"]:
        return {self.shuffle}


@dataclass(frozen=True, eq=False)
class Array(Node):
    """`body` at every value of `axes`, each over its whole dimension. The one node that is no number: see `Entry`."""

    axes: tuple[Index, ...]
    body: Node

    @property
    def shape(self) -> Shape:
        return tuple(axis.dim for axis in self.axes)

    def _children(self) -> tuple[Node, ...]:
        return (self.body,)

    def _binds(self) -> set["Variable"]:
        return set(self.axes)


@dataclass(frozen=True, eq=False)
class Entry(Node):
    """An entry of an input (given by its place in the signature), of noise, or of a computed array.

    A scalar input has no indices. Indices are positions; as in Python, a negative one counts from the end.
    """

    array: int | Noise | Array
    indices: tuple[Node, ...]
    of_complex: bool = False
    """Whether it reads an input that is declared complex."""

    def shape_in(self, signature: Signature) -> Shape:
        """Of the array that it reads."""
        return (signature.inputs[self.array] if isinstance(self.array, int) else self.array).shape

    def _is_complex(self) -> bool:
        return self.of_complex or super()._is_complex()

    def _reads(self) -> set["Variable"]:
        return {self.array} if isinstance(self.array, Noise) else set()


@dataclass(frozen=True, eq=False)
class Add(Node):
    terms: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Mul(Node):
    factors: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Power(Node):
    base: Node
    exponent: int
    """At least 2."""


@dataclass(frozen=True, eq=False)
class Inverse(Node):
    """1 / value."""

    value: Node


@dataclass(frozen=True, eq=False)
class Exponential(Node):
    """A power whose exponent is not a fixed whole number, as in `2**(n - 1)`, `g**(i - j)` and `x[i]**1.5`."""

    base: Node
    exponent: Node


@dataclass(frozen=True, eq=False)
class Call(Node):
    """One of the functions in `ir.elementary`."""

    function: str
    arguments: tuple[Node, ...]

    def _is_complex(self) -> bool:
        is_real = self.function in ("abs", "real", "imag")
        return self.function == "imaginary_unit" or (not is_real and super()._is_complex())


@dataclass(frozen=True, eq=False)
class MatrixCall(Node):
    """The entry at `indices` of `inv`, `pinv`, `solve` or `det` of matrices. The axes of a batch are free in them.

    The second operand of `solve` is a matrix or a vector, and `det` has no indices.
    """

    function: str
    operands: tuple[Array, ...]
    indices: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Extreme(Node):
    """The largest or the smallest value of `body`, over a whole dimension. Undefined if that is empty."""

    function: Literal["max", "min"]
    index: Index
    body: Node
    is_shift: bool = False
    """Whether it only keeps an exponential in range, so that the formula has the same value with 0 in its place."""

    def _children(self) -> tuple[Node, ...]:
        return (self.body,)

    def _binds(self) -> set["Variable"]:
        return {self.index}


@dataclass(frozen=True, eq=False)
class Factorial(Node):
    position: Node


@dataclass(frozen=True, eq=False)
class Modulo(Node):
    """Python's `%`, on positions."""

    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Quotient(Node):
    """Python's `//`, on positions."""

    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Equal(Node):
    """1 if two positions or values are equal, else 0."""

    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Less(Node):
    """1 if the left position or value is below the right one, else 0."""

    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Where(Node):
    """`condition * body`, except that the body need not be defined where the condition is 0."""

    condition: Node
    body: Node


@dataclass(frozen=True, eq=False)
class Range:
    """Binds `index` to `range(low, high)`, for two positions. A whole dimension is a `Tuples` of one index."""

    index: Index
    low: Node
    high: Node


@dataclass(frozen=True, eq=False)
class Tuples:
    """Binds indices of one dimension to all distinct values, or to all increasing ones. One index takes every value."""

    indices: tuple[Index, ...]
    increasing: bool = False


Variable: TypeAlias = Index | Shuffle | Noise
Binder: TypeAlias = Range | Tuples | Shuffle | Noise


def bound_by(binder: Binder) -> tuple[Variable, ...]:
    if isinstance(binder, Range):
        return (binder.index,)
    return binder.indices if isinstance(binder, Tuples) else (binder,)


@dataclass(frozen=True, eq=False)
class Sum(Node):
    """A mean is a sum times the `Inverse` of a count."""

    binder: Binder
    body: Node

    def _children(self) -> tuple[Node, ...]:
        if isinstance(self.binder, Range):
            return (self.binder.low, self.binder.high, self.body)
        if isinstance(self.binder, Noise) and self.binder.chance is not None:
            return (self.binder.chance, self.body)
        return (self.body,)

    def _binds(self) -> set[Variable]:
        return set(bound_by(self.binder))


def bound_in(node: Node) -> tuple[Variable, ...]:
    """The variables that this node itself binds."""
    if isinstance(node, Sum):
        return bound_by(node.binder)
    return node.axes if isinstance(node, Array) else (node.index,) if isinstance(node, Extreme) else ()


def parts_of(node: Node | Binder) -> dict[str, object]:
    """What it was made from, by the names of its fields."""
    return {each.name: getattr(node, each.name) for each in fields(node) if each.init}


def with_operands(node: Node, change: Callable[[Node], Node]) -> Node:
    """The same operation on changed operands, with nothing folded. A binder stays as it is."""

    def changed(part: object) -> Any:
        if isinstance(part, tuple):
            return tuple(map(changed, part))
        return change(part) if isinstance(part, Node) else part

    if isinstance(node, Sum | Array | Extreme):
        return replace(node, body=change(node.body))
    return replace(node, **{name: changed(part) for name, part in parts_of(node).items()})


def walk(root: Node) -> list[Node]:
    """Every node once, children before parents."""
    seen: set[Node] = set()
    order = []
    stack = [(root, False)]
    while stack:
        node, finished = stack.pop()
        if finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((child, False) for child in reversed(node.children))
    return order


@dataclass(frozen=True, eq=False)
class Formula:
    """The result at `axes` is `body`. A scalar has no axes."""

    text: str
    """As the user wrote it."""
    signature: Signature
    """With the shape of the result."""
    axes: tuple[Index, ...]
    body: Node
    cost: Cost
    """Of computing it as written."""
    k: int | None = None
    taylor: int | None = None
    """The order at which a series was cut off; None if the formula holds none, and so is exact."""
    conditions: tuple[Length, ...] = ()
    """The graph means what the text does only where none of these is negative, as `x[:w] @ y[:w]` may need."""
    assumes_real: bool = False
    """Whether complex values in an input that is not declared so would change what the text means, as in `vdot`."""
    warnings: tuple[str, ...] = ()
    """Sentences on the places where the formula does not mean what Python would compute."""

    @property
    def result(self) -> Array:
        """All entries as one node. If the body only reads an array, entry by entry, it is that array."""
        match self.body:
            case Entry(Array() as array, self.axes) if not array.free and array.shape == tuple(
                each.dim for each in self.axes
            ):
                return array
        return Array(self.axes, self.body)


def is_position(node: Node) -> bool:
    return not node.has_input and all(map(_is_position_step, walk(node)))


def _is_position_step(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function in ("abs", "sign", "maximum", "minimum")
    if isinstance(node, Constant):
        return node.value.denominator == 1
    return isinstance(node, Size | Index | Image | Add | Mul | Power | Modulo | Quotient | Equal | Less | Where)


def ends_of(binder: Range) -> tuple[list[Node], list[Node]]:
    """Positions that the index is at least, and those that it is below. `range(max(a, b), c)` has two of the first."""
    return arguments_of(binder.low, "maximum"), arguments_of(binder.high, "minimum")


def arguments_of(node: Node, function: str) -> list[Node]:
    """Of nested calls of `maximum` or `minimum`, as of one call. Any other node is the only argument."""
    is_call = isinstance(node, Call) and node.function == function
    return [part for each in node.children for part in arguments_of(each, function)] if is_call else [node]


def terms_of(node: Node) -> tuple[Node, ...]:
    """Those of a sum, or the node alone."""
    return node.terms if isinstance(node, Add) else (node,)
