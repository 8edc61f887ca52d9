"""The data of `ir` to JSON values and back, as its type annotations say. A new field needs no code here.

A record (a dataclass or a named tuple) is an object, a tuple is a list, and dimensions appear under their names.
"""

import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache
from inspect import signature as parameters_of
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from flint import fmpz

from identity_search.ir.answer import Answer, Check
from identity_search.ir.cost import Scale
from identity_search.ir.length import MAX_DIMS, MAX_SLOPE, Length
from identity_search.ir.monoids import MONOIDS, Monoid
from identity_search.ir.signature import MAX_DEGREE, K, Shape, Sizes
from identity_search.ir.weight import FACTORIAL, Polynomial, Superpolynomial, Weight
from identity_search.store.fields import Field

T = TypeVar("T")

MAX_INTEGER = 1 << 2048
"""A number that the file gives as a JSON integer. The coefficients of weights are strings, of any length."""
MAX_WEIGHT_DEGREE = 4 * MAX_DEGREE
MAX_GROWTH_BITS = 1 << 22
"""The length of a factor such as 2^(n·m) when every size is 4. A check has to be able to evaluate it."""

_RATIONAL = re.compile(r"(-?[0-9]+)(?:/([1-9][0-9]*))?")
_CONSTANT = "1"
"""The key of a length's constant part. No dimension can have this name."""


class _DeclaredDimension:
    """Marks an integer that is a declared dimension."""


class _SizesByName:
    """Marks a tuple that has a size for each declared dimension."""


_MARKED: dict[tuple[type, str], Any] = {
    (Answer, "minimum"): _SizesByName,
    (Answer, "typical"): _SizesByName | None,
    (Check, "sizes"): tuple[_SizesByName, ...],
    (Scale, "dims"): tuple[_DeclaredDimension, ...],
}


class Codec:
    def __init__(self, dims: tuple[str, ...]) -> None:
        self._dims = dims
        self._weights: dict[str, Weight] = {}
        """Those read so far, since a long program has the same few many times."""
        self._special: dict[Any, tuple[Callable[[Any], Any], Callable[[Field], Any]]] = {
            bool: (bool, Field.boolean),
            int: (int, lambda field: field.integer(-MAX_INTEGER, MAX_INTEGER)),
            float: (float, Field.number),
            str: (lambda text: text.encode(errors="replace").decode(), Field.text),
            _DeclaredDimension: (dims.__getitem__, lambda field: dims.index(field.choice(dims))),
            _SizesByName: (lambda sizes: dict(zip(dims, sizes, strict=True)), self._read_sizes),
            K: (lambda k: k, _read_k),
            Length: (self._write_length, self._read_length),
            Monoid: (lambda monoid: monoid.name, lambda field: MONOIDS[field.choice(list(MONOIDS))]),
            Weight: (self._write_weight, self._read_weight),
        }

    def write(self, value: Any, kind: Any) -> Any:
        if value is None:
            return None
        if kind in self._special:
            return self._special[kind][0](value)
        if get_origin(kind) is Literal:
            return value
        if get_origin(kind) in (Union, UnionType):
            return self.write(value, _without_none(kind))
        if get_origin(kind) is tuple:
            return [self.write(*pair) for pair in zip(value, _items(kind, len(value)), strict=True)]
        return self.write_record(value)

    def read(self, field: Field, kind: Any) -> Any:
        if kind in self._special:
            return self._special[kind][1](field)
        if get_origin(kind) is Literal:
            return field.choice(get_args(kind))
        if get_origin(kind) in (Union, UnionType):
            return None if field.value is None else self.read(field, _without_none(kind))
        if get_origin(kind) is tuple:
            entries = field.entries()
            kinds = _items(kind, len(entries))
            if len(kinds) != len(entries):
                raise field.refuse(f"must be a list of {len(kinds)} entries")
            return tuple(map(self.read, entries, kinds))
        return self.read_record(field, kind)

    def write_record(self, record: Any, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """`given` has the JSON values of those fields that the caller has written itself."""
        given = given or {}
        kind: type = type(record)
        return {
            name: given[name] if name in given else self.write(getattr(record, name), own)
            for name, (own, _) in _fields(kind).items()
        }

    def read_record(self, field: Field, record: type[T], **given: Any) -> T:
        """`given` has those fields that the caller has read itself. One with a default may be missing."""
        for name, (kind, has_default) in _fields(cast(type, record)).items():
            if name not in given and (field.has(name) or not has_default):
                given[name] = self.read(field[name], kind)
        return record(**given)

    def write_shape(self, shape: Shape) -> list[Any]:
        return [self._write_dimension(dim) for dim in shape]

    def read_shape(self, field: Field, most: int) -> Shape:
        return tuple(map(self._read_dimension, field.entries(most)))

    def _write_dimension(self, dim: int) -> Any:
        return self._dims[dim] if dim < MAX_DIMS else self._write_length(Length.of(dim))

    def _read_dimension(self, field: Field) -> int:
        if not isinstance(field.value, dict):
            return self._dims.index(field.choice(self._dims))
        length = self._read_length(field)
        if any(abs(slope) >= MAX_SLOPE for slope in length.slopes):
            raise field.refuse(f"multiplies a size by {MAX_SLOPE:,} or more")
        return length.dim

    def _read_sizes(self, field: Field) -> Sizes:
        return tuple(field[name].integer(0, MAX_INTEGER) for name in self._dims)

    def _write_length(self, length: Length) -> dict[str, int]:
        pairs = [*zip(self._dims, length.slopes, strict=False), (_CONSTANT, length.offset)]
        return {name: times for name, times in pairs if times}

    def _read_length(self, field: Field) -> Length:
        units = {name: Length.of(dim) for dim, name in enumerate(self._dims)} | {_CONSTANT: Length(offset=1)}
        if not set(field.names()) <= set(units):
            raise field.refuse(f"may have only these keys: {', '.join(units)}")
        return sum((units[name] * self.read(field[name], int) for name in field.names()), Length())

    def _write_weight(self, weight: Weight) -> list[dict[str, Any]]:
        def monomials(polynomial: Polynomial) -> list[dict[str, Any]]:
            return [{"times": _digits(value), "sizes": self.write_shape(dims)} for dims, value in polynomial.items()]

        def factor(base: int, dims: Shape, exponent: int) -> dict[str, Any]:
            return {"base": base or "factorial", "sizes": self.write_shape(dims), "times": exponent}

        return [
            {"growth": [factor(*each) for each in growth], "top": monomials(top), "bottom": monomials(bottom)}
            for growth, top, bottom in weight.parts()
        ]

    def _read_weight(self, field: Field) -> Weight:
        key = repr(field.value)
        if key not in self._weights:
            self._weights[key] = sum(map(self._read_summand, field.entries()), Weight.of(0))
        return self._weights[key]

    def _read_summand(self, field: Field) -> Weight:
        bottom = self._read_polynomial(field["bottom"])
        if not bottom:
            raise field["bottom"].refuse("is zero")
        growth = Weight.growing(map(self._read_growth, field["growth"].entries()))
        return growth * self._read_polynomial(field["top"]) / bottom

    def _read_monomial(self, field: Field) -> Shape:
        return tuple(sorted(self._dims.index(each.choice(self._dims)) for each in field.entries(MAX_WEIGHT_DEGREE)))

    def _read_polynomial(self, field: Field) -> Weight:
        coefficients: Polynomial = {}
        for entry in field.entries():
            match = _RATIONAL.fullmatch(entry["times"].text())
            if not match:
                raise entry["times"].refuse('must be an integer or a fraction in digits, such as "-3/4"')
            monomial = self._read_monomial(entry["sizes"])
            if monomial in coefficients:
                raise entry.refuse("repeats a monomial")
            coefficients[monomial] = Fraction(int(fmpz(match[1])), int(fmpz(match[2] or "1")))
        return Weight.polynomial(coefficients)

    def _read_growth(self, field: Field) -> Superpolynomial:
        dims = self._read_monomial(field["sizes"])
        exponent = field["times"].integer(-MAX_GROWTH_BITS, MAX_GROWTH_BITS)
        if field["base"].value == "factorial":
            base, bits, valid = FACTORIAL, 4, len(dims) == 1
        else:
            base = field["base"].integer(-1, MAX_INTEGER)
            bits, valid = base.bit_length(), bool(dims) and (base == -1 or bool(fmpz(base).is_probable_prime()))
        if not valid:
            raise field.refuse(
                "must be a power of a prime or of -1 with sizes in the exponent, or one size's factorial"
            )
        if abs(exponent) * bits * 4 ** len(dims) > MAX_GROWTH_BITS:
            raise field.refuse("grows too fast to evaluate")
        return Superpolynomial(base, dims, exponent)


@cache
def _fields(record: type) -> dict[str, tuple[Any, bool]]:
    """The type of each field, and whether it has a default."""
    kinds = get_type_hints(record)
    return {
        name: (_MARKED.get((record, name), kinds[name]), parameter.default is not parameter.empty)
        for name, parameter in parameters_of(record).parameters.items()
    }


def _read_k(field: Field) -> K:
    return "all" if field.value == "all" else None if field.value is None else field.integer(-MAX_INTEGER, MAX_INTEGER)


def _without_none(kind: Any) -> Any:
    [other] = [each for each in get_args(kind) if each is not NoneType]
    return other


def _items(kind: Any, count: int) -> tuple[Any, ...]:
    """The type of each item of a tuple."""
    kinds = get_args(kind)
    return kinds[:1] * count if kinds[-1] is Ellipsis else kinds


def _digits(value: Fraction) -> str:
    """Through FLINT, because Python refuses to convert integers of more than 4,300 digits."""
    return str(fmpz(value.numerator)) + (f"/{fmpz(value.denominator)}" if value.denominator > 1 else "")
