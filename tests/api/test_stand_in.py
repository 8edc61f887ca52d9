"""An identity in the place of its function: guards, new readings, falling back, and captured values."""

import copy
import functools
import pickle
import shutil
import subprocess
import sys
import warnings
from collections import namedtuple
from contextlib import contextmanager
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
from click.testing import CliRunner

import identity_search
from identity_search import BadInput, NotFound
from identity_search.api import stand_in
from identity_search.cli.main import main
from identity_search.jobs.find import case
from identity_search.verify.export import comparison
from identity_search.verify.oracles.function.file import load_function

RNG = np.random.default_rng(0)
X = RNG.normal(size=90)
find = functools.partial(identity_search.find, method="derive", jobs=1)


@pytest.fixture(autouse=True)
def without_the_clock(monkeypatch):
    """No route may depend on the machine's load. One test gives the race an outcome."""
    monkeypatch.setattr(case, "race", lambda caller, answer, export, pace, example: ([], pace))
    monkeypatch.setattr(stand_in, "QUICK_SECONDS", 0)
    monkeypatch.setattr(comparison, "_LONGEST_AXES", (3, 8, 20))


@contextmanager
def calls_of(function):
    """Those on this thread, which `find` never uses for the function."""
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and frame.f_code is function.__code__ and calls.append(1))
    try:
        yield calls
    finally:
        sys.setprofile(None)


def assert_fast(identity, function, *arguments, code=None, **keywords):
    with calls_of(code or function) as calls:
        got = identity(*arguments, **keywords)
    assert not calls
    wanted = function(*arguments, **keywords)
    assert type(got) is type(wanted)
    np.testing.assert_allclose(*(each.detach() if hasattr(each, "detach") else each for each in (got, wanted)), 1e-6)
    return got


def assert_falls_back(identity, function, reason, *arguments):
    with pytest.warns(UserWarning, match=reason) as caught:
        got = identity(*copy.deepcopy(arguments))
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(got, function(*copy.deepcopy(arguments)))
    with warnings.catch_warnings(action="error"):
        identity(*arguments)


def exported(identity):
    module = {}
    exec(identity.to_numpy(), module)
    return module["fast"]


def gaps(x, mode="sum", *, scale=1.0, check=False):
    squares = (x[:, None] - x) ** 2 * scale
    return (squares.mean() if mode == "mean" else squares.sum()) + check


def test_any_arguments_that_the_function_takes_serve():
    identity = find(gaps, example=(X, "mean"))
    assert identity.inputs == ("x[n]",)
    assert_fast(identity, gaps, mode="mean", x=X)
    assert_fast(identity, gaps, X, scale=3.0, check=True)
    assert_fast(identity, gaps, X, scale=5.0, check=True)
    for standalone in (exported(identity), pickle.loads(pickle.dumps(identity))):
        assert standalone(X) == standalone(X, "mean") == pytest.approx(gaps(X, "mean"))
        with pytest.raises(ValueError, match="mode"):
            standalone(X, mode="sum")


def test_an_integer_that_steers_the_reading_is_fixed():
    def spread(A, axis):
        return (A @ A.T @ A).sum(axis=axis)

    A = X.reshape(10, 9)
    identity = find(spread, example=(A, 1))
    assert_fast(identity, spread, A, 1)
    assert_fast(identity, spread, A, 0)


def test_lists_keep_their_meaning_and_fractions_stay_exact():
    def pooled(x, y):
        total = 0.0
        for a in x + y:
            for b in x + y:
                total += a * b
        return total

    identity = find(pooled, example=(X, X))
    assert_fast(identity, pooled, [1.0, 2], [3.0, 5])
    assert identity(*[np.array([Fraction(1, 3)])] * 2) == Fraction(4, 9)
    assert_falls_back(identity, pooled, "n = 0", np.zeros(0), np.zeros(0))


def test_only_a_reading_that_assumed_finite_entries_refuses_nan():
    def gains(x):
        return np.array([np.fmax(x[: i + 1], 0).sum() for i in range(len(x))])

    def totals(x, w):
        return np.array([x[i : i + w].sum() for i in range(len(x) - w + 1)])

    spoiled = np.where(np.arange(90) == 7, np.nan, X)
    identity = find(gains, example=X)
    assert_falls_back(identity, gains, "nan", spoiled)
    with pytest.raises(ValueError, match="nan"):
        exported(identity)(spoiled)
    assert_fast(find(totals, example=(X, 9)), totals, spoiled, 9)


def test_a_series_keeps_its_own_variance_and_labels():
    pandas = pytest.importorskip("pandas")

    def scaled(s):
        return 1e-9 * s.var() * sum(s * a for a in s)

    def by_label(s):
        return sum(s[i] * i * s.sum() for i in range(len(s)))

    series = pandas.Series(X)
    identity = find(scaled, example=X)
    assert assert_fast(identity, scaled, series.sort_values()).index.equals(series.sort_values().index)
    assert not identity_search.check(lambda s: 1e-9 * s.var(), "1e-9 * var(s)", example=(series,))
    assert_falls_back(find(by_label, example=(series[:20],)), by_label, "differs", series[:20].sort_values())


def test_a_tiny_product_of_sparse_matrices_is_not_read_entry_by_entry():
    A = scipy.sparse.csr_matrix(X[:36].reshape(6, 6))
    identity = find(lambda A: 1e-9 * (A * A).sum(), example=A, method="auto")
    assert exported(identity)(A) == pytest.approx(1e-9 * (A.toarray() @ A.toarray()).sum(), 1e-9, 0)


def test_an_argument_that_is_changed_in_place_ends_up_changed():
    def clipped(x):
        x[x > 1000] = 0
        return np.outer(x, x).sum()

    x = np.array([1.0, 2000, 2])
    with pytest.warns(UserWarning, match="in place"):
        assert find(clipped, example=X)(x) == 9
    assert x.tolist() == [1, 0, 2]


def test_a_function_known_by_its_values_is_not_trusted_past_a_number_in_its_code():
    def capped(x):
        total, rest = 0.0, [] if len(x) ** 2 > 10**7 else list(x)
        while rest:
            total += rest.pop() * x.sum()
        return total

    identity = find(capped, example=X, method="auto")
    assert_fast(identity, capped, X[:3])
    assert_falls_back(identity, capped, "known only by its values", np.ones(6000))


def test_a_function_out_of_reach_is_never_started():
    def triples(x):
        return sum(max(a, 0) * b * c for a in x for b in x for c in x)

    with pytest.raises(OverflowError, match="hours"):
        find(triples, example=X[:9])(np.full(10**5, np.nan))


def test_captured_numbers_and_arrays_are_read_at_each_call():
    settings, weights = SimpleNamespace(width=0.5, power=2.0), np.array([1.0, 2, 3])

    def projected(A):
        return A @ weights

    def kernel(A):
        y = projected(A)
        return (((y[:, None] - y) / settings.width) ** settings.power).sum()

    A = X.reshape(30, 3)
    identity = find(kernel, example=A)
    fast, before = exported(identity), kernel(A)
    assert (identity.inputs, identity.gain) == (("A[n,d]",), "order")
    settings.width, weights[0] = 2.0, -4
    assert_fast(identity, kernel, A)
    assert (fast(A), fast(A, settings_width=2.0, weights=weights)) == pytest.approx((before, kernel(A)))
    settings.power = 4.0
    assert_fast(identity, kernel, A)


def test_a_captured_number_leaves_fractions_exact():
    rate = 0.1
    identity = find(lambda x: sum(rate * a * b for a in x for b in x), ["x[n]"])
    x = np.array([Fraction(1, 3)])
    assert identity(x) == exported(identity)(x) == Fraction(1, 90)


def test_a_captured_array_keeps_its_dtype_as_a_default():
    weights, x = np.float32([1, 2]), np.float32([3, 4])
    settings = namedtuple("Settings", "factor")(2.0)
    got = exported(find(lambda x: settings.factor * np.outer(x, weights).sum(), example=x))(x)
    assert (got, got.dtype) == (42, np.float32)


def test_a_helper_that_is_replaced_is_read_again():
    def pairs(term, x):
        return sum(term(a, b) + helper(a) for a in x for b in x)

    helper, function = abs, functools.partial(pairs, lambda a, b: a * b)
    identity = find(function, example=X)
    helper = np.square
    assert_fast(identity, function, X, code=pairs)


def test_a_module_is_followed_through_training():
    torch = pytest.importorskip("torch")

    class Gram(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.nn.Linear(3, 2, bias=False, dtype=torch.float64)

        def forward(self, A):
            Z = self.inner(A)
            return (Z @ Z.T).sum() * (2 if self.training else 1)

    module, A = Gram(), torch.tensor(X.reshape(30, 3))
    identity = find(module, example=A)
    assert module.inner.weight.grad is None
    with torch.no_grad():
        module.inner.weight += 1
    got = assert_fast(identity, module.eval(), A, code=Gram.forward)
    torch.testing.assert_close(*(torch.autograd.grad(y, [*module.parameters()]) for y in (got, module(A))))
    shapes = []

    def backend(graph, _):
        shapes.extend(getattr(node.meta.get("example_value"), "shape", None) for node in graph.graph.nodes)
        return graph

    torch.testing.assert_close(torch.compile(identity, fullgraph=True, backend=backend)(A), got)
    assert (30, 3) in shapes
    assert (30, 30) not in shapes
    torch.testing.assert_close(torch.vmap(identity)(A[None])[0], got)
    module.register_forward_hook(lambda _, __, result: -result)
    with pytest.warns(UserWarning, match="hooks"):
        torch.testing.assert_close(identity(A), -got)


def test_find_leaves_an_object_as_it_was():
    class Counter:
        calls = 0

        def total(self, x):
            self.calls += 1
            return x.sum() ** 2

    counter = Counter()
    find(counter.total, example=X, method="auto")
    assert counter.calls == 0


@pytest.mark.parametrize(("lead", "gain", "count"), [(1.0, "none", 1), (5.0, "constant", 0)])
def test_the_clock_decides_a_constant_factor(lead, gain, count, monkeypatch):
    def total(x):
        return sum(a * a for a in x)

    monkeypatch.setattr(case, "race", lambda _, __, ___, pace, example: ([case.Lap(example.sizes, lead)], pace))
    identity = find(total, example=X)
    with calls_of(total) as calls:
        assert identity(X) == pytest.approx(X @ X)
    assert (identity.gain, len(calls)) == (gain, count)


def test_an_export_that_differs_on_long_axes_is_neither_run_nor_given_out(monkeypatch):
    def faulty(answer, convention, right=case.export_for):
        fast = right(answer, convention)
        return lambda x, check=False: fast(x) * (1 + 1e-4 * (len(x) > 4))

    def square(x):
        return 1e-9 * np.outer(x, x).sum()

    monkeypatch.setattr(case, "export_for", faulty)
    with pytest.warns(UserWarning, match="differs"):
        identity = find(square, example=X)
    assert (identity.gain, identity(X)) == ("none", square(X))
    with pytest.raises(BadInput, match="differs"):
        identity.to_numpy()


def test_a_timeout_names_the_line_that_could_not_be_read():
    def forever(x):
        while len(x):
            pass

    with pytest.raises(NotFound, match=r"(?s)line \d+: while len\(x\).*time ran out"):
        find(forever, ["x[n]"], timeout=0.2, method="auto")


SCALED = """
import numpy as np
RATE, WEIGHTS = 0.5, np.array([[1.0, 2, 3], [4, 5, 6]])
def scaled(A, mode):
    return RATE * np.fmax(A @ WEIGHTS, 0).sum() if mode == "sum" else 0
"""


def test_what_was_captured_reaches_matlab_and_the_check_of_a_saved_result(tmp_path):
    (tmp_path / "scaled.py").write_text(SCALED)
    reference, A = f"{tmp_path / 'scaled.py'}:scaled", np.array([[1.0, -1], [2, 3]])
    identity = find(load_function(reference), example=(A, "sum"))
    identity.save(tmp_path / "saved.json")
    assert CliRunner().invoke(main, ["check", str(tmp_path / "saved.json"), "--python", reference]).exit_code == 0
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed")
    (tmp_path / "fast.m").write_text(identity.to_matlab())
    script = "A = [1 -1; 2 3]; disp(fast(A)); disp(fast(A, 2)); fast([NaN 1])"
    done = subprocess.run(["octave", "-qf", "--eval", script], cwd=tmp_path, capture_output=True, text=True)
    assert list(map(float, done.stdout.split())) == [28.5, 114]
    assert "holds NaN" in done.stderr
