"""Moving the sums around a power of a matrix into its recurrence, so that only vectors are multiplied.

`matrix_power(A, i)` is read as a recurrence from each column of the identity. `matrix_power(A, i) @ x` becomes the one
recurrence from x.
"""

from collections.abc import Callable
from contextlib import suppress

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import inequality, node_of
from identity_search.ir.formula.powers import Powered
from identity_search.ir.formula.substitution import rewrite_nodes, variables_of
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import rewrite
from identity_search.read import positions
from identity_search.read.divisibility import factors_of
from identity_search.read.evaluation import evaluate_at
from identity_search.read.linear_terms import Term, array_of, coefficient_at, split_linear
from identity_search.read.values import axes as ax


class _Transposed(e.Array):
    """The transpose of the matrix that was typed. It is turned back if that takes no more vectors."""


def apply_powers(root: Node) -> Node:
    has_power = any(isinstance(node, Powered) for node in postorder([root]))
    return rewrite_nodes(root, MATRIX_POWERS, None, []) if has_power else root


@rewrite("power on the thin side", "Aⁱ·x = recurrence(A, 0, x)[i], and xᵀ·Aⁱ likewise", "x is the same for every i")
def start_from_vector(node: Node, _: None) -> Node | None:
    return _rewrite_terms(node, _as_start)


@rewrite("sum of powers", "Σ_{j < i} A^(i − 1 − j)·x[j] = recurrence(A, x, 0)[i]", "x is the same for every i")
def drive_by_vectors(node: Node, _: None) -> Node | None:
    return _rewrite_terms(node, _as_terms)


MATRIX_POWERS = (start_from_vector, drive_by_vectors)


def _rewrite_terms(node: Node, change: Callable[[Term, Powered], Node | None]) -> Node | None:
    """In a product of two powers, one that has been applied to a vector is a coefficient of the other."""
    for is_unknown in (lambda part: isinstance(part, Powered), _is_whole_power) if e.is_sum(node) else ():
        with suppress(Fault):
            terms, rest = split_linear(node, is_unknown)
            changed = [change(each, each.unknown) for each in terms if isinstance(each.unknown, Powered)]
            return scalars.add([*filter(None, changed), rest]) if changed and all(changed) else None
    return None


def _is_whole_power(node: Node) -> bool:
    return isinstance(node, Powered) and _column_of(node.operands[2]) is not None


def _as_start(term: Term, power: Powered) -> Node | None:
    (_, zeros, start), (exponent, row) = power.operands, power.indices
    outer, term = _split_at_exponent(term, exponent)
    if not variables_of(term.clauses):
        return None
    matrix, vector, read = _factorise(term, power)
    moved = array_of((ax.of_dimension(start.shape[0]),), vector)
    turns = not row.free.isdisjoint(variables_of(term.clauses)) and not _column_of(start)
    turns_back = moved.free == start.free and isinstance(power.operands[0], _Transposed)
    if not exponent.free.isdisjoint(moved.free) or (turns and not (moved.free < start.free or turns_back)):
        return None
    if not (row.free | (start.free if _column_of(start) else set())).isdisjoint(moved.free - matrix.free):
        return None  # each entry would take a vector of its own
    return outer.total(read(lambda at: Powered("recurrence", (matrix, zeros, moved), (exponent, at))))


def _split_at_exponent(term: Term, exponent: Node) -> tuple[Term, Term]:
    """The loops, conditions and factors that move with the exponent, which stay outside; and the others."""
    bound = set(variables_of(term.clauses))
    if exponent.free.isdisjoint(bound):
        return Term(term.unknown, (), scalars.ONE), term
    loops = [each for each in term.clauses if not exponent.free.isdisjoint(variables_of((each,)))]
    clauses = (*loops, *(each for each in term.clauses if isinstance(each, Node) and each.free & exponent.free))
    factors = [each for each in factors_of(term.coefficient) if each.free & exponent.free]
    outer = Term(term.unknown, clauses, scalars.multiply(factors))
    others = tuple(each for each in term.clauses if each not in clauses)
    if not outer.total(scalars.ONE).free.isdisjoint(variables_of(others)):
        raise Fault("the loops over the exponent are not apart from the others")
    rest = scalars.multiply(each for each in factors_of(term.coefficient) if each not in factors)
    return outer, Term(term.unknown, others, rest)


def _as_terms(term: Term, power: Powered) -> Node | None:
    """The term with the highest power enters first."""
    exponent, (span, term) = power.indices[0], _outer_range(term)
    slope = positions.form(exponent).terms.get(span.index)
    if slope not in (1, -1) or not exponent.free.isdisjoint(variables_of(term.clauses)):
        return None
    first, last = (span.low, positions.plus(span.high, -1))[::-slope]
    count, least = positions.minus(span.high, span.low), evaluate_at(exponent, {span.index: last})
    most = next(positions.upper_bounds(count), None)
    if most is None or not positions.is_at_least(count) or scalars.integer_value(least) not in (0, 1):
        return None
    if not count.free and span.index not in power.operands[2].free and not variables_of(term.clauses):
        return None  # one list of the powers serves all the terms
    matrix, vector, read = _factorise(term, power)
    side = ax.of_dimension(matrix.shape[0])

    def entering(step: Node, row: Node) -> Node:
        place = positions.minus(first, scalars.multiply((scalars.number(slope), step)))
        if scalars.integer_value(least) == 0:
            return evaluate_at(vector(row), {span.index: place})
        value = ax.sum_along((side,), lambda at: scalars.multiply((_read(matrix, row, at[0]), vector(at[0]))))
        return evaluate_at(value, {span.index: place})

    terms = array_of((ax.between(scalars.ZERO, most), side), entering)
    if span.index in matrix.free or not count.free.isdisjoint(terms.free):
        return None
    zeros = array_of((side,), lambda _: scalars.ZERO)
    found = read(lambda at: e.MatrixCall("recurrence", (matrix, terms, zeros), (count, at)))
    return None if span.index in found.free else found


def _outer_range(term: Term) -> tuple[e.Range, Term]:
    """Its first loop, as short as its conditions on positions make it, and the term inside that."""
    if (span := ax.span_of(term.clauses[:1])) is None:
        raise Fault("this loop is over no range")
    index, low, high, kept = span.index, span.low, span.high, []
    for clause in term.clauses[1:]:
        form = inequality(clause) if isinstance(clause, Node) else None
        slope = form.terms.get(index) if form and set(variables_of(term.clauses[1:])).isdisjoint(form.terms) else None
        if form and slope == 1 and positions.is_at_least(end := positions.minus(index, node_of(form)), low):
            low = end
        elif form and slope == -1 and positions.is_at_least(high, end := positions.plus(index, node_of(form), 1)):
            high = end
        else:
            kept.append(clause)
    return e.Range(index, low, high), term._replace(clauses=tuple(kept))


def _factorise(
    term: Term, power: Powered
) -> tuple[e.Array, Callable[[Node], Node], Callable[[Callable[[Node], Node]], Node]]:
    """A matrix and a vector; and the term, as a function of the vector that the power of the one makes of the other."""
    (matrix, _, start), row, bound = power.operands, power.indices[1], set(variables_of(term.clauses))
    side, column = ax.of_dimension(start.shape[0]), _column_of(start)
    if not matrix.free.isdisjoint(bound) or not (row.free.isdisjoint(bound) or start.free.isdisjoint(bound)):
        raise Fault("this sums over the matrices, or along a diagonal")
    if row.free.isdisjoint(bound):
        if column:
            return matrix, lambda at: coefficient_at([term.at(column)], [at]), lambda result: result(row)
        return matrix, lambda at: term.total(_read(start, at)), lambda result: result(row)

    def read(result: Callable[[Node], Node]) -> Node:
        if column:
            return result(column)
        return ax.sum_along((side,), lambda at: scalars.multiply((_read(start, at[0]), result(at[0]))))

    transposed = array_of((side, side), lambda i, j: _read(matrix, j, i))
    if not isinstance(matrix, _Transposed):
        transposed = _Transposed(transposed.axes, transposed.body)
    return transposed, lambda at: coefficient_at([term.at(row)], [at]), read


def _column_of(start: e.Array) -> Node | None:
    """If it is a column of the identity."""
    match start.body:
        case e.Equal(left, right) if left is start.axes[0] and left not in right.free and e.is_position(right):
            is_inside = positions.is_at_least(right) and positions.is_at_least(
                ax.of_dimension(start.shape[0]).stop, positions.plus(right, 1)
            )
            return right if is_inside else None
    return None


def _read(array: e.Array, *indices: Node) -> Node:
    return evaluate_at(array.body, dict(zip(array.axes, indices, strict=True)))
