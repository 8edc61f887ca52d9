"""An expression that is linear in some unknowns, as their coefficients and a rest.

`sum(A[i, j] * h[j] for j in range(n)) + b[i]` reads h[j] under the loop over j, times A[i, j]. The rest is b[i].
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.substitution import Clauses
from identity_search.ir.graph import postorder
from identity_search.read import notes, positions
from identity_search.read.evaluation import evaluate_at
from identity_search.read.source import writes
from identity_search.read.source.writes import Update
from identity_search.read.values import arrays
from identity_search.read.values import axes as ax
from identity_search.read.values.arrays import Tensor


class Term(NamedTuple):
    """The sum of `coefficient * unknown` over some loops."""

    unknown: Node
    clauses: Clauses
    coefficient: Node

    def total(self, value: Node) -> Node:
        """With this in place of the unknown."""
        is_zero = scalars.integer_value(value) == 0
        return value if is_zero else ax.fold_clauses(self.clauses, scalars.multiply((self.coefficient, value)))

    def at(self, *place: Node) -> Update:
        return Update(self.clauses, place, self.coefficient, adds=True)


def coefficient_at(terms: Sequence[Update], place: Sequence[Node]) -> Node:
    """The sum of the coefficients that stand at this place. A loop that the place determines is gone."""
    return writes.entry_after(Tensor((None,) * len(place), lambda _: scalars.ZERO), terms, place)


def split_linear(root: Node, is_unknown: Callable[[Node], bool]) -> tuple[list[Term], Node]:
    """Raises a `Fault` if it is not linear."""
    known: dict[tuple[Node, tuple[Node, ...]], tuple[list[Term], Node]] = {}
    moving: dict[Node, bool] = {}

    def moves(node: Node) -> bool:
        for part in postorder([node]) if node not in moving else ():
            moving[part] = is_unknown(part) or any(map(moving.__getitem__, part.children))
        return moving[node]

    def split(node: Node) -> tuple[list[Term], Node]:
        if (key := (node, notes.current().guards)) not in known:
            known[key] = split_anew(node) if moves(node) else ([], node)
        return known[key]

    def inside(clause: e.Binder | Node, body: Node) -> tuple[list[Term], Node]:
        with notes.under_guards(*ax.guards_of((clause,))):
            terms, rest = split(body)
        rest = rest if scalars.integer_value(rest) == 0 else ax.fold_clauses((clause,), rest)
        return [each._replace(clauses=(clause, *each.clauses)) for each in terms], rest

    def split_anew(node: Node) -> tuple[list[Term], Node]:
        match node:
            case _ if is_unknown(node):
                return [Term(node, (), scalars.ONE)], scalars.ZERO
            case e.Add():
                parts = list(map(split, node.terms))
                return _merge(term for terms, _ in parts for term in terms), scalars.add(rest for _, rest in parts)
            case e.Mul() if len(inner := list(filter(moves, node.factors))) == 1:
                terms, rest = split(inner[0])
                factor = scalars.multiply(each for each in node.factors if not moves(each))
                scaled = [each._replace(coefficient=scalars.multiply((factor, each.coefficient))) for each in terms]
                return scaled, Term(node, (), factor).total(rest)
            case e.Where() if not moves(node.condition):
                return inside(node.condition, node.body)
            case e.Reduction() if e.is_sum(node):
                return inside(node.binder, node.body)
            case e.Entry(e.Array() as array, indices) if all(map(positions.is_at_least, indices)):
                return split(evaluate_at(array.body, dict(zip(array.axes, indices, strict=True))))
        raise Fault("not linearly")

    return split(root)


def _merge(terms: Iterable[Term]) -> list[Term]:
    """Or their number would double with each use of a shared part."""
    alike: dict[tuple[Node, Clauses], list[Node]] = {}
    for term in terms:
        alike.setdefault((term.unknown, term.clauses), []).append(term.coefficient)
    return [Term(*key, scalars.add(coefficients)) for key, coefficients in alike.items()]


def array_of(axes: ax.Axes, at: Callable[..., Node]) -> e.Array:
    """`at` takes an index for each axis."""
    return arrays.as_array(arrays.view(axes, lambda indices: at(*indices)))
