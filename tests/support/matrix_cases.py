"""For each rule on inverses, formulas to which it applies."""

from identity_search.algebra.matrices import cancellation, kronecker, minors, rules

INPUTS = ["A[n,n]", "U[n,k]", "V[k,n]", "x[n]", "y[n]", "X[m,n]", "z[n] complex", "s"]
TYPICAL = (100, 3, 1000)

OF_MATRICES = {
    rules.solve_by_inverse: ["solve(A, U)", "[solve(A, a) for a in X]"],
    rules.normal_equations: [
        "[pinv(U * a[:, None]) for a in X]",
        "[pinv(V * a) @ U[0] for a in X]",
        "[pinv(delete(U, j, 1)) @ x for j in range(k)]",
        "[pinv(delete(V, j, 0)) for j in range(k)]",
        "[pinv(delete(U, i, 0)) @ delete(x, i) for i in range(n)]",
    ],
    minors.minor_inverse: [
        "[[inv(delete(delete(A, i, 0), j, 1)) for j in range(n)] for i in range(n)]",
    ],
    minors.minor_determinant: [
        "[[det(delete(delete(A, i, 0), j, 1)) for j in range(n)] for i in range(n)]",
        "[slogdet(delete(delete(A + diag(x), i, 0), i, 1))[1] for i in range(1, n)]",
    ],
    rules.diagonal_inverse: ["inv(diag(x * y) + s * eye(n))", "inv(diag(z))[0]"],
    rules.diagonal_determinant: ["det(diag(x) + diag(y))", "det(s * eye(n))", "log(abs(det(diag(x))))"],
    rules.triangular_determinant: ["det(tril(A))", "log(abs(det(diag(x) + s * triu(A, 1))))", "det(A - tril(A, -1))"],
    rules.scaled_inverse: ["[inv(diag(a) @ A @ diag(y)) for a in X]", "[inv(a * A) for a in x]"],
    rules.scaled_determinant: ["[det(A * outer(a, y)) for a in X]", "[sign(det(-a * A)) for a in x]"],
    rules.double_inverse: ["inv(inv(A))", "inv(inv(A.T).T)"],
    rules.inverse_determinant: ["det(inv(A))"],
    rules.woodbury: ["inv(A + U @ V)", "inv(s * eye(n) - U @ diag(V @ x) @ V / n)", "inv(diag(z) + U @ U.T)"],
    rules.sherman_morrison: [
        "inv(A + outer(x, y) + outer(x, x))",
        "inv(eye(n) + s)",
        "[inv(A + sum(outer(X[j], X[j]) for j in range(m) if j != i)) for i in range(m)]",
        "[inv(A + outer(eye(n)[i], x - A[i])) for i in range(n)]",
    ],
    rules.determinant_lemma: [
        "det(A + U @ V)",
        "det(s * eye(n) + U @ V)",
        "[log(abs(det(A - outer(a, a)))) for a in X]",
        "sign(det(s * eye(n) + outer(x, y)))",
    ],
    kronecker.kronecker_inverse: ["inv(kron(A + s * eye(n), V @ U))", "inv(s * kron(eye(k), A) + kron(V @ U, A))"],
    kronecker.kronecker_solve: ["[solve(kron(A + diag(a), V @ U), kron(x, U[0])) for a in X]"],
    kronecker.kronecker_determinant: [
        "det(kron(V @ U, A).T @ kron(eye(k), diag(z)))",
        "log(abs(det(kron(kron(V @ U, [[1, 2], [3, s]]), eye(k)))))",
    ],
    cancellation.push_through: ["solve(s * eye(n) + U @ V, U)", "x @ solve(diag(y) + outer(x, x), x)"],
}
