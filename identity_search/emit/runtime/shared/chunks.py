"""Running sums of outer products, as matrix products on chunks of positions."""

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import integer_power, promote_factors
from identity_search.emit.runtime.arrays.primitives import add_lower_product, move_axis, slice_with_zeros
from identity_search.emit.runtime.shared.scans import scan_with_decay


def chunked_products(q: Array, k: Array, v: Array, direction: int, gap: int, g: Array = None) -> Array:
    """Row i is the sum of g**(i - gap - j) * (q[i] @ k[j]) * v[j] over j <= i - gap; mirrored for direction -1.

    Positions are the second last axis. Within a chunk, this is a masked product. Earlier chunks act through their
    state, which is the sum of their outer products of k and v.
    """
    if direction < 0:
        return xp.flip(chunked_products(xp.flip(q, (-2,)), xp.flip(k, (-2,)), xp.flip(v, (-2,)), 1, gap, g), (-2,))
    length = q.shape[-2]
    size = 64 if q.shape[-1] * v.shape[-1] > 1024 else 32  # near sqrt(d e), which balances the two kinds of product
    chunks = (length + size - 1) // size
    q, k, v = promote_factors(q, k, v, *([] if g is None else [g]))[:3]
    q, k, v = [slice_with_zeros(x, start, start + chunks * size, -2) for x, start in ((q, gap), (k, 0), (v, 0))]
    q, k, v = [x.reshape(*x.shape[:-2], chunks, size, x.shape[-1]) for x in (q, k, v)]
    scores, q, k, decay = weigh_chunks(q, k, g)
    states = slice_with_zeros(move_axis(k.mT @ v, -3, 0), -1, chunks - 1)
    states = states.cumsum(0) if g is None else scan_with_decay(states, decay)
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
