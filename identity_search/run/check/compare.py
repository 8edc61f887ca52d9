"""Decide whether two things are equal: by their normal forms where both have one, and always by their values."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from identity_search.algebra.normal_form import NoNormalForm, NormalForm
from identity_search.budget import Budget
from identity_search.errors import BadInput, InternalError, NotFound
from identity_search.export.json import load
from identity_search.formula.expression import Formula
from identity_search.formula.lower import lower
from identity_search.model.diagram import Diagram, flattened
from identity_search.model.signature import MAX_DEGREE, Signature, Sizes, extents
from identity_search.model.target import OutOfReach, Residues, Undefined
from identity_search.model.weight import Weight
from identity_search.modular.draw import DENSITIES
from identity_search.modular.field import PRIME_RANGE, balanced, primes
from identity_search.run.check.counterexample import Counterexample, counterexample
from identity_search.run.check.sides import Claim, FormulaSide, FunctionSide, Reference, ResultSide
from identity_search.verify.ladder import landmark_sizes, large_sizes, moved, odd_sizes, small_sizes

_STREAM = 2
_USUAL_SIZE = 6
_BINARY_SAMPLES = (4096, 1024, 256)
_SECONDS_PER_ENTRY = 1e-7
_SECONDS = 0.1
_UNPROVED_SECONDS = 0.4
"""The estimated work for one size of the ladder, with normal forms and without."""
_HINT_SECONDS = 2.0
_ODD_SECONDS = 1.0
_REQUIRED_SECONDS = 30.0
"""For a size at which the sides are known to differ, or may change their behaviour."""


@dataclass
class Verdict:
    names: tuple[str, str]
    signatures: tuple[Signature, Signature]
    minimum: Sizes | None = None
    """The sizes from which the normal forms hold. None if a side has none, and `unproved` says why."""
    unproved: str = ""
    terms: dict[Diagram, tuple[Weight, Weight]] = field(default_factory=dict)
    """The terms of the normal forms that differ, with the weight on each side."""
    agreed: list[Sizes] = field(default_factory=list)
    one_sided: dict[Sizes, str] = field(default_factory=dict)
    """Sizes at which one side has no value, and its name."""
    error_bound: float | None = None
    """The chance that sides that differ at one of the `agreed` sizes passed there."""
    failed: Sizes | None = None
    example: Counterexample | None = None

    @property
    def equal(self) -> bool:
        return self.signatures[0].result == self.signatures[1].result and not self.terms and self.failed is None


def read_formulas(texts: Sequence[str], inputs: Sequence[str], k: int | None) -> list[Formula]:
    """`k` goes to the formulas that have it: one side is often a family, and the other its closed form at that k."""
    signature = Signature.parse(inputs)
    plain = {}
    for text in texts if k is not None else ():
        with suppress(BadInput):
            plain[text] = lower(text, signature)
    if len(plain) == len(set(texts)):
        raise BadInput("--k is given, but no formula has the parameter k. Drop --k")
    return [plain.get(text) or lower(text, signature, k) for text in texts]


def compare_formulas(first: Formula, second: Formula, seed: int, budget: Budget) -> Verdict:
    sides = (
        FormulaSide("the first formula", first, seed, budget),
        FormulaSide("the second formula", second, seed, budget),
    )
    return _Comparison(*sides, seed, budget).run()


def compare_function(formula: Formula, python: str, seed: int, budget: Budget) -> Verdict:
    """`python` is `FILE:FUNCTION`."""
    function = FunctionSide(python, Signature(formula.signature.dims, formula.signature.inputs), seed, budget)
    return _Comparison(function, FormulaSide("the formula", formula, seed, budget), seed, budget).run()


def compare_result(path: Path, python: str | None, seed: int, budget: Budget) -> Verdict:
    """Compare the terms of a saved result with its own formula, or with `python`. What it says of itself is ignored."""
    answer = load(path)
    source, signature = answer.source, Signature(answer.signature.dims, answer.signature.inputs)
    reference: Reference
    if python is not None:
        reference = FunctionSide(python, signature, seed, budget)
    elif source.kind == "python":
        raise BadInput(
            f"{path} was found for the Python function {source.text[:200]!r}, and code that a result names is never "
            "run unasked. Add --python FILE:FUNCTION"
        )
    else:
        formula = lower(source.text, signature, k=source.k, taylor=source.taylor)
        name = "its formula" if formula.taylor is None else f"its series to order {formula.taylor}"
        reference = FormulaSide(name, formula, seed, budget)
    return _Comparison(reference, ResultSide(answer, budget), seed, budget).run()


class _Comparison:
    def __init__(self, reference: Reference, claim: Claim, seed: int, budget: Budget) -> None:
        self._reference = reference
        self._claim = claim
        self._seed = seed
        self._budget = budget
        self._primes = primes(seed)
        self._least = claim.least
        self._is_binary = any(each.binary for each in claim.signature.inputs)
        self._samples = 2 * len(DENSITIES) if self._is_binary else 4
        self._witnesses: dict[Sizes, tuple[Residues, ...] | None] = {}
        self._verdict = Verdict((reference.name, claim.name), (reference.signature, claim.signature))

    def run(self) -> Verdict:
        verdict = self._verdict
        if not verdict.equal:
            return verdict
        self._compare_forms()
        try:
            self._compare_values()
        except NotFound:
            if verdict.equal:  # else the answer is known, and only a smaller counterexample is lost
                raise
        is_proved = verdict.minimum is not None and not verdict.terms
        if is_proved and verdict.failed is not None and _at_least(verdict.failed, verdict.minimum or ()):
            where = self._claim.signature.describe(verdict.failed)
            raise InternalError(f"the normal forms agree, but the values differ at {where}")
        if verdict.equal and not verdict.agreed:
            for sizes, name in verdict.one_sided.items():
                if _at_least(sizes, verdict.minimum or self._least):
                    raise BadInput(f"{name} has no value at any size that was tried. Check its indices and divisors")
            if not is_proved:
                raise NotFound("time", "no size was found at which both sides have a value within reach")
        if self._reference.target.generic and not self._is_binary:
            verdict.error_bound = (MAX_DEGREE / PRIME_RANGE.start) ** self._samples
        return verdict

    def _compare_forms(self) -> None:
        self._budget.report("expanding both sides")
        forms: list[NormalForm] = []
        for side in (self._reference, self._claim):
            try:
                forms.append(side.normal_form())
            except NoNormalForm as why:
                self._verdict.unproved = f"{side.name} has no normal form ({why})"
                return
        (first, low), (second, other_low) = forms
        self._verdict.minimum = tuple(map(max, low, other_low))
        zero = Weight.of(0)
        weights = {diagram: (first.get(diagram, zero), second.get(diagram, zero)) for diagram in first | second}
        self._verdict.terms = {diagram: pair for diagram, pair in weights.items() if pair[0] != pair[1]}

    def _compare_values(self) -> None:
        verdict = self._verdict
        self._budget.report("comparing values")
        verdict.failed = next(filter(self._differs, self._sizes()), None)
        if verdict.failed is None:
            return
        self._budget.report("looking for a small counterexample")
        while smaller := next(filter(self._differs, self._below(verdict.failed)), None):
            verdict.failed = smaller
        witness = self._witnesses[verdict.failed] or ()
        verdict.example = counterexample((self._reference, self._claim), verdict.failed, witness, self._seed)

    def _sizes(self) -> Iterator[Sizes]:
        """The small sizes, a ladder of large ones, and those at which a difference has to show or may show."""
        least, minimum = self._least, self._verdict.minimum
        yield from self._within([least], _REQUIRED_SECONDS)
        if not least:
            return
        levels = [self._raised((level,) * len(least)) for level in range(_USUAL_SIZE, 0, -1)]
        around = next(self._within(levels, _SECONDS), least)
        small = sorted(set(map(self._raised, small_sizes(around))), key=lambda sizes: (sum(sizes), sizes))
        rung = _SECONDS if minimum else _UNPROVED_SECONDS
        large = large_sizes(around, around, lambda sizes: self._seconds(sizes) <= rung)
        yield from self._within([*small, *large, minimum or least], _HINT_SECONDS)
        if minimum:
            yield from self._within(self._telling_sizes(minimum), _REQUIRED_SECONDS)
        for sizes in self._near([*self._reference.landmarks, *self._claim.landmarks], around):
            if self._seconds(sizes) <= _REQUIRED_SECONDS:
                yield sizes
            elif not minimum:
                where = self._claim.signature.describe(sizes)
                raise NotFound("time", f"a side may change its behaviour near {where}, which is too large to run")
        yield from self._within(self._near(self._reference.hints, around), _HINT_SECONDS)
        if minimum != least:
            marks = [*self._reference.landmarks, *self._claim.landmarks, *self._reference.hints]
            odd = odd_sizes(
                least, sorted({mark - 1 for mark in minimum or ()} | set(marks)), self._seconds, _ODD_SECONDS
            )
            yield from (sizes for sizes in odd if not (minimum and _at_least(sizes, minimum)))

    def _near(self, marks: Sequence[int], around: Sizes) -> list[Sizes]:
        """Sizes at and past each mark, but for those that the normal forms speak for."""
        pairs = zip(landmark_sizes(around, marks), landmark_sizes((2,) * len(around), marks), strict=True)
        near = [usual if self._seconds(usual) <= _SECONDS else lean for usual, lean in pairs]
        near += self._within([(mark + 2,) * len(around) for mark in marks], _HINT_SECONDS)
        minimum = self._verdict.minimum
        return [sizes for sizes in map(self._raised, near) if not (minimum and _at_least(sizes, minimum))]

    def _telling_sizes(self, minimum: Sizes) -> list[Sizes]:
        """Where a term that differs has room for all its nodes, and its two weights are not equal by accident."""
        found = set()
        for diagram, (first, second) in self._verdict.terms.items():
            self._budget.tick()
            nodes = [*flattened(diagram)[0], *self._claim.signature.result]
            room = [max(low, nodes.count(dim)) for dim, low in enumerate(minimum)]
            for step in count():
                sizes = tuple(size + step ** (1 + dim % 2) + step * dim for dim, size in enumerate(room))
                with suppress(ZeroDivisionError):
                    if first.at(sizes) != second.at(sizes) or step > MAX_DEGREE:
                        found.add(sizes)
                        break
        cheapest = sorted(found, key=self._seconds)[:3]
        return [*cheapest, *(tuple(size + 1 for size in sizes) for sizes in cheapest[:1])]

    def _below(self, sizes: Sizes) -> Iterator[Sizes]:
        """Smaller in one dimension: the least sizes, and then ever closer ones."""
        for dim, (low, size) in enumerate(zip(self._least, sizes, strict=True)):
            steps = {*range(low, min(size, low + 16)), *(size - ((size - low) >> s) for s in range(size.bit_length()))}
            yield from (moved(sizes, dim, step) for step in sorted(steps - {size}))

    def _within(self, candidates: Sequence[Sizes], seconds: float) -> Iterator[Sizes]:
        return (sizes for sizes in candidates if self._seconds(sizes) <= seconds)

    def _raised(self, sizes: Sizes) -> Sizes:
        return tuple(map(max, sizes, self._least))

    def _seconds(self, sizes: Sizes) -> float:
        return self._reference.seconds(sizes, self._samples) + self._claim.seconds(sizes, self._samples)

    def _count(self, sizes: Sizes) -> int:
        """A difference can show on few binary inputs, so these get many samples where that is cheap."""
        entries = sum(math.prod(extents(each.shape, sizes)) for each in self._claim.signature.inputs)
        for samples in _BINARY_SAMPLES if self._is_binary else ():
            seconds = self._reference.seconds(sizes, samples) + self._claim.seconds(sizes, samples)
            if seconds + samples * entries * _SECONDS_PER_ENTRY <= _SECONDS / 4:
                return samples
        return self._samples

    def _differs(self, sizes: Sizes) -> bool:
        if sizes not in self._witnesses:
            self._witnesses[sizes] = None
            with suppress(OutOfReach):
                self._witnesses[sizes] = self._witness(sizes)
        return self._witnesses[sizes] is not None

    def _witness(self, sizes: Sizes) -> tuple[Residues, ...] | None:
        """A sample on which the sides differ. Each size has a prime of its own, so no constant hides at all of them."""
        self._budget.tick()
        prime = next(self._primes)
        try:
            samples = self._reference.target.sample(sizes, prime, _STREAM, range(self._count(sizes)), self._budget)
        except Undefined:
            with suppress(Undefined):
                self._claim.residues(_zero_inputs(self._claim.signature, sizes), sizes, prime)
                self._verdict.one_sided[sizes] = self._reference.name
            return None
        try:
            gaps = balanced(samples.values - self._claim.residues(samples.inputs, sizes, prime), prime)
        except Undefined:
            self._verdict.one_sided[sizes] = self._claim.name
            return None
        for column in np.flatnonzero(gaps.reshape(-1, gaps.shape[-1]).any(axis=0)):
            return tuple(array[..., column] for array in samples.inputs)
        self._verdict.agreed.append(sizes)
        return None


def _zero_inputs(signature: Signature, sizes: Sizes) -> list[Residues]:
    return [np.zeros((*extents(declared.shape, sizes), 1)) for declared in signature.inputs]


def _at_least(sizes: Sizes, minimum: Sizes) -> bool:
    return all(size >= low for size, low in zip(sizes, minimum, strict=True))
