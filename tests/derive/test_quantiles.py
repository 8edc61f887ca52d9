"""Ranks, medians and quantiles of windows, prefixes and groups, against the libraries' own."""

import itertools
import statistics
from fractions import Fraction

import numpy as np
import pytest
from exported import torch_function
from readings import derived_answer, function_of_lines

from identity_search import BadInput, find
from identity_search.emit.code.copying import copy_routines

DECLARED = ["x[n]", "g[n]", "w integer"]
WINDOWS = "for i in range(n - w + 1)]"
FAST = [
    f"[median(x[i:i + w]) {WINDOWS}",
    "[median([x[i - l] for l in range(w)]) for i in range(w - 1, n)]",
    "[median(x[max(0, i - w):i + w + 1]) for i in range(n)]",
    "[percentile(x[i:], 30) for i in range(n)]",
    "quantile(sliding_window_view(x * g, w), 0.7, axis=1, method='nearest')",
    f"[partition(x[i:i + w], w // 2)[w // 2] - sort(x[i:i + w])[-1] {WINDOWS}",
    "[median(x[g == g[i]]) for i in range(n)]",
    f"[(x[i:i + w] <= x[i]).sum() {WINDOWS}",
    "[sum([g[i - l] for l in range(w) if x[i - l] < x[i]]) for i in range(w - 1, n)]",
]
DENSE = [
    f"[median(abs(x[i:i + w] - x[i])) {WINDOWS}",
    "median([a - b for a, b in combinations(x, 2)]) + sort(x) @ g",
]


def samples():
    """The second has two nans, of which a running `or` would see only one."""
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=70), rng.integers(0, 6, 70).astype(float)
    spoilt, labels = x.copy(), np.where(g == 5, np.nan, g)
    spoilt[[3, 20, 40, 41, 42, 60]] = np.nan, np.nan, np.inf, np.inf, np.inf, -np.inf
    return [(x, g, 6), (spoilt, g, 5), (spoilt, g, 4), (x.round(), g, 7), (x, labels, 1), (x[:2], g[:2], 2)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("text", FAST + DENSE)
def test_a_formula_gives_what_numpy_does(text):
    identity = find(text, DECLARED)
    assert identity.evidence == "proved"
    assert (identity.gain == "order") == (text in FAST)
    names = {"sliding_window_view": np.lib.stride_tricks.sliding_window_view, "combinations": itertools.combinations}
    for x, g, w in samples():
        wanted = eval(text, {**vars(np), **names, "max": max, "x": x, "g": g, "w": w, "n": len(x)})
        np.testing.assert_allclose(identity(x, g, w), wanted, rtol=1e-12)


def test_fractions_stay_exact_and_a_level_may_be_an_input():
    identity = find("[quantile(x[:i + 1], q) for i in range(n)]", ["x[n]", "q"])
    x = [Fraction(k * k % 7, 3) for k in range(9)]
    wanted = [statistics.quantiles(x[: i + 1], n=3, method="inclusive")[0] for i in range(1, 9)]
    assert list(identity(np.array(x), Fraction(1, 3)))[1:] == wanted
    with pytest.raises(ValueError, match="from 0 to 1"):
        identity(np.arange(3.0), 1.5)


@pytest.mark.parametrize("seed", range(12))
def test_any_ranges_by_the_heaps_the_sorts_and_the_tree(seed):
    rng, at = np.random.default_rng(seed), np.arange(40)
    x = rng.normal(size=(40, 2)).round(1)
    start, count = [(at - 3, 0 * at + 6), (at // 8 * 9, at // 8 + 2), rng.integers(0, 40, (2, 40))][seed % 3]
    if seed > 5:
        count[rng.integers(0, 40, 3)] = rng.integers(0, 9, 3)
    routines, copied = {}, sorted(copy_routines("arrays", ["range_quantiles"]), key=lambda each: not each.is_import)
    exec("\n".join(each.source for each in copied), routines)
    got = routines["range_quantiles"](x, start[:, None], count[:, None], 0.3, "linear", "stable")
    parts = [x[max(low, 0) : max(low + length, 0)] for low, length in zip(start, count, strict=True)]
    np.testing.assert_allclose(got, [np.quantile(part, 0.3, axis=0) if len(part) else [np.nan] * 2 for part in parts])


def with_level(x, q):
    return np.array([np.quantile(x[: i + 1], q) for i in range(len(x))])


def by_python(x, w):
    return np.array([statistics.median(x[i : i + w]) for i in range(len(x) - w + 1)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("function", "options"), [(with_level, [0.25]), (by_python, [41, 40])])
def test_integers_give_the_librarys_dtype(function, options):
    x = np.random.default_rng(0).normal(size=150)
    identity = find(function, example=(x, options[0]))
    for option in options:
        np.testing.assert_array_equal(
            identity((9 * x).astype(int), option), function((9 * x).astype(int), option), strict=True
        )


@pytest.mark.parametrize(
    ("statistic", "has_ties"),
    [("x[i:i + 4].median()", True), ("x[i:i + 4].median(0).values", True), ("torch.quantile(x[:i + 1], 0.3)", False)],
)
def test_the_gradient_reaches_the_entries_that_torch_chooses(statistic, has_ties):
    torch = pytest.importorskip("torch")
    function = function_of_lines("x", f"return torch.stack([{statistic} for i in range(len(x) - 3)])", "import torch")
    fast = torch_function(derived_answer(function, ["x[n]"])[0])
    x = torch.tensor(np.random.default_rng(0).normal(size=30).round(0 if has_ties else 9), requires_grad=True)
    got, wanted = (torch.autograd.grad(each(x) @ torch.arange(27.0).double(), x)[0] for each in (fast, function))
    torch.testing.assert_close(got, wanted)
    torch.testing.assert_close(torch.vmap(fast)(x[None])[0], function(x))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partition(x, 2)[1]", "only at kth"),
        ("quantile(x, 2)", "from 0 to 1"),
        ("quantile(x, g[0], method='lower')", "must then be a constant"),
        ("quantile(x, 0.5, method='hazen')", "must be one of"),
    ],
)
def test_what_is_refused(text, message):
    with pytest.raises(BadInput, match=message):
        find(text, DECLARED)
