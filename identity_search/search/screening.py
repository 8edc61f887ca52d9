"""Which terms a large solve can probably do without, from a small one on inputs of rank one.

On an outer product of vectors, a term splits into one sum for each index, which depends only on the ends of inputs
that meet there. Terms with the same sums form a class, and the target's values give the total weight of each class.
That is the first diagonal block of the large system. Where a total is zero, the class is absent or its terms cancel.
"""

import numpy as np

from identity_search.ir.signature import Input, Sizes, extents
from identity_search.ir.target import Residues, Samples
from identity_search.modular.combine import Products
from identity_search.modular.evaluate import WIDTH
from identity_search.modular.field import balanced_residues, inverses
from identity_search.modular.solve import solve
from identity_search.search.census import can_be_probed
from identity_search.search.sampler import Sampler
from identity_search.search.terms import Candidate

_LEAST_CLASS = 3
"""With this many terms a class on average, screening adds a third to the samples and 4% to the solve at worst."""


def screen_terms(terms: list[Candidate], sampler: Sampler, sizes: Sizes) -> list[Candidate]:
    """The terms of the classes whose total is not zero; none if no sum of the terms is the target.

    Raises `Undefined` or `OutOfReach` if the target cannot be evaluated on such inputs.
    """
    signature, prime, budget = sampler.target.signature, sampler.prime(0), sampler.budget
    if not can_be_probed(signature):
        return terms
    rng = np.random.default_rng(prime)

    def draw_inputs(count: int) -> tuple[Residues, ...]:
        return tuple(_rank_one(declared, sizes, count, prime, rng) for declared in signature.inputs)

    every = Products([term.factors for term in terms], signature.result)
    blank = np.zeros((*extents(signature.result, sizes), WIDTH))
    values = sampler.equations(every, Samples(draw_inputs(WIDTH), blank), sizes, prime)[:, :-1].T.astype(np.float64)
    leading = values[np.arange(len(values)), (values != 0).argmax(axis=1)]
    ratios = balanced_residues(values * inverses(np.where(leading == 0, 1, leading), prime)[:, None], prime)
    _, firsts, classes = np.unique(ratios, axis=0, return_index=True, return_inverse=True)
    if _LEAST_CLASS * len(firsts) > len(terms):
        return terms
    # The leftmost solution is taken, so the classes keep the order of preference that their terms had.
    firsts, classes = np.sort(firsts), firsts[classes.ravel()]
    samples = sampler.evaluate(draw_inputs(sampler.rows(len(firsts))), sizes, prime)
    chosen = Products([terms[first].factors for first in firsts], signature.result)
    system = sampler.equations(chosen, samples, sizes, prime)
    with budget.phase("solve"):
        solution = solve(system, prime, budget)
    present = set() if solution is None else set(firsts[solution != 0])
    return [term for term, first in zip(terms, classes, strict=True) if first in present]


def _rank_one(declared: Input, sizes: Sizes, count: int, prime: int, rng: np.random.Generator) -> Residues:
    def vectors(*shape: int) -> Residues:
        return balanced_residues(rng.integers(1, prime, (*shape, count)), prime)

    factors = [vectors(length) for length in extents(declared.shape, sizes)]
    array = vectors()
    for factor in factors[:1] * 2 if declared.symmetric else factors:
        array = balanced_residues(array[..., None, :] * factor, prime)
    return array
