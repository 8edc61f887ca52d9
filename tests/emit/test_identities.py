"""Forms with inverses as text, LaTeX and SymPy: how they read, that they mean their value, and what they state."""

import json
import random
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy
from exported import latex_pages, needs_pdflatex
from forms import chosen
from oracle import random_inputs
from reader import read

import identity_search
from identity_search.derive.identities import STATED
from identity_search.emit import latex, text
from identity_search.emit import sympy as to_sympy
from identity_search.emit.maths.latex_prose import prose
from identity_search.emit.maths.slow.reading import shown_reading
from identity_search.ir.answer import Source
from identity_search.read.lower import lower
from identity_search.read.printing import formula_text
from identity_search.store import result_file

INPUTS = ("U[n,d]", "X[d,n]", "A[n,n]", "B[d,d]", "x[n]", "y[n]", "u[d]", "T[m,d,d]", "M[m,d]", "s")
SIZE = 3
NUMPY = {name: getattr(np, name) for name in ("diag", "eye", "outer", "log", "tril", "triu", "delete")}
NUMPY |= {name: getattr(np.linalg, name) for name in ("inv", "solve", "det")}
WOODBURY = "y @ solve(U @ U.T + diag(x), y) + log(abs(det(U @ U.T + diag(x))))"
READS = {
    WOODBURY: "𝐈 + Uᵀ·Diag(x)⁻¹·U",
    "solve(X.T @ X + s * eye(n), X.T @ u)": "Xᵀ·(s·𝐈 + X·Xᵀ)⁻¹·u",
    "[log(abs(det(U.T @ U + outer(a, a)))) for a in M]": "log|det(Uᵀ·U)| + log|1 + diag(M·(Uᵀ·U)⁻¹·Mᵀ)|",
    "[y[i] - U[i] @ solve(B - outer(U[i], U[i]), u) for i in range(n)]": "1 − diag(U·B⁻¹·Uᵀ)",
    "inv(diag(x) + outer(y, y))": "Diag(x)⁻¹ − (y/x)·(y/x)ᵀ/(1 + sum(y²/x))",
    "diag(inv(diag(x) + s * U @ U.T / n))": "diag(",
    "solve(diag(x), U)": "U[i,j]/x[i]",
    "[inv(T[i]) @ M[i] for i in range(m)]": "= T[i]⁻¹·M[i]\n",
    "[solve(B + a * eye(d), u) for a in x]": "(B + x[i]·𝐈)⁻¹·u",
    "[det(a * B.T - 2 * T[0]) for a in x]": " − 2·",
    "[solve(delete(U, i, 0).T @ delete(U, i, 0) + B, delete(U, i, 0).T @ delete(y, i)) @ U[i] for i in range(n)]": "/",
    "solve(tril(A) + eye(n) * 99, x)": "⁻¹·x",
    "[inv(a) for a in T]": "= T[i]⁻¹\n",
    "inv(U.T @ U + s * eye(d)).T @ X": "⁻¹·X\n",
    "inv(A + A.T).T @ x": "⁻¹·x\n",
    "inv(X @ A @ X.T).T @ u": "ᵀ·u\n",
}


@cache
def example(formula):
    """The answer, exact inputs, and the value that NumPy gives the formula."""
    answer = chosen(formula, *INPUTS)
    values = random_inputs(answer.signature, (SIZE,) * 3, random.Random(1))
    return answer, values, by_numpy(formula, values)


def by_numpy(formula, values):
    floats = {name: np.asarray(value, dtype=float) for name, value in values.items()}
    return np.asarray(eval(formula, NUMPY | floats | dict.fromkeys("nmd", SIZE)), dtype=float)


def flowing(answer):
    return " ".join(text.render(answer).split())


@pytest.mark.parametrize(("formula", "expected"), READS.items())
def test_the_text_reads_as_in_a_paper_and_means_the_value(formula, expected):
    answer, values, wanted = example(formula)
    printed = text.render(answer)
    assert expected in printed and "[i = j]" not in printed and "𝟏" not in printed
    assert np.allclose(np.ravel(read(printed, values, SIZE, wanted.shape)).astype(complex), wanted.ravel()), printed


def test_brackets_stay_where_the_order_of_products_is_the_gain():
    assert "·(X·x)" in text.render(chosen("U @ inv(B) @ X @ x", *INPUTS))


@pytest.mark.parametrize("formula", list(READS)[:2])
def test_sympy_gives_the_value(formula):
    answer = example(formula)[0]
    values = random_inputs(answer.signature, (2, 2, 2), random.Random(1))
    given = {sympy.Symbol(dim): 2 for dim in "ndm"} | {sympy.Symbol("s"): values["s"]}
    given |= {sympy.IndexedBase(name): sympy.Array(each.tolist()) for name, each in values.items() if np.ndim(each)}
    value = to_sympy.expression(answer).subs(given).doit()
    wanted = by_numpy(formula.replace("eye(n)", "eye(2)"), values)
    assert np.allclose(np.array(value.tolist() if wanted.shape else value, dtype=float), wanted)


def test_each_format_states_the_identities_and_their_conditions():
    answer = example(WOODBURY)[0]
    printed = flowing(answer)
    assert "Woodbury identity: (A + U·V)⁻¹ = A⁻¹ − " in printed and "if A is invertible" in printed
    assert "determinant lemma" in printed and "conditions of the identities hold" in printed
    assert "Woodbury identity: $(A + U\\,V)^{-1} = " in latex.render(answer)
    stated = json.loads(result_file.render(answer))["identities_text"]
    assert ("Woodbury identity", "A is invertible") in [(each["name"], each["condition"]) for each in stated]


def test_a_fallback_is_promised_only_where_there_is_one():
    answer = example(WOODBURY)[0]
    assert "computes as typed what fails" in flowing(answer)
    assert "Fallback" not in flowing(replace(answer, repairs=()))
    plain = flowing(example("[inv(a) for a in T]")[0])
    assert "Fallback" not in plain and "Identity" not in plain and "wherever" not in plain


@pytest.mark.parametrize(
    ("plain", "typeset"),
    [
        ("no entry of d is 0", "no entry of $d$ is $0$"),
        ("Xᵀ·X⁻¹, or a·b for a wide X.", r"$X^{\top}\,X^{-1}$, or $a\,b$ for a wide $X$."),
        ("det A = Π_i λ₁^(j·k)", r"$\operatorname{det} A = \prod _{i} \mathnormal{\lambda }_{1}^{j\,k}$"),
    ],
)
def test_the_mathematics_in_a_sentence_is_set_as_such(plain, typeset):
    assert prose(plain) == typeset


@needs_pdflatex
def test_every_identity_compiles(tmp_path):
    answers = [example(formula)[0] for formula in READS]
    answers.append(replace(answers[0], rules=tuple(rule.name for rule in STATED)))
    pages = [latex.render(answer) for answer in answers]
    assert r"\langle\mathrm" not in pages[-1]  # the stand-in for a sign that has no spelling
    assert latex_pages(tmp_path, pages) > 0


@pytest.mark.parametrize("formula", READS)
def test_a_reading_with_inverses_is_shown_in_matrices_and_keeps_its_value(formula):
    answer, values, wanted = example(formula)
    reading = formula_text(lower(formula, answer.signature))
    shown = shown_reading(replace(answer, source=Source("python", "slow.py:f", "f", reading=reading)))
    assert shown.count(" for ") <= formula.count(" for "), shown
    assert np.allclose(by_numpy(shown, values), wanted), shown


def test_a_kronecker_product_is_shown_as_one_with_its_factors_in_order():
    answer = chosen("inv(kron(B, A.T))", *INPUTS)
    assert re.search(r"= \(?B⁻¹\)?⊗\(", text.render(answer))
    reading = formula_text(lower("inv(kron(B, A.T))", answer.signature))
    shown = shown_reading(replace(answer, source=Source("python", "slow.py:f", "f", reading=reading)))
    assert "kron(B, A.T)" in shown


def test_a_size_at_which_an_identity_pays_is_suggested_and_gives_the_promised_cost():
    formula, inputs = "solve(U @ U.T + diag(x), y)", ["U[n,d]", "x[n]", "y[n]"]
    suggestion = "with `--size d=10`, the Woodbury identity gives O(n·d² + d³)"
    assert suggestion in " ".join(str(identity_search.find(formula, inputs)).split())
    assert "O(n·d² + d³) instead of" in flowing(chosen(formula, *inputs, n=1000, d=10))
    assert "--size" not in str(identity_search.find(formula, inputs, size={"d": 1000}))


def test_a_mask_of_positions_is_no_tie():
    formula = "inv([[A[i, j] * (i <= j + 1) + (i == j) for j in range(n)] for i in range(n)])"
    assert "ties its indices" not in str(identity_search.find(formula, ["A[n,n]"]))
