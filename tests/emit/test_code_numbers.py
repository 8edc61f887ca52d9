"""What exported code promises beyond its value: number types, refusals, loops, and no leaks."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from by_loops import program_value
from exported import in_matlab, in_octave, torch_function
from forms import chosen
from handmade import NIL, M, N, W, applied, convolution, each, over_span, rule, step, total
from programs import answer_of, multiplied_out

import identity_search
from identity_search.emit import matlab
from identity_search.emit import numpy as numpy_export
from identity_search.emit import torch as torch_export
from identity_search.emit.numpy import compile_export
from identity_search.emit.repeats import Repeat, roll_repeats
from identity_search.ir.answer import Source
from identity_search.ir.cost import Cost, loops_over
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE, leaf
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Raised
from identity_search.ops.comparison import ComparedSum, Comparison
from identity_search.ops.indexing import Positions
from identity_search.ops.reduction import Centre
from identity_search.ops.scan import ChunkedScan, Scan, Span, Window

x, y = leaf(0, (0,)), leaf(1, (0,))
VECTORS = ["x[n]", "y[n]"]
RNG = np.random.default_rng(0)


def answer(program, inputs=VECTORS, **fields):
    signature = replace(Signature.parse(inputs), result=program.shape)
    return replace(answer_of(signature, [], signature.least, program=program), **fields)


def compared(*rows):
    sides = [key for u, _, v in rows for key in (u, v)]
    return step(Comparison, ",".join(["j,i"] * len(rows)) + "->ij", *sides, signs=tuple(sign for _, sign, _ in rows))


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(params=["numpy", "torch", "octave"])
def run_each(request, tmp_path):
    """Call an export on each list of NumPy arrays, with one start of Octave. A refusal gives its message.

    A last argument True asks for the check of properties.
    """

    def in_matlab_code(found, *calls):
        results = in_octave(tmp_path, [(found, ", ".join(map(matlab_argument, each))) for each in calls])
        return [each if isinstance(each, str) else each.squeeze() for each in results]

    def in_python(found, *calls):
        torch = request.getfixturevalue("torch") if request.param == "torch" else None
        fast, results = (torch_function if torch else compile_export)(found), []
        for call in calls:
            check = call[-1] is True
            arguments = [torch.tensor(each) if torch and isinstance(each, np.ndarray) else each for each in call]
            try:
                results.append(np.asarray(fast(*arguments[: len(call) - check], check=check)))
            except ValueError as error:
                results.append(str(error))
        return results

    return in_matlab_code if request.param == "octave" else in_python


@pytest.fixture
def run(run_each):
    return lambda found, *arguments: run_each(found, arguments)[0]


def matlab_argument(value):
    if np.ndim(value) == 1 and value.dtype == np.int64:
        return f"[{'; '.join(f'int64({v >> 20}) * 2^20 + {v % 2**20}' for v in value.tolist())}]"
    return "true" if value is True else in_matlab(value, "single" if np.result_type(value) == np.float32 else "double")


def test_huge_labels_are_compared_exactly(run):
    labels, weights = 2**60 + np.array([0, 1, 0, 2]), np.array([1.0, 2, 4, 8])
    program = total("i,i->i", (1, applied(compared((x, "==", x)), y)), (16, applied(compared((x, "<", x)), y)))
    assert run(answer(program), labels, weights).tolist() == [5, 2 + 16 * 5, 5, 8 + 16 * 7]


def test_labels_leave_the_arithmetic_in_floats():
    fast = compile_export(answer(applied(compared((x, "==", x)), y)))
    for labels in (np.array([7, 3, 7]), [10**30, 1, 10**30], np.array([True, False, True]), np.array([7, 3, 7.0])):
        got = fast(labels, np.array([1, 2, 4], np.float32))
        assert (got.dtype, got.tolist()) == (np.float32, [5, 2, 5])
    assert fast(np.array([-100, 100, -100] * 20, np.int8), np.ones(60))[:2].tolist() == [40, 20]


def test_keys_of_different_types_and_computed_keys_are_exact():
    pairs = compile_export(answer(rule("i->", applied(compared((x, "<", y)), ONE))))
    assert pairs(np.array([2**53]), np.array([2**53 + 1], np.uint64)) == 1
    assert pairs(np.array([2.0**53]), np.array([2**53 + 1])) == 1
    near = compile_export(answer(applied(compared((x, "<", total("i,->i", (1, x), (1, ONE)))), y)))
    for times in (2**62 + np.array([0, 1, 2]), np.array([253, 254, 255], np.uint8)):
        assert near(times, np.ones(3)).tolist() == [1, 2, 3]


SECONDS = 1_700_000_000 + np.arange(3)


def below(key, bound):
    """For each i, the sum of the third input over the j with key[j] < bound[i]."""
    return answer(applied(compared((key, "<", bound)), leaf(2, (0,))), [*VECTORS, "weights[n]"])


def in_float32(run, found, *keys):
    return run(found, *map(np.array, keys), np.array([1, 2, 4], np.float32)).tolist()


def test_arithmetic_on_keys_has_their_precision_and_not_that_of_the_weights(run):
    shifted = below(x, total("i,->i", (1, y), (Fraction(1, 10), ONE)))
    assert in_float32(run, shifted, SECONDS, SECONDS) == [1, 3, 7]
    assert in_float32(run, shifted, [0.1000000005, 5, 7], [0.0, 6, 2]) == [0, 3, 1]
    places = each("number", "i->i", step(Positions, "->i", shape=[N], start=NIL, step=1))
    assert in_float32(run, below(total("i,i->i", (1, x), (-1, places)), y), SECONDS + np.arange(3), SECONDS) == [
        0,
        1,
        3,
    ]
    ratios = each("divide", "i,i->i", x, y)
    assert in_float32(run, below(ratios, ratios), [10001, 10002, 3], [10000, 10001, 1]) == [2, 0, 3]


def test_integer_keys_keep_their_ties_and_do_not_wrap(run):
    assert in_float32(run, below(total("i->i", (Fraction(7, 10), x)), y), [90, 170, 350], [63, 119, 245]) == [0, 1, 3]
    squares = below(rule("i,i->i", x, x), rule("i,i->i", y, y))
    assert in_float32(run, squares, [2**32, 5, 7], [3, 6, 2**33]) == [0, 2, 7]


def test_an_integer_ratio_is_not_rounded_down(run):
    floors = each("floor", "i->i", total("i->i", (Fraction(7, 10), x)))
    assert run(answer(floors, ["x[n]"]), np.array([90.0, 170, 350])).tolist() == [63, 119, 245]


def test_complex_labels_are_grouped(run):
    found = answer(applied(compared((x, "==", x)), y), ["x[n] complex", "y[n]"])
    assert run(found, np.array([1j, 2j, 1, 1j, -1j]), 2.0 ** np.arange(5)).tolist() == [9, 2, 4, 9, 16]


def test_keys_beyond_floats_stay_exact_or_are_refused(torch):
    times, weights = 2**60 + np.arange(3), np.array([1.0, 2, 4])
    whole, half = (below(x, total("i,->i", (1, y), (shift, ONE))) for shift in (1, Fraction(1, 2)))
    for fast in (compile_export(whole), compile_export(half), torch_function(whole)):
        assert fast(times, times, weights).tolist() == [1, 3, 7]
    with pytest.raises(ValueError, match="integers beyond 2"):
        torch_function(half)(times, times, weights)


def test_a_convolution_of_integers_gives_integers(run):
    u, v = 1.0 * (RNG.random((2, 400)) < 0.02)
    cyclic = convolution(y, x, NIL, 1, -1, True)
    wanted = v[np.arange(400)[:, None] - np.arange(400)] @ u
    assert np.array_equal(run(answer(cyclic), u, v), wanted)


def test_counts_are_exact():
    counts = applied(compared((x, "<", x)), ONE)
    fifth_powers = compile_export(answer(rule("i->", step(Raised, "i->i", counts, exponent=5)), ["x[n]"]))
    assert fifth_powers(RNG.permutation(5000)) == sum(i**5 for i in range(5000))
    pairs = compile_export(answer(rule("i->", counts), ["x[n]"]))
    assert pairs(RNG.permutation(10_003).astype(np.float32)) == math.comb(10_003, 2)


@pytest.mark.parametrize("sign", ["==", "!=", "<"])
def test_conditions_are_compared_with_each_other(run, sign):
    text, (u, v) = f"sum((x > 0) {sign} (y > 0))", RNG.normal(size=(2, 20))
    assert run(chosen(text, *VECTORS), u, v) == eval(text, {"x": u, "y": v})


X, W_INPUTS = leaf(2, (0, 1)), ["x[n]", "y[n]", "X[n,m]", "w integer"]
LEAKS = [
    over_span(Scan, None, NIL, y),
    over_span(Scan, NIL + 1, None, y),
    over_span(Window, NIL, NIL + 3, y),
    over_span(Window, -W, NIL, y),
    over_span(Scan, None, NIL + 1, total("->", (Fraction(-1, 2), ONE)), y, subscripts=",j->i", decay="power"),
    over_span(Scan, None, NIL + 1, total("i->i", (-1, x)), x, y, subscripts="i,j,j->i", decay="exponential"),
    applied(compared((x, "==", x)), y),
    applied(compared((x, "<", x), (each("floor", "i->i", x), "==", each("floor", "i->i", x))), y),
    applied(compared((x, "<", x), (rule("ij->i", X), ">=", rule("ij->i", X))), y),
    convolution(y, rule("ij->j", X), NIL, 1, 1, length=N - M + 1),
    step(ChunkedScan, "id,jd,j->i", X, rule("i,ij->ij", y, X), x, axis=0, span=Span(None, NIL + 1)),
]


@pytest.mark.parametrize("program", LEAKS)
def test_an_entry_has_no_effect_where_it_is_not_summed(run_each, program):
    rng = np.random.default_rng(0)
    keys, weights, matrix = rng.integers(1, 30, 100) / 4, rng.random(100), rng.random((100, 2))
    keys[50] = 4
    found = answer(program, W_INPUTS)
    holds = compile_export(found)(keys, np.arange(100.0) == 50, matrix, 40) != 0
    assert 0 < holds.sum() < len(holds)
    with_nan = np.where(np.arange(100) == 50, np.nan, weights)
    plain, spoiled = run_each(found, (keys, weights, matrix, 40), (keys, with_nan, matrix, 40))
    assert np.array_equal(spoiled, np.where(holds, np.nan, plain), equal_nan=True)


def test_two_exponents_do_not_overflow(run):
    times, weights = 1000.0 * np.arange(5) + [0, -999, 0, -999, 0], np.array([1.0, -2, 3, -4, 5])
    program = step(ComparedSum, "ij,i,j,j->i", compared((x, "<", x)), total("i->i", (-1, x)), x, y)
    assert run(answer(program), times, weights) == pytest.approx([0, 1 / math.e, 0, 3 / math.e, 0])


def test_a_centre_is_finite_and_amid_the_data(run):
    data = 1e6 + RNG.normal(size=(200, 3))
    data[0, 0], data[4, 1], data[:, 2] = np.nan, 1e300, np.inf
    centres = run(answer(step(Centre, "ij->j", leaf(0, (0, 1))), ["X[n,m]"]), data)
    assert centres == pytest.approx([1e6, 1e6, 0], abs=1)


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("A[n,n] symmetric", [[1, 0.1 + 0.2], [0.3, 1]], [[1, 2], [3, 1]]),
        ("A[n,n] hollow", [[0, 2], [3, 0]], [[0, 2], [3, 1]]),
        ("A[n,n] binary", [[0, 1], [1, 1]], [[0, 2], [1, 1]]),
        ("A[n,n] centered", [[0.3, 2], [-0.1 - 0.2, -2]], [[1, -1], [1, -1]]),
        ("A[n,n] distinct", [[1, 2], [3, 4]], [[1, 2], [3, 1]]),
    ],
)
def test_properties_are_checked_on_request(run_each, declared, good, bad):
    found = answer(rule("ij->", leaf(0, (0, 0))), [declared])
    good, bad = np.array(good, float), np.array(bad, float)
    passed, unchecked, refused = run_each(found, (good, True), (bad,), (bad, True))
    assert (passed, unchecked) == (pytest.approx(good.sum()), bad.sum())
    assert f"A is declared {declared.split()[1]}, but it is not" in refused


def test_sizes_and_complex_entries_outside_the_claim_are_refused(run_each):
    found = answer(rule("i->", x), ["x[n]", "w integer"], conditions=(N - M,), assumes_real=True)
    refused = {
        "n - w >= 0": (np.ones(3), 4),
        "w >= 0": (np.ones(3), -1),
        "w must be an integer": (np.ones(3), 1.5),
        "Declare it complex": (np.array([1j, 2]), 1),
    }
    value, *messages = run_each(found, (np.ones(3), 3), *refused.values())
    assert value == 3
    for message, wanted in zip(messages, refused, strict=True):
        assert wanted in message


def test_real_inputs_stay_real_beside_complex_ones(run):
    roots = each("sqrt", "i->i", x)
    found = answer(total("i,->i", (1, roots), (1, rule("i,i->", x, y))), ["x[n]", "y[n] complex"])
    with np.errstate(invalid="ignore"):
        got = run(found, np.array([4.0, -1]), np.array([1j, 2]))
    assert got[0] == 4j
    assert np.isnan(got[1])


def test_a_sum_is_updated_in_place_only_once_it_has_its_type_and_its_own_memory():
    matrix = leaf(2, (0, 0))
    program = total("ij,i,j,i->ij", (1, matrix), (1, x), (2, x), (-1, y))
    found = answer(total("ij,j,i->ij", (2, program), (1, y), (-1, x)), [*VECTORS, "A[n,n]"])
    assert "-=" in numpy_export.render(found)
    for kinds in itertools.product([1, 1j], repeat=3):
        u, v, given = (kind * RNG.normal(size=shape) for kind, shape in zip(kinds, [3, 3, (3, 3)], strict=True))
        got = compile_export(found)(u, v, given)
        assert np.allclose(got, 2 * (given + (u - v)[:, None] + 2 * u) + v - u[:, None])


def test_a_function_overwrites_only_what_is_not_needed_again():
    gap, product = total("i,i->i", (1, x), (-1, y)), rule("i,i->i", x, y)
    terms = [(1, each("exp", "i->i", argument)) for argument in (x, gap, product)]
    found, (u, v) = answer(total("i,i,i,i->i", *terms, (1, gap))), RNG.normal(size=(2, 3))
    assert "in_place(np.exp, x * y)" in numpy_export.render(found)
    assert np.allclose(compile_export(found)(u, v), np.exp(u) + np.exp(u - v) + np.exp(u * v) + u - v)


def test_only_a_spare_array_is_divided_in_place():
    windows = over_span(Window, NIL - 1, NIL + 1, over_span(Window, NIL, NIL + 3, x))
    means, inputs = total("i->i", (Fraction(1, 6), windows)), RNG.integers(0, 9, (2, 7)).astype(object)
    for program, is_in_place in ((means, True), (rule("i,i->i", means, windows), False)):
        assert (" /= " in numpy_export.render(answer(program))) == is_in_place
        fast, wanted = compile_export(answer(program)), program_value(program, inputs, (7,))
        assert np.all(fast(*inputs) == wanted)
        assert np.allclose(fast(*inputs.astype(float)), wanted.astype(float))


def test_a_key_is_sorted_once_for_all_its_comparisons():
    relations = [compared((x, "<", x)), compared((y, ">=", x)), compared((x, ">", x), (y, "<", y))]
    program = total("i,i,i->i", *((1, applied(relation, y)) for relation in relations))
    assert numpy_export.render(answer(program)).count("presort_key(x)") == 1
    inputs = RNG.integers(0, 5, (2, 12)).astype(object)
    assert np.all(compile_export(answer(program))(*inputs) == program_value(program, inputs, (12,)))


def test_several_results_share_their_steps():
    shared = each("exp", "i->i", x)
    found = answer(shared, others=(answer(rule("i,i->", shared, y)), answer(shared)))
    first, second, third = compile_export(found)(np.zeros(2), np.ones(2))
    assert (first.tolist(), second, third.tolist()) == ([1, 1], 2, [1, 1])
    assert not np.shares_memory(first, third)
    for export, call in ((numpy_export, "exp(x)"), (torch_export, "= exponential(x)"), (matlab, "exp(x)")):
        assert export.render(found).count(call) == 1
    whole = answer(rule("i->", x), others=(answer(rule("i,i->i", x, y)),))
    assert [np.asarray(each).tolist() for each in compile_export(whole)([1, 2], [3, 4])] == [3, [3, 8]]


def increasing_products(count):
    program = x
    for _ in range(count - 1):
        program = rule("i,i->i", x, over_span(Scan, None, NIL, program))
    return rule("i->", program)


def two_back(count):
    """Each round reads the last two, and a value from the middle is used again at the end."""
    values = [x, y]
    for _ in range(count):
        values.append(total("i,i->i", (1, rule("i,i->i", x, values[-1])), (-1, values[-2])))
    return total("i,i,i->i", (1, values[-1]), (2, values[-2]), (3, values[count // 2]))


def in_either_order(count):
    program = y
    for number in range(count):
        factors = (x, program) if number % 3 else (program, x)
        program = total("i,i->i", (1, rule("i,i->i", *factors)), (-1, over_span(Scan, None, NIL, program)))
    return program


def test_a_loop_takes_factors_in_either_order_and_carries_little():
    [loop] = [item for item in roll_repeats([in_either_order(9)]) if isinstance(item, Repeat)]
    assert (loop.rounds, len(loop.carried)) == (8, 1)


@pytest.mark.parametrize("program", [increasing_products(25), two_back(30), in_either_order(9)])
def test_steps_that_repeat_are_a_loop(run, program):
    inputs = [np.array([Fraction(1 + (i * step) % 5, 4) for i in range(27)]) for step in (1, 2)]
    wanted = program_value(program, inputs, (27,)).astype(float)
    assert run(answer(program), *(each.astype(float) for each in inputs)) == pytest.approx(wanted)


@pytest.mark.parametrize("export", [numpy_export, torch_export, matlab])
def test_a_long_chain_is_no_longer_than_a_short_one(export):
    def lines(rounds):
        matrix = leaf(0, (0, 1))
        vector = rule("ij->j", matrix)
        for _ in range(rounds):
            vector = rule("ij,i->j", matrix, rule("ij,j->i", matrix, vector))
        return len(export.render(answer(rule("i,i->", vector, vector), ["A[n,m]"])).splitlines())

    assert lines(1000) == lines(10) < 200


def test_the_header_gives_the_gain_and_the_warnings():
    source = Source("formula", "x", cost=Cost.of([loops_over((0,))]))
    text = numpy_export.render(answer(x, source=source, gain="constant", warnings=("It loses 5 digits.",)))
    assert "Cheaper by a constant factor" in text
    assert "Warning:     It loses 5 digits." in text


def test_masked_entries_are_refused_and_int64_objects_do_not_overflow():
    fast = compile_export(answer(rule("i,i->", x, x), ["x[n]"]))
    with pytest.raises(ValueError, match="masked entries"):
        fast(np.ma.array([1.0, 2], mask=[True, False]))
    assert fast(np.ma.array([1.0, 2])) == 5
    assert fast(np.array([np.int64(2**40), np.int64(1)], object)) == 2**80 + 1


def test_a_running_sum_keeps_the_digits_of_float32():
    fast = compile_export(answer(over_span(Scan, None, NIL + 1, x), ["x[n]"]))
    assert fast(np.full(10**6, 0.1, np.float32))[-1] == pytest.approx(1e5, rel=1e-5)


def test_torch_takes_half_precision_and_numpy_arrays(torch):
    mean_square = torch_function(answer(total("->", (Weight.size(0) ** -1, rule("i,i->", x, x))), ["x[n]"]))
    for dtype in (torch.float16, torch.bfloat16):
        got = mean_square(torch.full((100_000,), 3, dtype=dtype))
        assert (got.dtype, got) == (dtype, 9)
    assert mean_square(np.array([1j, 3j])[::-1]) == -5
    assert mean_square([0.1]) == 0.1**2
    with pytest.raises(ValueError, match="masked entries"):
        mean_square(np.ma.array([1.0, 2], mask=[True, False]))


def test_torch_compiles_whole_at_any_size_and_maps_over_batches(torch):
    fast = torch_function(multiplied_out("sum((v @ x)**2 for v in binary(n)) / (n + 1)", ["x[n]"]))
    whole = torch.compile(fast, fullgraph=True, backend="eager")
    for n in range(60, 72):  # more sizes than torch compiles separately
        assert whole(torch.ones(n, dtype=torch.float64)) == pytest.approx(2.0 ** (n - 2) * n)
    assert torch.vmap(fast)(torch.ones(3, 70)).tolist() == pytest.approx([2.0**68 * 70] * 3)


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("clip(A, -1, 2)", "np.clip("),
        ("clip(A - A.T, 1, -1)", "np.clip("),
        ("A + 3 * eye(n)", "identity_matrix("),
        ("sum((A > 0) & (A.T < 2))", "np.count_nonzero("),
        ("triu(A, 2) + A.T", "narrow_integers("),
        ("max(abs(A))", "'shared', 2)"),
        ("roll(A, 1, axis=0) + roll(A, -1, axis=0) + roll(A.T, 7, axis=1) + roll(A, -1, axis=1) - 4 * A", "+= cyclic"),
    ],
)
@pytest.mark.parametrize("kind", [np.float32, Fraction])
def test_what_numpy_has_one_call_for_takes_one_call(text, call, kind):
    answer = chosen(text, "A[n,n]", n=1000)
    integers = np.random.default_rng(0).integers(-4, 5, (5, 5))
    A = integers * Fraction(1) if kind is Fraction else integers.astype(kind)
    found = compile_export(answer)(A)
    assert call in numpy_export.render(answer).partition("def fast")[2].partition("\n\n\n")[0]
    assert np.array_equal(found, eval(text, {**vars(np), "A": integers, "n": 5}))
    assert np.array_equal(A, integers)
    assert np.ndim(found) == 0 or found.dtype == A.dtype


def test_the_logarithm_of_a_determinant_that_overflows():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    fast = identity_search.find("slogdet(A)[1]", ["A[b,n,n]"], method="derive")
    matrices = 1e9 * np.random.default_rng(0).normal(size=(2, 40, 40))
    for given in (matrices, torch.tensor(matrices)):
        assert np.allclose(np.asarray(fast(given)), np.linalg.slogdet(matrices)[1])


def test_gradients_at_a_distance_of_zero_and_on_a_saturated_sigmoid():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    fast = identity_search.find("sum(norm(X[:, None] - X, axis=2)) + sum(sigmoid(X))", ["X[n,d]"], method="derive")
    points = torch.tensor([[-200.0, 1], [3, 200], [0.5, 2]], requires_grad=True)
    typed = torch.cdist(points, points).sum() + points.sigmoid().sum()
    assert torch.allclose(*(torch.autograd.grad(value, points)[0] for value in (fast(points), typed)), atol=1e-5)


def test_a_rolling_variance_of_float32_keeps_its_digits_on_a_trend():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    fast = identity_search.find("[var(x[i:i + w]) for i in range(n - w + 1)]", ["x[n]", "w integer"], method="derive")
    series = (np.arange(20_000) + np.random.default_rng(0).normal(size=20_000)).astype(np.float32)
    wanted = np.lib.stride_tricks.sliding_window_view(series.astype(float), 5).var(axis=1)
    for found in (fast(series, 5), fast(torch.tensor(series), 5).numpy()):
        assert found.dtype == np.float32 and np.allclose(found, wanted, rtol=1e-4)


def test_a_series_beside_a_tensor():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    pandas = pytest.importorskip("pandas", reason="pandas is not installed")
    assert torch_function(answer(rule("i,i->", x, y)))(torch.ones(2), pandas.Series([2.0, 3])) == 5


def test_none_is_no_number():
    with pytest.raises(ValueError, match="must hold numbers"):
        compile_export(answer(rule("i,i->", x, y)))([1, None], [1, 2])
