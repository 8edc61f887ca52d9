"""The formula language's `recurrence`, and powers of a matrix to an index or a size, which are one."""

from collections.abc import Sequence

from identity_search.ir.cost import Scale, loops_over
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.powers import Exponent, Powered
from identity_search.ir.graph import postorder
from identity_search.read import ledger, notes, positions
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Numeric, axes_of, describe
from identity_search.read.values.axes import Axis


def recurrence(coefficients: Numeric, terms: Numeric, start: Numeric | None = None) -> Numeric:
    """y[t] = terms[t] + Σ_k coefficients[k]·y[t − 1 − k], or y[t] = terms[t] + coefficients @ y[t − 1] for rows."""
    given = [coefficients, terms] if start is None else [coefficients, terms, start]
    own, (*steps, last) = axes_of(terms), axes_of(coefficients) or (None,)
    pairs = [(last, side) for side in (*own[1:], *axes_of(start or scalars.ZERO))]
    pairs += zip(steps[::-1], own[::-1], strict=False)
    has_ranks = len(own) in (1, 2) and len(axes_of(coefficients)) - len(own) in (0, 1)
    has_ranks &= start is None or len(axes_of(start)) == 1
    if not has_ranks or not all(one is other or ax.common_axis(one, other) for one, other in pairs):
        raise Fault(
            "shape mismatch: recurrence takes [p], [n] and a start [p], or [d,d], [n,d] and a start [d]. Coefficients "
            f"that vary have n in front. These are {', '.join(map(describe, given))}"
        )
    operands = tuple(map(arrays.as_array, given))
    if len(own) == 1 and start is not None:
        positions.require(ax.as_interval(last).length)
    shape = e.MatrixCall("recurrence", operands, ()).shape
    axes = tuple(ax.of_length(ax.of_dimension(dim).stop) for dim in shape)
    result = arrays.view(axes, lambda at: e.MatrixCall("recurrence", operands, tuple(at)))
    return ledger.charge(result, [loops_over((*shape, operands[0].shape[-1]))])


def variable_power(x: Numeric, side: Axis, exponent: Node) -> Numeric:
    """Each column is a recurrence that starts from a column of the identity. Its cost as written is by squaring."""
    known = notes.current()
    sizes = {node.dim for node in postorder([exponent]) if isinstance(node, e.Size)}
    if known.is_function and not exponent.free and any(dim in sizes for _, dim in known.signature.integers):
        raise Fault("the exponent of matrix_power must be fixed, so that the algebra can share the powers")
    share = Exponent.of(exponent)
    top, spare = (node_of(share.top), share.divisor - 1) if share else (exponent, 0)
    most = next(positions.upper_bounds(positions.plus(top, spare)), None)
    if most is None or not ((share and share.is_exact) or positions.require(top)):
        raise Fault("the exponent of matrix_power must be fixed, or else linear in indices and sizes and not negative")
    terms = arrays.as_array(arrays.constant_array((ax.between(scalars.ZERO, most), side)))
    ledger.mark_paid(terms)

    def at(indices: Sequence[Node]) -> Node:
        *front, row, column = indices
        matrix = arrays.view((side, side), lambda at: arrays.entry(x, [*front, *at]))
        start = arrays.view((side,), lambda at: scalars.equal(at[0], column))
        return Powered("recurrence", (arrays.as_array(matrix), terms, arrays.as_array(start)), (exponent, row))

    squarings = Scale("logarithm", terms.shape[:1])
    work = [(*order, squarings) for order in ledger.steps_over((*axes_of(x), side))]
    return ledger.charge(arrays.view(axes_of(x), at), work)
