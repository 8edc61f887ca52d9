"""What bounds and signs imply, and the cases into which the conditions of some terms fall."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, count, product

from identity_search.algebra.ring import NoNormalForm
from identity_search.budget import Budget
from identity_search.ir.inequalities import Affine, is_impossible
from identity_search.ir.length import Length
from identity_search.verify.proof.cases.polynomial import INTEGER_FUNCTIONS, Monomial, Polynomial, Symbol
from identity_search.verify.proof.cases.terms import SIGNS, Bounds, Sign, Term, Terms, make_term, merge_terms


class Regions:
    """It also counts the work of one proof, and raises `NoNormalForm` past `effort` units."""

    def __init__(self, budget: Budget, effort: int, known: Bounds) -> None:
        """`known` are the bounds on the sizes."""
        self._known = known
        self._budget, self._effort = budget, effort
        self._numbers = count()
        self._unknowns: dict[Monomial, Hashable] = {}
        self._forms: dict[Polynomial, Affine] = {}
        self._possible: dict[Bounds, bool] = {}

    def spend(self, work: int) -> None:
        self._effort -= work
        self._budget.tick()
        if self._effort < 0:
            raise NoNormalForm("it has too many cases")

    def attempt(self, effort: int, test: Callable[[], bool]) -> bool:
        """False if the test takes more than this part of the effort that is left."""
        reserve = max(self._effort - effort, 0)
        self._effort -= reserve
        try:
            return test()
        except NoNormalForm:
            return False
        finally:
            self._effort += reserve

    def new_index(self) -> Symbol:
        return Symbol("index", next(self._numbers))

    def is_possible(self, bounds: Bounds) -> bool:
        """False only if they never all hold. A product of symbols counts as one more unknown."""
        if bounds not in self._possible:
            self.spend(len(bounds))
            self._possible[bounds] = not is_impossible(map(self._form, bounds | self._remainder_bounds(bounds)))
        return self._possible[bounds]

    def implies(self, facts: Bounds, bound: Polynomial) -> bool:
        return bound in facts or not self.is_possible(facts | {-bound - 1})

    def keep_possible(self, terms: Iterable[Term], facts: Bounds) -> Terms:
        return [term for term in terms if self.is_possible(facts | term.bounds)]

    def multiply(self, facts: Bounds, left: Terms, right: Terms) -> Terms:
        total = []
        for one, two in product(left, right):
            self.spend(1 + len(one.value.terms) * len(two.value.terms))
            may_clash = one.bounds and two.bounds and not one.summed & two.summed
            if may_clash and not self.is_possible(facts | one.bounds | two.bounds):
                continue
            names = {each: self.new_index() for each in sorted(one.summed & two.summed)}
            summed = one.summed.union(two.summed, names.values())
            for other in two.substitute({old: Polynomial.of(new) for old, new in names.items()}) if names else [two]:
                bounds, signs = one.bounds | other.bounds, one.signs | other.signs
                total += make_term(one.value * other.value, bounds, signs, [*one.powers, *other.powers], summed)
        return merge_terms(total)

    def are_signs_possible(self, signs: Iterable[Sign]) -> bool:
        """For conditions that each allow one sign.

        The number 1 becomes one more positive unknown. A rational solution then has an integer multiple, in which what
        is positive is at least 1.
        """
        known = [(value, sign) for value, [sign] in signs]
        forms = [Affine({(): 1}) - 1]
        for value, sign in [*known, *_products(known)]:
            form = Affine({monomial: int(times) for monomial, times in value.terms})
            forms += [form * sign - 1] if sign else [form, -form]
        self.spend(len(forms))
        return not is_impossible(forms)

    def split_bounds(self, terms: Terms, facts: Bounds) -> Iterator[tuple[Bounds, Terms]]:
        """Cases that do not overlap, each as more bounds and as the terms that are left under them.

        Only a bound with a summed variable stays. [i < j]·a + b gives a + b where i < j, and b where j ≤ i.
        """
        self.spend(len(terms))
        terms = merge_terms(terms)
        uses = Counter(bound for term in terms for bound in term.bounds if bound.symbols.isdisjoint(term.summed))
        if not uses:
            yield frozenset(), terms
            return
        bound = max(uses, key=lambda each: (uses[each], each))
        for holds, fails in ((bound, -bound - 1), (-bound - 1, bound)):
            if self.implies(facts, fails) and self.is_possible(facts | {fails}):
                continue
            own = frozenset() if self.implies(facts, holds) else frozenset([holds])
            left = [replace(term, bounds=term.bounds - {holds}) for term in terms if fails not in term.bounds]
            if self.is_possible(facts | own):
                for more, rest in self.split_bounds(left, facts | own):
                    yield own | more, rest

    def split_signs(
        self, terms: Terms, known: frozenset[Sign] = frozenset()
    ) -> Iterator[tuple[frozenset[Sign], Terms]]:
        """The same for the signs of values. Each case allows one sign of each."""
        self.spend(len(terms))
        terms = merge_terms(terms)
        uses = Counter(value for term in terms for value, _ in term.signs if value.symbols.isdisjoint(term.summed))
        if not uses:
            yield known, terms
            return
        value = max(uses, key=lambda each: (uses[each], each))
        for sign in sorted(SIGNS):
            case = known | {Sign(value, frozenset([sign]))}
            if self.are_signs_possible(case):
                left = [
                    replace(term, signs=frozenset(each for each in term.signs if each.value != value))
                    for term in terms
                    if sign in dict(term.signs).get(value, SIGNS)
                ]
                yield from self.split_signs(left, case)

    def _remainder_bounds(self, bounds: Bounds) -> Bounds:
        """For each a // c with a constant c, and each a % c with a positive c: the remainder is from 0 to c − 1."""
        found = set[Polynomial]()
        for symbol in frozenset().union(*(each.symbols for each in bounds)):
            if symbol.kind in INTEGER_FUNCTIONS:
                value, (dividend, divisor) = Polynomial.of(symbol), symbol.arguments
                if symbol.kind == "floordiv" and divisor.integer:
                    found.update(inside(dividend - value * divisor, divisor))
                elif symbol.kind == "mod" and self.implies(self._known, divisor - 1):
                    found.update(inside(value, divisor))
        return frozenset(found)

    def _form(self, bound: Polynomial) -> Affine:
        """Numbers in place of monomials make the elimination quicker."""
        if bound not in self._forms:
            unknowns = self._unknowns
            slopes = {unknowns.setdefault(each, len(unknowns)): int(times) for each, times in bound.terms if each}
            self._forms[bound] = Affine(slopes, Length(offset=int(bound.offset)))
        return self._forms[bound]


def _products(known: Sequence[tuple[Polynomial, int]]) -> Iterator[tuple[Polynomial, int]]:
    """The signs of h·a − h·b and the like, from those of h and a − b, where other conditions hold such monomials."""
    monomials = {monomial for value, _ in known for monomial, _ in value.terms}
    if products := [monomial for monomial in monomials if len(monomial) > 1]:
        for monomial in products:
            if any((Polynomial.of(symbol), 0) in known for symbol in monomial):
                yield Polynomial(((monomial, 1),)), 0
        for (one, first), (other, second) in combinations([each for each in known if not each[0].is_complex], 2):
            if all(monomial in monomials for monomial, _ in (one * other).terms):
                yield one * other, first * second


def equation(position: Polynomial) -> tuple[Polynomial, Polynomial]:
    """The bounds that make it zero."""
    return position, -position


def inside(position: Polynomial, length: Polynomial) -> tuple[Polynomial, Polynomial]:
    """The bounds that keep it from 0 to length − 1."""
    return position, length - position - 1
