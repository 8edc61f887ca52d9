"""Check that a program equals its target wherever it claims to, and for a fit, find the sizes from which it does."""

from collections.abc import Iterable
from dataclasses import replace

from identity_search.errors import BadInput, NotFound
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Mismatch
from identity_search.ir.weight import Weight
from identity_search.verify.values.comparison import ALLOWANCE, ValueCheck
from identity_search.verify.values.sizes import at_least, with_size
from identity_search.verify.values.trials import Witness

_SETTLING_SECONDS = 10 * ALLOWANCE
_NEAR_POLE = 64
"""A pole at a larger size than this is left out by itself, with the sizes below it still claimed."""


def past_poles(weights: Iterable[Weight], least: Sizes) -> Sizes:
    """The least sizes above the roots of denominators such as n - 3."""
    raised = list(least)
    factors = (factor for weight in weights for part in weight.factorise() for factor in part.factors)
    for polynomial, exponent in factors:
        if exponent < 0 and len(polynomial) == 2 and () in polynomial and len(linear := max(polynomial)) == 1:
            root = -polynomial[()] / polynomial[linear]
            if root.denominator == 1 and root < _NEAR_POLE:
                raised[linear[0]] = max(raised[linear[0]], int(root) + 1)
    return tuple(raised)


def require_equal(comparison: ValueCheck, fitted: Sizes | None, may_rise: bool) -> None:
    """Raises Mismatch. A fit has to hold above the sizes `fitted`, and its least sizes become those of the region.

    They rise past sizes where the target has no value, and if `may_rise` also past those where the two differ.
    """
    around = comparison.usual_sizes()
    if fitted is not None:
        around = tuple(map(max, fitted, comparison.region.least))
        above = [tuple(size + 1 for size in around), *comparison.chooser().large(around)]
        _refuse(comparison, comparison.first_witness(above))
        if not any(comparison.at(sizes).samples for sizes in above):
            raise NotFound("time", "a fit was found, but the target has no exact value at larger sizes to check it")
        for dim in range(len(around)):
            least = with_size(comparison.region.least, dim, _least(comparison, around, dim, may_rise))
            comparison.region = replace(comparison.region, least=least)
        _require_settled(comparison, around)
    witness = comparison.witness(around)
    while witness and witness.is_undefined and not at_least(witness.sizes, around):
        comparison.region = replace(comparison.region, least=_past_empty_loops(comparison, witness.sizes, around))
        witness = comparison.witness(around)
    _refuse(comparison, witness if may_rise or not witness else comparison.shrink_sizes(witness))
    _require_values(comparison, around)


def _past_empty_loops(comparison: ValueCheck, sizes: Sizes, around: Sizes) -> Sizes:
    """The least sizes, raised above these in the dimension that is to blame, or else in all that are small.

    While a loop is empty, or its condition skips every iteration, the slow side has a value even on singular inputs.
    A program may still read them: at n = 1, the total of log(x) less log(x[i]) has no value for a negative x[i].
    """
    least = comparison.region.least
    small = [dim for dim, size in enumerate(sizes) if size < around[dim]]
    blamed = [dim for dim in small if not comparison.at(with_size(sizes, dim, around[dim])).witness]
    for dim in blamed[:1] or small:
        least = with_size(least, dim, sizes[dim] + 1)
    return least


def _refuse(comparison: ValueCheck, witness: Witness | None) -> None:
    if witness and comparison.trials.first.opacity and witness.arithmetic != "modular":
        raise NotFound(
            "grammar",
            f"a formula fits the function on random whole numbers, but not on {witness.description} at "
            f"{comparison.trials.first.signature.describe(witness.sizes)}. "
            "Look for a branch on a size or a value, or for an overflow, in the function",
        )
    if witness:
        raise Mismatch(witness.sizes)


def _least(comparison: ValueCheck, around: Sizes, dim: int, may_rise: bool) -> int:
    least = comparison.region.least[dim]
    failures = [size for size in range(least, around[dim]) if comparison.at(with_size(around, dim, size)).witness]
    if failures and not may_rise:
        raise Mismatch(with_size(around, dim, failures[0]))
    least = max([least, *(size + 1 for size in failures)])
    while least < around[dim] and not comparison.at(with_size(around, dim, least)).samples:
        least += 1
    return least


def _require_settled(comparison: ValueCheck, around: Sizes) -> None:
    """Failures may be left out of the claim only if they stay behind: not those at n % 9 == 0, or at n > 3 * m."""
    for dim, low in enumerate(comparison.region.least):
        if low > 1 and comparison.at(with_size(around, dim, low - 1)).witness:
            later = [with_size(around, dim, size) for size in range(low, 2 * low + 1)]
            later.append(with_size(tuple(2 * size + 1 for size in around), dim, low))
            affordable = (sizes for sizes in later if comparison.seconds(sizes) <= _SETTLING_SECONDS)
            if witness := comparison.first_witness(affordable):
                where = comparison.trials.first.signature.describe(witness.sizes)
                raise NotFound("grammar", f"the target keeps changing its rule with the sizes, as at {where}")


def _require_values(comparison: ValueCheck, around: Sizes) -> None:
    """Agreement where the loops are still empty does not count."""
    smallest = tuple(map(min, around, comparison.trials.first.smallest))
    if any(at_least(sizes, smallest) for sizes in comparison.agreed):
        return
    for sizes, outcome in sorted(comparison.outcomes.items(), reverse=True):
        if outcome.lack and at_least(sizes, smallest):
            if outcome.lack.is_second:
                raise Mismatch(sizes)
            advice = "Every entry of the result needs a value: check its ranges, divisors and arguments"
            raise BadInput(f"{outcome.lack.cause}, at every size that was tried. {advice}")
    where = comparison.trials.first.signature.describe(around)
    raise NotFound("time", f"no answer can be checked: the slow side takes too long even at {where}")
