"""What a formula is lowered to: a graph of scalar expressions.

Nodes are immutable, shared, and compared by identity, so a walk has to memoise by node. Every node stands for one
number, once its `free` variables are bound. Loops of a fixed length have been unrolled.

A *position* is an integer expression in sizes and indices: see `is_position`. A *condition* is 0 or 1, and compares
positions or values: `not c` is `Not(c)`, `a and b` is `Where(a, b)`, and `a or b` is `Not(Where(Not(a), Not(b)))`.
Both can be used as numbers. An entry of a binary input is no condition but a number, and its opposite is `1 - m`.

A `Reduction` may be used many times, as in `Mul((s, s))`, and each use loops on its own. Two of them side by side may
share a binder, as a mean and its count do, but a variable is never bound again inside its own binder.

A pass asks a node for the facts that `Node` lists, and names a class only to make it or to match it.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import cache
from typing import Any, Literal, TypeAlias, TypeGuard

from identity_search.ir.cost import Cost, Order
from identity_search.ir.elementary import ELEMENTARY
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.monoids import SUM, FoldTie, Monoid
from identity_search.ir.signature import K, Shape, Signature

Law: TypeAlias = Literal["values", "uniform", "bernoulli", "normal"]
ChoiceOrder: TypeAlias = Literal["any", "distinct", "increasing", "not falling"]
Smoothness: TypeAlias = Literal["smooth", "bends", "jumps"]

PIECEWISE = ("abs", "sign", "maximum", "minimum")
"""The functions that are linear between the places where they compare."""
LOG_PARTITIONS = {"logtransfer": 3, "logdet": 2}
"""Those of `ops.partition`, with the axes that each takes."""
SERIES = ("subsets", "multisets", "moments", "cumulants")
"""The generating functions of `ir.formula.series`."""
DETERMINANTS = ("det", "tensordet")


@dataclass(frozen=True, eq=False)
class Shuffle:
    """A variable, and its binder: all n! permutations of a dimension. `Image` reads it."""

    dim: int


@dataclass(frozen=True, eq=False)
class Choice(Shuffle):
    """The same for all sequences of `count` places along a dimension, where the count is no fixed number."""

    count: Length
    order: ChoiceOrder


@dataclass(frozen=True, eq=False)
class Noise:
    """A variable, and its binder: an array with independent entries. `Entry` reads it.

    With the law `values`, a sum is the plain sum over every way to fill the array from `values`. With `bernoulli`
    (1 with probability `chance`, else 0) and the standard `normal`, a sum is the expectation. So it is with
    `uniform` over the values, which only a rule makes.
    """

    shape: Shape
    law: Law
    values: tuple[Fraction, ...] = ()
    chance: "Node | None" = None


@dataclass(frozen=True, eq=False)
class LoopState:
    """A variable: what a Python variable holds when an iteration of a loop starts. `Previous` reads it."""


@dataclass(frozen=True, eq=False)
class Node:
    children: tuple["Node", ...] = field(init=False, repr=False)
    """Every node directly below, with the array of an `Entry` and the bounds or chance of a binder."""
    free: frozenset["Variable"] = field(init=False, repr=False)
    has_input: bool = field(init=False, repr=False)
    """Whether an input or noise is read anywhere below."""
    is_complex: bool = field(init=False, repr=False)
    """Whether its value may be complex when the inputs are as declared."""
    is_condition: bool = field(init=False, repr=False)
    """Whether it is a comparison, or comparisons joined by `and` and `not`."""
    depth: int = field(init=False, repr=False)
    spelling: "Node | None" = field(default=None, init=False, repr=False)
    """The arithmetic as it was typed, where that has been folded. It is no child: see `ir.formula.rounded`."""

    def __post_init__(self) -> None:
        children = self._children()
        free, has_input, depth = frozenset(self._reads()), self._reads_input(), 0
        for child in children:
            free, has_input = free | child.free, has_input or child.has_input
            depth = child.depth if child.depth > depth else depth
        object.__setattr__(self, "children", children)
        object.__setattr__(self, "free", free.difference(self.bound))
        object.__setattr__(self, "has_input", has_input)
        object.__setattr__(self, "is_complex", self._is_complex())
        object.__setattr__(self, "is_condition", self._is_condition())
        object.__setattr__(self, "depth", 1 + depth)

    # The facts below are about the node's own operation, whatever its operands are.

    @property
    def label(self) -> Hashable:
        """Equal for two nodes that apply the same function to their children."""
        return type(self).__name__

    @property
    def bound(self) -> tuple["Variable", ...]:
        """The variables that it binds."""
        return ()

    @property
    def is_arithmetic(self) -> bool:
        """Whether it only reads, adds or multiplies, so that it is a polynomial in its operands."""
        return False

    @property
    def makes_position(self) -> bool:
        """Whether it is a position if its operands are."""
        return False

    @property
    def is_partial(self) -> bool:
        """Whether it has no value, or overflows, at some operands."""
        return False

    @property
    def needs_real(self) -> bool:
        """Whether complex operands that are taken for real ones would change what it means."""
        return self.smoothness != "smooth"

    @property
    def smoothness(self) -> Smoothness:
        """`abs` bends and `sign` jumps."""
        return "smooth"

    @property
    def pivots(self) -> bool:
        """Whether a library computes it by comparing rounded values of its own, as in finding a rank."""
        return False

    def _children(self) -> tuple["Node", ...]:
        children = []
        for part in parts_of(self).values():
            if isinstance(part, Node):
                children.append(part)
            elif isinstance(part, tuple):
                children += [each for each in part if isinstance(each, Node)]
        return tuple(children)

    def _is_complex(self) -> bool:
        return any(child.is_complex for child in self.children)

    def _reads(self) -> set["Variable"]:
        return set()

    def _reads_input(self) -> bool:
        return False

    def _is_condition(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: Fraction
    is_arithmetic = True

    @property
    def label(self) -> Hashable:
        return "Constant", self.value

    @property
    def makes_position(self) -> bool:
        return self.value.denominator == 1


@dataclass(frozen=True, eq=False)
class NonFinite(Node):
    """inf or nan, while a formula is read. Each is a variable too, so that `free` shows where it is."""

    name: Literal["inf", "nan"]
    is_partial = True

    @property
    def label(self) -> Hashable:
        return self.name

    def _reads(self) -> set["Variable"]:
        return {self}

    def _reads_input(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Size(Node):
    """The size of a declared dimension, or the value of an `integer` input."""

    dim: int
    is_arithmetic = makes_position = True

    @property
    def label(self) -> Hashable:
        return "Size", self.dim


@dataclass(frozen=True, eq=False)
class Index(Node):
    """A variable that runs along a dimension; as a number, its position, from 0.

    The dimension may be a `Length.dim`. Under a `Range` it says only which declared dimension is the likeliest home.
    """

    dim: int
    is_arithmetic = makes_position = True

    @property
    def label(self) -> Hashable:
        return self

    def _reads(self) -> set["Variable"]:
        return {self}


@dataclass(frozen=True, eq=False)
class Image(Node):
    """`p[position]`, for a permutation p."""

    shuffle: Shuffle
    position: Node
    makes_position = True

    @property
    def label(self) -> Hashable:
        return self.shuffle

    def _reads(self) -> set["Variable"]:
        return {self.shuffle}


@dataclass(frozen=True, eq=False)
class Array(Node):
    """`body` at every value of `axes`, each over its whole dimension. The one node that is no number: see `Entry`."""

    axes: tuple[Index, ...]
    body: Node
    is_arithmetic = True

    @property
    def bound(self) -> tuple[Index, ...]:
        return self.axes

    @property
    def shape(self) -> Shape:
        return tuple(axis.dim for axis in self.axes)

    def _children(self) -> tuple[Node, ...]:
        return (self.body,)


@dataclass(frozen=True, eq=False)
class Entry(Node):
    """An entry of an input (given by its place in the signature), of noise, or of a computed array.

    A scalar input has no indices. Indices are positions; as in Python, a negative one counts from the end.
    """

    array: int | Noise | Array
    indices: tuple[Node, ...]
    of_complex: bool = False
    """Whether it reads an input that is declared complex."""
    is_arithmetic = True

    @property
    def label(self) -> Hashable:
        return "Entry", self.array

    def shape_in(self, signature: Signature) -> Shape:
        """Of the array that it reads."""
        return (signature.inputs[self.array] if isinstance(self.array, int) else self.array).shape

    def _is_complex(self) -> bool:
        return self.of_complex or super()._is_complex()

    def _reads(self) -> set["Variable"]:
        return {self.array} if isinstance(self.array, Noise) else set()

    def _reads_input(self) -> bool:
        return not isinstance(self.array, Array)


@dataclass(frozen=True, eq=False)
class Previous(Node):
    """An entry of a `LoopState`, while a loop is read. Its closed form then takes its place."""

    state: LoopState
    indices: tuple[Node, ...]
    of_complex: bool = False

    @property
    def label(self) -> Hashable:
        return self.state

    @property
    def is_partial(self) -> bool:
        """A single number may turn out to be inf."""
        return not self.indices

    def _is_complex(self) -> bool:
        return self.of_complex

    def _reads(self) -> set["Variable"]:
        return {self.state}

    def _reads_input(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Add(Node):
    terms: tuple[Node, ...]
    is_arithmetic = makes_position = True


@dataclass(frozen=True, eq=False)
class Mul(Node):
    factors: tuple[Node, ...]
    is_arithmetic = makes_position = True

    def _is_condition(self) -> bool:
        return all(factor.is_condition for factor in self.factors)


@dataclass(frozen=True, eq=False)
class Power(Node):
    base: Node
    exponent: int
    """At least 2."""
    is_arithmetic = makes_position = True

    @property
    def label(self) -> Hashable:
        return "Power", self.exponent


@dataclass(frozen=True, eq=False)
class Inverse(Node):
    """1 / value."""

    value: Node
    is_partial = True


@dataclass(frozen=True, eq=False)
class Exponential(Node):
    """A power whose exponent is not a fixed integer, as in `2**(n - 1)`, `g**(i - j)` and `x[i]**1.5`."""

    base: Node
    exponent: Node
    is_partial = needs_real = True


@dataclass(frozen=True, eq=False)
class Call(Node):
    """One of the functions in `ir.elementary`."""

    function: str
    arguments: tuple[Node, ...]
    needs_real = True

    @property
    def label(self) -> Hashable:
        return self.function

    @property
    def makes_position(self) -> bool:
        return self.function in PIECEWISE

    @property
    def is_partial(self) -> bool:
        return ELEMENTARY[self.function].safe is not None

    @property
    def smoothness(self) -> Smoothness:
        if self.function in ("sign", "floor", "ceil"):
            return "jumps"
        return "bends" if self.function in PIECEWISE else "smooth"

    def _is_complex(self) -> bool:
        is_real = self.function in ("abs", "real", "imag")
        return self.function == "imaginary_unit" or (not is_real and super()._is_complex())


@dataclass(frozen=True, eq=False)
class MatrixCall(Node):
    """The entry at `indices` of `inv`, `pinv`, `solve`, `det` or `recurrence`. The axes of a batch are free in them.

    The second operand of `solve` is a matrix or a vector, and `det` has no indices. `ops.states` defines the last.
    `tensorinv`, `tensorsolve` and `tensordet` take a matrix whose rows run over the first half of its axes.
    """

    function: str
    operands: tuple[Array, ...]
    indices: tuple[Node, ...]
    is_partial = True

    @property
    def pivots(self) -> bool:
        return self.function not in ("recurrence", *SERIES, *LOG_PARTITIONS)

    @property
    def shape(self) -> Shape:
        """Of the array that it is an entry of."""
        match self.function, [each.shape for each in self.operands]:
            case "recurrence", [_, (steps, *state), (order,)]:
                return (Length.of(steps) + (1 if state else Length.of(order))).dim, *state
            case "inv" | "pinv", [matrix]:
                return matrix[::-1]
        return () if self.function in (*DETERMINANTS, *LOG_PARTITIONS) else self.operands[-1].shape

    @property
    def label(self) -> Hashable:
        return (self.function, self.operands[0].shape) if self.function in SERIES else self.function

    @property
    def needs_real(self) -> bool:
        return self.function == "pinv"


class FinePinv(MatrixCall):
    """`numpy.linalg.pinv`, which keeps smaller singular values than `lstsq` and the other libraries do."""


@dataclass(frozen=True, eq=False)
class Factorial(Node):
    position: Node
    is_partial = True


@dataclass(frozen=True, eq=False)
class Modulo(Node):
    """Python's `%`, on positions."""

    left: Node
    right: Node
    makes_position = is_partial = True


@dataclass(frozen=True, eq=False)
class Quotient(Node):
    """Python's `//`, on positions."""

    left: Node
    right: Node
    makes_position = is_partial = True


@dataclass(frozen=True, eq=False)
class Share(Node):
    """The floor or ceiling of `count / (a / b) * (c / d)` as Python's floats compute it, for a count from 0 up."""

    rounding: Literal["floor", "ceil"]
    arguments: tuple[Node, ...]
    """The count, and the positive integer constants a, b, c and d."""
    makes_position = True

    @property
    def label(self) -> Hashable:
        return f"float_{self.rounding}"

    @property
    def ratios(self) -> list[Fraction]:
        """The divisor and the factor."""
        a, b, c, d = (each.value for each in self.arguments[1:] if isinstance(each, Constant))
        return [a / b, c / d]

    @property
    def most_times(self) -> int:
        """It is at most this many times the count."""
        divisor, factor = self.ratios
        return math.floor(factor / divisor) + 1

    def at(self, count: int) -> int:
        divisor, factor = map(float, self.ratios)
        return (math.floor if self.rounding == "floor" else math.ceil)(count / divisor * factor)


@dataclass(frozen=True, eq=False)
class Comparison(Node):
    """Of two positions or values: 1 if it holds, else 0."""

    left: Node
    right: Node
    makes_position = True

    @property
    def smoothness(self) -> Smoothness:
        return "jumps"

    def _is_condition(self) -> bool:
        return True


class Equal(Comparison):
    """left == right."""


@dataclass(frozen=True, eq=False)
class Less(Comparison):
    """left < right."""

    holds_on_nan: bool = field(default=False, kw_only=True)
    """Whether it stands for `not left >= right`, so that its negation is `left >= right` on floats too."""


@dataclass(frozen=True, eq=False)
class Not(Node):
    """1 where the condition is 0, else 0. `scalars.negation` makes it."""

    condition: Node
    makes_position = True

    def _is_condition(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Where(Node):
    """`condition * body`, except that the body need not be defined where the condition is 0."""

    condition: Node
    body: Node
    is_arithmetic = makes_position = True

    def _is_condition(self) -> bool:
        return self.condition.is_condition and self.body.is_condition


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


Variable: TypeAlias = Index | Shuffle | Noise | LoopState | NonFinite
Binder: TypeAlias = Range | Tuples | Shuffle | Noise


def bound_by(binder: Binder) -> tuple[Variable, ...]:
    if isinstance(binder, Range):
        return (binder.index,)
    return binder.indices if isinstance(binder, Tuples) else (binder,)


@dataclass(frozen=True, eq=False)
class Reduction(Node):
    """`body` over a loop, folded by a monoid. An empty loop gives the unit, or 0 if there is none.

    A mean is a sum times the `Inverse` of a count. What relies on addition has to ask `is_sum`. Any other is a *fold*,
    and binds one index. An extreme that is directly inside another has terms wherever that one's condition holds.
    """

    monoid: Monoid
    binder: Binder
    body: Node
    condition: Node | None = None
    """A fold skips the iterations where it fails. A sum has a `Where` in its body for that."""
    tie: FoldTie = "shared"

    @property
    def label(self) -> Hashable:
        binder = self.binder
        return self.monoid, self.tie, binder.increasing if isinstance(binder, Tuples) else binder

    @property
    def bound(self) -> tuple[Variable, ...]:
        return bound_by(self.binder)

    @property
    def is_arithmetic(self) -> bool:
        return self.monoid == SUM

    @property
    def smoothness(self) -> Smoothness:
        return "jumps" if self.monoid.is_positional else "bends" if self.monoid.selects else "smooth"

    def _children(self) -> tuple[Node, ...]:
        inside = (self.condition, self.body) if self.condition else (self.body,)
        if isinstance(self.binder, Range):
            return (self.binder.low, self.binder.high, *inside)
        if isinstance(self.binder, Noise) and self.binder.chance is not None:
            return (self.binder.chance, self.body)
        return inside


class Shift(Reduction):
    """A maximum that only keeps an exponential in range, so that the formula has the same value with 0 in its place."""


def sum_over(binder: Binder, body: Node) -> Reduction:
    return Reduction(SUM, binder, body)


def is_sum(node: object) -> TypeGuard[Reduction]:
    return isinstance(node, Reduction) and node.monoid == SUM


def is_fold(node: object) -> TypeGuard[Reduction]:
    return isinstance(node, Reduction) and node.monoid != SUM


def without_not(condition: Node) -> Node:
    return condition.condition if isinstance(condition, Not) else condition


def parts_of(node: Node | Binder) -> dict[str, object]:
    """What it was made from, by the names of its fields."""
    kind: type = type(node)
    return {name: getattr(node, name) for name in _part_names(kind)}


@cache
def _part_names(kind: type) -> list[str]:
    return [each.name for each in fields(kind) if each.init]


def with_operands(node: Node, change: Callable[[Node], Node]) -> Node:
    """The same operation on changed operands, with nothing folded. The variables that it binds stay the same."""

    def map_field(part: object) -> Any:
        if isinstance(part, tuple):
            return tuple(map(map_field, part))
        return change(part) if isinstance(part, Node) else part

    if isinstance(node, Reduction):
        binder = node.binder
        if isinstance(binder, Range) and (ends := (change(binder.low), change(binder.high))) != node.children[:2]:
            binder = Range(binder.index, *ends)
        return replace(node, binder=binder, body=change(node.body), condition=map_field(node.condition))
    if isinstance(node, Array):
        return replace(node, body=change(node.body))
    return replace(node, **{name: map_field(part) for name, part in parts_of(node).items()})


def with_children(node: Node, children: Sequence[Node]) -> Node:
    """The node itself, if they are its own."""
    if tuple(children) == node.children:
        return node
    if isinstance(node, Array):  # what a subclass knows of its old body may not hold of the new one
        return Array(node.axes, children[0])
    return with_operands(node, dict(zip(node.children, children, strict=True)).__getitem__)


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
    k: K = None
    taylor: int | None = None
    """The order at which a series was cut off; None if the formula holds none, and so is exact."""
    conditions: tuple[Length, ...] = ()
    """The graph means what the text does only where none of these is negative, as `x[:w] @ y[:w]` may need."""
    assumes_real: bool = False
    """Whether complex values in an input that is not declared so would change what the text means, as in `vdot`."""
    orders: tuple[Order, ...] = ()
    """The terms of its cost, with the loops of a fixed length that an order of growth leaves out."""
    warnings: tuple[str, ...] = ()
    """Sentences on the places where the formula does not mean what Python would compute."""
    skips_nan: bool = False
    """Whether the function may pass over a nan, as `np.fmax` does, where the graph would give nan."""
    changes_arguments: bool = False
    """Whether the function writes into an input."""
    is_boolean: bool = False
    unit_axes: tuple[int, ...] = ()
    """The places of the result's axes of length 1, which `axes` leaves out."""
    widened: tuple[int, ...] = ()
    """The inputs that it casts to float64."""
    has_spectrum: bool = False
    """Whether its text has eigenvalues or singular values, whose sums the graph holds as traces."""

    @property
    def result(self) -> Array:
        """All entries as one node. If the body only reads an array, entry by entry, it is that array."""
        shape = tuple(each.dim for each in self.axes)
        match self.body:
            case Entry(Array() as array, self.axes) if not array.free and array.shape == shape:
                return array
        return Array(self.axes, self.body)


def is_position(node: Node) -> bool:
    """Whether it is an integer made of sizes and indices, with + - * // %, comparisons and piecewise functions."""
    return not node.has_input and all(part.makes_position for part in postorder([node]))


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
