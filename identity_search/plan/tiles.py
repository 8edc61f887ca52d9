"""The safe route: a formula as typed, at chosen entries, and with no array much larger than its inputs.

`sum(abs(x[:, None] - x))` has an n×n array. It becomes the sum of a vector, whose entries are made a tile at a time.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from identity_search.ir.cost import Cost, amount, loops_over
from identity_search.ir.graph import postorder, transform
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.signature import Shape, Signature, Sizes
from identity_search.ir.tree import Tree, apply, with_children
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.ops.convolution import Convolution
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.reduction import Reduce
from identity_search.ops.repair import Parameter, Routine, SafeRoute, Tiled, Work
from identity_search.ops.solvers import Solver
from identity_search.ops.tensor_algebra import TensorAlgebra
from identity_search.plan.factors import Factor, apply_operation, dims_of, on_axes, operands_of, reapply, weighted_sum
from identity_search.plan.rows import ROW, at_places, has_lanes, joined_axes
from identity_search.plan.slicing import gather

MATRIX_PRODUCT_SHARE = Fraction(1, 32)
"""BLAS does about so many multiplications in the time that any other step takes for one entry."""

CONVOLUTION_SHARE = 64
"""Its transforms take about as long as so many other steps do."""

DENSE_COPY_SHARE = Fraction(1000)
"""For each entry of a sparse input, which the safe route copies to a dense array. It keeps that under a gigabyte."""


def work_of(steps: Iterable[Tree]) -> Work:
    shares: Counter[Shape] = Counter()
    for step in steps:
        if step.operation and step.operation.memory(step) != "view":
            is_product = (step.rule and step.rule.multiplies_matrices) or _is_by_elimination(step)
            share = CONVOLUTION_SHARE if isinstance(step.operation, Convolution) else 1
            for shape in step.operation.loops(step):
                shares[tuple(sorted(shape))] += MATRIX_PRODUCT_SHARE if is_product else share  # type: ignore[assignment]
    return tuple((Fraction(share), shape) for shape, share in sorted(shares.items()) if shape)


def _is_by_elimination(step: Tree) -> bool:
    if isinstance(step.operation, Solver):
        return True
    return isinstance(step.operation, LinearAlgebra | TensorAlgebra) and step.operation.function != "pinv"


def parameter(name: str, like: Tree) -> Tree:
    return apply(Parameter((), LETTERS[: len(like.shape)], name, like.entries), shape=like.shape)


class Tiling:
    """Two dimensions follow the declared ones: the number of chosen entries, and that of the rows in a tile."""

    def __init__(self, signature: Signature, typical: Sizes, has_gradients: bool = False) -> None:
        self._signature, self.has_gradients = signature, has_gradients
        self.count, self._tile = len(signature.dims), len(signature.dims) + 1
        self.has_room = self._tile < MAX_DIMS
        self._sizes = (*typical, 2 * max(typical, default=1), 1)  # so that the chosen entries are tiled first
        self._small = Cost.of(map(loops_over, [(self.count,), *(each.shape for each in signature.inputs)]))

    def places(self, rank: int) -> tuple[Tree, ...]:
        """The positions of the chosen entries, along each of so many axes."""
        return tuple(_positions(f"places{axis + 1}", self.count) for axis in range(rank))

    def safe_route(self, typed: Tree) -> SafeRoute:
        places = self.places(len(typed.shape))
        entries = at_places(on_axes(typed), dict(enumerate(places))).tree
        work = work_of(postorder([entries]))
        each = tuple((share, _without(shape, self.count)) for share, shape in work if self.count in shape)
        fixed = [(share, shape) for share, shape in work if self.count not in shape]
        fixed += [(DENSE_COPY_SHARE, each.shape) for each in self._signature.inputs if each.sparse]
        return SafeRoute(Routine("as_typed", (self.in_tiles(entries),), places=places), tuple(fixed), each)

    def whole_route(self, typed: Tree) -> SafeRoute:
        """All the entries are computed, and the chosen ones are read."""
        places = self.places(len(typed.shape))
        entries = gather(
            on_axes(self.in_tiles(typed)), {axis: Factor(each, (ROW,)) for axis, each in enumerate(places)}
        )
        return SafeRoute(Routine("all_as_typed", (entries.tree,), places=places), work_of(postorder([typed])), ())

    def in_tiles(self, program: Tree) -> Tree:
        """Each small step that reads a large one is computed a tile at a time, if its operation allows."""
        done: dict[Tree, Tree] = {}

        def tiled(step: Tree) -> Tree:
            if step not in done:
                if (step is program or not self._is_large(step)) and (axis := self._axis_to_tile(step)) is not None:
                    rows, finish = _split(step, axis)
                    routine, captured = self._routine(rows)
                    width = work_of(each for each in postorder(routine.results) if self._tile in each.shape)
                    width = tuple((share, _without(shape, self._tile)) for share, shape in width)
                    apart = [Factor(tiled(each), fresh_nodes(each, at)) for at, each in enumerate(captured, 1)]
                    whole = apply_operation(Tiled, apart, rows.nodes, dims_of([rows]), routine=routine, width=width)
                    done[step] = (
                        _finish(step, whole) if finish else weighted_sum([(1, whole)], on_axes(step).nodes).tree
                    )
                else:
                    done[step] = with_children(step, map(tiled, step.children))
            return done[step]

        return tiled(program)

    def _is_large(self, step: Tree) -> bool:
        if self.count in step.shape:
            return len(step.shape) > 1
        return not Cost.of([loops_over(step.shape)]).is_within(self._small)

    def _axis_to_tile(self, step: Tree) -> int | None:
        """The node of the longest axis of its large operands. One that is kept wins a tie, and needs no second step."""
        if not has_lanes(step):
            return None
        result = on_axes(step)
        large = [each for each in operands_of(result) if self._is_large(each.tree)]
        dims = dims_of(large)
        is_fold = isinstance(fold := step.operation, Reduce) and fold.can_split(step) and not self._shares_ties(fold)
        can_split = is_fold or (step.rule is not None and step.rule.is_plain)
        nodes = [node for node in dims if (node in result.nodes or can_split) and all(node in f.nodes for f in large)]
        nodes = [node for node in nodes if node not in joined_axes(step)]
        if step.entries != "number":
            nodes = [node for node in nodes if node == 0]
        return max(nodes, key=lambda node: (amount((dims[node],), self._sizes), node in result.nodes), default=None)

    def _shares_ties(self, fold: Reduce) -> bool:
        """Whether all the entries that tie get equal shares of a gradient, which a maximum of maxima would not give."""
        return self.has_gradients and fold.monoid.selects and fold.tie == "shared" and len(fold.summed) > 1

    def _routine(self, rows: Factor) -> tuple[Routine, list[Tree]]:
        """For some of the rows, with the steps that it reads and that are the same for all."""
        places = _positions("rows", self._tile)
        tile = at_places(rows, {rows.nodes[0]: places}).tree
        moving = {places}
        for step in postorder([tile]):
            if not moving.isdisjoint(step.children) or self._tile in step.shape:
                moving.add(step)
        read = (child for step in postorder([tile]) if step in moving for child in step.children)
        captured = [each for each in dict.fromkeys(read) if each not in moving and is_worth_keeping(each)]
        stand_ins = {each: parameter(f"kept{at + 1}", each) for at, each in enumerate(captured)}
        [body] = transform([tile], lambda step, children: stand_ins.get(step) or with_children(step, children))
        return Routine("tile", (body,), tuple(stand_ins.values()), (places,)), captured


def _positions(name: str, dim: int) -> Tree:
    return apply(Parameter((), "i", name, "integer"), shape=(dim,))


def is_worth_keeping(step: Tree) -> bool:
    """Every routine has the inputs, and can make a constant or a range of positions by itself."""
    steps = postorder([step])
    is_given = any(each.input is not None or isinstance(each.operation, Parameter) for each in steps)
    return step.operation is not None and is_given


def fresh_nodes(step: Tree, number: int) -> tuple[int, ...]:
    return tuple(-number * MAX_DIMS * 4 - axis for axis in range(len(step.shape)))


def _split(step: Tree, node: int) -> tuple[Factor, bool]:
    """The step with this node first, and whether that is a summed one, which is then still to be reduced."""
    result = on_axes(step)
    nodes = (node, *(each for each in result.nodes if each != node))
    if node in result.nodes:
        return weighted_sum([(1, result)], nodes), False
    assert step.operation
    return reapply(step.operation, operands_of(result), nodes, dims_of([result])), True


def _finish(step: Tree, partial: Factor) -> Tree:
    assert isinstance(step.operation, Rule | Reduce)
    return reapply(step.operation, [partial], on_axes(step).nodes).tree


def _without(shape: Sequence[int], dim: int) -> Shape:
    return tuple(each for each in shape if each != dim)
