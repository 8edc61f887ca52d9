"""From a slow side to a checked answer: by search, by derivation, or by whichever of the two serves better."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from identity_search.algebra.normal_form import NoNormalForm
from identity_search.budget import Budget
from identity_search.derive.form import Setting
from identity_search.errors import BadInput, NotFound
from identity_search.ir.answer import Answer, Stats
from identity_search.ir.formula.analysis import is_polynomial
from identity_search.ir.formula.expression import Formula
from identity_search.jobs.find.by_derivation import DerivationRoute
from identity_search.jobs.find.by_search import SearchRoute
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.remarks import cost_notes, identity_notes, size_notes
from identity_search.jobs.find.request import Slow
from identity_search.modular.field import primes
from identity_search.verify.answer import verify_answer


def find_answer(slow: Slow, options: Options, budget: Budget, recalled: Answer | None = None) -> Answer:
    """`recalled` comes from a checkpoint. It can spare the search, but nothing that it claims is trusted."""
    started, signature = budget.elapsed, slow.target.signature
    setting = Setting(
        signature, options.typical(signature, slow.source.k), budget, stored=options.stored_entries(signature)
    )
    unused_primes = primes(options.seed ^ slow.salt)
    verify = partial(verify_answer, target=slow.target, prime=next(unused_primes), budget=budget)
    search = SearchRoute(slow, options, setting, unused_primes, verify, recalled)
    if slow.formula is None:
        answer, candidates = search.in_full(), 0
    else:
        derivation = DerivationRoute(slow, options, setting, unused_primes, verify)
        answer = _by_method(slow.formula, options.method, search, derivation)
        answer, candidates = replace(answer, gain=derivation.gain(answer)), derivation.candidates
    answer = replace(answer, typical=setting.typical)
    notes = (*answer.notes, *_remarks(answer, slow.formula, options, setting))
    stats = Stats(candidates + search.candidates, budget.elapsed - started, search.resumed_samples)
    answer = replace(answer, stats=stats, notes=notes)
    return slow.complete_answer(answer)


def _by_method(formula: Formula, method: str, search: SearchRoute, derivation: DerivationRoute) -> Answer:
    if formula.k == "all":
        return _for_every_k(method, derivation)
    if method == "search":
        return search.in_full() if is_polynomial(formula) else derivation.among_patterns()
    if method == "auto" and is_polynomial(formula):
        found = search.briefly()
        try:
            return derivation.answer(unless=found)
        except NoNormalForm:
            return found or search.in_full()
    try:
        return derivation.answer()
    except NoNormalForm as error:
        advice = "Use --method search" if is_polynomial(formula) else "--taylor K gives an approximation"
        raise BadInput(f"this target cannot be derived: {error}. {advice}") from None


def _for_every_k(method: str, derivation: DerivationRoute) -> Answer:
    if method == "search":
        raise BadInput("a search finds one k at a time. Give it a range, as in --k 1..8, or leave out its options")
    try:
        return derivation.answer()
    except NoNormalForm:
        raise NotFound(
            "grammar", "no rule gives this sum one formula for every k. Find a range of them, as with --k 1..8"
        ) from None


def _remarks(answer: Answer, formula: Formula | None, options: Options, setting: Setting) -> tuple[str, ...]:
    """What sets the cost, unless a note says so already, or a named grammar left no choice."""
    if any(each.sparse for each in answer.signature.inputs):
        return size_notes(answer.program, answer.shown_signature, setting.timer)
    if formula and answer.method == "derive":
        with suppress(NotFound):
            if notes := identity_notes(formula, answer, options.sizes, setting.budget):
                return notes
    if not (answer.notes or options.is_grammar_named):
        with suppress(NotFound), setting.budget.phase("plan"):
            return cost_notes(
                answer.terms, answer.shown_signature, setting.typical if options.sizes else None, setting.budget
            )
    return ()
