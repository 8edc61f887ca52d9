"""An export against the function: values, containers, gradients and changes to the arguments, and then nan and inf."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from identity_search.emit.validity import Domain
from identity_search.ir.answer import Answer, NonFinite
from identity_search.ir.cost import DEFAULT_SIZE
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Sizes, extents
from identity_search.ir.target import Undefined
from identity_search.modular.draw import POSITIVE, SIGNED, Style, styled_inputs
from identity_search.read.lower import lower
from identity_search.verify.export.calls import Caller, Pace, Run
from identity_search.verify.export.containers import Wrapper, wrapper_like
from identity_search.verify.oracles.function.call import run_apart
from identity_search.verify.oracles.function.convention import as_array
from identity_search.verify.values.sizes import ValidSizes, in_proportion, with_size

Arrays: TypeAlias = Sequence[NDArray[Any]]

_LONGEST_AXES = (3, 5, 8, 13, 20, 32, 64, 135, 300, 700, 1500)
"""Routines work in chunks and blocks of up to 64, and take an FFT past that. A steep cost stops at an early step."""
_NON_FINITE_AXIS = 20
"""Nan and inf are tried at this step, where they leave some windows untouched."""
_CALL_SECONDS = 0.04
"""For the largest call. With the smaller ones and both styles, the function then takes about 0.2 s in all."""
_MOST_ENTRIES = 300_000
_STYLES = [style._replace(step=2.0**-20) for style in (SIGNED, POSITIVE)]
"""Fine enough to have no ties, and exact in float32."""
_DRAWS = 3
"""A sum that happens to be near zero loses its digits in one draw, and a fault shows in all."""
_TOLERANCES = {8: 1e-6, 4: 1e-3, 2: 5e-2}
"""By the bytes of the narrowest float, as a share of the largest entry."""
_NOISE_MARGIN = 100
"""Times what the function's own value moves when its inputs change in their last bits."""


@dataclass
class Findings:
    pace: Pace | None = None
    """Of the function, at the largest sizes compared. None if it raised on every sample."""
    wrapper: Wrapper | None = None
    mismatch: str | None = None
    """How the export's values or gradients differ."""
    obstacle: str | None = None
    """Why the export cannot stand in although its values are right."""
    excludes: list[NonFinite] = field(default_factory=list)
    odd_at_one: list[int] = field(default_factory=list)
    """The dimensions at whose size 1 the results differ in shape, as after `squeeze()`."""


class ExportComparison:
    def __init__(self, caller: Caller, answer: Answer, export: Callable[..., Any], numbers: Mapping[int, Any]) -> None:
        """`numbers` has the example's own value for inputs that are single numbers, by position."""
        self._caller, self._answer, self._export, self._numbers = caller, answer, export, numbers
        self._signature, self._rng = answer.signature, np.random.default_rng(0)
        domain = Domain.of(answer)
        self._region = ValidSizes(domain.minimum, domain.conditions)
        self._found = Findings()

    def run(self) -> Findings:
        found, sample = self._found, None
        for longest, sizes in self._rising_sizes():
            if found.pace and found.pace.at(sizes) > _CALL_SECONDS:
                break
            for style in _STYLES:
                agreed = self._compare_at(sizes, style)
                if found.mismatch or found.obstacle:
                    return found
                if agreed and (longest <= _NON_FINITE_AXIS or sample is None):
                    sample = agreed, sizes, style
        if sample:
            arrays, sizes, style = sample
            if not _calls_lapack(self._answer):
                names: list[NonFinite] = [name for name in get_args(NonFinite) if name not in self._answer.excludes]
                found.excludes = [name for name in names if self._differs_on(name, arrays, sizes)]
            found.odd_at_one = [dim for dim in range(len(sizes)) if self._is_odd(with_size(sizes, dim, 1), style)]
        return found

    def _rising_sizes(self) -> Iterator[tuple[int, Sizes]]:
        typical, seen = self._answer.typical or (DEFAULT_SIZE,) * len(self._signature.dims), set[Sizes]()
        for longest in _LONGEST_AXES:
            wanted = tuple(max(size, 2) for size in in_proportion(self._signature, typical, longest))
            for sizes in self._region.move_inside([wanted]):
                shapes = [self._signature.result, *(each.shape for each in self._signature.inputs)]
                if seen and sum(math.prod(extents(shape, sizes)) for shape in shapes) > _MOST_ENTRIES:
                    return
                if sizes not in seen:
                    seen.add(sizes)
                    yield longest, sizes

    def _compare_at(self, sizes: Sizes, style: Style) -> Arrays | None:
        """The sample on which they agree, if there is one. Anything else that it learns goes into the findings."""
        found, difference = self._found, None
        for _ in range(_DRAWS):
            arrays = self._draw(sizes, style)
            try:
                wanted = self._caller.run(None, arrays, sizes)
            except Undefined:
                return None
            self._note_time(sizes, wanted.seconds)
            if not all(map(np.array_equal, map(as_array, wanted.inputs), self._as_passed(arrays))):
                found.obstacle = "it changes an argument in place"
                return None
            if not any(np.isfinite(each).any() for each in _entries(wanted.result)):
                return None
            try:
                got = self._caller.run(self._export, arrays, sizes)
            except Undefined as error:
                difference = f"it {error}"
                if isinstance(error.__cause__, ValueError | TypeError | ArithmeticError):  # which says so to any caller
                    return None
                continue
            if (wrapper := wrapper_like(wanted.result, got.result, wanted.inputs)) is None:
                found.obstacle = f"it returns {_describe(wanted.result)}, and the fast form {_describe(got.result)}"
                return None
            if (difference := self._difference(wanted, got, arrays, sizes)) is None:
                found.wrapper = wrapper
                return arrays
        found.mismatch = f"on {style.description} at {self._signature.describe(sizes)}, {difference}"
        return None

    def _note_time(self, sizes: Sizes, seconds: float) -> None:
        pace = self._found.pace
        if pace is None or pace.sizes != sizes:
            self._found.pace = pace.after(sizes, seconds) if pace else Pace(sizes, seconds, self._answer.source.cost)

    def _draw(self, sizes: Sizes, style: Style) -> list[NDArray[Any]]:
        arrays = list(styled_inputs(self._signature, sizes, self._rng, style))
        for place, passing in enumerate(self._caller.convention):
            if place in self._numbers:
                arrays[place] = as_array(self._numbers[place])
            elif passing.dtype == "bool":
                arrays[place] = arrays[place] > (style.low + style.high) / 2 * (
                    not self._signature.inputs[place].binary
                )
            elif passing.dtype.startswith("uint"):
                arrays[place] = abs(arrays[place])
        return arrays

    def _as_passed(self, arrays: Arrays) -> list[NDArray[Any]]:
        return [as_array(passing.of(array)) for passing, array in zip(self._caller.convention, arrays, strict=True)]

    def _difference(self, wanted: Run, got: Run, arrays: Arrays, sizes: Sizes) -> str | None:
        """Only where the function is finite, and beyond what its own rounding does."""
        for what, entries in (("it", lambda run: _entries(run.result)), ("its gradient", self._gradients)):
            with suppress(Undefined):
                first = entries(wanted)
                try:
                    second = entries(got)
                except Undefined as error:
                    return f"{what} {error}"
                for place, (want, have) in enumerate(zip(first, second, strict=True)):
                    gap = _gap(want, have)
                    if gap.max(initial=0) <= self._tolerance(wanted, want):
                        continue
                    noise = _gap(want, entries(self._caller.run(None, self._nudge(arrays), sizes))[place])
                    has_no_digit = _NOISE_MARGIN * noise.max() > abs(want[np.isfinite(want)]).max()
                    if has_no_digit and _calls_lapack(self._answer):  # a random triangle is all but singular
                        continue
                    if gap.max() > _NOISE_MARGIN * noise.max():
                        entry = gap.argmax()
                        return f"{what} gives {have.flat[entry]:.9g} where the function has {want.flat[entry]:.9g}"
        return None

    def _gradients(self, run: Run) -> list[NDArray[Any]]:
        leaves = [each for each in run.inputs if getattr(each, "requires_grad", False)]
        return run_apart(partial(_gradients, run.result, leaves), self._caller.budget) if leaves else []

    def _tolerance(self, wanted: Run, entries: NDArray[Any]) -> float:
        results = wanted.result if isinstance(wanted.result, tuple) else (wanted.result,)
        names = [str(getattr(each, "dtype", "")) for each in (*results, *wanted.inputs)]
        if self._caller.autocast or any(name.endswith("float16") for name in names):
            width = 2
        else:  # torch makes constants in float32, whatever the inputs are
            width = 4 if any(name.endswith(("float32", "complex64")) or "torch" in name for name in names) else 8
        return _TOLERANCES[width] * float(abs(entries[np.isfinite(entries)]).max(initial=0))

    def _nudge(self, arrays: Arrays) -> Arrays:
        """By a few units in the last place."""
        nudged = []
        for array, passed in zip(arrays, self._as_passed(arrays), strict=True):
            unit = np.finfo(passed.dtype).eps if passed.dtype.kind in "fc" else 0
            nudged.append(array * (1 + unit * self._rng.integers(-4, 5, array.shape)) if unit else array)
        return nudged

    def _differs_on(self, name: NonFinite, arrays: Arrays, sizes: Sizes) -> bool:
        """With one such entry in one input at a time. An export that refuses it is safe.

        It is tried at both ends too: a loop may multiply the first by a 0, which its closed form leaves out.
        """
        inputs = zip(self._signature.inputs, self._caller.convention, strict=True)
        places = [
            at for at, (each, way) in enumerate(inputs) if "float" in way.dtype and set(each.properties) <= {"sparse"}
        ]
        values = [np.nan] if name == "nan" else [np.inf, -np.inf]
        trials = [*((value, 1) for value in values), (values[0], 0), (values[0], 2)]
        for place, (value, halves) in itertools.product(places, trials):
            spoiled = [*arrays[:place], arrays[place].astype(float), *arrays[place + 1 :]]
            spoiled[place][tuple(min(halves * length // 2, length - 1) for length in spoiled[place].shape)] = value
            with suppress(Undefined):
                wanted, got = (self._caller.run(side, spoiled, sizes) for side in (None, self._export))
                for want, have in zip(_entries(wanted.result), _entries(got.result), strict=True):
                    atol = self._tolerance(wanted, want)
                    if want.shape != have.shape or not np.allclose(have, want, 0, atol, equal_nan=True):
                        return True
        return False

    def _is_odd(self, sizes: Sizes, style: Style) -> bool:
        with suppress(Undefined):
            arrays = self._draw(sizes, style)
            wanted, got = (self._caller.run(side, arrays, sizes) for side in (None, self._export))
            return wrapper_like(wanted.result, got.result, wanted.inputs) is None
        return False


def _calls_lapack(answer: Answer) -> bool:
    """On nan or inf, some of its routines print to standard output, or never return."""
    readings = filter(None, (each.source.reading for each in (answer, *answer.others)))
    return any(node.pivots for node in postorder(lower(text, answer.signature).body for text in readings))


def _entries(result: Any) -> list[NDArray[Any]]:
    """Of each result, in double precision."""
    arrays = map(as_array, result if isinstance(result, tuple) else [result])
    return [array.astype(complex if array.dtype.kind == "c" else float) for array in arrays]


def _gap(want: NDArray[Any], have: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(want), np.nan_to_num(abs(have - want), nan=np.inf, posinf=np.inf), 0)


def _gradients(result: Any, leaves: list[Any]) -> list[NDArray[Any]]:
    """Of a sum of the entries with unequal weights."""
    import torch

    parts = result if isinstance(result, tuple) else [result]
    outputs = [
        x for part in parts for x in (part if isinstance(part, list) else [part]) if getattr(x, "requires_grad", False)
    ]
    if not outputs:
        return _entries(tuple(map(torch.zeros_like, leaves)))
    outputs = [each.to_dense() for each in outputs]
    weights = [(2 + torch.arange(each.numel()).sin()).reshape(each.shape).to(each) for each in outputs]
    return _entries(torch.autograd.grad(outputs, leaves, weights, allow_unused=True, materialize_grads=True))


def _describe(result: Any) -> str:
    shape = f" of the shape {tuple(result.shape)}" if getattr(result, "shape", ()) else ""
    return f"a value of type {type(result).__name__}{shape}"
