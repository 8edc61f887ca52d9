"""Linear recurrences whose state is several numbers.

Below `run_recurrence`, the terms b have the axes (step, group, d, column), and `start` has p such rows. The
coefficients a have (step or 1, group, d, p * d), and take the last p rows, the latest first.
"""

import math

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import in_double, is_float, promote_factors
from identity_search.emit.runtime.arrays.floats import are_hidden, holds_anywhere
from identity_search.emit.runtime.arrays.primitives import move_axis, reverse_rows, slice_with_zeros
from identity_search.emit.runtime.arrays.states import solve_states
from identity_search.emit.runtime.shared.repairs import HAS_FUNCTION, LAST_MARGIN, allowed_loss, warn_of_fallback

FREE_STEPS = 200
"""So few steps take under a millisecond in Python, and add up too few rounding errors to matter."""


def run_recurrence(
    a: Array, b: Array, start: Array, count: int, rank: int, batches: int, gaps: str, is_rounded: int
) -> Array:
    """The first `count` rows. The coefficients have so many axes of `batches`, and `start` may be None."""
    side, order = (a.shape[-1], 1) if rank == 2 else (1, a.shape[-1])
    groups, columns, shape = math.prod(a.shape[1 : batches + 1]), math.prod(b.shape[batches + rank :]), b.shape[1:]
    a, b, first = promote_factors(a, b, slice_with_zeros(b, -order, 0) if start is None else start)
    a = a.reshape(len(a), groups, side, order * side)
    b, first = (x.reshape(len(x), groups, side, columns) for x in (b, first))
    rows = solve_states(a, b, first) if order and math.prod(b.shape) else 1 * b
    if is_float(rows) and not are_hidden(rows) and needs_steps(a, rows, is_rounded):
        rows = step_states(a, b, first[:0] if start is None else first, gaps)
    rows = rows if start is None else xp.concatenate([first, rows])[:count]
    return rows.reshape(len(rows), *shape)


def needs_steps(a: Array, rows: Array, is_rounded: int) -> bool:
    """Whether an inf or a nan has reached the last row. A caller that has the function is told to run that instead."""
    reason, steps = "loses digits, overflows or meets a nan", len(rows)
    is_spoilt = steps > 0 and (holds_anywhere(~xp.isfinite(rows[-1])) or holds_anywhere(~xp.isfinite(a)))
    if HAS_FUNCTION and is_spoilt:
        raise ValueError(f"the recurrence {reason}")
    is_long = len(a) == 1 and steps > FREE_STEPS + 16 * a.shape[3]  # or the test would take longer than the steps
    if HAS_FUNCTION and is_rounded and is_long and feels_rounding(a, steps, LAST_MARGIN * allowed_loss(a, a)):
        raise ValueError("the recurrence adds up the rounding error of its coefficients over too many steps")
    if is_spoilt and steps > FREE_STEPS:
        warn_of_fallback(reason, "single steps")
    return is_spoilt


def step_states(a: Array, b: Array, start: Array, gaps: str = "") -> Array:
    """One step after the other. `start` may lack rows. A 0 that is marked in `gaps` takes no inf or nan."""
    (side, size), state, rows = a.shape[2:], first_state(start), []
    matrices = list(a)
    is_gap = xp.asarray([mark == "1" for mark in gaps], device=a.device).reshape(side, size, 1) if gaps else None
    for step, term in enumerate(b):
        matrix = matrices[step % len(matrices)][..., : state.shape[1]]
        if is_gap is None:
            rows.append(term + matrix @ state)
        else:
            is_skipped = is_gap[:, : state.shape[1]] & (matrix[..., None] == 0)
            rows.append(term + (matrix[..., None] * xp.where(is_skipped, 0, state[:, None])).sum(2))
        state = xp.concatenate([rows[-1], state[:, : size - side]], 1) if size > side else rows[-1]
    return xp.stack(rows)


def first_state(start: Array) -> Array:
    """The rows as one vector for each group and column, the latest first."""
    order, groups, side, columns = start.shape
    return move_axis(reverse_rows(start), 0, 1).reshape(groups, order * side, columns)


def companion_matrices(a: Array) -> Array:
    """Square ones, whose further rows move the state back by a step."""
    side, size = a.shape[2:]
    if side == size:
        return a
    shift = xp.eye(size - side, size, dtype=a.dtype, device=a.device)
    return xp.concatenate([a, xp.broadcast_to(shift, (*a.shape[:2], *shift.shape))], 2)


def feels_rounding(a: Array, steps: int, loss: float) -> bool:
    """Whether a roundoff in each constant coefficient may change a power of their matrix by over `loss` roundoffs."""
    power = companion_matrices(in_double(a))
    change = abs(power)
    for _ in range(steps.bit_length() - 1):
        power, change = power @ power, power @ change + change @ power
        if holds_anywhere(abs(change) > loss):
            return True
        if not holds_anywhere(abs(power) > 1 / loss):
            break
    return False
