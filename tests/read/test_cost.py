"""The cost as written: what Python and its libraries would spend on a formula or a function."""

import pytest
from readings import function_of_lines

from identity_search.ir.signature import Signature
from identity_search.read.lower import lower
from identity_search.read.source.function import read_function

SIGNATURE = Signature.parse(["x[n]", "y[m]", "A[n,n]", "X[n,d]", "T[d,n,n]", "w integer"])


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        # library calls whose work is not that of their definition
        ("solve(A, x)", "O(n³)"),
        ("solve(A, X)", "O(n³ + n²·d)"),
        ("inv(A)", "O(n³)"),
        ("det(X.T @ X)", "O(n·d² + d³)"),
        ("det(T)", "O(n³·d)"),
        ("slogdet(A)[1]", "O(n³)"),
        ("lstsq(X, x)[0]", "O(n·d²)"),
        ("pinv(X)", "O(n·d²)"),
        ("cumsum(cumsum(x))", "O(n)"),
        ("cumsum(X, axis=0)", "O(n·d)"),
        ("cumsum(A @ x)", "O(n²)"),
        ("convolve(x, y)", "O(n·m)"),
        ("len(np.unique(x))", "O(n·log n)"),
        ("len(set(x))", "O(n)"),
        # the order of products
        ("A @ A @ x", "O(n³)"),
        ("A @ (A @ x)", "O(n²)"),
        ("np.linalg.multi_dot([A, A, x])", "O(n²)"),
        ("einsum('ij,jk,k->i', A, A, x)", "O(n³)"),
        ("einsum('ij,jk,k->i', A, A, x, optimize=False)", "O(n³)"),
        ("einsum('ij,jk,k->i', A, A, x, optimize=True)", "O(n²)"),
        ("torch.einsum('ij,jk,k->i', A, A, x)", "O(n²)"),
        # a new array costs all its entries, and a view none
        ("(A + A)[0, 0]", "O(n²)"),
        ("trace(A @ A)", "O(n³)"),
        ("diag(x) @ x", "O(n²)"),
        ("trace(A)", "O(n)"),
        ("sum(A.T[0])", "O(n)"),
        ("sum(np.lib.stride_tricks.sliding_window_view(x, w)[0])", "O(w)"),
        # loops
        ("[cumsum(x)[i] for i in range(n)]", "O(n²)"),
        ("[solve(A + b * eye(n), x)[0] for b in y]", "O(n³·m)"),
        ("sum((A @ x)[i] for i in range(n))", "O(n³)"),
        ("sum(a - mean(x) for a in x)", "O(n²)"),
        ("sum(A.T[i, i] * len(x) for i in range(n))", "O(n)"),
        ("[sum(x[i:i + w]) for i in range(n - w + 1)]", "O(n·w)"),
    ],
)
def test_of_a_formula(text, cost):
    assert lower(text, SIGNATURE).cost.big_o(SIGNATURE) == cost


@pytest.mark.parametrize(
    ("body", "cost"),
    [
        # a value is paid for where it is computed, however often it is read
        ("c = np.cumsum(x);; return c[w:] - c[:n - w]", "O(n)"),
        ("B = np.linalg.inv(A);; return [B[i] @ x for i in range(n)]", "O(n³)"),
        ("mu = x.mean();; return sum((a - mu)**2 for a in x)", "O(n)"),
        ("u = [x[:i].sum() for i in range(1, n)];; return sum(a * b for a in u for b in y)", "O(n² + n·m)"),
        ("u = (A @ x)[1:];; return sum(u[0] * b for b in y)", "O(n² + m)"),
        ("unused = A @ A;; return x.sum()", "O(n³)"),
        # loops
        ("s = 0;; for a in x:;; > s += np.linalg.det(A + a);; return s", "O(n⁴)"),
        ("s = 0;; for i in range(n):;; > row = A[i];; > s += row[i];; return s", "O(n)"),
        ("s = 0;; for i in range(n):;; > row = A[i].copy();; > s += row[i];; return s", "O(n²)"),
        ("s = 0;; out = [];; for a in x:;; > s = 0.5 * s + a;; > out.append(s);; return np.sum(out)", "O(n)"),
        ("return sum(map(np.sum, X))", "O(n·d)"),
        # a write costs the entries that it names
        ("out = np.zeros(n);; for i in range(n):;; > out[i] = x[i];; return out", "O(n)"),
        ("out = np.zeros(n);; for i in range(n):;; > out[i:] += x[i];; return out", "O(n²)"),
        ("out = np.zeros(n);; for i in range(n):;; > out[:] = x[i];; return out", "O(n²)"),
        ("S = np.zeros((X.shape[1],) * 2);; for row in X:;; > S += np.outer(row, row);; return S", "O(n·d²)"),
    ],
)
def test_of_a_function(body, cost):
    function = function_of_lines("x, y, A, X, T, w", f"n = len(x);; {body}")
    assert read_function(function, SIGNATURE).cost.big_o(SIGNATURE) == cost
