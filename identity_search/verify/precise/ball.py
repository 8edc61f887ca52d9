"""FLINT's balls at a precision of our own.

FLINT has one precision for the whole process, which the caller may be using too, in any thread. So it is raised for one
operation at a time, in such a way that no other code can run meanwhile.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from flint import arb, ctx

BITS = 256

_raise_precision = partial(setattr, ctx, "prec", BITS)


def at_full_precision(operation: Callable[..., Any], *operands: Any) -> Any:
    """The result of one of FLINT's own functions. `map` makes the three calls without letting another thread in."""
    restore = partial(setattr, ctx, "prec", ctx.prec)
    try:
        _, result, _ = map(operator.call, (_raise_precision, partial(operation, *operands), restore))
    except Exception:
        restore()
        raise
    return result


def _method(name: str) -> Callable[..., Any]:
    operation = getattr(arb, name)
    return lambda *operands: Ball(at_full_precision(operation, *operands))


class Ball(arb):
    """An `arb` whose arithmetic keeps `BITS` bits."""

    __slots__ = ()

    __add__, __sub__, __mul__, __truediv__ = map(_method, ("__add__", "__sub__", "__mul__", "__truediv__"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(_method, ("__radd__", "__rsub__", "__rmul__", "__rtruediv__"))
    __neg__, __abs__, floor, acos, atan2 = map(_method, ("__neg__", "__abs__", "floor", "acos", "atan2"))


def ball(part: Any) -> Any:
    """Of a rational, a float or a ball."""
    return part if type(part) is Ball else at_full_precision(Ball, part)
