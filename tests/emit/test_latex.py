import random
from dataclasses import replace
from functools import reduce

import pytest
from answers import HSIC, RBM1, SYM, derived, random_answer
from click.testing import CliRunner
from exported import latex_pages, needs_pdflatex
from handmade import NIL, PROGRAMS, handmade, over_span, total, x
from programs import RBM2
from random_formulas import INPUTS, random_formula

from identity_search.cli.main import main
from identity_search.emit import latex
from identity_search.emit.maths.latex_names import spellings
from identity_search.emit.maths.slow.slow_side import slow_side
from identity_search.errors import BadInput
from identity_search.ir.answer import Source
from identity_search.ir.weight import Weight
from identity_search.ops.scan import Scan

NAMES = ["N", "S", "E", "I", "lambda_", "α", "alpha", "x_1", "x_1_2", "_", "é", "ж", "数据", "a_long_name", "Δt"]
LOOPS = [
    "[[A[a, b] * sum(x[c] for c in range(n) if c not in (a, b) or a == b) for b in range(n)] for a in range(n)]",
    "mean(sum(((R * A) @ x)**2) for R in bernoulli(1 / 3, (n, n))) + mean((z @ x)**2 for z in normal(n))",
    "np.einsum('ab,b->a', A, x) + A.sum(0) * 0.5 - diag(outer(x, x)) / A.shape[0] + ones(n) * 1e-7",
    "sum(prod(A[p[t], p[(t + 1) % 3]] for t in range(3)) for p in permutations(range(n), 3)) / comb(n, 3)",
    "sum(x[p[a]] * x[a] for p in permutations(range(n)) for a in range(n)) / factorial(n)",
    "sum((x[a] if not a != b else 2 * x[b]) for a, b in product(range(n), repeat=2)) * 2**-n",
    "trace(matrix_power(A + eye(n), 3)) + sum(A[:, a] @ x[None, :].T for a in range(n))[0]",
    " + ".join(f"{t} * sum(x**{t})" for t in range(1, 40)),
]


@needs_pdflatex
@pytest.mark.parametrize(("options", "width"), [("10pt", "page"), ("12pt", "page"), ("11pt,twocolumn", "column")])
def test_long_answers_fit_the_page_and_break_across_pages(tmp_path, options, width):
    hsic, n = derived(*HSIC), Weight.size(0)
    wide = [Weight.of(7**300), (n + 1) ** 30 + 1, Weight.falling(0, 25) ** -1]
    answers = [
        derived(RBM2, "A[n,m]", k=6),
        derived(SYM, "x[n]", k=16),
        derived("sum(chain([A, A.T], k))", "A[n,m]", k=120),
        *(replace(hsic, program=total("->", (weight, hsic.program))) for weight in wide),
        *map(handmade, PROGRAMS),
        replace(handmade("running mean"), program=reduce(lambda v, _: over_span(Scan, None, NIL, v), range(9), x)),
    ]
    assert latex_pages(tmp_path, [latex.render(answer, width) for answer in answers], options) > 4


@needs_pdflatex
def test_every_notation_compiles(tmp_path):
    answers = [random_answer(random.Random(seed)) for seed in range(60)]
    answers += [derived(formula, "A[n,n]", "x[n]") for formula in LOOPS]
    for seed in range(60):  # the fast side is of no interest here
        source = Source("formula", random_formula(random.Random(seed)))
        answers.append(replace(derived("sum(A)", *INPUTS), source=source))
    answers.append(derived("sum(exp(v @ x) for v in signs(n))", "x[n]", taylor=4))
    assert latex_pages(tmp_path, map(latex.render, answers)) > 4


@needs_pdflatex
def test_any_legal_name_compiles_and_users_text_stays_text(tmp_path):
    answers = [derived(f"sum({name}[j]**2 * {name}[j] for j in range(n))", f"{name}[n]") for name in NAMES]
    answers += [derived(f"sum(sum(x**2) for v in binary({name}))", f"x[{name}]") for name in NAMES]
    hostile = "a\n\\no{$&%#^^M\r\\no"
    answers.append(replace(answers[0], source=Source("python", hostile, hostile), notes=(hostile,)))
    assert latex_pages(tmp_path, map(latex.render, answers)) > 1


def test_different_names_look_different():
    names = [*NAMES, "lambda", "λ", "x1", "x_", "x", "x__1", "Α", "A"]
    assert len(set(spellings(names).values())) == len(names)


@pytest.mark.parametrize(
    ("target", "k", "slow"),
    [
        ((RBM1, "x[n]"), 3, r"\sum_{v \in \{0,1\}^{n}} (v^{\top} x)^{3}"),
        ((SYM, "x[n]"), 3, r"\sum_{S \in \binom{[n]}{3}} \prod_{i \in S} x_{i}"),
        (HSIC, None, r"\operatorname*{mean}_{\substack{{a,b,c,d < n} \\ {\text{distinct}}}} K_{ab} (L_{ab} - 2"),
        (("sum(x[a] * x[b] for a in range(n) for b in range(a))", "x[n]"), None, r"\sum_{b = 0}^{a - 1} x_{a} x_{b}"),
        (("sum(a @ b for a, b in zip(A, B))", "A[n,m]", "B[n,m]"), None, r"a^{\top} b"),
        (("sum(sum(M**2) for M in [A, B])", "A[n,m]", "B[n,m]"), None, r"M^{\circ 2}"),
        (("sum(chain([A, A.T], k))", "A[n,m]"), 5, r"(A A^{\top})^{2} A"),
        (("sum((A * A) @ A.T - (A @ A.T - eye(n)))", "A[n,m]"), None, r"(A \circ A) A^{\top} - (A A^{\top} - \mathbf"),
    ],
)
def test_the_slow_side_is_set_as_mathematics(target, k, slow):
    assert slow.replace(" ", "") in latex.render(derived(*target, k=k)).replace(" ", "")


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("np.sum(A, axis=0)", "sum(A, axis=0)"),
        ("A.T.dot(x).mean()", "mean(A.T @ x)"),
        ("numpy.trace(np.dot(A, A.transpose()))", "trace(A @ A.T)"),
        ("np.linalg.matrix_power(A, 3)", "matrix_power(A, 3)"),
        ("np.square(A)", "A**2"),
        ("\ufeff  sum(x)\u00a0+\r\n\t1  # it's a comment (\r\n", "sum(x) + 1"),
    ],
)
def test_spellings_are_set_alike(typed, plain):
    assert slow_side(derived(typed, "A[n,n]", "x[n]")) == slow_side(derived(plain, "A[n,n]", "x[n]"))


@pytest.mark.parametrize(
    ("name", "slow"),
    [
        ("count", r"\sum_{a \in x} [a > 0]"),
        ("inverse", r"X (X^{\top} X)^{-1}"),
        ("window", r"& \operatorname{sum}(x_{i {:} i + w}) ="),
        ("entries of a matrix", r"\frac{X}{1 + u^{2}}"),
    ],
)
def test_the_wider_language_is_set_as_mathematics(name, slow):
    assert slow.replace(" ", "") in latex.render(handmade(name)).replace(" ", "")


@pytest.mark.parametrize("width", ["narrow", 20, "nan", None])
def test_a_bad_width_is_refused(width):
    with pytest.raises(BadInput, match="page, column, or a number"):
        latex.render(handmade("count"), width)


@needs_pdflatex
def test_a_function_that_was_read_shows_its_formulas(tmp_path):
    first, second = (
        replace(each, source=Source("python", "f", "f", reading=each.source.text))
        for each in map(handmade, ("count", "mean"))
    )
    printed = latex.render(replace(first, others=(second,)))
    assert "[a > 0]" in printed and r"\lVert" in printed
    assert latex_pages(tmp_path, [printed]) == 1


def test_the_width_is_an_option_of_the_commands(tmp_path):
    saved, words = str(tmp_path / "saved.json"), ["--format", "latex", "--width", "column"]
    found = CliRunner().invoke(
        main, ["find", "--target", "sym", "--k", "5", "--method", "derive", "--out", saved, *words]
    )
    assert found.stdout == CliRunner().invoke(main, ["export", saved, *words]).stdout
    assert found.stdout.count("\n&") > CliRunner().invoke(main, ["export", saved, *words[:2]]).stdout.count("\n&") > 0
    assert "Add --format latex" in CliRunner().invoke(main, ["export", saved, *words[2:]]).stderr


def test_the_fast_side():
    fast = r"2^{n-3}\bigl(\operatorname{sum}(x)^{3}+3\operatorname{sum}(x)\operatorname{sum}(x^{2})\bigr)"
    assert fast in latex.render(derived(RBM1, "x[n]", k=3)).replace(" ", "")


@needs_pdflatex
def test_the_form_for_notebooks_is_one_short_display(tmp_path):
    short, long = latex.for_notebook(derived(RBM1, "x[n]", k=3)), latex.for_notebook(derived(SYM, "x[n]", k=16))
    assert "more lines" in long and "more lines" not in short
    assert all(each.count("$") == 4 and each.count("\n") < 32 for each in (short, long))
    assert latex_pages(tmp_path, [r"\hfuzz=\maxdimen", short, long]) >= 1
