"""Statistics by label are one pass over the data, however the loop over the labels is written."""

from fractions import Fraction

import numpy as np
import pytest
from readings import function_of_lines

import identity_search
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

SIGNATURE = Signature.parse(["x[n]", "g[n]"])
RNG = np.random.default_rng(0)
X, LABELS = RNG.standard_normal(3000), RNG.integers(0, 5, 3000)


def exported(source):
    module = {}
    exec(source, module)
    return module["fast"]


def test_a_short_loop_over_labels_is_grouped():
    function = function_of_lines("x, g", "return np.array([x[g == c].mean() for c in range(5)])")
    identity = identity_search.find(function, example=(X, LABELS), jobs=1, method="derive")
    assert identity.evidence == "proved"
    assert "group_sums(" in identity.to_numpy()
    assert exported(identity.to_numpy())(X, LABELS) == pytest.approx(function(X, LABELS))


def test_labels_that_no_loop_runs_over_leave_other_loops_written_out():
    formula = lower("sum(x[g == 1]) + sum(x[g == 2]) * sum(x[g == 3]) + sum(x[c] for c in range(4))", SIGNATURE)
    assert sum(type(node).__name__ == "Reduction" for node in postorder([formula.body])) == 3


def test_an_absent_label_beside_exact_numbers_is_nan():
    identity = identity_search.find(
        "[mean(x[g == 0]), mean(x[g == 7]), sum(x)]", ["x[n]", "g[n]"], jobs=1, method="derive"
    )
    found = identity(np.array([1, 2], object), np.array([0, 0]))
    assert np.array_equal(np.array(found, float), [1.5, np.nan, 3], equal_nan=True)


EACH_LABEL = "out = np.zeros(len(x)) ;; for c in np.unique(g): ;; > "
SURVIVAL = (
    "s = np.ones(len(g)) ;; for i, t in enumerate(g): ;; > for u in np.unique(g): ;; >> if u <= t: ;; "
    ">>> s[i] *= 1 - np.sum(x[g == u]) / np.sum(g >= u) ;; return s"
)


@pytest.mark.parametrize(
    "body",
    [
        EACH_LABEL + "out[g == c] = x[g == c].max() * c ;; return out",
        EACH_LABEL + "at = np.where(g == c)[0] ;; > if len(at) > 2: ;; >> out[at] = x[at].sum() ;; return out",
        "y = x.copy() ;; for c in set(g): ;; > y[g == c] -= y[g == c].mean() ;; > y[c == g] *= 2 ;; return y",
        "out = np.ones(len(x)) ;; for c in np.unique(x): ;; > out[g == c] = c + 2 ;; return out",
        "return sum(x[g == c].sum()**2 / m for c, m in zip(*np.unique(g, return_counts=True)))",
    ],
)
def test_a_loop_over_distinct_values_is_read(body):
    function = function_of_lines("x, g", body)
    formula = read_function(function, SIGNATURE)
    for x, g in np.random.default_rng(1).integers(-2, 3, (5, 2, 9)).astype(float):
        assert to_floats(reference_value(formula, [x, g], (9,))) == pytest.approx(function(x, g))


@pytest.mark.parametrize(
    "body",
    [
        EACH_LABEL + "out[g == c] = x[g == c].var() ;; return out",
        "return np.mean([x[g == c].mean() for c in np.unique(g)])",
        SURVIVAL,
    ],
)
def test_each_distinct_label_is_computed_once(body):
    function = function_of_lines("x, g", body)
    identity = identity_search.find(function, example=(X, LABELS), jobs=1, method="derive")
    assert identity.evidence == "proved"
    assert "distinct_keys(g)" in identity.to_numpy()
    fast, x = exported(identity.to_numpy()), X[:40]
    for labels in ([0, 1, 2], [1, 5, 6], [-7, 3, 10**12], [0.5, 0.1, 2.0], [4]):
        g = np.random.default_rng(2).choice(labels, 40)
        assert fast(x, g) == pytest.approx(function(x, g))
        assert fast(x[:1], g[:1]) == pytest.approx(function(x[:1], g[:1]))
    exact = np.array([Fraction(int(8 * each), 3) for each in x])
    assert all(isinstance(each, Fraction | int) for each in np.ravel(fast(exact, LABELS[:40])))


def test_a_group_that_is_repaired_is_the_right_one():
    text = "[sum((x[j] - x[l])**2 for j in range(n) for l in range(n) if g[j] == g[i] == g[l]) for i in range(n)]"
    identity = identity_search.find(text, ["x[n]", "g[n]"], jobs=1, method="derive")
    assert "repair_groups(" in identity.to_numpy()
    x, g = np.array([5.0, 1, 7, 3, 4, 2]), np.array([9, 2, np.nan, 2, 9, np.nan])
    assert identity(x, g).tolist() == [2, 8, 0, 8, 2, 0]


def test_an_absent_label_leaves_the_other_gradients_finite():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    body = "return torch.stack([torch.log(torch.exp(x[g == c]).sum()) for c in range(16)])**2"
    function = function_of_lines("x, g", body, "import torch")
    x, g = torch.tensor(X[:40], requires_grad=True), torch.tensor(LABELS[:40])
    fast = exported(identity_search.find(function, example=(x, g), jobs=1, method="derive").to_torch())
    found, wanted = (torch.autograd.grad(each(x, g).sum(), x)[0] for each in (fast, function))
    assert wanted.isfinite().all() and torch.allclose(found, wanted)
