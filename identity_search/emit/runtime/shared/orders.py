"""Preparing `u[j] sign v[i]`, within groups of equal keys."""

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.orders import one_order, places_in
from identity_search.emit.runtime.arrays.primitives import rows_at, slice_with_zeros
from identity_search.emit.runtime.shared.groups import equal_groups, key_codes
from identity_search.emit.runtime.shared.prefixes import Prefixes, reach_of


def within_groups(sign: str, u: Array, v: Array, of_u: Array, of_v: Array) -> Prefixes:
    """Sorted by group first, so that each i reaches the earlier groups, and what is related to it in its own."""
    u, v, span = key_codes(u, v)
    direction = 1 if sign[0] == "<" else -1
    joint = of_u * span + direction * u
    return one_order("<" + sign[1:], joint, joint if u is v and of_u is of_v else of_v * span + direction * v)


def one_order_in_groups(sign: str, u: Array, v: Array, *equal: Array) -> Prefixes:
    """Prepare `u[j] sign v[i]`, within the groups of the further pairs of keys."""
    of_u, of_v, _ = equal_groups(*equal)
    prefixes = within_groups(sign, u, v, of_u, of_v)
    reach = reach_of(prefixes)
    of_u = xp.broadcast_to(rows_at(of_u, prefixes.order), prefixes.shape)
    of_v = xp.broadcast_to(rows_at(of_v, prefixes.asked), reach.shape)
    heads = of_u != slice_with_zeros(of_u, -1, len(of_u) - 1)
    skipped = places_in(of_u, of_v, after_ties=False)
    is_empty = reach == skipped
    reach, skipped = xp.where(is_empty, 0, reach), xp.where(is_empty, 0, skipped)
    return Prefixes(prefixes.order, prefixes.direction, prefixes.asked, reach, prefixes.shape, heads, skipped)
