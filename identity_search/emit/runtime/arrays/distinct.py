"""Computing once for each distinct key. The groups are the rank of each key, and the first entry of each rank."""

from typing import Any, TypeAlias

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.primitives import ADDED_AT_ONCE, take_along
from identity_search.emit.runtime.shared.groups import key_codes
from identity_search.emit.runtime.shared.repairs import Route, repair_digits

Groups: TypeAlias = tuple[AnyArray, AnyArray]


def distinct_keys(key: AnyArray) -> Groups:
    """[7, 2, 7] gives the ranks [1, 0, 1] and the first members [1, 0]. Each nan is a group by itself."""
    codes, _, span = key_codes(key, key)
    firsts = np.full(span, len(key))
    for start in range(0, len(key), ADDED_AT_ONCE):
        block = codes[start : start + ADDED_AT_ONCE]
        np.minimum.at(firsts, block, np.arange(start, start + len(block)))
        if span <= ADDED_AT_ONCE and firsts.max() < len(key):  # a few labels have all been seen early
            break
    is_present = firsts < len(key)
    return (codes, firsts) if is_present.all() else ((is_present.cumsum() - 1).take(codes), firsts[is_present])


def key_ranks(groups: Groups) -> AnyArray:
    return groups[0]


def are_repeats(groups: Groups) -> AnyArray:
    repeats = np.ones(len(groups[0]), bool)
    repeats[groups[1]] = False
    return repeats


def at_first_members(x: AnyArray, groups: Groups, axis: int) -> AnyArray:
    return take_along(x, groups[1], axis)


def at_every_member(x: AnyArray, groups: Groups, axis: int) -> AnyArray:
    return take_along(x, groups[0], axis)


def repair_groups(
    groups: Groups, axis: int, value: AnyArray, magnitude: AnyArray, condition: Any, one: Any, *routines: Any
) -> AnyArray:
    """As `repair_digits`, for a value of the groups, with routines that take all the members."""
    again, terms, route = routines

    def again_by_groups(unit: Any) -> list[AnyArray]:
        return [at_first_members(x, groups, axis) if np.ndim(x) else x for x in again(unit)]

    def by_groups(routine: Any) -> Any:
        return routine and (lambda *places: routine(*places[:axis], groups[1][places[axis]], *places[axis + 1 :]))

    route = Route(by_groups(route.typed), *route[1:])
    return repair_digits(value, magnitude, condition, one, again_by_groups, by_groups(terms), route)
