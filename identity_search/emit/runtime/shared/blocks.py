"""Windows under any monoid. In blocks as long as the window, each is the tail of one and the head of the next."""

from collections.abc import Callable, Sequence

from identity_search.emit.runtime import Array
from identity_search.emit.runtime.arrays.primitives import move_axis, reverse_rows, slice_with_zeros
from identity_search.emit.runtime.shared.running_sums import rows_at_bounds


def tight_window(length: int, low: int, high: int, count: int) -> tuple[int, int]:
    """The start and the width of the same windows, without the places that are off the axis in all of them."""
    low = max(low, 1 - count)
    return low, min(high, length) - low


def heads_and_tails(
    prefixes: Callable[..., Sequence[Array]],
    start: int,
    width: int,
    count: int,
    edged: Sequence[Array],
    zeroed: Sequence[Array] = (),
) -> list[list[Array]]:
    """For each window, the fold of its head, which may be empty, and that of its tail.

    Row p of `prefixes` is the fold of the first p rows of the parts. Off the axis, some parts are 0, and the `edged`
    ones repeat their ends.
    """
    blocks = (count - 1) // width + 1
    parts = [slice_with_zeros(x, start, start + (blocks + 1) * width) for x in zeroed]
    parts += [rows_at_bounds(x, start, 1, (blocks + 1) * width) for x in edged]
    parts = [move_axis(x.reshape(blocks + 1, width, *x.shape[1:]), 0, 1) for x in parts]
    heads = [x[:-1] for x in prefixes(*[x[:, 1:] for x in parts])]
    tails = [reverse_rows(x[1:]) for x in prefixes(*[reverse_rows(x[:, :-1]) for x in parts])]
    return [[move_axis(x, 0, 1).reshape(blocks * width, *x.shape[2:])[:count] for x in side] for side in (heads, tails)]
