"""Non-negative least squares, by Lawson and Hanson's method. Importing SciPy's takes as long as a small search."""

import numpy as np

from identity_search.ir.target import Reals

_FLAT = 1e-11
"""Of the length of the values: a gradient below this is rounding."""
_STEPS_PER_ROW = 6
"""Those that end take two or three. Rounding can make the method cycle."""


def nonnegative_fit(design: Reals, values: Reals) -> Reals:
    """The x ≥ 0 that brings `design @ x` closest to the values. The columns have length 1."""
    free, fit = np.zeros(0, int), np.zeros(0)
    for _ in range(_STEPS_PER_ROW * len(values)):
        gradient = (values - design[:, free] @ fit) @ design
        gradient[free] = 0
        if len(free) == len(values) or gradient.max() <= _FLAT * np.linalg.norm(values):
            break
        free, fit = np.append(free, gradient.argmax()), np.append(fit, 0)
        while ((best := _least_squares(design[:, free], values)) < 0).any():
            shares = np.where(best < 0, fit / np.where(best < 0, fit - best, 1), np.inf)
            fit = fit + shares.min() * (best - fit)
            free, fit = (np.delete(each, shares.argmin()) for each in (free, fit))
        fit = best
    return np.bincount(free, fit, design.shape[1]).astype(float)


def _least_squares(columns: Reals, values: Reals) -> Reals:
    """The columns are independent, so QR does, in a third of the time of `lstsq`."""
    triangle = np.asarray(np.linalg.qr(np.column_stack([columns, values]), "r"))[: columns.shape[1]]
    return np.asarray(np.linalg.solve(triangle[:, :-1], triangle[:, -1]))
