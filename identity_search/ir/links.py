"""Edges of a diagram that relate its nodes and stand for no stored array. The planner applies them by fast routines.

In the table of atoms, a link's arrays are the labels of atoms, and the variables of its form count the edge's nodes
after those of the arrays. The planner holds the same link with factors for its arrays, and a form in the nodes.
"""

from collections.abc import Callable, Sequence
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

from identity_search.ir.diagram import LESS
from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.length import Length

A = TypeVar("A")
B = TypeVar("B")

Test: TypeAlias = Literal[">=", "==", "mod"]
"""How a linear form is compared with 0."""

Oscillation: TypeAlias = Literal["exp", "cos", "sin"]
"""A function of an angle θ. The first is exp(iθ)."""


class Constraint(NamedTuple):
    """1 where the form passes the test, and else 0."""

    form: Affine
    test: Test
    wraps: int | None = None
    """For `mod`, the dimension whose length it is taken modulo."""


class Ordering(NamedTuple, Generic[A]):
    """1 where `left sign right`, for entries of two arrays."""

    sign: Sign
    left: A
    right: A
    is_sorted: bool = False
    """Whether both are in ascending order."""


class Decay(NamedTuple, Generic[A]):
    """An entry of `base` to a power that other edges keep from being negative."""

    base: A
    exponent: Affine


class Gates(NamedTuple, Generic[A]):
    """The product of the entries of an array from the place `low` to before `high`, along one of its axes.

    That axis lies on no node of the diagram. Each end is one node plus a length, and these are the edge's last two.
    """

    gates: A
    axis: int
    low: Affine
    high: Affine


class Exponents(NamedTuple, Generic[A]):
    """exp(left + right), for entries of two arrays, which other edges keep from overflowing."""

    left: A
    right: A


class Deviation(NamedTuple, Generic[A]):
    """left − right, for an entry of an array and the centre of a window, or for two keys in a band."""

    left: A
    right: A


class Fading(NamedTuple, Generic[A]):
    """exp(rate·(left − right)), for two keys that may be far larger than their difference."""

    rate: A
    left: A
    right: A


class Wave(NamedTuple):
    """A function of the angle 2π·step·left·right / period. Each position is one node of the edge plus a length."""

    function: Oscillation
    step: int
    period: Length
    left: Affine
    right: Affine


Link: TypeAlias = Constraint | Ordering[A] | Decay[A] | Gates[A] | Exponents[A] | Deviation[A] | Fading[A] | Wave
LINKS = (Constraint, Ordering, Decay, Gates, Exponents, Deviation, Fading, Wave)


def arrays_of(link: Link[A]) -> tuple[A, ...]:
    if isinstance(link, Constraint | Wave):
        return ()
    if isinstance(link, Fading):
        return tuple(link)
    if isinstance(link, Gates):
        return (link.gates,)
    return (link.base,) if isinstance(link, Decay) else (link.left, link.right)


def map_link(link: Link[A], array: Callable[[A], B], form: Callable[[Affine], Affine]) -> Link[B]:
    """The same link on other arrays and another form. They are changed in the order of their nodes on the edge."""
    match link:
        case Constraint():
            return link._replace(form=form(link.form))
        case Ordering():
            return Ordering(link.sign, array(link.left), array(link.right), link.is_sorted)
        case Decay():
            return Decay(array(link.base), form(link.exponent))
        case Gates():
            return Gates(array(link.gates), link.axis, form(link.low), form(link.high))
        case Wave():
            return link._replace(left=form(link.left), right=form(link.right))
        case Fading():
            return Fading(*map(array, link))
        case Deviation():
            return Deviation(array(link.left), array(link.right))
    return Exponents(array(link.left), array(link.right))


def on_edge(form: Affine, nodes: Sequence[int]) -> Affine:
    """A form whose variables count these nodes, as a form in the nodes."""
    return sum((Affine({node: form.terms[place]}) for place, node in enumerate(nodes)), Affine({}, form.offset))


def below(label: int, nodes: Sequence[int]) -> Affine:
    """The form that an edge LESS or AT_MOST keeps from being negative."""
    return on_edge(Affine({0: -1, 1: 1}, Length(offset=-1 if label == LESS else 0)), nodes)


def nodes_of(form: Affine) -> list[int]:
    return [node for node in form.terms if isinstance(node, int)]
