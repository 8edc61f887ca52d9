"""Exports with sparse inputs, against Python itself on dense arrays, and against networkx."""

import copy
import random
import tracemalloc
from collections import Counter
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
from exported import in_matlab, in_octave, torch_function, with_eight_axes
from oracle import is_close
from random_formulas import FEATURES, random_case
from sparse_answers import COSTS, FORMATS, as_dense, converted, listed_answer, samples, sparse_answer

import identity_search
from identity_search.emit import numpy as numpy_export
from identity_search.emit.numpy import compile_export

GRAPH = "A[n,n] symmetric hollow binary sparse"


def test_random_formulas_on_scipy_matrices():
    compared = 0
    for seed in range(40):
        rng = random.Random(seed)
        text, inputs = random_case(rng, ["sparse", *rng.sample(FEATURES, rng.randint(0, 2))], rng.choice((1, 2)))
        answer = sparse_answer(text, *inputs)
        fast = compile_export(answer)
        for arguments, wanted in samples(answer, rng):
            assert is_close(as_dense(fast(*converted(answer, arguments, rng.choice(FORMATS)))), wanted, 1e-7), text
            compared += any(each.sparse for each in answer.signature.inputs)
    assert compared > 100


@pytest.mark.parametrize("text", COSTS)
def test_numpy_on_sparse_and_dense_floats_and_on_fractions(text):
    answer, exact = listed_answer(text), np.frompyfunc(lambda x: x if isinstance(x, complex) else Fraction(x), 1, 1)
    fast, drawn = compile_export(answer), list(samples(answer, random.Random(0)))
    assert drawn
    for arguments, wanted in drawn:
        assert is_close(as_dense(fast(*converted(answer, arguments, scipy.sparse.csc_array))), wanted)
        assert is_close(fast(*arguments), wanted)
        assert is_close(fast(*converted(answer, arguments, exact, exact)), wanted)
        integers = converted(answer, arguments, *[lambda x: np.ceil(np.real(x)).astype(int)] * 2)
        on_floats = fast(*converted(answer, integers, *[lambda x: np.asarray(x, float)] * 2))
        assert is_close(as_dense(fast(*converted(answer, integers, scipy.sparse.coo_array))), np.asarray(on_floats))


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("text", COSTS)
def test_torch_gives_the_value_and_the_gradient(text):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    answer = listed_answer(text)
    fast = torch_function(answer)
    layouts = [lambda x: torch.tensor(x).to_sparse(), lambda x: torch.tensor(x).to_sparse_csr(), torch.tensor]
    for (arguments, wanted), layout in zip(
        samples(answer, random.Random(0)), [*layouts, scipy.sparse.csr_array], strict=False
    ):
        assert is_close(fast(*converted(answer, arguments, layout, torch.tensor)).to_dense().numpy(), wanted)
    if "c[i] == c[j]" not in text and not all(each.sparse for each in answer.signature.inputs):
        given = converted(answer, arguments, layouts[0], lambda x: x + torch.rand(x.shape).numpy())
        given = [x if torch.is_tensor(x) else torch.tensor(x, requires_grad=True) for x in given]
        moving = [x for x in given if x.requires_grad]
        assert torch.autograd.gradcheck(lambda *_: fast(*given).to_dense(), moving, fast_mode=True, atol=1e-4)


def test_matlab_in_octave(tmp_path):
    cases = [(answer, *each) for answer in map(listed_answer, COSTS) for each in samples(answer, random.Random(0), 3)]
    calls = [
        (answer, ", ".join(converted(answer, arguments, lambda x: f"sparse({in_matlab(x)})", in_matlab)) + ", true")
        for answer, arguments, _ in cases
    ]
    refused = [
        (sparse_answer("sum(X)", "X[n,m]"), "speye(2)"),
        (sparse_answer("sum(A)", GRAPH), "sparse([0 1; 0 0]), true"),
    ]
    *results, undeclared, unsymmetric = in_octave(tmp_path, calls + refused)
    for got, (answer, _, wanted) in zip(results, cases, strict=True):
        assert not isinstance(got, str) and is_close(got, with_eight_axes(wanted)), (answer.source.text, got)
    assert '"X[n,m] sparse"' in undeclared and "declared symmetric" in unsymmetric


def test_duplicates_and_stored_zeros_are_understood_and_left_unchanged():
    fast = compile_export(sparse_answer("sum(X * log(outer(x, y)))", "X[n,m] sparse", "x[n]", "y[m]"))
    values, columns, starts = [2.0, 1.0, 3.0, 0.0, 4.0, -4.0], [1, 0, 1, 0, 1, 1], [0, 3, 6]
    unsorted = scipy.sparse.csr_matrix((values, columns, starts), (2, 2))
    for matrix in (unsorted, unsorted.tocoo()):
        before = copy.deepcopy(matrix)
        assert fast(matrix, [2.0, -1.0], [1.0, 3.0]) == pytest.approx(np.log(2) + 5 * np.log(6))
        assert matrix.data.tolist() == before.data.tolist() and matrix.nnz == 6
    assert unsorted.indices.tolist() == columns


def test_a_sparse_result_is_sparse_and_has_its_own_memory():
    fast, matrix = (
        compile_export(sparse_answer("X.T", "X[n,m] sparse")),
        scipy.sparse.csr_array(np.eye(2, 3, 1, dtype=int)),
    )
    result = fast(matrix)
    assert result.format == "csr" and result.dtype == np.int64 and not np.shares_memory(result.data, matrix.data)
    assert result.toarray().tolist() == fast(matrix.toarray()).tolist() == [[0, 0], [1, 0], [0, 1]]
    assert fast(matrix.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize("largest", [1, 2**12, 2**21, 2**31, 2**62])
@pytest.mark.parametrize(
    "text", ["trace(P @ P @ P) + sum((3 * P - P.T)**4)", "(P * (U @ U.T)) @ U", "sum(abs(P), axis=0)"]
)
def test_integers_never_overflow(text, largest):
    rng, answer = np.random.default_rng(0), listed_answer(text)
    P, U = rng.integers(largest // 2, largest + 1, (2, 6, 6)) * (rng.random((2, 6, 6)) < 0.7)
    names = {"P": P.astype(object), "U": U.astype(object), "trace": np.trace, "sum": np.sum}
    got = compile_export(answer)(*[scipy.sparse.csr_array(P), U][: len(answer.signature.inputs)])
    assert np.array(got, object).tolist() == np.array(eval(text, names), object).tolist()


@pytest.mark.parametrize("k", [3, 4, 5, 6])
def test_cycles_are_those_of_networkx_and_need_no_dense_matrix(k):
    entries = " * ".join(f"A[p[{t}], p[{(t + 1) % k}]]" for t in range(k))
    fast = compile_export(sparse_answer(f"sum({entries} for p in permutations(range(n), {k})) / {2 * k}", GRAPH))
    for seed in range(3):
        graph = nx.gnm_random_graph(12, 30, seed)
        wanted = Counter(map(len, nx.simple_cycles(graph, k)))[k]
        for given in (graph, nx.to_scipy_sparse_array(graph, dtype=bool)):
            count = fast(given, check=True)
            assert count == wanted > 0 and type(count) is int
    ring = scipy.sparse.eye_array(20_000, k=1) + scipy.sparse.eye_array(20_000, k=-1)
    tracemalloc.start()
    assert fast(ring) == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a dense matrix of booleans would take 400 MB


def test_a_graph_counts_with_its_weights_unless_it_is_binary():
    graph = nx.MultiDiGraph([("b", "a", {"weight": 2.5}), ("b", "a"), ("a", "a", {"weight": 4})])
    assert compile_export(sparse_answer("P.sum(1)", "P[n,n] sparse"))(graph).tolist() == [3.5, 4]
    assert compile_export(sparse_answer("P.sum(1)", "P[n,n] binary sparse"))(graph).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("rows", "missing"), [([[0, 1], [0, 0]], "symmetric"), ([[1, 1], [1, 0]], "hollow"), ([[0, 2], [2, 0]], "binary")]
)
def test_check_names_the_missing_property(rows, missing):
    answer = listed_answer("sum(A @ A)")
    for fast in (compile_export(answer), pytest.importorskip("torch") and torch_function(answer)):
        for dtype in (int, float):
            with pytest.raises(ValueError, match=f"A is declared {missing}"):
                fast(scipy.sparse.csr_array(np.array(rows, dtype)), check=True)


def test_an_undeclared_sparse_matrix_gets_its_declaration():
    identity = identity_search.find("sum(S @ S)", ["S[n,n] symmetric"], method="derive", jobs=1)
    assert "scipy" not in identity.to_numpy()
    assert "import scipy.sparse" in numpy_export.render(listed_answer("sum(A @ A)"))
    for given in (scipy.sparse.eye_array(3), nx.path_graph(3)):
        with pytest.raises(ValueError, match=r'Declare it as "S\[n,n\] symmetric sparse"'):
            identity(given)
    with pytest.raises(ValueError, match="Declare it as"):
        identity(pytest.importorskip("torch").eye(3).to_sparse())
