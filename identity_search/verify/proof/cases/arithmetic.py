"""Products and functions of sums of terms."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial, reduce
from itertools import product

from flint import fmpz

from identity_search.verify.proof.cases.atoms import Atoms
from identity_search.verify.proof.cases.polynomial import (
    COMPLEX,
    EULER,
    IMAGINARY_UNIT,
    ONE,
    ZERO,
    Polynomial,
    Symbol,
    call,
    collect,
)
from identity_search.verify.proof.cases.regions import Regions, equation, inside
from identity_search.verify.proof.cases.terms import (
    SIGNS,
    Bounds,
    Power,
    Sign,
    Term,
    Terms,
    make_term,
    merge_terms,
    scale_terms,
    sign_of,
)

NEGATIVE, ZERO_SIGN, POSITIVE = (frozenset([sign]) for sign in (-1, 0, 1))
NOT_ZERO = NEGATIVE | POSITIVE

_MAX_WRAPS = 3
"""A position that wraps around an axis at most this often either way is split into cases. A sum of three indices is."""
_MAX_SHIFT = 64
"""factorial(n + c) becomes factorial(n) and c factors. No weight has a longer shift unless it was typed."""
_MAX_FACTORED = 1 << 64
"""A number below this is factored at once."""


def _is_reciprocal(symbol: Symbol) -> bool:
    """Of a value. Positions and counts are cancelled by rules of their own."""
    is_inverse = symbol.kind == "power" and symbol.arguments[1] == -ONE
    return is_inverse and any(each.kind == "input" for each in symbol.arguments[0].symbols)


class Arithmetic:
    """The results hold where `facts` do. If it `clears_divisors`, a / b > c is told by the signs of b and a − b·c."""

    def __init__(self, facts: Bounds, regions: Regions, atoms: Atoms, clears_divisors: bool = False) -> None:
        self.facts, self._regions, self._atoms, self._clears_divisors = facts, regions, atoms, clears_divisors

    def under(self, bounds: Iterable[Polynomial]) -> "Arithmetic":
        return Arithmetic(self.facts.union(bounds), self._regions, self._atoms, self._clears_divisors)

    def multiply(self, *factors: Terms) -> Terms:
        return reduce(partial(self._regions.multiply, self.facts), factors) if factors else [Term()]

    def by_cases(self, function: Callable[..., Terms], *arguments: Terms) -> Terms:
        """Apply a function of polynomials: f([c]·a + b) is [c]·f(a + b) + [not c]·f(b), and a sum becomes an atom.

        The function gets the arithmetic of the case, and then a polynomial for each argument.
        """
        if not arguments:
            return function(self)
        total = []
        for bounds, bounded in self._regions.split_bounds(arguments[0], self.facts):
            inner = self.under(bounds)
            for signs, terms in self._regions.split_signs(bounded):
                for case in self._atoms.as_polynomial(terms, inner.facts):

                    def bound_function(own: Arithmetic, *others: Polynomial, first: Polynomial = case.value) -> Terms:
                        return function(own, first, *others)

                    value = inner.under(case.bounds).by_cases(bound_function, *arguments[1:])
                    total += self.multiply([Term(ONE, bounds | case.bounds, signs)], value)
        return merge_terms(total)

    def condition(self, *bounds: Polynomial) -> Terms:
        """1 where the bounds hold."""
        own = [bound for bound in bounds if not self._regions.implies(self.facts, bound)]
        return self._regions.keep_possible(make_term(bounds=own), self.facts)

    def has_sign(self, value: Polynomial, allowed: frozenset[int]) -> Terms:
        """1 where the value has one of these signs. A product is split by the signs of its factors."""
        reciprocals = (symbol for monomial, _ in value.terms for symbol in monomial if _is_reciprocal(symbol))
        if self._clears_divisors and not value.is_complex and (reciprocal := next(reciprocals, None)):
            return self._quotient_has_sign(value, reciprocal, allowed)
        scale, factors = value.factor()
        bases, exponents = [base for base, _ in factors], [times for _, times in factors]
        passing = [
            signs
            for signs in product(sorted(SIGNS), repeat=len(factors))
            if sign_of(scale) * math.prod(map(pow, signs, exponents)) in allowed
        ]
        if len(factors) == 1 and not value.is_positional:
            signs = frozenset(sign for [sign] in passing)
            if self._atoms.counted(bases[0]) is not None:  # it is never negative, so that case may go with 0
                signs = signs | NEGATIVE if 0 in signs else signs - NEGATIVE
            return make_term(signs=[Sign(bases[0], signs)])
        return [term for signs in passing for term in self.multiply(*map(self._has_one_sign, bases, signs))]

    def _quotient_has_sign(self, value: Polynomial, reciprocal: Symbol, allowed: frozenset[int]) -> Terms:
        """With the divisor cleared. Where that is 0 there is no value, so the case may go with the positive one."""
        divisor, most = reciprocal.arguments[0], max(monomial.count(reciprocal) for monomial, _ in value.terms)
        cleared = ZERO
        for monomial, times in value.terms:
            rest = collect([(tuple(each for each in monomial if each != reciprocal), times)])
            cleared += rest * divisor ** (most - monomial.count(reciprocal))
        if most % 2 == 0:
            return self.has_sign(cleared, allowed)
        cases = ((SIGNS - NEGATIVE, cleared), (NEGATIVE, -cleared))
        return [
            term
            for signs, own in cases
            for term in self.multiply(self.has_sign(divisor, signs), self.has_sign(own, allowed))
        ]

    def _has_one_sign(self, value: Polynomial, sign: int) -> Terms:
        if not value.is_positional:
            return make_term(signs=[Sign(value, frozenset([sign]))])
        position = value * (1 / value.content)
        return self.condition(position * sign - 1) if sign else self.condition(*equation(position))

    def compare(self, gap: Terms, allowed: frozenset[int]) -> Terms:
        return self.by_cases(lambda own, value: own.has_sign(value, allowed), gap)

    def inverse(self, value: Polynomial) -> Terms:
        """A position or a count that is divided by gets the condition that it is not 0."""
        scale, factors = value.factor()
        if not scale:
            return []
        guards = [
            self.has_sign(base, NOT_ZERO) for base, _ in factors if base.is_positional or self._atoms.counted(base)
        ]
        powers = [each for base, times in factors for each in _raise(base, Polynomial.of(-times))]
        return self.multiply(make_term(Polynomial.of(1 / scale), powers=powers), *guards)

    def power(self, base: Polynomial, exponent: Polynomial) -> Terms:
        """A number is taken apart into primes, as in a weight: 4**n is 2**(2·n)."""
        if base and not base.symbols and exponent.is_position:
            primes = _primes(Fraction(base.offset))
            return make_term(powers=[Power(Polynomial.of(prime), exponent * times) for prime, times in primes])
        if _is_mergeable(base, exponent):
            return make_term(powers=[Power(base, exponent)])
        if not base.symbols and base.offset > 0:
            return make_term(powers=[Power(EULER, call("log", base) * exponent)])
        return make_term(call("power", base, exponent))

    def factorial(self, position: Polynomial) -> Terms:
        """factorial(n + 2) is factorial(n)·(n + 1)·(n + 2)."""
        shift, rest = int(position.offset), position - position.offset
        if abs(shift) > _MAX_SHIFT or not self._regions.implies(self.facts, rest):
            return make_term(call("factorial", position))
        above = (make_term(rest + step) for step in range(1, shift + 1))
        below = (self.inverse(rest - step) for step in range(-shift))
        return self.multiply(make_term(call("factorial", rest) if rest else ONE), *above, *below)

    def modulo(self, position: Polynomial, modulus: Polynomial) -> Terms:
        """Cases for the number of wraps. If w may be any size, (i + w) % n is taken as (i + w % n) % n."""
        implies = partial(self._regions.implies, self.facts)

        def is_near(value: Polynomial) -> bool:
            return all(map(implies, inside(value + modulus * _MAX_WRAPS, modulus * (2 * _MAX_WRAPS + 1))))

        if not modulus.symbols or not implies(modulus - 1):
            return make_term(call("mod", position, modulus))
        reduced = position
        if not is_near(position):
            for monomial, times in position.terms:
                is_index = any(symbol.kind == "index" for symbol in monomial)  # a later condition may still bound it
                if monomial and not is_index and not is_near(shift := Polynomial(((monomial, 1),))):
                    reduced += (call("mod", shift, modulus) - shift) * times
        if not is_near(reduced):
            return make_term(call("mod", position, modulus))
        values = (reduced - modulus * wraps for wraps in range(-_MAX_WRAPS, _MAX_WRAPS + 1))
        return [term for value in values for term in scale_terms(self.condition(*inside(value, modulus)), value)]

    def call(self, function: str, arguments: Sequence[Terms], is_complex: bool) -> Terms:
        """One of `ir.elementary`. `is_complex` says whether an argument may be."""
        match function, arguments:
            case "imaginary_unit", []:
                return make_term(Polynomial.of(IMAGINARY_UNIT))
            case "conj", [value]:
                return [each for term in value for each in _conjugate(term)]
            case "real" | "imag", [value]:
                mirror = self.call("conj", arguments, is_complex)
                if function == "real":
                    return merge_terms(scale_terms(value + mirror, Fraction(1, 2)))
                return merge_terms(scale_terms(mirror + scale_terms(value, -1), _HALF_I))
            case "abs" | "sign", [value] if not is_complex:
                sign = self.compare(value, POSITIVE) + scale_terms(self.compare(value, NEGATIVE), -1)
                return sign if function == "sign" else self.multiply(sign, value)
            case "maximum" | "minimum", [first, second]:
                gap, wins = first + scale_terms(second, -1), POSITIVE if function == "maximum" else NEGATIVE
                taken = self.multiply(self.compare(gap, wins), first)
                return taken + self.multiply(self.compare(gap, SIGNS - wins), second)
            case "exp", [value]:
                return self._exponential(value)
            case "expm1", [value]:
                return self._exponential(value) + make_term(-ONE)
            case "log1p", [value]:
                return self.call("log", [[*value, Term()]], is_complex)
            case "cos" | "sin" | "cosh" | "sinh", [value]:
                is_hyperbolic = function.endswith("h")
                angle = value if is_hyperbolic else scale_terms(value, Polynomial.of(IMAGINARY_UNIT))
                up, down = self._exponential(angle), self._exponential(scale_terms(angle, -1))
                if function.startswith("cos"):
                    return scale_terms(up + down, Fraction(1, 2))
                return scale_terms(down + scale_terms(up, -1), Fraction(-1, 2) if is_hyperbolic else _HALF_I)
            case "sqrt", [value] if not is_complex:
                return self.by_cases(Arithmetic._root, value)
        if is_complex and function != "abs":
            function = COMPLEX + function
        return self.by_cases(lambda _, *values: make_term(call(function, *values)), *arguments)

    def _root(self, value: Polynomial) -> Terms:
        """It is 0 unless the value is positive, so that a program may round a negative one up to 0."""
        return scale_terms(self.has_sign(value, POSITIVE), call("sqrt", value))

    def _exponential(self, exponent: Terms) -> Terms:
        return self.by_cases(lambda _, value: make_term(powers=[Power(EULER, value)]), exponent)


_HALF_I = Polynomial.of(IMAGINARY_UNIT) * Fraction(1, 2)


def _is_mergeable(base: Polynomial, exponent: Polynomial) -> bool:
    """Whether it may be a `Power`. A position to a varying power is none, since nothing keeps its base from being 0."""
    return base == EULER or (exponent.is_position and (not base.is_positional or (bool(base) and not base.symbols)))


def _raise(base: Polynomial, exponent: Polynomial) -> list[Power]:
    """For an integer exponent. A power of a power is one power."""
    match base.terms:
        case [([symbol], 1)] if symbol.kind == "power" and _is_mergeable(*symbol.arguments):
            return [Power(symbol.arguments[0], symbol.arguments[1] * exponent)]
    return [Power(base, exponent)]


def _primes(number: Fraction) -> list[tuple[int | Fraction, int]]:
    """The bases and exponents of which a number is the product. One of the bases may be −1."""
    if abs(number.numerator * number.denominator) >= _MAX_FACTORED:
        return [(number, 1)]
    above = [(int(prime), int(times)) for prime, times in fmpz(number.numerator).factor()]
    below = [(int(prime), -int(times)) for prime, times in fmpz(number.denominator).factor()]
    return [*above, *below, *([(-1, 1)] if number < 0 else [])]


def _conjugate(term: Term) -> Terms:
    """The base of each power is e, or else its exponent is an integer."""
    powers = [Power(call("conj", base), call("conj", exponent)) for base, exponent in term.powers]
    return make_term(call("conj", term.value), term.bounds, term.signs, powers, term.summed)
