"""Linear forms in integer variables, and what inequalities on them imply, by Fourier-Motzkin elimination."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.length import Length

Sign: TypeAlias = Literal["<", "<=", "==", ">=", ">"]
TESTS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}
FLIPPED: dict[Sign, Sign] = {"<": ">", "<=": ">=", "==": "==", ">=": "<=", ">": "<"}
"""With the two sides swapped."""
NEGATED: dict[Sign, Sign] = {"<": ">=", "<=": ">", ">=": "<", ">": "<="}

MAX_INEQUALITIES = 400
"""Elimination can square their number at each step. Past this many, nothing is concluded."""

_Row = dict[Hashable, int]
"""Coefficients by variable. The constant is under None."""


class _SizeOf(NamedTuple):
    dim: int


@dataclass(frozen=True)
class Affine:
    """A sum of variables with integer coefficients, none of them zero, plus a length."""

    terms: Mapping[Hashable, int] = field(default_factory=dict)
    offset: Length = field(default_factory=Length)

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.offset))

    def __add__(self, other: "Affine | Length | int") -> "Affine":
        if not isinstance(other, Affine):
            return Affine(self.terms, self.offset + other)
        return Affine(_combine_rows(self.terms, 1, other.terms, 1), self.offset + other.offset)

    def __mul__(self, times: int) -> "Affine":
        return Affine(_combine_rows(self.terms, times, {}, 0), self.offset * times)

    def __neg__(self) -> "Affine":
        return self * -1

    def __sub__(self, other: "Affine | Length | int") -> "Affine":
        return self + -other

    def substitute(self, variable: Hashable, value: "Affine") -> "Affine":
        times = self.terms.get(variable, 0)
        return self + (value - Affine({variable: 1})) * times if times else self


def along(variable: Hashable, dim: int) -> list[Affine]:
    """The two forms that are not negative when the variable is an index of this dimension."""
    index = Affine({variable: 1})
    return [index, -index + Length.of(dim) - 1]


def implies(known: Iterable[Affine], claim: Affine) -> bool:
    """Whether `claim >= 0` wherever each known form is >= 0. False means only that this could not be shown."""
    return is_impossible([*known, -claim - 1])


def is_impossible(forms: Iterable[Affine]) -> bool:
    """Whether the forms are never all >= 0, for integer variables and sizes that are not negative."""
    numbers: dict[Hashable, int] = {}  # the same question comes up again and again, in other variables
    numbered = [
        (tuple([(numbers.setdefault(each, len(numbers)), times) for each, times in form.terms.items()]), form.offset)
        for form in forms
    ]
    return _is_impossible(tuple(numbered))


@lru_cache(maxsize=1 << 12)
def _is_impossible(forms: tuple[tuple[tuple[tuple[Hashable, int], ...], Length], ...]) -> bool:
    return _consequences((Affine(dict(terms), offset) for terms, offset in forms), lambda _: True) is None


def project_onto(forms: Iterable[Affine], kept: Container[Hashable]) -> list[Affine]:
    """Consequences of the forms being >= 0 that hold only the variables that are kept, and sizes."""
    found = []
    for row in _consequences(forms, lambda variable: variable not in kept and not isinstance(variable, _SizeOf)) or ():
        sizes = (Length.of(each.dim) * times for each, times in row.items() if isinstance(each, _SizeOf))
        terms = {each: times for each, times in row.items() if each is not None and not isinstance(each, _SizeOf)}
        found.append(Affine(terms, sum(sizes, Length(offset=row[None]))))
    return found


def _consequences(forms: Iterable[Affine], is_gone: Callable[[Hashable], bool]) -> list[_Row] | None:
    """None if the forms contradict each other."""
    rows: list[_Row] = []
    for form in forms:
        sizes: _Row = {_SizeOf(dim): slope for dim, slope in enumerate(form.offset.slopes) if slope}
        rows += [{**form.terms, **sizes, None: form.offset.offset}, *({size: 1} for size in sizes)]
    while len(rows) <= MAX_INEQUALITIES:
        strongest: dict[frozenset[tuple[Hashable, int]], _Row] = {}
        for row in rows:
            constant = row.pop(None, 0)
            if not row and constant < 0:
                return None
            if row:
                divisor = math.gcd(*row.values())  # rounding down is what uses that the variables are integers
                reduced: _Row = {variable: times // divisor for variable, times in row.items()}
                known = strongest.setdefault(frozenset(reduced.items()), reduced)
                known[None] = min(constant // divisor, known.get(None, constant // divisor))
        rows = list(strongest.values())
        signs = Counter((each, times > 0) for row in rows for each, times in row.items() if each is not None)
        if not (candidates := [variable for variable, _ in signs if is_gone(variable)]):
            return rows
        rows = _eliminate_variable(rows, min(candidates, key=lambda each: signs[each, True] * signs[each, False]))
    return []


def _eliminate_variable(rows: list[_Row], gone: Hashable) -> list[_Row]:
    """The consequences that lack one variable: each lower bound on it is at most each upper bound."""
    lower, upper = ([row for row in rows if sign * row.get(gone, 0) > 0] for sign in (1, -1))
    pairs = [_combine_rows(low, -high[gone], high, low[gone]) for low in lower for high in upper]
    return [row for row in rows if gone not in row] + pairs


def _combine_rows(first: Mapping[Hashable, int], times: int, second: Mapping[Hashable, int], more: int) -> _Row:
    totals = {key: times * first.get(key, 0) + more * second.get(key, 0) for key in (*first, *second)}
    return {key: total for key, total in totals.items() if total}
