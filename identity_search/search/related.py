"""A target with relations among its inputs, so that the search can apply them like any other matrix."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import NoReturn

from identity_search.budget import Budget
from identity_search.model.signature import Degree, Signature, Sizes
from identity_search.model.target import Arithmetic, OutOfReach, Samples, Undefined


@dataclass(frozen=True)
class Related:
    """The relations are the last inputs. They are not free, so there are values only on the samples that it draws."""

    signature: Signature
    relations: int
    """How many of the inputs are relations."""
    own_degrees: Iterable[Degree]
    """In the other inputs."""
    most_applied: int
    """How many relations a term may have."""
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
        kinds = range(self.relations)
        choices = (
            each for count in range(self.most_applied + 1) for each in combinations_with_replacement(kinds, count)
        )
        return frozenset((*own, *map(choice.count, kinds)) for choice in choices for own in self.own_degrees)

    def probe_sizes(self, floor: Sizes, budget: Budget) -> list[Sizes]:
        return [tuple(map(max, floor, self.smallest))]

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        return samples * self.work(sizes)

    def _on_chosen_inputs(self, *arguments: object, **named: object) -> NoReturn:
        raise OutOfReach("an arbitrary matrix is no relation")

    evaluate = value_at = approximate = log_totals = _on_chosen_inputs
