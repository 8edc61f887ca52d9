"""One formula for every k: against Python's loops, the search's own answers, and exact arithmetic on hard floats."""

import itertools
import math
import random
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from every_k_cases import INPUTS, OF_EVERY_K
from forms import chosen, python_value
from oracle import arguments_of, float_inputs, is_close

import identity_search
from identity_search.cli.main import main
from identity_search.emit.numpy import compile_export
from identity_search.ir.signature import Signature
from identity_search.read.target_file import load_family

as_fractions = np.frompyfunc(Fraction, 1, 1)
rng = np.random.default_rng(0)


@cache
def general(slow, *inputs):
    return identity_search.find(slow, inputs, k="all") if inputs else identity_search.find(target=slow, k="all")


@pytest.mark.parametrize(
    ("rule", "text"),
    [pytest.param(rule, text, id=text) for rule, texts in OF_EVERY_K.items() for text in texts],
)
def test_a_rule_gives_what_the_loops_give(rule, text):
    answer, draws, compared = chosen(text, *INPUTS, k="all", n=1000), random.Random(text), 0
    assert rule.name in answer.rules
    fast, is_noisy = compile_export(answer), "bernoulli" in text or "normal" in text
    for sizes in [(1, 1), (2, 3), (3, 1), (3, 2), (3, 3)] + [(4, 4)] * (not is_noisy):
        values = float_inputs(answer.signature, sizes, draws, ties=False)
        if all(map(int.__ge__, sizes, answer.minimum)) and all(each.at(sizes) >= 0 for each in answer.conditions):
            wanted = python_value(text, values)
            assert is_close(fast(*arguments_of(answer.signature, values)), wanted), values
            compared += 1
    assert compared > 2


@pytest.mark.parametrize(
    "family",
    ["sum_aat", "sum_ab", "sum_a2at", "increasing_paths", "sym", "anova_kernel", "rbm1", "rbm2", "gaussian_form"],
)
def test_the_general_answer_of_a_family_is_the_search_s_own(family):
    signature = Signature.parse(load_family(family).inputs)
    sizes = [6, 5, 4][: len(signature.dims)] if family != "anova_kernel" else [2, 6, 3]
    inputs = list(map(as_fractions, arguments_of(signature, float_inputs(signature, sizes, random.Random(0)))))
    assert general(family).evidence == "proved" and general(family).gain == "order"
    for k in range(1, 6):
        found = identity_search.find(target=family, k=k, method="search", jobs=1)
        assert np.all(general(family)(*inputs, k) == found(*inputs))


def test_flow_is_its_derived_member():
    angles = rng.uniform(0, 6, 40)
    member = identity_search.find(target="flow", k=6, method="derive")
    assert np.isclose(general("flow")(angles, 2.0, 6), member(angles, 2.0), rtol=1e-9, atol=0)


DIFFERENCES = ("sum((a - b)**k for a in x for b in y)", "x[n]", "y[m]")
DROPOUT = ("mean((v @ x)**k for v in bernoulli(p, n))", "x[n]", "p")
KERNEL = ("sum((1 + a * b)**k for a in x for b in y)", "x[n]", "y[m]")
SUBSET_MEAN = ("mean(prod(p) for p in combinations(x, k))", "x[n]")
HARD = {
    "an offset": (DIFFERENCES, 1e8 + rng.normal(size=30), 1e8 + rng.normal(size=20), 6),
    "an outlier": (DIFFERENCES, np.r_[1.0, np.zeros(30)], np.r_[1.0, np.zeros(20)], 60),
    "products near -1": (KERNEL, rng.uniform(0.9, 1.1, 30), rng.uniform(-1.1, -0.9, 20), 24),
    "sorted signs": (("rbm1",), np.linspace(-1, 1, 60), 24),
    "a skewed law": (DROPOUT, np.array([1.0, -1.0]), 0.01, 60),
    "a count beyond float32": (SUBSET_MEAN, rng.uniform(0.1, 0.3, 1000).astype("float32"), 20),
    "nearly all items": (("sym",), np.ones(1100), 1099),
    "more items than there are": (("sym",), np.ones(3), 5),
    "an indefinite form": (("gaussian_form",), np.diag([1.0, -1.0, 0.5]), 31),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", HARD)
def test_hard_floats_keep_their_digits(case):
    slow, *inputs, k = HARD[case]
    exact = k + 1 if k > 1000 else general(*slow)(*(as_fractions(np.asarray(x, float)) for x in inputs), k)
    tolerance = 1e-3 if inputs[0].dtype == "float32" else 1e-6
    assert np.isclose(general(*slow)(*inputs, k), float(exact), rtol=tolerance, atol=0)


def test_a_power_of_a_shifted_product_takes_linear_time():
    x, y = (as_fractions(rng.integers(-9, 9, size) / 8) for size in (5, 4))
    assert general(*KERNEL).gain == "order"
    assert all(general(*KERNEL)(x, y, k) == ((1 + np.outer(x, y)) ** k).sum() for k in (1, 2, 7))


@pytest.mark.parametrize(
    ("term", "noise"),
    [
        ("s[i - 1] * s[i] for i in range(n)", "signs"),
        ("s[i] * s[(i + 1) % n] for i in range(n)", "signs"),
        ("s[i] * s[i + 1] + s[i] for i in range(n - 1)", "signs"),
        ("s[i] * s[i + 1] for i in range(n - 1)", "binary"),
    ],
)
def test_bonds_that_depend_on_each_other_are_not_taken_for_spins(term, noise):
    with pytest.raises(identity_search.NotFound):
        identity_search.find(f"mean((g * sum({term}))**k for s in {noise}(n))", ["g", "x[n]"], k="all")


def test_a_mean_over_many_spins_does_not_overflow():
    x = rng.normal(size=5000)
    assert np.isclose(general(*DROPOUT)(x, 0.5, 2), (x.sum() ** 2 + x @ x) / 4)
    assert np.isclose(general("mean((s @ x)**k for s in signs(n))", "x[n]")(x, 2), x @ x)


def test_integers_stay_exact_and_a_nan_spreads():
    assert general("sym")(np.arange(1, 31), 30) == math.factorial(30)
    assert general("rbm1")(np.array([3, 4]), 50) == 3**50 + 4**50 + 7**50
    assert np.isnan(general("sym")(np.array([1, np.nan, 2]), 2)) and np.isnan(general("rbm1")(np.array([1, np.nan]), 2))


def test_gradients_are_those_of_the_loops():
    x = torch.tensor([0.5, -1.0, 0.0, 2.0], dtype=torch.float64, requires_grad=True)
    spins = torch.tensor(list(itertools.product([0.0, 1.0], repeat=4)), dtype=torch.float64)
    loops = {"rbm1": ((spins @ x) ** 3).sum(), "sym": torch.combinations(x, 3).prod(1).sum()}
    for family, value in loops.items():
        assert torch.allclose(*(torch.autograd.grad(each, x)[0] for each in (general(family)(x, 3), value)))


@pytest.mark.parametrize("slow", [("rbm1",), ("sym",), ("gaussian_form",), ("increasing_paths",), DIFFERENCES])
def test_a_saved_result_is_proved(slow, tmp_path):
    general(*slow).save(tmp_path / "all.json")
    assert CliRunner().invoke(main, ["check", str(tmp_path / "all.json")]).stdout.startswith("Equal: proved for k ≥ 1.")


def test_a_wrong_general_formula_has_a_counterexample():
    verdict = identity_search.check("sum((v @ x)**k for v in signs(n))", "2**n * sum(x**k)", ["x[n]"], k="all")
    assert not verdict and "k = " in str(verdict)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--target rademacher_form", 1, "--k 1..8"),
        ("--target cycles", 1, "--k 1..8"),
        ("--target k_statistic", 1, "--k 1..8"),
        ("--target sym --scorer naive", 2, "one k at a time"),
        ("sum(x) -i x[n]", 2, "no parameter k"),
        ("sum(x) -i x[k]", 2, "another name"),
    ],
)
def test_where_there_is_none_it_says_so(arguments, status, cause):
    done = CliRunner().invoke(main, ["find", *arguments.split(), "--k", "all"])
    assert done.exit_code == status and cause in done.stderr
