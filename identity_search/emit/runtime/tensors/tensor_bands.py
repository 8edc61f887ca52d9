"""Running sums, windows, decay and chunked products. None subtracts, so an entry outside a range has no effect.

Row i of a result has the bound `start + step * i`, which may lie outside the axis.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from identity_search.emit.runtime.tensors.tensor_arithmetic import promoted


def aligned(x: Tensor, like: Tensor) -> Tensor:
    """With axes of length 1 added at the end, so that it broadcasts from the first axis on."""
    return x.reshape(*x.shape, *[1] * (like.ndim - x.ndim))


def padded(x: Tensor, before: int, after: int) -> Tensor:
    return torch.cat([x.new_zeros((before, *x.shape[1:])), x, x.new_zeros((after, *x.shape[1:]))])


def rows_at(x: Tensor, places: Tensor) -> Tensor:
    """`x[places]` along the first axis, for each batch by itself."""
    if places.ndim == 1:
        return x.index_select(0, places)
    places = aligned(places, x)
    rest = torch.broadcast_shapes(x.shape[1:], places.shape[1:])
    return x.expand(len(x), *rest).gather(0, places.expand(len(places), *rest))


def counts_before(length: int, start: int, step: int, count: int, like: Tensor) -> Tensor:
    """How many places of an axis of this length lie before each bound."""
    return (start + step * torch.arange(count, device=like.device)).clamp(0, length)


def counts_from(length: int, start: int, step: int, count: int, like: Tensor) -> Tensor:
    return counts_before(length, length - start, -step, count, like)


def band_counts(length: int, low: int, high: int, step: int, count: int, like: Tensor) -> Tensor:
    return counts_before(length, max(low, high), step, count, like) - counts_before(length, low, step, count, like)


def clipped(x: Tensor, start: int, step: int, count: int) -> Tensor:
    """The rows at the bounds, each moved to the nearest row that exists."""
    if step == 1 and start >= 0 and start + count <= len(x):
        return x[start : start + count]
    return rows_at(x, counts_before(len(x) - 1, start, step, count, x))


def sums_before(x: Tensor, start: int, step: int, count: int) -> Tensor:
    return clipped(padded(x, 1, 0).cumsum(0), start, step, count)


def sums_from(x: Tensor, start: int, step: int, count: int) -> Tensor:
    return clipped(padded(x.flip(0), 1, 0).cumsum(0).flip(0), start, step, count)


def window_sums(x: Tensor, low: int, high: int, step: int, count: int) -> Tensor:
    """With blocks as long as the window, each window is the tail of one block and the head of the next."""
    width = high - low
    if width <= 0:
        return sums_before(x, 0, 0, count)
    if width > len(x):  # every window reaches an end
        from_the_start = aligned(counts_before(len(x), low, step, count, x) == 0, x)
        return torch.where(from_the_start, sums_before(x, high, step, count), sums_from(x, low, step, count))
    blocks = len(x) // width + 3
    x = padded(x, width, (blocks - 1) * width - len(x)).unflatten(0, (blocks, width))
    heads = torch.cat([torch.zeros_like(x[1:, :1]), x[1:, :-1]], 1).cumsum(1)
    windows = x[:-1].flip(1).cumsum(1).flip(1) + heads
    return clipped(windows.flatten(0, 1), low + width, step, count)


def scanned(join: Callable[..., Sequence[Tensor]], *parts: Tensor) -> Sequence[Tensor]:
    """Every prefix under an associative `join(*earlier, *later)`, in linear work, by pairing neighbours."""
    length = len(parts[0])
    if length < 2:
        return parts
    odd = scanned(join, *join(*[x[:-1:2] for x in parts], *[x[1::2] for x in parts]))
    later = join(*[x[: (length - 1) // 2] for x in odd], *[x[2::2] for x in parts])
    even = [torch.cat([x[:1], more]) for x, more in zip(parts, later)]
    return [torch.stack([a, padded(b, 0, length % 2)], 1).flatten(0, 1)[:length] for a, b in zip(even, odd)]


def scanned_in_runs(join: Callable[..., Sequence[Tensor]], heads: Tensor | None, *parts: Tensor) -> Sequence[Tensor]:
    """A scan that starts afresh wherever `heads` holds, if that is given."""

    def restarting(*both: Tensor) -> list[Tensor]:
        (was_head, *earlier), (is_head, *later) = both[: len(both) // 2], both[len(both) // 2 :]
        joined = zip(later, join(*earlier, *later))
        return [was_head | is_head, *[torch.where(aligned(is_head, own), own, longer) for own, longer in joined]]

    return scanned(join, *parts) if heads is None else scanned(restarting, heads, *parts)[1:]


def decayed(x: Tensor, g: Tensor) -> Tensor:
    """y[i] = x[i] + g * y[i - 1]. No negative power of g is formed."""
    return scanned(lambda a, f, b, h: (a * h + b, f * h), x * torch.ones_like(g), g.expand(len(x), *g.shape[1:]))[0]


def decayed_before(x: Tensor, start: int, count: int, g: Tensor) -> Tensor:
    """The sum over j < start + i of g**(start + i - 1 - j) * x[j]."""
    g = aligned(g[None], x)
    y = clipped(decayed(padded(x, 1, 0), g), start, 1, count)
    if start + count - 1 <= len(x):
        return y
    beyond = counts_before(start + count, start - len(x), 1, count, x)  # past the end, the last value goes on decaying
    return y * g ** aligned(beyond, x)


def decayed_from(x: Tensor, start: int, count: int, g: Tensor) -> Tensor:
    """The sum over j >= start + i of g**(j - start - i) * x[j]."""
    return decayed_before(x.flip(0), len(x) - start - count + 1, count, g).flip(0)


def exponential_totals(x: Tensor, a: Tensor, b: Tensor, reach: Tensor, heads: Tensor | None = None) -> Tensor:
    """The sum over j < reach[i] of exp(a[i] + b[j]) * x[j]. Each partial sum has its own largest exponent taken out."""

    def join(earlier: Tensor, low: Tensor, later: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        top = torch.maximum(low, high)
        return earlier * torch.exp(low - top) + later * torch.exp(high - top), top

    top = b.real.detach().clamp(min=torch.finfo(b.dtype).min)
    totals, tops = [padded(y, 1, 0) for y in scanned_in_runs(join, heads, x * torch.exp(b - top), top)]
    return rows_at(totals, reach) * torch.exp(torch.where(aligned(reach, x) > 0, a + rows_at(tops, reach), 0))


def exponentials_before(x: Tensor, start: int, count: int, a: Tensor, b: Tensor) -> Tensor:
    return exponential_totals(x, a, b, counts_before(len(x), start, 1, count, x))


def exponentials_from(x: Tensor, start: int, count: int, a: Tensor, b: Tensor) -> Tensor:
    return exponential_totals(x.flip(0), a, b.flip(0), counts_from(len(x), start, 1, count, x))


def chunked_products(q: Tensor, k: Tensor, v: Tensor, direction: int, gap: int, g: Tensor | None = None) -> Tensor:
    """Row i is the sum of g**(i - gap - j) * (q[i] @ k[j]) * v[j] over j <= i - gap; mirrored for direction -1.

    Positions are the second last axis. Within a chunk, this is a masked product. Earlier chunks act through the sum
    of their outer products of k and v.
    """
    if direction < 0:
        return chunked_products(q.flip(-2), k.flip(-2), v.flip(-2), 1, gap, g).flip(-2)
    length, pad = q.shape[-2], torch.nn.functional.pad
    size = 64 if q.shape[-1] * v.shape[-1] > 1024 else 32  # near sqrt(d e), which balances the two kinds of product
    chunks = (length + size - 1) // size
    q, k, v = promoted(q[..., gap:, :], k, v, *([] if g is None else [g]))[:3]
    q, k, v = [pad(x, (0, 0, 0, chunks * size - x.shape[-2])).unflatten(-2, (chunks, size)) for x in (q, k, v)]
    scores = q @ k.mT
    if g is not None:
        at = torch.arange(size, device=g.device)
        powers = g[..., None, None] ** torch.arange(size + 1, device=g.device)
        scores = scores * powers[..., (at[:, None] - at).abs()]
        q, k = q * powers[..., 1:, None], k * powers[..., :size, None].flip(-2)
    states = padded((k.mT @ v).movedim(-3, 0), 1, 0)[:-1]
    states = states.cumsum(0) if g is None else decayed(states, powers[None, ..., size:])
    # The zeros of the mask would carry a nan in v to earlier rows, so it takes a way of its own.
    spoilt = (0 * v.detach()).cumsum(-2)
    sums = (q @ states.movedim(0, -3) + spoilt + scores.tril() @ v.where(spoilt == 0, 0)).flatten(-3, -2)
    return (pad(sums, (0, 0, gap, 0)) if gap else sums)[..., :length, :]
