"""Tell at once, from values, that a target depends on exact positions, as x[0] and x[i] * x[i + 1] do.

A tree sees positions only through masks and running sums, each of which can count the indices in a gap. So as a gap
of zeros between its entries widens, the total of its result is a polynomial in the width, of a low degree.
"""

import math
from contextlib import suppress

import numpy as np

from identity_search.budget import Budget
from identity_search.model.signature import Sizes, extents
from identity_search.model.target import OutOfReach, Residues, Undefined
from identity_search.modular.draw import draw_inputs
from identity_search.modular.field import residue
from identity_search.run.find.request import Slow
from identity_search.search.scheduler import MAX_ORDERS
from identity_search.target.formula import FormulaTarget

_ENTRIES = 4
_WIDEST = MAX_ORDERS + 4
"""One more than the degree, to which each of a result's three axes may add one."""
_SECONDS = 0.005


def depends_on_spacing(slow: Slow, prime: int, budget: Budget) -> bool:
    """False also where it would take long to tell."""
    signature = slow.target.signature
    sizes = (_ENTRIES + _WIDEST,) * len(signature.dims)
    if not sizes or slow.target.work(sizes) > _SECONDS:
        return False
    rng = np.random.default_rng(0)
    small = (_ENTRIES,) * len(sizes)
    blocks = draw_inputs(signature, small, rng, range(1), lambda shape: rng.integers(1, 4, shape).astype(np.float64))
    for cut in (0, _ENTRIES // 2):
        inputs = [np.zeros((*extents(each.shape, sizes), _WIDEST + 1)) for each in signature.inputs]
        for width in range(_WIDEST + 1):
            places = [place + width * (place >= cut) for place in range(_ENTRIES)]
            for array, block in zip(inputs, blocks, strict=True):
                array[..., width][np.ix_(*[places] * (array.ndim - 1))] = block[..., 0]
        with suppress(Undefined, OutOfReach, ZeroDivisionError):
            totals = _totals(slow, inputs, sizes, prime, budget)
            if sum((-1) ** width * math.comb(_WIDEST, width) * total for width, total in enumerate(totals)) % prime:
                return True
    return False


def _totals(slow: Slow, inputs: list[Residues], sizes: Sizes, prime: int, budget: Budget) -> list[int]:
    if slow.formula:
        values = FormulaTarget(slow.formula).evaluate(inputs, sizes, prime, budget)
        return [int(total) for total in values.reshape(-1, _WIDEST + 1).sum(axis=0)]
    assert slow.function
    samples = ([array[..., width] for array in inputs] for width in range(_WIDEST + 1))
    return [int(residue(sum(slow.function.value_at(each, sizes, budget).flat), prime)) for each in samples]
