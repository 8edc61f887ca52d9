"""A matrix without a row or a column, as a function of whole matrices takes it: padded back to its full size.

What is left out is 0, and a square matrix has a 1 where the row and the column cross. Elimination then takes the steps
that it takes on the minor, and the other entries keep their places.
"""

from typing import NamedTuple

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Index, Node
from identity_search.ir.formula.linear import gap, linear_form, node_of
from identity_search.ir.inequalities import Affine


class Minor(NamedTuple):
    whole: e.Array
    row: Node
    column: Node


def place_left_out(test: Node, index: Index) -> Node | None:
    """i, if the test is `index != i` for a linear position i."""
    match test:
        case e.Not(e.Equal() as equal) if (form := linear_form(gap(equal))) and form.terms.get(index) in (1, -1):
            return node_of(Affine({index: 1}) - form * form.terms[index])
    return None


def padded_entry(entry: Node, keeps_row: Node, keeps_column: Node) -> Node:
    """Of a square matrix."""
    crossing = scalars.conjunction(map(scalars.negation, (keeps_row, keeps_column)))
    return scalars.add((scalars.where(scalars.conjunction((keeps_row, keeps_column)), entry), crossing))


def as_minor(matrix: e.Array) -> Minor | None:
    """Undoes `padded_entry`."""
    match matrix.axes, matrix.body:
        case (r, c), e.Add((e.Where(e.Where(keeps_row, keeps_column), entry), e.Where(is_row, is_column))):
            tests = [(keeps_row, r), (keeps_column, c), (scalars.negation(is_row), r), (scalars.negation(is_column), c)]
            places = [place for each in tests if (place := place_left_out(*each)) and place.free.isdisjoint((r, c))]
            if len(places) == 4 and [*map(linear_form, places[:2])] == [*map(linear_form, places[2:])]:
                return Minor(e.Array(matrix.axes, entry), *places[:2])
    return None
