"""Quantiles of precise numbers, by their definitions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from identity_search.ir.target import Undefined
from identity_search.verify.precise.number import Precise

_ROUNDINGS: dict[str, list[Callable[[float], int]]] = {
    "lower": [math.floor],
    "higher": [math.ceil],
    "nearest": [round],
    "midpoint": [math.floor, math.ceil],
}


def quantile_of(rising: Sequence[Any], level: Any, interpolation: str) -> Any:
    """Of sorted numbers. A method that jumps has its place rounded as in floats."""
    last = len(rising) - 1
    if last < 0 or not 0 <= level <= (last if interpolation == "rank" else 1):
        raise Undefined("the formula takes a quantile of nothing, or one that lies outside its entries")
    if interpolation == "rank":
        return rising[level]
    if roundings := _ROUNDINGS.get(interpolation):
        return Precise.of(sum(rising[each(last * float(level))] for each in roundings)) / len(roundings)
    lower = sum(rank <= last * level for rank in range(1, last + 1))
    return rising[lower] + (last * level - lower) * (rising[min(lower + 1, last)] - rising[lower])
