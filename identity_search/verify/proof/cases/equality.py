"""Proving two formulas equal by cases."""

from identity_search.algebra.ring import NoNormalForm
from identity_search.budget import Budget
from identity_search.ir.formula.expression import Formula, Inverse
from identity_search.ir.graph import postorder
from identity_search.ir.length import Length
from identity_search.ir.signature import Sizes
from identity_search.verify.proof.cases.arithmetic import NOT_ZERO, Arithmetic
from identity_search.verify.proof.cases.atoms import Atoms
from identity_search.verify.proof.cases.lowering import Lowering, Scope, along, size_polynomial
from identity_search.verify.proof.cases.polynomial import Polynomial, Symbol
from identity_search.verify.proof.cases.regions import Regions
from identity_search.verify.proof.cases.terms import cancel_at_tie, scale_terms

EFFORT = 400_000
"""Some tens of seconds. The variance of the entries within h of each one, a long proof, takes 53,000."""


def are_equal_by_cases(first: Formula, second: Formula, least: Sizes, budget: Budget) -> bool:
    """At sizes from `least` where no condition is negative, and wherever both have a value. False proves nothing.

    The inputs of the second may be those of the first and then some more, which the proof leaves free.
    """
    bends = (node for node in postorder([first.body, second.body]) if node.smoothness != "smooth")
    compares_quotient = any(isinstance(node, Inverse) and node.has_input for node in postorder(bends))
    ways = (False, True) if compares_quotient else (False,)
    return any(_cancels(first, second, least, budget, clears_divisors) for clears_divisors in ways)


def _cancels(first: Formula, second: Formula, least: Sizes, budget: Budget, clears_divisors: bool) -> bool:
    lengths = [*first.conditions, *second.conditions, *(Length.of(dim) - size for dim, size in enumerate(least))]
    known = frozenset(map(size_polynomial, lengths))
    regions = Regions(budget, EFFORT, known)
    atoms = Atoms(regions)
    axes = [Polynomial.of(Symbol("axis", number)) for number in range(len(first.axes))]
    ranges = [bound for position, axis in zip(axes, first.axes, strict=True) for bound in along(position, axis.dim)]
    arithmetic = Arithmetic(known.union(ranges), regions, atoms, clears_divisors)
    lowering = Lowering(second.signature, Scope(arithmetic, {}), regions, atoms)
    try:
        one = lowering.terms(first.body, Scope(arithmetic, dict(zip(first.axes, axes, strict=True))))
        facts = arithmetic.facts | lowering.requirements  # a program may not excuse itself from a size
        divisors = lowering.divisors[:] if clears_divisors else []
        other = lowering.terms(second.body, Scope(arithmetic, dict(zip(second.axes, axes, strict=True))))
        has_value = (arithmetic.compare(each, NOT_ZERO) for each in divisors)
        difference = arithmetic.multiply(one + scale_terms(other, -1), *has_value)
        tied = [each for term in difference for each in cancel_at_tie(term)]
        return atoms.is_zero(difference, facts) or (tied != difference and atoms.is_zero(tied, facts))
    except (NoNormalForm, RecursionError):  # the meaning of a program has no limit on its depth
        return False
