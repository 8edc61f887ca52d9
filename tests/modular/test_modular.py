import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import nmod_mat

from identity_search.budget import Budget
from identity_search.ir.tree import apply, leaf
from identity_search.modular.evaluate import Evaluator
from identity_search.modular.field import balanced_residues, dot, primes, residue
from identity_search.modular.reconstruct import Remainders
from identity_search.modular.solve import solve
from identity_search.ops.contraction import Rule
from identity_search.ops.grammar import load_grammar

LARGEST_PRIME = 4194301


def by_loops(rule, length, operands):
    result = np.zeros([length[letter] for letter in rule.result], dtype=object)
    for point in itertools.product(*(range(length[letter]) for letter in rule.letters)):
        at = dict(zip(rule.letters, point, strict=True))
        if rule.where and at[rule.where[0]] + (rule.where[1] == "<") > at[rule.where[2]]:
            continue
        product = 1
        for letters, operand in zip(rule.operands, operands, strict=True):
            product *= int(operand[tuple(at[letter] for letter in letters)])
        result[tuple(at[letter] for letter in rule.result)] += product
    return result


@pytest.mark.parametrize("rule", [*load_grammar("wide").rules, Rule.parse("ij,jj->ii")], ids=str)
def test_every_rule_agrees_with_loops_on_python_integers(rule):
    rng, prime, sizes = np.random.default_rng(0), LARGEST_PRIME, (3, 2, 4, 5)
    dims = {letter: position for position, letter in enumerate(rule.letters)}
    if rule.where:
        dims[rule.where[0]] = dims[rule.where[2]]
    shapes = [tuple(dims[letter] for letter in letters) for letters in (*rule.operands, rule.result)]
    inputs = [
        balanced_residues(rng.integers(prime, size=[*(sizes[d] for d in shape), 19]), prime) for shape in shapes[:-1]
    ]
    tree = apply(rule, *(leaf(*each) for each in enumerate(shapes[:-1])), shape=shapes[-1])
    [values] = Evaluator([tree]).run(inputs, sizes, prime, Budget())
    for sample in (0, 18):
        wanted = by_loops(rule, {x: sizes[dim] for x, dim in dims.items()}, [array[..., sample] for array in inputs])
        assert np.all((values[..., sample].astype(int) - wanted) % prime == 0)


def test_long_sums_of_the_largest_residues_do_not_overflow():
    prime, count = LARGEST_PRIME, 9001
    x = np.full((count, 1), float(prime // 2 - 1))
    tree = apply(Rule.parse("i,i->"), leaf(0, (0,)), leaf(0, (0,)))
    wanted = count * (prime // 2 - 1) ** 2 % prime
    assert int(Evaluator([tree]).run([x], (count,), prime, Budget())[0][0]) % prime == wanted
    assert int(dot(x.T, x, prime)[0, 0]) % prime == wanted


@pytest.mark.parametrize(("unknowns", "rank", "density"), [(1, 1, 1), (7, 3, 1), (450, 450, 1), (450, 230, 0.02)])
def test_solve_agrees_with_flint(unknowns, rank, density):
    rng, prime, rows = np.random.default_rng(unknowns), LARGEST_PRIME, unknowns + 8

    def sparse(*shape):
        return balanced_residues(rng.integers(prime, size=shape) * (rng.random(shape) < density), prime)

    matrix = dot(sparse(rows, rank), sparse(rank, unknowns), prime)
    inside = dot(matrix, balanced_residues(rng.integers(prime, size=unknowns), prime), prime)
    solution = solve(np.column_stack([matrix, inside]).astype(np.float32), prime, Budget())
    assert np.all((matrix.astype(int).astype(object) @ solution.astype(int) - inside.astype(int)) % prime == 0)
    echelon, true_rank = nmod_mat(matrix.astype(int).tolist(), prime).rref()
    leftmost = [next(j for j, entry in enumerate(row) if entry != 0) for row in echelon.tolist()[:true_rank]]
    assert np.flatnonzero(solution).tolist() == leftmost
    outside = balanced_residues(rng.integers(prime, size=rows), prime)
    assert solve(np.column_stack([matrix, outside]).astype(np.float32), prime, Budget()) is None


def test_rationals_are_recovered_from_enough_primes():
    rng = random.Random(0)
    wanted = [Fraction(rng.randint(-(2**bits), 2**bits), rng.randint(1, 2 ** (80 - bits))) for bits in range(81)] + [0]
    remainders = Remainders(len(wanted))
    for prime in itertools.islice(primes(0), 5):
        remainders.add(np.array([residue(value, prime) for value in wanted]), prime)
    assert remainders.guess() == wanted
