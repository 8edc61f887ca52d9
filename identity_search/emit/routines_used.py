"""Which fast routine makes each relation of a program cheap, and what it does to a nan. The mathematics hides both."""

from typing import NamedTuple

from identity_search.emit.maths.fast.simplified import is_mean
from identity_search.ir.graph import postorder
from identity_search.ir.relations import Apply, Band, Chunked, Comparison, Toeplitz
from identity_search.ir.tree import Tree


class Routine(NamedTuple):
    use: str
    exception: str | None = None
    """Where a nan or a huge value spoils more than it does in the slow form."""


_RUNNING_SUM = Routine("a sum over earlier or later positions is a running sum")
_SCAN = Routine("a sum that decays is a scan, which takes no negative power")
_WINDOW = Routine("a sum over a window is put together from blocks, with no subtraction")
_CHUNKS = Routine("a running sum of products is taken by matrix products on chunks of positions")
_FFT = Routine(
    "a convolution is taken by FFT",
    "on floats, an FFT spreads one nan over all its results, and the rounding error of one huge value too",
)
_CENTRE = Routine("to keep digits, the code first subtracts a central value, on which no exact value depends")
_BY_ORDERS = (
    Routine("a sum over equal values is taken by grouping"),
    Routine("a sum over smaller or larger values is a sort and a running sum"),
    Routine("a sum under two orders at once is a dominance sum"),
)


def routines_of(program: Tree) -> list[Routine]:
    return list(dict.fromkeys(filter(None, map(_routine, postorder([program])))))


def _routine(step: Tree) -> Routine | None:
    if is_mean(step):
        return _CENTRE
    if isinstance(step.operation, Chunked):
        return _CHUNKS
    if step.rule and step.rule.is_running_sum:
        return _RUNNING_SUM
    match step.children[0].operation if isinstance(step.operation, Apply) else None:
        case Band(low=low, high=high, operands=decay):
            return _WINDOW if low and high else _SCAN if decay else _RUNNING_SUM
        case Comparison(signs=signs):
            return _BY_ORDERS[sum(sign != "==" for sign in signs)]
        case Toeplitz():
            return _FFT
    return None
