"""The sum of a product of arrays, in the order in which they are stored."""

import string

from identity_search.emit.runtime.arrays import AnyArray
from identity_search.emit.runtime.arrays.arithmetic import is_float
from identity_search.emit.runtime.shared.long_sums import dot_product, einsum_in_blocks


def inner_product(a: AnyArray, b: AnyArray) -> AnyArray:
    """The sum of `a * b`, with no copy of either."""
    if a.flags.c_contiguous and b.flags.c_contiguous:
        return dot_product(a.ravel(), b.ravel())
    if a.flags.f_contiguous and b.flags.f_contiguous:
        return dot_product(a.T.ravel(), b.T.ravel())
    letters = string.ascii_letters[: a.ndim]
    return einsum_in_blocks(f"{letters},{letters}->", a, b) if is_float(a) else (a * b).sum()
