"""The formula in a function's source. It is believed only once it has been compared with real calls."""

import itertools
import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.ir.elementary import ELEMENTARY, FILLINGS
from identity_search.ir.formula import expression as e
from identity_search.ir.formula.expression import Formula
from identity_search.ir.graph import postorder
from identity_search.ir.signature import Signature, Sizes, joined_lengths
from identity_search.ir.target import OutOfReach, Undefined
from identity_search.modular.draw import BLANK_STYLES, POSITIVE, SIGNED, TIES
from identity_search.modular.field import primes
from identity_search.read.source.function import Unreadable, read_function, read_variables
from identity_search.verify.oracles.formula import FormulaTarget
from identity_search.verify.oracles.function.call import Function, result_of
from identity_search.verify.oracles.function.constants import size_hints
from identity_search.verify.oracles.function.convention import Convention, as_array, conventions
from identity_search.verify.values.sizes import USUAL_SIZE, SizeChooser, ValidSizes
from identity_search.verify.values.trials import Lack, Outcome, Sample, Trials, Witness

_ALLOWANCE = 0.02
"""The estimated seconds that one size may usually take."""
_LARGEST = 40
"""A misreading shows at small sizes, or at a constant in the code, which is tried by itself."""
_TOLERANCE = 1e-6
"""A square root of rounding error, 1e-8, has to pass."""
_FLOAT32_TOLERANCE = 3e-3
"""Likewise, for a result in float32."""
_TENSOR_TOLERANCE = 1e-4
"""Torch makes constants in float32, whatever the inputs are."""


class ConfirmedReading(NamedTuple):
    formulas: tuple[Formula, ...]
    """One for each result."""
    convention: Convention
    """The way of calling the function in which it means that."""
    ddof: int = 1


class _NoValue(Unreadable):
    """Nothing could be compared, perhaps because the function takes its arguments in another way."""


def formulas_of(function: Function, signature: Signature, convention: Convention, ddof: int = 1) -> tuple[Formula, ...]:
    """As read, and not yet compared. `ddof` is for the methods of pandas objects. Raises `Unreadable`."""
    found = read_function(function, signature, **_reader_options(convention, ddof))
    return found if isinstance(found, tuple) else (found,)


def variables_of(function: Function, signature: Signature, reading: ConfirmedReading) -> dict[str, Formula]:
    """The values of its local variables, in the sense of this reading."""
    return read_variables(function, signature, **_reader_options(reading.convention, reading.ddof))


def _reader_options(convention: Convention, ddof: int) -> dict[str, Any]:
    return {
        "tensors": any(each.is_tensor for each in convention),
        "pandas_ddof": ddof if any(each.labels for each in convention) else None,
        "unit_axes": [each.unit_axes for each in convention],
    }


def confirmed_reading(
    function: Function, signature: Signature, shown: Convention | None, seed: int, budget: Budget
) -> ConfirmedReading:
    """`shown` is how an example passed the arguments. Raises `Unreadable`, with the cause for the likeliest way."""
    failures = []
    ddofs = (1, 0) if any(each.labels for each in shown or ()) else (1,)
    for convention, ddof in itertools.product(conventions(function, signature, shown), ddofs):
        budget.report("reading the function")
        try:
            formulas = formulas_of(function, signature, convention, ddof)
        except Unreadable as failure:
            failures.append(failure)
            continue
        budget.report("comparing what was read with calls of the function")
        try:
            for position, formula in enumerate(formulas):
                _CallTrials(function, formula, position, convention, seed, budget).require_agreement()
        except Unreadable as failure:
            is_on_floats = all("float" in each.dtype for each in convention)
            if is_on_floats and ddof == ddofs[-1] and not isinstance(failure, _NoValue):
                raise
            failures.append(failure)  # x[mask] means one thing for integers, and another for booleans
        else:
            return ConfirmedReading(formulas, convention, ddof)
    raise failures[0]


def branches_on_values(formula: Formula) -> bool:
    """Whether it has a jump or a corner in its inputs, so that its values in one region say nothing of another."""
    return any(node.has_input and node.smoothness != "smooth" for node in postorder([formula.body]))


class _CallTrials(Trials):
    """The formula on precise numbers against the function on floats, for the same kinds of inputs as any comparison."""

    def __init__(
        self,
        function: Function,
        formula: Formula,
        position: int,
        convention: Convention,
        seed: int,
        budget: Budget,
    ) -> None:
        target = FormulaTarget(formula, seed)
        super().__init__(target, target, next(primes(seed)), False, _ALLOWANCE, budget)
        self._function, self._position = function, position
        self._convention = convention
        self._region = ValidSizes(formula.signature.least, formula.conditions)
        self._has_reals = not all(each.binary for each in formula.signature.inputs)
        self._has_exact_ties = _has_exact_ties(formula)
        self._has_fillings = formula.body.label in FILLINGS
        self._relative = _TENSOR_TOLERANCE if any(each.is_tensor for each in convention) else _TOLERANCE

    def require_agreement(self) -> None:
        chooser = SizeChooser(self._region, lambda sizes: self.seconds(sizes, "precise"), _ALLOWANCE)
        around = chooser.usual(self.first.smallest, USUAL_SIZE)
        if math.isinf(chooser.seconds(around)):
            where = self._signature.describe(around)
            raise _NoValue(f"what was read is too costly to compare with a call, even at {where}")
        larger = [around, *chooser.large(around, _LARGEST, 0), *chooser.long(around)]
        outcomes = {sizes: self._compare_at(sizes) for sizes in larger}
        for sizes in chooser.past(self.first.thresholds, around, lambda sizes: outcomes[sizes].samples > 0):
            outcomes[sizes] = self._compare_at(sizes)
        if not any(outcome.samples for outcome in outcomes.values()):
            cause = lack.cause if (lack := outcomes[around].lack) else "it is too costly to compare"
            raise _NoValue(f"what was read could not be compared with a call: {cause}")
        thresholds = sorted({*self.first.thresholds, *size_hints(self._function)})
        for sizes in [*chooser.small(around), *chooser.affordable(chooser.near(thresholds, around), 2)]:
            self._compare_at(sizes)

    def on(self, inputs: Sample, sizes: Sizes, description: str = "") -> Outcome:
        inputs = tuple(array.astype(float) if array.dtype == object else array for array in inputs)
        try:
            read, called = self._values(inputs, sizes)
            is_misplaced = ~np.isfinite(read) & np.isfinite(called) | np.isinf(read) & (read == -called)
            if self._has_fillings and description == SIGNED.description and is_misplaced.any():
                place = tuple(np.argwhere(is_misplaced)[0].tolist())
                return Outcome(
                    witness=Witness(sizes, inputs, "float", description, place, (read[place], called[place]))
                )
            read, called = _where_finite(read, called)
        except Undefined as cause:
            return Outcome(lack=Lack(True, str(cause)))
        except OutOfReach:
            return Outcome()
        is_generic = description in (SIGNED.description, POSITIVE.description) and self._has_reals
        if (entry := self._differing(read, called, floor=0 if is_generic else 1)) is None:
            return Outcome(int(description not in [style.description for style in BLANK_STYLES]))
        with suppress(Undefined, OutOfReach):
            is_tie = self._has_exact_ties and description == TIES.description
            if is_tie or self._is_steady(inputs, sizes, read - called):
                values = (read[entry].item(), called[entry].item())
                return Outcome(witness=Witness(sizes, inputs, "float", description, entry, values))
        return Outcome()

    def _compare_at(self, sizes: Sizes) -> Outcome:
        outcome = self.run(sizes, "precise")
        if witness := outcome.witness:
            read, called = witness.values
            raise Unreadable(
                f"its source reads as a formula that gives {read:.9g} where a call gives {called:.9g}, on "
                f"{witness.description} at {self._signature.describe(sizes)}"
            )
        return outcome

    def _approximate(self, inputs: Sample, sizes: Sizes) -> tuple[NDArray[Any], NDArray[Any]]:
        return _where_finite(*self._values(inputs, sizes))

    def _values(self, inputs: Sample, sizes: Sizes) -> tuple[NDArray[Any], NDArray[Any]]:
        called = self._call(inputs, sizes, self._convention)
        read = self.first.approximate(inputs, sizes, self._budget)
        read = read[tuple(map(slice, self._signature.kept_lengths(sizes)))] if self._signature.result_cuts else read
        shape = joined_lengths(read.shape, self._signature.result_layout)
        if np.squeeze(called).shape != tuple(length for length in shape if length != 1) and (called.size or read.size):
            raise Unreadable(
                f"its source reads as a result of the shape {shape}, but a call gives {called.shape}, at "
                f"{self._signature.describe(sizes)}"
            )
        return read, called.reshape(read.shape)

    def _call(self, inputs: Sample, sizes: Sizes, convention: Convention) -> NDArray[Any]:
        result = result_of(self._function, self._signature, convention, inputs, sizes, self._budget)
        try:
            array = as_array(result[self._position] if isinstance(result, tuple) else result)
            if array.dtype in (np.float32, np.complex64, np.float16):
                self._relative = _FLOAT32_TOLERANCE
            return array.astype(complex if array.dtype.kind == "c" else float)
        except (ValueError, TypeError, IndexError, OverflowError):
            raise Undefined("it returns something other than numbers") from None

    def _differing(self, first: NDArray[Any], second: NDArray[Any], floor: float) -> tuple[int, ...] | None:
        """Only on real numbers can a nudge tell a tiny difference from rounding, so other samples have a `floor`."""
        gap = np.abs(first - second)
        if gap.max() <= self._relative * max(np.abs(first).max(), floor):
            return None
        return tuple(map(int, np.unravel_index(gap.argmax(), gap.shape)))


def _where_finite(first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """An entry that is nan or infinite in either becomes 0 in both. Raises `Undefined` if all are."""
    is_finite = np.isfinite(first) & np.isfinite(second)
    if not is_finite.any():
        raise Undefined("it has no finite value")
    return np.where(is_finite, first, 0), np.where(is_finite, second, 0)


def _has_exact_ties(formula: Formula) -> bool:
    """Whether floats decide every comparison rightly on small integers. In a matrix function, rank is one."""

    def rounds(node: e.Node) -> bool:
        if isinstance(node, e.Constant):
            return node.value.denominator.bit_count() > 1
        if isinstance(node, e.Call):
            return not ELEMENTARY[node.function].is_rational or any(each.is_complex for each in node.arguments)
        return isinstance(node, e.Inverse | e.Exponential)

    for node in postorder([formula.body]):
        jumps = node.has_input and node.smoothness == "jumps"
        if node.pivots or (jumps and any(map(rounds, postorder([node])))):
            return False
    return True
