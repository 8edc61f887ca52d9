"""Answers for the tests of the exports: derived from formulas, or random trees with their values by plain loops."""

from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
from programs import multiplied_out, terms_value

from identity_search.budget import Budget
from identity_search.ir.answer import Answer, Check, Source, Term
from identity_search.ir.diagram import expand_terms
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE, apply, leaf
from identity_search.ir.weight import FACTORIAL, Superpolynomial, Weight
from identity_search.ops.grammar import load_grammar
from identity_search.plan.diagrams import plan
from identity_search.plan.program import program_of

RBM1 = "sum((v @ x)**k for v in binary(n))"
SYM = "sum(prod(x[i] for i in S) for S in combinations(range(n), k))"
HSIC = (
    "mean(K[a, b] * (L[a, b] - 2 * L[a, c] + L[c, d]) for a, b, c, d in permutations(range(n), 4))",
    "K[n,n] symmetric hollow",
    "L[n,n] symmetric hollow",
)


@cache
def derived(text, *inputs, **options):
    """With a record of checks to print."""
    answer = multiplied_out(text, inputs, **options)
    return replace(answer, check=Check(((5,) * len(answer.signature.dims),), 4194301, 8, 1e-30))


def random_answer(rng):
    """A weighted sum of products of random trees of the widest grammar, as found or as planned again."""
    inputs = ["A[n,m]", "B[n,n]", "S[n,n] symmetric", "x[n]", "y[m]", "p", *["T[n,m,n]"] * (rng.random() < 0.25)]
    signature = Signature.parse(inputs)
    axes = max(len(each.shape) for each in signature.inputs)
    rules = [rule for rule in load_grammar("wide").rules if max(map(len, [rule.result, *rule.operands])) <= axes]
    trees = [ONE, *(leaf(position, each.shape) for position, each in enumerate(signature.inputs))]
    while len(trees) < 45:
        rule = rng.choice(rules + [rule for rule in rules if len(rule.operands) == 2 or rule.summed] * 2)
        children = [rng.choice(trees) for _ in rule.operands]
        dims = rule.bind([child.shape for child in children])
        if dims is not None and sum(child.degree for child in children) <= 5:
            dims = {letter: rng.randrange(2) for letter in rule.new} | dims
            trees.append(apply(rule, *children, shape=tuple(dims[letter] for letter in rule.result)))
    result = rng.choice([(), rng.choice(trees).shape, rng.choice(trees).shape])
    scalars, whole = ([tree for tree in trees if tree.shape == shape] for shape in ((), result))
    terms = tuple(
        Term(_random_weight(rng), (*rng.choices(scalars, k=rng.randrange(3)), rng.choice(whole)))
        for _ in range(rng.randint(1, 5))
    )
    signature = replace(signature, result=result)
    if rng.random() < 0.5:
        terms = plan(expand_terms(signature.inputs, terms), signature, (100, 100), Budget()).terms
    source = Source("python", "slow.py:f", "f")
    return Answer(
        signature,
        source,
        terms,
        program_of(terms, signature),
        (2, 2),
        "search",
        "checked",
        Check(((3, 4),), 4194301, 8, None),
        repairs=(),
    )


def _random_weight(rng):
    n, m = Weight.size(0), Weight.size(1)
    factorial = Weight.growing([Superpolynomial(FACTORIAL, (0,), 1)])
    unusual = [
        n * m - 3,
        (n * (n - 1)) ** -1,
        Weight.exponential(2, n + m - 3),
        Weight.exponential(Fraction(2, 3), n * m),
        Weight.exponential(6, n) * 12,
        Weight.exponential(-1, n) + m,
        factorial / (n * (n - 1)),
        (m + 1) ** 2 / factorial,
    ]
    return rng.choice([Weight.of(1)] * 10 + unusual) * rng.choice([1, 1, -1, 2, Fraction(-3, 2), Fraction(1, 4)])


def value_by_loops(answer, values):
    """`values` has the inputs and the sizes by name."""
    signature = answer.signature
    inputs = [np.array(values[each.name], dtype=object) for each in signature.inputs]
    return np.array(terms_value(answer.terms, signature, inputs, tuple(values[dim] for dim in signature.dims)), object)
