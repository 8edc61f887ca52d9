"""A maximum under a condition, as results of version 2 store it: a value that cannot win fills what it skips.

With m[j] = x[j] if c else 0, max_j (m[j] + (0 if c else min(m))) is max_{j: c} x[j].
"""

from functools import cache

from identity_search.algebra.folds import Fold
from identity_search.algebra.scope import IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.folds import are_same
from identity_search.ir.formula.scalars import conjuncts, negation
from identity_search.ir.formula.substitution import substitute


def without_losers(root: Node, scope: IndexScope) -> Node:
    @cache
    def change(node: Node) -> Node:
        if e.is_fold(node) and node.monoid.selects and (fold := _unfilled(Fold.of(node, scope), scope)):
            node = fold.node()
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        return e.with_children(node, list(map(change, node.children)))

    return change(root)


def _unfilled(fold: Fold, scope: IndexScope) -> Fold | None:
    match [scope.inline_entry(term) for term in e.terms_of(scope.inline_entry(fold.body))]:
        case e.Where(test, value) as kept, e.Where(rest, filling) if are_same(negation(test), rest) and not fold.tests:
            if not e.is_fold(loser := scope.inline_entry(filling)) or loser.monoid.direction != -fold.monoid.direction:
                return None
            other = Fold.of(loser, scope)
            is_alike = are_same(substitute(scope.inline_entry(other.body), {other.along: fold.along}), kept)
            if is_alike and loser.monoid.selects and not other.tests and other.along.dim == fold.along.dim:
                return fold._replace(tests=tuple(conjuncts(test)), body=value)
    return None
