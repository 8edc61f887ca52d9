"""The step for a `recurrence`, given the programs of its operands."""

import itertools
from collections.abc import Callable, Sequence

from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.scalars import ONE
from identity_search.ir.length import Length, is_fixed
from identity_search.ops.states import Recurrence
from identity_search.plan.factors import Factor, all_nodes, apply_operation, weighted_sum

_FEW_DIGITS = 2**12
"""A constant whose denominator divides this, as that of 0.75 does, is a float as it stands."""


def recurrence_step(call: e.MatrixCall, solve: Callable[[e.Array], Factor], scope: IndexScope) -> Factor:
    """`solve` gives an operand, with the axes of its batch first. The result has them first too."""
    operands = [_along_steps(each, solve) for each in call.operands]
    (a, b, *_), (matrix, terms, *_) = operands, call.operands
    rank = len(terms.axes)
    time, *state = b.nodes[-rank:]
    cores = [[time, *state, a.nodes[-1]][-len(matrix.axes) :], [time, *state], state or a.nodes[-1:]]
    batches = [each._replace(nodes=each.nodes[: -len(core)]) for each, core in zip(operands, cores, strict=False)]
    joined = [Factor(each.tree, (*each.nodes, *core)) for each, core in zip(batches, cores, strict=False)]
    batch = [node for node in all_nodes(joined) if any(node in each.nodes for each in batches)]
    rows = scope.new_node(call.shape[0]) if len(operands) == 3 else time
    entries = _entries(matrix.body, matrix.axes[-rank:])
    is_listed = all(len(place) == rank for place in entries) and is_fixed(matrix.shape[-1])
    places = itertools.product(range(Length.of(matrix.shape[-1]).offset if is_listed else 0), repeat=rank)
    gaps = "".join(str(int(place not in entries)) for place in places)
    return apply_operation(
        Recurrence,
        joined,
        (*batch, rows, *state),
        scope.dims,
        rank=rank,
        gaps=gaps if "1" in gaps else "",
        is_rounded=not all(map(_is_exact, entries.values())),
    )


def _along_steps(array: e.Array, solve: Callable[[e.Array], Factor]) -> Factor:
    """One that is written out is computed with its steps last, since NumPy is slow in short inner loops."""
    first, *others = array.axes
    if is_fixed(first.dim) or () in _entries(array.body, others):
        return solve(array)
    value = solve(e.Array((*others, first), array.body))
    *batch, steps = value.nodes
    cut = len(batch) - len(others)
    return weighted_sum([(1, value)], (*batch[:cut], steps, *batch[cut:]))


def _entries(body: Node, axes: Sequence[e.Index]) -> dict[tuple[int, ...], Node]:
    """Those that are not 0, by their places, as far as the array is written out along these axes."""
    found: dict[tuple[int, ...], Node] = {}
    for term in e.terms_of(body):
        test, inner = term.children if isinstance(term, e.Where) else (term, ONE)
        if not (isinstance(test, e.Equal) and test.left in axes[:1] and isinstance(test.right, e.Constant)):
            return {(): body}
        found.update({(int(test.right.value), *place): each for place, each in _entries(inner, axes[1:]).items()})
    return found


def _is_exact(entry: Node) -> bool:
    match entry:
        case e.Constant(value):
            return _FEW_DIGITS % value.denominator == 0
        case e.Mul((e.Constant(-1), inner)) | e.Where(_, inner) | e.Entry(e.Array(_, inner)):
            return _is_exact(inner)
    return isinstance(entry, e.Entry) or e.is_position(entry)
