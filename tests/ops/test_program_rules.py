"""Each rule on programs, on random operands: it fires, and plain Python loops give the same value before and after."""

import random
from fractions import Fraction

import numpy as np
import pytest
from by_loops import program_value
from random_steps import NIL, Drawing, N, example_of, is_close

from identity_search.emit.code import library_calls
from identity_search.emit.maths.fast import simplified
from identity_search.emit.numpy import NumPy, compile_export
from identity_search.ir.meaning import meaning
from identity_search.ir.monoids import MAX, MIN
from identity_search.ir.rewrite import rewrite_graph
from identity_search.ir.tree import ONE, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine
from identity_search.ops.comparison import ComparedSum, Comparison, Ranking, Sorted
from identity_search.ops.contraction import Rule
from identity_search.ops.convolution import Convolution, Lag
from identity_search.ops.entrywise import COMPARISONS
from identity_search.ops.indexing import Gather, Positions, Slice
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.reduction import Centre, Reduce
from identity_search.ops.scan import Scan, Span, Window
from identity_search.ops.solvers import Solution
from identity_search.plan import peepholes, sparse_forms
from identity_search.plan.stored_entries import SparseLowering
from identity_search.verify.oracles.reference import reference_value
from identity_search.verify.precise.number import to_floats

SEEDS = range(6)


def rule(d, result, *operands, where=""):
    parsed = Rule.parse(f"{','.join(letters for letters, _ in operands)}->{result}{where}")
    return result, apply(parsed, *(tree for _, tree in operands), shape=tuple(map(d.dims.get, result)))


def total(d, result, *terms):
    weights = tuple(Weight.of(weight) for weight, _ in terms)
    return result, d.step(Combine, [operand for _, operand in terms], result, weights=weights)


def weight(d):
    return d.rng.choice([1, -1, 2, Fraction(-3, 2)])


def plain(d, letters, **properties):
    return letters, d.array(letters, **properties)


def order(d):
    return f" if i{d.rng.choice(['<', '<=', '>', '>='])}j"


def condition(d, letters):
    return d.each(d.rng.choice(COMPARISONS), d.operand(letters), d.operand(d.some(letters)))


def running_sum(d):
    rest = d.some("ak")
    return rule(d, d.shuffled("i" + rest), d.operand("j" + rest), where=order(d))


def transpose(d):
    return rule(d, d.shuffled("ika"), d.operand("i" + d.some("ka")))


def sum_of_product(d):
    return rule(d, "a" + d.some("k"), rule(d, d.shuffled("ika"), d.operand("ik"), d.operand("ika")))


def crosswise_product(d):
    return total(d, "ik", (1, d.operand("ik")), (weight(d), rule(d, "ki", d.operand("ka"), d.operand("ai"))))


def reduction_of_reduction(d):
    monoid, kept = d.rng.choice([MAX, MIN]), d.some("a")
    inner = d.shuffled("k" + kept)
    return kept, d.step(
        Reduce, [(inner, d.step(Reduce, [d.operand("i" + inner)], inner, monoid=monoid))], kept, monoid=monoid
    )


def summed_diagonal(d):
    diagonal = d.matrix_power("diagonal")
    letters, row = diagonal.operation.result, diagonal.operation.operands[0][-2]
    return rule(d, letters.replace(row, ""), (letters, diagonal))


def rows_times_scan(d):
    batch, decay = d.some("a"), [d.operand("")] * d.rng.randrange(2)
    outer = rule(d, d.shuffled("jck" + batch), d.operand("jc" + batch), d.operand("jk" + batch))
    letters, span = d.shuffled("ick" + batch), Span.running(d.rng.random() < 0.5, d.rng.random() < 0.5)
    scan = d.step(Scan, [*decay, outer], letters, axis=letters.index("i"), span=span, decay="power" if decay else None)
    return rule(d, d.shuffled("ik" + batch), (letters, scan), d.operand("ic" + batch))


def laplacian(d):
    diagonal = "ij", rule(d, "ii", plain(d, "i"))[1]
    matrix = total(d, d.shuffled("ij"), (weight(d), diagonal), (weight(d), d.operand("ij")))
    return rule(d, "i", matrix, plain(d, "j"))


def two_running_sums(d):
    x, is_forward = plain(d, "j"), d.rng.random() < 0.5
    scans = [("i", d.step(Scan, [x], "i", axis=0, span=Span.running(is_forward, strict))) for strict in (True, False)]
    return rule(d, "i", *scans)


def two_branches(d):
    left, right, zero = d.operand("ik"), d.operand(d.some("ik")), total(d, "")
    holds = d.each(d.rng.choice(["less", "equal"]), left, right)
    conditions = holds, d.each("not", holds)
    return total(d, "ik", *((1, d.each("where", each, d.operand(d.some("ik")), zero)) for each in conditions))


def two_products(d):
    matrix = d.operand("ik")
    return total(d, "i", *((weight(d), rule(d, "i", matrix, plain(d, "k"))) for _ in range(d.rng.randint(2, 3))))


def determinant(d):
    batch = d.some("a")
    matrix = batch + "cd", d.array(batch + "cd", lambda: Fraction(d.rng.randint(-999, 999), 256))
    return batch, d.step(LinearAlgebra, [matrix], batch, function="det")


def log_determinant(d):
    return d.each("log", d.each("abs", determinant(d)))


def determinant_sign(d):
    return d.each("sign", determinant(d))


def clip(d):
    return d.each("minimum", d.each("maximum", plain(d, "i"), d.constant()), d.operand(""))


def square_of_sum(d):
    base = total(d, "ik", (weight(d), d.operand("ik")), (weight(d), d.operand(d.some("ik"))))
    return rule(d, "ik", base, base)


def square_of_gram(d):
    d.dims["b"], factor = 0, d.array("ik")
    _, gram = rule(d, "ij", ("ik", factor), ("jk", factor))
    return rule(d, d.shuffled("ib"), ("ij", gram), ("jb", gram))


def identity(d):
    ramp = d.integers("i")[1]
    return rule(d, "ij", d.each("number", d.each("equal", ("i", ramp), ("j", ramp))), d.operand("ij"))


def rolled(d):
    places = [(letter, d.step(Positions, [], letter, start=d.start(), step=1)) for letter in "ik"]
    return "", d.step(Gather, [d.operand("jl"), *places], d.shuffled("ik"))


def span_of_ones(d):
    d.dims.update(i=d.length(), j=d.length())
    low, high = d.start(), d.start()
    span = Span(*d.rng.choice([(low, high), (low, None), (None, high)]), d.rng.choice([1, 1, -1, 2]))
    ones = total(d, "j", (1, ("", ONE)))
    return "i", d.step(Window if len(span.ends) == 2 else Scan, [ones], "i", axis=0, span=span)


def compared_sum(d, keys, array):
    signs = tuple(d.rng.choices(["<", "<=", ">", ">="], k=len(keys)))
    relation = d.step(Comparison, [(letter, key) for key in keys for letter in "ji"], "ij", signs=signs)
    return "i", d.step(ComparedSum, [("ij", relation), array], "i")


def ranks(d):
    return compared_sum(d, [d.array("i") for _ in range(d.rng.randint(1, 2))], ("", ONE))


def sum_of_counts(d):
    return rule(d, "", ranks(d)) if d.rng.random() < 0.3 else rule(d, d.some("k"), d.each("number", condition(d, "ik")))


def matched_conditions(d):
    sides = [d.each("number", condition(d, letters)) for letters in ("ik", "k")]
    return d.each("number", d.each(d.rng.choice(COMPARISONS), *sides))


def shared_key(d):
    key = d.array("i")
    return rule(d, "i", compared_sum(d, [key], plain(d, "j")), compared_sum(d, [key, d.array("i")], plain(d, "j")))


def correlations(d):
    batch, lag = d.some("a"), Lag(0, 0, d.start(), d.rng.choice([1, -1]), 1, d.rng.random() < 0.5)
    x, y = d.array("j" + batch), d.array("j" + batch)
    kernels = [(batch + "k", d.array(batch + "k")) for _ in range(2)]
    sums = [d.step(Convolution, [c, ("j" + batch, z)], "i" + batch, lags=(lag,)) for c in kernels for z in (x, y)]
    return total(d, d.shuffled("i" + batch), *((weight(d), ("i" + batch, each)) for each in sums))


def sparse(d, letters="ik"):
    return letters, d.array(letters, lambda: Fraction(d.rng.choice([0, 0, 0, 1, -2, 3])), sparse=True)


def beside_diagonal(d):
    return total(d, "ij", (1, sparse(d, "ij")), (weight(d), ("ij", rule(d, "ii", plain(d, "i"))[1])))


def sparse_triangle(d):
    return rule(d, "ij", sparse(d, "ij"), where=order(d))


def sparse_row(d):
    return "k", d.step(Slice, [sparse(d)], "k", axis=0, start=d.rng.choice([NIL, N - 1]), step=0)


def sparse_plus_constant(d):
    return rule(d, d.some("i"), total(d, "ik", (weight(d), sparse(d)), (weight(d), ("", ONE))), plain(d, "k"))


def sparse_distances(d):
    return rule(d, d.some("i"), d.each("abs", total(d, "ik", (1, sparse(d)), (-1, plain(d, "i")))))


def shifted_differences(d):
    x = plain(d, "i")
    _, centred = total(d, "i", (1, x), (-1, ("", d.step(Centre, [x], ""))))
    return total(d, "ij", (1, ("i", centred)), (-1, ("j", centred)))


def twice_centred(d):
    x = plain(d, "i")
    near = total(d, "i", (1, x), (-1, ("", d.step(Centre, [x], ""))))
    return total(d, "i", (1, near), (-1, total(d, "", (Weight.size(0) ** -1, rule(d, "", near)))))


def local_moments(d):
    return "", d.rng.choice([d.moments, d.group_centres])()


def sorted_product(d):
    key, other = plain(d, "i"), plain(d, "i")
    arranged = d.step(Sorted, [key], "i"), d.step(Sorted, [other, ("i", d.step(Ranking, [key], "i"))], "i")
    return rule(d, "", *(("i", each) for each in arranged))


def nested_multiples(d):
    return total(d, "ik", (weight(d), total(d, "ik", (weight(d), d.operand("ik")))), (weight(d), total(d, "k")))


def ratio_of_multiples(d):
    below = "", d.array("", lambda: Fraction(d.rng.randint(1, 9)))
    return d.each("divide", total(d, "", (2 * weight(d), plain(d, ""))), total(d, "", (Weight.size(0), below)))


def times_zero(d):
    return rule(d, d.some("ik"), total(d, "i"), d.operand("ik"))


def sum_of_deviations(d):
    x = d.operand("ik")
    deviations = total(d, x[0], (1, x), (-(Weight.size(0) ** -1), rule(d, "k", x)))
    return rule(d, d.some("k"), deviations, plain(d, "k"))


def diagonal_by_condition(d):
    ramp = d.integers("i")[1]
    is_diagonal = d.each("equal", ("i", ramp), ("j", ramp))
    chosen = d.each("where", is_diagonal, d.rng.choice([plain(d, "i"), plain(d, "j"), plain(d, "")]), total(d, ""))
    filled = "ij", rule(d, "ii", total(d, "i", (1, ("", ONE))))[1]
    return total(d, "ij", (1, chosen), (2, d.each("number", is_diagonal)), (3, filled))


def inverses_times_sides(d):
    matrices = "acd", d.array("acd", lambda: Fraction(d.rng.randint(-999, 999), 256))
    inverses, columns = ("adc", d.step(LinearAlgebra, [matrices], "adc", function="inv")), d.some("k")
    return rule(d, "ad" + columns, *d.rng.sample([inverses, plain(d, d.some("a") + "c" + columns)], 2))


def uses_of_one_matrix(d):
    matrix = d.regular("cd")
    parts = [
        ("d", d.step(LinearAlgebra, [matrix, d.operand("c")], "d", function="solve")),
        ("c", d.step(Solution, [matrix, d.operand("d")], "c")),
        ("dc", d.step(LinearAlgebra, [matrix], "dc", function="inv")),
        ("", d.step(LinearAlgebra, [matrix], "", function="det")),
    ]
    return total(d, "cd", *((1, each) for each in parts))


def solver(d):
    return "", d.rng.choice([d.solution, d.shifted])()


PEEPHOLES = {
    peepholes.running_sum_as_scan: running_sum,
    peepholes.move_without_contracting: transpose,
    peepholes.merge_contractions: sum_of_product,
    peepholes.merge_reductions: reduction_of_reduction,
    peepholes.trace_power: summed_diagonal,
    peepholes.scan_by_chunks: rows_times_scan,
    peepholes.multiply_around_diagonal: laplacian,
    peepholes.reuse_strict_scan: two_running_sums,
    peepholes.merge_branches: two_branches,
    peepholes.factor_products: two_products,
}
LIBRARY_CALLS = {
    library_calls.share_factors: uses_of_one_matrix,
    peepholes.running_sum_as_scan: running_sum,
    library_calls.use_slogdet: log_determinant,
    library_calls.use_slogdet_sign: determinant_sign,
    library_calls.use_clip: clip,
    library_calls.square_in_place: square_of_sum,
    library_calls.square_as_gram: square_of_gram,
    library_calls.orient_products: crosswise_product,
    library_calls.use_identity: identity,
    library_calls.use_cyclic_slice: rolled,
    library_calls.count_span: span_of_ones,
    library_calls.count_comparison: ranks,
    library_calls.sum_as_integers: sum_of_counts,
    library_calls.compare_as_booleans: matched_conditions,
    library_calls.share_sorts: shared_key,
    library_calls.share_transforms: correlations,
    library_calls.tile_diagonals: lambda d: ("", d.diagonals()),
}
SPARSE_FORMS = {
    sparse_forms.select_diagonal: beside_diagonal,
    sparse_forms.select_triangle: sparse_triangle,
    sparse_forms.pick_by_summing: sparse_row,
    sparse_forms.sum_around_constant: sparse_plus_constant,
    sparse_forms.sum_by_counts: sparse_distances,
}
FOR_READING = {
    simplified.show_inverse: solver,
    simplified.centre_as_zero: shifted_differences,
    simplified.drop_first_centre: twice_centred,
    simplified.drop_local_centre: local_moments,
    simplified.drop_sorting: sorted_product,
    simplified.flatten_sum: nested_multiples,
    simplified.factor_ratio: ratio_of_multiples,
    simplified.drop_product: times_zero,
    simplified.drop_deviations: sum_of_deviations,
    simplified.show_diagonal: diagonal_by_condition,
    simplified.show_solutions: inverses_times_sides,
}


def each_rule(cases):
    return pytest.mark.parametrize(("tested", "draw"), cases.items(), ids=[each.name for each in cases])


def drawn(draw):
    for seed in SEEDS:
        drawing = Drawing(random.Random(f"{draw.__name__} {seed}"), is_long=False, smooth=False)
        yield drawing, example_of(drawing, draw(drawing)[1])


def fired(tested, trace):
    return [each for each in trace if each.rule is tested]


def test_every_rule_has_a_case():
    assert {*PEEPHOLES} == {peepholes.running_sum_as_scan, *peepholes.RULES}
    assert {*LIBRARY_CALLS} == {*library_calls.RULES}
    assert {*SPARSE_FORMS} == {*sparse_forms.SPARSE_FORMS}
    first = {simplified.centre_as_zero, simplified.drop_first_centre, simplified.show_inverse}
    assert {*FOR_READING} == {*first, *simplified.RULES}


@each_rule(PEEPHOLES)
def test_a_peephole_keeps_the_value(tested, draw):
    for drawing, example in drawn(draw):
        [after] = rewrite_graph([tested], [example.answer.program], with_children, None, trace := [])
        assert fired(tested, trace) and after is not example.answer.program
        assert np.array_equal(program_value(after, drawing.values, drawing.sizes), example.wanted)


@each_rule(LIBRARY_CALLS)
def test_a_library_call_keeps_the_value_by_its_meaning_and_by_its_code(tested, draw):
    for drawing, (answer, arguments, wanted) in drawn(draw):
        [after] = library_calls.to_library_calls(NumPy(answer), trace := [])
        assert fired(tested, trace)
        by_meaning = reference_value(meaning(after, answer.signature), drawing.values, drawing.sizes)
        assert is_close(to_floats(by_meaning), wanted)
        assert is_close(compile_export(answer)(*arguments), wanted)
        assert is_close(compile_export(answer)(*(x.astype(float) for x in arguments[:-1]), arguments[-1]), wanted)


@each_rule(SPARSE_FORMS)
def test_a_sparse_form_keeps_the_value(tested, draw):
    for drawing, example in drawn(draw):
        lowering = SparseLowering(example.answer.signature)
        lowering.result(example.answer.program)
        assert fired(tested, lowering.trace)
        for _, before, after in fired(tested, lowering.trace):
            assert np.array_equal(*(program_value(each, drawing.values, drawing.sizes) for each in (before, after)))


@each_rule(FOR_READING)
def test_a_rule_for_reading_keeps_the_value_where_a_centre_is_the_mean(tested, draw):
    for drawing, example in drawn(draw):
        rules = [tested] if tested is simplified.drop_first_centre else [tested, *simplified.RULES]
        [after] = rewrite_graph(rules, [example.answer.program], with_children, None, trace := [])
        assert fired(tested, trace)
        assert np.array_equal(program_value(after, drawing.values, drawing.sizes), example.wanted)
