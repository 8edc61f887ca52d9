"""A program for each operation, built by hand, beside a formula that Python evaluates to the same value."""

import math
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
from oracle import brute_force

from identity_search.ir.answer import Answer, Check, Source, Term
from identity_search.ir.length import Length
from identity_search.ir.monoids import MAX, MIN
from identity_search.ir.signature import Signature
from identity_search.ir.tree import ONE, apply, leaf
from identity_search.ir.weight import Weight
from identity_search.ops.arithmetic import Combine, Raised
from identity_search.ops.comparison import ComparedSum, Comparison, Ranking, Sorted
from identity_search.ops.contraction import Rule
from identity_search.ops.convolution import Convolution, Lag
from identity_search.ops.entrywise import Entrywise
from identity_search.ops.indexing import Gather, Positions, Slice
from identity_search.ops.linear_algebra import LinearAlgebra
from identity_search.ops.reduction import Centre, Reduce
from identity_search.ops.scan import ChunkedScan, Scan, Span, Window

SIGNATURE = Signature.parse(["x[n]", "y[n]", "u[m]", "A[n,n]", "X[n,m]", "g", "z[n] complex", "w integer"])
x, y, u, A, X, g, z = (leaf(position, each.shape) for position, each in enumerate(SIGNATURE.inputs))
N, M, W = map(Length.of, range(3))
NIL = Length()
n = Weight.size(0)


def step(kind, subscripts, *children, shape=None, **fields):
    operands, result = subscripts.split("->")
    operation = kind(tuple(operands.split(",")) if children else (), result, **fields)
    return apply(operation, *children, shape=shape and tuple(length.dim for length in shape))


def rule(text, *children):
    return apply(Rule.parse(text), *children)


def each(function, subscripts, *children):
    return step(Entrywise, subscripts, *children, function=function)


def total(subscripts, *pairs):
    return step(
        Combine, subscripts, *(tree for _, tree in pairs), weights=tuple(Weight.of(weight) for weight, _ in pairs)
    )


def over_span(kind, low, high, *operands, subscripts="j->i", length=N, **fields):
    return step(kind, subscripts, *operands, shape=[length], axis=0, span=Span(low, high), **fields)


def convolution(kernel, array, *lag, length=N):
    return step(Convolution, "k,j->i", kernel, array, shape=[length], lags=(Lag(0, 0, *lag),))


def applied(relation, values):
    return step(ComparedSum, "ij,->i" if values is ONE else "ij,j->i", relation, values)


ZERO, UNIT = step(Combine, "->", weights=()), total("->", (1, ONE))
places = step(Positions, "->i", shape=[N], start=NIL, step=1)
counts = step(Positions, "->i", shape=[N], start=NIL + 1, step=1)
positive = each("less", ",i->i", ZERO, x)
centred = total("i,->i", (1, x), (-1, step(Centre, "i->", x)))
squares = step(Raised, "i->i", centred, exponent=2)
demeaned = total("i,->i", (1, x), (-(n**-1), rule("i->", x)))
gram = rule("ij,ik->jk", X, X)
ranking = step(Ranking, "i->i", x)
x_sorted, y_sorted = step(Sorted, "i->i", x), step(Sorted, "i,i->i", y, ranking)
off_diagonal = each("unequal", "i,j->ij", places, places)
gaps = total("i,j->ij", (1, each("exp", "i->i", x)), (1, each("exp", "i->i", y)))
gx = rule(",i->i", g, x)
ones = step(Combine, "->i", ONE, shape=[N], weights=(Weight.of(1),))


def squared(tree):
    word = "ijk"[: len(tree.shape)]
    return step(Raised, f"{word}->{word}", tree, exponent=2)


def guarded(function, *operands, condition, word):
    safe = each("where", f"{word},{word},->{word}", condition, operands[-1], UNIT)
    inner = each(function, "," * (len(operands) - 1) + f"{word}->{word}", *operands[:-1], safe)
    return each("where", f"{word},{word},->{word}", condition, inner, ZERO)


PROGRAMS = {
    "functions": (
        "sum(exp(a) * cos(b) for a in x for b in y) / sqrt(sum(x**2))",
        each(
            "divide",
            ",->",
            rule(",->", rule("i->", each("exp", "i->i", x)), rule("i->", each("cos", "i->i", y))),
            each("sqrt", "->", rule("i->", squared(x))),
        ),
    ),
    "entries of a matrix": (
        "tanh(X / (1 + u**2))",
        each("tanh", "ij->ij", each("divide", "ij,j->ij", X, total(",i->i", (1, ONE), (1, squared(u))))),
    ),
    "extremes": (
        "[max(abs(a), b) - max(y) for a, b in zip(x, y)]",
        total(
            "i,->i",
            (1, each("maximum", "i,i->i", each("abs", "i->i", x), y)),
            (-1, step(Reduce, "i->", y, monoid=MAX)),
        ),
    ),
    "least in a row": ("[min(row) for row in X]", step(Reduce, "ij->i", X, monoid=MIN)),
    "complex": (
        "sum(real(a * conj(b) * 1j) + imag(a) * pi for a, b in zip(z, z[::-1]))",
        rule(
            "i->",
            total(
                "i,i->i",
                (
                    1,
                    each(
                        "real",
                        "i->i",
                        rule(
                            "i,i->i",
                            rule(",i->i", each("imaginary_unit", "->"), z),
                            each("conj", "i->i", step(Slice, "i->j", z, shape=[N], axis=0, start=N - 1, step=-1)),
                        ),
                    ),
                ),
                (1, rule(",i->i", each("pi", "->"), each("imag", "i->i", z))),
            ),
        ),
    ),
    "guard": (
        "sum(a * log(a) if a > 0 else 0 for a in x)",
        rule("i,i->", x, guarded("log", x, condition=positive, word="i")),
    ),
    "guarded diagonal": (
        "sum(1 / (exp(x[i]) + exp(y[j])) for i in range(n) for j in range(n) if i != j)",
        rule("ij->", guarded("divide", UNIT, gaps, condition=off_diagonal, word="ij")),
    ),
    "two cases": (
        "[a if a > 0 and not b <= a or a == b else 2 * b for a, b in zip(x, y)]",
        each(
            "where",
            "i,i,i->i",
            each(
                "or",
                "i,i->i",
                each("and", "i,i->i", positive, each("not", "i->i", each("at_most", "i,i->i", y, x))),
                each("equal", "i,i->i", x, y),
            ),
            x,
            total("i->i", (2, y)),
        ),
    ),
    "count": ("sum(a > 0 for a in x)", rule("i->", each("number", "i->i", positive))),
    "positions": (
        "[g**(i // w) * factorial(i) * (i + (x[i] > 0)) for i in range(n)]",
        rule(
            "i,i->i",
            rule(
                "i,i->i",
                each("power", ",i->i", g, each("floordiv", "i,->i", places, step(Positions, "->", start=W, step=0))),
                each("factorial", "i->i", places),
            ),
            each("number", "i->i", each("add", "i,i->i", places, each("integer", "i->i", positive))),
        ),
    ),
    "gather": (
        "sum(x[i * j % n] * y[j] for i in range(n) for j in range(n))",
        rule("ij,j->", step(Gather, "k,ij->ij", x, each("multiply", "i,j->ij", places, places)), y),
    ),
    "differences": (
        "[x[i + 1] - x[i] + X[0, m - 1] for i in range(n - 1)]",
        total(
            "i,i,->i",
            (1, step(Slice, "i->j", x, shape=[N - 1], axis=0, start=NIL + 1, step=1)),
            (-1, step(Slice, "i->j", x, shape=[N - 1], axis=0, start=NIL, step=1)),
            (1, step(Slice, "i->", step(Slice, "ij->i", X, axis=1, start=M - 1, step=0), axis=0, start=NIL, step=0)),
        ),
    ),
    "centre": (
        "mean((a - b)**2 / 2 for a in x for b in x)",
        total(",->", (n**-1, rule("i->", squares)), (-(n**-2), squared(rule("i->", centred)))),
    ),
    "mean": ("sum((x - mean(x))**2)", rule("i->", squared(demeaned))),
    "inverse": ("X @ inv(X.T @ X)", rule("ij,jk->ik", X, step(LinearAlgebra, "ij->ji", gram, function="inv"))),
    "solve": (
        "solve(A, x) * det(A) + pinv(X).T @ u",
        total(
            "i,i->i",
            (
                1,
                rule(
                    ",i->i",
                    step(LinearAlgebra, "ij->", A, function="det"),
                    step(LinearAlgebra, "ij,i->j", A, x, function="solve"),
                ),
            ),
            (1, rule("ij,i->j", step(LinearAlgebra, "ij->ji", X, function="pinv"), u)),
        ),
    ),
    "batch of inverses": (
        "[inv(A * c) for c in u]",
        step(LinearAlgebra, "bij->bji", rule("b,ij->bij", u, A), function="inv"),
    ),
    "running mean": (
        "[mean(x[:i + 1]) for i in range(n)]",
        each("divide", "i,i->i", over_span(Scan, None, NIL + 1, x), each("number", "i->i", counts)),
    ),
    "window": ("[sum(x[i:i + w]) for i in range(n - w + 1)]", over_span(Window, NIL, W, x, length=N - W + 1)),
    "repeats": ("w * g", rule("i->", step(Combine, "->i", g, shape=[W], weights=(Weight.of(1),)))),
    "clipped window": ("[sum(x[max(0, i - w):i + w + 1]) for i in range(n)]", over_span(Window, -W, W + 1, x)),
    "decay": (
        "[sum(g**(j - i - 1) * x[j] for j in range(i + 1, n)) for i in range(n)]",
        over_span(Scan, NIL + 1, None, g, x, subscripts=",j->i", decay="power"),
    ),
    "exponential decay": (
        "[sum(exp(x[i] + y[j]) for j in range(i)) for i in range(n)]",
        over_span(Scan, None, NIL, x, y, ones, subscripts="i,j,j->i", decay="exponential"),
    ),
    "chunks": (
        "[sum(g**(i - j) * (X[i] @ X[j]) * A[j] for j in range(i + 1)) for i in range(n)]",
        step(ChunkedScan, ",id,jd,je->ie", g, X, X, A, axis=0, span=Span(None, NIL + 1)),
    ),
    "risk sets": (
        "[sum(y[j] for j in range(n) if x[j] >= x[i]) for i in range(n)]",
        step(
            Sorted,
            "i,i->i",
            applied(step(Comparison, "j,i->ij", x_sorted, x_sorted, signs=(">=",), is_sorted=True), y_sorted),
            ranking,
            is_inverse=True,
        ),
    ),
    "groups": (
        "[sum(X[j] for j in range(n) if x[j] == x[i]) for i in range(n)]",
        step(ComparedSum, "ij,jk->ik", step(Comparison, "j,i->ij", x, x, signs=("==",)), X),
    ),
    "dominance": (
        "sum(j < i and y[j] > y[i] for i in range(n) for j in range(n))",
        rule("i->", applied(step(Comparison, "j,i,j,i->ij", places, places, y, y, signs=("<", ">")), ONE)),
    ),
    "earlier events": (
        "[sum(exp(g * (x[j] - x[i])) for j in range(n) if x[j] < x[i]) for i in range(n)]",
        step(
            ComparedSum, "ij,i,j,->i", step(Comparison, "j,i->ij", x, x, signs=("<",)), total("i->i", (-1, gx)), gx, ONE
        ),
    ),
    "correlation": (
        "[sum(x[i + j] * y[j] for j in range(n - i)) for i in range(n)]",
        convolution(x, y, NIL, 1, 1),
    ),
    "circulant": (
        "[sum(x[(i - j) % n] * y[j] for j in range(n)) for i in range(n)]",
        convolution(x, y, NIL, 1, -1, True),
    ),
    "convolution of images": (
        "[[sum(X[i - a, j - b] * X[a, b] for a in range(i + 1) for b in range(j + 1)) for j in range(m)]"
        " for i in range(n)]",
        step(Convolution, "pq,ab->ij", X, X, shape=[N, M], lags=(Lag(0, 0, NIL, 1, -1), Lag(1, 1, NIL, 1, -1))),
    ),
}
CONDITIONS = {"window": (N - W + 1,), "positions": (W - 1,)}


def handmade(name):
    text, program = PROGRAMS[name]
    return Answer(
        replace(SIGNATURE, result=program.shape),
        Source("formula", text),
        (Term(Weight.of(1), (program,)),),
        program,
        SIGNATURE.least,
        "derive",
        "proved",
        Check(((3, 2, 2),), 4194301, 8, None),
        conditions=CONDITIONS.get(name, ()),
        repairs=(),
    )


def sample(seed=0, n=4, m=3, w=2):
    """The inputs and sizes by name. The vectors have ties and zeros, and the matrices have full rank."""
    rng = random.Random(seed)

    def drawn(*shape, reach=1):
        entries = [Fraction(rng.randint(-reach, reach + 1), 2) for _ in range(math.prod(shape))]
        return np.array(entries, dtype=object).reshape(shape)

    values = {"x": drawn(n), "y": drawn(n), "u": drawn(m) + 2, "A": drawn(n, n, reach=9), "X": drawn(n, m, reach=9)}
    values["x"][0] = Fraction(1)
    return values | {"g": Fraction(2, 3), "z": drawn(n) + 1j * drawn(n), "n": n, "m": m, "w": w}


def on_floats(function):
    return lambda *arrays: function(*(np.real_if_close(np.asarray(array, dtype=complex)) for array in arrays))


FUNCTIONS = {
    **{name: on_floats(getattr(np, name)) for name in ("exp", "log", "cos", "tanh", "sqrt", "conj", "real", "imag")},
    **{name: on_floats(getattr(np.linalg, name)) for name in ("inv", "pinv", "solve", "det")},
    "pi": math.pi,
}


def expected(name, values):
    return brute_force(PROGRAMS[name][0], FUNCTIONS | values).astype(complex)
