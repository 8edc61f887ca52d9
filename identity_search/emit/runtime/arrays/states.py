"""Linear recurrences in compiled code, which takes the steps in order and so rounds as a loop does."""

import numpy as np

from identity_search.emit.runtime.arrays import AnyArray

BAND_ENTRIES = 2**15
"""A band of so many entries stays in the cache."""

STEP_ENTRIES = 300
"""Compiled code passes over about so many entries in the time that Python takes for one step."""

WIDEST_BAND = 48
"""Beyond this, a matrix product for each step is quicker."""


def solve_states(a: AnyArray, b: AnyArray, start: AnyArray) -> AnyArray:
    """With the axes that `run_recurrence` gives them. Each group takes a call, which costs about ten steps."""
    from identity_search.emit.runtime.shared.states import step_states

    dtype, is_filter = np.result_type(a, b, start), len(a) == a.shape[2] == 1
    is_wide = not is_filter and (a.shape[3] > WIDEST_BAND or b[0].size > STEP_ENTRIES)
    if dtype.char not in "fdFD" or is_wide or len(b) < 10 * b.shape[1]:
        return step_states(a, b, start)
    solve, groups = filter_by_lags if is_filter else solve_band, range(b.shape[1])
    rows = [solve(*(x[:, group].astype(dtype, copy=False) for x in (a, b, start))) for group in groups]
    return np.stack(rows, 1) if len(rows) > 1 else rows[0][:, None]


def filter_by_lags(a: AnyArray, b: AnyArray, start: AnyArray) -> AnyArray:
    """For one group with constant coefficients, whose rows are single numbers."""
    from scipy.signal import lfilter

    weights, one = a.ravel(), np.ones(1, a.dtype)
    owed = lfilter(weights[::-1], one, start[::-1], axis=0)[::-1] if start.any() else start  # to the first rows
    rows: AnyArray = lfilter(one, np.concatenate([one, -weights]), b, axis=0, zi=owed)[0]
    return rows


def solve_band(a: AnyArray, b: AnyArray, start: AnyArray) -> AnyArray:
    """For one group. Its steps are the forward substitution in a triangular band matrix, a tile at a time."""
    from scipy.linalg import get_lapack_funcs

    order, side, size = len(start), b.shape[1], a.shape[2]
    substitute, rows = get_lapack_funcs("tbtrs", (b,)), np.empty((order + len(b), *b.shape[1:]), b.dtype)
    rows[:order], rows[order:] = start, b
    steps = min(len(b), max(BAND_ENTRIES // (side * (size + side)), 8 * size))
    band = np.zeros((order + steps, side, size + side), b.dtype)
    for low in range(0, len(b), steps):
        if len(a) > 1 or not low:
            own = a[low : low + steps] if len(a) > 1 else np.broadcast_to(a, (steps, side, size))
            for lag, column in np.ndindex(order, side):
                gap = (lag + 1) * side - column
                band[order - 1 - lag :][: len(own), column, gap : gap + side] = -own[:, :, lag * side + column]
        tile = rows[low : low + order + steps].reshape(-1, b.shape[2])
        tile[:] = substitute(band.reshape(-1, size + side)[: len(tile)].T, tile, "L", "N", "U", True)[0]
    return rows[order:]
