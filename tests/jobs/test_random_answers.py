"""The answers to random formulas, against Python.

`RANDOM_CASES=2000` runs that many of each group of features, from the seed `RANDOM_START`.
"""

import os
import random
from copy import deepcopy
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from oracle import NoValue, arguments_of, brute_force, float_inputs, float_value, is_close, random_inputs, strictly
from random_formulas import FEATURES, random_case, random_formula, random_sizes
from random_programs import INPUTS, random_program
from readings import function_from

import identity_search
from identity_search.errors import BadInput, InternalError
from identity_search.ir.signature import Signature
from identity_search.read.source.function import Unreadable, read_function

GROUPS = {
    "parts": ("functions", "complex", "axes"),
    "order": ("positions", "slices", "windows", "decay"),
    "compare": ("comparisons",),
    "sparse": ("sparse",),
}
TYPICAL = {"n": 100_000, "m": 8, "w": 500, "b": 2, "h": 2}
START = int(os.environ.get("RANDOM_START", "0"))
SEEDS = range(START, START + int(os.environ.get("RANDOM_CASES", "1")))
DECLARED = ["A[n,m]", "x[n]", "S[n,n] symmetric"]


@pytest.mark.parametrize("seed", range(30))
def test_an_answer_equals_its_formula(seed):
    rng, signature = random.Random(seed), Signature.parse(DECLARED)
    text = random_formula(rng, rng.choice((1, 1, 2)), positions=False, inputs=DECLARED)
    identity = identity_search.find(text, DECLARED, seed=seed, jobs=1, timeout=60)
    for sizes in ((3, 4), (4, 3)):
        values = random_inputs(signature, sizes, rng)
        fast = identity(*(values[declared.name] * Fraction(1) for declared in signature.inputs))
        assert np.array_equal(fast, brute_force(text, values, normal_degree=3)), text


def found_for(slow, inputs, seed):
    """At typical sizes where a lower order pays, so that few answers are the form as typed."""
    size = {name: TYPICAL[name] for name in Signature.parse(inputs).dims}
    return identity_search.find(slow, inputs, size=size, seed=seed, jobs=1, timeout=120)


def agreements(identity, slow, signature, rng):
    """Compares them at sizes from 1 to 9, with and without ties. Returns at how many both have a value."""
    count = 0
    for largest in (1, 2, 3, 4, 5, 7, 9):
        values = float_inputs(signature, random_sizes(rng, signature, largest), rng, ties=rng.random() < 0.6)
        try:
            expected = slow(values)
        except NoValue:
            continue
        stored = {each.name: scipy.sparse.csr_array(values[each.name]) for each in signature.inputs if each.sparse}
        try:
            with np.errstate(all="ignore"):
                found = identity(*arguments_of(signature, values | stored))
        except ValueError as error:
            assert "holds" in str(error), values  # outside the sizes that the answer claims
            continue
        found = found.toarray() if scipy.sparse.issparse(found) else found
        assert is_close(found, expected, 1e-7) or np.size(found) == expected.size == 0, values
        count += 1
    return count


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_in_the_whole_language_equals_its_formula(group, seed):
    rng = random.Random(f"{group} {seed}")
    others = rng.sample(FEATURES, 1) if rng.random() < 0.3 else []
    text, inputs = random_case(rng, [*rng.sample(GROUPS[group], min(2, len(GROUPS[group]))), *others])
    print(text, inputs)
    try:
        identity = found_for(text, inputs, seed)
    except identity_search.IdentitySearchError as error:
        assert not isinstance(error, InternalError)
        pytest.skip(f"no answer: {error}")
    if not agreements(identity, partial(float_value, text), Signature.parse(inputs), rng):
        pytest.skip("it has no value at the sizes that were drawn")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_equals_its_function(seed):
    rng, signature = random.Random(f"program {seed}"), Signature.parse(INPUTS)
    function = function_from(source := random_program(rng))
    print(source)
    try:
        read_function(function, signature)
    except Unreadable as error:
        pytest.skip(f"declined: {error}")
    try:
        identity = found_for(function, INPUTS, seed)
    except BadInput as error:
        assert "every other size tried, f raises IndexError" in str(error)
        pytest.skip("the program itself reads past the end of an array")
    if not agreements(
        identity, lambda values: strictly(function, *deepcopy(arguments_of(signature, values))), signature, rng
    ):
        pytest.skip("it has no value at the sizes that were drawn")
