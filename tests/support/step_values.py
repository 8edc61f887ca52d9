"""The value of each stored step of a derivation, by Python itself."""

import ast
import itertools
import math
from fractions import Fraction
from functools import reduce

import numpy as np
from oracle import NoValue, arguments_of, brute_force, float_inputs, float_value, is_close

MOST_ITERATIONS = 4000

_as_fractions = np.frompyfunc(Fraction, 1, 1)


class _Coefficients:
    """Of a series, at any degree."""

    def __init__(self, at):
        self._at = at

    def __getitem__(self, degree):
        return self._at(int(degree))


def _over_choices(choose):
    return lambda x: _Coefficients(lambda k: sum(map(math.prod, choose(np.ravel(x), k))))


def _moments(x, shift, *law):
    outcomes = [*itertools.product(zip(law[::2], law[1::2], strict=True), repeat=np.size(x))]
    chances = np.array([math.prod(chance for chance, _ in each) for each in outcomes])
    totals = np.array([shift + np.ravel(x) @ [value for _, value in each] for each in outcomes])
    return _Coefficients(lambda k: chances @ totals**k)


def _cumulants(a):
    def moment(k):
        return sum(math.perm(k - 1, j - 1) * a[j] * moment(k - j) for j in range(1, k + 1)) if k else 1

    return _Coefficients(moment)


_NAMES = {
    "subsets": _over_choices(itertools.combinations),
    "multisets": _over_choices(itertools.combinations_with_replacement),
    "moments": _moments,
    "cumulants": _cumulants,
    "logtransfer": lambda T: np.log(np.trace(reduce(np.matmul, np.exp(T)))),
    "logdet": lambda A: np.log(np.linalg.det(A)),
    "reshape": lambda array, *shape: np.reshape(array, shape),
    "real": np.real,
    "index_of_max": lambda pairs: max(pairs, key=lambda pair: pair[0])[1],
}


def text_value(text, values):
    if "bernoulli(" in text or "normal(" in text:
        exact = {
            name: each if name == "k" or isinstance(each, int) else _as_fractions(each) for name, each in values.items()
        }
        return brute_force(text, exact).astype(float)
    value = float_value(text, _NAMES | values)
    return value if value.imag.any() else value.real


def _loop_depth(node):
    return len(getattr(node, "generators", ())) + max(map(_loop_depth, ast.iter_child_nodes(node)), default=0)


def small_sizes(minimum, start, explanation):
    """As large as the deepest nest of loops allows, and not all equal."""
    steps = [*explanation.steps, *(step for part in explanation.parts for step in part.steps)]
    texts = [start, *(step.formula for step in steps)]
    depth = max(_loop_depth(ast.parse(f"({text})")) for text in texts)
    has_noise = any(name in text for text in texts for name in ("bernoulli(", "normal("))
    size = max(2, min(3 if has_noise else 6, int(MOST_ITERATIONS ** (1 / max(depth, 1)))))
    return tuple(max(least, size - dim, 2) for dim, least in enumerate(minimum))


def compare_steps(start, explanation, values):
    """Asserts that each step equals the one before it. Returns the value of the last one. Raises `NoValue`."""

    def follow(value, steps):
        for step in steps:
            found = text_value(step.formula, values)
            assert value is None or is_close(found, value), step
            value = found
        return value

    first, values = text_value(start, values), dict(values)
    for name, steps in explanation.parts:
        values[name] = follow(None, steps)[()]
    return follow(first, explanation.steps)


def check_derivation(answer, program, rng):
    """From the slow side to `program`, which takes the arguments."""
    signature, source = answer.signature, answer.source
    sizes = small_sizes(answer.minimum, source.text, answer.explanation)
    values = {"k": source.k} | float_inputs(signature, sizes, rng, ties=False)
    try:
        last = compare_steps(source.text, answer.explanation, values)
    except NoValue as error:
        raise AssertionError(f"a step has no value at {sizes}") from error
    assert is_close(program(*arguments_of(signature, values)), last)
