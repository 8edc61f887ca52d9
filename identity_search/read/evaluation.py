"""Substitution while a formula is read: it also settles comparisons and positions, and notes where new indices run."""

from collections.abc import Sequence

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.substitution import Clauses, Replacements, Substitution, are_alike
from identity_search.read import notes, positions


def evaluate_at(node: Node, values: Replacements) -> Node:
    """`x[i + 1] * (i < j)` at {i: j - 1} is `x[j] * (j - 1 < j)`."""
    return _Evaluation(values).apply(node)


def copy_loops(nests: Sequence[Clauses], replacements: Replacements) -> list[tuple[Clauses, Replacements]]:
    """The same loops over new variables, with the replacements that hold inside. Shared outer loops stay shared."""
    known: dict[Clauses, tuple[Clauses, Replacements]] = {(): ((), replacements)}
    for nest in nests:
        for depth, clause in enumerate(nest):
            if nest[: depth + 1] not in known:
                outer, inside = known[nest[:depth]]
                copier = _Evaluation(inside)
                copy, inside = (
                    (copier.apply(clause), inside) if isinstance(clause, Node) else copier.copy_binder(clause)
                )
                known[nest[: depth + 1]] = (*outer, copy), inside
    return [known[nest] for nest in nests]


class _Evaluation(Substitution):
    def new_index(self, old: Index, replacements: Replacements) -> Index:
        ranges = notes.current().ranges
        if old not in ranges:
            return Index(old.dim)
        low, high = (evaluate_at(end, replacements) for end in ranges[old])
        return positions.counter(low, high, old.dim)

    def rebuild(self, node: Node) -> Node:
        match node:
            case e.Image():
                return positions.tidied(super().rebuild(node))
            case e.Add():
                total = super().rebuild(node)
                return node_of(positions.form(total)) if e.is_position(total) else _absorbed(total)
            case e.Where():
                condition = self.apply(node.condition)
                return (
                    scalars.ZERO if scalars.whole(condition) == 0 else scalars.where(condition, self.apply(node.body))
                )
            case e.Comparison():
                compare = scalars.equal if isinstance(node, e.Equal) else scalars.less
                return compare(self.apply(node.left), self.apply(node.right))
        return super().rebuild(node)


def _absorbed(total: Node) -> Node:
    """A sum that stops before i, plus its own term at i, is one sum. Running totals come out that way."""
    terms = list(total.terms) if isinstance(total, e.Add) and notes.current().is_function else []
    for term in terms:
        if e.is_sum(term) and isinstance(span := term.binder, e.Range) and not e.is_position(term.body):
            following, rest = evaluate_at(term.body, {span.index: span.high}), [t for t in terms if t is not term]
            parts = e.terms_of(following)
            twins = {next((other for other in rest if are_alike(((part,),), ((other,),))), None) for part in parts}
            if len(twins - {None}) == len(parts) and positions.is_at_least(span.high, span.low):
                stop = positions.plus(span.high, 1)
                index = positions.counter(span.low, stop, span.index.dim)
                for twin in filter(None, twins):
                    rest.remove(twin)
                longer = e.sum_over(e.Range(index, span.low, stop), evaluate_at(term.body, {span.index: index}))
                return scalars.add([longer, *rest])
    return total
