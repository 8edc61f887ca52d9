"""Rules that write a function as an entry of a table with fewer axes, where it sees indices only through a position.

`exp(x[t + h])` is an entry of exp(x), and `1 / (1 + (i - j)**2)` one of a kernel of the lag.
"""

from collections.abc import Callable, Hashable
from functools import cache

from identity_search.algebra.scope import FormulaRule, IndexScope
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import gap, linear_form, node_of
from identity_search.ir.formula.scalars import rebuild
from identity_search.ir.formula.substitution import substitute
from identity_search.ir.graph import postorder
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.ir.rewrite import rewrite


@rewrite("function of a permuted entry", "f(x[p(i)]) = y[p(i)], where y[k] = f(x[k])", "p is a permutation")
def function_of_permuted_entry(node: Node, scope: IndexScope) -> Node | None:
    images = [part for part in postorder([node]) if isinstance(part, e.Image) and part.shuffle in node.free]
    if not images or not all(image.free <= node.free for image in images):
        return None
    forms = {(image.shuffle, _spelling(image.position)): image for image in images}
    axes = {key: Index(image.shuffle.dim) for key, image in forms.items()}
    body = substitute(node, {image: axes[image.shuffle, _spelling(image.position)] for image in images})
    return e.Entry(e.Array(tuple(axes.values()), body), tuple(forms.values()))


@rewrite(
    "function of a lag",
    "f(i − j) = y[i − j], where y[k] = f(k)",
    "the indices appear only in one linear combination",
)
def function_of_lag(node: Node, scope: IndexScope) -> Node | None:
    if len(node.free) < 2 or node.is_condition:
        return None
    seen: list[Affine] = []

    def note_form(form: Affine) -> Node:
        seen.append(form)
        return node_of(form)

    change_forms(node, node.free, note_form)
    for lag in seen:
        variables = frozenset(each for each in lag.terms if isinstance(each, Index))
        touching = [form for form in seen if not variables.isdisjoint(form.terms)]
        is_lag = len(variables) > 1 and len(variables) == len(lag.terms) and variables <= node.free
        if is_lag and all(_multiple(form, lag) for form in touching):
            return _tabulate_by_lag(node, lag, variables, scope)
    return None


TABULATIONS: tuple[FormulaRule, ...] = (function_of_permuted_entry, function_of_lag)
"""For a node that would otherwise be computed for every value of its indices."""


def _tabulate_by_lag(node: Node, lag: Affine, variables: frozenset[e.Variable], scope: IndexScope) -> Node:
    declared = range(len(scope.least))
    dim, start = next((dim for dim in declared if scope.is_inside(node_of(lag), dim)), None), Length()
    if dim is None:
        start = scope.extreme(lag, -1)
        dim = (scope.extreme(lag, 1) - start + 1).dim
    axis = Index(dim)

    def on_axis(form: Affine) -> Node:
        times = _multiple(form, lag)
        return node_of(form + (Affine({axis: 1}, start) - lag) * times)

    return e.Entry(e.Array((axis,), change_forms(node, variables, on_axis)), (node_of(lag - start),))


def _multiple(form: Affine, lag: Affine) -> int:
    """How many times the lag's indices are in the form, or 0 if they are not there in proportion."""
    variable, slope = next(iter(lag.terms.items()))
    times = form.terms.get(variable, 0) // slope
    return times if all(form.terms.get(each, 0) == times * own for each, own in lag.terms.items()) else 0


def change_forms(root: Node, variables: frozenset[e.Variable], change: Callable[[Affine], Node]) -> Node:
    """With each largest linear form that holds one of the variables changed."""

    @cache
    def copy(node: Node) -> Node:
        if variables.isdisjoint(node.free):
            return node
        if (form := linear_form(node)) is not None:
            return change(form)
        if isinstance(node, e.Less | e.Equal) and (form := linear_form(gap(node))) is not None:
            return type(node)(scalars.ZERO, change(form))
        if isinstance(node, e.Add) and len(linear := [t for t in node.terms if linear_form(t) is not None]) > 1:
            return scalars.add([copy(scalars.add(linear)), *(copy(t) for t in node.terms if t not in linear)])
        return rebuild(node, copy)

    return copy(root)


def _spelling(position: Node) -> Hashable:
    form = linear_form(position)
    return position if form is None else (frozenset(form.terms.items()), form.offset)
