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

BankRows: TypeAlias = NDArray[np.int32]

SAMPLES = 4
ADDRESS, OPERATION, LEFT, RIGHT, PEAK, KIND = range(6)
"""The columns of the table of nodes. PEAK is the cost of a node's costliest step, on a logarithmic scale."""
COLUMNS = 6
REPLACED = -1
"""The KIND of a node for which a cheaper equal has been found."""
_MIXER = 0x1E3779B97F4A7C15
"""Fibonacci hashing: the low bits of 2⁶⁴ over the golden ratio."""
_AHEAD = 32
"""How many candidates early a slot of the table is fetched, which hides one wait for memory."""
_CHAINS = 8
"""Running products that are kept at once, so that the processor need not wait for each."""


@kernel
def fingerprint(
    pool: Pool,
    nodes: BankRows,
    left: Integers,
    right: Integers,
    outer: Integers,
    inner: Integers,
    prime: float,
    coefficients: Pool,
    salt: int,
    keys: Integers,
) -> None:
    """Fill `keys` for each pair of nodes. A tree that is zero gets the key 0.

    With one operand held, the sum of a candidate's entries is a linear form in the other. So a run of candidates that
    share an operand takes one dot product each, whatever the rule. Operands have at most 1,000 entries.
    """
    count = len(keys)
    modulus, reciprocal = spread(prime, SAMPLES), spread(1 / prime, SAMPLES)
    spans = (_largest(outer, 0) + _largest(inner, 0) + 1, _largest(outer, 1) + _largest(inner, 1) + 1)
    form, sums = np.empty((max(spans), SAMPLES)), np.empty((count, SAMPLES), np.float32)
    side, held = 0, -1
    for candidate in range(count):
        pair = (left[candidate], right[candidate])
        if pair[side] != held:
            side = int(right[min(candidate + 1, count - 1)] == pair[1])
            held = pair[side]
            form[:] = 0
            for entry in range(len(outer)):
                coefficient, start = load(coefficients, entry, SAMPLES), nodes[held, ADDRESS] + outer[entry, side]
                for term in range(outer[entry, 2], outer[entry, 3]):
                    row = outer[entry, 1 - side] + inner[term, 1 - side]
                    value = load(pool, start + inner[term, side], SAMPLES)
                    total = multiply_add(coefficient, value, load(form, row, SAMPLES))
                    store(form, row, reduce_lanes(total, modulus, reciprocal))
        total, start = spread(0.0, SAMPLES), nodes[np.uint64(pair[1 - side]), ADDRESS]
        for row in range(spans[1 - side]):
            total = multiply_add(load(form, row, SAMPLES), load(pool, start + row, SAMPLES), total)
        store(sums, candidate, reduce_lanes(total, modulus, reciprocal))
    _name(sums, salt, prime, keys)


@kernel
def _largest(offsets: Integers, column: int) -> int:
    """A kernel that calls an array's own `max` makes Numba import SciPy when it is loaded."""
    largest = 0
    for row in range(len(offsets)):
        largest = max(largest, offsets[row, column])
    return largest


@kernel
def fill_values(
    pool: Pool, nodes: BankRows, first: int, last: int, outer: Integers, inner: Integers, prime: float
) -> None:
    """Compute the entries of the nodes from `first` up to `last`, which all have the operation of these tables."""
    modulus, reciprocal = spread(prime, SAMPLES), spread(1 / prime, SAMPLES)
    for node in range(first, last):
        a, b = nodes[nodes[node, LEFT], ADDRESS], nodes[nodes[node, RIGHT], ADDRESS]
        address = nodes[node, ADDRESS]
        for entry in range(len(outer)):
            x, y = a + outer[entry, 0], b + outer[entry, 1]
            total = spread(0.0, SAMPLES)
            term, end = outer[entry, 2], outer[entry, 3]
            while term < end:
                value = load(pool, x + inner[np.uint64(term), 0], SAMPLES)
                total = multiply_add(value, load(pool, y + inner[np.uint64(term), 1], SAMPLES), total)
                term += 1
            store(pool, address + entry, reduce_lanes(total, modulus, reciprocal))


@kernel
def _name(sums: Pool, salt: int, prime: float, keys: Integers) -> None:
    """Hash the ratios in each row. A few inversions serve the whole batch (Montgomery's trick)."""
    count, reciprocal = len(sums), 1 / prime
    leading, before, running = np.empty(count), np.empty(count), np.ones(_CHAINS)
    for candidate in range(count):
        lead, chain = 1.0, candidate & (_CHAINS - 1)
        for sample in range(SAMPLES):
            if sums[candidate, sample] != 0:
                lead = sums[candidate, sample]
        leading[candidate], before[candidate] = lead, running[chain]
        running[chain] = reduce(running[chain] * lead, prime, reciprocal)
    for chain in range(min(count, _CHAINS)):
        running[chain] = invert(running[chain], prime)
    for candidate in range(count - 1, -1, -1):
        chain = candidate & (_CHAINS - 1)
        before[candidate] = reduce(running[chain] * before[candidate], prime, reciprocal)
        running[chain] = reduce(running[chain] * leading[candidate], prime, reciprocal)
    for candidate in range(count):
        inverse = before[candidate]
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
    nodes: BankRows,
    count: int,
    top: int,
    entries: int,
    operation: int,
    cost: int,
    left: Integers,
    right: Integers,
    kinds: Integers,
    keys: Integers,
    sources: Integers,
) -> int:
    """Append the candidates that are new, or cheaper than their equal, and return how many.

    `table` has a key and a node in each row. `sources` gets the position of each appended candidate in the batch.
    They get `entries` rows each in the pool, from row `top` on, for `fill_values`.
    """
    mask = np.uint64(len(table) - 1)
    added = 0
    for candidate in range(len(keys)):
        prefetch(table, 2 * _home(keys[np.uint64(min(candidate + _AHEAD, len(keys) - 1))], len(table)))
        key = keys[candidate]
        if key == 0:
            continue
        slot = np.uint64(_home(key, len(table)))
        while table[slot, 0] != 0 and table[slot, 0] != key:
            slot = (slot + np.uint64(1)) & mask
        # The peak is in the low half of the second word, to spare a cache miss on every duplicate.
        is_known, known_peak = table[slot, 0] == key, table[slot, 1] & 0xFFFFFFFF
        if is_known and cost >= known_peak:
            continue
        peak = max(cost, max(nodes[left[candidate], PEAK], nodes[right[candidate], PEAK]))
        if is_known:
            if peak >= known_peak:
                continue
            nodes[table[slot, 1] >> 32, KIND] = REPLACED
        node, address = count + added, top + added * entries
        table[slot, 0], table[slot, 1] = key, node << 32 | peak
        nodes[node, ADDRESS], nodes[node, OPERATION], nodes[node, PEAK] = address, operation, peak
        nodes[node, LEFT], nodes[node, RIGHT], nodes[node, KIND] = left[candidate], right[candidate], kinds[candidate]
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
