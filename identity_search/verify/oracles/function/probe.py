"""First contact with a function: where it has a value, the shape of that value, and how much it rounds."""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from identity_search.errors import BadInput
from identity_search.ir.length import Length
from identity_search.ir.signature import MAX_AXES, Shape, Signature, Sizes
from identity_search.ir.target import Undefined
from identity_search.verify.oracles.function.box import DENSE, Box
from identity_search.verify.oracles.function.call import CallOutcome, Function, Inputs, Invocation, name_of
from identity_search.verify.oracles.function.convention import Convention
from identity_search.verify.oracles.function.work import ladder

PROBE_SIZE = 4
"""Most sums have all their kinds of terms by then, and even 2^(n·m) steps are bearable."""
LARGEST_PROBE = 40
"""A function that is zero, or has no value, up to this size counts as such."""
_ADVICE = {
    "raises": "Correct the function, or check that the inputs are declared in its order, with the right axes",
    "not numbers": "It has to return one real number, or one array or list of them",
    "not finite": "It has to be a polynomial, with a value for all real inputs: pass any other part as an input",
}


@dataclass(frozen=True)
class Probe:
    """What calls on entries of about 1 show at one size."""

    sizes: Sizes
    scale: float
    """The size of the values; 0 if they are zero but for rounding."""
    noise: float
    """The rounding error of a call on floats, as a share of `scale`, or by itself if that is 0."""
    exact: bool
    """Whether the function also runs on exact numbers, to the same result."""


def require_callable(function: Function, signature: Signature) -> None:
    """With one argument for each declared input."""
    if not callable(function):
        raise BadInput(f"{function!r:.100} is not a function. Pass a function, or a formula as text")
    try:
        parameters = inspect.signature(function)
    except (ValueError, TypeError):  # a compiled function does not say; its first call will
        return
    names = signature.as_arguments([declared.name for declared in signature.inputs], signature.dims)
    try:
        parameters.bind(*names)
    except TypeError as error:
        raise BadInput(
            f"{name_of(function)}{parameters} cannot be called with the declared inputs ({', '.join(names)}): {error}. "
            "Declare one input for each argument, in order, and give any other argument a default value"
        ) from None


def affordable(box: Box, sizes: Sizes) -> bool:
    """Whether a few dozen calls at these sizes are bearable."""
    return box.seconds(sizes) < max(0.03, 3 * box.seconds((1,) * len(sizes)))


def rising(box: Box, start: Sizes) -> Iterator[Sizes]:
    """Ever larger sizes above `start`, while they are affordable."""
    levels = takewhile(lambda level: level <= LARGEST_PROBE, ladder())
    steps = (tuple(size + level for size in start) for level in levels if start)
    return takewhile(lambda sizes: affordable(box, sizes), steps)


def first_value(box: Box, ways: Sequence[Convention]) -> Sizes:
    """Small sizes at which the function has a value, called in one of these ways. Raises BadInput if none is found."""
    box.convention = ways[0]
    count = len(box.signature.dims)
    _call(box, (1,) * count)  # a first call may import or compile, which is not the work to count
    level = next((level for level in range(PROBE_SIZE, 2, -1) if affordable(box, (level,) * count)), 2)
    start = (level,) * count
    uneven = tuple(range(level, level + count))

    def candidates() -> Iterator[Sizes]:
        yield start
        if count > 1:
            yield from (sizes for sizes in (uneven[::-1], uneven) if affordable(box, sizes))
        yield from rising(box, start)

    first = None
    for sizes in candidates():
        for box.convention in ways:
            outcome = _call(box, sizes)
            if outcome.fault:
                first = first or outcome
            elif outcome.values.size:  # an empty result, as of windows longer than the data, shows nothing
                return sizes
        box.convention = ways[0]
    if first is None:
        raise BadInput(f"{box.name} returns an empty array at every size that was tried")
    where = f"at {box.signature.describe(start)} and every other size tried, " if count else ""
    raise BadInput(f"{where}{box.name} {first.detail}. {_ADVICE[str(first.fault)]}")


def require_repeatable(box: Box, sizes: Sizes, repeats: int) -> None:
    inputs = box.reals(sizes, "probe")
    first, *others = box.run([Invocation(inputs, repeat=repeat) for repeat in range(1, repeats + 1)])
    slack = 1e-9 * np.abs(first.values).max(initial=0)  # threads may add in another order
    for other in others:
        if other.values.shape != first.values.shape or (np.abs(other.values - first.values) > slack).any():
            raise BadInput(
                f"{box.name} is random, or keeps state: it gave different results for the same input. "
                "Pass the random part as an input, or write the average as a formula"
            )


def result_shape(box: Box, sizes: Sizes) -> Shape:
    """Each axis of the result is the dimension that it grows with. Axes that stay at length 1 are dropped."""
    shape = _call(box, sizes).values.shape
    axes: dict[int, int] = {}
    for dim, name in enumerate(box.signature.dims):
        faults = []
        for step in (1, 2, -1, sizes[dim]):
            other = (*sizes[:dim], sizes[dim] + step, *sizes[dim + 1 :])
            if not (outcome := _call(box, other)).fault:
                break
            faults.append(f"at {box.signature.describe(other)}, {box.name} {outcome.detail}")
        else:
            advice = f"It has to work for any {name}: give axes of equal length the same name"
            raise BadInput(f"{faults[0]}. {advice if outcome.fault == 'raises' else _ADVICE[str(outcome.fault)]}")
        for axis, (before, after) in enumerate(zip(shape, outcome.values.shape, strict=False)):
            if after - before == other[dim] - sizes[dim] and before <= sizes[dim]:
                axes[axis] = (Length.of(dim) - (sizes[dim] - before)).dim
    if len(axes) > MAX_AXES or any(extent != 1 and axis not in axes for axis, extent in enumerate(shape)):
        raise BadInput(
            f"at {box.signature.describe(sizes)}, {box.name} returns the shape {shape}. Return one number, or one "
            f"array of up to {MAX_AXES} axes, each as long as a declared dimension or shorter by a fixed number. "
            "Take several results one at a time"
        )
    return tuple(axes[axis] for axis in sorted(axes))


def probe(box: Box, sizes: Sizes) -> Probe:
    """Raises `Undefined` if the function has no value there."""
    inputs = box.reals(sizes, "probe")
    # Over so short a stretch, fourth differences hold nothing but rounding.
    stretch = [box.scale_inputs(inputs, 1 + step * math.pi * 1e-7) for step in range(1, 6)] if box.scalable else []
    numbers = (0, 1, 3) if len(box.scalable) < len(inputs) else (3,)
    values = box.values(sizes, [inputs, *stretch, *(box.reals(sizes, "probe", number) for number in numbers)])
    near = np.array(values[: 1 + len(stretch)], dtype=np.float64)
    error = float(np.abs(np.diff(near, 4, axis=0)).max(initial=0)) / 4
    here, scale = float(np.abs(near).max()), float(np.abs(values).max())
    if error > 1e-2 * here or not scale:
        scale, noise = 0.0, error
    else:
        noise = max(error / here if here else 0.0, 2 * float(np.finfo(values[0].dtype).eps))

    [outcome] = box.run([Invocation(inputs, exact=True)])
    exact = not outcome.fault and outcome.values.size == near[0].size
    if exact:
        gap = np.abs(outcome.values.astype(np.float64).ravel() - near[0].ravel()).max()
        exact = gap <= 100 * error + 1e-9 * here
    return Probe(sizes, scale, noise, bool(exact))


def is_holomorphic(box: Box, probe: Probe, top: int) -> bool:
    """Whether on complex inputs it is the same polynomial, or has no value: the Cauchy–Riemann equations hold.

    A function that takes `conj`, `abs` or a real part agrees with a polynomial on real inputs only.
    """
    if not box.scalable:
        return True
    real, imaginary, direction = (box.reals(probe.sizes, "complex", number) for number in (DENSE, 3, 4))
    step = 2.0**-10 / max(top, 1)  # a central difference is then right to about six digits

    def step_along(way: complex) -> Inputs:
        return tuple(
            np.asarray(x + 1j * imaginary[at] + way * step * direction[at]) if at in box.scalable else x
            for at, x in enumerate(real)
        )

    try:
        right, left, up, down = box.values(probe.sizes, [step_along(way) for way in (1, -1, 1j, -1j)])
    except Undefined:
        return True
    rounding = 100 * probe.noise * (max(np.abs(right).max(), probe.scale) if probe.scale else 1)
    return bool(np.abs(1j * (right - left) - (up - down)).max() <= 1e-4 * np.abs(right - left).max() + rounding)


def _call(box: Box, sizes: Sizes) -> CallOutcome:
    return box.run([Invocation(box.reals(sizes, "probe"))])[0]
