"""Running sums of outer products, as matrix products on chunks of positions."""

from collections.abc import Callable
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import integer_power, is_float, promote_factors, scale_exponents
from identity_search.emit.runtime.arrays.floats import are_hidden, peak
from identity_search.emit.runtime.arrays.gates import scan_pairs
from identity_search.emit.runtime.arrays.primitives import add_lower_product, move_axis, slice_with_zeros
from identity_search.emit.runtime.shared.gates import (
    gates_at,
    is_at_most,
    is_moderate,
    most_growth,
    scan_with_gates,
)
from identity_search.emit.runtime.shared.repairs import holds_objects
from identity_search.emit.runtime.shared.running_sums import rows_at_bounds
from identity_search.emit.runtime.shared.scans import scan_prefixes, scan_with_decay


def chunked_products(q: Array, k: Array, v: Array, direction: int, gap: int, g: Array = None) -> Array:
    """Row i is the sum of g**(i - gap - j) * (q[i] @ k[j]) * v[j] over j <= i - gap; mirrored for direction -1.

    Positions are the second last axis. Within a chunk, this is a masked product. Earlier chunks act through their
    state, which is the sum of their outer products of k and v.
    """
    if direction < 0:
        q, k, v = flip_positions(q, k, v)
        return xp.flip(chunked_products(q, k, v, 1, gap, g), (-2,))
    length, size = q.shape[-2], chunk_size(k, v)
    q, k, v = promote_factors(q, k, v, *([] if g is None else [g]))[:3]
    scores, q, k, decay = weigh_chunks(in_chunks(q, gap, size), in_chunks(k, 0, size), g)

    def scan(states: Array) -> Array:
        return states.cumsum(0) if g is None else scan_with_decay(states, decay)

    return join_chunks(scores, q, k, in_chunks(v, 0, size), scan, gap, length)


def gated_products(
    q: Array,
    k: Array,
    v: Array,
    direction: int,
    gap: int,
    g: Array,
    first: int,
    stop: int,
    one: Any,
    base: Array = None,
) -> Array:
    """Likewise with the gates of `gated_before` or `gated_from`: one for each position, or for each column of k."""
    length, offset = q.shape[-2], g.shape[-2] - q.shape[-2] + 1
    if direction < 0:
        q, k, v, g = flip_positions(q, k, v, g)
        return xp.flip(gated_products(q, k, v, 1, gap, g, offset - stop, offset - first, one, base), (-2,))
    q, k, v, g = promote_factors(q, k, v, g, *([] if base is None else [base]))[:4]
    g, q = move_axis(g, -2, 0), q[..., gap:, :]
    for place in range(first, stop + gap):  # the gates of the last term
        q = q * move_axis(gates_at(g, place, q.shape[-2], 1), 0, -2)
    g = gates_at(g, first, max(length - gap - 1, 0), 1)
    g = g if base is None else g * base[..., 0]
    size = chunk_size(k, v)
    if is_float(one) and not are_hidden(g):  # in chunks of one position, all products of gates are left to the scan
        largest, size = peak(g, one), size if is_moderate(peak(k, one) * peak(v, one), one) else 1
        while size > 1 and not is_at_most(largest, most_growth(one) ** (1 / size)):
            size //= 2
    q, k, v = [in_chunks(x, 0, size) for x in (slice_with_zeros(q, 0, length, -2), k, v)]
    g = in_chunks(move_axis(gates_at(g, -1, q.shape[-3] * size, 1), 0, -2), 0, size)
    scores, q, k, whole = (gate_chunks if g.shape[-1] == 1 else gate_columns)(q, k, g)
    carries = move_axis(whole.mT, -3, 0)[1:]
    return join_chunks(scores, q, k, v, lambda states: scan_with_gates(states, carries, one), gap, length)


def gate_chunks(q: Array, k: Array, g: Array) -> tuple[Array, Array, Array, Array]:
    """As `weigh_chunks`, for the gates that lead into the positions."""
    at, from_start = xp.arange(q.shape[-2], device=q.device), g.cumprod(-2)
    decay = xp.where(at[:, None] > at, g, 1).cumprod(-2)
    return (q @ k.mT) * decay, q * from_start, k * decay[..., -1, :, None], from_start[..., -1:, :]


def gate_columns(q: Array, k: Array, g: Array) -> tuple[Array, Array, Array, Array]:
    """Likewise with a gate for each column. A chunk has two halves, and its scores across them are a matrix product."""
    if (size := q.shape[-2]) == 1:
        return (q * k * xp.ones_like(g)).sum(-1)[..., None], q * g, k * xp.ones_like(g), g
    halves = gate_columns(*[x.reshape(*x.shape[:-2], 2, size // 2, x.shape[-1]) for x in (q, k, g)])
    (early, late), (early_q, late_q), (early_k, late_k), (early_g, late_g) = [move_axis(x, -3, 0) for x in halves]
    rows = [slice_with_zeros(early, 0, size, -1), xp.concatenate([late_q @ early_k.mT, late], -1)]
    joined = [xp.concatenate(pair, -2) for pair in (rows, [early_q, late_q * early_g], [early_k * late_g, late_k])]
    return joined[0], joined[1], joined[2], early_g * late_g


def exponential_products(q: Array, k: Array, v: Array, direction: int, gap: int, a: Array, b: Array) -> Array:
    """Likewise with the weights exp(a[i] + b[j]). A state is divided by exp of the largest b[j] so far."""
    if direction < 0:
        q, k, v, a, b = flip_positions(q, k, v, a, b)
        return xp.flip(exponential_products(q, k, v, 1, gap, a, b), (-2,))
    length, size = q.shape[-2], chunk_size(k, v)
    q, k, v, a, b = promote_factors(q, k, v, a, b)
    q, k, v = in_chunks(q, gap, size), in_chunks(k, 0, size), in_chunks(v, 0, size)
    a, b = move_axis(a, -2, 0), move_axis(b, -2, 0)[: max(length - gap, 1)]
    a, b = [rows_at_bounds(x, start, 1, q.shape[-3] * size) for x, start in ((a, gap), (b, 0))]  # 0 could overflow
    a, b = in_chunks(move_axis(a, 0, -2), 0, size), in_chunks(move_axis(b, 0, -2), 0, size)
    at = xp.arange(size, device=q.device)
    scores = (q @ k.mT) * xp.exp(xp.where(at[:, None] >= at, a + b.mT, 0))
    tops = move_axis(xp.amax(scale_exponents(b), -2)[..., None], -3, 0)
    [tops] = scan_prefixes(lambda earlier, later: [xp.maximum(earlier, later)], tops)
    carries, tops = xp.exp(tops[:-1] - tops[1:]), move_axis(tops, 0, -3)
    from_start = slice_with_zeros(xp.exp(a[..., 1:, :, :] + tops[..., :-1, :, :]), -1, q.shape[-3] - 1, -3)
    q, k = q * from_start, k * xp.exp(b - tops)
    return join_chunks(scores, q, k, v, lambda states: scan_pairs(states, carries, xp.add, xp.multiply), gap, length)


def flip_positions(*arrays: Array) -> list[Array]:
    return [xp.flip(x, (-2,)) for x in arrays]


def chunk_size(k: Array, v: Array) -> int:
    """A power of 2 near sqrt(d e), which balances the two kinds of product. Exact numbers gain nothing from BLAS."""
    return 4 if holds_objects(k) else 64 if k.shape[-1] * v.shape[-1] > 2048 else 32


def in_chunks(x: Array, start: int, size: int) -> Array:
    """The positions from `start` on, with zeros after them. The last axes are chunk, position and feature."""
    chunks = (x.shape[-2] + size - 1) // size
    return slice_with_zeros(x, start, start + chunks * size, -2).reshape(*x.shape[:-2], chunks, size, x.shape[-1])


def join_chunks(
    scores: Array, q: Array, k: Array, v: Array, scan: Callable[[Array], Array], gap: int, length: int
) -> Array:
    """`scan` carries the states from chunk to chunk. The weights from a chunk's start are in q, and to its end in k."""
    chunks, size = q.shape[-3:-1]
    states = slice_with_zeros(scan(move_axis(k.mT @ v, -3, 0)), -1, chunks - 1)
    sums = add_lower_product(q @ move_axis(states, 0, -3), scores, v)
    return slice_with_zeros(sums.reshape(*sums.shape[:-3], chunks * size, sums.shape[-1]), -gap, length - gap, -2)


def weigh_chunks(q: Array, k: Array, g: Array) -> tuple[Array, Array, Array, Array]:
    """With their decay: the scores in each chunk, q from its start, and k to its end. Then the decay over a chunk.

    The last axes are the chunk, the position and the feature.
    """
    scores, size = q @ k.mT, q.shape[-2]
    if g is None:
        return scores, q, k, None
    at = xp.arange(size, device=q.device)
    powers: Array = integer_power(g[..., None, None], xp.arange(size + 1, device=q.device))
    scores = scores * powers[..., abs(at[:, None] - at)]
    return scores, q * powers[..., 1:, None], k * xp.flip(powers[..., :size, None], (-2,)), powers[..., size:]
