"""Decide whether two things are equal: by algebra where it applies, and always by their values."""

import zlib
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from operator import mul
from pathlib import Path

from identity_search.budget import Budget
from identity_search.errors import BadInput
from identity_search.ir.answer import Answer
from identity_search.ir.formula.expression import Formula, Index
from identity_search.ir.graph import postorder, transform
from identity_search.ir.length import Length, is_fixed
from identity_search.ir.signature import K, Signature, grouped
from identity_search.ir.tree import ONE, Tree, apply, with_children
from identity_search.ir.weight import Weight
from identity_search.jobs.find.request import Request, Slow
from identity_search.modular.field import primes
from identity_search.ops.arithmetic import Combine
from identity_search.ops.contraction import LETTERS, Rule
from identity_search.read.lower import lower
from identity_search.read.values.items import MAX_UNROLLED
from identity_search.store.result_file import load
from identity_search.verify.bare_pivots import BarePivots
from identity_search.verify.by_values import with_values
from identity_search.verify.oracles.function.file import load_function
from identity_search.verify.program_side import ProgramSide
from identity_search.verify.proof.prove import Proof, prove_formulas, prove_result
from identity_search.verify.values.sizes import ValidSizes
from identity_search.verify.verdict import Verdict

_OPAQUE = Proof(obstacle="a function is known only by its values")


def compare_requests(first: Request, second: Request, k: K, seed: int, budget: Budget) -> Verdict:
    """Formulas or functions, on the same inputs. Raises NotFound if it cannot be told."""
    one, other = (_open_side(request, k, seed, budget) for request in (first, second))
    if k is not None and one.source.k is other.source.k is None:
        raise BadInput("--k is given, but no formula has the parameter k. Drop --k")
    _require_as_many(one.others, other.others)
    pairs = zip((one, *one.others), (other, *other.others), strict=True)
    return _weakest([_compare_slow(*pair, seed, budget) for pair in pairs])


def compare_result(path: Path, python: str | None, seed: int, budget: Budget) -> Verdict:
    """Compare a saved result with its own formula, or with `python`. What it says of its evidence is ignored."""
    answer = load(path)
    pairs = zip((answer, *answer.others), _slow_sides(answer, path, python, seed, budget), strict=True)
    return _weakest([_compare_answer(result, name, slow, seed, budget) for result, (name, slow) in pairs])


def _open_side(request: Request, k: K, seed: int, budget: Budget) -> Slow:
    """`k` goes only to a formula that needs it: one side is often a family, and the other its closed form at that k."""
    if k == "all":
        return request.open(k, seed, budget)
    try:
        return request.open(None, seed, budget)
    except BadInput:
        if k is None or request.function is not None:
            raise
    return request.open(k, seed, budget)


def _require_as_many(first_others: Sized, second_others: Sized) -> None:
    if len(first_others) != len(second_others):
        counts = f"{len(first_others) + 1} and {len(second_others) + 1}"
        raise BadInput(f"the sides have {counts} results, and need equally many")


def _weakest(verdicts: Sequence[Verdict]) -> Verdict:
    """Of those on each result."""
    return min(verdicts, key=lambda verdict: (not verdict.different, verdict.equal, verdict.proof.holds))


def _compare_slow(first: Slow, second: Slow, seed: int, budget: Budget) -> Verdict:
    one, other = ("function" if slow.source.kind == "python" else "formula" for slow in (first, second))
    names = (f"the first {one}", f"the second {one}") if one == other else (f"the {one}", f"the {other}")
    if second.target.opacity and not first.target.opacity:
        first, second, names = second, first, (names[1], names[0])
    second = _with_factors_of(first.target.signature, second, seed)
    first = _with_factors_of(second.target.signature, first, seed)
    verdict = Verdict(names, (first.target.signature, second.target.signature))
    if not verdict.equal:
        return verdict
    budget.report("expanding both sides")
    formulas = [slow.formula for slow in (first, second) if slow.formula]
    proof = _prove(partial(prove_formulas, budget=budget), formulas) if len(formulas) == 2 else _OPAQUE
    conditions = tuple(each for formula in formulas for each in formula.conditions)
    region = ValidSizes(first.target.signature.least, conditions)
    prime = next(primes(seed ^ zlib.crc32(f"{first.salt} {second.salt}".encode())))
    warnings = tuple(dict.fromkeys(each for formula in formulas for each in formula.warnings))
    verdict = replace(
        verdict, proof=proof, region=region, readings=_readings(names, (first, second)), warnings=warnings
    )
    return with_values(verdict, first.target, second.target, prime, budget)


def _with_factors_of(model: Signature, slow: Slow, seed: int) -> Slow:
    """A result of the length q·m is split as one of m·q is, so that the two can be compared entry by entry."""

    def lengths(signature: Signature) -> list[Weight]:
        factors = [Weight.linear(Length.of(dim)) for dim in signature.result]
        return [reduce(mul, run) for run in grouped(factors, signature.result_layout)]

    formula, own = slow.formula, slow.target.signature
    if formula is None or not model.result_layout or own == model or lengths(own) != lengths(model):
        return slow
    split = lower(f"reshape((\n{formula.text}\n), {model.brackets(model.result)})", own, formula.k, formula.taylor)
    split = replace(split, signature=model, conditions=(*formula.conditions, *split.conditions))
    return Slow.of_formula(slow.source, split, seed)


def _prove(prove: Callable[..., Proof], formulas: Sequence[Formula], program: Tree | None = None) -> Proof:
    """With the loops of a fixed length kept, or written out. A side that has none may list their terms instead."""
    has_loops = [any(is_fixed(dim) for dim in _index_dims(formula)) for formula in formulas]
    if not any(has_loops):
        return prove(*formulas)
    if program:
        has_loops.append(any(is_fixed(dim) for step in postorder([program]) for dim in step.shape))
    for unrolls in (False, True) if all(has_loops) else (True, False):
        with suppress(BadInput):
            if (proof := prove(*(map(_unroll_loops, formulas) if unrolls else formulas))).minimum is not None:
                return proof
    return Proof()


def _unroll_loops(formula: Formula) -> Formula:
    unrolled = lower(formula.text, formula.signature, formula.k, formula.taylor, MAX_UNROLLED)
    return replace(unrolled, conditions=(*formula.conditions, *unrolled.conditions))


def _index_dims(formula: Formula) -> list[int]:
    return [node.dim for node in postorder([formula.body]) if isinstance(node, Index)]


def _slow_sides(answer: Answer, path: Path, python: str | None, seed: int, budget: Budget) -> list[tuple[str, Slow]]:
    if python is not None:
        from identity_search.jobs.find.inputs import bind_as_in  # a formula need not load the reader of functions

        slow = Request(function=bind_as_in(answer, load_function(python)), inputs=answer.signature.declarations).open(
            None, seed, budget
        )
        _require_as_many(slow.others, answer.others)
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
    prove = partial(prove_result, answer=answer, total=total, budget=budget)
    proof = _prove(prove, [slow.formula], answer.program) if slow.formula else _OPAQUE
    conditions = (*answer.conditions, *(slow.formula.conditions if slow.formula else ()))
    verdict = replace(
        verdict, proof=proof, region=ValidSizes(tuple(map(max, answer.minimum, answer.signature.least)), conditions)
    )
    prime = next(primes(seed ^ slow.salt))
    for route in _safe_routes(answer):  # first, since the program may take one
        of_route = replace(verdict, names=(name, "the result's safe route"))
        if (found := with_values(of_route, slow.target, route, prime, budget, False)).witness:
            return replace(found, proof=Proof())
    if total is answer.program:
        return with_values(verdict, slow.target, ProgramSide(answer), prime, budget)
    has_pivots = any(repair.pivots for repair in answer.repairs or ())
    terms = (BarePivots if has_pivots else ProgramSide)(replace(answer, program=total, repairs=None))
    if (of_terms := with_values(verdict, slow.target, terms, prime, budget)).witness:
        return of_terms
    of_program = replace(verdict, names=(name, "the result's program"))
    of_program = with_values(of_program, slow.target, ProgramSide(answer), prime, budget)
    # The terms have no value at a singular pivot, where the program takes its safe route.
    return of_program if of_program.witness else replace(of_terms, lacking=of_program.lacking)


def _safe_routes(answer: Answer) -> Iterator[ProgramSide]:
    """The answer with one fast form after another replaced by what it falls back on."""
    repairs = answer.repairs or ()
    for repair in repairs:
        if repair.typed:
            route = replace(answer, program=_with_step(answer.program, repair.step, repair.typed), repairs=())
            has_pivots = any(each.pivots for each in repairs if each is not repair)
            yield (BarePivots if has_pivots else ProgramSide)(route)


def _with_step(program: Tree, old: Tree, new: Tree) -> Tree:
    return transform([program], lambda step, children: new if step is old else with_children(step, children))[0]


def _readings(names: Sequence[str], sides: Sequence[Slow]) -> dict[str, str]:
    return {name: slow.source.reading for name, slow in zip(names, sides, strict=True) if slow.source.reading}


def _sum_of_terms(answer: Answer) -> Tree:
    shape = answer.signature.result
    subscripts = LETTERS[: len(shape)]

    def times(scalar: Tree, tree: Tree) -> Tree:
        letters = LETTERS[: len(tree.shape)]
        return apply(Rule(("", letters), letters), scalar, tree)

    products = [reduce(times, term.factors) if term.factors else ONE for term in answer.terms]
    if len(products) == 1 and answer.terms[0].weight == Weight.of(1):
        return products[0]
    total = Combine((subscripts,) * len(products), subscripts, tuple(term.weight for term in answer.terms))
    return apply(total, *products, shape=shape)
