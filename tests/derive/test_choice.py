"""What is kept as typed, what is expanded, and what the choice does for the digits."""

import math
from fractions import Fraction

import numpy as np
import pytest
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from forms import QKV, chosen
from scipy import stats

import identity_search
from identity_search.emit.numpy import compile_export
from identity_search.ir.cost import program_cost
from identity_search.ir.graph import postorder

PAIR = ("A[n,n]", "B[n,n]")
CUMULANT = (
    "mean(a**4 - 4 * a**3 * b - 3 * a**2 * b**2 + 12 * a**2 * b * c - 6 * a * b * c * e"
    " for a, b, c, e in permutations(x, 4))"
)


def fast(text, *inputs, **typical):
    return compile_export(chosen(text, *inputs, **typical))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(
    ("text", "inputs", "gain"),
    [
        ("matrix_power(A + B, 5)", PAIR, "none"),
        ("sum((x - y)**2)", ("x[n]", "y[n]"), "none"),
        ("sum(exp(a * b) for a in x for b in y)", ("x[n]", "y[m]"), "none"),
        ("sum(x[:w])", ("x[n]", "w integer"), "none"),
        ("solve(A, x)", ("A[n,n]", "x[n]"), "none"),
        ("cumsum(x)", ("x[n]",), "none"),
        ("convolve(x, y)", ("x[n]", "y[m]"), "order"),
        ("A @ B + A @ A", PAIR, "constant"),
        ("sum(matrix_power(A - B, 16))", PAIR, "order"),
    ],
)
def test_the_gain_is_stated(text, inputs, gain):
    assert chosen(text, *inputs, n=500, m=500).gain == gain


def test_a_power_of_a_sum_is_not_multiplied_out():
    steps = postorder([chosen("matrix_power(A + B, 5)", *PAIR, n=500).program])
    assert sum(bool(step.rule and step.rule.summed) for step in steps) == 3


def test_the_typical_sizes_choose_the_form():
    wide, long = (chosen("tril(Q @ K.T) @ V", *QKV, n=n, d=d, e=d) for n, d in ((20, 2000), (10**5, 20)))
    assert program_cost(wide.program).big_o(wide.signature) == "O(n²·d + n²·e)"
    assert program_cost(long.program).big_o(long.signature) == "O(n·d·e)"


def test_equal_sizes_favour_the_form_that_is_linear_in_each():
    answer = chosen("tril(Q @ K.T) @ V", *QKV, n=1000, d=1000, e=1000)
    assert program_cost(answer.program).big_o(answer.signature) == "O(n·d·e)"


def test_a_difference_is_taken_before_it_is_squared():
    assert fast("sum((x - y)**2)", "x[n]", "y[n]")(np.float32([10000]), np.float32([10001])) == 1


@pytest.mark.parametrize("outer", ["[{} for a, b in zip(x, y)]", "sum({} for a, b in zip(x, y))"])
@pytest.mark.parametrize(
    "entry",
    [
        "log(1 - b + 1e-8)",
        "1 / (1e-8 + (1 - b))",
        "1 / (a + (b - 1))",
        "1 / (a + (b - b * b))",
        "b / (a if a > 0 else 1)",
        "1 / (a + (b <= 0))",
    ],
)
def test_a_difference_is_rounded_before_a_small_term_is_added(entry, outer):
    x, y, text = np.float32([1e-20, 3e-8]), np.float32([1, 1]), outer.format(entry)
    expected = eval(text, {"x": x, "y": y, "log": np.log})
    assert np.allclose(fast(text, "x[n]", "y[n]")(x, y), expected, rtol=1e-5)


@pytest.mark.parametrize("condition", ["(a - b)**2 - 1 - 3 < 0", "1 - (a - b)**2 > -3", "a - 1 + (b * b - b) > 0"])
def test_a_bracket_does_not_hide_that_a_comparison_can_be_sorted(condition):
    text, x = f"sum({condition} for a in x for b in x)", np.random.default_rng(0).integers(-4, 5, 30)
    answer = chosen(text, "x[n]", n=10**5)
    assert program_cost(answer.program).big_o(answer.signature) == "O(n·log n)"
    assert compile_export(answer)(x) == eval(text, {"x": x})


@pytest.mark.parametrize(
    "text",
    [
        "[sum(X[i + l] @ X[i] for i in range(n - l)) for l in range(n)]",
        "[sum(t[i - j] * X[j] for j in range(i + 1)) for i in range(n)]",
        "[sum(X[j] for j in range(n) if t[j] < t[i] and s[j] < s[i]) for i in range(n)]",
    ],
)
def test_at_the_default_sizes_a_quick_matrix_product_does_not_beat_a_lower_order(text):
    inputs = {"X": normal(9, 3), "t": normal(9, seed=1), "s": normal(9, seed=2)}
    answer = chosen(text, "X[n,d]", "t[n]", "s[n]", n=1000, d=1000)
    assert program_cost(answer.program).big_o(answer.signature) == "O(n·d·log n)"
    expected = np.broadcast_arrays(*eval(text, {**inputs, "n": 9}))  # an empty sum of rows is the number 0
    assert np.allclose(compile_export(answer)(*inputs.values()), expected)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("where(x > 0, x, y)", "x[i] if x[i] > 0 else y[i]"),
        ("where(x > y, x, 1)", "x[i] if y[i] < x[i] else 1"),
        ("where(y == 0, 1, x)", "1 if y[i] = 0 else x[i]"),
    ],
)
def test_a_choice_stays_one_step(text, written):
    identity = identity_search.find(text, ["x[n]", "y[n]"])
    x, y = np.array([10**30, -2, 3], object), np.array([0, 5, Fraction(1, 2)])
    assert f"= {written}\n" in str(identity)
    assert list(identity(x, y)) == list(eval(text, {"x": x, "y": y, "where": np.where}))


def test_a_mean_is_scaled_before_it_is_raised():
    assert fast("mean(x)**8", "x[n]")(np.ones(100_000, np.float32)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        (CUMULANT, ["x[n]"]),
        ("mean((a - b)**2 for a in x for b in y)", ["x[n]", "y[m]"]),
        ("sum(abs(a - b) for a in x for b in x)", ["x[n]"]),
        ("[var(x[i:i + 20]) for i in range(n - 19)]", ["x[n]"]),
        ("[var(x[:i + 1]) for i in range(n)]", ["x[n]"]),
        ("[mean((x[t + h] - x[t])**2 for t in range(n - h)) for h in range(n)]", ["x[n]"]),
    ],
)
def test_a_large_mean_costs_no_digits(text, inputs):
    program, arrays = fast(text, *inputs), [normal(60, seed=seed) + 1e6 for seed in range(len(inputs))]
    exact = program(*(np.array([*map(Fraction, array)]) for array in arrays))
    np.testing.assert_allclose(program(*arrays), np.array(exact, float), rtol=1e-8, atol=1e-9)


def test_split_exponentials_do_not_overflow():
    x = normal(30) + 1000
    assert fast("sum(exp(a - b) for a in x for b in x)", "x[n]")(x) == pytest.approx(np.exp(x[:, None] - x).sum())


def test_decay_over_earlier_events_does_not_overflow():
    t = np.random.default_rng(0).uniform(0, 5000, 3000)
    wanted = [np.exp(-2 * (now - t[t < now])).sum() for now in t]
    found = fast("[sum(exp(-b * (now - s)) for s in t if s < now) for now in t]", "t[n]", "b")(t, 2.0)
    np.testing.assert_allclose(found, wanted, rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("spoiler", [np.nan, 1e30])
@pytest.mark.parametrize(
    "text",
    [
        "[var(x[:i + 1]) for i in range(n)]",
        "[sum(x[j] * x[l] for j, l in combinations(range(i + 1), 2)) for i in range(n)]",
        "[log(sum(exp(x[:i + 1]))) for i in range(n)]",
        "[sum(0.9**(i - j) * x[j] for j in range(i + 1)) for i in range(n)]",
    ],
)
def test_a_running_result_ignores_later_entries(text, spoiler):
    program, x = fast(text, "x[n]"), normal(200)
    with np.errstate(all="ignore"):
        assert np.allclose(program(np.append(x[:-1], spoiler))[:-1], program(x)[:-1])


@pytest.mark.parametrize("spoilt", range(3), ids="QKV".__getitem__)
def test_a_nan_in_the_last_row_spreads_as_it_does_in_numpy(spoilt, tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    answer, inputs = chosen("tril(Q @ K.T + (Q @ K.T)**2) @ V", *QKV, d=4, e=4), normal(3, 150, 4)
    inputs[spoilt, -1] = np.nan
    scores = inputs[0] @ inputs[1].T
    wanted = np.tril(scores + scores**2) @ inputs[2]
    np.testing.assert_allclose(compile_export(answer)(*inputs), wanted)
    np.testing.assert_allclose(torch_function(answer)(*torch.tensor(inputs)), wanted)
    (found,) = in_octave(tmp_path, [(answer, ", ".join(map(in_matlab, inputs)))])
    np.testing.assert_allclose(found.real, with_eight_axes(wanted))


@pytest.mark.parametrize("spoiler", [np.nan, 1e30])
@pytest.mark.parametrize("function", ["mean", "var"])
def test_an_entry_spoils_only_its_own_windows(function, spoiler):
    x = normal(300)
    x[150] = spoiler
    wanted = getattr(np, function)(np.lib.stride_tricks.sliding_window_view(x, 70), axis=1)
    found = fast(f"[{function}(x[i:i + w]) for i in range(n - w + 1)]", "x[n]", "w integer")(x, 70)
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)


def test_auto_uses_running_sums_and_derive_uses_power_sums():
    running, powers = (identity_search.find(target="sym", k=9, method=method) for method in ("auto", "derive"))
    assert (len(running.terms), len(powers.terms)) == (1, 30)  # one term for each partition of 9
    assert running(np.ones(30)) == math.comb(30, 9)


def test_derive_keeps_an_order_that_lowers_the_cost():
    text = "[var(x[i:i + w]) for i in range(n - w + 1)]"
    assert identity_search.find(text, ["x[n]", "w integer"], method="derive").cost == "O(n)"


def test_a_centred_polynomial_can_train_a_scorer(tmp_path):
    identity_search.find(target="k_statistic", k=3, method="derive").save(tmp_path / "result.json")
    identity_search.train([tmp_path / "result.json"], out=tmp_path / "learned.model")
    assert identity_search.find(target="k_statistic", k=4, model=tmp_path / "learned.model").cost == "O(n)"


def test_a_computed_array_read_at_a_place_that_is_not_linear():
    rows, kernel = normal(30, 5), normal(5, seed=1)
    found = fast("correlate(mean(A, axis=1), y, 'same')", "A[n,m]", "y[m]", m=8)(rows, kernel)
    np.testing.assert_allclose(found, np.correlate(rows.mean(axis=1), kernel, "same"))


def test_what_ties_the_indices_is_named():
    identity = identity_search.find("sum(exp(x[i] * y[j]) for i in range(n) for j in range(m))", ["x[n]", "y[m]"])
    assert "[[exp(x[i] * y[j]) for j in range(m)] for i in range(n)] ties its indices" in " ".join(
        str(identity).split()
    )


def test_a_condition_on_a_size_holds_at_every_size():
    assert [fast("sum(x) * (n > 20000)", "x[n]")(np.ones(n)) for n in (20000, 20001)] == [0, 20001]
    program = fast("sum(x) * (1 + comb(n // 2, 70))", "x[n]")
    assert [program(np.ones(n, int)) for n in (139, 142)] == [139, 142 * 72]


def test_kendall_s_tau_equals_scipy_s():
    def over_pairs(body):
        return f"sum({body} for i, j in combinations(range(n), 2))"

    agreement = over_pairs("sign(x[i] - x[j]) * sign(y[i] - y[j])")
    tau = fast(f"{agreement} / sqrt({over_pairs('x[i] != x[j]')} * {over_pairs('y[i] != y[j]')})", "x[n]", "y[n]")
    x, noise = normal(2, 3000).round(1)
    assert tau(x, x + noise) == pytest.approx(stats.kendalltau(x, x + noise).statistic, rel=1e-12)


def test_mann_whitney_s_u_equals_scipy_s():
    statistic = fast("sum((a > b) + (a == b) / 2 for a in x for b in y)", "x[n]", "y[m]")
    x, y = normal(3000).round(1), normal(2000, seed=1).round(1)
    assert statistic(x, y) == stats.mannwhitneyu(x, y).statistic


def test_a_sum_that_is_larger_than_the_inputs_is_kept_whole_if_it_cannot_be_multiplied_out():
    answer = chosen("sum(matrix_power(X @ X.T - diag(x), 14))", "X[n,d]", "x[n]", n=3000)
    assert program_cost(answer.program).big_o(answer.signature) == "O(n²·d)"
    X, x = np.arange(6).reshape(3, 2).astype(object), np.array([1, -2, 3], object)
    assert compile_export(answer)(X, x) == np.linalg.matrix_power(X @ X.T - np.diag(x), 14).sum()


def test_a_power_of_the_identity_plus_a_matrix_keeps_its_digits():
    A = -np.eye(4) + 1e-3 * normal(4, 4)
    wanted = np.linalg.matrix_power(np.eye(4) + A, 8) @ np.ones(4)
    found = fast("matrix_power(eye(n) + A, 8) @ x", "A[n,n]", "x[n]", n=2000)(A, np.ones(4))
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("sum(x[x > 0] / sum(x[x > 0]))", [-1.0, -2.0]),
        ("sum(a / sum(x) * log(a / sum(x)) for a in x if a > 0)", [0.0, 0.0]),
        ("sum(a / x[0] for a in x if a > 0)", [0.0, -2.0]),
        ("sum(abs(a - b) / x[0] for a in x for b in x if abs(a - b) < x[0])", [0.0, 1.0]),
    ],
)
def test_a_divisor_that_an_empty_sum_never_reads_may_be_zero(text, x):
    assert fast(text, "x[n]")(np.array(x)) == 0


@pytest.mark.parametrize("text", ["sum(diff(x) / std(x))", "sum(x[1:] / sum(x[1:]))"])
def test_a_divisor_is_taken_out_of_a_loop_only_at_sizes_where_that_runs(text):
    identity, x = identity_search.find(text, ["x[n]"], method="derive"), np.array([1.0, 4.0, 2.0])
    assert identity(x) == pytest.approx(eval(text, {**vars(np), "x": x}))
    assert (identity.minimum_sizes, identity(x[:1])) == ({"n": 2}, 0)


def test_a_sum_that_is_made_complex_stays_so():
    x = np.array([-4.0, 1.0, 7.0])
    assert fast("sqrt(cumsum(x) + 0j)", "x[n]")(x) == pytest.approx(np.sqrt(np.cumsum(x) + 0j))
