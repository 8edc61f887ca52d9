"""Copies of a graph with some variables or parts replaced, and equality up to the names of bound variables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias, TypeVar

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Binder, Index, Node, Variable
from identity_search.ir.graph import transform
from identity_search.ir.rewrite import Rewrite, Trace, apply_first

C = TypeVar("C")

Clause: TypeAlias = Binder | Node
"""A loop, or a condition."""
Clauses: TypeAlias = tuple[Clause, ...]
Reads: TypeAlias = Callable[[Sequence[Node]], Node]
Replacements: TypeAlias = Mapping[Any, Node | Variable | Reads]
"""A node, such as an index, becomes a node. A shuffle or noise becomes another, and a loop's state a `Reads`."""


def variables_of(clauses: Clauses) -> tuple[Variable, ...]:
    return tuple(variable for clause in clauses if not isinstance(clause, Node) for variable in e.bound_by(clause))


def substitute(node: Node, replacements: Replacements) -> Node:
    """Constants are folded. Each loop that is copied gets new variables, so that nothing is captured.

    `sum(A[i, j] for j in range(i))` with {i: j + 1} is `sum(A[j + 1, l] for l in range(j + 1))`.
    """
    return Substitution(replacements).apply(node)


def rewrite_nodes(root: Node, rules: Sequence[Rewrite[Node, C]], context: C, trace: Trace) -> Node:
    """Try the rules once on each node, from the leaves up. A part in which none applies stays the same object."""

    def change(node: Node, copies: list[Node]) -> Node:
        if tuple(copies) != node.children:
            node = scalars.rebuild(node, dict(zip(node.children, copies, strict=True)).__getitem__)
        return apply_first(rules, node, context, trace) or node

    return transform([root], change)[0]


class Substitution:
    """A subclass may simplify more in `rebuild`, and follow the new indices in `new_index`."""

    def __init__(self, replacements: Replacements, outer: Self | None = None) -> None:
        """`outer` holds outside the innermost loop. It copies what that loop does not move, which so stays shared."""
        self._replacements: Mapping[Any, Any] = replacements
        self._outer: Substitution | None = outer
        own = replacements.keys() - outer._replacements.keys() if outer else replacements.keys()
        self._variables = frozenset().union(*map(_variables_in, own))
        self._may_be_anywhere = not all(map(_variables_in, own))
        self._copies: dict[Node, Node] = {}

    def apply(self, node: Node) -> Node:
        if node.free.isdisjoint(self._variables) and not self._may_be_anywhere:
            return self._outer.apply(node) if self._outer else node
        if node not in self._copies:
            self._copies[node] = self._replacements.get(node) or self._copy(node)
        return self._copies[node]

    def copy_binder(self, binder: Binder) -> tuple[Binder, Replacements]:
        """The same loop over new variables, and the replacements that hold inside it."""
        if isinstance(binder, e.Tuples):
            indices, inside = self._copy_indices(binder.indices)
            return replace(binder, indices=indices), inside
        if isinstance(binder, e.Range):
            (index,), inside = self._copy_indices((binder.index,))
            return e.Range(index, self.apply(binder.low), self.apply(binder.high)), inside
        if isinstance(binder, e.Noise) and binder.chance:
            copy: Binder = replace(binder, chance=self.apply(binder.chance))
        else:
            copy = replace(binder)
        return copy, {**self._replacements_inside((binder,)), binder: copy}

    def rebuild(self, node: Node) -> Node:
        """A node that binds nothing, on the copies of its operands."""
        return scalars.rebuild(node, self.apply)

    def new_index(self, old: Index, replacements: Replacements) -> Index:
        return Index(old.dim)

    def _copy(self, node: Node) -> Node:
        own = self._replacements
        match node:
            case e.Image() if node.shuffle in own:
                return self.rebuild(replace(node, shuffle=own[node.shuffle]))
            case e.Entry(e.Noise() as noise) if noise in own:
                return self.rebuild(replace(node, array=own[noise]))
            case e.Previous() if node.state in own:
                read: Reads = own[node.state]
                return read(tuple(map(self.apply, node.indices)))
            case e.Reduction():
                binder, inside = self.copy_binder(node.binder)
                copy = self._inside_loop(inside).apply
                return replace(
                    node, binder=binder, body=copy(node.body), condition=node.condition and copy(node.condition)
                )
            case e.Array():
                axes, inside = self._copy_indices(node.axes)
                return e.Array(axes, self._inside_loop(inside).apply(node.body))
        return self.rebuild(node)

    def _copy_indices(self, old: Sequence[Index]) -> tuple[tuple[Index, ...], Replacements]:
        inside, new = self._replacements_inside(old), []
        for index in old:
            new.append(self.new_index(index, inside))
            inside[index] = new[-1]
        return tuple(new), inside

    def _replacements_inside(self, bound: Sequence[Variable]) -> dict[Any, Any]:
        """The replacements that still hold where these variables are bound anew."""
        return {old: new for old, new in self._replacements.items() if _variables_in(old).isdisjoint(bound)}

    def _inside_loop(self, inside: Replacements) -> Self:
        only_adds = all(inside.get(old) is new for old, new in self._replacements.items())
        return type(self)(inside, self if only_adds else None)


def _variables_in(part: Node | Variable) -> frozenset[Variable]:
    return part.free if isinstance(part, Node) else frozenset((part,))


def are_alike(first: tuple[Clauses, ...], second: tuple[Clauses, ...]) -> bool:
    """Whether nests of loops and conditions are written alike, but for the names of their variables."""
    partners: dict[object, object] = {}
    matched: set[tuple[object, object]] = set()

    def declare(one: Sequence[object], other: Sequence[object]) -> None:
        partners.update(zip(one, other, strict=False))

    def alike(one: object, other: object) -> bool:
        if one is other or (isinstance(one, Node) and (one, other) in matched):
            return True
        if type(one) is not type(other):
            return False
        if isinstance(one, tuple) and isinstance(other, tuple):
            return len(one) == len(other) and all(map(alike, one, other))
        if isinstance(one, Variable) and partners.get(one) is not other:
            return False
        if not (isinstance(one, Node | Binder) and isinstance(other, Node | Binder)):
            return one == other
        if isinstance(one, Node) and isinstance(other, Node):
            declare(one.bound, other.bound)
        if found := all(map(alike, e.parts_of(one).values(), e.parts_of(other).values())):
            matched.add((one, other))
        return found

    own, others = ([*dict.fromkeys(variables_of(sum(nests, ())))] for nests in (first, second))
    declare(own, others)
    return len(own) == len(others) and alike(first, second)
