"""The functions of `ir.elementary` on precise numbers, with NumPy's meanings."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from flint import fmpq

from identity_search.ir.elementary import FILLINGS
from identity_search.verify.precise.ball import Ball, ball
from identity_search.verify.precise.number import NAN, Precise, sign_of

_STATED = {name: Precise.of(value) for name, value in FILLINGS.items()}


def is_stated(value: Precise) -> bool:
    """Whether it is a nan or an infinity that a formula names. Any other stands for an entry with no value."""
    return any(value is each for each in _STATED.values())


def _fill(filling: Precise, mask: Precise, value: Precise) -> Precise:
    return filling if mask else value


def _pi() -> Precise:
    return Precise(ball(-1).acos())


def _sign(value: Precise) -> Precise:
    if value.im is None:
        return Precise.of(sign_of(value.re))
    return value / abs(value) if value else value


def _floor(value: Precise) -> Precise:
    if isinstance(value.re, fmpq):
        return Precise(fmpq(value.re.floor()))
    if not value.is_finite:
        return value
    nearest = Precise(fmpq(ball((ball(value.re.mid()) + 0.5).mid()).floor().unique_fmpz()))
    return nearest - int(value < nearest)  # type: ignore[no-any-return]


def _round(bits: int, least: int, most: int, value: Precise) -> Precise:
    """To a float of so many significant bits, whose exponents lie in this range. It has no value beyond that."""
    if not abs(number := float(value)) < 2.0**most:
        return NAN
    unit = Fraction(2) ** (max(math.frexp(number)[1], least) - bits)
    return Precise.of(round(Fraction(number) / unit) * unit)


def _cube_root(value: Precise) -> Precise:
    return _sign(value) * abs(value) ** Precise(fmpq(1, 3))  # type: ignore[no-any-return]


def _angle(y: Precise, x: Precise) -> Precise:
    return Precise(Ball.atan2(*(ball(each.re if each else 0) for each in (y, x))))


def _extreme(choose: Callable[[Precise, Precise], Precise], left: Precise, right: Precise) -> Precise:
    return NAN if math.isnan(float(left)) or math.isnan(float(right)) else choose(left, right)


def _logarithm(base: int, value: Precise) -> Precise:
    return value.through("log") / Precise.of(base).through("log")  # type: ignore[no-any-return]


_IN_FLINT = "exp expm1 log log1p sqrt sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"

FUNCTIONS: dict[str, Callable[..., Precise]] = {
    **{name: partial(Precise.through, method=name.replace("arc", "a")) for name in _IN_FLINT.split()},
    "pi": _pi,
    "imaginary_unit": lambda: Precise.of(1j),
    "log2": partial(_logarithm, 2),
    "log10": partial(_logarithm, 10),
    "cbrt": _cube_root,
    "arctan2": _angle,
    "logaddexp": lambda left, right: (left.through("exp") + right.through("exp")).through("log"),
    "abs": abs,
    "sign": _sign,
    "floor": _floor,
    "ceil": lambda value: -_floor(-value),
    "conj": Precise.conjugate,
    "real": lambda value: value.real,
    "imag": lambda value: value.imag,
    "float32": partial(_round, 24, -125, 128),
    "float16": partial(_round, 11, -13, 16),
    "bfloat16": partial(_round, 8, -125, 128),
    "isnan": lambda value: Precise.of(int(value != value)),
    "isinf": lambda value: Precise.of(int(value == value and not value.is_finite)),
    "masked": lambda mask, value: value if mask else Precise.of(0),
    **{name: partial(_fill, filling) for name, filling in _STATED.items()},
    "nonempty": lambda _, value: value,
    "maximum": partial(_extreme, max),
    "minimum": partial(_extreme, min),
}
