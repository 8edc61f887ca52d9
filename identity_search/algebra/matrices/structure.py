"""What the expansion of a square matrix shows: which terms are diagonal, and which have a low rank.

`U @ U.T + diag(d)` has two diagrams. In the first, the node of the sum is all that joins the row to the column, so the
rank is at most that node's size. In the second, the row is the column.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.matrices.arrays import array, at
from identity_search.algebra.normal_form import as_expansion
from identity_search.algebra.ring import Ring, Value, constant
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.small_sums import SmallSums
from identity_search.algebra.term_nodes import TermNodes
from identity_search.ir.cost import amount
from identity_search.ir.diagram import EQUAL, Diagram, Edge, flatten_pieces, merged_nodes
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.inequalities import Affine
from identity_search.ir.meaning import weight_as_node
from identity_search.ir.signature import Shape, Sizes
from identity_search.ir.weight import Weight

ROW, COLUMN, INNER = ~0, ~1, ~2
"""The free nodes of a matrix, and that which the two factors of a term share. Those of a batch follow."""

MOST_TERMS = 30
"""Of a low rank. More come from a power of a sum, and would never merge into few."""


class LowRank(NamedTuple):
    """Terms that add up to the product of two factors."""

    terms: Value
    left: Value
    right: Value
    inner: Shape
    """The dimension that the factors share. Empty for the rank 1."""


class Expansion:
    """Of an array, with the way back from terms to arrays. Raises `NoNormalForm` if there is none."""

    def __init__(
        self, matrix: e.Array, batch: Sequence[IndexAxis], ring: Ring, keeps: Callable[[Node, IndexScope], bool]
    ) -> None:
        """`batch` has the free indices of the matrix. Their nodes follow those of its axes and one that is spare."""
        self.ring = ring
        own = [IndexAxis(each, each.dim) for each in (*matrix.axes, Index(matrix.shape[0]))]
        self._batch = {
            ~place: node_of(Affine({axis.variable: 1}, -axis.start)) for place, axis in enumerate(batch, len(own))
        }
        self.value = Expander(Part(matrix.body, (*own, *batch)), ring, Policy(keeps)).run()
        self.minimum = ring.assumptions.minimum(as_expansion(self.value))
        self._nodes = TermNodes(ring.atoms)

    def as_array(self, value: Value, axes: dict[int, int]) -> e.Array:
        """`axes` has the dimension of each free node that becomes an axis."""

        def entry(*indices: Node) -> Node:
            places = self._batch | dict(zip(axes, indices, strict=True))
            return scalars.add(
                scalars.multiply(
                    [weight_as_node(Weight.of(weight)), *(self._nodes.piece(each, places) for each in diagram)]
                )
                for diagram, weight in value.items()
            )

        return array(tuple(axes.values()), entry)


class Structure(Expansion):
    def __init__(self, matrix: e.Array, batch: Sequence[IndexAxis], ring: Ring, sizes: Sizes) -> None:
        """Of two ways to factor a term, the thinner at `sizes` is taken."""
        self.dim, self._sizes = matrix.shape[0], sizes
        super().__init__(matrix, batch, ring, opens_squares(self.dim, ring))

    def is_diagonal(self, value: Value) -> bool:
        return all((EQUAL, (ROW, COLUMN)) in flatten_pieces(diagram)[1] for diagram in value)

    def diagonal(self, value: Value) -> Callable[[Node], Node]:
        """Its entry on the diagonal, given the place."""
        entries = self.ring.substitute(value, {COLUMN: ROW})
        if ROW in free_nodes(entries):
            vector = self.as_array(entries, {ROW: self.dim})
            return lambda place: at(vector, place)
        scalar = self.as_array(entries, {}).body
        return lambda _: scalar

    def matrix(self, value: Value) -> e.Array:
        return self.as_array(value, {ROW: self.dim, COLUMN: self.dim})

    def factors(self, update: LowRank) -> tuple[Node, e.Array, e.Array]:
        """A function of the sizes, and the two arrays that it multiplies."""
        inner, weight = dict(zip([INNER], update.inner, strict=False)), Weight.of(next(iter(update.left.values())))
        left = self.as_array(self.ring.multiply(update.left, constant(weight**-1)), {ROW: self.dim, **inner})
        return weight_as_node(weight), left, self.as_array(update.right, {**inner, COLUMN: self.dim})

    def batch_of(self, value: Value) -> set[int]:
        return free_nodes(value) & self._batch.keys()

    @cached_property
    def updates(self) -> list[LowRank]:
        """First those that differ within a batch, and then the thinnest."""
        found = [each for diagram in self.value if (each := self._low_rank(diagram))]
        merged = self._merge(found) if len(found) <= MOST_TERMS else []
        return sorted(merged, key=lambda each: (-len(self.batch_of(each.terms)), amount(each.inner, self._sizes)))

    def scaling(self) -> tuple[Value, Value, Value] | None:
        """For a single term: what scales its rows, what is left, and what scales its columns."""
        if len(self.value) != 1 or self.is_diagonal(self.value):
            return None
        [(diagram, weight)] = self.value.items()
        rows, middle, columns = constant(weight), constant(1), constant(1)
        for piece in diagram:
            factor: Value = {(piece,): 1}
            if (ends := free_nodes(factor)) >= {ROW, COLUMN}:
                middle = self.ring.multiply(middle, factor)
            elif COLUMN in ends:
                columns = self.ring.multiply(columns, self.ring.substitute(factor, {COLUMN: ROW}))
            else:
                rows = self.ring.multiply(rows, factor)
        return rows, middle, columns

    def _low_rank(self, diagram: Diagram) -> LowRank | None:
        size = partial(amount, sizes=self._sizes)
        splits = factorings({diagram: self.value[diagram]}, self._batch, self.ring)
        thin = (each for each in splits if not each.inner or size(each.inner) < size((self.dim,)))
        return min(thin, key=lambda each: (len(each.inner), size(each.inner)), default=None)

    def _merge(self, updates: Sequence[LowRank]) -> list[LowRank]:
        """u·vᵀ + w·vᵀ is one term, (u + w)·vᵀ, and likewise on the other side."""
        for first, second in combinations(updates, 2):
            if first.inner != second.inner or self.batch_of(first.terms) != self.batch_of(second.terms):
                continue
            both = first._replace(terms=first.terms | second.terms)
            others = [each for each in updates if each not in (first, second)]
            if ratio := self._ratio(second.right, first.right):
                left = self.ring.add(first.left, self.ring.multiply(second.left, ratio))
                return self._merge([both._replace(left=left), *others])
            if ratio := self._ratio(second.left, first.left):
                right = self.ring.add(first.right, self.ring.multiply(second.right, ratio))
                return self._merge([both._replace(right=right), *others])
        return list(updates)

    def _ratio(self, top: Value, bottom: Value) -> Value | None:
        """None unless it is a function of the sizes."""
        if not top or top.keys() != bottom.keys():
            return None
        ratio = constant(Weight.of(top[min(top)]) * Weight.of(bottom[min(top)]) ** -1)
        return None if self.ring.subtract(top, self.ring.multiply(bottom, ratio)) else ratio


def opens_squares(dim: int, ring: Ring) -> Callable[[Node, IndexScope], bool]:
    """Sums of square matrices are multiplied out. Other small sums stay whole, as do functions of two indices."""
    small = SmallSums(ring.atoms.signature)

    def keeps(node: Node, scope: IndexScope) -> bool:
        if isinstance(node, e.Call | e.Exponential | e.Less) and node.label != "conj":
            return node.has_input and len(node.free) > 1
        is_square = sum(scope[each].dim == dim for each in node.free if isinstance(each, Index)) > 1
        return not is_square and small(node, scope)

    return keeps


def factorings(term: Value, batch: Collection[int], ring: Ring) -> Iterator[LowRank]:
    """Each way to write a single term as a product of two factors. The left one gets the weight."""
    [(diagram, weight)] = term.items()
    dims, edges = flatten_pieces(diagram)
    edges = _on_batch(edges, batch)

    def side(own: Sequence[Edge], cut: Sequence[int]) -> Value:
        summed = sorted({node for _, nodes in own for node in nodes if node >= 0} - set(cut))
        new = {node: place for place, node in enumerate(summed)} | dict.fromkeys(cut, INNER)
        moved = [(label, tuple(new.get(node, node) for node in nodes)) for label, nodes in own]
        return ring.graph([dims[node] for node in summed], moved)

    for cut in [[], *([node] for node in range(len(dims)))]:
        right = _reached_from(COLUMN, edges, cut)
        if not any(ROW in nodes for _, nodes in right):
            left = ring.multiply(side([edge for edge in edges if edge not in right], cut), constant(weight))
            yield LowRank(term, left, side(right, cut), tuple(dims[node] for node in cut))


def free_nodes(value: Value) -> set[int]:
    return {node for diagram in value for _, nodes in flatten_pieces(diagram)[1] for node in nodes if node < 0}


def _on_batch(edges: Sequence[Edge], batch: Collection[int]) -> list[Edge]:
    """[i = b]·A[i, j] as [i = b]·A[b, j], which shows its rank."""
    roots = merged_nodes(nodes for label, nodes in edges if label == EQUAL)
    new = {root: node for node, root in roots.items() if node in batch}
    members = {node: new.get(root, root) for node, root in [*roots.items(), *((each, each) for each in new)]}
    moved = [(label, tuple(members.get(node, node) for node in nodes)) for label, nodes in edges if label != EQUAL]
    return moved + [(EQUAL, pair) for pair in members.items() if pair[0] != pair[1]]


def _reached_from(start: int, edges: Sequence[Edge], cut: Collection[int]) -> list[Edge]:
    """The edges that are joined to a free node through summed nodes, other than those of the cut."""
    reached = [start]
    for node in reached:
        touching = (nodes for _, nodes in edges if node in nodes)
        reached += {each for nodes in touching for each in nodes if each >= 0} - {*reached, *cut}
    return [edge for edge in edges if not set(reached).isdisjoint(edge[1])]
