"""The numbers that are written in a function's code. At any of them it may change its rule."""

import dis
import math
from types import CodeType
from typing import Any

from identity_search.read.source.bound import BoundFunction
from identity_search.read.source.captured import find_lookups
from identity_search.verify.oracles.function.call import Function

_MOST_OF_A_TUPLE = 20
_HINTED_SIZES = range(5, 100_000)
"""Smaller sizes are always compared, and larger ones are out of reach."""


def constants(function: Function) -> list[int | float]:
    """Those in the code of the function and of its helpers, and those that they capture."""
    found: dict[tuple[type, float], int | float] = {}
    roots = [function.function, *function.fixed.values()] if isinstance(function, BoundFunction) else [function]
    waiting: list[Any] = [*roots, *(each.value for each in find_lookups(roots) if each.way != "state")]
    while waiting:
        item = waiting.pop()
        if type(item) is int or (type(item) is float and math.isfinite(item)):
            found[type(item), item] = item
        elif isinstance(item, CodeType):
            waiting += item.co_consts
            # From Python 3.14 on, a small integer is an instruction's own argument.
            waiting += [each.argval for each in dis.get_instructions(item) if each.opname == "LOAD_SMALL_INT"]
        elif isinstance(item, slice):  # which is a constant from Python 3.14 on
            waiting += [item.start, item.stop, item.step]
        elif isinstance(item, tuple | frozenset):
            waiting += list(item)[:_MOST_OF_A_TUPLE]
    return sorted(found.values())


def size_hints(function: Function) -> list[int]:
    """The constants that may be thresholds on a size."""
    return [number for number in constants(function) if isinstance(number, int) and number in _HINTED_SIZES]
