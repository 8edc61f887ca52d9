"""Whether the inputs are what was declared."""

import operator
from typing import Any

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import is_float, scalar_array
from identity_search.emit.runtime.arrays.conversion import are_distinct, is_sparse, require_real
from identity_search.emit.runtime.arrays.floats import are_hidden, holds_anywhere
from identity_search.emit.runtime.arrays.sparse_matrices import sparse_lookup, sparse_transpose


def as_size(given: Any, name: str) -> int:
    try:
        return given if type(given) is int else operator.index(given)  # an int stays open while compiling
    except TypeError:
        raise ValueError(f"{name} must be an integer, but it is {given!r}") from None


def require_dense(given: Any, declaration: str) -> None:
    if is_sparse(given):
        raise ValueError(f'an input is sparse, but this identity is for a dense one. Declare it as "{declaration}"')


def rounding_slack(x: Array) -> Any:
    """Floats may miss symmetry or a zero sum by rounding: by half of their digits."""
    return xp.finfo(x.dtype).eps ** 0.5 if is_float(x) and 0 not in x.shape else 0


def require_property(x: Array, name: str, declared: str) -> None:
    slack = rounding_slack(x)
    if declared == "symmetric":
        holds = abs(x - x.T) <= slack * abs(x).max() if slack else x == x.T
    elif declared == "centered":
        holds = abs(x.sum(0)) <= slack * abs(x).sum(0)
    elif declared == "hollow":
        holds = x.diagonal() == 0
    elif declared == "binary":
        holds = (x == 0) | (x == 1)
    else:
        holds = are_distinct(x)
    if not xp.all(holds):
        raise ValueError(f"{name} is declared {declared}, but it is not")


def sparse_require_real(matrix: Any, name: str) -> Any:
    return matrix._replace(values=require_real(matrix.values, name))


def sparse_require_property(matrix: Any, name: str, declared: str) -> None:
    values, slack = matrix.values, rounding_slack(matrix.values)
    if declared == "symmetric":
        mirrored = sparse_lookup(sparse_transpose(matrix), matrix)
        holds = abs(values - mirrored) <= slack * abs(values).max() if slack else values == mirrored
    elif declared == "hollow":
        holds = (matrix.rows != matrix.columns) | (values == 0)
    else:
        holds = (values == 0) | (values == 1)
    if not xp.all(holds):
        raise ValueError(f"{name} is declared {declared}, but it is not")


def nonempty(has_terms: Array, value: Array) -> Array:
    if not are_hidden(value) and holds_anywhere(scalar_array(has_terms) == 0):
        raise ValueError("a maximum or a minimum is taken of no entries")
    return value + 0 * has_terms
