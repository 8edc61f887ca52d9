"""Atoms: arrays that stand for the sums, maxima and matrix functions inside other functions.

Two parts are one atom if `is_zero` proves their definitions equal.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

from identity_search.algebra.ring import NoNormalForm
from identity_search.verify.proof.cases.cancellation import is_zero
from identity_search.verify.proof.cases.polynomial import ONE, ZERO, Polynomial, Symbol
from identity_search.verify.proof.cases.regions import Regions, equation
from identity_search.verify.proof.cases.terms import SIGNS, Bounds, Power, Term, Terms, make_term, scale_terms

_SUM = "sum"
_INDICES = ("axis", "index")
_GLANCE = 10_000
"""Effort for asking whether a sum is zero before it becomes an atom. Nearly none is, and a long one costs seconds."""

_Match: TypeAlias = tuple[tuple[Polynomial, ...], int]
"""The positions at which a known atom is a new one, and the sign that it takes there."""


class Definition(NamedTuple):
    function: Hashable
    operands: tuple[Terms, ...]
    inner: tuple[Symbol, ...] = ()
    """The variables that the function binds in its operands."""

    @property
    def parameters(self) -> list[Symbol]:
        free = {each for terms in self.operands for term in terms for each in term.symbols - term.summed}
        return sorted(each for each in free if each.kind in _INDICES and each not in self.inner)

    @property
    def positions(self) -> list[Polynomial]:
        """At which an equal atom may be read: the parameters, and the positions of entries that only they fix."""
        parameters = self.parameters
        places = {at for terms in self.operands for term in terms for read in term.reads for at in read.arguments}
        fixed = [at for at in sorted(places) if at.symbols and at.symbols.issubset(parameters)]
        return list(dict.fromkeys([*map(Polynomial.of, parameters), *fixed]))


class Atoms:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._definitions: list[Definition] = []

    def is_zero(self, terms: Terms, facts: Bounds) -> bool:
        """Terms that divide by a count c first get one divisor: a/c + b/c² is (a·s + b)/c², where s is c's own sum."""
        terms = [each for term in terms for each in self._settle_counts(term, facts)]
        divisors = {power for term in terms for power in term.powers if (power.exponent.integer or 0) < 0}
        for base in sorted({base for base, _ in divisors}):
            if definition := self.counted(base):
                lowest = min(int(exponent.offset) for own, exponent in divisors if own == base)
                one = self._regions.multiply(facts, definition, make_term(powers=[Power(base, -ONE)]))
                for exponent in range(-1, lowest, -1):
                    power = Power(base, Polynomial.of(exponent))
                    changed = self._regions.multiply(facts, [term for term in terms if power in term.powers], one)
                    terms = changed + [term for term in terms if power not in term.powers]
        return is_zero(terms, facts, self._regions)

    def as_polynomial(self, terms: Terms, facts: Bounds) -> Terms:
        """Cases that do not overlap, each with only bounds and a value, which may be zero.

        The terms have no conditions apart from those on their summed variables.
        """
        if not any(term.summed for term in terms):
            return [Term(sum((term.product for term in terms), ZERO))]
        if self._is_plainly_zero(terms, facts):
            return [Term(ZERO)]
        definition = Definition(_SUM, (terms,))
        cases = self.entry(definition, facts)
        for one, other in combinations(map(Polynomial.of, definition.parameters), 2):
            diagonal = frozenset(equation(one - other))
            if self._regions.is_possible(facts | diagonal) and self._is_plainly_zero(terms, facts | diagonal):
                apart = [each for case in cases for gap in diagonal for each in case.under(gap - 1)]
                cases = [Term(ZERO, diagonal), *self._regions.keep_possible(apart, facts)]
                break
        return cases

    def entry(self, definition: Definition, facts: Bounds, *more: Polynomial) -> Terms:
        """The atom at its parameters, and then at `more`. A symmetric one is read on one side of its diagonal."""
        if any(each.kind == "noise" for terms in definition.operands for term in terms for each in term.symbols):
            raise NoNormalForm("noise stands inside a function that is not a polynomial")
        number, matches = self._look_up(definition, facts)
        is_complex = any(term.product.is_complex for terms in self._definitions[number].operands for term in terms)
        reads = {at: Polynomial.of(Symbol("atom", number, (*at, *more), is_complex)) * sign for at, sign in matches}
        first = next(iter(reads))
        if len(first) != 2 or first[::-1] not in reads or first[0] == first[1]:
            return [Term(reads[first])]
        gap = first[1] - first[0]
        return self._regions.keep_possible(
            make_term(reads[first], [gap]) + make_term(reads[first[::-1]], [-gap - 1]), facts
        )

    def counted(self, value: Polynomial) -> Terms | None:
        """The definition of an atom that only counts, at the positions of this entry. None for any other value."""
        match value.terms:
            case [([Symbol("atom", number, at)], 1)] if (known := self._definitions[number]).function == _SUM:
                [terms] = known.operands
                if all((term.product.integer or 0) > 0 for term in terms):
                    return [x for term in terms for x in term.substitute(dict(zip(known.parameters, at, strict=True)))]
        return None

    def _is_plainly_zero(self, terms: Terms, facts: Bounds) -> bool:
        return self._regions.attempt(_GLANCE, lambda: self.is_zero(terms, facts))

    def _settle_counts(self, term: Term, facts: Bounds) -> Terms:
        """Without the conditions on counts that its other conditions show to be positive."""
        counts = {sign: count for sign in term.signs if (count := self.counted(sign.value))}
        settled = {sign for sign, count in counts.items() if self._has_witness(count, term, facts)}
        if len(settled) < len(counts) and (parts := _split_off_diagonal(term)):
            return [each for part in parts for each in self._settle_counts(part, facts)]
        return [replace(term, signs=term.signs - settled)] if all(1 in sign.allowed for sign in settled) else []

    def _has_witness(self, count: Terms, term: Term, facts: Bounds) -> bool:
        """Whether the count includes some of the term's own variables, wherever the term's conditions hold."""
        known, allowed = facts | term.bounds, dict(term.signs)
        variables = [Polynomial.of(each) for each in sorted(term.symbols) if each.kind in _INDICES]
        for part in count:
            for at in product(variables, repeat=len(part.summed)):
                self._regions.spend(1)
                for case in part.substitute(dict(zip(sorted(part.summed), at, strict=True))):
                    has_signs = all(allowed.get(value, SIGNS) <= needed for value, needed in case.signs)
                    if has_signs and all(self._regions.implies(known, bound) for bound in case.bounds):
                        return True
        return False

    def _look_up(self, definition: Definition, facts: Bounds) -> tuple[int, list[_Match]]:
        """The number of an atom that is this one, and the ways in which it is. It is added if there is none."""
        for number, known in enumerate(self._definitions):
            if matches := list(self._matches(known, definition, facts)):
                return number, matches
        self._definitions.append(known := self._own_copy(definition))
        matches = list(self._matches(known, definition, facts)) if len(known.parameters) == 2 else []
        return len(self._definitions) - 1, matches or [(tuple(map(Polynomial.of, definition.parameters)), 1)]

    def _own_copy(self, definition: Definition) -> Definition:
        """With new variables, in the same order, so that what is put in their place is never captured."""
        summed = {each for terms in definition.operands for term in terms for each in term.summed}
        names = {
            each: self._regions.new_index() for each in [*definition.parameters, *definition.inner, *sorted(summed)]
        }
        values = {old: Polynomial.of(new) for old, new in names.items()}
        operands = tuple(
            [
                replace(copy, summed=frozenset(names[each] for each in term.summed))
                for term in terms
                for copy in term.substitute(values)
            ]
            for terms in definition.operands
        )
        return Definition(definition.function, operands, tuple(names[each] for each in definition.inner))

    def _matches(self, known: Definition, new: Definition, facts: Bounds) -> Iterator[_Match]:
        if known.function != new.function or not _arrays(known) <= _arrays(new):
            return
        inner = dict(zip(known.inner, map(Polynomial.of, new.inner), strict=True))
        for at in product(new.positions, repeat=len(known.parameters)):
            values = inner | dict(zip(known.parameters, at, strict=True))
            operands = [[each for term in terms for each in term.substitute(values)] for terms in known.operands]
            for sign in (1, -1) if new.function == _SUM else (1,):
                pairs = zip(new.operands, operands, strict=True)
                if all(self.is_zero(one + scale_terms(other, -sign), facts) for one, other in pairs):
                    yield at, sign
                    break


def _split_off_diagonal(term: Term) -> Terms:
    """A sum over A[i,j] with i ≤ j, as those with i < j and with i = j. Empty if the term is no such sum.

    A symmetric matrix is read so, and the two parts meet different terms of a count over one of its rows.
    """
    for read in (each for each in term.reads if len(each.arguments) == 2):
        gap = read.arguments[1] - read.arguments[0]
        variables = sorted(each for each in term.summed if gap.slope(each) in (1, -1))
        if gap in term.bounds and variables:
            above = replace(term, bounds=term.bounds - {gap}).under(gap - 1)
            return above + term.substitute({variables[0]: gap.solve(variables[0])})
    return []


def _arrays(definition: Definition) -> set[int]:
    return {each.number for terms in definition.operands for x in terms for each in x.symbols if each.kind == "input"}
