"""The links of a diagram, placed on its nodes and its arrays, and the dense array that each stands for."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from identity_search.ir.diagram import AT_MOST, LESS, Edge
from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.length import Length
from identity_search.ir.links import Constraint, Decay, Link, Ordering, Test, below, nodes_of
from identity_search.ir.tree import Tree
from identity_search.plan.factors import Factor, as_number, combined, entrywise, spanned, whole
from identity_search.plan.slicing import wholes

_FUNCTIONS = {"<": "less", "<=": "at_most", "==": "equal"}


class Operands(NamedTuple):
    """What the labels of edges stand for."""

    trees: Mapping[int, Tree]
    links: Mapping[int, Link]
    symmetric: frozenset[Tree] = frozenset()


class Bounded(NamedTuple):
    """1 where the form passes the test."""

    form: Affine
    test: Test
    wraps: int | None = None
    """For `mod`, the dimension whose length it is taken modulo."""


class Compared(NamedTuple):
    """1 where `left sign right`."""

    left: Factor
    right: Factor
    sign: Sign
    is_sorted: bool = False


class Decaying(NamedTuple):
    """base ** exponent, where the exponent is not negative."""

    base: Factor
    exponent: Affine


class ExpOfSum(NamedTuple):
    """exp(left + right)."""

    left: Factor
    right: Factor


Coupling: TypeAlias = Bounded | Compared | Decaying | ExpOfSum


def coupling_of(
    edge: Edge, operands: Operands, dims: Mapping[int, int], place: Callable[[Tree, tuple[int, ...]], Factor]
) -> Coupling | None:
    """None for an entry of an array, and for EQUAL."""
    label, nodes = edge
    if label in (LESS, AT_MOST):
        return Bounded(below(label, nodes), ">=")
    if (link := operands.links.get(label)) is None:
        return None
    if isinstance(link, Constraint):
        return Bounded(link.form.on(nodes), link.test, dims[nodes[0]] if link.test == "mod" else None)
    first = operands.trees[link.base if isinstance(link, Decay) else link.left]
    left, rest = as_number(place(first, nodes[: len(first.shape)])), nodes[len(first.shape) :]
    if isinstance(link, Decay):
        return Decaying(left, link.exponent.on(rest))
    right = as_number(place(operands.trees[link.right], rest))
    return Compared(left, right, link.sign) if isinstance(link, Ordering) else ExpOfSum(left, right)


def touched(coupling: Coupling) -> set[int]:
    arrays = {node for part in coupling if isinstance(part, Factor) for node in part.nodes}
    return arrays | {node for part in coupling if isinstance(part, Affine) for node in nodes_of(part)}


def changed(coupling: Coupling, array: Callable[[Factor], Factor], form: Callable[[Affine], Affine]) -> Coupling:
    parts: Sequence[object] = coupling
    return type(coupling)._make(
        array(p) if isinstance(p, Factor) else form(p) if isinstance(p, Affine) else p for p in parts
    )


def dense(coupling: Coupling, dims: Mapping[int, int]) -> Factor:
    """Truths for a condition, and else numbers."""
    match coupling:
        case Bounded(form, _, int(dim)):
            return entrywise("equal", entrywise("mod", wholes(form, dims), whole(Length.of(dim))), whole(Length()))
        case Bounded(form, test):
            low = Affine({node: -slope for node, slope in form.terms.items() if slope < 0})
            return entrywise("at_most" if test == ">=" else "equal", wholes(low, dims), wholes(form + low, dims))
        case Compared(left, right, sign):
            return entrywise(_FUNCTIONS[sign], left, right)
        case Decaying(base, exponent):
            return entrywise("power", base, entrywise("maximum", wholes(exponent, dims), whole(Length())))
    return entrywise("exp", combined([(1, coupling.left), (1, coupling.right)], spanned(coupling)))
