"""Random functions with inverses, and data for them: well and badly conditioned, badly scaled, and singular in part."""

import re

import numpy as np

DECLARATIONS = {
    "A": "A[n,n]",
    "U": "U[n,k]",
    "V": "V[k,n]",
    "c": "c[k]",
    "d": "d[n]",
    "x": "x[n]",
    "y": "y[n]",
    "B": "B[n,h]",
    "X": "X[m,n]",
    "t": "t[m]",
    "u": "u[m]",
    "a": "a[r]",
    "s": "s",
    "w": "w integer",
    "P": "P[p,p]",
    "Q": "Q[q,q]",
    "Y": "Y[p,q]",
}
TYPICAL = {"n": 500, "k": 5, "h": 3, "m": 20_000, "r": 300, "w": 2000, "p": 200, "q": 100}
DATA = ("benign", "conditioned", "conditioned", "scaled", "outlier", "tiny", "zeros", "integers", "nan")

CHEAP = ["np.diag(d)", "s * np.eye(n)", "np.eye(n)", "np.diag(d * d) + s * np.eye(n)", "np.linalg.inv(A)"]
DENSE = ["A", "A @ A.T", "X.T @ X", "X.T @ X + s * np.eye(n)", "X.T @ (u[:, None] * X) + np.diag(d)", "A + A.T"]
TRIANGLES = ["np.tril(A)", "np.triu(A)", "np.eye(n) + np.tril(A, -1)", "np.diag(d) + s * np.triu(A, 1)"]
UPDATES = [
    " + U @ U.T",
    " + U @ U.T",
    " + U @ V",
    " - U @ V / n",
    " + U @ np.diag(c) @ U.T",
    " + np.outer(x, y)",
    " - np.outer(x, x)",
    " + s",
    " + (U - U.mean(0)) @ (U - U.mean(0)).T",
]
USES = [
    "np.linalg.solve(M, {y})",
    "np.linalg.solve(M, {y})",
    "{x} @ np.linalg.solve(M, {y})",
    "{y} @ np.linalg.inv(M) @ {y}",
    "np.linalg.inv(M) @ {B}",
    "np.linalg.solve(M, {U})",
    "{U}.T @ np.linalg.solve(M, {y})",
    "np.diag(np.linalg.inv(M))",
    "np.trace(np.linalg.inv(M))",
    "np.trace({B}.T @ np.linalg.solve(M, {B}))",
    "((np.linalg.solve(M, {y}) - {x})**2).sum()",
    "np.abs(np.linalg.solve(M, {y})).max()",
    "{x} @ np.linalg.solve(M, {y}) / ({x} @ np.linalg.solve(M, {x}))",
    "{y} - {U} @ ({U}.T @ np.linalg.solve(M, {y}))",
    "np.linalg.det(M)",
    "np.linalg.slogdet(M)[1]",
    "np.linalg.slogdet(M)[0] * np.linalg.slogdet(M)[1]",
    "np.linalg.slogdet(M)[1] + {y} @ np.linalg.solve(M, {y})",
]
FITS = [
    "np.linalg.lstsq(Z, z, rcond=None)[0]",
    "np.linalg.pinv(Z) @ z",
    "np.linalg.solve(Z.T @ Z, Z.T @ z)",
    "np.linalg.solve(Z.T @ Z + s * np.eye(Z.shape[1]), Z.T @ z)",
    "np.linalg.inv(Z.T @ Z + s * np.eye(Z.shape[1])) @ Z.T @ z",
]
OF_FITS = ["b", "b", "t[i] - X[i] @ b", "(t[i] - X[i] @ b)**2", "b @ b", "((z - Z @ b)**2).sum()"]


def _use(rng, rows=""):
    return rng.choice(USES).format(**{name: name + rows for name in "xyBU"})


def _low_rank(rng):
    matrix = rng.choice(CHEAP + CHEAP + TRIANGLES) + "".join(rng.sample(UPDATES, rng.choice([0, 1, 1, 1, 2])))
    return [f"M = {matrix}"], None, _use(rng)


def _structure(rng):
    return [f"M = {rng.choice(DENSE + TRIANGLES + TRIANGLES)}"], None, _use(rng)


def _changes(rng):
    base = rng.choice(DENSE + DENSE + [each + rng.choice(UPDATES) for each in CHEAP])
    loop, change = rng.choice(
        [
            ("for row in X", "G + np.outer(row, row)"),
            ("for row in X", "G - s * np.outer(row, y)"),
            ("for i in range(len(X))", "G + u[i] * np.outer(X[i], X[i])"),
            ("for i in range(n)", "G + np.outer(np.eye(n)[i], x - G[i])"),
            ("for row in X", "G * np.outer(row, row)"),
            ("for alpha in a", "G + alpha * U @ U.T"),
        ]
    )
    return [f"G = {base}"], [loop, f"M = {change}"], _use(rng)


def _shifts(rng):
    base = rng.choice(["X.T @ X", "A + A.T", "A @ A.T", "U @ U.T", "A", "X.T @ X / len(X)"])
    change = rng.choice(["G + alpha * np.eye(n)", "alpha * np.eye(n) - G", "G + alpha**2 * np.eye(n)"])
    return [f"G = {base}"], ["for alpha in a", f"M = {change}"], _use(rng)


def _minors(rng):
    base = rng.choice(DENSE + [each + rng.choice(UPDATES) for each in CHEAP[:2]])
    keep, minor = rng.choice(
        [
            ("np.arange(n) != i", "G[keep][:, keep]"),
            ("np.arange(n) != i", "G[np.ix_(keep, keep)]"),
            ("np.arange(n) != i", "np.delete(np.delete(G, i, axis=0), i, axis=1)"),
        ]
    )
    uses = [
        "G[i, keep] @ np.linalg.solve(M, y[keep])",
        "G[i, i] - G[i, keep] @ np.linalg.solve(M, G[keep, i])",
        "np.linalg.slogdet(M)[1]",
        "np.linalg.det(M)",
        "np.trace(np.linalg.inv(M))",
        "x[keep] @ np.linalg.solve(M, y[keep])",
    ]
    return [f"G = {base}"], ["for i in range(n)", f"keep = {keep}", f"M = {minor}"], rng.choice(uses)


def _refits(rng):
    loop, rows = rng.choice(
        [
            ("for i in range(len(X))", "np.delete(X, i, axis=0), np.delete(t, i)"),
            ("for i in range(len(X))", "np.delete(X, i, axis=0), np.delete(t, i)"),
            ("for i in range(len(X))", "X[np.arange(len(X)) != i], t[np.arange(len(X)) != i]"),
            ("for i in range(w, len(X))", "X[i - w:i], t[i - w:i]"),
            ("for i in range(w, len(X))", "X[i - w:i], t[i - w:i]"),
        ]
    )
    return [], [loop, f"Z, z = {rows}", f"b = {rng.choice(FITS)}"], rng.choice(OF_FITS)


def _columns(rng):
    lines = ["for i in range(n)", f"Z, z = np.delete(X, i, axis=1), {rng.choice(['X[:, i]', 't'])}"]
    return [], [*lines, f"b = {rng.choice(FITS)}"], rng.choice(["((z - Z @ b)**2).sum()", "b @ b", "Z[0] @ b"])


def _kronecker(rng):
    factors = rng.choice(["P, Q", "P @ P.T + s * np.eye(len(P)), Q", "P, np.eye(len(Q))", "P.T, Q + Q.T"])
    uses = [
        "np.linalg.solve(M, v).reshape(Y.shape)",
        "v @ np.linalg.solve(M, v)",
        "(M @ v).reshape(Y.shape)",
        "np.linalg.slogdet(M)[1]",
        "np.linalg.det(M)",
        "np.trace(np.linalg.inv(M))",
    ]
    return [f"M, v = np.kron({factors}), Y.ravel()"], None, rng.choice(uses)


KINDS = {
    "low rank": (_low_rank, 6),
    "structure": (_structure, 2),
    "changes": (_changes, 4),
    "shifts": (_shifts, 2),
    "minors": (_minors, 2),
    "refits": (_refits, 4),
    "columns": (_columns, 1),
    "kronecker": (_kronecker, 1),
}


def random_function(rng):
    """Its kind, its source and its parameters."""
    [kind] = rng.choices(list(KINDS), [share for _, share in KINDS.values()])
    lines, loop, value = KINDS[kind][0](rng)
    if loop:
        inside = [*loop[1:], f"out.append({value})"]
        lines += ["out = []", f"{loop[0]}:", *(f"    {each}" for each in inside)]
        value = rng.choice(["np.array(out)"] * 3 + ["np.array(out).sum()"])
    words = set(re.findall(r"(?<![\w.])\w+", " ".join([*lines, value])))
    names = [name for name in DECLARATIONS if name in words]
    sized = [f"{name}.shape[{DECLARATIONS[name][2:-1].split(',').index('n')}]" for name in names if "n" in _dims(name)]
    if "n" in words:
        names, sized = (names, sized) if sized else ([*names, "y"], ["len(y)"])
        lines.insert(0, f"n = {sized[0]}")
    body = "".join(f"    {each}\n" for each in [*lines, f"return {value}"])
    return kind, f"def f({', '.join(names)}):\n{body}", names


def _dims(name):
    return DECLARATIONS[name][2:-1].split(",") if "[" in DECLARATIONS[name] else []


def random_sizes(rng, most):
    """Mostly as the typical ones are ordered."""
    sizes = {dim: int(rng.integers(2, most + 1)) for dim in TYPICAL}
    if rng.random() < 0.85:
        sizes |= {"k": int(rng.integers(1, 4)), "w": 2 * sizes["n"] + 1, "m": 3 * sizes["n"] + 3}
    return sizes | {
        "m": max(sizes["m"], sizes["w"] + 1),
        "h": 2,
        "r": 3,
        "p": min(sizes["p"], 4),
        "q": min(sizes["q"], 3),
    }


def random_arguments(names, data, sizes, rng, digits=10):
    """`digits` bounds the logarithm of a condition number."""
    values = {name: _benign(name, [sizes[dim] for dim in _dims(name)], rng) for name in names if name != "w"}
    spoilt = [name for name in values if rng.random() < 0.5] or [str(rng.choice(list(values)))]
    for name in values if data == "integers" else spoilt[:1] if data == "nan" else spoilt:
        values[name] = np.asarray(_spoil(values[name], data, 10 ** rng.uniform(digits / 4, digits), rng))
    return [values.get(name, sizes["w"]) for name in names]


def _benign(name, shape, rng):
    if name in "dscua":
        return np.asarray(rng.uniform(0.5, 2, shape))
    entries = rng.normal(size=shape)
    return entries / shape[0] ** 0.5 + 3 * np.eye(shape[0]) if name in "APQ" else entries


def _spoil(x, data, condition, rng):
    place = tuple(rng.integers(x.shape)) if x.ndim else ()
    match data:
        case "conditioned" if x.ndim == 2:
            left, _, right = np.linalg.svd(x, full_matrices=False)
            spread = condition ** rng.choice([0.5, 1])  # a Gram matrix squares it
            return left * np.geomspace(1, 1 / spread, len(right)) @ right
        case "conditioned":
            return x / condition ** rng.random(x.shape)
        case "scaled":
            return x * condition ** rng.uniform(-0.5, 0.5, x.shape[-1:])
        case "outlier" | "tiny":
            x[place[:1]] *= condition ** (0.5 if data == "outlier" else -1)
        case "zeros" if x.ndim == 2 and rng.random() < 0.5:
            x[int(rng.integers(2)) : len(x) if rng.random() < 0.5 else -1, place[1]] = 0
        case "zeros" if x.ndim == 2:
            x[:, 0] = x[:, -1]
        case "zeros":
            x[place] = 0
        case "integers":
            return rng.integers(-2, 4, x.shape) * 1.0
        case "nan":
            x[place] = rng.choice([np.nan, np.nan, np.inf])
    return x
