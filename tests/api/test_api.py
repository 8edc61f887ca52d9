import itertools
import pickle
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy

import identity_search


def triples(x):
    return sum(a * b * c for a, b, c in itertools.combinations(x, 3))


def test_the_public_names():
    assert sorted(identity_search.__all__) == dir(identity_search)
    assert all(getattr(identity_search, name) for name in identity_search.__all__)


def test_a_function_a_formula_and_a_family_give_the_same_values(tmp_path):
    found = [
        identity_search.find(triples, inputs=["x[n]"], method="search"),
        identity_search.find(
            "sum(x[i] * x[j] * x[l] for i, j, l in combinations(range(n), 3))", inputs=["x[n]"], method="search"
        ),
        identity_search.find(target="sym", k=3, method="derive"),
    ]
    assert [(each.method, each.evidence) for each in found] == [
        ("search", "checked"),
        ("search", "proved"),
        ("derive", "proved"),
    ]
    found[0].save(tmp_path / "e3.json")
    x = [random.Random(place).randint(-99, 99) for place in range(20)]
    for identity in (*found, identity_search.load(tmp_path / "e3.json")):
        assert identity(np.array(x) * Fraction(1)) == triples(x)
        assert identity(np.array(x)) == pytest.approx(triples(x))


def test_an_identity_shows_itself_in_each_form():
    identity = identity_search.find("mean(x[i] * x[j] for i, j in permutations(range(n), 2))", ["x[n]"])
    assert identity.minimum_sizes == {"n": 2}
    assert "n ≥ 2" in str(identity)
    assert r"\frac" in identity.to_latex()
    assert r"\frac" in identity._repr_latex_()
    assert sympy.Symbol("n") in identity.to_sympy().free_symbols
    assert all("fast(x" in code for code in (identity.to_numpy(), identity.to_torch(), identity.to_matlab()))
    with pytest.raises(ValueError, match="n >= 2"):
        identity(np.ones(1))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"slow": 3, "inputs": ["x[n]"]},
        {"slow": "sum(x)", "inputs": "x[n]"},
        {"slow": triples, "inputs": ["x[n]"], "k": 2},
        {"target": "sym", "k": 2.5},
        {"target": "sym", "k": 2, "method": "guess"},
        {"target": "sym", "k": 2, "scorer": object()},
        {"target": "sym", "k": 2, "size": {"n": "big"}},
        {"target": "sym", "k": 2, "size": 1000},
        {"slow": "sum(x)", "inputs": None},
        {"target": "sym", "k": 2, "timeout": "soon"},
    ],
)
def test_bad_arguments_raise_bad_input(arguments):
    with pytest.raises(identity_search.BadInput):
        identity_search.find(**arguments)


def test_numpy_integers_serve_as_options(tmp_path):
    identity = identity_search.find(target="sym", k=np.int64(2), jobs=np.int64(1), timeout=np.float32(600))
    identity.save(tmp_path / "pairs.json")
    assert identity_search.load(tmp_path / "pairs.json")([1, 2, 3]) == 11
    assert identity_search.check("sum(x**k)", "x @ x", ["x[n]"], k=np.int64(2))


@pytest.fixture(scope="module")
def weighted():
    return identity_search.find("sum(w * x[i] * y[j] for i in range(n) for j in range(m))", ["x[n]", "w", "y[m]"])


def test_inputs_are_passed_by_position_or_by_name(weighted):
    assert weighted([1, 2], 5, [3, 4]) == weighted(y=[3, 4], x=[1, 2], w=5) == weighted([1, 2], y=[3, 4], w=5) == 105
    with pytest.raises(TypeError, match=r"missing .*'y'. The inputs are: x\[n\], w, y\[m\]"):
        weighted([1, 2], 5)
    with pytest.raises(TypeError, match="'z'"):
        weighted([1, 2], 5, [3], z=1)


def test_a_declared_property_is_checked_on_request():
    identity = identity_search.find("sum(A @ A)", ["A[n,n] symmetric"])
    assert identity(A=[[1, 2], [2, 0]], check=True) == 13
    with pytest.raises(ValueError, match="symmetric"):
        identity([[1, 2], [3, 0]], check=True)


def test_lists_are_joined_as_in_python():
    assert identity_search.find("[a for a in x] + [a * a for a in x]", ["x[n]"])([2, 3]).tolist() == [2, 3, 4, 9]


def test_an_input_may_have_the_name_of_a_parameter():
    assert identity_search.find("sum(check) * self", ["check[n]", "self"])(self=2, check=[3, 4]) == 14


def test_tensors_give_a_tensor_with_a_gradient(weighted):
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    weighted(x, 5, y=torch.tensor([3.0, 4.0])).backward()
    assert x.grad.tolist() == [35, 35]


def test_an_identity_describes_itself_in_plain_values():
    identity = identity_search.find(target="sym", k=2, method="derive")
    assert (identity.inputs, identity.cost) == (("x[n]",), "O(n)")
    assert len(set(identity.terms)) == 2
    assert all(isinstance(term, str) and "x" in term for term in identity.terms)


def test_an_identity_that_was_called_is_unpickled_in_another_process(weighted):
    weighted([1], 1, [1])
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([1, 2], 5, [3, 4]))"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(weighted), capture_output=True)
    assert done.stdout.split() == [b"105"], done.stderr


def test_training_in_python_gives_one_model_from_a_family_or_from_its_results(tmp_path):
    family = identity_search.train(target="sum_ab", k=range(1, 4), out=tmp_path / "family")
    first, *others = (identity_search.find(target="sum_ab", k=k, method="derive") for k in (1, 2, 3))
    first.save(tmp_path / "first.json")
    results = identity_search.train([tmp_path / "first.json", *others], out=str(tmp_path / "results"))
    assert family.read_bytes() == results.read_bytes()
    assert identity_search.find(target="sum_ab", k=8, model=family).method == "search"


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"results": [3]},
        {"target": "sym", "k": [1.5]},
        {"target": "sym", "k": 2, "depth": 9},
        {"target": "sym", "k": 2, "scorer": "rnn", "cell": "gru"},
        {"target": "sym", "k": 2, "seed": -1},
    ],
)
def test_bad_arguments_of_train_write_nothing(arguments, tmp_path):
    with pytest.raises(identity_search.BadInput):
        identity_search.train(**arguments, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())
