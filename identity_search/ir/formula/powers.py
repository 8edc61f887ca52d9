"""Powers of a matrix to an exponent that is no fixed number. Each is a recurrence with no terms."""

from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import linear_form, node_of
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length


class Powered(e.MatrixCall):
    """A recurrence with no terms, which may be computed as a power of its matrix times its start."""


class Exponent(NamedTuple):
    """`top // divisor`. One that `is_exact` is 0 where there is a remainder, so an unused case takes no steps."""

    top: Affine
    divisor: int = 1
    is_exact: bool = False

    @staticmethod
    def of(count: Node) -> "Exponent | None":
        match count:
            case e.Where(e.Equal(e.Modulo(top, e.Constant() as divisor), e.Constant(0)), e.Quotient() as quotient):
                if (found := Exponent.of(quotient)) and found.top == linear_form(top):
                    return found._replace(is_exact=True) if found.divisor == divisor.value else None
            case e.Quotient(top, e.Constant(divisor)) if divisor > 1 and (form := linear_form(top)) is not None:
                return Exponent(form, int(divisor))
        return None if (form := linear_form(count)) is None else Exponent(form)

    @property
    def node(self) -> Node:
        top, divisor = node_of(self.top), scalars.number(self.divisor)
        count = top if self.divisor == 1 else e.Quotient(top, divisor)
        return e.Where(e.Equal(e.Modulo(top, divisor), scalars.ZERO), count) if self.is_exact else count

    @property
    def bound(self) -> Length:
        """It is at most this, while each index stays on its dimension."""
        rising = ((index, slope) for index, slope in self.top.terms.items() if isinstance(index, Index) and slope > 0)
        return sum(((Length.of(index.dim) - 1) * slope for index, slope in rising), self.top.offset + self.divisor - 1)


def power_times(matrix: e.Array, count: Node, start: e.Array, row: Node, most: Length | None = None) -> Node:
    """An entry of matrix^count·start, for a count from 0 to `most`. An `Exponent` has its own bound by default."""
    if most is None:
        exponent = Exponent.of(count)
        assert exponent
        most = exponent.bound
    no_terms = e.Array((Index(most.dim), Index(start.shape[0])), scalars.ZERO)
    return Powered("recurrence", (matrix, no_terms, start), (count, row))


def power_entry(matrix: e.Array, count: Node, row: Node, column: Node, most: Length | None = None) -> Node:
    """An entry of matrix^count."""
    index = Index(matrix.shape[0])
    return power_times(matrix, count, e.Array((index,), scalars.equal(index, column)), row, most)
