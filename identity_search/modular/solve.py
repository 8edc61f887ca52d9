"""Solve a linear system modulo a prime, by block elimination whose updates run exactly on BLAS."""

from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from identity_search.budget import Budget
from identity_search.ir.target import Residues
from identity_search.modular.field import balanced_residues, dot, inverses, invert, reduce
from identity_search.modular.jit import kernel
from identity_search.modular.layout import Integers

System: TypeAlias = NDArray[np.float32]
"""Residues: a row for each equation, a column for each unknown, and the right-hand side last."""

BLOCK = 192
"""Columns eliminated at a time. At most `field.MAX_PRODUCTS`."""
_TILE = 256
"""Rows that one core updates at a time: enough for BLAS to reach its speed, and done within a tick of the budget.
At least `BLOCK`."""
SECONDS_PER_CUBE = 1e-11
"""A rough cost of a solve, over the cube of its unknowns, for planning work."""


def workspace(rows: int, columns: int, jobs: int) -> int:
    """The bytes that a system and its solve take."""
    return 4 * rows * columns + 8 * columns * (4 * BLOCK + min(rows, _TILE) * jobs)


def one_blas_thread() -> ThreadpoolController:
    """A context for BLAS calls that run on the budget's threads, so that `--jobs` is the number of cores in use."""
    return _controller().limit(limits=1, user_api="blas")


def solve(system: System, prime: int, budget: Budget) -> Residues | None:
    """None if there is no solution. Overwrites `system`.

    Columns are used from the left: one that depends on earlier ones, or is not needed, gets zero.
    """
    unknowns = system.shape[1] - 1
    blocks: list[tuple[int, Integers, int]] = []
    rank = 0
    with one_blas_thread():
        inverse = _leading_inverse(system, 0, prime)
        for start in range(0, unknowns, BLOCK):
            if not system[rank:, -1].any():
                break
            if unknowns > 4 * BLOCK:
                budget.report(f"solving for {unknowns:,} terms: {1 - (1 - start / unknowns) ** 3:.0%}")
            end = min(start + BLOCK, unknowns)
            pivots, inverse = _eliminate(system[rank:], start, end, inverse, prime, budget)
            blocks.append((rank, pivots, end))
            rank += len(pivots)
        if system[rank:, -1].any():
            return None
        values = np.zeros(unknowns)
        for row, pivots, end in reversed(blocks):
            rows = system[row : row + len(pivots), end:].astype(np.float64)
            values[pivots] = balanced_residues(rows[:, -1] - dot(rows[:, :-1], values[end:], prime), prime)
    return values


def echelon(system: System, prime: int) -> tuple[Residues, Integers]:
    """The non-zero rows of the reduced echelon form, and their pivots, for at most `field.MAX_PRODUCTS` columns."""
    matrix = np.ascontiguousarray(system, dtype=np.float64)
    chosen = np.full(len(matrix), -1)
    _pivot(matrix, matrix.shape[1], float(prime), chosen)
    return balanced_residues(matrix[chosen >= 0], prime), chosen[chosen >= 0]


def short_solution(system: System, prices: list[int], prime: int, budget: Budget) -> list[int] | None:
    """The columns of a solution that uses few, or None. Where columns are dependent, `solve` may spell one as three.

    Starting from the leftmost solution, a column is brought in whenever that lets more than one go, and it costs no
    more than the costliest of the first solution.
    """
    table, pivots = echelon(system, prime)
    if len(prices) in pivots:
        return None
    highest = max((prices[column] for column in pivots[table[:, -1] != 0]), default=0)
    allowed = np.flatnonzero(np.array(prices) <= highest)
    while True:
        budget.tick()
        used = np.flatnonzero(table[:, -1])
        ratios = balanced_residues(table[used][:, allowed] * inverses(table[used, -1], prime)[:, None], prime)
        joining = 1 + np.count_nonzero(table[table[:, -1] == 0][:, allowed], axis=0)
        # Entries of the solution that stand in the same ratio to a column all cancel together.
        leaving = np.array([np.count_nonzero((ratios == row) & (row != 0), axis=0) for row in ratios])
        if not len(used) or (leaving - joining).max() <= 0:
            return sorted(pivots[used].tolist())
        place, choice = np.unravel_index(np.argmax(leaving - joining), leaving.shape)
        row, column = used[place], allowed[choice]
        scaled = balanced_residues(table[row] * inverses(table[row, [column]], prime), prime)
        table = balanced_residues(table - np.outer(table[:, column], scaled), prime)
        table[row], pivots[row] = scaled, column


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def _eliminate(
    rows: System, start: int, end: int, inverse: Residues | None, prime: int, budget: Budget
) -> tuple[Integers, Residues | None]:
    """Bring the pivot rows of these columns to the top, scale them to the identity, and clear the rows below.

    It takes the block's `_leading_inverse`, and returns the next block's, which one core finds while the others clear.
    """
    width = end - start
    columns = np.arange(start, end)
    if inverse is None:
        panel = np.ascontiguousarray(rows[:, start:end], dtype=np.float64)
        chosen = np.full(len(panel), -1)
        _pivot(panel, width, float(prime), chosen)
        found = np.flatnonzero(chosen >= 0)
        order = np.argsort(chosen[found])
        columns = start + chosen[found][order]
        for position, row in enumerate(found.tolist()):
            rows[[position, row]] = rows[[row, position]]
        inverse = _inverse(rows[: len(found)][:, columns], prime)
        assert inverse is not None
    count = len(columns)
    reduced = np.empty((count, rows.shape[1] - end))

    def scale(first: int) -> None:
        part = slice(end + first, end + first + _TILE)
        rows[:count, part] = reduced[:, first : first + _TILE] = balanced_residues(inverse @ rows[:count, part], prime)

    def clear(first: int) -> Residues | None:
        tile = rows[first : first + _TILE]
        _subtract(tile, tile[:, columns].astype(np.float64) @ reduced, float(prime))
        return _leading_inverse(tile, end, prime) if first == count else None

    budget.map(scale, range(0, reduced.shape[1], _TILE))
    following = budget.map(clear, range(count, len(rows), _TILE))
    return columns, following[0] if following else None


def _leading_inverse(rows: System, start: int, prime: int) -> Residues | None:
    """Of the top square of the block of unknowns from `start` on, if it has one."""
    width = min(BLOCK, rows.shape[1] - 1 - start)
    return _inverse(rows[:width, start : start + width], prime) if 0 < width <= len(rows) else None


def _inverse(square: System, prime: int) -> Residues | None:
    size = len(square)
    both = np.ascontiguousarray(np.hstack([square, np.eye(size)]))
    chosen = np.full(size, -1)
    _pivot(both, size, float(prime), chosen)
    return None if (chosen < 0).any() else balanced_residues(both[np.argsort(chosen), size:], prime)


@kernel
def _pivot(matrix: Residues, columns: int, prime: float, chosen: Integers) -> None:
    """Gauss-Jordan on the first `columns` columns, noting each row's pivot. Entries are reduced only when read."""
    reciprocal = 1 / prime
    height, width = matrix.shape
    for column in range(columns):
        row = 0
        while row < height and (chosen[row] >= 0 or reduce(matrix[row, column], prime, reciprocal) == 0):
            row += 1
        if row == height:
            continue
        chosen[row] = column
        scale = invert(reduce(matrix[row, column], prime, reciprocal), prime)
        source = matrix[row, column:]
        for at in range(width - column):
            source[at] = reduce(reduce(source[at], prime, reciprocal) * scale, prime, reciprocal)
        for other in range(height):
            factor = reduce(matrix[other, column], prime, reciprocal)
            if other != row and factor != 0:
                line = matrix[other, column:]
                for at in range(width - column):
                    line[at] -= factor * source[at]


@kernel
def _subtract(tile: System, product: Residues, prime: float) -> None:
    """Subtract `product` from the last columns of `tile`."""
    reciprocal = 1 / prime
    width = product.shape[1]
    for row in range(len(tile)):
        line, amounts = tile[row, tile.shape[1] - width :], product[row]
        for at in range(width):
            line[at] = reduce(line[at] - amounts[at], prime, reciprocal)
