"""A part of a formula as a polynomial in the entries of some noise: its degree, and its coefficients.

`v @ A @ h + b @ v` has the degree 1 in v. Its `slope` at the place i is Σ_j A[i,j]·h[j] + b[i], and its `origin` is 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.length import Length


def degree_in(root: Node, noise: e.Noise) -> int | None:
    """None if it is no polynomial in the noise."""

    @cache
    def degree(node: Node) -> int | None:
        if noise not in node.free:
            return 0
        if isinstance(node, e.Entry) and node.array is noise:
            return 1
        known = [each for each in map(degree, node.children) if each is not None]
        is_selected = isinstance(node, e.Where) and node.condition.is_condition and noise in node.condition.free
        if not node.is_arithmetic or len(known) < len(node.children) or is_selected:
            return None
        if isinstance(node, e.Power):
            return node.exponent * known[0]
        return sum(known) if isinstance(node, e.Mul | e.Where) else max(known)

    return degree(root)


def origin(root: Node, noise: e.Noise) -> Node:
    """Of a polynomial in the noise: its value where all entries are 0."""

    @cache
    def value(node: Node) -> Node:
        if noise not in node.free:
            return node
        return scalars.ZERO if isinstance(node, e.Entry) and node.array is noise else _rebuild(node, value)

    return value(root)


def slope(root: Node, noise: e.Noise, place: Sequence[Node]) -> Node:
    """Of a polynomial in the noise: its derivative by the entry at a place. The indices of that are new ones."""

    @cache
    def derivative(node: Node) -> Node:
        match node:
            case _ if noise not in node.free:
                return scalars.ZERO
            case e.Entry(array, indices) if array is noise:
                return scalars.conjunction(map(_is_place, indices, place, noise.shape))
            case e.Mul() | e.Where() if isinstance(node, e.Mul) or noise in node.children[0].free:
                factors = node.children
                terms = (
                    _product([*factors[:at], derivative(each), *factors[at + 1 :]]) for at, each in enumerate(factors)
                )
                return scalars.add(terms)
            case e.Power(base, exponent):
                lower = scalars.power(base, scalars.number(exponent - 1))
                return _product([scalars.number(exponent), lower, derivative(base)])
        return _rebuild(node, derivative)

    return derivative(root)


def _is_place(index: Node, place: Node, dim: int) -> Node:
    """A negative index counts from the end."""
    return scalars.equal(index if isinstance(index, Index) else e.Modulo(index, node_of(Length.of(dim))), place)


def _product(factors: Sequence[Node]) -> Node:
    """A test of places goes outside, where it can take the place of a sum."""
    if any(scalars.integer_value(each) == 0 for each in factors):
        return scalars.ZERO
    tests = [each for each in factors if each.is_condition and not each.has_input]
    return scalars.where(scalars.conjunction(tests), scalars.multiply(each for each in factors if each not in tests))


def _rebuild(node: Node, change: Callable[[Node], Node]) -> Node:
    """With its terms or factors changed, and not its ranges, places and conditions. What is 0 drops out."""
    match node:
        case e.Entry(e.Array(axes, body)):
            inner = change(body)
            return inner if scalars.integer_value(inner) == 0 else e.Entry(e.Array(axes, inner), node.indices)
        case e.Reduction(body=body):
            inner = change(body)
            return inner if scalars.integer_value(inner) == 0 else replace(node, body=inner)
        case e.Where(condition, body) if condition.is_condition:
            return scalars.where(condition, change(body))
        case e.Mul() | e.Where():
            return _product([change(each) for each in node.children])
        case e.Power(base, exponent):
            return scalars.power(change(base), scalars.number(exponent))
    return scalars.add(map(change, node.children))
