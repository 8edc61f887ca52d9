"""The slow side of a request: a formula, a target file or a Python function, made ready to be sampled."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.formula.expression import Formula
from identity_search.formula.lower import lower
from identity_search.model.answer import Answer, Source
from identity_search.model.signature import Signature
from identity_search.model.target import Target
from identity_search.target.family import load_family
from identity_search.target.formula import FormulaTarget
from identity_search.target.function.call import Runner, run_here
from identity_search.target.function.file import load_function

if TYPE_CHECKING:
    from identity_search.target.function.opaque import FunctionTarget


@dataclass(frozen=True)
class Slow:
    source: Source
    target: Target
    formula: Formula | None = None
    function: "FunctionTarget | None" = None
    salt: int = 0
    """Mixed into the seed of the primes, so that a formula cannot hold a prime of its own run but by chance."""

    def completed(self, answer: Answer) -> Answer:
        """With what only the slow side knows: where it differs from Python, and whether it is for real inputs only."""
        if self.formula is None:
            return self.function.completed(answer) if self.function else answer
        warnings = tuple(dict.fromkeys([*self.formula.warnings, *answer.warnings]))
        return replace(answer, assumes_real=answer.assumes_real or self.formula.assumes_real, warnings=warnings)


@dataclass(frozen=True)
class Request:
    """Exactly one of `formula`, `family` and `function` is given."""

    formula: str | None = None
    family: str | Path | None = None
    function: Callable[..., Any] | str | None = None
    """The function itself, or `FILE:NAME`."""
    inputs: Sequence[str] = ()
    taylor: int | None = None

    def __post_init__(self) -> None:
        if [self.formula, self.family, self.function].count(None) != 2:
            raise BadInput("give exactly one slow thing: a formula, --target NAME, or --python FILE:FUNCTION")
        if self.family is not None and self.inputs:
            raise BadInput("a target declares its own inputs. Drop -i, or give a formula instead of --target")

    @cached_property
    def loaded_function(self) -> Callable[..., Any]:
        assert self.function is not None
        return load_function(self.function) if isinstance(self.function, str) else self.function

    def open(self, k: int | None, seed: int, budget: Budget, runner: Runner = run_here) -> Slow:
        if self.function is not None:
            return self._open_function(k, seed, budget, runner)
        text, inputs, name = self.formula, self.inputs, None
        if self.family is not None:
            family = load_family(self.family)
            text, inputs, name = family.formula, family.inputs, family.name
        if not isinstance(text, str):
            raise BadInput(f"the slow thing must be a formula or a function, not a {type(text).__name__}")
        formula = lower(text, Signature.parse(inputs), k, self.taylor)
        source = Source("formula", formula.text, name, k, formula.taylor, formula.cost)
        salt = zlib.crc32("".join(formula.text.split()).encode(errors="replace"))
        return Slow(source, FormulaTarget(formula, seed ^ salt), formula, salt=salt)

    def _open_function(self, k: int | None, seed: int, budget: Budget, runner: Runner) -> Slow:
        from identity_search.target.function.opaque import FunctionTarget

        if k is not None or self.taylor is not None:
            raise BadInput("--k and --taylor apply to formulas, not to Python functions. Drop them")
        signature = Signature.parse(self.inputs)
        given, function = self.function, self.loaded_function
        name = str(getattr(function, "__name__", type(function).__name__))
        target = FunctionTarget(function, signature, seed, budget, runner)
        source = Source("python", given if isinstance(given, str) else name, name)
        return Slow(source, target, function=target)
