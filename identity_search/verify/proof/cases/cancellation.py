"""Whether a sum of terms is zero, whatever the arrays hold.

Sums are compared by what multiplies each product of entries. So the reads of each term are put in order, and their
positions become the variables. `Σ_s g**s·r[t + s]` and `Σ_j g**(j − t)·r[j]` both become g**(p − t)·r[p]. Terms that
read the same arrays then have the same variables, and have to cancel at each of their values.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count, islice, permutations

from identity_search.verify.proof.cases.polynomial import (
    ARRAYS,
    VARIABLES,
    ZERO,
    Polynomial,
    Symbol,
    call,
)
from identity_search.verify.proof.cases.regions import Regions, equation
from identity_search.verify.proof.cases.summation import eliminate_variables
from identity_search.verify.proof.cases.terms import (
    Bounds,
    Power,
    Sign,
    Term,
    Terms,
    merge_signs,
    merge_terms,
    scale_terms,
    tighten,
)

_MAX_RENAMINGS = 24
"""All orders of four summed variables. Copies with more still cancel later, at a higher price."""
_MAX_RESIDUES = 8
"""An index under `// c` is split into c classes. People write strides of 2 to 4."""


def is_zero(terms: Terms, facts: Bounds, regions: Regions) -> bool:
    """Wherever the facts hold. False proves nothing.

    Terms that multiply different arrays have to cancel apart. The fewest go first, so that most failures are quick.
    """
    terms = _cancel_copies(terms, regions)
    compared = {each[:2] for term in terms for value, _ in term.signs for each in value.symbols}
    parts = defaultdict(list)
    for term in terms:
        parts[frozenset(read[:2] for read in term.reads) - compared].append(term)
    return all(_cancels_by_reads(parts[arrays], facts, regions) for arrays in sorted(parts, key=len))


def _cancels_by_reads(terms: Terms, facts: Bounds, regions: Regions) -> bool:
    placed: list[tuple[tuple[Symbol, ...], Term]] = []
    for term in terms:
        for ordered, reads in order_reads(term, term.reads, facts, regions):
            for part, kept in _split_by_dependence(ordered, reads):
                slots, moved = _move_to_slots(part, kept)
                placed += [(slots, each) for each in eliminate_variables(moved, facts, regions)]
    bases = _exponent_scales([term for _, term in placed])
    groups: dict[tuple[tuple[Symbol, ...], int], Terms] = defaultdict(list)
    for slots, term in placed:
        for more, named in _name_remaining(term, bases, 0, facts, regions):
            groups[slots, more].append(named)
    cases = (case for group in groups.values() for case in regions.split_bounds(group, facts))
    return all(
        _vanishes(_clear_denominators(rest, facts | bounds, regions), facts | bounds, facts | bounds, regions)
        for bounds, rest in cases
    )


def _cancel_copies(terms: Terms, regions: Regions) -> Terms:
    """One term for each monomial, with its variables renamed so that copies of a term meet."""
    names = [regions.new_index() for _ in range(max((len(term.summed) for term in terms), default=0))]
    renamed = []
    for single in (replace(term, value=Polynomial((monomial,))) for term in terms for monomial in term.value.terms):
        own, copies = names[: len(single.summed)], []
        for order in islice(permutations(sorted(single.summed)), _MAX_RENAMINGS):
            regions.spend(len(single.bounds) + 1)
            copies += single.substitute(dict(zip(order, map(Polynomial.of, own), strict=True)))
        renamed += [replace(each, summed=frozenset(own)) for each in sorted(copies, key=_sort_key)[:1]]
    return [part for term in merge_terms(renamed) for part in _split_by_reads(term)]


def _sort_key(term: Term) -> tuple[object, ...]:
    signs = sorted((value, sorted(allowed)) for value, allowed in term.signs)
    return sorted(term.bounds), signs, sorted(term.powers), term.value


def _split_by_reads(term: Term) -> Terms:
    parts = defaultdict(list)
    for monomial in term.value.terms:
        parts[frozenset(each for each in Polynomial((monomial,)).symbols if each.kind in ARRAYS)].append(monomial)
    return [replace(term, value=Polynomial(tuple(part))) for part in parts.values()]


def order_reads(
    term: Term, reads: Sequence[Symbol], facts: Bounds, regions: Regions
) -> list[tuple[Term, list[Symbol]]]:
    """Cases in which the reads of each array are at increasing positions, with the reads in that order.

    x[i]·x[j] has three: i < j, j < i, and x[i]² where i = j. It is an insertion sort that follows every outcome.
    """

    def insert(term: Term, order: list[Symbol], read: Symbol, place: int) -> Iterator[tuple[Term, list[Symbol]]]:
        if place == len(order):
            yield term, [*order, read]
            return
        other, tied = order[place], [term]
        if (other.kind, other.number) != (read.kind, read.number):
            yield from insert(term, order, read, place + 1)
            return
        for gap in (one - two for one, two in zip(read.arguments, other.arguments, strict=True)):
            for before in possible(tied, -gap - 1):
                yield before, [*order[:place], read, *order[place:]]
            for after in possible(tied, gap - 1):
                yield from insert(after, order, read, place + 1)
            tied = possible(tied, *equation(gap))
        yield from ((same, order) for each in tied for same in each.substitute({read: Polynomial.of(other)}))

    def possible(terms: Terms, *bounds: Polynomial) -> Terms:
        return regions.keep_possible([each for term in terms for each in term.under(*bounds)], facts)

    cases = [(term, list[Symbol]())]
    for read in sorted(reads):
        cases = [case for each, order in cases for case in insert(each, order, read, 0)]
        regions.spend(len(cases))
    return [(each, [read for read in order if read in each.symbols]) for each, order in cases]


def _split_by_dependence(term: Term, reads: Sequence[Symbol]) -> list[tuple[Term, list[Symbol]]]:
    """Parts that vanish where any of their reads is 0, as a product does, each with those reads.

    An entry that is only compared may drop out, as from [a < b] + [b ≤ a]. So f(a) is split into f(a) − f(0) and f(0).
    """
    parts = [(term, list(reads))]
    for read in (each for each in reads if each not in term.factor_symbols):
        for part, kept in list(parts):
            signs = merge_signs(Sign(value.substitute({read: ZERO}), allowed) for value, allowed in part.signs)
            if signs is not None:
                at_zero = replace(part, signs=signs)
                parts += [(replace(at_zero, value=-part.value), kept), (at_zero, [x for x in kept if x != read])]
    return parts


def _move_to_slots(term: Term, reads: Sequence[Symbol]) -> tuple[tuple[Symbol, ...], Terms]:
    """Each position of a read becomes a slot: a variable that all the terms of a group share."""
    slots = (Polynomial.of(Symbol("slot", number)) for number in count())
    moved = {read: read._replace(arguments=tuple(next(slots) for _ in read.arguments)) for read in reads}
    gaps = [one - two for old, new in moved.items() for one, two in zip(old.arguments, new.arguments, strict=True)]
    renamed = term.substitute({old: Polynomial.of(new) for old, new in moved.items()})
    equations = [bound for gap in gaps for bound in equation(gap)]
    return tuple(moved.values()), [placed for each in renamed for placed in each.under(*equations)]


def _exponent_scales(terms: Terms) -> list[tuple[Polynomial, int]]:
    """The bases that have a summed variable in an exponent, each with a number that makes its exponents integers."""
    bases = {base for term in terms for base, exponent in term.powers if exponent.symbols & term.summed}
    powers = {power for term in terms for power in term.powers}
    return [
        (base, math.lcm(*(exponent.content.denominator for own, exponent in powers if own == base)))
        for base in sorted(bases)
    ]


def _name_remaining(
    term: Term, bases: Sequence[tuple[Polynomial, int]], named: int, facts: Bounds, regions: Regions
) -> Iterator[tuple[int, Term]]:
    """Variables that no read fixes become further slots. Each term comes with their number, which is `named` so far.

    The exponent of each of the bases is one, apart from where it is 0. For the rest, all orders are averaged.
    """
    if not bases:
        slots = [Polynomial.of(Symbol("slot", ~(named + number))) for number in range(len(term.summed))]
        for order in permutations(sorted(term.summed)):
            regions.spend(len(term.bounds))
            copies = term.substitute(dict(zip(order, slots, strict=True)))
            yield from ((named + len(slots), x) for x in scale_terms(copies, Fraction(1, math.factorial(len(slots)))))
        return
    cases = [(named, [term])]
    base, scale = bases[0]
    if (exponent := dict(term.powers).get(base)) and exponent.is_positional:
        position, slot = exponent * scale, Polynomial.of(Symbol("slot", ~named))
        at_zero = replace(term, powers=term.powers - {Power(base, exponent)}).under(*equation(position))
        elsewhere = [each for side in (slot, -slot) for each in term.under(side - 1, *equation(position - slot))]
        cases = [(named, at_zero), (named + 1, elsewhere)]
    for number, terms in cases:
        for each in eliminate_variables(terms, facts, regions):
            yield from _name_remaining(each, bases[1:], number, facts, regions)


def _clear_denominators(terms: Terms, facts: Bounds, regions: Regions) -> Terms:
    """Times the positions that they divide by, where the facts keep those from being 0. Other powers become symbols."""
    fractions, common = [], Counter[Polynomial]()
    for term in terms:
        top, bottom = term.value, Counter[Polynomial]()
        for base, exponent in term.powers:
            is_divisor = base.is_position and (exponent.integer or 0) < 0
            if is_divisor and not regions.is_possible(facts.union(equation(base))):
                bottom[base] = -int(exponent.offset)
            else:
                top *= call("power", base, exponent)
        fractions.append((top, bottom, term.signs))
        common |= bottom
    regions.spend(len(terms) * common.total() ** 2)
    return [Term(math.prod((common - bottom).elements(), start=top), signs=signs) for top, bottom, signs in fractions]


def _vanishes(terms: Terms, facts: Bounds, unsolved: Bounds, regions: Regions) -> bool:
    """For terms with only values and signs. `unsolved` are the facts in the positions that the terms still have."""
    if _cancels_in_every_sign(terms, regions):
        return True

    def vanishes_at(variable: Symbol, value: Polynomial, kept: Bounds) -> bool:
        moved = tighten(each.substitute({variable: value}) for each in unsolved)
        regions.spend(len(terms) + len(unsolved))
        if moved is None or not regions.is_possible(kept | moved):
            return True
        return _vanishes(
            [each for x in terms for each in x.substitute({variable: value})], kept | moved, moved, regions
        )

    symbols = frozenset().union(*(term.symbols for term in terms), *(fact.symbols for fact in unsolved))
    for variable in sorted(each for each in symbols if each.kind in VARIABLES):
        if values := _split_by_residue(variable, symbols, regions):
            return all(vanishes_at(variable, value, frozenset()) for value in values)
    for position in sorted(unsolved):
        pivots = [each for each in position.symbols if position.slope(each) in (1, -1)]
        if pivots and regions.implies(facts, -position):
            return vanishes_at(max(pivots), position.solve(max(pivots)), facts)
    return False


def _split_by_residue(variable: Symbol, symbols: Iterable[Symbol], regions: Regions) -> list[Polynomial]:
    """2·q and 2·q + 1, for a new variable q, if this one stands under `// 2`. Empty if that would remove no `//`."""
    quotients = [each for each in symbols if each.kind == "floordiv" and each.arguments[0].slope(variable)]
    step = math.lcm(*(each.arguments[1].integer or 0 for each in quotients))
    if not 1 < step <= _MAX_RESIDUES:
        return []
    multiple = Polynomial.of(regions.new_index()) * step
    return [multiple + residue for residue in range(step)]


def _cancels_in_every_sign(terms: Terms, regions: Regions) -> bool:
    """Where a value is zero, it is solved for one of its entries, or else for its last monomial."""
    for signs, rest in regions.split_signs(terms):
        total = sum((term.value for term in rest), ZERO)
        ties = sorted(value for value, allowed in signs if 0 in allowed)
        while ties and total:
            tie = ties.pop()
            if pivots := [each for each in tie.symbols if each.kind in ARRAYS and tie.slope(each)]:
                values = {max(pivots): tie.solve(max(pivots))}
                total, *ties = (each.substitute(values) for each in (total, *ties))
            elif tie and not tie.symbols:  # they cannot all be zero
                total = ZERO
            elif tie:
                total, *ties = (each.reduce(tie) for each in (total, *ties))
        if total:
            return False
    return True
