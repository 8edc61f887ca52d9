"""Chains whose last factor depends on a size. The whole formula is read once for each remainder of that size.

`sum(chain([A, B], k))` is `sum(matrix_power(A @ B, k / 2))` if k is even, and else that of a further product with A.
"""

import math
from collections.abc import Callable

from identity_search.ir.formula import expression as e
from identity_search.ir.formula import scalars
from identity_search.ir.formula.expression import Node
from identity_search.ir.formula.fault import Fault
from identity_search.ir.formula.linear import linear_form, node_of
from identity_search.ir.formula.powers import Exponent
from identity_search.ir.inequalities import Affine
from identity_search.ir.length import Length
from identity_search.read import notes, positions
from identity_search.read.values import arrays
from identity_search.read.values.items import Item, numeric

MOST_CASES = 12
"""Each is derived and proved by itself."""


def split_periods(length: Node, period: int) -> tuple[Node, int]:
    """The number of whole periods in a chain and the number of further factors, in the case that is being read."""
    known, form = notes.current(), linear_form(length)
    if form is None or not positions.require(positions.plus(length, -1)):
        raise Fault("the length of a chain must be fixed, or else linear in indices and sizes and at least 1")
    slopes, offset = form.offset.slopes, form.offset.offset
    moving = [dim for dim, slope in enumerate(slopes) if slope % period]
    is_second = bool(moving and known.residue and known.residue.dim != moving[0])
    if len(moving) > 1 or is_second or any(slope % period for slope in form.terms.values()):
        raise Fault(f"the last factor of a chain may depend on one size only. Count in periods, as in {period} * k + 1")
    if not moving:
        terms = {index: slope // period for index, slope in form.terms.items()}
        rounds = Affine(terms, Length(tuple(slope // period for slope in slopes), offset // period))
        return node_of(rounds), offset % period
    dim, modulus, remainder = known.residue or (moving[0], 1, 0)
    modulus = math.lcm(modulus, period // math.gcd(slopes[dim], period))
    if modulus > MOST_CASES:
        raise Fault(f"this takes {modulus} cases, and the limit is {MOST_CASES}. Count in periods, as in {period} * k")
    known.residue, rest = notes.Residue(dim, modulus, remainder), (slopes[dim] * remainder + offset) % period
    return Exponent(form - rest, period, is_exact=True).node, rest


def read_by_residues(read: Callable[[], Item]) -> Item:
    known, first = notes.current(), _in_case(read)
    if not known.residue:
        return first
    (dim, modulus, _), cases = known.residue, [numeric(first)]
    for remainder in range(1, modulus):
        known.residue = notes.Residue(dim, modulus, remainder)
        cases.append(numeric(_in_case(read)))
        if not arrays.have_same_shape(cases[-1], cases[0]):
            shapes = f"{arrays.describe(cases[-1])}, and not {arrays.describe(cases[0])}"
            raise Fault(f"shape mismatch: the result is {shapes}. {_advice(known.residue)}")

    def choose(*values: Node) -> Node:
        chosen, left = values[-1], e.Modulo(e.Size(dim), scalars.number(modulus))
        for remainder in reversed(range(modulus - 1)):
            chosen = scalars.choice(scalars.equal(left, scalars.number(remainder)), values[remainder], chosen)
        return chosen

    return arrays.elementwise(choose, *cases)


def _in_case(read: Callable[[], Item]) -> Item:
    try:
        return read()
    except Fault as fault:
        if (residue := notes.current().residue) and str(fault).startswith("shape mismatch: cannot multiply"):
            raise Fault(f"{fault}. {_advice(residue)}", fault.node) from None
        raise


def _advice(residue: notes.Residue) -> str:
    name, modulus = notes.current().signature.dims[residue.dim], residue.modulus
    return (
        f"That is where {name} % {modulus} == {residue.remainder}. To fix the last factor of a chain, give it a length "
        f"such as {modulus} * {name} or {modulus} * {name} + 1"
    )
