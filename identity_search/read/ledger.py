"""The running account of a formula that is being lowered: its size, its degree, and its cost as written.

An expression is paid for where it is written, once for each iteration of the loops around it. A new array costs its
entries and the sums inside them, and a view costs nothing. In a loop over n, `A @ B` costs n⁴ and `A.T[i]` costs n.
A library call whose work differs from that of its definition, as `cumsum` and `solve` do, says so with `charge`.
"""

from collections.abc import Iterable, Sequence
from itertools import product

from identity_search.ir.cost import Order, Scale, loops_over
from identity_search.ir.formula import analysis
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses
from identity_search.ir.signature import MAX_DEGREE
from identity_search.read import notes, positions
from identity_search.read.values import arrays
from identity_search.read.values.arrays import Numeric, Tensor
from identity_search.read.values.axes import UNNUMBERED, Axes, Interval, Pick, Selection, split_axes, split_places

MAX_OPERATIONS = 40_000
"""Loops of fixed length are written out, so a short text could otherwise take hours to read."""
MAX_DEPTH = 200
"""Later stages recurse over the graph, with a few Python frames for each level."""
MAX_SIZE_DEGREE = 4 * MAX_DEGREE


def _steps_of(binder: e.Binder) -> Order:
    """Bernoulli noise has two outcomes an entry. The normal has no finite sum, and is counted as two as well."""
    if isinstance(binder, e.Choice):
        return (Scale("power", (binder.dim, binder.count.dim)),)
    if isinstance(binder, e.Shuffle):
        return (Scale("factorial", (binder.dim,)),)
    if isinstance(binder, e.Noise):
        return (Scale("exponential", binder.shape, len(binder.values) or 2),) if binder.shape else ()
    if isinstance(binder, e.Range):
        lows, highs = (sorted(ends, key=lambda end: not end.free) for ends in e.ends_of(binder))
        for high, low in product(highs, lows):  # any two ends bound a clipped range, and those that slide come first
            if (length := positions.length_of(positions.minus(high, low))) is not None:
                return loops_over([length.dim])
    return loops_over(index.dim for index in (binder.indices if isinstance(binder, e.Tuples) else (binder.index,)))


def steps_in(clauses: Clauses) -> Order:
    """How often the body of these loops runs, if all their conditions hold: n·m for i in range(n), j in range(m)."""
    return tuple(factor for clause in clauses if not isinstance(clause, Node) for factor in _steps_of(clause))


def steps_over(axes: Axes) -> list[Order]:
    """The cost of visiting each entry of an array with these axes, as terms to add up."""
    return list(map(steps_in, _loops_over(axes, arrays.fresh_indices(axes))))


def charge(result: Numeric, work: Iterable[Order]) -> Numeric:
    """The result of a library call that takes this work, whatever loops its entries are defined by."""
    notes.current().charges.extend(work)
    return mark_paid(result)


def mark_paid(value: Numeric) -> Numeric:
    notes.current().paid.update(value.memory if isinstance(value, Tensor) else [value])
    return value


def _loops_over(axes: Axes, indices: Sequence[Node]) -> list[Clauses]:
    """Nests that bind these fresh indices. A selection has one for each of its branches."""
    choices: list[tuple[Clauses, ...]] = []
    for axis, index in zip(split_axes(axes), split_places(axes, indices), strict=True):
        if isinstance(axis, Selection):
            choices.append(axis.branches or ((),))
        elif isinstance(axis, Interval) and not axis.is_listed and isinstance(index, e.Index):
            choices.append(((e.Range(index, axis.start, axis.stop),),))
    return [sum(nests, ()) for nests in product(*choices)]


class Ledger:
    def __init__(self) -> None:
        self.orders: set[Order] = set()
        self._degrees: dict[Node, analysis.Span] = {}
        self._powers: dict[Node, int] = {}
        """The degree in sizes and positions."""
        self._operations = 0

    def count(self, operations: int = 1) -> None:
        self._operations += operations
        if self._operations > MAX_OPERATIONS:
            raise Fault(
                f"with its loops of fixed length written out, the formula passes the limit of {MAX_OPERATIONS:,} "
                "operations. Shorten those loops"
            )

    def pay(self, loops: Order, work: Iterable[Order] = ((),)) -> None:
        """Add to the cost this work and the pending `charge`s, each once for every iteration of `loops`."""
        charges = notes.current().charges
        self.orders.update(loops + order for order in (*work, *charges))
        charges.clear()

    def enter(self, value: Numeric, loops: Order | None) -> None:
        """Check the value against the limits, and add the cost of its new parts, times `loops`. None adds no cost."""
        indices = arrays.fresh_indices(axes := arrays.axes_of(value))
        node, around = arrays.entry(value, indices), dict[e.Binder, Order]()
        if loops is not None and isinstance(value, Tensor) and not value.memory <= notes.current().paid:
            nests = _loops_over(axes, indices)
            around = {loop: _steps_of(loop) for loop in nests[0] if not isinstance(loop, Node)}
            self.pay(loops, map(steps_in, nests))
        if node.depth > MAX_DEPTH:
            raise Fault(
                f"the formula has more than {MAX_DEPTH} operations that each need the last. "
                "Flatten it, or write a long product with chain or matrix_power"
            )
        self._book(node, loops, around)
        mark_paid(value)
        if self._degrees[node][1] > MAX_DEGREE:
            raise Fault(f"this has degree {self._degrees[node][1]:,}, and the limit is {MAX_DEGREE}. Lower it")
        if self._powers[node] > MAX_SIZE_DEGREE:
            raise Fault(f"the degree of this in the sizes is above the limit of {MAX_SIZE_DEGREE:,}. Lower it")

    def _book(self, node: Node, written: Order | None, around: dict[e.Binder, Order]) -> None:
        """`around` has the steps of the loops inside the expression. Only those that move a node count for it."""
        if node in self._degrees:
            return
        if isinstance(node, Pick):
            raise Fault(UNNUMBERED)
        paid = notes.current().paid
        written = None if node in paid else written
        paid.add(node)
        around = {binder: steps for binder, steps in around.items() if not node.free.isdisjoint(e.bound_by(binder))}
        if isinstance(node, e.Reduction):
            around[node.binder] = _steps_of(node.binder)
        elif isinstance(node, e.Array):
            around |= {e.Tuples((index,)): loops_over([index.dim]) for index in node.axes}
        if written is not None:
            self.orders.add(sum(around.values(), written))
        self.count(1 + len(node.children) // 8)
        for child in node.children:
            self._book(child, written, around)
        self._degrees[node] = analysis.own_degree(node, self._degrees, lambda _: True)
        below = [self._powers[child] for child in node.children]
        power = sum(below) if isinstance(node, e.Mul) else max(below, default=int(isinstance(node, e.Size | e.Index)))
        if isinstance(node, e.Entry):
            power = self._powers[node.array] if isinstance(node.array, e.Array) else 0
        self._powers[node] = power * (node.exponent if isinstance(node, e.Power) else 1)
