"""The FFT of a convolution. Exported code takes it only on long axes, where the slow side is out of reach.

So a copy of the code is made to take it at every length, and is compared on short ones.
"""

import inspect
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.emit.runtime.shared.convolution import SHORT_AXES
from identity_search.ir.answer import Answer
from identity_search.ir.cost import amount
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Mismatch, OutOfReach, Undefined
from identity_search.ir.tree import Tree
from identity_search.modular.draw import POSITIVE, SIGNED, Style, styled_inputs
from identity_search.ops.convolution import Convolution
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.values.comparison import ValueCheck
from identity_search.verify.values.trials import COARSE, Trials

_SIZES = 4
"""The largest that are quick. The routine pads to other lengths at each."""
_STYLES = (SIGNED, POSITIVE, Style("inputs that are mostly zeros", 0.25, 3, 2.0**-8, density=1, corner=2))
"""The last gives sums that are exactly zero, where an FFT gives noise of either sign."""


class WithEveryFFT(ProgramSide):
    @cached_property
    def fast(self) -> Callable[..., Any]:
        fast = compile_export(self.answer)
        inspect.unwrap(fast).__globals__["SHORT_AXES"] = 0
        return fast


def takes_fft(program: Tree, sizes: Sizes) -> bool:
    """Whether some convolution is long on every side at these sizes."""
    return any(
        min(amount(shape, sizes) for shape in step.operation.sides(step)) > SHORT_AXES
        for step in postorder([program])
        if isinstance(step.operation, Convolution)
    )


def fft_warnings(answer: Answer, comparison: ValueCheck, budget: Budget) -> tuple[str, ...]:
    """A sentence if a later step, such as a comparison, turns the FFT's rounding into another value.

    Where there is no such step, a difference is a fault, and raises Mismatch.
    """
    steps = postorder([answer.program])
    if not any(map(_is_convolution, steps)):
        return ()
    checked, with_fft = comparison.trials, WithEveryFFT(answer)
    chosen = sorted(comparison.chooser("float").affordable(comparison.agreed, 1), key=math.prod)[-_SIZES:]
    if not _can_amplify(steps):
        trials = Trials(checked.first, with_fft, checked.prime, True, 0, budget)
        for sizes in chosen:
            if trials.run(sizes, "float").witness:
                raise Mismatch(sizes)
        return ()
    for sizes, style in itertools.product(chosen, _STYLES):
        inputs = styled_inputs(answer.signature, sizes, np.random.default_rng(0), style)
        with suppress(Undefined, OutOfReach):
            usual, found = (side.approximate(inputs, sizes, budget) for side in (checked.second, with_fft))
            if np.isfinite(usual).all() and not _is_close(found, usual):
                return (
                    f"in floating point, a long convolution is taken by FFT, whose rounding changes the result on "
                    f"{style.description}. Compare with the slow form on a part of your data",
                )
    return ()


def _is_convolution(step: Tree) -> bool:
    return isinstance(step.operation, Convolution)


def _can_amplify(steps: list[Tree]) -> bool:
    """Whether a convolution's value goes into anything but sums and products."""
    rounded: set[Tree] = set()
    for step in steps:
        if _is_convolution(step) or not rounded.isdisjoint(step.children):
            rounded.add(step)
    return not all(step.operation and step.operation.is_polynomial for step in rounded)


def _is_close(found: NDArray[Any], usual: NDArray[Any]) -> bool:
    return bool(np.abs(found - usual).max(initial=0) <= COARSE * np.abs(usual).max(initial=1))
