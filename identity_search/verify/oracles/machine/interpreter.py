"""The interpreter: one kernel for every formula, which can pause and go on.

`ints` holds the integer registers, and `rows` holds residues: for each value, a row of `width` times `LANES` samples.
An instruction is an operation and the operands d, a, b, c, e, f. Below, `a` is the register with that number, `[a]` is
the row whose number is in that register, and `#a` is the operand itself.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.target import Residues
from identity_search.modular.field import MAX_PRODUCTS
from identity_search.modular.jit import kernel
from identity_search.modular.lanes import load, multiply_add, reduce_lanes, spread, store

Registers = NDArray[np.int64]

LANES = 8
OPERANDS = 6
RESUME = 0
"""The register that holds the next instruction during a pause."""


class Op(IntEnum):
    AFFINE = 0  # d = a + b * c
    NEXT = 1  # d += 1, and go back #c instructions if d < b
    MULTIPLY_ADD = 2  # [d] = [a] * [b] + [c]
    DOT = 3  # [d] = the sum of [a + j * #c] * [b + j * #e] for j < #f
    POWER = 4  # [d] = [a] ** b, which fails for a negative power of zero
    START = 5  # d = a, and skip #c instructions unless d < b
    SWAP = 6  # exchange the registers #a + b and #a + c, and put what was in the second into d
    DRAW = 7  # [a ...] = outcome b of noise with #c entries and odometer #e; d = its kind, d + 1 = `_advance`'s result
    EQUAL = 8  # d = (a == b)
    LESS = 9  # d = (a < b)
    LOOK_UP = 10  # d = the register #a + b
    WRAP = 11  # d = a as an index into an axis of length b, which fails outside it
    MODULO = 12  # d = a % b
    QUOTIENT = 13  # d = a // b
    NUMBER = 14  # [d] = a
    FACTORIAL = 15  # [d] = a!
    HALT = 16
    TAILS = 17  # [d + j] = [a + j * #c] * [b + j] + [d + j + 1], for j from e down to 0. Only [d] is reduced


class Status(IntEnum):
    DONE = 0
    PAUSED = 1
    DIVIDED_BY_ZERO = 2
    OUT_OF_RANGE = 3


@kernel
def interpret(code: Registers, ints: Registers, rows: Residues, width: int, modulus: int, fuel: int) -> int:
    """Run until about `fuel` sweeps of a row are done."""
    prime, reciprocal, zero = spread(float(modulus), LANES), spread(1.0 / modulus, LANES), spread(0.0, LANES)
    at = np.uint64(ints[RESUME])
    while True:
        op = code[at, 0]
        d, a, b, c = np.uint64(code[at, 1]), np.uint64(code[at, 2]), np.uint64(code[at, 3]), np.uint64(code[at, 4])
        fuel -= 1
        if op == Op.AFFINE:
            ints[d] = ints[a] + ints[b] * ints[c]
        elif op == Op.NEXT:
            ints[d] += 1
            if ints[d] < ints[b]:
                at -= c
                if fuel < 0:
                    ints[RESUME] = at
                    return Status.PAUSED.value
                continue
        elif op == Op.MULTIPLY_ADD:
            out, left, right, addend = ints[d] * width, ints[a] * width, ints[b] * width, ints[c] * width
            for lane in range(width):
                value = multiply_add(
                    load(rows, left + lane, LANES), load(rows, right + lane, LANES), load(rows, addend + lane, LANES)
                )
                store(rows, out + lane, reduce_lanes(value, prime, reciprocal))
        elif op == Op.DOT:
            out, left_step, right_step, count = ints[d] * width, code[at, 4] * width, code[at, 5] * width, code[at, 6]
            fuel -= count
            first_left, first_right = ints[a] * width, ints[b] * width
            for lane in range(width):
                value, left, right, remaining = zero, first_left + lane, first_right + lane, count
                while remaining > 0:
                    for _ in range(min(remaining, MAX_PRODUCTS)):
                        value = multiply_add(load(rows, left, LANES), load(rows, right, LANES), value)
                        left += left_step
                        right += right_step
                    value = reduce_lanes(value, prime, reciprocal)
                    remaining -= MAX_PRODUCTS
                store(rows, out + lane, value)
        elif op == Op.TAILS:
            for place in range(ints[np.uint64(code[at, 5])], -1, -1):
                out, left = (ints[d] + place) * width, (ints[a] + place * code[at, 4]) * width
                right = (ints[b] + place) * width
                for lane in range(width):
                    later = load(rows, out + width + lane, LANES)
                    value = multiply_add(load(rows, left + lane, LANES), load(rows, right + lane, LANES), later)
                    store(rows, out + lane, value if place else reduce_lanes(value, prime, reciprocal))
        elif op == Op.POWER:
            out, left, exponent = ints[d] * width, ints[a] * width, ints[b]
            if exponent < 0:
                if rows[left * LANES] == 0:  # the base reads no input, so all samples agree
                    return Status.DIVIDED_BY_ZERO.value
                exponent %= modulus - 1
            top = 1
            while top <= exponent >> 1:
                top <<= 1
            for lane in range(width if exponent < 2 else 0):
                store(rows, out + lane, load(rows, left + lane, LANES) if exponent else spread(1.0, LANES))
            right = left
            while top > 1:  # bit by bit over all lanes, so that no sweep waits on its own last product
                top >>= 1
                fuel -= 1
                for lane in range(width):
                    value = load(rows, right + lane, LANES)
                    value = reduce_lanes(multiply_add(value, value, zero), prime, reciprocal)
                    if exponent & top:
                        value = multiply_add(value, load(rows, left + lane, LANES), zero)
                        value = reduce_lanes(value, prime, reciprocal)
                    store(rows, out + lane, value)
                right = out
        elif op == Op.START:
            ints[d] = ints[a]
            if ints[d] >= ints[b]:
                at += c
        elif op == Op.SWAP:
            here, there = a + np.uint64(ints[b]), a + np.uint64(ints[c])
            ints[d] = ints[there]
            ints[there] = ints[here]
            ints[here] = ints[d]
        elif op == Op.DRAW:
            entries, odometer = code[at, 4], code[at, 5]
            last = _advance(ints, odometer, entries, ints[b] == 0)
            ints[d], ints[d + np.uint64(1)] = ints[odometer + 2 + entries], last
            fuel -= last
            for place in range(last + 1):
                out, left = (ints[a] + place) * width, (ints[odometer + 1] + ints[odometer + 2 + place]) * width
                for lane in range(width):
                    store(rows, out + lane, load(rows, left + lane, LANES))
        elif op == Op.EQUAL:
            ints[d] = ints[a] == ints[b]
        elif op == Op.LESS:
            ints[d] = ints[a] < ints[b]
        elif op == Op.LOOK_UP:
            ints[d] = ints[a + np.uint64(ints[b])]
        elif op == Op.WRAP:
            if not -ints[b] <= ints[a] < ints[b]:
                return Status.OUT_OF_RANGE.value
            ints[d] = ints[a] + (ints[b] if ints[a] < 0 else 0)
        elif op == Op.HALT:
            return Status.DONE.value
        elif op < Op.NUMBER:
            if ints[b] == 0:
                return Status.DIVIDED_BY_ZERO.value
            ints[d] = ints[a] % ints[b] if op == Op.MODULO else ints[a] // ints[b]
        else:
            residue = ints[a] % modulus
            if op == Op.FACTORIAL:
                if ints[a] < 0:
                    return Status.OUT_OF_RANGE.value
                residue = 1
                for factor in range(2, min(ints[a], modulus) + 1):
                    residue = residue * factor % modulus
                    fuel -= 1
            value = reduce_lanes(spread(float(residue), LANES), prime, reciprocal)
            for lane in range(width):
                store(rows, ints[d] * width + lane, value)
        at += np.uint64(1)


@kernel
def _advance(ints: Registers, odometer: int, entries: int, restart: bool) -> int:
    """Move to the next outcome, or the first, and return the last entry that changes.

    The odometer's registers are: the radix; the first row of the values; a digit for each entry; the kind of each tail
    of the digits, the empty one included; and the table of `Outcomes.moves`.
    """
    radix, digits = ints[odometer], odometer + 2
    kinds = digits + entries
    moves = kinds + entries + 1
    last, digit, kind = entries - 1, 0, 0
    if not restart:
        last, kind = -1, -1
        while kind < 0:
            last += 1
            digit = ints[digits + last] + 1
            kind = ints[moves + ints[kinds + last + 1] * radix + digit] if digit < radix else -1
    for place in range(last + 1):
        ints[digits + place], ints[kinds + place] = 0, kind
    ints[digits + last] = digit
    return last
