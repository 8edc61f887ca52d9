"""A Python function as a target: its values, degrees and shape, and what is refused."""

import itertools
import math
import random
import sys
import threading
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import random_inputs

import identity_search
from identity_search.budget import Budget
from identity_search.emit.numpy import run_module
from identity_search.errors import BadInput, NotFound
from identity_search.ir.signature import Signature
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.search.probes import is_ordered
from identity_search.verify.oracles.function.exact import intended_fraction, simplest_between
from identity_search.verify.oracles.function.file import load_function
from identity_search.verify.oracles.function.opaque import FunctionTarget
from identity_search.verify.oracles.function.work import CallWork, Measurement

PRIME = 4_000_037
GRAPH = "A[n,n] symmetric hollow binary"


def target(function, *inputs, budget=None):
    return FunctionTarget(function, Signature.parse(inputs), 0, budget or Budget())


def chain(A, length=30):
    product = A
    for step in range(1, length):
        product = product @ (A.T if step % 2 else A)
    return product.sum()


def chain_by_loops(A):
    row = np.ones(len(A))
    for step in range(30):
        factor = A.T if step % 2 else A
        following = np.zeros(factor.shape[1])
        for i, j in np.ndindex(factor.shape):
            following[j] += row[i] * factor[i, j]
        row = following
    return row.sum()


def distances(X):
    D = np.zeros((len(X), len(X)))
    for i, j in np.ndindex(D.shape):
        D[i, j] = np.linalg.norm(X[i] - X[j]) ** 2
    return D


def triangles(A):
    counts = np.zeros(len(A))
    for i, j, l in itertools.permutations(range(len(A)), 3):
        if A[i, j] and A[j, l] and A[l, i]:
            counts[i] += 0.5
    return counts


def centres_in_place(x):
    print("centring", x)
    x -= x.mean()
    return float((x**3).sum())


def central(x, power):
    return ((x - x.sum() / len(x)) ** power).sum()


def fourth_cumulant(x):
    n = len(x)
    return (n * (n + 1) * central(x, 4) - 3 * (n - 1) * central(x, 2) ** 2) / ((n - 1) * (n - 2) * (n - 3))


def floats(function):
    return lambda *inputs: function(*(np.asarray(each, dtype=float) for each in inputs))


def symmetric_sum(x, k):
    return sum(math.prod(part) for part in itertools.combinations(x, k))


# The function, its inputs, the same on Fractions (None if it runs on them itself), its degrees, and sizes to try.
VALUES = {
    "chain": (chain, ["A[n,m]"], None, {(30,)}, [(1, 1), (4, 5)]),
    "chain in floats": (floats(chain), ["A[n,m]"], chain, {(30,)}, [(1, 1), (2, 3), (5, 4), (12, 13)]),
    "chain by loops": (chain_by_loops, ["A[n,m]"], chain, {(30,)}, [(3, 4)]),
    "eye": (lambda A: chain(np.eye(len(A)) @ A), ["A[n,m]"], chain, {(30,)}, [(3, 4)]),
    "norm": (distances, ["X[n,d]"], lambda X: ((X[:, None] - X) ** 2).sum(2), {(2,)}, [(1, 1), (5, 3)]),
    "branch on binary": (triangles, [GRAPH], lambda A: np.diag(A @ A @ A) / 2, {(0,)}, [(2,), (7,)]),
    "bitwise": (
        lambda A: sum(A[i, j] & A[j, l] for i, j, l in np.ndindex((len(A),) * 3)),
        [GRAPH],
        lambda A: (A @ A).sum(),
        {(0,)},
        [(6,)],
    ),
    "in place": (centres_in_place, ["x[n]"], lambda x: central(x, 3), {(3,)}, [(1,), (2,), (7,)]),
    "var": (np.var, ["x[n]"], lambda x: central(x, 2) / len(x), {(2,)}, [(1,), (9,)]),
    "cov": (
        lambda X: np.cov(X.T),
        ["X[n,d]"],
        lambda X: (X.T @ X - np.outer(X.sum(0), X.sum(0)) / len(X)) / (len(X) - 1),
        {(2,)},
        [(2, 1), (7, 3)],
    ),
    "large denominator": (floats(fourth_cumulant), ["x[n]"], fourth_cumulant, {(4,)}, [(4,), (11,), (23,)]),
    "decimals": (
        lambda x: 0.1 * x.sum() + 1e-8 * (x @ x) + 1 / 3,
        ["x[n]"],
        lambda x: x.sum() / 10 + (x @ x) / 10**8 + Fraction(1, 3),
        {(0,), (1,), (2,)},
        [(3,)],
    ),
    "list": (lambda x, p: [p * a + (1 - p) * a**3 for a in x], ["x[n]", "p"], None, {(1, 1), (3, 0), (3, 1)}, [(4,)]),
    "mixed in floats": (
        floats(lambda X, w, y: ((X @ w - y) ** 2).mean()),
        ["X[n,d]", "w[d]", "y[n]"],
        lambda X, w, y: ((X @ w - y) ** 2).sum() / len(y),
        {(2, 2, 0), (1, 1, 1), (0, 0, 2)},
        [(1, 1), (7, 3)],
    ),
    "float32": (
        lambda x: (x.astype(np.float32) ** 3).sum(),
        ["x[n]"],
        lambda x: (x**3).sum(),
        {(3,)},
        [(2,), (9,)],
    ),
    "rounded weights": (
        lambda x: sum(0.3 ** sum(b) * 0.7 ** (len(x) - sum(b)) * (x @ b) for b in np.ndindex((2,) * len(x))),
        ["x[n]"],
        lambda x: x.sum() * Fraction(3, 10),
        {(1,)},
        [(3,), (10,)],
    ),
    "zero at small sizes": (lambda x: symmetric_sum(x, 7), ["x[n]"], None, {(7,)}, [(3,), (8,)]),
    "late term": (lambda x: x.sum() + symmetric_sum(x, 6), ["x[n]"], None, {(1,), (6,)}, [(7,)]),
    "centered": (
        floats(lambda x: (x + 1) @ (x + 1)),
        ["x[n] centered"],
        lambda x: x @ x + len(x),
        {(0,), (2,)},
        [(5,)],
    ),
    "scalars only": (lambda a, b: (a + b) ** 2 - a * a, ["a", "b"], None, {(1, 1), (0, 2)}, [()]),
    "zero but for rounding": (floats(lambda x: central(x, 1)), ["x[n]"], lambda x: 0 * x.sum(), set(), [(3,), (7,)]),
    "masked": (
        floats(lambda x, b: (x[b == 1] ** 2).sum() + x[b == 0].sum()),
        ["x[n]", "b[n] binary"],
        lambda x, b: (x * x) @ b + x @ (1 - b),
        {(1, 0), (2, 0)},
        [(5,)],
    ),
}


@pytest.mark.parametrize("name", VALUES)
def test_values_and_degrees_are_exact(name, capfd):
    function, inputs, oracle, degrees, all_sizes = VALUES[name]
    slow = target(function, *inputs)
    assert slow.degrees((3,) * len(all_sizes[0]), Budget()) == degrees
    for sizes in all_sizes:
        samples = slow.sample(sizes, PRIME, 0, range(12), Budget())
        for number in range(12):
            fractions = [array[..., number].astype(int).astype(object) * Fraction(1) for array in samples.inputs]
            wanted = np.array((oracle or function)(*fractions), dtype=object)
            residues = [x.numerator * pow(x.denominator, -1, PRIME) % PRIME for x in wanted.flat]
            assert samples.values[..., number].shape == wanted.shape
            assert (samples.values[..., number].ravel() % PRIME).tolist() == residues
    assert samples.values.any() == bool(degrees)
    assert capfd.readouterr().out == ""


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.dictionaries(st.tuples(st.integers(0, 3), st.integers(0, 3)), st.fractions(1, 5, max_denominator=6), min_size=1)
)
def test_random_polynomials_are_read_off_floats(terms):
    def polynomial(x, y, kind):
        return sum(kind(weight) * (x**a * y**b).sum() for (a, b), weight in terms.items()) / len(x)

    slow = target(floats(lambda x, y: polynomial(x, y, float)), "x[n]", "y[n]")
    assert slow.degrees((3,), Budget()) >= set(terms)
    samples = slow.sample((7,), PRIME, 0, range(5), Budget())
    for number in range(5):
        wanted = polynomial(*(array[:, number].astype(int).astype(object) for array in samples.inputs), Fraction)
        assert (int(samples.values[number]) * wanted.denominator - wanted.numerator) % PRIME == 0


def test_samples_repeat_and_cost_one_call_for_all_primes():
    calls = []

    def counted(x):
        calls.append(1)
        return x @ x

    slow = target(counted, "x[n]")
    whole = slow.sample((5,), PRIME, 0, range(6), Budget())
    before = len(calls)
    slow.sample((5,), 4_000_039, 0, range(6), Budget())
    assert len(calls) == before
    part = target(counted, "x[n]").sample((5,), PRIME, 0, range(3, 6), Budget())
    assert np.array_equal(part.inputs[0], whole.inputs[0][:, 3:])
    assert not np.array_equal(slow.sample((5,), PRIME, 1, range(6), Budget()).values, whole.values)


def test_no_value_is_undefined_and_a_rounded_one_is_out_of_reach():
    with pytest.raises(Undefined, match="n = 3"):
        target(fourth_cumulant, "x[n]").sample((3,), PRIME, 0, range(2), Budget())
    walks = target(lambda A: float(np.linalg.matrix_power(A, 20).sum()), GRAPH)
    with pytest.raises(OutOfReach, match="rounds too much"):
        walks.sample((12,), PRIME, 0, range(2), Budget())


def test_a_small_value_left_over_from_rounded_ones_is_never_read():
    slow = target(lambda A: float(np.linalg.matrix_power(A @ A.T, 30).sum()), "A[n,m]")
    with pytest.raises(OutOfReach):
        slow.value_at([np.array([[1.0, 1, 0], [0, 0, 1], [-1, -1, 0]])], (3, 3), Budget())


def test_the_axes_of_the_result_are_found():
    assert target(lambda X, S: (X @ S).T, "X[n,d]", "S[d,p]").signature.result == (2, 0)
    assert target(lambda x: x[None] @ x[:, None], "x[n]").signature.result == ()


def test_order_is_noticed_in_its_own_dimension_only():
    running = target(lambda X: np.cumsum(X, axis=0), "X[n,d]")
    assert [is_ordered(running, dim, (3, 3), Budget()) for dim in (0, 1)] == [True, False]
    assert is_ordered(target(lambda x: x @ np.roll(x, 1), "x[n]"), 0, (3,), Budget())
    assert not is_ordered(target(triangles, GRAPH), 0, (3,), Budget())


NOT_POLYNOMIAL = {
    "abs": lambda x: np.abs(x).sum(),
    "signed square": lambda x: (x * abs(x)).sum(),
    "max": lambda x: max(x),
    "median": np.median,
    "sqrt": lambda x: np.linalg.norm(x),
    "std": np.std,
    "exp": lambda x: np.exp(x).sum(),
    "gaussian": lambda x: np.exp(-(x**2)).sum(),
    "cos": lambda x: np.cos(x).sum(),
    "log": lambda x: np.log(x).sum(),
    "reciprocal": lambda x: (1 / x).sum(),
    "ratio": lambda x: (x**4).sum() / (x @ x),
    "ratio in floats": floats(lambda x: (x**4).sum() / (x @ x)),
    "sign": lambda x: sum(a * a for a in x if a > 0),
    "count": lambda x: sum(a < b for a in x for b in x),
    "unequal values": lambda x: sum(a * b for a in x for b in x if a != b),
    "far clip": lambda x: (np.clip(x, -500, 500) ** 2).sum(),
    "integers": lambda x: (x.astype(np.int64) ** 3).sum(),
    "undeclared binary": lambda x: sum(1 for a in x if a),
}


@pytest.mark.parametrize("name", NOT_POLYNOMIAL)
def test_what_is_not_polynomial_is_refused(name):
    with pytest.raises(BadInput, match=r"polynomial.* as an input"):
        target(NOT_POLYNOMIAL[name], "x[n]")


def broken(x):
    return np.dot(x, np.ones(1000))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (broken, r"broken raises ValueError: shapes .*test_function.py, line \d+: return np.dot"),
        (lambda x: sys.exit(3), "raises SystemExit: 3"),
        (lambda x: x.sum() + random.random(), "random"),
        (lambda x, y: x @ y, r"declared inputs \(x\): missing .*'y'"),
        (lambda x: None, "returns None"),
        (lambda x: "12", "returns '12'"),
        (lambda x: 1j * x.sum(), "one real number"),
        (lambda x: (x.sum(), x), "one real number"),
        (lambda x: (x.sum(), x @ x), r"shape \(2,\)"),
        (lambda x: np.append(x, x), r"shape \(8,\)"),
        (lambda x: np.pi * x.sum(), "exact fractions"),
        (lambda x: x.sum() / np.sqrt(len(x)), "exact fractions"),
        (3, "not a function"),
    ],
)
def test_refusals_name_the_cause(function, message):
    with pytest.raises(BadInput, match=message):
        target(function, "x[n]")


def test_a_degree_that_grows_with_the_size_has_no_formula():
    with pytest.raises(NotFound, match="grows with the sizes"):
        target(np.prod, "x[n]").degrees((3,), Budget())


def test_the_time_limit_holds_inside_a_call_and_ends_it():
    ended = threading.Event()

    def endless(x):
        try:
            while True:
                x = x + 1
        finally:
            ended.set()

    with pytest.raises(NotFound, match="time ran out"):
        target(endless, "x[n]", budget=Budget(timeout=0.5))
    assert ended.wait(30)


@pytest.mark.parametrize(
    "steps", [lambda n, m: 2**n, lambda n, m: math.factorial(n), lambda n, m: 2 ** (n + m), lambda n, m: n**4 * m]
)
def test_timing_never_makes_a_slow_call(steps):
    def seconds(sizes):
        return 1e-5 + 1e-6 * steps(*sizes)

    def measure(sizes, _):
        assert seconds(sizes) < 1
        return Measurement(seconds(sizes), seconds(sizes))

    timings = CallWork(measure)
    for sizes in [(60, 60), (5, 5), (40, 2), *((n, n - 1) for n in range(2, 30))]:
        estimate = timings.estimate(sizes)
        assert estimate + 1e-3 > min(seconds(sizes), 30) / 4
        assert seconds(sizes) > 1 or estimate < 6 * seconds(sizes) + 1e-3


def pairs(x):
    return sum(a * b for a, b in itertools.combinations(x, 2))


def fast_pairs(x):
    return (x.sum() ** 2 - x @ x) / 2


@given(st.fractions(-50, 50, max_denominator=40), st.fractions(0, 1, max_denominator=200))
@settings(derandomize=True, deadline=None)
def test_the_simplest_fraction_has_the_smallest_denominator(low, width):
    found = simplest_between(low, low + width)
    assert low <= found <= low + width
    assert all(math.ceil(low * q) > (low + width) * q for q in range(1, found.denominator))


def test_floats_stand_for_plain_fractions_only():
    assert [str(intended_fraction(x)) for x in (0.1, 1 / 3, -4.0, 1 / 5040, 1e-15)] == [
        "1/10",
        "1/3",
        "-4",
        "1/5040",
        f"1/{10**15}",
    ]
    for value in (math.pi, math.sqrt(2), 3.0**40):
        with pytest.raises(ValueError, match="simple fraction"):
            intended_fraction(value)


def test_a_file_loads_as_python_would_run_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    folder = tmp_path / "my work"
    folder.mkdir()
    (folder / "sibling_of_slow.py").write_text("FACTOR = 3\n")
    source = (
        "from __future__ import annotations\nfrom dataclasses import dataclass\nfrom sibling_of_slow import FACTOR\n"
        "print('loading')\n@dataclass\nclass Setting:\n    factor: int = FACTOR\n"
        "def f(x):\n    return Setting().factor * x\nif __name__ == '__main__':\n    raise SystemExit\n"
    )
    (folder / "random.py").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_function(f"{folder / 'random.py'}:f")(2) == 6
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("source", "reference", "message"),
    [
        ("", "slow.py", "FILE:FUNCTION"),
        ("", r"C:\work\slow.py", "FILE:FUNCTION"),
        ("", r"C:\work\slow.py:f", r"cannot read C:\\work\\slow.py"),
        ("def hsic(x): pass", "slow.py:hisc", "Did you mean hsic"),
        ("def hsic(x): pass", "slow.py:f", "It defines: hsic"),
        ("f = 3", "slow.py:f", "not a function"),
        ("def f(:", "slow.py:f", "not valid Python.*line 1"),
        ("\0", "slow.py:f", "not valid Python"),
        ("import sys\nsys.exit(1)", "slow.py:f", "SystemExit: 1 .*line 2"),
        ("import no_such_module", "slow.py:f", "No module named 'no_such_module'"),
    ],
)
def test_a_file_that_cannot_be_loaded_is_explained(source, reference, message, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "slow.py").write_text(source)
    with pytest.raises(BadInput, match=message):
        load_function(reference)


@pytest.mark.parametrize(
    ("function", "where"),
    [
        (lambda x: pairs(x[:20]), "small sizes, but not at n = 2"),
        (lambda x: pairs(x) * (len(x) != 2), "larger sizes, but not at n = 2"),
        (lambda x: fast_pairs(x) + (len(x) > 4000), "at n = 4001"),
    ],
)
def test_a_function_that_changes_its_rule_has_no_answer(function, where):
    with pytest.raises(NotFound, match=where):
        identity_search.find(function, ["x[n]"], method="search")


def test_a_chain_that_divides_by_a_size_at_each_step_is_found():
    identity = identity_search.find(lambda A: chain(A / len(A), 16), ["A[n,m]"], method="search")
    A = np.arange(-5, 9).reshape(7, 2).astype(object) * Fraction(1)
    assert identity(A) == chain(A / 7, 16)


@pytest.mark.parametrize("name", ["chain in floats", "norm", "branch on binary", "large denominator", "list"])
def test_answers_are_checked_and_exact_on_fractions(name):
    function, inputs, oracle, _, all_sizes = VALUES[name]
    size = {"d": 3} if name == "norm" else None  # its export redoes the zeros of the diagonal on fractions
    identity = identity_search.find(function, inputs, method="search", size=size)
    signature = Signature.parse(inputs)
    values = random_inputs(signature, all_sizes[-1], random.Random(1))
    fractions = [np.array(values[each.name], dtype=object) * Fraction(1) for each in signature.inputs]
    assert identity.evidence == "checked"
    assert np.array_equal(run_module(identity.to_numpy())(*fractions), (oracle or function)(*fractions))
