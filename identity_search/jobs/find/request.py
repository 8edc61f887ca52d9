"""The slow side of a request: a formula, a target file or a Python function, made ready to be sampled."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from identity_search.budget import Budget
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer, Check, NonFinite, Source, Term
from identity_search.ir.formula.expression import Formula
from identity_search.ir.signature import K, Signature, Sizes
from identity_search.ir.target import Target
from identity_search.ir.tree import Tree
from identity_search.read.lower import lower
from identity_search.read.target_file import load_family
from identity_search.verify.oracles.family import FamilyTarget
from identity_search.verify.oracles.formula import FormulaTarget
from identity_search.verify.oracles.function.call import Runner, name_of, run_here
from identity_search.verify.oracles.function.convention import Convention
from identity_search.verify.oracles.function.file import load_function
from identity_search.verify.oracles.function.probe import require_callable

if TYPE_CHECKING:
    from identity_search.verify.oracles.function.opaque import FunctionTarget
    from identity_search.verify.reading import ConfirmedReading

_TRACES = (
    "Sums over eigenvalues were read as traces, by Σ p(λ) = tr p(A) for a polynomial p, with AᴴA for the squares of "
    "singular values. The proof starts from those traces"
)


@dataclass(frozen=True)
class Slow:
    """A function that was read has a `formula`. One that is known only by its values has `function` instead."""

    source: Source
    target: Target
    formula: Formula | None = None
    function: "FunctionTarget | None" = None
    salt: int = 0
    """Mixed into the seed of the primes, so that a formula cannot hold a prime of its own run but by chance."""
    convention: Convention = ()
    """How a function takes its arguments."""
    unread: str | None = None
    """Why a function is known only by its values, if reading it was tried."""
    others: tuple["Slow", ...] = ()
    """For a function that returns several results, those after the first."""
    variables: Mapping[str, Formula] = field(default_factory=dict)
    """The local ones of a function that was read."""

    @classmethod
    def of_formula(cls, source: Source, formula: Formula, seed: int) -> "Slow":
        salt = zlib.crc32("".join(formula.text.split()).encode(errors="replace"))
        target = (FamilyTarget if formula.k == "all" else FormulaTarget)(formula, seed ^ salt)
        return cls(replace(source, cost=formula.cost), target, formula, salt=salt)

    def claim(
        self,
        terms: tuple[Term, ...],
        program: Tree,
        minimum: Sizes,
        method: Literal["search", "derive"],
        is_proved: bool,
    ) -> Answer:
        """The answer that this program equals the slow side. It has yet to be checked."""
        evidence: Literal["proved", "checked"] = "proved" if is_proved else "checked"
        answer = Answer(self.target.signature, self.source, terms, program, minimum, method, evidence, Check())
        return replace(answer, conditions=self.formula.conditions) if self.formula else answer

    def complete_answer(self, answer: Answer) -> Answer:
        """With what only the slow side knows: where it differs from Python, and whether it is for real inputs only."""
        answer = replace(answer, notes=(*answer.notes, *filter(None, [self.unread])))
        if self.formula is None:
            return self.function.complete_answer(answer) if self.function else answer
        warnings = tuple(dict.fromkeys([*self.formula.warnings, *answer.warnings]))
        excludes: tuple[NonFinite, ...] = ("nan",) if self.formula.skips_nan else ()
        if self.source.reading and any(each.pivots for each in answer.repairs or ()):
            excludes += ("inf",)  # whether LAPACK makes an inf or a nan of it depends on the size of the matrix
        if self.formula.has_spectrum:  # LAPACK refuses these, or returns anything
            answer, excludes = replace(answer, notes=(*answer.notes, _TRACES)), ("nan", "inf")
        return replace(
            answer,
            assumes_real=answer.assumes_real or self.formula.assumes_real,
            warnings=warnings,
            excludes=excludes,
            changes_arguments=self.formula.changes_arguments,
        )


@contextmanager
def naming_cause(unread: str | None) -> Iterator[None]:
    """Whatever then goes wrong with a function's values, the fix is to make the line readable."""
    if unread is None:
        yield
        return
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{unread}.\nIts values do not serve either: {error}") from None
    except NotFound as error:
        raise NotFound(error.reason, f"{unread}.\nIts values did not serve either: {error}") from None


@dataclass(frozen=True)
class Request:
    """Exactly one of `formula`, `family` and `function` is given."""

    formula: str | None = None
    family: str | Path | None = None
    function: Callable[..., Any] | str | None = None
    """The function itself, or `FILE:NAME`."""
    inputs: Sequence[str] = ()
    taylor: int | None = None
    shown: Convention | None = None
    """How an example passed the function's arguments."""
    reading: "ConfirmedReading | None" = None
    """Of the function, if one is at hand."""
    made_up: Sequence[str] = ()
    """The dimensions that the user did not name, so that they are shown under the function's names for them."""

    def __post_init__(self) -> None:
        if [self.formula, self.family, self.function].count(None) != 2:
            raise BadInput("give exactly one slow thing: a formula, --target NAME, or --python FILE:FUNCTION")
        if self.family is not None and self.inputs:
            raise BadInput("a target declares its own inputs. Drop -i, or give a formula instead of --target")

    @cached_property
    def loaded_function(self) -> Callable[..., Any]:
        assert self.function is not None
        return load_function(self.function) if isinstance(self.function, str) else self.function

    def open(self, k: K, seed: int, budget: Budget, runner: Runner = run_here, method: str = "auto") -> Slow:
        """A function is read unless the method is `search`, and known by its values unless it is `derive`."""
        if self.function is not None:
            if k is not None or self.taylor is not None:
                raise BadInput("--k and --taylor apply to formulas, not to Python functions. Drop them")
            return self._open_function(seed, budget, runner, method)
        text, inputs, name = self.formula, self.inputs, None
        if self.family is not None:
            family = load_family(self.family)
            text, inputs, name = family.formula, family.inputs, family.name
        if not isinstance(text, str):
            raise BadInput(f"the slow thing must be a formula or a function, not a {type(text).__name__}")
        formula = lower(text, Signature.parse(inputs), k, self.taylor)
        return Slow.of_formula(Source("formula", formula.text, name, k, formula.taylor), formula, seed)

    def _open_function(self, seed: int, budget: Budget, runner: Runner, method: str) -> Slow:
        from identity_search.read.source.function import Unreadable

        require_callable(self.loaded_function, Signature.parse(self.inputs))
        if method == "search":
            return self._by_values(seed, budget, runner)
        try:
            return self._by_reading(seed, budget)
        except Unreadable as error:
            cause = f"{self._source.name} could not be read: {str(error).rstrip('.')}"
        if method == "derive":
            raise BadInput(f"{cause}.\nOnly a function that can be read can be derived. Or use --method search")
        with naming_cause(cause):
            return replace(self._by_values(seed, budget, runner), unread=cause)

    def _by_reading(self, seed: int, budget: Budget) -> Slow:
        from identity_search.jobs.find.own_names import name_sizes
        from identity_search.verify.reading import confirmed_reading, variables_of

        signature = Signature.parse(self.inputs)
        reading = self.reading or confirmed_reading(self.loaded_function, signature, self.shown, seed, budget)
        variables = variables_of(self.loaded_function, signature, reading)
        source = replace(self._source, size_names=name_sizes(signature, variables, self.made_up))
        first, *others = (
            Slow.of_formula(replace(source, reading=formula.text), formula, seed) for formula in reading.formulas
        )
        return replace(first, convention=reading.convention, others=tuple(others), variables=variables)

    def _by_values(self, seed: int, budget: Budget, runner: Runner) -> Slow:
        from identity_search.verify.oracles.function.opaque import FunctionTarget

        target = FunctionTarget(self.loaded_function, Signature.parse(self.inputs), seed, budget, runner, self.shown)
        return Slow(self._source, target, function=target, convention=target.convention)

    @property
    def _source(self) -> Source:
        """Of a function."""
        name = name_of(self.loaded_function)
        return Source("python", self.function if isinstance(self.function, str) else name, name)
