"""A short solution of a system whose columns are dependent.

Masks and running sums make terms dependent, as in A = upper + lower + diagonal, and so do centered inputs at small
sizes. The first solution that elimination finds may then spell one term as three.
"""

import numpy as np

from identity_search.budget import Budget
from identity_search.modular.field import balanced, inverses
from identity_search.modular.solve import System, echelon


def short_solution(system: System, prices: list[int], prime: int, budget: Budget) -> list[int] | None:
    """The columns used, or None. Starting from the leftmost solution, a column is brought in whenever that lets
    more than one go, and it costs no more than the costliest of the first solution."""
    table, pivots = echelon(system, prime)
    if len(prices) in pivots:
        return None
    highest = max((prices[column] for column in pivots[table[:, -1] != 0]), default=0)
    allowed = np.flatnonzero(np.array(prices) <= highest)
    while True:
        budget.tick()
        used = np.flatnonzero(table[:, -1])
        ratios = balanced(table[used][:, allowed] * inverses(table[used, -1], prime)[:, None], prime)
        joining = 1 + np.count_nonzero(table[table[:, -1] == 0][:, allowed], axis=0)
        # Entries of the solution that stand in the same ratio to a column all cancel together.
        leaving = np.array([np.count_nonzero((ratios == row) & (row != 0), axis=0) for row in ratios])
        if not len(used) or (leaving - joining).max() <= 0:
            return sorted(pivots[used].tolist())
        place, choice = np.unravel_index(np.argmax(leaving - joining), leaving.shape)
        row, column = used[place], allowed[choice]
        scaled = balanced(table[row] * inverses(table[row, [column]], prime), prime)
        table = balanced(table - np.outer(table[:, column], scaled), prime)
        table[row], pivots[row] = scaled, column
