"""Proving two formulas equal, by expanding both over one table of atoms."""

from contextlib import suppress

from identity_search.algebra.atoms import Atoms
from identity_search.algebra.expander import Expander, Policy
from identity_search.algebra.normal_form import as_expansion, formula_as_part
from identity_search.algebra.ring import NoNormalForm, Ring
from identity_search.algebra.small_sums import SmallSums
from identity_search.algebra.total_orders import is_zero_in_every_order
from identity_search.budget import Budget
from identity_search.ir.formula.expression import Call, Formula, Less
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Sizes
from identity_search.verify.proof.folding import FoldingExpander, folds_of, is_sum_of_matrices


def proved_equal(first: Formula, second: Formula, budget: Budget, effort: int | None = None) -> Sizes | None:
    """The sizes from which the two are equal, wherever both have a value and their conditions on sizes hold.

    None proves nothing: atoms may depend on each other, and a sum over shifts or windows has many forms. The inputs
    of the second may be those of the first and then some more, which the proof leaves free.
    """
    signature = max(first.signature, second.signature, key=lambda each: len(each.inputs))
    policies = [Policy(SmallSums(signature)), Policy()]
    if any(isinstance(node, Call | Less) and node.has_input and len(node.free) > 1 for node in postorder([first.body])):
        policies.append(Policy(keeps_gaps=True))
    for policy in policies:
        for order in ("cancelled", "kept"):
            ring = Ring(Atoms(signature), budget, effort, first.conditions + second.conditions)
            with suppress(NoNormalForm):
                one, other = (
                    Expander(formula_as_part(each), ring, policy._replace(order=order, is_for_proof=True))
                    for each in (first, second)
                )
                value = one.run()
                difference = other.simplify(ring.subtract(value, other.run()))
                if not difference or (order == "kept" and is_zero_in_every_order(difference, signature.result, ring)):
                    return ring.assumptions.minimum(as_expansion(value))
    return None


def prove_by_folding(first: Formula, second: Formula, budget: Budget, effort: int) -> Sizes | None:
    """The same, where the first has sums of matrices that the second takes apart."""
    ring = Ring(Atoms(second.signature), budget, effort, first.conditions + second.conditions)
    policy = Policy(is_for_proof=True)
    with suppress(NoNormalForm):
        value = Expander(formula_as_part(first), ring, policy._replace(keeps=is_sum_of_matrices)).run()
        if (folds := folds_of(ring, policy)) and not ring.subtract(
            value, FoldingExpander(formula_as_part(second), ring, policy, folds).run()
        ):
            return ring.assumptions.minimum(as_expansion(value))
    return None
