"""Derived answers with sparse inputs, and their values by Python itself on dense arrays."""

import warnings

import numpy as np
import scipy.sparse
from oracle import NoValue, arguments_of, float_inputs, float_value
from random_formulas import random_sizes

from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.formula.lower import lower
from identity_search.model.answer import Answer, Check, Source
from identity_search.model.signature import Signature

FORMATS = [
    getattr(scipy.sparse, f"{name}_{kind}")
    for name in ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"]
    for kind in ("array", "matrix")
]


def sparse_answer(text, *inputs, **stored):
    """Planned for long axes, but for d and w, which are short. It is not verified."""
    formula = lower(text, Signature.parse(inputs))
    signature = formula.signature
    typical = tuple(16 if dim in "dw" else 100_000 for dim in signature.dims)
    counts = {at: stored[each.name] for at, each in enumerate(signature.inputs) if each.name in stored}
    found = Chooser(formula, typical, Budget(timeout=60), stored=counts).derived()
    source = Source("formula", text)
    return Answer(
        signature,
        source,
        found.terms,
        found.program,
        found.minimum,
        "derive",
        "proved",
        Check(),
        conditions=formula.conditions,
    )


def samples(answer, rng, tries=6):
    """Dense arguments, each with the formula's value."""
    for _ in range(tries):
        sizes = random_sizes(rng, answer.signature, 5)
        if any(map(int.__lt__, sizes, answer.minimum)) or any(each.at(sizes) < 0 for each in answer.conditions):
            continue
        values = float_inputs(answer.signature, sizes, rng, ties=rng.random() < 0.6)
        try:
            wanted = float_value(answer.source.text, values)
        except NoValue:
            continue
        if wanted.size and wanted.ndim == len(answer.signature.result):
            yield arguments_of(answer.signature, values), wanted


def converted(answer, arguments, sparse, dense=lambda x: x):
    signature = answer.signature
    kinds = signature.as_arguments(
        [sparse if each.sparse else dense for each in signature.inputs], [int] * len(signature.dims)
    )
    with warnings.catch_warnings(action="ignore", category=scipy.sparse.SparseEfficiencyWarning):
        return [kind(argument) for kind, argument in zip(kinds, arguments, strict=True)]


def as_dense(value):
    return value.toarray() if scipy.sparse.issparse(value) else np.asarray(value)
