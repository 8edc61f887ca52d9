"""Copies of an expression graph with some parts replaced, and the plain facts that rewriting needs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from identity_search.algebra.ring import NoNormalForm
from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length


@dataclass(frozen=True, eq=False)
class Guarded(e.Where):
    """A part that is read only where the condition holds, and may have no value elsewhere. There it counts as 0."""


def with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    """The same operation on changed operands, with constants folded."""
    if isinstance(node, e.Add | e.Mul):
        return (scalars.add if isinstance(node, e.Add) else scalars.multiply)(map(change, node.children))
    if isinstance(node, e.Where) and isinstance(condition := change(node.condition), e.Constant):
        return change(node.body) if condition.value else scalars.ZERO
    return e.with_operands(node, change) if node.children else node


def replaced(root: Node, replacements: Mapping[Any, Node]) -> Node:
    """Each loop that is copied gets new indices, so that nothing is captured."""
    copies: dict[Node, Node] = dict(replacements)
    variables = frozenset().union(*(node.free for node in replacements))
    is_about_indices = all(node.free for node in replacements)

    def renamed(indices: Iterable[Index], body: Node) -> tuple[tuple[Index, ...], Node]:
        new = {index: Index(index.dim) for index in indices}
        return tuple(new.values()), replaced(body, dict([*replacements.items(), *new.items()]))

    def copy(node: Node) -> Node:
        if node not in copies:
            copies[node] = node if is_about_indices and variables.isdisjoint(node.free) else fresh(node)
        return copies[node]

    def fresh(node: Node) -> Node:
        match node:
            case e.Sum(e.Range(index, low, high)):
                (new,), body = renamed([index], node.body)
                return e.Sum(e.Range(new, copy(low), copy(high)), body)
            case e.Sum(e.Tuples(indices, increasing)):
                news, body = renamed(indices, node.body)
                return e.Sum(e.Tuples(news, increasing), body)
            case e.Sum(e.Noise(chance=Node() as chance)) if copy(chance) is not chance:
                raise NoNormalForm("the chance of its noise changes with an index")
            case e.Array():
                return e.Array(*renamed(node.axes, node.body))
            case e.Extreme():
                (new,), body = renamed([node.index], node.body)
                return e.Extreme(node.function, new, body)
        return with_children(node, copy)

    return copy(root)


def negated(node: Node) -> Node | None:
    """The condition whose negation this is. `1 - x` is none, for a number x."""
    denied = scalars.negated(node)
    return denied if denied and is_condition(denied) else None


def is_condition(node: Node) -> bool:
    if isinstance(node, e.Where | e.Mul):
        return all(map(is_condition, node.children))
    return isinstance(node, e.Less | e.Equal) or negated(node) is not None


def conjuncts(condition: Node) -> list[Node]:
    if isinstance(condition, e.Where | e.Mul) and is_condition(condition):
        return [each for child in condition.children for each in conjuncts(child)]
    return [condition]


def within(binder: e.Range) -> list[Node]:
    """The conditions that keep its index in the range."""
    lows, highs = e.ends_of(binder)
    return [
        *(scalars.negation(e.Less(binder.index, low)) for low in lows),
        *(e.Less(binder.index, high) for high in highs),
    ]


def minus(node: Node) -> Node:
    return scalars.add(scalars.multiply((scalars.MINUS_ONE, term)) for term in e.terms_of(node))


def gap(comparison: e.Less | e.Equal) -> Node:
    """The right side minus the left."""
    return scalars.add((comparison.right, minus(comparison.left)))


def linear_form(node: Node) -> Affine | None:
    """The position as a form whose variables are indices and images under a permutation, if it is linear in them."""
    match node:
        case e.Constant() if node.value.denominator == 1:
            return Affine() + int(node.value)
        case e.Size():
            return Affine({}, Length.of(node.dim))
        case e.Index() | e.Image():
            return Affine({node: 1})
        case e.Add() if not node.has_input:
            forms = [form for term in node.terms if (form := linear_form(term)) is not None]
            return sum(forms, Affine()) if len(forms) == len(node.terms) else None
        case e.Mul((e.Constant(times), other)) if times.denominator == 1 and (form := linear_form(other)) is not None:
            return form * int(times)
    return None


def inequality(condition: Node) -> Affine | None:
    """The form that is not negative exactly where a linear comparison of positions holds."""
    inner = negated(condition) or condition
    if not isinstance(inner, e.Less) or (form := linear_form(gap(inner))) is None:
        return None
    return form - 1 if inner is condition else -form
