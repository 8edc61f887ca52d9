"""Decide whether two things are equal: by algebra where it applies, and always by their values."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import count
from pathlib import Path

import numpy as np

from identity_search.budget import Budget
from identity_search.errors import BadInput, InternalError, NotFound
from identity_search.export.json import load
from identity_search.model.answer import Answer
from identity_search.model.diagram import flattened
from identity_search.model.operations import Combine
from identity_search.model.rule import LETTERS, Rule
from identity_search.model.signature import MAX_DEGREE, Sizes, extents
from identity_search.model.target import OutOfReach, Side, Target, Undefined
from identity_search.model.tree import ONE, Tree, apply
from identity_search.model.weight import Weight
from identity_search.modular.field import primes
from identity_search.run.check.counterexample import shrunk
from identity_search.run.check.proof import Proof, prove_formulas, prove_result
from identity_search.run.check.verdict import Verdict
from identity_search.run.find.request import Request, Slow
from identity_search.run.program_side import ProgramSide
from identity_search.verify.comparison import ALLOWANCE, REQUIRED_SECONDS, ValueCheck
from identity_search.verify.sizes import ValidSizes, at_least

_UNPROVED_ALLOWANCE = 3 * ALLOWANCE
"""Where values are all the evidence, they get more time."""
_OPAQUE = Proof(obstacle="a function is known only by its values")


def open_formulas(texts: Sequence[str], inputs: Sequence[str], k: int | None, seed: int, budget: Budget) -> list[Slow]:
    """`k` goes to the formulas that have it: one side is often a family, and the other its closed form at that k."""
    plain = {}
    for text in texts if k is not None else ():
        with suppress(BadInput):
            plain[text] = Request(text, inputs=inputs).open(None, seed, budget)
    if k is not None and len(plain) == len(set(texts)):
        raise BadInput("--k is given, but no formula has the parameter k. Drop --k")
    return [plain.get(text) or Request(text, inputs=inputs).open(k, seed, budget) for text in texts]


def compare_slow(first: Slow, second: Slow, seed: int, budget: Budget) -> Verdict:
    """Formulas or functions, on the same inputs. Raises NotFound if it cannot be told."""
    _require_as_many(len(first.others), len(second.others))
    pairs = zip((first, *first.others), (second, *second.others), strict=True)
    return _weakest([_compare_one(*pair, seed, budget) for pair in pairs])


def _require_as_many(first_others: int, second_others: int) -> None:
    if first_others != second_others:
        raise BadInput(f"the sides have {first_others + 1} and {second_others + 1} results, and need equally many")


def _weakest(verdicts: Sequence[Verdict]) -> Verdict:
    """Of those on each result."""
    return min(verdicts, key=lambda verdict: (not verdict.different, verdict.equal, verdict.proof.holds))


def _compare_one(first: Slow, second: Slow, seed: int, budget: Budget) -> Verdict:
    one, other = ("function" if slow.source.kind == "python" else "formula" for slow in (first, second))
    names = (f"the first {one}", f"the second {one}") if one == other else (f"the {one}", f"the {other}")
    if second.target.opacity and not first.target.opacity:
        first, second, names = second, first, (names[1], names[0])
    verdict = Verdict(names, (first.target.signature, second.target.signature))
    if not verdict.equal:
        return verdict
    budget.report("expanding both sides")
    proof = prove_formulas(first.formula, second.formula, budget) if first.formula and second.formula else _OPAQUE
    conditions = tuple(each for slow in (first, second) if slow.formula for each in slow.formula.conditions)
    region = ValidSizes(first.target.signature.least, conditions)
    prime = next(primes(seed ^ zlib.crc32(f"{first.salt} {second.salt}".encode())))
    verdict = replace(verdict, readings=_readings(names, (first, second)))
    return _by_values(replace(verdict, proof=proof, region=region), first.target, second.target, prime, budget)


def compare_result(path: Path, python: str | None, seed: int, budget: Budget) -> Verdict:
    """Compare a saved result with its own formula, or with `python`. What it says of its evidence is ignored."""
    answer = load(path)
    pairs = zip((answer, *answer.others), _slow_sides(answer, path, python, seed, budget), strict=True)
    return _weakest([_compare_answer(result, name, slow, seed, budget) for result, (name, slow) in pairs])


def _slow_sides(answer: Answer, path: Path, python: str | None, seed: int, budget: Budget) -> list[tuple[str, Slow]]:
    if python is not None:
        slow = Request(function=python, inputs=answer.signature.declarations).open(None, seed, budget)
        _require_as_many(len(slow.others), len(answer.others))
        return [("the function", each) for each in (slow, *slow.others)]
    sides = []
    for result in (answer, *answer.others):
        source = result.source
        text = source.text if source.kind == "formula" else source.reading
        if text is None:
            raise BadInput(
                f"{path} was found for the Python function {source.text[:200]!r}, and code that a result names is "
                "never run unasked. Add --python FILE:FUNCTION"
            )
        slow = Request(text, inputs=result.signature.declarations, taylor=source.taylor).open(source.k, seed, budget)
        name = "its formula" if source.taylor is None else f"its series to order {source.taylor}"
        sides.append(("its function" if source.reading else name, slow))
    return sides


def _compare_answer(answer: Answer, name: str, slow: Slow, seed: int, budget: Budget) -> Verdict:
    """The terms are what is printed and the program is what runs, so both have to be right."""
    verdict = Verdict(
        (name, "the result"), (slow.target.signature, answer.signature), readings=_readings([name], [slow])
    )
    if not verdict.equal:
        return verdict
    budget.report("expanding both sides")
    total = _sum_of_terms(answer)
    proof = prove_result(slow.formula, answer, total, budget) if slow.formula else _OPAQUE
    conditions = (*answer.conditions, *(slow.formula.conditions if slow.formula else ()))
    verdict = replace(
        verdict, proof=proof, region=ValidSizes(tuple(map(max, answer.minimum, answer.signature.least)), conditions)
    )
    prime = next(primes(seed ^ slow.salt))
    terms = ProgramSide(replace(answer, program=total))
    of_terms = _by_values(verdict, slow.target, terms, prime, budget)
    if of_terms.witness or total is answer.program:
        return of_terms
    of_program = replace(verdict, names=(name, "the result's program"))
    of_program = _by_values(of_program, slow.target, ProgramSide(answer), prime, budget)
    return of_program if of_program.witness else of_terms


def _readings(names: Sequence[str], sides: Sequence[Slow]) -> dict[str, str]:
    return {name: slow.source.reading for name, slow in zip(names, sides, strict=True) if slow.source.reading}


def _sum_of_terms(answer: Answer) -> Tree:
    shape = answer.signature.result
    word = LETTERS[: len(shape)]

    def times(scalar: Tree, tree: Tree) -> Tree:
        letters = LETTERS[: len(tree.shape)]
        return apply(Rule(("", letters), letters), scalar, tree)

    products = [reduce(times, term.factors) if term.factors else ONE for term in answer.terms]
    if len(products) == 1 and answer.terms[0].weight == Weight.of(1):
        return products[0]
    total = Combine((word,) * len(products), word, tuple(term.weight for term in answer.terms))
    return apply(total, *products, shape=shape)


def _by_values(verdict: Verdict, first: Target, second: Side, prime: int, budget: Budget) -> Verdict:
    budget.report("comparing values")
    proof, region = verdict.proof, verdict.region
    is_settled = proof.holds and at_least(region.least, proof.minimum or ())
    allowance = ALLOWANCE if proof.minimum is not None else _UNPROVED_ALLOWANCE
    comparison = ValueCheck(first, second, region, prime, budget, is_settled, allowance)
    around = comparison.usual_sizes()
    try:
        witness = comparison.first_witness(comparison.chooser().small(around))
        witness = witness or comparison.first_witness(_telling_sizes(comparison, proof)) or comparison.witness(around)
    except NotFound:
        budget.tick()
        if not proof.holds:
            raise
        witness = None
    if witness:
        if proof.holds and at_least(witness.sizes, proof.minimum or ()):
            raise InternalError(f"the sides are proved equal, but differ at {first.signature.describe(witness.sizes)}")
        budget.report("looking for a small counterexample")
        with suppress(NotFound):  # the answer is known, and only a smaller counterexample is lost
            witness = shrunk(comparison, witness)
        return replace(verdict, witness=witness)
    lacking = {sizes: verdict.names[is_second] for sizes, is_second in _one_sided(comparison, budget)}
    if not comparison.agreed:
        for sizes, outcome in comparison.outcomes.items():
            if outcome.lack and at_least(sizes, proof.minimum or region.least):
                name = verdict.names[outcome.lack.is_second]
                raise BadInput(f"{name} has no value at any size that was tried. Check its indices and divisors")
    smallest = tuple(map(max, first.smallest, second.smallest))
    if not proof.holds and not proof.terms and not any(at_least(sizes, smallest) for sizes in comparison.agreed):
        raise NotFound("time", "no size was found at which both sides run all their loops within reach")
    return replace(verdict, check=comparison.record(MAX_DEGREE), lacking=lacking)


def _one_sided(comparison: ValueCheck, budget: Budget) -> Iterator[tuple[Sizes, bool]]:
    """The sizes at which only one side had a value on some sample, and whether it is the second that had none."""
    second = comparison.trials.second
    for sizes, (_, _, lack) in comparison.outcomes.items():
        if lack and not lack.is_second and second.seconds(sizes, 1, "precise") <= ALLOWANCE:
            inputs = lack.inputs or [np.zeros(extents(each.shape, sizes)) for each in second.signature.inputs]
            with suppress(Undefined, OutOfReach):
                if all(entry == entry for entry in second.value_at(inputs, sizes, budget).flat):
                    yield sizes, False
        elif lack and lack.is_second:
            yield sizes, True


def _telling_sizes(comparison: ValueCheck, proof: Proof) -> list[Sizes]:
    """Where a term that differs has room for all its nodes, and its two weights are not equal by accident."""
    found = set()
    for diagram, (first, second) in proof.terms.items():
        nodes = [*flattened(diagram)[0], *comparison.trials.first.signature.result]
        room = [max(low, nodes.count(dim)) for dim, low in enumerate(proof.minimum or ())]
        for step in count():
            sizes = tuple(size + step ** (1 + dim % 2) + step * dim for dim, size in enumerate(room))
            with suppress(ZeroDivisionError):
                if first.at(sizes) != second.at(sizes) or step > MAX_DEGREE:
                    found.add(sizes)
                    break
    cheapest = sorted(comparison.region.entered(sorted(found)), key=comparison.seconds)[:3]
    chosen = [*cheapest, *(tuple(size + 1 for size in sizes) for sizes in cheapest[:1])]
    return [sizes for sizes in comparison.region.entered(chosen) if comparison.seconds(sizes) <= REQUIRED_SECONDS]
