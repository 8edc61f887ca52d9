"""Folds over loops: maxima, minima, their places, and products.

`max(x[j] for i in range(n) for j in range(i))` becomes a maximum over the i with 0 < i of one over j < i.
"""

from collections.abc import Sequence
from functools import partial

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.folds import Folded, are_same, has_terms, join_folded
from identity_search.ir.formula.gradients import Tied
from identity_search.ir.formula.linear import inequality, node_of
from identity_search.ir.formula.substitution import Clause, Clauses, variables_of
from identity_search.ir.monoids import PROD, FoldTie, Monoid
from identity_search.read import notes, positions
from identity_search.read.values import axes as ax


def fold_loops(monoid: Monoid, clauses: Clauses, body: Node, tie: FoldTie = "shared") -> Folded:
    """An inner fold is read only where it has terms, since the outer one has that among its conditions."""
    if monoid.direction and body.is_complex:
        raise Fault(f"{monoid.name} is taken of complex numbers here. Take their abs, real or imag first")
    tests: list[Node] = []
    for clause in reversed([part for each in clauses for part in one_by_one(each)]):
        if isinstance(clause, Node):
            tests[:0] = [each for each in scalars.conjuncts(_as_comparison(clause)) if each is not scalars.ONE]
        elif isinstance(clause, e.Range | e.Tuples):
            if isinstance(body, e.Where) and any(are_same(body.condition, each) for each in tests):
                body = body.body
            body = e.Reduction(monoid, clause, body, scalars.conjunction(tests) if tests else None, tie)
            is_filled = has_terms(clause, tests, _is_known) if monoid.unit is None else scalars.ONE
            tests = [each for each in scalars.conjuncts(is_filled) if not _is_known(each)]
        elif _is_shift_by_hand(monoid, clause, tie) and not tests:
            body = e.Reduction(monoid, clause, body, None, tie)
        else:
            raise Fault(f"{monoid.name} runs over indices, and not over noise or permutations")
    return Folded(body, scalars.conjunction(tests))


def _is_shift_by_hand(monoid: Monoid, clause: Clause, tie: FoldTie) -> bool:
    """An extreme over all states, as a stable logsumexp subtracts. It is derived only where it cancels."""
    return monoid.selects and tie != "any" and isinstance(clause, e.Noise) and clause.law == "values"


def product_over(clauses: Clauses, body: Node) -> Node:
    """Conditions outside every loop stay as they are, so that a product under a binary mask is a polynomial."""
    match e.terms_of(body) if variables_of(clauses) else ():
        case e.Where(test, factor), *rest if are_same(
            scalars.negation(test), scalars.add(rest)
        ):  # as `if c: p *= a` gives
            return product_over((*clauses, test), factor)
    count = next((place for place, each in enumerate(clauses) if not isinstance(each, Node)), len(clauses))
    value, is_taken = fold_loops(PROD, clauses[count:], body).value, ax.fold_clauses(clauses[:count], scalars.ONE)
    return scalars.add((scalars.where(is_taken, value), scalars.negation(is_taken))) if count else value


def join_extremes(monoid: Monoid, parts: Sequence[Folded], tie: FoldTie) -> Folded:
    def join(first: Node, second: Node) -> Node:
        both = scalars.call(monoid.operator, first, second)
        if tie not in ("first", "last") or not both.has_input:
            return both
        return Tied(monoid.operator, (first, second), "first" if tie == "first" else "second")

    return join_folded(monoid, parts or [Folded(scalars.ZERO, scalars.ZERO)], join)


def starting_from(first: Node, monoid: Monoid, parts: Sequence[Folded], tie: FoldTie) -> Node:
    """The extreme of a first value and the parts. Sizes at which an infinite first value would stay are left out."""
    if any(isinstance(each, e.NonFinite) for each in first.free):
        parts = list(map(partial(require_sizes, may_have_indices=False), parts))
    return join_extremes(monoid, [Folded(first, scalars.ONE), *parts], tie).value


def or_default(folded: Folded, default: Node | None) -> Node:
    """With no default, a fold of nothing raises an error, as it does in Python."""
    if default is None:
        value, is_filled = require_sizes(folded, may_have_indices=True)
        if scalars.integer_value(is_filled) == 0:
            raise Fault("this takes the maximum or the minimum of nothing. Check its range")
        return value if is_filled is scalars.ONE else e.Call("nonempty", (is_filled, value))
    if any(isinstance(each, e.NonFinite) for each in default.free):
        folded = require_sizes(folded, may_have_indices=False)
    return scalars.choice(folded.has_terms, folded.value, default)


def require_sizes(folded: Folded, may_have_indices: bool) -> Folded:
    """Without those conditions for its having terms that can be conditions of the formula."""

    def is_required(test: Node) -> bool:
        form = inequality(test)
        return form is not None and (may_have_indices or not form.terms) and positions.require(node_of(form))

    tests = scalars.conjuncts(folded.has_terms)
    return folded._replace(has_terms=scalars.conjunction(test for test in tests if not is_required(test)))


def _is_known(test: Node) -> bool:
    if scalars.integer_value(test) == 1 or (not test.has_input and positions.excludes([scalars.negation(test)])):
        return True
    guards = (part for guard in notes.current().guards for part in scalars.conjuncts(guard))
    return any(are_same(test, guard) for guard in guards)


def _as_comparison(clause: Node) -> Node:
    """A mask of entries that are 0 or 1 would become a factor, and hide which terms the fold is of."""
    return e.Less(scalars.ZERO, clause) if clause.has_input and not clause.is_condition else clause


def one_by_one(clause: Clause) -> list[Clause]:
    """A loop over tuples, as one loop for each index."""
    if not isinstance(clause, e.Tuples) or len(clause.indices) == 1:
        return [clause]
    found: list[Clause] = []
    for place, index in enumerate(clause.indices):
        found.append(e.Range(index, *notes.current().ranges[index]))
        found += [
            scalars.negation(scalars.equal(index, other)) for other in clause.indices[:place] if not clause.increasing
        ]
    return found
