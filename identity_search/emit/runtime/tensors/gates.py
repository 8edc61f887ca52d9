"""The scan with gates on tensors."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from identity_search.emit.runtime.shared.scans import scan_prefixes


def scan_pairs(x: Tensor, g: Tensor, add: Callable[..., Tensor], times: Callable[..., Tensor]) -> Tensor:
    """In linear work: the scan of the pairs of neighbours gives every other row."""
    if len(x) < 2:
        return x + g.sum(0)

    def step(gates: Tensor, states: Tensor, terms: Tensor) -> Tensor:
        return torch.addcmul(terms, gates, states) if add is torch.add else add(times(gates, states), terms)

    odd = scan_pairs(step(g[::2], x[:-1:2], x[1::2]), times(g[1:-1:2], g[2::2]), add, times)
    totals = odd.new_empty((len(x), *odd.shape[1:]))
    totals[:1], totals[1::2], totals[2::2] = x[:1], odd, step(g[1::2], odd[: (len(x) - 1) // 2], x[2::2])
    return totals


def scan_unseen(x: Tensor, g: Tensor) -> Tensor:
    """With no branch. A product of gates is a pair (m, e) that stands for m * 8**e, and so cannot leave the floats."""
    most = -math.log2(torch.finfo(g.dtype).tiny)

    def scale(value: Tensor, exponent: Tensor) -> Tensor:
        third = torch.exp2(exponent.clamp(-most, most))
        return value * third * third * third

    def as_pair(gates: Tensor, exponent: Tensor | int) -> tuple[Tensor, Tensor]:
        own = (gates.detach().abs().log2() / 3).round().nan_to_num(0, 0, 0)
        return scale(gates, -own), own + exponent

    def join(h: Tensor, m: Tensor, e: Tensor, later: Tensor, later_m: Tensor, later_e: Tensor) -> list[Tensor]:
        return [scale(h * later_m, later_e) + later, *as_pair(m * later_m, e + later_e)]

    gates = torch.cat([g.new_ones((1, *g.shape[1:])), g])
    totals: Tensor = scan_prefixes(join, x + g[:0].sum(0), *as_pair(gates, 0))[0]
    return totals
