"""An export gives what the function itself gives, in type, dtype and shape too; or it refuses the dtype."""

import json
from fractions import Fraction

import numpy as np
import pytest
from exported import in_matlab, in_octave

import identity_search

RNG = np.random.default_rng(0)
REAL = RNG.normal(size=30)
WHOLE = RNG.integers(0, 50, 30)
NANOSECONDS = 1_700_000_000 * 10**9 + np.sort(RNG.integers(0, 10**6, 30))


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


def exported(function, *example):
    """As it is after saving and loading."""
    identity = identity_search.find(function, example=example, method="derive")
    identity.__setstate__(identity.to_json())
    module = {}
    exec(identity.to_torch() if hasattr(example[0], "detach") else identity.to_numpy(), module)
    return module["fast"]


def assert_same(got, wanted):
    assert type(got) is type(wanted)
    if isinstance(wanted, tuple | list):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair)
        return
    assert (getattr(got, "dtype", None), np.shape(got)) == (getattr(wanted, "dtype", None), np.shape(wanted))
    got, wanted = np.asarray(got), np.asarray(wanted)
    if wanted.dtype.kind == "f":
        assert got == pytest.approx(wanted, rel={2: 1e-2, 4: 1e-3, 8: 1e-6}[wanted.itemsize])
    else:
        assert np.array_equal(got, wanted)


def counts_and_column(x):
    below = x[:, None] > x
    return below.sum(1), (below.sum(1) > 3).any(), (x[:, None] * x).sum(1, keepdims=True), below.mean()


def gaps_in_a_list(x):
    return [float(sum(abs(a - b) for b in x)) for a in x]


def decayed(x):
    total, out = 0.0, []
    for a in x:
        total = 0.9 * total + a
        out.append(total)
    return np.array(out)


def zero_if_negative(x):
    return max(0, -(x[:, None] * x).sum() + 1e4 * x[0] - 5e4)


@pytest.mark.parametrize("function", [counts_and_column, gaps_in_a_list, decayed])
def test_results_have_the_types_of_the_function(function):
    fast = exported(function, REAL)
    for x in (REAL, REAL.astype(np.float32), WHOLE, WHOLE.astype(np.int32)):
        assert_same(fast(x), function(x))


def test_a_bare_zero_in_one_branch_makes_no_integer_of_the_other():
    x = np.array([7.25, 0.5, 1])
    assert exported(zero_if_negative, REAL)(x) == zero_if_negative(x) != round(zero_if_negative(x))


def test_a_count_of_booleans_promotes_float32():
    def mean_product(x, mask):
        return (x[:, None] * x * mask).sum() / mask.sum()

    x = np.abs(REAL).astype(np.float32)
    fast = exported(mean_product, x, x)
    for mask in (x, x > 1):
        assert fast(x, mask).dtype == mean_product(x, mask).dtype


def squared_gaps(x):
    return ((x[:, None] - x) ** 2).sum()


def halves(x):
    out = np.zeros_like(x)
    for i in range(len(x)):
        out[i] = x[i] / 2
    return out


@pytest.mark.parametrize(
    ("function", "safe", "unsafe"),
    [
        (squared_gaps, WHOLE.astype(np.int16), (5 * WHOLE).astype(np.uint8)),
        (halves, REAL, WHOLE),
        (lambda A: (A @ A).sum(), np.ones((200, 200), int), np.ones((200, 200), bool)),
        (lambda A: (A @ A).sum(), np.ones((4, 4), np.int8), np.ones((200, 200), np.int8)),
    ],
)
def test_integers_that_the_function_wraps_or_truncates_are_refused(function, safe, unsafe):
    fast = exported(function, unsafe)
    assert_same(fast(safe), function(safe))
    assert not np.array_equal(function(unsafe), function(unsafe.astype(float)))
    with pytest.raises((TypeError, ValueError), match=unsafe.dtype.name):
        fast(unsafe)


def test_integers_stay_exact_beyond_floats():
    x = 2**60 + RNG.integers(0, 2**26, 30)
    assert_same(exported(squared_gaps, x)(x), squared_gaps(x))


def test_nanoseconds_are_not_rounded_before_they_are_subtracted(torch):
    def mean_gap(t):
        return abs(t[:, None] - t).sum() / len(t)

    def relative_gap(t):
        return abs(t[:, None] - t).sum() / t[0]

    assert_same(exported(relative_gap, NANOSECONDS)(NANOSECONDS), relative_gap(NANOSECONDS))
    for t in (NANOSECONDS, torch.tensor(NANOSECONDS)):
        assert_same(exported(mean_gap, t)(t), mean_gap(t))


def test_tensors_have_the_types_of_the_function(torch):
    def results(x):
        products = x[:, None] * x
        return (x[:, None] > x).sum(1, keepdim=True), products.sum(), products.sum() / len(x), products.sum().item()

    fast = exported(results, torch.tensor(REAL))
    for x in (torch.tensor(REAL), torch.tensor(REAL).float(), torch.tensor(WHOLE)):
        assert_same(fast(x), results(x))


@pytest.mark.parametrize(
    ("formula", "x", "wanted"),
    [
        ("[sum(b < a for b in x) for a in x]", [0.5, 0.25], np.array([1, 0])),
        ("[any([b < a for b in x]) for a in x]", [0.5, 0.25], np.array([True, False])),
        ("sum(a > 0.5 for a in x)", [Fraction(2, 3)], 1),
        ("sum(1.0 for a in x if a > 0)", [1, 2], np.float64(2)),
        ("sum(a * b for a in x for b in x)", [2**40, 1], (2**40 + 1) ** 2),
        ("var(x)", [0, 1, 1], Fraction(2, 9)),
        ("0.5 * sum(x)", [1, 2], np.float64(1.5)),
        ("x / sum(x)", [1, 3], np.array([0.25, 0.75])),
        ("0.5 * sum(x)", [Fraction(1, 3)], Fraction(1, 6)),
        ("sum(x[i] / 2**i for i in range(n))", np.ones(2, np.float16), np.float16(1.5)),
        ("sum((9 / 10)**i * x[i] for i in range(n))", np.ones(40_000, int), np.float64(10)),
    ],
)
def test_the_types_of_a_formula(formula, x, wanted):
    assert_same(identity_search.find(formula, ["x[n]"], method="derive")(x), wanted)


def test_a_count_beyond_float32_is_exact():
    x = np.arange(6001, dtype=np.float32)
    count = identity_search.find("sum(sqrt(a) < sqrt(b) for a in x for b in x) + sum(x < 1)", ["x[n]"])
    assert count(x) == 6001 * 3000 + 1


def test_matlab_keeps_conditions_axes_and_differences(tmp_path):
    row = identity_search.find(lambda x: (x[:, None] - x).sum(0, keepdims=True), example=REAL, method="derive")._answer
    calls = [(row, "int64(2)^60 + int64([0; 1; 5])"), (row, in_matlab([1, 2], "uint8"))]
    gaps, refusal = in_octave(tmp_path, calls)
    assert (gaps.shape[:2], gaps.ravel().tolist()) == ((1, 3), [6, 3, -9])
    assert "uint8" in refusal


def test_types_that_name_no_input_are_refused(tmp_path):
    saved = json.loads(identity_search.find("sum(x)", ["x[n]"]).to_json())
    saved["result_type"]["follows"] = [1]
    (tmp_path / "result.json").write_text(json.dumps(saved))
    with pytest.raises(identity_search.BadInput, match="types that name"):
        identity_search.load(tmp_path / "result.json")


def test_a_column_argument_broadcasts():
    def spread(X, column):
        gaps = X - column
        return (gaps @ gaps.T).sum(1, keepdims=True) + (column - column.T).sum()

    X, column = RNG.normal(size=(30, 3)), REAL[:, None]
    fast = exported(spread, X, column)
    assert_same(fast(X[:9], column[:9]), spread(X[:9], column[:9]))
    with pytest.raises(ValueError, match="length 1"):
        fast(X, X)
