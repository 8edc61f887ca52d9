"""The FFT of a convolution. Exported code takes it only on long axes, where the slow side is out of reach.

So a copy of the code is made to take it at every length, and is compared on short ones.
"""

import inspect
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.ir.answer import Answer
from identity_search.ir.graph import postorder
from identity_search.ir.target import Mismatch
from identity_search.ir.tree import Tree
from identity_search.ops.convolution import Convolution
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.trials import Trials

_SIZES = 4
"""The largest that are quick. The routine pads to other lengths at each."""


class WithEveryFFT(ProgramSide):
    @cached_property
    def fast(self) -> Callable[..., Any]:
        fast = compile_export(self.answer)
        inspect.unwrap(fast).__globals__["SHORT_AXES"] = 0
        return fast


def check_fft(answer: Answer, comparison: ValueCheck, budget: Budget) -> None:
    """Raises Mismatch. Only sums and products may follow, since a comparison can turn rounding into a difference."""
    rounded: set[Tree] = set()
    for step in postorder([answer.program]):
        if isinstance(step.operation, Convolution) or not rounded.isdisjoint(step.children):
            rounded.add(step)
    if not rounded or not all(step.operation and step.operation.is_polynomial for step in rounded):
        return
    trials = Trials(comparison.trials.first, WithEveryFFT(answer), comparison.trials.prime, True, 0, budget)
    for sizes in sorted(comparison.chooser("float").affordable(comparison.agreed, 1), key=math.prod)[-_SIZES:]:
        if trials.run(sizes, "float").witness:
            raise Mismatch(sizes)
