"""Chunked products, tuned for NumPy."""

import math
from typing import Any

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import scalar_array
from identity_search.emit.runtime.arrays.primitives import add_lower_product
from identity_search.emit.runtime.shared.chunks import weigh_chunks
from identity_search.emit.runtime.shared.scans import scan_with_decay


def chunked_products(q: AnyArray, k: AnyArray, v: AnyArray, direction: int, gap: int, g: Any = None) -> AnyArray:
    """Row i is the sum of g**(i - gap - j) * (q[i] @ k[j]) * v[j] over j <= i - gap; mirrored for direction -1.

    Positions are the second last axis. Within a chunk, this is a masked product. Earlier chunks act through their
    state, which is the sum of their outer products of k and v. A few chunks are done at a time, to stay in the cache.
    """
    g = None if g is None else scalar_array(g)
    factors = [q, k, v] if g is None else [q, k, v, g[..., None, None]]
    batch, (length, d), e = np.broadcast_shapes(*(x.shape[:-2] for x in factors)), k.shape[-2:], v.shape[-1]
    result = np.zeros((*batch, length, e), np.result_type(*factors))
    q, out = (x[..., ::direction, :][..., gap:, :] for x in (q, result))
    k, v = (x[..., ::direction, :] for x in (k, v))
    # A chunk of sqrt(d e) positions balances the two kinds of product. BLAS gains nothing outside 16 to 64.
    longest = min(max(math.isqrt(d * e), 16), 64)
    # So many chunks are done at once that their arrays, of about 2**15 entries each, stay in the cache.
    together = max(2**15 // (max(math.prod(batch), 1) * longest * max(longest, d, e)), 1)
    state, done = np.zeros((*batch, d, e), result.dtype), 0
    while (left := length - gap - done) > 0:
        size = min(longest, left)
        chunks = min(together, left // size)
        rows = slice(done, done + chunks * size)
        parts = [np.ascontiguousarray(x[..., rows, :]) for x in (q, k, v)]
        parts = [x.reshape(*x.shape[:-2], chunks, size, x.shape[-1]) for x in parts]
        sums, state = chunk_sums(parts[0], parts[1], parts[2], state, g)
        out[..., rows, :] = sums.reshape(*batch, chunks * size, e)
        done += chunks * size
    return result


def chunk_sums(q: AnyArray, k: AnyArray, v: AnyArray, state: AnyArray, g: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The rows of some chunks, and the state after them."""
    scores, q, k, decay = weigh_chunks(q, k, g)
    states = np.empty((q.shape[-3] + 1, *state.shape), state.dtype)
    states[0] = state
    np.matmul(k.mT, v, out=np.moveaxis(states[1:], 0, -3))
    if g is None:
        for chunk in range(1, len(states)):
            states[chunk] += states[chunk - 1]
    else:
        states = scan_with_decay(states, decay)
    return add_lower_product(q @ np.moveaxis(states[:-1], 0, -3), scores, v), states[-1]
