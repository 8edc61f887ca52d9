"""Identities of inverses and determinants, each with changes of its second side that make it false."""

INPUTS = [
    *("A[n,n]", "B[n,n]", "P[n,n] symmetric", "C[k,k]", "R[k,k] symmetric", "U[n,k]", "V[k,n]"),
    *("x[n]", "y[n]", "d[n]", "z[n] complex", "b[n] binary", "T[m,n,n]", "s", "t"),
]

GRAM = "U.T @ U + s * eye(k)"
OTHERS = "for j in range(n) if j != i"
REFIT = f"solve(sum(outer(U[j], U[j]) {OTHERS}) + s * eye(k), sum(U[j] * y[j] {OTHERS}))"
CORE = "eye(k) + V @ inv(A) @ U"

IDENTITIES = {
    "Woodbury": (
        "inv(A + U @ V)",
        f"inv(A) - inv(A) @ U @ inv({CORE}) @ V @ inv(A)",
        [("inv(A) -", "inv(A) +"), ("V @ inv(A) @ U", "V @ inv(A).T @ U")],
    ),
    "Woodbury with C": (
        "inv(A + U @ C @ V)",
        "inv(A) - inv(A) @ U @ inv(inv(C) + V @ inv(A) @ U) @ V @ inv(A)",
        [("inv(C)", "C"), ("inv(C)", "inv(C.T)")],
    ),
    "Woodbury with a singular C": (
        "inv(A + U @ C @ V)",
        "inv(A) - inv(A) @ U @ C @ solve(C + C @ V @ solve(A, U) @ C, C @ V) @ inv(A)",
        [("C @ V) @", "V) @")],
    ),
    "Woodbury on a diagonal": (
        "x @ solve(diag(d) + U @ U.T, x)",
        "sum(x**2 / d) - ((x / d) @ U) @ solve(eye(k) + U.T @ diag(1 / d) @ U, (x / d) @ U)",
        [("1 / d", "d")],
    ),
    "Woodbury on a multiple": (
        "inv(s**2 * eye(n) + U @ V / n)",
        "(eye(n) - U @ solve(n * s**2 * eye(k) + V @ U, V)) / s**2",
        [("n * s", "k * s")],
    ),
    "Woodbury on a sum": (
        "inv(A + B + U @ V)",
        "inv(A + B) - solve(A + B, U) @ inv(eye(k) + V @ solve(A + B, U)) @ V @ inv(A + B)",
        [],
    ),
    "Sherman-Morrison": (
        "inv(A + outer(x, y))",
        "inv(A) - outer(solve(A, x), y @ inv(A)) / (1 + y @ solve(A, x))",
        [("y @ inv(A)", "inv(A) @ y"), ("1 +", "1 -")],
    ),
    "centred": (
        "det(eye(n) + (U - mean(U, 0)) @ (U - mean(U, 0)).T)",
        "det(eye(k) + (U - mean(U, 0)).T @ (U - mean(U, 0)))",
        [],
    ),
    "two updates": (
        "det(eye(n) + outer(x, x) + outer(y, d))",
        "(1 + x @ x) * (1 + y @ d) - (x @ y) * (x @ d)",
        [(") - (", ") + (")],
    ),
    "complex": (
        "solve(diag(d) + outer(z, conj(z)), z)",
        "z / d / (1 + sum(z * conj(z) / d))",
        [("conj(z)", "z")],
    ),
    "push-through": (f"solve({GRAM}, U.T @ y)", "U.T @ solve(U @ U.T + s * eye(n), y)", [("+ s", "+ t")]),
    "Kalman gain": (
        "P @ V.T @ inv(V @ P @ V.T + R)",
        "inv(inv(P) + V.T @ inv(R) @ V) @ V.T @ inv(R)",
        [("inv(P)", "P")],
    ),
    "Kalman covariance": (
        "P - P @ V.T @ solve(V @ P @ V.T + R, V @ P)",
        "inv(inv(P) + V.T @ solve(R, V))",
        [("solve(R, V)", "R @ V")],
    ),
    "leave-one-out": (
        f"[y[i] - U[i] @ {REFIT} for i in range(n)]",
        f"(y - U @ solve({GRAM}, U.T @ y)) / (1 - diag(U @ solve({GRAM}, U.T)))",
        [("1 - diag", "1 + diag")],
    ),
    "solve": ("solve(A, U)", "inv(A) @ U", [("inv(A)", "inv(A.T)")]),
    "product": ("inv(A @ B)", "inv(B) @ inv(A)", [("inv(B) @ inv(A)", "inv(A) @ inv(B)")]),
    "batch": ("[inv(M @ M.T) for M in T]", "[inv(M).T @ inv(M) for M in T]", [(".T @ inv(M)", " @ inv(M).T")]),
    "transpose": ("inv(A.T)", "inv(A).T", [(".T", "")]),
    "multiple": ("inv(2 * s * A)", "inv(A) / s / 2", [("/ 2", "* 2")]),
    "twice": ("inv(inv(A + B))", "A + B", [("B", "B.T")]),
    "definition": ("(A + A.T) @ inv(A + A.T)", "eye(n)", [("eye(n)", "2 * eye(n)")]),
    "difference": ("inv(A) - inv(B)", "inv(A) @ (B - A) @ inv(B)", [("B - A", "A - B")]),
    "resolvent": (
        "inv(A + s * eye(n)) - inv(A + t * eye(n))",
        "(t - s) * inv(A + s * eye(n)) @ inv(A + t * eye(n))",
        [("t - s", "s - t")],
    ),
    "parallel sum": ("inv(inv(A) + inv(B))", "A @ solve(A + B, B)", [("A + B, B", "A + B, A")]),
    "Hua": ("inv(A + A @ inv(B) @ A)", "inv(A) - inv(A + B)", [("A + B", "A - B")]),
    "diagonal": ("solve(diag(d + s), U)", "U / (d + s)[:, None]", [("+ s", "- s")]),
    "triangle": ("inv(tril(A))", "tril(inv(triu(A.T)).T)", [("tril(", "triu(")]),
    "diagonal of a triangle": ("diag(inv(triu(A)))", "1 / diag(A)", [("1 /", "2 /")]),
    "substitution": ("solve(tril(A), tril(A) @ x)", "x", [("x", "A @ x")]),
    "triangle in parts": ("solve(diag(diag(A)) + tril(A, -1), x)", "inv(A - triu(A, 1)) @ x", [("A - ", "A + ")]),
    "lemma": ("det(A + U @ V)", f"det(A) * det({CORE})", [("det(A) *", "")]),
    "lemma with C": (
        "slogdet(A + U @ C @ V)[1]",
        "slogdet(A)[1] + slogdet(C)[1] + log(abs(det(inv(C) + V @ solve(A, U))))",
        [("+ slogdet(C)", "- slogdet(C)")],
    ),
    "lemma of rank one": (
        "det(A + outer(x, y))",
        "det(A) * (1 + y @ solve(A, x))",
        [("y @ solve(A, x)", "x @ solve(A, y)")],
    ),
    "lemma on a diagonal": (
        "log(abs(det(diag(d) + U @ U.T)))",
        "sum(log(abs(d))) + slogdet(eye(k) + U.T @ (U / d[:, None]))[1]",
        [("U / d", "U * d")],
    ),
    "sign": (
        "slogdet(diag(d) + U @ V)[0]",
        "prod(sign(d)) * sign(det(eye(k) + V @ diag(1 / d) @ U))",
        [("prod(sign(d))", "prod(sign(d))**3 * (-1)**n")],
    ),
    "sign of a multiple": ("sign(det(-s * A))", "sign(-s)**n * sign(det(A))", [("-s", "s")]),
    "Sylvester": ("det(eye(n) + U @ V)", "det(eye(k) + V @ U)", [("+", "-")]),
    "Sylvester on a multiple": (
        "det(s * eye(n) + U @ V)",
        "s**(n - k) * det(s * eye(k) + V @ U)",
        [("n - k", "k - n")],
    ),
    "determinant of a product": ("det((A + B) @ B.T)", "det(B) * det(B + A)", [("B + A", "B.T + A")]),
    "determinant of a multiple": ("det(-2 * A)", "(-2)**n * det(A)", [("(-2)", "2")]),
    "determinant of an inverse": ("det(inv(A))", "1 / det(A)", [("1 /", "")]),
    "determinant of a triangle": ("det(tril(A))", "prod(diag(A))", [("prod", "sum")]),
    "least squares": ("lstsq(U, y)[0]", "solve(U.T @ U, U.T @ y)", [("U.T @ U", GRAM)]),
    "least squares without a row": (
        "[y[i] - U[i] @ lstsq(delete(U, i, 0), delete(y, i))[0] for i in range(n)]",
        "(y - U @ solve(U.T @ U, U.T @ y)) / (1 - diag(U @ solve(U.T @ U, U.T)))",
        [("1 - diag", "1 + diag")],
    ),
    "minors": (
        "[y[i] - delete(A[i], i) @ solve(delete(delete(A, i, 0), i, 1), delete(y, i)) for i in range(n)]",
        "solve(A, y) / diag(inv(A))",
        [("solve(A,", "solve(A.T,")],
    ),
    "least squares without a column": (
        "[sum((U[:, j] - delete(U, j, 1) @ lstsq(delete(U, j, 1), U[:, j])[0])**2) for j in range(k)]",
        "1 / diag(inv(U.T @ U))",
        [("1 /", "")],
    ),
    "cofactors": ("[det(delete(delete(A, i, 0), i, 1)) for i in range(n)]", "det(A) * diag(inv(A))", [("*", "/")]),
    "masked": (
        "tril(inv(diag(d) + U @ V))",
        "tril(diag(1 / d) - (U / d[:, None]) @ solve(eye(k) + (V / d) @ U, V / d))",
        [("tril", "triu")],
    ),
    "square pseudo-inverse": ("pinv(A)", "inv(A)", [("A", "A.T")]),
    "least norm": ("pinv(V)", "V.T @ inv(V @ V.T)", [("V.T @ inv", "2 * V.T @ inv")]),
}

LIMITS = [
    ("pinv(U) @ U", "eye(k)"),
    ("pinv(A) @ A", "eye(n)"),
    ("pinv(U) @ U", f"({GRAM}) @ inv({GRAM})"),
    ("pinv(U) @ U + (inv(U.T @ U) - inv(U.T @ U) if s > 100 else 0)", "eye(k)"),
    ("[pinv(M) @ M for M in T]", "[T[0] @ inv(T[0]) for M in T]"),
    ("sign(det(A))**2", "1"),
    ("sign(det(A + U @ V))", "sign(det(A))**2 * sign(det(A + U @ V))"),
    ("det(U @ V)", "det(V @ U)"),
    ("det(s * eye(n) + U @ V)", "det(s * eye(k) + V @ U)"),
    ("sum(solve(T[i] - T[j], T[i] - T[j]) for i in range(m) for j in range(m) if i != j)", "m * m * eye(n)"),
    ("[solve(b[i] * A, b[i] * x) if b[i] > 0 else 0 * x for i in range(n)]", "[solve(A, x) for i in range(n)]"),
    ("trace(solve(V @ U, V @ U)) if n >= k else 0", "k"),
]
"""Pairs that are equal but at a lower rank, at other sizes, or where a condition keeps an inverse from being read."""
