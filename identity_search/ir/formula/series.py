"""Coefficients of generating functions, as `MatrixCall`s. Their one index is the degree j.

| Function | Operands | Value |
| --- | --- | --- |
| `subsets` | x | [tʲ] Π_i (1 + t·x[i]) |
| `multisets` | x | [tʲ] Π_i 1/(1 − t·x[i]) |
| `moments` | x, c, and pairs of a chance w and a value v | j!·[tʲ] exp(t·c)·Π_i Σ w·exp(t·v·x[i]) |
| `cumulants` | a | j!·[tʲ] exp(Σ_{i≥1} a[i]·tⁱ/i) |

x may have several axes. The chances add up to 1.
"""

from identity_search.ir.formula.linear import linear_form
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.scalars import ONE, divide, factorial, multiply, subtract


def coefficient(function: str, degree: Node, first: e.Array, *scalars: Node) -> Node:
    return e.MatrixCall(function, (first, *(e.Array((), each) for each in scalars)), (degree,))


def ways_to_choose(total: Node, count: Node) -> Node:
    """The binomial coefficient. Of a total that is a length, it takes no factorial, which could overflow."""
    form = linear_form(total)
    if form is None or form.terms:
        return divide(factorial(total), multiply((factorial(count), factorial(subtract(total, count)))))
    return coefficient("subsets", count, e.Array((e.Index(form.offset.dim),), ONE))
