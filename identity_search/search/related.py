"""A target with further inputs that are made from its own, such as x shifted by one, or the matrix of x[j] < x[i].

The search treats those like any other leaf.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, combinations_with_replacement, product
from typing import NoReturn

from identity_search.budget import Budget
from identity_search.ir.signature import Degree, Signature, Sizes
from identity_search.ir.target import Arithmetic, OutOfReach, Samples, Undefined


@dataclass(frozen=True)
class Related:
    """Its inputs depend on each other, so there are values only on the samples that it draws itself."""

    signature: Signature
    known_degrees: frozenset[Degree]
    smallest: Sizes
    """Below these sizes, different trees are too often equal for a fit to mean much."""
    draw: Callable[[Sizes, int, int, range, Budget], Samples]
    work: Callable[[Sizes], float]

    generic = False
    is_modular = True
    opacity = None
    thresholds: tuple[int, ...] = ()
    constants: tuple[Fraction, ...] = ()

    def sample(self, sizes: Sizes, prime: int, stream: int, span: range, budget: Budget) -> Samples:
        if any(map(int.__lt__, sizes, self.smallest)):
            raise Undefined("these sizes are too small to tell relations apart")
        return self.draw(sizes, prime, stream, span, budget)

    def degrees(self, floor: Sizes, budget: Budget) -> frozenset[Degree]:
        return self.known_degrees

    def probe_sizes(self, floor: Sizes, budget: Budget) -> list[Sizes]:
        return [tuple(map(max, floor, self.smallest))]

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        return samples * self.work(sizes)

    def _on_chosen_inputs(self, *arguments: object, **named: object) -> NoReturn:
        raise OutOfReach("inputs that are chosen freely are not related")

    evaluate = value_at = approximate = log_totals = _on_chosen_inputs


def compositions(degrees: Iterable[Degree], sources: Sequence[int]) -> Iterator[Degree]:
    """Each way to share out a degree among the leaves. `sources` has the entry of the degree that each leaf draws on.

    For x and a shifted copy of it, `sources` is [0, 0], and the degree (2,) gives (2, 0), (1, 1) and (0, 2).
    """
    leaves = range(len(sources))
    for degree in degrees:
        owned = ([leaf for leaf in leaves if sources[leaf] == source] for source in range(len(degree)))
        for choice in product(*map(combinations_with_replacement, owned, degree)):
            yield tuple(map(list(chain(*choice)).count, leaves))
