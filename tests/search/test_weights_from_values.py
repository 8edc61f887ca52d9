import math
import random
from fractions import Fraction

import pytest
from oracle import brute_force, random_inputs

import identity_search
from identity_search.ir.signature import Signature
from identity_search.search.weights import Unrecognised, identify


def identified(functions, base):
    seen = {}

    def values(sizes):
        return seen.setdefault(sizes, [Fraction(function(*sizes)) for function in functions])

    values(base)
    return identify(values, seen, lambda _: 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda n, m: 7,
        lambda n, m: Fraction(2 ** (n + m), 16),
        lambda n, m: 2 ** (n * m) * (n - 1),
        lambda n, m: Fraction(3**n * m, 4**m),
        lambda n, m: math.factorial(n - 2) * (-1) ** m,
        lambda n, m: Fraction(n * n - 3 * n + 3, n * (n - 1) * (n - 2) * (n - 3)),
        lambda n, m: Fraction(n + m, n * (m - 1)),
        lambda n, m: Fraction(n, n * m - 1),
        lambda n, m: Fraction(1, (n + m - 2) * (2 * n + 5)),
        lambda n, m: (n - 4) * m + 1,
    ],
)
def test_forms_of_weight(function):
    weights = identified([function, lambda n, m: Fraction(-3, 7) * function(n, m)], (4, 4))
    for sizes in ((19, 31), (40, 5)):
        assert [weight.at(sizes) for weight in weights] == [function(*sizes), Fraction(-3, 7) * function(*sizes)]


def test_random_rational_functions():
    rng = random.Random(0)
    for _ in range(40):
        top = [rng.randint(1, 9) for _ in range(rng.randint(1, 5))]
        roots, base = [rng.randint(-5, 3) for _ in range(rng.randint(0, 4))], rng.choice([1, 1, 2, 3])

        def function(n, top=top, roots=roots, base=base):
            return Fraction(base**n * sum(c * n**e for e, c in enumerate(top)), math.prod(n - root for root in roots))

        assert identified([function], (4,))[0].at((101,)) == function(101)


@pytest.mark.parametrize("function", [lambda n: n**n, lambda n: 2**n - 1, lambda n: 1 + n % 3])
def test_other_functions_are_not_guessed(function):
    with pytest.raises(Unrecognised):
        identified([function], (4,))


@pytest.mark.parametrize(
    ("summand", "power", "inputs"),
    [
        ("x[i] * y[p[i]] for i in range(n)", 4, ["x[n] centered", "y[n] centered"]),
        ("W[i, j] * z[p[i]] * z[p[j]] for i in range(n) for j in range(n)", 2, ["W[n,n] hollow", "z[n] centered"]),
        ("A[i, j] * A[p[i], p[j]] for i in range(n) for j in range(n)", 2, ["A[n,n] symmetric hollow"]),
    ],
)
def test_weights_of_permutation_moments_are_found_at_sizes_that_can_be_sampled(summand, power, inputs):
    text = f"mean(sum({summand})**{power} for p in permutations(range(n)))"
    identity, signature = identity_search.find(text, inputs=inputs, method="search"), Signature.parse(inputs)
    for size in (4, 5):
        values = random_inputs(signature, (size,), random.Random(size))
        assert identity(*(values[each.name] * Fraction(1) for each in signature.inputs)) == brute_force(text, values)
