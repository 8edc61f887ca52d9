"""Relations: structured matrices that are applied by a fast routine and never written out.

A relation is an array R[batch..., i, j]: its word ends with the letter that stays and the letter that is summed.
It is a step of its own, so that what it prepares, such as a sort, serves every `Apply` of it.
"""

import operator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from identity_search.ir.length import Length
from identity_search.ir.operations import Worded

Sign: TypeAlias = Literal["<", "<=", "==", ">=", ">"]
TESTS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, ">=": operator.ge, ">": operator.gt}


class Bound(NamedTuple):
    """`start + step * i`. It may lie outside the axis that it bounds."""

    start: Length
    step: int


@dataclass(frozen=True)
class Band(Worded):
    """1 where `low(i) <= j < high(i)`: a running sum if one bound is None, and else a window or a shift.

    Two bounds have the same step. It is applied with no subtraction, so an entry outside the band has no effect.
    A band with one bound, of step 1, may decay:

    - one operand g[batch...]: the entry is g ** (the distance of j from the last place inside the bound);
    - two operands a[batch..., i] and b[batch..., j]: the entry is exp(a[i] + b[j]), where a or b alone may overflow.
    """

    low: Bound | None
    high: Bound | None


@dataclass(frozen=True)
class Comparison(Worded):
    """1 where `u[j] sign v[i]` for every sign. The operands are u and v for each in turn: numbers or wholes.

    There are any number of equalities, and at most two orders. Two further operands a[batch..., i] and b[batch..., j],
    which go with one order only, make the entry exp(a[i] + b[j]). A key that is not finite is an error.
    """

    signs: tuple[Sign, ...]
    is_sorted: bool = False
    """Whether there is one sign, and both its keys are in ascending order."""


class Lag(NamedTuple):
    """`start + outer * i + inner * j`, where `outer` and `inner` are 1 or -1."""

    start: Length
    outer: int
    inner: int
    is_cyclic: bool = False
    """Whether it is taken modulo the length of the axis. If not, the entry is 0 outside the axis."""


@dataclass(frozen=True)
class Toeplitz(Worded):
    """The operand at a lag between i and j: applying it is a convolution or a correlation.

    With r lags, the operand's word is batch letters and then r axes, and the result's is those batch letters, r
    letters that stay and r that are summed.
    """

    lags: tuple[Lag, ...]


@dataclass(frozen=True)
class Apply(Worded):
    """The sum over j of a relation times an array that has every j, or times `ONE`."""


@dataclass(frozen=True)
class Chunked(Worded):
    """The sum over j and d of R[i,j] q[i,d] k[j,d] v[j,e], by matrix products on chunks of positions.

    The operands are R, q, k and v. R is a `Band` between axes of one dimension with one bound, i or i + 1, and at most
    a decay g. The summed letters but j are d, which q and k both have. The letters that only v has, if any, are e.
    The rest are batch letters.
    """


@dataclass(frozen=True)
class Ranking(Worded):
    """The wholes that sort a key along its last axis. A key that is not finite is an error."""


@dataclass(frozen=True)
class Sorted(Worded):
    """The first operand, with the axis of the last letter of a `Ranking`, the second, put in its order or back.

    With one operand, that is the key itself, sorted along its last axis. A program sorts all that lies on an index, or
    none of it, so it has the same exact value if this does nothing. That is how it is written as mathematics.
    """

    is_inverse: bool = False


Relation: TypeAlias = Band | Comparison | Toeplitz
