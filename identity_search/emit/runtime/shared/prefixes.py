"""Sums over the j with `u[j] sign v[i]`, once the keys are sorted: a running sum, read where each i reaches."""

from typing import NamedTuple

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.primitives import rows_at, rows_back, slice_with_zeros
from identity_search.emit.runtime.shared.running_sums import prefix_totals
from identity_search.emit.runtime.shared.scans import scan_runs


class Prefixes(NamedTuple):
    """With the j in the order of their keys, each i is related to the first few."""

    order: Array
    """Of the j; None if they are in order. For NumPy, a `direction` of -1 may then reverse them."""
    direction: int
    asked: Array
    """The order of the i in which `reach` is given; None for their own."""
    reach: Array
    """How many."""
    shape: tuple[int, ...]
    """Of u."""
    heads: Array = None
    """With equalities: where a group begins, and with it a new sum."""
    skipped: Array = 0
    """With equalities: how many of the first few are in other groups."""


def reach_of(prefixes: Prefixes) -> Array:
    return prefixes.reach


def order_counts(prefixes: Prefixes) -> Array:
    reach = reach_of(prefixes)
    return rows_back(reach if prefixes.heads is None else reach - prefixes.skipped, prefixes.asked)


def in_order(prefixes: Prefixes, x: Array) -> Array:
    rank = len(prefixes.shape)
    if x.shape[:rank] != prefixes.shape:
        x = xp.broadcast_to(x, (*xp.broadcast_shapes(x.shape[:rank], prefixes.shape), *x.shape[rank:]))
    return rows_at(x, prefixes.order)[:: prefixes.direction]


def order_sums(prefixes: Prefixes, x: Array) -> Array:
    x = in_order(prefixes, x)
    if prefixes.heads is None:
        totals = prefix_totals(x)
    else:
        totals = slice_with_zeros(scan_runs(lambda earlier, later: [earlier + later], prefixes.heads, x)[0], -1, len(x))
    return rows_back(rows_at(totals, prefixes.reach), prefixes.asked)
