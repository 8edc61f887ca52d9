"""Long sums of products in float32, by blocks. Added one by one, 10**7 terms would keep only three digits."""

from identity_search.emit.runtime import Array, xp
from identity_search.emit.runtime.arrays.arithmetic import promote_factors
from identity_search.emit.runtime.arrays.primitives import move_axis

BLOCK = 2048
"""So many terms lose a few roundoffs, and take much longer than a call of BLAS does."""


def needs_blocks(x: Array, length: int) -> bool:
    return x.dtype in (xp.float32, xp.complex64) and length > 8 * BLOCK


def dot_product(a: Array, b: Array) -> Array:
    a, b = promote_factors(a, b)
    if not needs_blocks(a, len(a)):
        return a @ b
    whole = len(a) // BLOCK * BLOCK
    return (a[:whole].reshape(-1, 1, BLOCK) @ b[:whole].reshape(-1, BLOCK, 1)).sum() + a[whole:] @ b[whole:]


def einsum_in_blocks(subscripts: str, a: Array, b: Array) -> Array:
    """Both operands have each summed letter."""
    a, b = promote_factors(a, b)
    first, second, result = subscripts.replace("->", ",").split(",")
    length, letter = 0, ""
    for size, own in zip(a.shape, first):
        if own not in result and size > length:
            length, letter = size, own
    if not needs_blocks(a, length):
        return xp.einsum(subscripts, a, b)
    a, b, whole = move_axis(a, first.index(letter), 0), move_axis(b, second.index(letter), 0), length // BLOCK * BLOCK
    first, second = letter + first.replace(letter, ""), letter + second.replace(letter, "")
    blocks = [x[:whole].reshape(whole // BLOCK, BLOCK, *x.shape[1:]) for x in (a, b)]
    rest = xp.einsum(f"{first},{second}->{result}", a[whole:], b[whole:])
    return xp.einsum(f"Z{first},Z{second}->Z{result}", *blocks).sum(0) + rest


def inner_product(a: Array, b: Array) -> Array:
    return dot_product(a.flatten(), b.flatten())
