"""Formulas as targets, and their values modulo one prime."""

import numpy as np
from random_formulas import INPUTS

from identity_search.budget import Budget
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.verify.oracles.formula import FormulaTarget

PRIME = 4_194_301
DECLARED = [*INPUTS, "G[n,n] symmetric hollow binary", "T[m,n,n]"]


def target_of(text, inputs=DECLARED, k=None, seed=0):
    return FormulaTarget(lower(text, Signature.parse(inputs), k), seed)


def residues(exact):
    def one(value):
        return (value.numerator * pow(value.denominator, -1, PRIME) + PRIME // 2) % PRIME - PRIME // 2

    return np.vectorize(one, otypes=[float])(np.array(exact, dtype=object)).tolist()


def evaluated(target, values, sizes):
    inputs = [np.array(residues(values[each.name]))[..., None] for each in target.signature.inputs]
    return target.evaluate(inputs, sizes, PRIME, Budget())[..., 0].tolist()
