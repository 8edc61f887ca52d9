"""Polynomials in symbols, with rational coefficients. Positions, exponents and values are all of this one type."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

from flint import fmpq, fmpq_mpoly_ctx

VARIABLES = ("size", "axis", "index", "slot")
"""The kinds of symbol that stand for an integer of their own."""
INTEGER_FUNCTIONS = ("floordiv", "mod")
SHARES = ("float_floor", "float_ceil")
ARRAYS = ("input", "noise", "atom")
"""The kinds of symbol whose arguments are the positions of an entry. Such a symbol is a *read*."""
COMPLEX = "complex "
"""The prefix of a function that is taken in the complex numbers, where it has values at more real arguments too."""
_MAX_EXPONENT = 4096
"""A higher power stays a symbol. It is twice the limit on a formula's degree."""

Number: TypeAlias = int | Fraction


class Symbol(NamedTuple):
    """A variable, an entry of an array, or a function of its arguments."""

    kind: str
    number: int = 0
    """Which variable or array of its kind."""
    arguments: tuple["Polynomial", ...] = ()
    is_complex: bool = False


Monomial: TypeAlias = tuple[Symbol, ...]
"""Sorted, with each symbol as often as its exponent says."""

IMAGINARY_UNIT = Symbol("imaginary_unit", is_complex=True)


@dataclass(frozen=True, order=True)
class Polynomial:
    terms: tuple[tuple[Monomial, Number], ...] = ()
    """Sorted, and no coefficient is zero."""

    @staticmethod
    def of(value: "Number | Symbol") -> "Polynomial":
        if isinstance(value, Symbol):
            return Polynomial((((value,), 1),))
        return collect([((), value)])

    def __hash__(self) -> int:
        return self._hash

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Polynomial | Number") -> "Polynomial":
        return collect([*self.terms, *(other.terms if isinstance(other, Polynomial) else [((), other)])])

    def __neg__(self) -> "Polynomial":
        return Polynomial(tuple([(monomial, -times) for monomial, times in self.terms]))

    def __sub__(self, other: "Polynomial | Number") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial | Number") -> "Polynomial":
        if not isinstance(other, Polynomial):
            return collect([(monomial, times * other) for monomial, times in self.terms])
        return collect([_product(one + two, a * b) for one, a in self.terms for two, b in other.terms])

    def __pow__(self, exponent: int) -> "Polynomial":
        return math.prod([self] * exponent, start=ONE)

    @cached_property
    def _hash(self) -> int:
        return hash(self.terms)

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """Also those inside the arguments of others."""
        own = frozenset(symbol for monomial, _ in self.terms for symbol in monomial)
        return own.union(*(argument.symbols for symbol in own for argument in symbol.arguments))

    @cached_property
    def is_positional(self) -> bool:
        """Whether all its symbols are integers made of sizes and indices."""
        return all(symbol.kind in (*VARIABLES, *INTEGER_FUNCTIONS, *SHARES) for symbol in self.symbols)

    @property
    def is_position(self) -> bool:
        return self.is_positional and all(times.denominator == 1 for _, times in self.terms)

    @property
    def is_complex(self) -> bool:
        return any(symbol.is_complex for monomial, _ in self.terms for symbol in monomial)

    @property
    def offset(self) -> Number:
        return self.terms[0][1] if self.terms and not self.terms[0][0] else 0

    @property
    def integer(self) -> int | None:
        """Its value, if it is a constant integer."""
        return int(self.offset) if not self.symbols and self.offset.denominator == 1 else None

    @property
    def content(self) -> Fraction:
        """The positive number that leaves coprime integers when it is divided out of the coefficients."""
        tops, bottoms = ([getattr(times, part) for _, times in self.terms] for part in ("numerator", "denominator"))
        return Fraction(math.gcd(*tops), math.lcm(*bottoms))

    def primitive(self) -> tuple[Fraction, "Polynomial"]:
        """A scale, and the polynomial that all multiples of this one have in common. It must not be zero."""
        scale = self.content if self.terms[-1][1] > 0 else -self.content
        return scale, self if scale == 1 else self * (1 / scale)

    def slope(self, symbol: Symbol) -> Number | None:
        """c, if this is c times the symbol plus something without it."""
        slope = next((times for monomial, times in self.terms if monomial == (symbol,)), 0)
        rest = Polynomial(tuple([term for term in self.terms if term[0] != (symbol,)]))
        return None if symbol in rest.symbols else slope

    def solve(self, symbol: Symbol) -> "Polynomial":
        """The value of a symbol with a slope, where the polynomial is zero."""
        return Polynomial.of(symbol) - self * (1 / Fraction(self.slope(symbol) or 0))

    def reduce(self, zero: "Polynomial") -> "Polynomial":
        """Minus a multiple of `zero` that takes out its last monomial: by a·b − 1, a·b·c + d becomes c + d."""
        last, scale = Counter(zero.terms[-1][0]), Fraction(zero.terms[-1][1])
        rest = self
        for _ in range(max((len(monomial) for monomial, _ in self.terms), default=0)):  # a power takes several rounds
            multiples = [(Counter(monomial), times) for monomial, times in rest.terms if last <= Counter(monomial)]
            rest -= zero * collect((tuple((each - last).elements()), times / scale) for each, times in multiples)
        return rest

    def substitute(self, values: Mapping[Symbol, "Polynomial"]) -> "Polynomial":
        if self.symbols.isdisjoint(values):
            return self
        terms: list[tuple[Monomial, Number]] = []
        for monomial, times in self.terms:
            terms += math.prod((_substitute(each, values) for each in monomial), start=Polynomial.of(times)).terms
        return collect(terms)

    def factor(self) -> tuple[Fraction, list[tuple["Polynomial", int]]]:
        """A scale, and the irreducible factors with their multiplicities."""
        if all(len(monomial) < 2 for monomial, _ in self.terms):
            return (Fraction(1), [(self, 1)]) if self.symbols else (Fraction(self.offset), [])
        symbols = sorted({symbol for monomial, _ in self.terms for symbol in monomial})
        table = {
            tuple(map(each.count, symbols)): fmpq(times.numerator, times.denominator) for each, times in self.terms
        }
        scale, factors = fmpq_mpoly_ctx.get(("x", len(symbols))).from_dict(table).factor()

        def monomial(exponents: Iterable[int]) -> Monomial:
            return tuple(symbol for symbol, exponent in zip(symbols, exponents, strict=True) for _ in range(exponent))

        return _fraction(scale), [
            (collect((monomial(key), _fraction(times)) for key, times in each.to_dict().items()), int(multiplicity))
            for each, multiplicity in factors
        ]


def collect(terms: Iterable[tuple[Monomial, Number]]) -> Polynomial:
    totals: dict[Monomial, Number] = {}
    for monomial, times in terms:
        totals[monomial] = totals.get(monomial, 0) + times
    plain = [(monomial, int(times) if times.denominator == 1 else times) for monomial, times in totals.items() if times]
    return Polynomial(tuple(sorted(plain)))


ZERO, ONE = Polynomial(), Polynomial.of(1)
EULER = Polynomial.of(Symbol("e"))


def call(function: str, *arguments: Polynomial) -> Polynomial:
    """A function of its arguments. It is a symbol, unless an identity that holds everywhere takes it apart."""
    if function in INTEGER_FUNCTIONS and (divisor := arguments[1].integer):
        quotient = _floor_divide(arguments[0], divisor)
        return quotient if function == "floordiv" else arguments[0] - quotient * divisor
    if function == "power":
        return _power(*arguments)
    if function == "conj":
        [value] = arguments
        own = {symbol for monomial, _ in value.terms for symbol in monomial}
        images = {symbol: _conjugate(symbol) for symbol in own}
        products = (math.prod(map(images.__getitem__, each), start=Polynomial.of(times)) for each, times in value.terms)
        return sum(products, ZERO)
    return Polynomial.of(Symbol(function, 0, arguments, function.startswith(COMPLEX)))


def _product(symbols: Monomial, times: Number) -> tuple[Monomial, Number]:
    if symbols.count(IMAGINARY_UNIT) == 2:
        return tuple(sorted(each for each in symbols if each != IMAGINARY_UNIT)), -times
    return tuple(sorted(symbols)), times


def _substitute(symbol: Symbol, values: Mapping[Symbol, Polynomial]) -> Polynomial:
    if symbol in values:
        return values[symbol]
    arguments = tuple([argument.substitute(values) for argument in symbol.arguments])
    if symbol.kind in ARRAYS or arguments == symbol.arguments:
        return Polynomial.of(symbol._replace(arguments=arguments))
    return call(symbol.kind, *arguments)


def _floor_divide(position: Polynomial, divisor: int) -> Polynomial:
    """(4·i + 3) // 2 is 2·i + 1, and (3·i) // 2 is i + i // 2."""
    if divisor < 0:
        return _floor_divide(-position, -divisor)
    quotient = collect((monomial, times // divisor) for monomial, times in position.terms)
    rest = position - quotient * divisor
    if not rest.symbols:
        return quotient
    return quotient + Polynomial.of(Symbol("floordiv", 0, (rest, Polynomial.of(divisor))))


def _power(base: Polynomial, exponent: Polynomial) -> Polynomial:
    """0 to the power 0 is 1, and to a negative power it counts as 0."""
    times, is_constant = exponent.integer, bool(base) and not base.symbols
    if not -_MAX_EXPONENT <= exponent.offset <= _MAX_EXPONENT:
        times, is_constant = None, False
    if times is not None and is_constant:
        return Polynomial.of(Fraction(base.offset) ** times)
    if times is not None and times >= 0 and (times < 2 or len(base.terms) < 2):
        return base**times
    if is_constant and exponent.is_position:
        reduced = collect((each, slope % 2) for each, slope in exponent.terms) if base == -ONE else exponent
        if reduced != exponent or reduced.offset:
            return _power(base, reduced - reduced.offset) * Fraction(base.offset) ** int(reduced.offset)
    if times is not None and times < 0 and base:
        scale, base = base.primitive()
        return (Polynomial.of(Symbol("power", 0, (base, -ONE), base.is_complex)) * (1 / scale)) ** -times
    return Polynomial.of(Symbol("power", 0, (base, exponent), base.is_complex or exponent.is_complex))


def _conjugate(symbol: Symbol) -> Polynomial:
    if symbol == IMAGINARY_UNIT:
        return -Polynomial.of(symbol)
    if symbol.kind == "conj":
        return symbol.arguments[0]
    return Polynomial.of(Symbol("conj", 0, (Polynomial.of(symbol),), True) if symbol.is_complex else symbol)


def _fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))
