"""Terms: a product under conditions, summed over some variables. A formula is a list of them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

from identity_search.verify.proof.cases.polynomial import (
    ARRAYS,
    EULER,
    ONE,
    ZERO,
    Polynomial,
    Symbol,
    call,
    collect,
)

Bounds: TypeAlias = frozenset[Polynomial]
"""Positions that are not negative."""
SIGNS = frozenset((-1, 0, 1))


class Sign(NamedTuple):
    """The condition that a value has one of some signs. For a complex value, only 0 or not 0 is asked."""

    value: Polynomial
    allowed: frozenset[int]


class Power(NamedTuple):
    base: Polynomial
    exponent: Polynomial


@dataclass(frozen=True)
class Term:
    """`value` times the powers, at all integer values of `summed` where the bounds and the signs hold.

    `sum(g**(i - j) * x[j] for j in range(i))` has the value x[j], the power (g, i − j) and the bounds j and i − j − 1.

    Wherever the conditions of a term hold, the formula reads its powers. So these have values, which is why
    g**a · g**b may be merged and x / x cancelled. `make_term` does that.
    """

    value: Polynomial = ONE
    bounds: Bounds = frozenset()
    signs: frozenset[Sign] = frozenset()
    powers: frozenset[Power] = frozenset()
    summed: frozenset[Symbol] = frozenset()

    @cached_property
    def factor_symbols(self) -> frozenset[Symbol]:
        """Those of the value and the powers."""
        return self.value.symbols.union(*(part.symbols for power in self.powers for part in power))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        conditions = [*self.bounds, *(sign.value for sign in self.signs)]
        return self.factor_symbols.union(*(each.symbols for each in conditions))

    @property
    def reads(self) -> list[Symbol]:
        return sorted(symbol for symbol in self.symbols if symbol.kind in ARRAYS and symbol.arguments)

    @property
    def product(self) -> Polynomial:
        """The value times the powers, which become symbols."""
        return math.prod((call("power", *power) for power in self.powers), start=self.value)

    def under(self, *bounds: Polynomial) -> "Terms":
        tight = tighten(bounds)
        return [] if tight is None else [replace(self, bounds=self.bounds | tight)]

    def substitute(self, values: Mapping[Symbol, Polynomial]) -> "Terms":
        """A summed variable that is replaced is no longer summed."""
        return make_term(
            self.value.substitute(values),
            [bound.substitute(values) for bound in self.bounds],
            [Sign(value.substitute(values), allowed) for value, allowed in self.signs],
            [Power(base.substitute(values), exponent.substitute(values)) for base, exponent in self.powers],
            self.summed.difference(values),
        )


Terms: TypeAlias = list[Term]
"""Their sum."""


def make_term(
    value: Polynomial = ONE,
    bounds: Iterable[Polynomial] = (),
    signs: Iterable[Sign] = (),
    powers: Iterable[Power] = (),
    summed: frozenset[Symbol] = frozenset(),
) -> Terms:
    """With like conditions and like powers merged. Empty if it is plainly zero."""
    tight, merged = tighten(bounds), merge_signs(signs)
    if not value or tight is None or merged is None:
        return []
    exponents: dict[Polynomial, Polynomial] = {}
    for base, exponent in powers:
        if base and exponent.integer is not None and exponent.integer < 0 and base.symbols:
            scale, base = base.primitive()
            value *= scale**exponent.integer
        exponents[base] = exponents.get(base, ZERO) + exponent
    return merge_terms(Term(part, tight, merged, own, summed) for part, own in _absorb_factors(value, exponents))


def _absorb_factors(
    value: Polynomial, exponents: Mapping[Polynomial, Polynomial]
) -> Iterable[tuple[Polynomial, frozenset[Power]]]:
    """g · g**a is g**(a + 1), for a symbol g that is no position."""
    if not exponents:
        yield value, frozenset()
        return
    for monomial, times in value.terms:
        own, kept = dict(exponents), []
        for symbol, multiplicity in Counter(monomial).items():
            if (base := Polynomial.of(symbol)) in own and not base.is_positional:
                own[base] += multiplicity
            else:
                kept += [symbol] * multiplicity
        part = collect([(tuple(kept), times)])
        for base, exponent in list(own.items()):
            is_plain = exponent.integer is not None and exponent.integer > 0 and len(base.terms) == 1
            if not exponent or (is_plain and base.symbols and base != EULER):
                part *= call("power", base, own.pop(base))
        yield part, frozenset(Power(*pair) for pair in own.items())


def cancel_at_tie(term: Term) -> Terms:
    """[x ≤ y]·x / y becomes [x < y]·x / y + [x = y]."""
    bases = frozenset().union(*(base.symbols for base, _ in term.powers))
    for gap, allowed in sorted(term.signs, key=lambda sign: sign.value):
        entries = sorted(each for each in gap.symbols if each.kind in ARRAYS and gap.slope(each))
        if 0 in allowed and len(entries) > 1 and not bases.isdisjoint(entries):
            entry = max(entries, key=lambda each: (each not in bases, each))
            tie = {entry: gap.solve(entry)}
            powers = [Power(base.substitute(tie), exponent) for base, exponent in term.powers]
            equal, unequal = ([*term.signs, Sign(gap, frozenset(signs))] for signs in ([0], [-1, 1]))
            tied = make_term(term.value.substitute(tie), term.bounds, equal, powers, term.summed)
            return tied + make_term(term.value, term.bounds, unequal, term.powers, term.summed)
    return [term]


def tighten(bounds: Iterable[Polynomial]) -> Bounds | None:
    """With 2·i − 1 ≥ 0 as i − 1 ≥ 0, and with no constants. None if a constant is negative."""
    tight = set()
    for bound in bounds:
        if bound.symbols:
            divisor = math.gcd(*(int(times) for monomial, times in bound.terms if monomial))
            tight.add(bound if divisor == 1 else collect((each, times // divisor) for each, times in bound.terms))
        elif bound.offset < 0:
            return None
    return frozenset(tight)


def merge_signs(signs: Iterable[Sign]) -> frozenset[Sign] | None:
    """One condition on all the multiples of a value. None if some cannot hold."""
    merged: dict[Polynomial, frozenset[int]] = {}
    for value, allowed in signs:
        if not value.symbols:
            if sign_of(value.offset) not in allowed:
                return None
            continue
        scale, value = value.primitive()
        merged[value] = merged.get(value, SIGNS) & {sign_of(scale) * each for each in allowed}
    if not all(merged.values()):
        return None
    return frozenset(Sign(value, allowed) for value, allowed in merged.items() if allowed != SIGNS)


def merge_terms(terms: Iterable[Term]) -> Terms:
    """Those that differ only in their values are added."""
    values: dict[Term, list[Polynomial]] = {}
    for term in terms:
        values.setdefault(Term(ONE, term.bounds, term.signs, term.powers, term.summed), []).append(term.value)
    totals = {
        key: parts[0] if len(parts) == 1 else collect(each for part in parts for each in part.terms)
        for key, parts in values.items()
    }
    return [Term(value, key.bounds, key.signs, key.powers, key.summed) for key, value in totals.items() if value]


def scale_terms(terms: Iterable[Term], factor: Polynomial | Fraction | int) -> Terms:
    return [replace(term, value=term.value * factor) for term in terms if factor]


def sign_of(number: int | Fraction) -> int:
    return (number > 0) - (number < 0)
