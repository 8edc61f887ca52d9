"""Reading formulas: spellings, costs, and refusals."""

import pytest

from identity_search.errors import BadInput
from identity_search.ir.signature import Signature
from identity_search.read.lower import lower

SIGNATURE = Signature.parse(["A[n,m]", "S[n,n]", "x[n]", "p"])


def refusal(text, signature=SIGNATURE, **options):
    with pytest.raises(BadInput) as caught:
        lower(text, signature, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "result", "cost"),
    [
        ("p", (), "O(1)"),
        ("A.T", (1, 0), "O(n·m)"),
        ("S @ A", (0, 1), "O(n²·m)"),
        ("sum(S @ S) + sum(A)", (), "O(n³ + n·m)"),
        ("[sum(A[i] @ A[j] for j in range(i)) for i in range(n)]", (0,), "O(n²·m)"),
        ("sum((v @ x)**3 for v in binary(n))", (), "O(n·2ⁿ)"),
        ("sum(v @ A @ h for v in binary(n) for h in signs(m))", (), "O(n·m·2ⁿ⁺ᵐ)"),
        ("mean(sum(R * A) for R in bernoulli(p, (n, m)))", (), "O(n·m·2^(n·m))"),
        ("mean(x @ x[q] for q in permutations(range(n)))", (), "O(n·n!)"),
    ],
)
def test_shape_and_cost_as_written(text, result, cost):
    formula = lower(text, SIGNATURE)
    assert (formula.signature.result, formula.cost.big_o(formula.signature)) == (result, cost)


@pytest.mark.parametrize(
    ("text", "underlined", "advice"),
    [
        ("sum(A @ A)", "A @ A", "[n,m] by [n,m]"),
        ("1 + sum(A * A.T)", "A * A.T", "[n,m] and [m,n]"),
        ("p + trace(A)", "trace(A)", "square"),
        ("sum(x[i] for i in range(m))", "x[i]", "runs over m"),
        ("einsum('ij,ij', A, S) + 1", "einsum('ij,ij', A, S)", "both m and n"),
        ("x[0, 1] + p", "x[0, 1]", "too many indices"),
        ("sum(a)", "a", "Did you mean A?"),
        ("sum(A @ B)", "B", '-i "B[n]"'),
        ("sum(A @ Aᵀ)", "Aᵀ", "A.T"),
        ("p * summ(x)", "summ", "Did you mean sum?"),
        ("sum(x^2)", "x^2", "**"),
        ("A' @ A", "'", ".T"),
        ("A' @ S' @ A", "'", ".T"),
        ("sum(x)²", "²", "**"),
        ("2x", "2", "2 * x"),
        ("A .* A", ".*", "Drop the dot"),
        ("sum(x) = 3", "=", "right-hand side"),
        ("sum((x + 1)", "(", "never closed"),
        ("sum(x)) + (1", ")", "no partner"),
        ("import os", "import", "one expression"),
        ("__import__('os')", "__import__", "not a function"),
        ("1 + x.__class__", "x.__class__", "attribute"),
        ("x.tofile('a')", "x.tofile", "not a method"),
        ("sum(lambda: 1)", "lambda: 1", "--python"),
        ("1 + {1: 2}", "{1: 2}", "not part of"),
        ("sum(sqroot(x))", "sqroot", "Did you mean sqrt?"),
        ("sum(np.argsort(x))", "np.argsort", "depend on values"),
        ("sum(x[x[i]] for i in range(n))", "x[x[i]]", "depends on the values"),
        ("sum(x > 0 & x < 1)", "0 & x", "brackets"),
        ("sum(1j * x < 0)", "1j * x < 0", "complex"),
        ("p + x[x > 0][0]", "x[x > 0][0]", "no fixed places"),
        ("p + x[x > 0] @ x[x < 1]", "x[x > 0] @ x[x < 1]", "shape mismatch"),
        ("sum(x[:i] for i in range(n))", "sum(x[:i] for i in range(n))", "differ in length"),
        ("sum(A.reshape(m, m))", "A.reshape(m, m)", "another number of entries"),
        ("(x[:n % 3])", "x[:n % 3]", "n - w + 1"),
        ("sum(z @ x for z in normal(n))", "sum(z @ x for z in normal(n))", "under mean"),
        ("sum(p for i, j in combinations(x, 3))", "i, j", "has 3"),
        ("p + x[1:] @ x", "x[1:] @ x", "[n - 1] by [n]"),
        ("p + norm(A, 2)**2", "norm(A, 2)", "'fro'"),
        ("sum(x, axis=1)", "sum(x, axis=1)", "no axis 1"),
        ("sum(x, dim=0)", "sum(x, dim=0)", "axis"),
        ("sum(x[i] for i in n)", "n", "range(n)"),
        ("sum(x**k)", "k", "--k"),
        ("p + full_like(floor(x), 0.5)", "full_like(floor(x), 0.5)", "dtype=float"),
        ("x + linspace(-1, 1, n, dtype=int)", "linspace(-1, 1, n, dtype=int)", "floor"),
        ("p / (2 - 2)", "p / (2 - 2)", "zero"),
        ("p +\n  'é' * p", "'é' * p", "a number or an array"),
        ("1 + 9**9**9", "9**9**9", "limit"),
        ("1 + (p**100)**100", "(p**100)**100", "degree 10,000"),
        ("1 + (n**100)**100", "(n**100)**100", "limit"),
        ("sum(p for q in permutations(range(99)))", "permutations(range(99))", "10,000"),
    ],
)
def test_a_refusal_underlines_the_fault_and_names_the_fix(text, underlined, advice):
    message, line, carets = refusal(text).split("\n")
    assert advice in message
    assert line[carets.index("^") : len(carets)] == underlined


@pytest.mark.parametrize(
    "text",
    [
        "p + " * 5000 + "p",
        "p + " * 1000 + "p",
        "-" * 5000 + "p",
        "(" * 300 + "p" + ")" * 300,
        "sum(sum(diff(x, (i + j) % 2 + 1)) for i in range(120) for j in range(120))",
        "chain([S], 2049)",
    ],
    ids=["length", "operators", "signs", "brackets", "unrolling", "degree"],
)
def test_limits(text):
    assert "limit" in refusal(text)


def test_k():
    assert "from 1" in refusal("sum(x**k)", k=0)
    assert "no parameter k" in refusal("sum(x)", k=2)
    assert "no parameter k" in refusal("sum(x[k] for k in range(n))", k=2)
    assert lower("sum(x) / k", Signature.parse(["x[k]"])).k is None


def test_an_input_may_have_the_name_of_a_function():
    assert lower("mean.sum() * trace", Signature.parse(["mean[n]", "trace[n]"])).signature.result == (0,)


def test_a_result_has_at_most_six_axes():
    assert "up to 6 axes" in refusal("einsum('ab,cd,ef,g', A, A, A, x)")


def test_text_from_a_web_page():
    typed = lower("\ufeff  sum(x)\u00a0+\r\n\tp  # it's a comment (\r\n", SIGNATURE)
    assert typed.text.startswith("sum(x) +") and len(typed.body.terms) == 2
