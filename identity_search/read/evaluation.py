"""Substitution while a formula is read: it also settles comparisons and positions, and notes where new indices run.

`x[i + 1] * (i == j)` at {i: j} becomes `x[j + 1]`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import node_of
from identity_search.ir.formula.rounded import with_spelling
from identity_search.ir.formula.substitution import Clauses, Reads, Replacements, Substitution, are_alike
from identity_search.ir.graph import postorder
from identity_search.ir.rewrite import apply_first, rewrite
from identity_search.read import notes, positions


def evaluate_at(node: Node, values: Replacements) -> Node:
    """The node with these values in place of its variables."""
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


@dataclass(frozen=True)
class LoopValues:
    """What takes the place of a loop's state. An expression that is one `step` of it becomes the value `after` that."""

    before: Reads
    step: Reads | None
    after: Callable[[Sequence[Node]], Node | None]

    def __call__(self, indices: Sequence[Node]) -> Node:
        return self.before(indices)


class _Evaluation(Substitution):
    def apply(self, node: Node) -> Node:
        """A copy is no work that the formula does."""
        copy, paid = super().apply(node), notes.current().paid
        if node.spelling and not copy.spelling and copy is not node:
            copy = self._copies[node] = with_spelling(copy, self.apply(node.spelling))
        if node in paid:
            paid.add(copy)
        return copy

    def new_index(self, old: Index, replacements: Replacements) -> Index:
        ranges = notes.current().ranges
        if old not in ranges:
            return Index(old.dim)
        low, high = (evaluate_at(end, replacements) for end in ranges[old])
        return positions.new_index(low, high, old.dim)

    def _after_step(self, node: Node) -> Node | None:
        for state in node.free if isinstance(node, e.Add | e.Call) else ():
            if isinstance(values := self._replacements.get(state), LoopValues) and values.step:
                read = next(part for part in postorder([node]) if isinstance(part, e.Previous) and part.state is state)
                if read.free <= node.free and are_alike(((node,),), ((values.step(read.indices),),)):
                    return values.after(tuple(map(self.apply, read.indices)))
        return None

    def rebuild(self, node: Node) -> Node:
        if later := self._after_step(node):
            return later
        match node:
            case e.Image():
                return positions.simplify(super().rebuild(node))
            case e.Add():
                total = super().rebuild(node)
                if e.is_position(total):
                    return node_of(positions.form(total))
                return apply_first(RUNNING_TOTALS if notes.current().is_function else (), total, None, []) or total
            case e.Where():
                condition = self.apply(node.condition)
                return (
                    scalars.ZERO
                    if scalars.integer_value(condition) == 0
                    else scalars.where(condition, self.apply(node.body))
                )
            case e.Equal():
                return scalars.equal(self.apply(node.left), self.apply(node.right))
            case e.Less():
                return scalars.less(self.apply(node.left), self.apply(node.right), holds_on_nan=node.holds_on_nan)
        return super().rebuild(node)


@rewrite("next term of a sum", "Σ_{a ≤ j < i} f(j) + f(i) = Σ_{a ≤ j ≤ i} f(j)", "a ≤ i")
def absorb_next_term(node: Node, _: None) -> Node | None:
    """A running total that a loop reads after adding to it comes out that way."""
    for term in node.terms if isinstance(node, e.Add) else ():
        if not e.is_sum(term) or not isinstance(span := term.binder, e.Range) or e.is_position(term.body):
            continue
        following = e.terms_of(evaluate_at(term.body, {span.index: span.high}))
        rest = without_terms(node.children, [term, *following])
        if rest is not None and positions.is_at_least(span.high, span.low):
            stop = positions.plus(span.high, 1)
            index = positions.new_index(span.low, stop, span.index.dim)
            longer = e.sum_over(e.Range(index, span.low, stop), evaluate_at(term.body, {span.index: index}))
            return scalars.add([longer, *rest])
    return None


RUNNING_TOTALS = (absorb_next_term,)


def without_terms(terms: Sequence[Node], parts: Sequence[Node]) -> list[Node] | None:
    """The terms, less one that is written like each of the parts. None if one is missing."""
    rest = list(terms)
    for part in parts:
        twin = next((other for other in rest if are_alike(((part,),), ((other,),))), None)
        if twin is None:
            return None
        rest.remove(twin)
    return rest
