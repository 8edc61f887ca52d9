"""Kernels that evaluate candidates on a few samples, and file them in a hash table by their values.

A candidate's entries are summed with fixed random coefficients, giving one residue for each of four samples. Its key
is their three ratios, so that X and n·X share a key. Two trees of degree d that are not proportional share a key with
chance about (2d/P)³ + 2^-64, for inputs that are not binary. A collision can lose a tree,
but not make an answer wrong.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.modular.field import invert, reduce
from identity_search.modular.jit import kernel
from identity_search.modular.lanes import load, multiply_add, prefetch, reduce_lanes, spread, store
from identity_search.modular.layout import Integers

Pool: TypeAlias = NDArray[np.float32]
"""A row for each entry of each array, and a column for each sample."""

Nodes: TypeAlias = NDArray[np.int32]

SAMPLES = 4
ADDRESS, OPERATION, LEFT, RIGHT, PEAK, KIND = range(6)
"""The columns of the table of nodes. PEAK is the cost of a node's costliest step, on a logarithmic scale."""
COLUMNS = 6
REPLACED = -1
"""The KIND of a node for which a cheaper equal has been found."""
_MIXER = 0x1E3779B97F4A7C15
_AHEAD = 16


@kernel
def fingerprint(
    pool: Pool,
    nodes: Nodes,
    left: Integers,
    right: Integers,
    outer: Integers,
    inner: Integers,
    coefficients: Pool,
    salt: int,
    prime: float,
    values: Pool,
    keys: Integers,
) -> None:
    """Fill `values` and `keys` for each pair of nodes. A tree that is zero gets the key 0.

    Arrays here have under 2,000 entries, so no sum overflows.
    """
    count, entries, reciprocal = len(left), len(outer), 1 / prime
    modulus, reciprocals = spread(prime, SAMPLES), spread(reciprocal, SAMPLES)
    sums = np.empty((count, SAMPLES), np.float32)
    for candidate in range(count):
        a, b = nodes[left[candidate], ADDRESS], nodes[right[candidate], ADDRESS]
        projection = spread(0.0, SAMPLES)
        for entry in range(entries):
            x, y = a + outer[entry, 0], b + outer[entry, 1]
            total = spread(0.0, SAMPLES)
            term, end = outer[entry, 2], outer[entry, 3]
            while term < end:
                first = load(pool, x + inner[np.uint64(term), 0], SAMPLES)
                total = multiply_add(first, load(pool, y + inner[np.uint64(term), 1], SAMPLES), total)
                term += 1
            total = reduce_lanes(total, modulus, reciprocals)
            store(values, candidate * entries + entry, total)
            projection = multiply_add(load(coefficients, entry, SAMPLES), total, projection)
        store(sums, candidate, reduce_lanes(projection, modulus, reciprocals))

    # One inversion serves the batch (Montgomery's trick).
    leading, before = np.empty(count), np.empty(count)
    running = 1.0
    for candidate in range(count):
        lead = 1.0
        for sample in range(SAMPLES):
            if sums[candidate, sample] != 0:
                lead = sums[candidate, sample]
        leading[candidate], before[candidate] = lead, running
        running = reduce(running * lead, prime, reciprocal)
    running = invert(running, prime)
    for candidate in range(count - 1, -1, -1):
        inverse = reduce(running * before[candidate], prime, reciprocal)
        running = reduce(running * leading[candidate], prime, reciprocal)
        key, anything = salt, 0
        for sample in range(SAMPLES):
            ratio = int(reduce(sums[candidate, sample] * inverse, prime, reciprocal))
            ratio += int(prime) if ratio < 0 else 0
            anything |= ratio
            key = (key ^ (key >> 29) ^ ratio) * _MIXER
        keys[candidate] = key if anything else 0


@kernel
def file_away(
    table: Integers,
    pool: Pool,
    nodes: Nodes,
    count: int,
    top: int,
    operation: int,
    cost: int,
    left: Integers,
    right: Integers,
    kinds: Integers,
    values: Pool,
    keys: Integers,
    sources: Integers,
) -> int:
    """Append the candidates that are new, or cheaper than their equal, and return how many.

    `table` has a key and a node in each row. `sources` gets the position of each appended candidate in the batch.
    """
    entries, mask = len(values) // len(keys), len(table) - 1
    added = 0
    for candidate in range(len(keys)):
        prefetch(table, 2 * _home(keys[min(candidate + _AHEAD, len(keys) - 1)], len(table)))
        key = keys[candidate]
        if key == 0:
            continue
        slot = _home(key, len(table))
        while table[slot, 0] != 0 and table[slot, 0] != key:
            slot = (slot + 1) & mask
        peak = max(cost, max(nodes[left[candidate], PEAK], nodes[right[candidate], PEAK]))
        if table[slot, 0] == key:
            # The peak is in the low half of the second word, to spare a cache miss on every duplicate.
            if peak >= table[slot, 1] & 0xFFFFFFFF:
                continue
            nodes[table[slot, 1] >> 32, KIND] = REPLACED
        node, address = count + added, top + added * entries
        table[slot, 0], table[slot, 1] = key, node << 32 | peak
        nodes[node, ADDRESS], nodes[node, OPERATION], nodes[node, PEAK] = address, operation, peak
        nodes[node, LEFT], nodes[node, RIGHT], nodes[node, KIND] = left[candidate], right[candidate], kinds[candidate]
        for entry in range(entries):
            store(pool, address + entry, load(values, candidate * entries + entry, SAMPLES))
        sources[added] = candidate
        added += 1
    return added


@kernel
def _home(key: int, slots: int) -> int:
    """From the top bits of the key, so that a larger table is filled in order."""
    return ((key >> 33) + (1 << 30)) * slots >> 31


@kernel
def rehash(old: Integers, new: Integers) -> None:
    mask = len(new) - 1
    for row in range(len(old)):
        if old[row, 0] != 0:
            slot = _home(old[row, 0], len(new))
            while new[slot, 0] != 0:
                slot = (slot + 1) & mask
            new[slot, 0], new[slot, 1] = old[row, 0], old[row, 1]
