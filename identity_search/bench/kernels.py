"""The three inner loops beside their yardsticks: evaluating trees, enumerating candidates, and the solve."""

import timeit
from collections.abc import Callable, Sequence

import numpy as np
from flint import nmod_mat
from numpy.typing import NDArray

from identity_search.bench.table import table
from identity_search.budget import Budget
from identity_search.errors import InternalError
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature, extents
from identity_search.ir.target import Residues
from identity_search.ir.tree import ONE, Tree
from identity_search.modular.draw import uniform_inputs
from identity_search.modular.evaluate import Evaluator
from identity_search.modular.field import balanced_residues, primes
from identity_search.modular.jit import kernel
from identity_search.modular.solve import solve
from identity_search.ops.grammar import load_grammar
from identity_search.search.bank import Bank
from identity_search.search.exhaustive import Exhaustive
from identity_search.search.probes import Traits
from identity_search.search.space import Space
from identity_search.search.terms import complete_terms

_SIGNATURE = Signature.parse(["A[n,m]"])
_MERSENNE = 2**31 - 1
_ROUNDS = 300
"""The kernel and the bare loop take turns at the same number of products, so that a busy moment hurts both."""


def run_kernels(quick: bool) -> list[str]:
    prime = next(primes(0))
    return [
        "## Kernels",
        "",
        *_evaluation(4 if quick else 7, prime),
        *_enumeration(5 if quick else 9, prime),
        *_solve(300 if quick else 3000, prime),
    ]


def _fastest(work: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat))


def _bank(degree: int, prime: int, jobs: int | None) -> Bank:
    space = Space(_SIGNATURE, load_grammar("paper").costs, Traits(frozenset({(degree,)})), (DEFAULT_SIZE,) * 2)
    frontier = Exhaustive(Bank(space, prime, 0, Budget(jobs=jobs)))
    for level in range(degree + 1):
        for _ in frontier.grow(level, 0):
            pass
    return frontier.bank


def _evaluation(degree: int, prime: int) -> list[str]:
    bank, sizes, samples = _bank(degree, prime, 1), (degree, degree), 256
    trees = [bank.tree(node) for node in complete_terms(bank).tolist()]
    inputs = uniform_inputs(_SIGNATURE, sizes, prime, np.random.default_rng(0), range(samples))
    evaluator, budget = Evaluator(trees), Budget(jobs=1)
    if np.any((evaluator.stack_entries(inputs, sizes, prime, budget) - _in_numpy(trees, inputs, sizes, prime)) % prime):
        raise InternalError("the kernel and NumPy disagree")
    products = evaluator.products(sizes) * samples
    plain = products / _fastest(lambda: _in_numpy(trees, inputs, sizes, prime))
    left, right = np.random.default_rng(0).integers(1, _MERSENNE, size=(2, 2048), dtype=np.uint32)
    rounds = products // len(left)
    works = (lambda: evaluator.stack_entries(inputs, sizes, prime, budget), lambda: _bare_products(left, right, rounds))
    timings = [[_fastest(work, 1) for work in works] for _ in range(_ROUNDS)]
    ours, bare = (products / min(seconds) for seconds in zip(*timings, strict=True))
    rates = {"Tree kernel": ours, "The same trees in NumPy with `%`": plain, "Bare Numba loop modulo 2³¹−1": bare}
    return [
        f"The {len(trees):,} connected scalar trees of degree {degree} in a {degree}×{degree} matrix, on one core.",
        "",
        *table(
            ["Evaluation", "Modular products a second", "Kernel over this"],
            ([name, f"{rate / 1e9:.2f} G", f"{ours / rate:.2f}"] for name, rate in rates.items()),
        ),
    ]


def _in_numpy(
    trees: Sequence[Tree], inputs: Sequence[Residues], sizes: tuple[int, ...], prime: int
) -> NDArray[np.int64]:
    """With shared subtrees, samples on the last axis, and one `%` for each operation."""
    values = {ONE: np.ones(inputs[0].shape[-1], np.int64)}
    for tree in postorder(trees):
        if tree.input is not None:
            values[tree] = inputs[tree.input].astype(np.int64)
        elif rule := tree.rule:
            kept = "".join(letter for letter in rule.result if letter not in rule.new)
            operands = ",".join(f"{letters}z" for letters in rule.operands)
            value = np.einsum(f"{operands}->{kept}z", *(values[child] for child in tree.children)) % prime
            value = np.expand_dims(value, [rule.result.index(letter) for letter in rule.new])
            values[tree] = np.broadcast_to(value, (*extents(tree.shape, sizes), value.shape[-1]))
    return np.array([values[tree] for tree in trees])


@kernel
def _bare_products(left: NDArray[np.uint32], right: NDArray[np.uint32], rounds: int) -> None:
    prime, bits = np.uint64(_MERSENNE), np.uint64(31)
    for _ in range(rounds):
        for at in range(len(left)):
            product = np.uint64(left[at]) * np.uint64(right[at])
            folded = (product & prime) + (product >> bits)
            left[at] = (folded & prime) + (folded >> bits)


def _enumeration(degree: int, prime: int) -> list[str]:
    bank = _bank(degree, prime, None)

    def row(jobs: int) -> list[object]:
        return [jobs, f"{bank.candidates / _fastest(lambda: _bank(degree, prime, jobs)) / 1e6:.1f} million"]

    return [
        f"Every tree of the grammar `paper` in `A[n,m]` up to degree {degree}: {bank.candidates:,} candidates, "
        f"of which {bank.count:,} enter the bank.",
        "",
        *table(["Cores", "Candidates a second"], map(row, sorted({1, Budget().jobs}))),
    ]


def _solve(unknowns: int, prime: int) -> list[str]:
    system = balanced_residues(np.random.default_rng(0).integers(prime, size=(unknowns, unknowns + 1)), prime)
    theirs = nmod_mat(system.astype(np.int64).tolist(), prime)
    flint = _fastest(theirs.rref, 1)

    def row(jobs: int) -> list[object]:
        seconds = _fastest(lambda: solve(system.astype(np.float32), prime, Budget(jobs=jobs)))
        cores = "1 core" if jobs == 1 else f"{jobs} cores"
        return [f"Block elimination, {cores}", f"{seconds:.3f}", f"{flint / seconds:.1f}"]

    rows: list[list[object]] = [["python-flint `rref`, without conversion", f"{flint:.3f}", "1.0"]]
    rows += map(row, sorted({1, Budget().jobs}))
    return table([f"Solve for {unknowns:,} unknowns", "Seconds", "Speed over flint"], rows)
