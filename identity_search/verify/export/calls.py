"""Calling a function and its export as the user would, and telling how the function's time grows."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.cost import Cost, Scale
from identity_search.ir.signature import Signature, Sizes
from identity_search.read.source.bound import BoundFunction
from identity_search.verify.oracles.function.call import run_apart
from identity_search.verify.oracles.function.convention import Convention

Autocast: TypeAlias = tuple[str, Any] | None
"""The type of device and the dtype, while `torch.autocast` is on."""

_LARGEST_EXPONENT = 700
"""Of e, in a float."""


class Run(NamedTuple):
    result: Any
    inputs: list[Any]
    """As the call left them."""
    seconds: float


@dataclass(frozen=True)
class Caller:
    function: BoundFunction
    signature: Signature
    convention: Convention
    autocast: Autocast
    budget: Budget

    def run(
        self, export: Callable[..., Any] | None, arrays: Sequence[NDArray[Any]], sizes: Sizes, times: int = 1
    ) -> Run:
        """The export, or else the function, on copies of its own. The least time counts. Raises `Undefined`."""
        return run_apart(partial(self._run_here, export, arrays, sizes, times), self.budget)

    def _run_here(
        self, export: Callable[..., Any] | None, arrays: Sequence[NDArray[Any]], sizes: Sizes, times: int
    ) -> Run:
        seconds = math.inf
        for _ in range(times):
            passed = [passing.of(array) for passing, array in zip(self.convention, arrays, strict=True)]
            inputs = self.signature.as_arguments(passed, sizes)
            function, arguments, keywords = (export, inputs, {}) if export else self.function.prepare_call(inputs)
            with self._casting():
                start = time.perf_counter()
                result = function(*arguments, **keywords)
                self._wait_for_device()
                seconds = min(seconds, time.perf_counter() - start)
        return Run(result, passed, seconds)

    def _casting(self) -> AbstractContextManager[Any]:
        if self.autocast is None:
            return nullcontext()
        import torch

        return torch.autocast(*self.autocast)

    def _wait_for_device(self) -> None:
        if any(passing.device != "cpu" for passing in self.convention):
            import torch

            torch.accelerator.synchronize()


@dataclass(frozen=True)
class Pace:
    """The time of a function at any sizes, from one that was measured."""

    sizes: Sizes
    seconds: float
    cost: Cost | None
    """As written."""
    power: float = 1.0
    """Where no cost is known, the time grows as this power of the sizes."""

    def after(self, sizes: Sizes, seconds: float) -> "Pace":
        """With a measurement at larger sizes."""
        growth = math.log(self._stretch(sizes))
        power = math.log(seconds / self.seconds) / growth if growth > 0 else self.power
        return Pace(sizes, seconds, self.cost, max(power, 1))

    def at(self, sizes: Sizes) -> float:
        if self.cost is None:
            logarithm = self.power * math.log(self._stretch(sizes))
        else:
            logarithm = _log_steps(self.cost, sizes) - _log_steps(self.cost, self.sizes)
        return self.seconds * math.exp(min(logarithm, _LARGEST_EXPONENT))

    def _stretch(self, sizes: Sizes) -> float:
        return max((max(new, 1) / max(old, 1) for new, old in zip(sizes, self.sizes, strict=True)), default=1)


def _log_steps(cost: Cost, sizes: Sizes) -> float:
    return float(np.logaddexp.reduce([0, *(sum(_log_scale(each, sizes) for each in order) for order in cost.orders)]))


def _log_scale(scale: Scale, sizes: Sizes) -> float:
    """A sparse matrix counts as its longer side."""
    lengths = [max(sizes[dim], 1) for dim in scale.dims]
    size = math.prod(lengths)
    match scale.kind:
        case "exponential":
            return size * math.log(scale.base)
        case "factorial":
            return math.lgamma(size + 1)
        case "logarithm":
            return math.log(math.log2(size + 1))
        case "stored":
            return math.log(max(lengths))
        case "divisor":
            return -math.log(size)
    return math.log(size)
