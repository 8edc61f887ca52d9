"""Answers for the tests of plans and code exports, and their values by brute force."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from identity_search.algebra.normal_form import normal_form
from identity_search.budget import Budget
from identity_search.ir.answer import Answer, Check, Source, Term
from identity_search.ir.diagram import AT_MOST, EQUAL, LESS, canonical_diagram, flatten_pieces
from identity_search.ir.signature import Signature, extents
from identity_search.ir.tree import ONE, apply, leaf
from identity_search.ir.weight import Superpolynomial, Weight
from identity_search.plan.diagrams import plan
from identity_search.plan.program import program_of
from identity_search.read.lower import lower

RBM2 = "sum((v @ A @ h)**k for v in binary(n) for h in binary(m))"
CYCLES = "sum(prod(A[p[t], p[(t + 1) % k]] for t in range(k)) for p in permutations(range(n), k)) / (2 * k)"
HSIC = "mean(K[i, j] * (L[i, j] + L[q, r] - 2 * L[i, q]) for i, j, q, r in permutations(range(n), 4))"
KERNELS = ["K[n,n] symmetric hollow", "L[n,n] symmetric hollow"]
MIXED = ["A[n,m]", "S[n,n] symmetric", "G[n,n]", "x[n]", "T[n,m,n]", "p"]
RELATIONS = {EQUAL: int.__eq__, LESS: int.__lt__, AT_MOST: int.__le__}


def answer_of(signature, terms, minimum=None, text="a test", program=None):
    minimum = minimum or (1,) * len(signature.dims)
    return Answer(
        signature,
        Source("formula", text),
        tuple(terms),
        program or program_of(terms, signature),
        minimum,
        "derive",
        "proved",
        Check((), 2, 0, None),
        repairs=(),
    )


def multiplied_out(text, inputs, k=None, taylor=None, **typical):
    """The planned normal form of a polynomial."""
    formula = lower(text, Signature.parse(inputs), k, taylor)
    signature = formula.signature
    form = normal_form(formula, Budget())
    sizes = tuple(typical.get(dim, 1000) for dim in signature.dims)
    terms, program, _ = plan(form.expansion, signature, sizes, Budget())
    source = Source("formula", text, None, k, formula.taylor, formula.cost)
    return replace(answer_of(signature, terms, form.minimum, text, program), source=source)


def random_signature(rng):
    result = tuple(rng.choice([0, 0, 1]) for _ in range(rng.choice([0, 0, 1, 2, 2, 3])))
    return replace(Signature.parse(MIXED), result=result)


def random_weight(rng):
    n, m = Weight.size(0), Weight.size(1)
    power = Weight.growing([Superpolynomial(2, (0,), 1)])
    rare = [
        n - 7,
        Weight.of(1) / (m + 1),
        Fraction(2, 3),
        power,
        power - m,
        power**-1,
        Weight.growing([Superpolynomial(0, (1,), 1)]),
    ]
    return Weight.of(rng.choice([1, 1, -1, 2, -2, 6])) * (rng.choice(rare) if rng.random() < 0.3 else 1)


def random_expansion(signature, rng, terms=4, nodes=4, edges=5):
    expansion = {}
    while len(expansion) < terms:
        dims = [0, 1, *(rng.choice([0, 0, 1]) for _ in range(rng.randint(0, nodes - 2)))]
        places = [*enumerate(dims), *((~axis, dim) for axis, dim in enumerate(signature.result))]
        of = [[node for node, dim in places if dim == wanted] for wanted in (0, 1)]
        chosen = []
        for _ in range(rng.randint(0, edges)):
            label = rng.choice([*range(len(signature.inputs)), 0, 1, EQUAL, LESS, AT_MOST])
            shape = signature.inputs[label].shape if label >= 0 else (rng.choice([0, 0, 1]),) * 2
            chosen.append((label, tuple(rng.choice(of[dim]) for dim in shape)))
        if form := canonical_diagram(signature.inputs, dims, chosen):
            expansion[form[1]] = random_weight(rng)
    return expansion


def random_terms(signature, grammar, rng, count=3):
    """Terms as a search might give them, with transposes, repeats and diagonal matrices."""
    trees = [ONE, *(leaf(position, each.shape) for position, each in enumerate(signature.inputs))]
    while len(trees) < 40 or not any(tree.shape == signature.result for tree in trees):
        rule = rng.choice(grammar.rules)
        children = [rng.choice([tree for tree in trees if len(tree.shape) == len(word)]) for word in rule.operands]
        dims = rule.bind([child.shape for child in children])
        if dims is not None and sum(child.degree for child in children) < 6:
            dims = {letter: rng.choice([0, 1]) for letter in rule.result} | dims
            trees.append(apply(rule, *children, shape=tuple(dims[letter] for letter in rule.result)))
    scalars, arrays = ([tree for tree in trees if tree.shape == shape][-6:] for shape in ((), signature.result))
    return [
        Term(random_weight(rng), (*rng.choices(scalars, k=rng.randint(0, 2)), rng.choice(arrays))) for _ in range(count)
    ]


def integer_inputs(signature, sizes, rng, bound=4):
    """Object arrays of Python integers, with the declared properties other than `centered`."""
    arrays = []
    for each in signature.inputs:
        array = np.empty(extents(each.shape, sizes), object)
        for index in np.ndindex(array.shape):
            array[index] = rng.randint(0, 1) if each.binary else rng.randint(-bound, bound)
        if each.symmetric:
            array = np.triu(array) + np.triu(array, 1).T
        if each.hollow:
            np.fill_diagonal(array, 0)
        arrays.append(array)
    return arrays


def expansion_value(expansion, signature, inputs, sizes):
    """One loop for every node of every diagram."""
    total = np.full(extents(signature.result, sizes), Fraction(0))
    for diagram, weight in expansion.items():
        dims, edges = flatten_pieces(diagram)
        scale = weight.at(sizes)
        for free in np.ndindex(total.shape):
            entry = 0
            for summed in itertools.product(*(range(sizes[dim]) for dim in dims)):
                index = (*summed, *free[::-1])
                entry += math.prod(
                    inputs[label][at] if label >= 0 else RELATIONS[label](*at)
                    for label, nodes in edges
                    for at in [tuple(index[node] for node in nodes)]
                )
            total[free] += scale * entry
    return total


def terms_value(terms, signature, inputs, sizes):
    """One loop for every letter of every rule."""
    known = {ONE: np.array(1, object)}

    def value(tree):
        if tree not in known and tree.rule is None:
            known[tree] = inputs[tree.input]
        elif tree not in known:
            rule, children = tree.rule, [value(child) for child in tree.children]
            known[tree] = array = np.zeros(extents(tree.shape, sizes), object)
            for index in itertools.product(*(range(sizes[tree.dims[letter]]) for letter in rule.letters)):
                at = dict(zip(rule.letters, index, strict=True))
                if not rule.where or at[rule.where[0]] < at[rule.where[2]] + (rule.where[1] == "<="):
                    entries = (
                        child[tuple(map(at.get, word))] for child, word in zip(children, rule.operands, strict=True)
                    )
                    array[tuple(map(at.get, rule.result))] += math.prod(entries)
        return known[tree]

    total = np.full(extents(signature.result, sizes), Fraction(0))
    for weight, factors in terms:
        total += math.prod(map(value, factors)) * weight.at(sizes)
    return total
