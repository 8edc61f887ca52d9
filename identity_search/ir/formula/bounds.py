"""What the loops and conditions around a position prove about it. `max`, `min`, `abs` and `!=` are split into cases."""

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import collect_terms, terms_in
from identity_search.ir.inequalities import Affine, is_impossible
from identity_search.ir.length import Length
from identity_search.ir.signature import Signature

MAX_CASES = 64
"""Each `max`, `min` and `!=` doubles the cases of a proof. Past this many, further facts are left out."""

_Disjunction = list[list[Affine]]
"""In one of these lists, no form is negative."""


@dataclass
class Bounds:
    """A method that returns False means only that the claim could not be shown."""

    signature: Signature
    ranges: dict[Index, tuple[Node, Node]] = field(default_factory=dict)
    """Each index is in `range(low, high)` wherever it is bound."""
    guards: tuple[Node, ...] = ()
    """The indices of the loops around the present place, and the conditions that lead to it."""
    conditions: list[Length] = field(default_factory=list)
    """None of these is negative."""
    _collected: dict[Node, Affine] = field(default_factory=dict, init=False)
    _forms: dict[Node, Affine] = field(default_factory=dict, init=False)
    _terms: dict[Hashable, Node] = field(default_factory=dict, init=False)

    def form(self, node: Node) -> Affine:
        """As `collect_terms`, with one variable for all the positions that are written alike."""
        if node not in self._forms:
            form = collect_terms(node, self._collected)
            terms = (Affine({self._first_alike(term): times}) for term, times in terms_in(form))
            self._forms[node] = sum(terms, Affine({}, form.offset))
        return self._forms[node]

    def proves(self, claim: Affine) -> bool:
        """Whether it is never negative here."""
        if not claim.terms and not claim.offset.slopes:
            return claim.offset.offset >= 0
        return self._is_impossible([[[-claim - 1]]])

    def excludes(self, conditions: Iterable[Node]) -> bool:
        """Whether the conditions never all hold here."""
        facts = [cases for condition in conditions for cases in self._consequences(condition)]
        return bool(facts) and self._is_impossible(facts)

    def _first_alike(self, term: Node) -> Node:
        if isinstance(term, Index) or not e.is_position(term):
            return term
        parts = tuple((frozenset(each.terms.items()), each.offset) for each in map(self.form, term.children))
        return self._terms.setdefault((term.label, parts), term)

    def _is_impossible(self, claims: Sequence[_Disjunction]) -> bool:
        always = [Affine({}, length) for length in self.conditions]
        always += [Affine({}, Length.of(dim) - 1) for dim, least in enumerate(self.signature.least) if least]
        facts = list(claims)
        for guard in self.guards:
            facts += [self._definition(guard)] if isinstance(guard, Index) else self._consequences(guard)
        seen: set[Hashable] = set()
        kept, count = [], 1
        for cases in facts:  # the list grows, as each new term brings its definition
            if count * len(cases) <= MAX_CASES:
                kept.append(cases)
                count *= len(cases)
                for term, _ in (pair for case in cases for linear in case for pair in terms_in(linear)):
                    if term not in seen:
                        seen.add(term)
                        facts.append(self._definition(term))
        return all(is_impossible(itertools.chain(always, *choice)) for choice in itertools.product(*kept))

    def _consequences(self, condition: Node) -> list[_Disjunction]:
        """Some facts that follow from a condition."""
        inner = e.without_not(condition)
        if isinstance(condition, e.Where):
            return self._consequences(condition.condition) + self._consequences(condition.body)
        if isinstance(condition, e.Constant):
            return [] if condition.value else [[[Affine() - 1]]]
        if not isinstance(inner, e.Less | e.Equal) or not e.is_position(inner):
            return []
        gap = self.form(inner.right) - self.form(inner.left)
        if isinstance(inner, e.Less):
            return [[[gap - 1]]] if inner is condition else [[[-gap]]]
        return [[[gap, -gap]]] if inner is condition else [[[gap - 1], [-gap - 1]]]

    def _definition(self, term: Node) -> _Disjunction:
        own = Affine({term: 1})

        def equals(value: Affine) -> list[Affine]:
            return [own - value, value - own]

        def facts_from(condition: Node) -> list[Affine]:
            return [linear for cases in self._consequences(condition) if len(cases) == 1 for linear in cases[0]]

        match term:
            case Index() if term in self.ranges:
                low, high = map(self.form, self.ranges[term])
                return [[own - low, high - own - 1]]
            case e.Image():
                return [[own, -own + Length.of(term.shuffle.dim) - 1]]
            case e.Call("maximum" | "minimum", (first, second)):
                lead = (self.form(first) - self.form(second)) * (1 if term.function == "maximum" else -1)
                return [[lead, *equals(self.form(first))], [-lead, *equals(self.form(second))]]
            case e.Call("abs", (inner,)) if e.is_position(inner):
                return [[own, *equals(self.form(inner))], [own, *equals(-self.form(inner))]]
            case e.Where(condition, body):
                return [
                    [*facts_from(condition), *equals(self.form(body))],
                    [*facts_from(scalars.negation(condition)), *equals(Affine())],
                ]
            case e.Quotient(left, right) if (divisor := scalars.integer_value(right) or 0) > 0:
                return [[self.form(left) - own * divisor, own * divisor + divisor - 1 - self.form(left)]]
            case e.Share(rounding, (count, *_)):
                most = self.form(count) * term.most_times
                return [[own, most - own - int(rounding == "floor")], [*equals(most), *equals(Affine())]]
            case e.Modulo(_, right) if self._is_always_positive(self.form(right)):
                return [[own, self.form(right) - own - 1]]
        return [[]]

    def _is_always_positive(self, linear: Affine) -> bool:
        least = self.signature.least
        return not linear.terms and min(linear.offset.slopes, default=0) >= 0 and linear.offset.at(least) > 0
