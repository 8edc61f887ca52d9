"""Edges of a diagram that relate its nodes and stand for no stored array. The planner applies them by fast routines."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.diagram import LESS
from identity_search.ir.inequalities import Affine, Sign
from identity_search.ir.length import Length

Test: TypeAlias = Literal[">=", "==", "mod"]
"""How a linear form is compared with 0. `mod` is equality modulo the length of the edge's first axis."""


class Linear(NamedTuple):
    """A form in the positions of an edge's nodes."""

    slopes: tuple[int, ...]
    offset: Length

    def on(self, nodes: Sequence[int]) -> Affine:
        terms = (Affine({node: slope}) for node, slope in zip(nodes, self.slopes, strict=True))
        return sum(terms, Affine({}, self.offset))


class Constraint(NamedTuple):
    """1 where the form passes the test, and else 0."""

    form: Linear
    test: Test


class Ordering(NamedTuple):
    """1 where `left sign right`, for entries of two atoms. The edge has the nodes of the left, then of the right."""

    sign: Sign
    left: int
    right: int


class Decay(NamedTuple):
    """An entry of the atom `base` to a power that other edges keep from being negative. The power's nodes are last."""

    base: int
    exponent: Linear


class Exponents(NamedTuple):
    """exp(left + right), for entries of two atoms, which other edges keep from overflowing."""

    left: int
    right: int


Link: TypeAlias = Constraint | Ordering | Decay | Exponents


def atoms_read(link: Link) -> tuple[int, ...]:
    if isinstance(link, Constraint):
        return ()
    return (link.base,) if isinstance(link, Decay) else (link.left, link.right)


def below(label: int, nodes: Sequence[int]) -> Affine:
    """The form that an edge LESS or AT_MOST keeps from being negative."""
    return Linear((-1, 1), Length(offset=-(label == LESS))).on(nodes)


def nodes_of(form: Affine) -> list[int]:
    return [node for node in form.terms if isinstance(node, int)]
