"""Removing summed variables: those that an equation fixes, and those in which a term is a polynomial."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

from identity_search.verify.proof.cases.polynomial import ONE, ZERO, Polynomial, Symbol, call, collect
from identity_search.verify.proof.cases.regions import Regions, inside
from identity_search.verify.proof.cases.terms import Bounds, Term, Terms, make_term, merge_terms


def eliminate_variables(terms: Terms, facts: Bounds, regions: Regions) -> Terms:
    """Σ_j [j = i + 1]·x[j] becomes x[i + 1], and Σ_j [0 ≤ j < i]·j becomes [0 < i]·i·(i − 1)/2."""
    done, waiting = [], list(terms)
    while waiting:
        term = waiting.pop()
        regions.spend(len(term.bounds) + len(term.value.terms))
        simpler = _solve_equation(term)
        if simpler is None and regions.is_possible(facts | term.bounds):
            simpler = _drop_remainder(term, facts, regions) or _rotate(term) or _eliminate_unread(term, facts, regions)
            if simpler is None:
                done.append(term)
        waiting += simpler or []
    return merge_terms(done)


def _solve_equation(term: Term) -> Terms | None:
    choices = [
        (int(slope), variable, bound)
        for bound in term.bounds
        if not bound.symbols.isdisjoint(term.summed) and -bound in term.bounds
        for variable in bound.symbols & term.summed
        if (slope := bound.slope(variable) or 0) > 0
    ]
    if not choices:
        return None
    times, variable, bound = min(choices)
    # The equation stays among the bounds, where it now says that the division is exact.
    return term.substitute({variable: call("floordiv", bound.solve(variable) * times, Polynomial.of(times))})


def _drop_remainder(term: Term, facts: Bounds, regions: Regions) -> Terms:
    """i % n is i, if the bounds keep i from 0 to n − 1. Empty if there is no such remainder."""
    for remainder in sorted(each for each in term.symbols if each.kind == "mod"):
        cycle = inside(*remainder.arguments)
        if all(regions.implies(facts | term.bounds, bound) for bound in cycle):
            return [x for each in term.under(*cycle) for x in each.substitute({remainder: remainder.arguments[0]})]
    return []


def _rotate(term: Term) -> Terms:
    """As i runs from 0 to n − 1, so does (i + c) % n, and it may become the variable. Empty if that gains nothing.

    It is done where it removes the remainder, or turns a shift back into a shift forward.
    """
    remainders = sorted(each for each in term.symbols if each.kind == "mod")
    for remainder, variable in product(remainders, sorted(term.summed)):
        (position, modulus), value = remainder.arguments, Polynomial.of(variable)
        slope, cycle = position.slope(variable) or 0, frozenset(inside(value, modulus))
        if abs(slope) != 1 or variable in modulus.symbols or not cycle <= term.bounds:
            continue
        shift = position - value * slope
        inverse = call("mod", (value - shift) * slope, modulus)
        rotated = replace(term, bounds=term.bounds - cycle).substitute({remainder: value, variable: inverse})
        is_removed = not any(inverse.symbols <= each.symbols for each in rotated)
        is_backward = slope == 1 and bool(shift) and shift.primitive()[0] < 0 and len(remainders) == 1
        if is_removed or is_backward:
            return [replace(each, bounds=each.bounds | cycle, summed=term.summed) for each in rotated]
    return []


def _eliminate_unread(term: Term, facts: Bounds, regions: Regions) -> Terms | None:
    others = [*(part for power in term.powers for part in power), *(sign.value for sign in term.signs)]
    others += [argument for symbol in term.symbols for argument in symbol.arguments]
    for variable in sorted(term.summed.difference(*(each.symbols for each in others))):
        if (simpler := _sum_over_range(term, variable, facts, regions)) is not None:
            return simpler
    return None


def _sum_over_range(term: Term, variable: Symbol, facts: Bounds, regions: Regions) -> Terms | None:
    """A case for each choice of the greatest start and the least stop. The first of equal ones counts."""
    bounds = set(term.bounds)
    starts, stops = [], []
    for bound in sorted(each for each in term.bounds if variable in each.symbols):
        if not (slope := bound.slope(variable)):
            return None
        if regions.implies(facts.union(bounds - {bound}), bound):
            bounds.remove(bound)
            continue
        limit = call("floordiv", bound - Polynomial.of(variable) * slope, Polynomial.of(abs(int(slope))))
        if slope > 0:
            starts.append(-limit)
        else:
            stops.append(limit + 1)
    if not starts or not stops:
        return None
    rest = [bound for bound in bounds if variable not in bound.symbols]
    partial_sum, total = _partial_sum(term.value, variable), []
    for (first, start), (last, stop) in product(enumerate(starts), enumerate(stops)):
        case = [stop - start - 1]
        case += [start - other - int(place < first) for place, other in enumerate(starts)]
        case += [other - stop - int(place < last) for place, other in enumerate(stops)]
        value = partial_sum.substitute({variable: stop}) - partial_sum.substitute({variable: start})
        total += make_term(value, rest + case, term.signs, term.powers, term.summed - {variable})
    return total


def _partial_sum(value: Polynomial, variable: Symbol) -> Polynomial:
    """F with F(v + 1) − F(v) = value. The highest power of what is left is removed each time."""
    total, symbol = ZERO, Polynomial.of(variable)
    while value:
        degree = max(monomial.count(variable) for monomial, _ in value.terms)
        leading = collect(term for term in value.terms if term[0].count(variable) == degree)
        part = leading * symbol * Fraction(1, degree + 1)
        total += part
        value -= part.substitute({variable: symbol + ONE}) - part
    return total
