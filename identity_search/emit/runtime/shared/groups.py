"""Sums over the j with `u[j] == v[i]`, by numbering the keys."""

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.keys import (
    as_integers,
    count_from,
    in_one_type,
    integer_ends,
    is_same_view,
    rank_keys,
)
from identity_search.emit.runtime.arrays.primitives import counts_by_row, rows_at, sums_by_row

TABLE_ROWS = 4
"""For each key. Up to so many, a table with a row for every integer is cheaper than a sort."""


def on_one_batch(u: Array, v: Array) -> tuple[Array, Array]:
    """Both sides of a relation, in one type and on the same batch axes."""
    u, v = in_one_type(u, v)
    if u.shape[1:] == v.shape[1:]:
        return u, v
    batch = xp.broadcast_shapes(u.shape[1:], v.shape[1:])
    return xp.broadcast_to(u, (len(u), *batch)), xp.broadcast_to(v, (len(v), *batch))


def key_codes(u: Array, v: Array) -> tuple[Array, Array, int]:
    """Small integers that compare as the keys of one batch do, and a bound on them."""
    sides = [as_integers(u)] if is_same_view(u, v) else on_one_batch(as_integers(u), as_integers(v))
    ends = [end for side in sides for end in integer_ends(side)]
    low, high = min(ends), max(ends)
    if high - low < TABLE_ROWS * max(len(u), len(v)):
        origin = 0 if 0 <= low <= high - low else low  # labels that count from about 0 are their own codes
        counted = [count_from(origin, side) for side in sides]
        return counted[0], counted[-1], int(high - origin) + 1
    if len(sides) == 1:
        codes, span = rank_keys(sides[0])
        return codes, codes, span
    codes, span = rank_keys(xp.concatenate(sides))
    return codes[: len(u)], codes[len(u) :], span


def equal_groups(*keys: Array) -> tuple[Array, Array, int]:
    """For each j and each i the number of its group, and a bound on them. The keys are pairs of u and v.

    u = [2.5, 7.0, 2.5] and v = [7.0] give [0, 1, 0] and [1].
    """
    u, v, span = key_codes(keys[0], keys[1])
    for at in range(2, len(keys), 2):
        more_u, more_v, more = key_codes(keys[at], keys[at + 1])
        joint = u * more + more_u
        u, v, span = key_codes(joint, joint if u is v and more_u is more_v else v * more + more_v)
    return u, v, span


def group_counts(groups: tuple[Array, Array, int]) -> Array:
    u, v, span = groups
    return rows_at(counts_by_row(u, span), v)


def group_sums(groups: tuple[Array, Array, int], x: Array) -> Array:
    u, v, span = groups
    return rows_at(sums_by_row(x, u, span), v)
