"""Copies of a graph with other values for its free variables, and equality up to the names of bound ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Binder, Index, Node, Variable
from identity_search.read import notes, positions

Clause: TypeAlias = Binder | Node
"""A loop, or a condition."""
Clauses: TypeAlias = tuple[Clause, ...]
Reads: TypeAlias = Callable[[Sequence[Node]], Node]
Replacements: TypeAlias = Mapping[Variable, "Node | Variable | Reads"]
"""An index becomes a position and a shuffle another shuffle. Noise becomes other noise, or a function of positions."""


def variables_of(clauses: Clauses) -> tuple[Variable, ...]:
    return tuple(variable for clause in clauses if not isinstance(clause, Node) for variable in e.bound_by(clause))


def substituted(node: Node, replacements: Replacements) -> Node:
    """Every binder that is copied gets new variables, so that nothing is captured."""
    return _Copier(replacements).node(node)


def renewed(nests: Sequence[Clauses], replacements: Replacements) -> list[tuple[Clauses, Replacements]]:
    """The same loops over new variables, with the replacements that hold inside. Shared outer loops stay shared."""
    known: dict[Clauses, tuple[Clauses, Replacements]] = {(): ((), replacements)}
    for nest in nests:
        for depth, clause in enumerate(nest):
            if nest[: depth + 1] not in known:
                outer, inside = known[nest[:depth]]
                copier = _Copier(inside)
                copy, inside = (copier.node(clause), inside) if isinstance(clause, Node) else copier.binder(clause)
                known[nest[: depth + 1]] = (*outer, copy), inside
    return [known[nest] for nest in nests]


class _Copier:
    def __init__(self, replacements: Replacements, outer: "_Copier | None" = None) -> None:
        self._replacements, self._outer = replacements, outer
        self._own = replacements.keys() - outer._replacements.keys() if outer else set(replacements)
        self._copies: dict[Node, Node] = {}

    def node(self, node: Node) -> Node:
        if node.free.isdisjoint(self._own):
            return self._outer.node(node) if self._outer else node
        if node not in self._copies:
            self._copies[node] = self._copy(node)
        return self._copies[node]

    def binder(self, binder: Binder) -> tuple[Binder, Replacements]:
        if isinstance(binder, e.Range | e.Tuples):
            indices, inside = self._indices(e.bound_by(binder))
            if isinstance(binder, e.Tuples):
                return replace(binder, indices=indices), inside
            return e.Range(indices[0], self.node(binder.low), self.node(binder.high)), inside
        chance = getattr(binder, "chance", None)
        copy = replace(binder, chance=self.node(chance)) if isinstance(binder, e.Noise) and chance else replace(binder)
        return copy, {**self._replacements, binder: copy}

    def _indices(self, old: Sequence[Any]) -> tuple[tuple[Index, ...], Replacements]:
        ranges, inside, new = notes.current().ranges, dict(self._replacements), []
        for index in old:
            new.append(Index(index.dim))
            if index in ranges:
                low, high = (substituted(end, inside) for end in ranges[index])
                ranges[new[-1]] = (low, high)
            inside[index] = new[-1]
        return tuple(new), inside

    def _inside(self, body: Node, inside: Replacements) -> Node:
        is_new = all(inside[variable] is known for variable, known in self._replacements.items())
        return _Copier(inside, self if is_new else None).node(body)

    def _copy(self, node: Node) -> Node:
        own: Any = self._replacements
        match node:
            case Index():
                return own[node]  # type: ignore[no-any-return]
            case e.Image():
                return positions.tidied(e.Image(own.get(node.shuffle, node.shuffle), self.node(node.position)))
            case e.Entry(array=e.Noise() as noise) if noise in own:
                indices = tuple(map(self.node, node.indices))
                return own[noise](indices) if callable(own[noise]) else e.Entry(own[noise], indices)
            case e.Sum():
                binder, inside = self.binder(node.binder)
                return e.Sum(binder, self._inside(node.body, inside))
            case e.Array():
                axes, inside = self._indices(node.axes)
                return e.Array(axes, self._inside(node.body, inside))
            case e.Extreme():
                (index,), inside = self._indices((node.index,))
                return replace(node, index=index, body=self._inside(node.body, inside))
            case e.Add():
                total = scalars.add(map(self.node, node.terms))
                return positions.node_of(positions.form(total)) if e.is_position(total) else _absorbed(total)
            case e.Mul():
                return scalars.multiply(map(self.node, node.factors))
            case e.Where():
                condition = self.node(node.condition)
                return scalars.ZERO if scalars.whole(condition) == 0 else scalars.where(condition, self.node(node.body))
            case e.Equal() | e.Less():
                compare = scalars.equal if isinstance(node, e.Equal) else scalars.less
                return compare(self.node(node.left), self.node(node.right))
        return e.with_operands(node, self.node)


def _absorbed(total: Node) -> Node:
    """A sum that stops before i, plus its own term at i, is one sum. Running totals come out that way."""
    terms = list(total.terms) if isinstance(total, e.Add) and notes.current().is_function else []
    for term in terms:
        if isinstance(term, e.Sum) and isinstance(span := term.binder, e.Range) and not e.is_position(term.body):
            following, rest = substituted(term.body, {span.index: span.high}), [t for t in terms if t is not term]
            parts = e.terms_of(following)
            twins = {next((other for other in rest if are_alike(((part,),), ((other,),))), None) for part in parts}
            if len(twins - {None}) == len(parts) and positions.is_at_least(span.high, span.low):
                stop = positions.plus(span.high, 1)
                index = positions.counter(span.low, stop, span.index.dim)
                for twin in filter(None, twins):
                    rest.remove(twin)
                longer = e.Sum(e.Range(index, span.low, stop), substituted(term.body, {span.index: index}))
                return scalars.add([longer, *rest])
    return total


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
        if isinstance(one, Index | e.Shuffle | e.Noise) and partners.get(one) is not other:
            return False
        if not (isinstance(one, Node | Binder) and isinstance(other, Node | Binder)):
            return one == other
        if isinstance(one, Node) and isinstance(other, Node):
            declare(e.bound_in(one), e.bound_in(other))
        if found := all(map(alike, e.parts_of(one).values(), e.parts_of(other).values())):
            matched.add((one, other))
        return found

    own, others = ([*dict.fromkeys(variables_of(sum(nests, ())))] for nests in (first, second))
    declare(own, others)
    return len(own) == len(others) and alike(first, second)
