"""The values of two sides in `check`: first where the algebra expects a difference, and then at all usual sizes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import BadInput, InternalError, NotFound
from identity_search.ir.diagram import flatten_pieces
from identity_search.ir.signature import MAX_DEGREE, Sizes, extents
from identity_search.ir.target import OutOfReach, Side, Target, Undefined
from identity_search.verify.proof.prove import Proof
from identity_search.verify.values.comparison import ALLOWANCE, REQUIRED_SECONDS, ValueCheck
from identity_search.verify.values.counterexample import shrink_witness
from identity_search.verify.values.sizes import at_least
from identity_search.verify.verdict import Verdict

_UNPROVED_ALLOWANCE = 3 * ALLOWANCE
"""Where values are all the evidence, they get more time."""
_TELLING_SIZES = 3
"""The cheapest few are enough: one term that differs makes a counterexample."""


def with_values(
    verdict: Verdict, first: Target, second: Side, prime: int, budget: Budget, is_in_proof: bool = True
) -> Verdict:
    """The verdict with a witness, or with the record of what agreed. Raises NotFound if too little was in reach.

    Unless the second side `is_in_proof`, the proof is of another program, and only says how much to compare.
    """
    budget.report("comparing values")
    proof, region = verdict.proof, verdict.region
    is_settled = proof.holds and at_least(region.least, proof.minimum or ())
    allowance = ALLOWANCE if proof.minimum is not None else _UNPROVED_ALLOWANCE
    comparison = ValueCheck(first, second, region, prime, budget, is_settled, allowance)
    around = comparison.usual_sizes()
    try:
        witness = comparison.first_witness(comparison.chooser().small(around))
        witness = witness or comparison.first_witness(_telling_sizes(comparison, proof)) or comparison.witness(around)
    except NotFound:
        budget.tick()
        if not proof.holds:
            raise
        witness = None
    if witness:
        is_singular = proof.has_inverses and witness.is_undefined
        if is_in_proof and not is_singular and proof.holds and at_least(witness.sizes, proof.minimum or ()):
            raise InternalError(f"the sides are proved equal, but differ at {first.signature.describe(witness.sizes)}")
        budget.report("looking for a small counterexample")
        with suppress(NotFound):  # the answer is known, and only a smaller counterexample is lost
            witness = shrink_witness(comparison, witness)
        return replace(verdict, witness=witness)
    lacking = {sizes: verdict.names[is_second] for sizes, is_second in _one_sided(comparison, budget)}
    if not comparison.agreed:
        for sizes, outcome in comparison.outcomes.items():
            if outcome.lack and at_least(sizes, proof.minimum or region.least):
                name = verdict.names[outcome.lack.is_second]
                raise BadInput(f"{name} has no value at any size that was tried. Check its indices and divisors")
    smallest = tuple(map(max, first.smallest, second.smallest))
    if not proof.holds and not proof.terms and not any(at_least(sizes, smallest) for sizes in comparison.agreed):
        raise NotFound("time", "no size was found at which both sides run all their loops within reach")
    return replace(verdict, check=comparison.record(MAX_DEGREE), lacking=lacking)


def _one_sided(comparison: ValueCheck, budget: Budget) -> Iterator[tuple[Sizes, bool]]:
    """The sizes at which only one side had a value on some sample, and whether it is the second that had none."""
    second = comparison.trials.second
    for sizes, (_, _, lack) in comparison.outcomes.items():
        if lack and not lack.is_second and second.seconds(sizes, 1, "precise") <= ALLOWANCE:
            inputs = lack.inputs or [np.zeros(extents(each.shape, sizes)) for each in second.signature.inputs]
            with suppress(Undefined, OutOfReach):
                if all(entry == entry for entry in second.value_at(inputs, sizes, budget).flat):
                    yield sizes, False
        elif lack and lack.is_second:
            yield sizes, True


def _telling_sizes(comparison: ValueCheck, proof: Proof) -> list[Sizes]:
    """Where a term that differs has room for all its nodes, and its two weights are not equal by accident."""
    found = set()
    for diagram, (first, second) in proof.terms.items():
        nodes = [*flatten_pieces(diagram)[0], *comparison.trials.first.signature.result]
        room = [max(low, nodes.count(dim)) for dim, low in enumerate(proof.minimum or ())]
        for step in count():
            sizes = tuple(size + step ** (1 + dim % 2) + step * dim for dim, size in enumerate(room))
            with suppress(ZeroDivisionError):
                if first.at(sizes) != second.at(sizes) or step > MAX_DEGREE:
                    found.add(sizes)
                    break
    cheapest = sorted(comparison.region.move_inside(sorted(found)), key=comparison.seconds)[:_TELLING_SIZES]
    chosen = [*cheapest, *(tuple(size + 1 for size in sizes) for sizes in cheapest[:1])]
    return [sizes for sizes in comparison.region.move_inside(chosen) if comparison.seconds(sizes) <= REQUIRED_SECONDS]
