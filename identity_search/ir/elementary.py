"""The functions that act entry by entry, under NumPy's names, with the facts that the rest of the package needs."""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal, NamedTuple


class Elementary(NamedTuple):
    arity: int = 1
    is_rational: bool = False
    """Whether rational arguments give a rational value, so that exact inputs can stay exact."""
    safe: int | None = None
    """If the function is singular or overflows somewhere: an argument at which it and its derivative are finite."""
    parity: Literal[1, -1] | None = None
    """f(-x) = parity * f(x)."""
    nanoseconds: float = 8.0
    """For one float64 entry in NumPy, to within a factor of about two."""


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
}
"""Python's own, by the names that they have where their rounding is kept."""

_PLAIN = Elementary(is_rational=True, nanoseconds=1.0)

SIGNIFICANT_BITS = {"bfloat16": 8, "float16": 11, "float32": 24}
"""The function of each of these names rounds to that dtype."""

FILLINGS = {"nan_where": math.nan, "inf_where": math.inf, "minus_inf_where": -math.inf}
"""Each of these functions is that constant where its first argument, a condition, holds, and else its second."""

ELEMENTARY = {
    "pi": Elementary(0),
    "imaginary_unit": Elementary(0),
    **dict.fromkeys(("exp", "expm1"), Elementary(safe=0, nanoseconds=3.0)),
    **dict.fromkeys(("log", "log2", "log10", "log1p"), Elementary(safe=1, nanoseconds=3.0)),
    "sqrt": Elementary(safe=1, nanoseconds=1.5),
    "cos": Elementary(parity=1),
    "cosh": Elementary(safe=0, parity=1),
    **dict.fromkeys(("sin", "tanh", "arctan", "arcsinh"), Elementary(parity=-1)),
    **dict.fromkeys(("tan", "sinh", "arcsin", "arctanh"), Elementary(safe=0, parity=-1)),
    "cbrt": Elementary(safe=1, parity=-1),
    "arccos": Elementary(safe=0),
    "arccosh": Elementary(safe=2),
    "logaddexp": Elementary(2, nanoseconds=20.0),
    "arctan2": Elementary(2, safe=1),
    "abs": _PLAIN._replace(parity=1),  # but the modulus of a complex number is not rational
    "sign": _PLAIN._replace(parity=-1),
    **dict.fromkeys(("floor", "ceil", "conj", "real", "imag"), _PLAIN),
    **dict.fromkeys(("maximum", "minimum"), _PLAIN._replace(arity=2)),
    **dict.fromkeys((*SIGNIFICANT_BITS, "isnan", "isinf"), _PLAIN),
    "masked": _PLAIN._replace(arity=2),  # the second where the first is not 0, and else 0, even in place of a nan
    **dict.fromkeys(FILLINGS, _PLAIN._replace(arity=2)),
    "nonempty": _PLAIN._replace(arity=2, safe=1),  # the second, and an error where the first is 0
}

RISING = frozenset(
    [
        "exp",
        "expm1",
        "log",
        "log2",
        "log10",
        "log1p",
        "sqrt",
        "cbrt",
        "tanh",
        "arctan",
        "sinh",
        "arcsinh",
        "floor",
        "ceil",
        "maximum",
        "minimum",
    ]
)
"""Those that never fall as an argument grows, and that have a value on one interval without an upper end."""
