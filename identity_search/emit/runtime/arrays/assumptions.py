"""What the reading of a function took for granted, and the numbers that the function captured."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np


def refuse_entries(given: Any, name: str, nan: bool, inf: bool) -> None:
    x = np.asarray(given)
    if x.dtype.kind not in "fc" or (nan and inf and np.isfinite(x).all()):  # one look serves for both
        return
    if (nan and np.isnan(x).any()) or (inf and np.isinf(x).any()):
        raise ValueError(f"{name} holds nan or inf, which the function treats in a way of its own")


def exact_beside(captured: Any, arguments: Sequence[Any]) -> Any:
    """Beside Fractions, a float counts as the plain fraction that it stands for, as it would in the function's text."""
    if not any(np.asarray(x).dtype == object for x in arguments if not hasattr(x, "tocsr")):
        return captured
    x = np.asarray(captured)
    if x.dtype.kind != "f" or not np.isfinite(x).all():
        return captured
    plain = [(Fraction(v).limit_denominator(10_000), v) for v in x.ravel().tolist()]
    return np.array([near if float(near) == v else Fraction(repr(v)) for near, v in plain]).reshape(x.shape)[()]
