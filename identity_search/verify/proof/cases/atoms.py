"""Atoms: arrays that stand for the sums, maxima and matrix functions inside other functions.

Two parts are one atom if `is_zero` proves their definitions equal.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

from identity_search.algebra.ring import NoNormalForm
from identity_search.verify.proof.cases.cancellation import is_zero
from identity_search.verify.proof.cases.polynomial import ZERO, Polynomial, Symbol
from identity_search.verify.proof.cases.regions import Regions, equation
from identity_search.verify.proof.cases.terms import Bounds, Term, Terms, make_term, scale_terms

_SUM = "sum"

_Match: TypeAlias = tuple[tuple[Polynomial, ...], int]
"""The positions at which a known atom is a new one, and the sign that it takes there."""


class Definition(NamedTuple):
    function: Hashable
    operands: tuple[Terms, ...]
    inner: tuple[Symbol, ...] = ()
    """The variables that the function binds in its operands."""

    @property
    def parameters(self) -> list[Symbol]:
        return [
            each for each in free_variables([x for terms in self.operands for x in terms]) if each not in self.inner
        ]


class Atoms:
    def __init__(self, regions: Regions) -> None:
        self._regions = regions
        self._definitions: list[Definition] = []

    def as_polynomial(self, terms: Terms, facts: Bounds) -> Terms:
        """Cases that do not overlap, each with only bounds and a value, which may be zero.

        The terms have no conditions apart from those on their summed variables.
        """
        if not any(term.summed for term in terms):
            return [Term(sum((term.product for term in terms), ZERO))]
        if is_zero(terms, facts, self._regions):
            return [Term(ZERO)]
        definition = Definition(_SUM, (terms,))
        cases = self.entry(definition, facts)
        for one, other in combinations(map(Polynomial.of, definition.parameters), 2):
            diagonal = frozenset(equation(one - other))
            if self._regions.is_possible(facts | diagonal) and is_zero(terms, facts | diagonal, self._regions):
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
        for at in product(map(Polynomial.of, new.parameters), repeat=len(known.parameters)):
            values = inner | dict(zip(known.parameters, at, strict=True))
            operands = [[each for term in terms for each in term.substitute(values)] for terms in known.operands]
            for sign in (1, -1) if new.function == _SUM else (1,):
                pairs = zip(new.operands, operands, strict=True)
                if all(is_zero(one + scale_terms(other, -sign), facts, self._regions) for one, other in pairs):
                    yield at, sign
                    break


def free_variables(terms: Sequence[Term]) -> list[Symbol]:
    return sorted({each for term in terms for each in term.symbols - term.summed if each.kind in ("axis", "index")})


def _arrays(definition: Definition) -> set[int]:
    return {each.number for terms in definition.operands for x in terms for each in x.symbols if each.kind == "input"}
