"""An answer's program as one side of a comparison: on the kernels modulo a prime, and otherwise as the NumPy export."""

import inspect
import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from identity_search.budget import Budget
from identity_search.emit.numpy import compile_export
from identity_search.errors import InternalError
from identity_search.ir.answer import Answer
from identity_search.ir.cost import amount
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.number_types import InputTypes, ResultType
from identity_search.ir.signature import Shape, Sizes, extents, joined_lengths
from identity_search.ir.target import Arithmetic, OutOfReach, Residues, Undefined
from identity_search.ir.tree import Tree, is_polynomial_program
from identity_search.modular.program_values import ModularProgram
from identity_search.ops.entrywise import function_of
from identity_search.ops.reduction import monoid_of
from identity_search.verify.precise.library import PreciseNumPy
from identity_search.verify.precise.number import Objects, Precise, precise

_STEP_SECONDS = 1e-4
"""To write, compile and call one step of the code."""
_ENTRY_SECONDS = {"precise": 2e-6, "float": 2e-9}


class ProgramSide:
    opacity = None
    thresholds: tuple[int, ...] = ()
    constants: tuple[Fraction, ...] = ()

    def __init__(self, answer: Answer) -> None:
        """Of a function with several results, only the first is taken. Its values are not cast, and keep its shape."""
        uncut = replace(answer.signature, result_cuts=())
        self.answer = replace(answer, signature=uncut, others=(), result_type=ResultType(), input_types=InputTypes())
        self.signature = answer.signature
        self.smallest = answer.minimum
        self._trees = postorder([answer.program])
        is_declared = all(dim < MAX_DIMS for tree in self._trees for dim in tree.shape) and not self.signature.integers
        self.is_modular = is_declared and is_polynomial_program(answer.program)
        constants = (tree.operation.constants for tree in self._trees if tree.operation)
        self.weights = set().union(*constants, (term.weight for term in answer.terms))
        self._free_of_poles: set[Sizes] = set()

    def seconds(self, sizes: Sizes, samples: int, arithmetic: Arithmetic = "modular") -> float:
        if arithmetic == "modular":
            return self._modular.seconds(sizes, samples)
        entries = sum(count * amount(shape, sizes) for shape, count in self._loops.items())
        return samples * (len(self._trees) * _STEP_SECONDS + entries * _ENTRY_SECONDS[arithmetic])

    def evaluate(self, inputs: Sequence[Residues], sizes: Sizes, prime: int, budget: Budget) -> Residues:
        try:
            return self._modular.run(inputs, sizes, prime, budget)
        except ZeroDivisionError:
            raise Undefined("a weight divides by zero") from None

    def value_at(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> Objects:
        """An entry that has no value is nan."""
        return precise(self._call(self._precisely, [precise(array) for array in self._with_joined_axes(inputs)], sizes))

    def approximate(self, inputs: Sequence[NDArray[Any]], sizes: Sizes, budget: Budget) -> NDArray[Any]:
        """With no formula to fall back on, a filter would redo every sample that holds a 0 on fractions."""
        if any(map(_has_mirror_ties, self._trees)):
            raise OutOfReach("rounding decides between the entries of a spectrum that tie")
        source = self.answer.source
        fast = self.fast if source.kind == "formula" or source.reading else self._unfiltered
        return self._call(fast, self.as_passed(inputs), sizes)

    def as_passed(self, inputs: Sequence[NDArray[Any]]) -> list[Any]:
        """With SciPy's arrays for the sparse inputs, as a user would have them."""
        pairs = zip(self.signature.inputs, self._with_joined_axes(inputs), strict=True)
        return [import_module("scipy.sparse").csr_array(array) if each.sparse else array for each, array in pairs]

    def _with_joined_axes(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        pairs = zip(self.signature.inputs, inputs, strict=True)
        return [x.reshape(joined_lengths(x.shape, each.layout)) if each.layout else x for each, x in pairs]

    @cached_property
    def fast(self) -> Callable[..., Any]:
        return compile_export(self.answer)

    @cached_property
    def _unfiltered(self) -> Callable[..., Any]:
        """Exact numbers pass every filter, but for that on a pivot of 0."""
        return compile_export(
            replace(self.answer, repairs=tuple(each for each in self.answer.repairs or () if each.pivots))
        )

    def _precisely(self, *arguments: Any) -> Any:
        """The same code, with NumPy's functions and the number 1 replaced by precise ones."""
        module = inspect.unwrap(self._unfiltered).__globals__
        usual = dict(module)

        def as_numbers(*inputs: Any, exact: bool = True, wide: bool = False) -> tuple[Any, Any, bool]:
            arrays, _, are_integers = usual["as_numbers"](*inputs, exact=exact)
            return arrays, Fraction(1) if exact else Precise.of(1), are_integers

        module.update(np=PreciseNumPy(), as_numbers=as_numbers)
        try:
            return self._unfiltered(*arguments)
        finally:
            module.update(usual)

    @cached_property
    def _modular(self) -> ModularProgram:
        return ModularProgram(self.answer.program, len(self.signature.inputs))

    @cached_property
    def _loops(self) -> Counter[Shape]:
        """With the conversion of each input, which a program need not read whole, or at all."""
        loops = Counter([each.shape for each in self.signature.inputs] * 2)
        for tree in self._trees:
            loops.update(tree.operation.exact_work(tree) if tree.operation else [tree.shape])
        return loops

    def _call(self, fast: Callable[..., Any], inputs: Sequence[NDArray[Any]], sizes: Sizes) -> NDArray[Any]:
        try:
            for weight in () if sizes in self._free_of_poles else self.weights:
                weight.at(sizes)
        except ZeroDivisionError:
            raise Undefined("a weight divides by zero") from None
        self._free_of_poles.add(sizes)
        shape = extents(self.signature.result, sizes)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                result = fast(*self.signature.as_arguments(inputs, sizes))
            values = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
        except (ArithmeticError, ValueError) as error:  # it refuses singular matrices and huge weights
            if inputs[0].dtype != object:
                raise OutOfReach(str(error)) from error
            return np.full(shape, math.nan)
        if values.shape != joined_lengths(shape, self.signature.result_layout):
            raise InternalError(f"at {self.signature.describe(sizes)}, the code returns the shape {values.shape}")
        return values.reshape(shape)


def _has_mirror_ties(step: Tree) -> bool:
    """Whether it is the place of an extreme of waves. Those at k and n − k tie exactly, on any real input."""
    if not ((monoid := monoid_of(step)) and monoid.is_positional):
        return False
    below = [each for each in postorder([step]) if each.operation]
    return any(
        function_of(each) in ("sin", "cos") or getattr(each.operation, "field", None) == "complex" for each in below
    )
