"""A sum over two windows as it was typed, with each term computed once for all the pairs of windows that have it.

Σ_k abs(x[i + k] − y[j + k]) becomes a `DiagonalWindow` of abs(x[t] − y[t + d]). Nothing is multiplied out, so equal
windows have the distance 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from identity_search.algebra.atoms import IndexAxis, Part
from identity_search.algebra.scope import IndexScope
from identity_search.algebra.tabulation import change_forms
from identity_search.derive.as_typed import as_typed
from identity_search.derive.dense import Dense
from identity_search.derive.form import Derivation, Setting, Solver
from identity_search.derive.policies import without_size_factors
from identity_search.derive.windows import show_windows
from identity_search.ir.answer import Term
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import linear_form, node_of
from identity_search.ir.formula.scalars import rebuild
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.weight import Weight
from identity_search.plan.diagonals import Skew, skews
from identity_search.plan.factors import Factor, as_number, weighted_sum

TILED_SHARE = 0.4
"""Of the estimated time, which counts whole arrays of positions and terms. The code makes only tiles of the terms."""


def along_diagonals(part: Part, setting: Setting, solve: Solver) -> Iterator[Derivation]:
    """A form for each of the two windows that may give the rows. A mean is a multiple of its sum, solved in turn."""
    total = without_size_factors(part.node)
    if len(part.axes) < 2 or not e.is_sum(total) or not total.free <= part.node.free:
        return
    node, scope = show_windows(total, []), IndexScope(part.axes, setting.ring())
    if not e.is_sum(node) or not _has_fixed_ends(node.binder) or not isinstance(summed := node.bound[0], Index):
        return
    scope.enter(node.binder)
    body, forms = _inline_windows(node.body, summed, scope), list[Affine]()

    def note_form(form: Affine) -> Node:
        forms.append(form)
        return node_of(form)

    change_forms(body, node.free | {summed}, note_form)
    for skew in skews(forms, summed, Length.of(scope[summed].dim), {axis.variable: axis.dim for axis in part.axes}):
        if total is not part.node:
            yield replace(as_typed(part, setting, solve), risk=TILED_SHARE)
            return
        yield _sum_terms(body, summed, skew, scope, setting, solve)


def _has_fixed_ends(binder: e.Binder) -> bool:
    if isinstance(binder, e.Range):
        return not any(end.free or linear_form(end) is None for end in (binder.low, binder.high))
    return isinstance(binder, e.Tuples) and len(binder.indices) == 1


def _inline_windows(root: Node, summed: Index, scope: IndexScope) -> Node:
    """With `x[i:i + w][k]` and `windows[i, k]` written out. An array that is read at i + k stays one."""

    @cache
    def inline(node: Node) -> Node:
        if isinstance(node, e.Reduction):
            scope.enter(node.binder)
        if isinstance(node, e.Entry) and isinstance(array := node.array, e.Array) and summed in node.free:
            places = dict(zip(array.axes, node.indices, strict=True))
            is_window = summed in array.free or any(at.free == {summed} for at in node.indices)
            if is_window and all(scope.is_inside(at, axis.dim) for axis, at in places.items()):
                return inline(substitute(array.body, places))
            return node
        return rebuild(node, inline) if summed in node.free else node

    return inline(root)


def _sum_terms(body: Node, summed: Index, skew: Skew, scope: IndexScope, setting: Setting, solve: Solver) -> Derivation:
    along, diagonal = map(Index, skew.shape)
    places = {**skew.places(diagonal), summed: Affine({along: 1})}
    moved = {index: places[index] + scope[index].start for index in places if isinstance(index, Index)}

    def skew_form(form: Affine) -> Node:
        for index, place in moved.items():
            form = form.substitute(index, place)
        return node_of(form)

    def solve_terms(part: Part) -> Derivation:
        """A diagonal runs past the ends of the arrays, where the algebra would leave out what gathers wrap."""
        if diagonal not in part.node.free:
            return solve(part)
        return Dense(setting).solve(part) if e.is_sum(part.node) else as_typed(part, setting, solve_terms)

    batch = [axis for axis in scope.axes if axis.variable not in moved]
    axes = (IndexAxis(along, along.dim), IndexAxis(diagonal, diagonal.dim), *batch)
    terms = solve_terms(Part(change_forms(body, frozenset(moved), skew_form), axes))
    node = {axis.variable: number for number, axis in enumerate(scope.axes)}
    own = (-1, -2, *(node[axis.variable] for axis in batch))
    rows = [number for variable in skew.variables for each, number in node.items() if each is variable]
    total = skew.sum_windows(as_number(Factor(terms.program, own)), rows)
    program = weighted_sum([(1, total)], tuple(node.values())).tree
    form = Derivation((Term(Weight.of(1), (program,)),), program, terms.minimum, is_ordered=True)
    return replace(
        form.built_on([terms]), risk=TILED_SHARE, ties=(), atoms=(as_number(Factor(terms.program, own)).tree,)
    )
