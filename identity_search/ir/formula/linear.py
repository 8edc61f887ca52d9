"""Positions as linear forms, and back."""

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length


def collect_terms(root: Node, known: dict[Node, Affine]) -> Affine:
    """A form whose variables are nodes: the indices, and each part that is not linear. `known` remembers the forms.

    `2 * (i + n) - i // 2` has the terms {i: 2, i // 2: -1} and the offset 2n.
    """
    if root not in known:
        match root:
            case e.Constant() if root.value.denominator == 1:
                known[root] = Affine() + int(root.value)
            case e.Size():
                known[root] = Affine({}, Length.of(root.dim))
            case e.Add():
                known[root] = sum((collect_terms(term, known) for term in root.terms), Affine())
            case e.Not():
                known[root] = -collect_terms(root.condition, known) + 1
            case e.Mul((first, *rest)) if (times := scalars.integer_value(first)) is not None:
                known[root] = collect_terms(scalars.multiply(rest), known) * times
            case _:
                known[root] = Affine({root: 1})
    return known[root]


def linear_form(node: Node) -> Affine | None:
    """The position as a form whose variables are indices and images under a permutation, if it is linear in them."""
    if node.has_input:
        return None
    form = collect_terms(node, {})
    return form if all(isinstance(term, e.Index | e.Image) for term in form.terms) else None


def terms_in(form: Affine) -> list[tuple[Node, int]]:
    return [(term, times) for term, times in form.terms.items() if isinstance(term, Node)]


def node_of(form: Affine | Length) -> Node:
    if isinstance(form, Length):
        form = Affine({}, form)
    sizes = [(e.Size(dim), slope) for dim, slope in enumerate(form.offset.slopes) if slope]
    parts = sorted([*terms_in(form), *sizes], key=lambda part: part[1] < 0)
    terms = [term if times == 1 else scalars.multiply((scalars.number(times), term)) for term, times in parts]
    return scalars.add([*terms, scalars.number(form.offset.offset)] if form.offset.offset else terms)


def gap(comparison: e.Comparison) -> Node:
    """The right side minus the left, with the brackets of both opened."""
    return scalars.add((*e.terms_of(comparison.right), *e.terms_of(scalars.minus(comparison.left))))


def inequality(condition: Node) -> Affine | None:
    """The form that is not negative exactly where a linear comparison of positions holds."""
    inner = e.without_not(condition)
    if not isinstance(inner, e.Less) or (form := linear_form(gap(inner))) is None:
        return None
    return form - 1 if inner is condition else -form


def within(binder: e.Range) -> list[Node]:
    """The conditions that keep its index in the range."""
    lows, highs = e.ends_of(binder)
    return [*(e.Not(e.Less(binder.index, low)) for low in lows), *(e.Less(binder.index, high) for high in highs)]
