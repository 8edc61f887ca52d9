"""The functions that `OfArrays` applies, for `doit` and for `lambdify` alike.

Each is named as its `MatrixCall`, or as the routine of its monoid. It takes and gives SymPy's scalars and nested lists
of them. One that needs numbers gives None for symbols, and then stays unevaluated.
"""

import math
from typing import Any

import mpmath
import sympy as sp


def shape_of(lists: Any) -> tuple[int, ...]:
    return (len(lists), *shape_of(lists[0] if lists else None)) if isinstance(lists, list) else ()


def reshaped(lists: Any, *shape: Any) -> Any:
    entries = sp.flatten(lists)
    if len(shape) == 1:
        return entries
    step = math.prod(shape[1:])
    return [reshaped(entries[row * step : (row + 1) * step], *shape[1:]) for row in range(shape[0])]


def as_matrix(lists: Any, rows: int) -> Any:
    entries = sp.flatten(lists)
    return sp.Matrix(rows, len(entries) // max(rows, 1), entries)


def as_square(lists: Any) -> Any:
    """Its rows run over the first half of the axes."""
    return as_matrix(lists, math.isqrt(len(sp.flatten(lists))))


def inverse_of(square: Any) -> Any:
    """SymPy has its quick method only for polynomials in symbols, and an entry such as A[0, 1] is no symbol."""
    symbols = {entry: sp.Dummy() for entry in square.atoms(sp.Indexed)}
    return square.xreplace(symbols).inv().xreplace({symbol: entry for entry, symbol in symbols.items()})


def det(a: Any) -> Any:
    return as_square(a).det()


def inv(a: Any) -> Any:
    return reshaped(inverse_of(as_square(a)), *shape_of(a))


def solve(a: Any, b: Any) -> Any:
    square = as_square(a)
    return reshaped(inverse_of(square) * as_matrix(b, square.rows), *shape_of(b))


def pinv(a: Any) -> Any:
    """Of floats, a singular value below 1e-15 of the largest, or 5 roundings, counts as 0, as in NumPy."""
    matrix = sp.Matrix(a)
    if matrix.free_symbols or not matrix.has(sp.Float):
        return matrix.pinv().tolist()
    left, values, right = mpmath.svd(mpmath.matrix(matrix.evalf(mpmath.mp.dps + 2).tolist()))
    inverses = [1 / each if each > 5 * mpmath.eps * max(values) else 0 for each in values]
    return sp.Matrix((right.H * mpmath.diag(inverses) * left.H).tolist()).tolist()


def logdet(a: Any) -> Any:
    """−∞ unless the matrix is positive definite."""
    minors = [as_square(a)[:size, :size].det() for size in range(len(a) + 1)]
    if not all(each.is_number for each in minors):
        return None
    return sp.log(minors[-1]) if all(each > 0 for each in minors) else -sp.oo


def logtransfer(bonds: Any) -> Any:
    matrices = [sp.Matrix(each).applyfunc(sp.exp) for each in bonds]
    return sp.log(sp.prod(matrices).trace()) if matrices else sp.S.Zero


def recurrence(a: Any, b: Any, start: Any = None) -> Any:
    """y[t] = b[t] + Σ_k a[k]·y[t − 1 − k], or h[t] = b[t] + a @ h[t − 1]. The coefficients may have t in front."""
    has_state = len(shape_of(b if b else a)) > 1
    rows = [] if start is None else [start] if has_state else list(start)
    for step, term in enumerate(b):
        own = a[step] if len(shape_of(a)) > len(shape_of(b)) else a
        if has_state:
            state = rows[-1] if rows else []
            rows.append([sum((c * h for c, h in zip(row, state)), x) for row, x in zip(own, term)])
        else:
            rows.append(sum((c * y for c, y in zip(own, rows[::-1])), term))
    return rows


def kept_terms(terms: Any, kept: Any) -> dict[int, Any] | None:
    """By their positions. None if a symbol leaves open which are kept."""
    flags = sp.flatten(kept)
    if not all(flag.is_number for flag in flags):
        return None
    return {at: term for at, term in enumerate(sp.flatten(terms)) if not flags[at].is_zero}


def products(terms: Any, kept: Any) -> Any:
    """A term is 0 where it is not kept."""
    return sp.Mul(*[term + (1 - flag) for term, flag in zip(terms, kept)])


def extreme(choose: Any, terms: Any, kept: Any, gives_place: bool) -> Any:
    counted = kept_terms(terms, kept)
    if not counted:
        return None if counted is None else 0
    if sp.nan in counted.values():
        return min(at for at in counted if counted[at] is sp.nan) if gives_place else sp.nan
    best = choose(*counted.values())
    return sp.Piecewise(*[(at, sp.Eq(term, best)) for at, term in counted.items()]) if gives_place else best


def maxima(terms: Any, kept: Any) -> Any:
    return extreme(sp.Max, terms, kept, gives_place=False)


def minima(terms: Any, kept: Any) -> Any:
    return extreme(sp.Min, terms, kept, gives_place=False)


def places_of_maxima(terms: Any, kept: Any) -> Any:
    return extreme(sp.Max, terms, kept, gives_place=True)


def places_of_minima(terms: Any, kept: Any) -> Any:
    return extreme(sp.Min, terms, kept, gives_place=True)


def quantile(terms: Any, kept: Any, level: Any, method: Any) -> Any:
    counted = kept_terms(terms, kept)
    if counted is None or not all(each.is_number for each in (level, *counted.values())):
        return None
    if not counted or sp.nan in counted.values():
        return sp.nan
    rising = sorted(counted.values())
    if method == "rank":
        return rising[max(0, min(int(level), len(rising) - 1))]
    place = (len(rising) - 1) * (level if method in ("median", "linear") else float(level))
    lower, upper = math.floor(place), math.ceil(place)
    weights = {"lower": 0, "higher": 1, "midpoint": sp.S.Half, "nearest": round(float(place)) - lower}
    return rising[lower] + weights.get(method, place - lower) * (rising[upper] - rising[lower])


def rounded(value: Any, bits: Any) -> Any:
    """The nearest number with so many significant bits."""
    if not value.is_number:
        return None
    return sp.Rational(sp.Float(value.evalf(40), precision=int(bits))) if value.is_finite else value


def share(rounds_up: Any, *integers: Any) -> Any:
    """The floor or ceiling of count / (a / b) * (c / d), as Python's floats compute it."""
    if not all(each.is_number for each in integers):
        return None
    count, a, b, c, d = map(int, integers)
    return (math.ceil if rounds_up else math.floor)(count / (a / b) * (c / d))


def real(value: Any) -> Any:
    return None if value.has(sp.Sum) else sp.re(value)


def imag(value: Any) -> Any:
    return None if value.has(sp.Sum) else sp.im(value)


def isnan(value: Any) -> int:
    return int(value is sp.nan)


def isinf(value: Any) -> int:
    return int(value in (sp.oo, -sp.oo))


def product_coefficient(degree: Any, factors: Any) -> Any:
    """Each factor is the list of its coefficients."""
    total = [sp.S.One] + [sp.S.Zero] * degree
    for own in factors:
        total = [sum(term * total[r - j] for j, term in enumerate(own[: r + 1])) for r in range(degree + 1)]
    return total[degree]


def subsets(degree: Any, x: Any) -> Any:
    return product_coefficient(degree, ([1, a] for a in sp.flatten([x]))) if degree.is_Integer else None


def multisets(degree: Any, x: Any) -> Any:
    factors = ([a**j for j in range(degree + 1)] for a in sp.flatten([x]))
    return product_coefficient(degree, factors) if degree.is_Integer else None


def moments(degree: Any, x: Any, shift: Any, *law: Any) -> Any:
    """The law has a chance and then a value, in turn."""
    if not degree.is_Integer:
        return None
    mixtures = [[(1, shift)], *([(w, v * a) for w, v in zip(law[::2], law[1::2])] for a in sp.flatten([x]))]
    factors = ([sum(w * v**j for w, v in own) / sp.factorial(j) for j in range(degree + 1)] for own in mixtures)
    return sp.factorial(degree) * product_coefficient(degree, factors)


def cumulants(degree: Any, a: Any) -> Any:
    if not degree.is_Integer:
        return None
    series = [sp.S.One]
    for r in range(1, degree + 1):
        series.append(sum(a[j] * series[r - j] for j in range(1, r + 1)) / r)
    return sp.factorial(degree) * series[degree]
