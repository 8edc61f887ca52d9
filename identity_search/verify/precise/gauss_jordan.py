"""`inv`, `pinv`, `solve` and `det` of one matrix of precise numbers, by Gauss-Jordan elimination; and `recurrence`."""

import math
from collections.abc import Callable
from functools import partial
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from identity_search.verify.precise.number import NAN, Objects, Precise, entrywise, precise


class _Reduced(NamedTuple):
    rows: Objects
    """The reduced row echelon form."""
    pivots: list[int]
    """The column of each row's leading 1."""
    scale: Precise
    """The product of the pivots, with the sign of the swaps."""


def _row_reduce(matrix: Objects) -> _Reduced:
    rows, pivots, scale = precise(matrix), list[int](), Precise.of(1)
    for column in range(rows.shape[1]):
        top = len(pivots)
        found = next((row for row in range(top, len(rows)) if rows[row, column]), None)
        if found is None:
            continue
        rows[[top, found]] = rows[[found, top]]
        scale *= rows[top, column] if found == top else -rows[top, column]
        unit = rows[top] * rows[top, column].inverse()
        rows = rows - np.outer(rows[:, column], unit)
        rows[top] = unit
        pivots.append(column)
    return _Reduced(rows, pivots, scale)


def _solve(matrix: Objects, right: Objects) -> Objects:
    size = len(matrix)
    reduced = _row_reduce(np.column_stack([matrix, right]))
    if reduced.pivots != list(range(size)):
        return np.full(right.shape, NAN)
    return reduced.rows[:, size:].reshape(right.shape)


def _determinant(matrix: Objects) -> Objects:
    reduced = _row_reduce(matrix)
    return precise(reduced.scale if len(reduced.pivots) == len(matrix) else 0)


def _pseudo_inverse(matrix: Objects) -> Objects:
    """With A = BC of full rank, it is C*(B*AC*)⁻¹B*."""
    reduced = _row_reduce(matrix)
    if not reduced.pivots:
        return precise(np.zeros(matrix.T.shape))
    left = precise(matrix)[:, reduced.pivots].conj().T
    right = reduced.rows[: len(reduced.pivots)].conj().T
    return precise(right @ _solve(left @ matrix @ right, left))


def _recurrence(coefficients: Objects, terms: Objects, start: Objects | None = None) -> Objects:
    rows: list[Any]
    if terms.ndim == 2:
        rows = [np.zeros(terms.shape[1], object) if start is None else start]
    else:
        rows = [0] * coefficients.shape[-1] if start is None else list(start)
    given = len(rows)
    for step, term in enumerate(terms):
        own = coefficients[step] if coefficients.ndim > terms.ndim else coefficients
        rows.append(term + (own @ rows[-1] if terms.ndim == 2 else sum(map(mul, own, reversed(rows)))))
    return precise(np.array(rows[given if start is None else 0 :], object).reshape(-1, *terms.shape[1:]))


def _log_transfer(bonds: Objects) -> Objects:
    product = precise(np.eye(bonds.shape[1] if len(bonds) else 1))
    for bond in bonds:
        product = product @ entrywise(lambda entry: entry.through("exp"), bond)
    return precise(np.trace(product).through("log"))


def _log_determinant(matrix: Objects) -> Objects:
    """Of a matrix that is positive definite, as its leading minors show."""
    minors = [_determinant(matrix[:size, :size]).item() for size in range(len(matrix) + 1)]
    return precise(minors[-1].through("log") if all(each > 0 for each in minors) else NAN)


def _of_tensors(name: str, *arrays: Objects) -> Objects:
    """The rows of the matrix run over the first half of its axes."""
    size = math.prod(arrays[0].shape[: arrays[0].ndim // 2])
    value = OF_MATRICES[name](*(each.reshape(size, each.size // max(size, 1)) for each in arrays))
    return value if name == "det" else value.reshape(arrays[-1].shape)


OF_MATRICES: dict[str, Callable[..., Objects]] = {
    "inv": lambda matrix: _solve(matrix, precise(np.eye(len(matrix)))),
    "pinv": _pseudo_inverse,
    "solve": _solve,
    "det": _determinant,
    "recurrence": _recurrence,
    "logtransfer": _log_transfer,
    "logdet": _log_determinant,
    **{f"tensor{name}": partial(_of_tensors, name) for name in ("inv", "solve", "det")},
}
