"""What the scheduler asks of a prior."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeGuard, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from identity_search.ir.tree import Tree
from identity_search.ops.contraction import Rule


@runtime_checkable
class Scorer(Protocol):
    """Ranks rule applications. A tree's total is the sum of the scores of its applications; the best totals grow."""

    def encode(self, trees: Sequence[Tree]) -> NDArray[Any]:
        """One row of features for each tree. A tree's children have been through here before it."""

    def score(self, rule: Rule, operands: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        """The log-probability of each application of `rule`. Row i of each operand encodes a child of the i-th."""


@runtime_checkable
class Conditioned(Scorer, Protocol):
    """A scorer that also looks at what the target's values show of its answer."""

    @property
    def is_conditioned(self) -> bool:
        """False for a model that has not learned to, which is then asked through `score`."""

    def score_given(
        self, rule: Rule, operands: Sequence[NDArray[Any]], excess: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Replaces `score` where the target can be probed. It must not rise with the excess.

        `excess` has a row for each application and a column for each of `census.SORTS`: how many patterns of that
        sort the application adds beyond those that the answer has.
        """


def is_conditioned(scorer: Scorer) -> TypeGuard[Conditioned]:
    return isinstance(scorer, Conditioned) and scorer.is_conditioned


class Naive:
    """No prior. Every application ties, so the scheduler takes them all, lowest degree first."""

    def encode(self, trees: Sequence[Tree]) -> NDArray[Any]:
        return np.zeros((len(trees), 0))

    def score(self, rule: Rule, operands: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        return np.zeros(len(operands[0]))
