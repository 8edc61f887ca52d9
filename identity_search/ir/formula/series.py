"""Coefficients of generating functions, as `MatrixCall`s. Their one index is the degree j.

| Function | Operands | Value |
| --- | --- | --- |
| `subsets` | x | [tʲ] Π_i (1 + t·x[i]) |
| `multisets` | x | [tʲ] Π_i 1/(1 − t·x[i]) |
| `moments` | x, c, and pairs of a chance w and a value v | j!·[tʲ] exp(t·c)·Π_i Σ w·exp(t·v·x[i]) |
| `cumulants` | a | j!·[tʲ] exp(Σ_{i≥1} a[i]·tⁱ/i) |

x may have several axes. The chances add up to 1.
"""

from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula.scalars import ONE, ZERO, add, divide, factorial, multiply, subtract


def coefficient(function: str, degree: Node, first: e.Array, *scalars: Node) -> Node:
    return e.MatrixCall(function, (first, *(e.Array((), each) for each in scalars)), (degree,))


def binomial_sum(total: Node, j: e.Index, term: Node) -> Node:
    """Σ_j C(total, j)·term. Where the total is a length, C takes no factorial, which could overflow."""
    form = linear_form(total)
    if form is not None and not form.terms:
        ways = coefficient("subsets", j, e.Array((e.Index(form.offset.dim),), ONE))
        return e.sum_over(e.Tuples((j,)), multiply((ways, term)))
    ways = divide(factorial(total), multiply((factorial(j), factorial(subtract(total, j)))))
    return e.sum_over(e.Range(j, ZERO, add((total, ONE))), multiply((ways, term)))
