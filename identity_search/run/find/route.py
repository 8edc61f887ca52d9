"""From a slow side to a checked answer, by search or by derivation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from identity_search.algebra.atoms import Part
from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, normal_form
from identity_search.algebra.reach import beyond_grammar
from identity_search.budget import Budget
from identity_search.derive.choice import Chooser
from identity_search.derive.equality import proved_equal
from identity_search.derive.expanded import centred
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.patterns import PatternSearch
from identity_search.derive.shifts import ShiftSearch
from identity_search.errors import BadInput, InternalError, NotFound
from identity_search.export.written.notation import describe_diagram
from identity_search.formula.expression import is_polynomial
from identity_search.formula.meaning import meaning
from identity_search.model.answer import Answer, Check, Stats, Term
from identity_search.model.cost import amount, step_loops
from identity_search.model.diagram import Expansion, expanded
from identity_search.model.grammar import RELATIONS_GRAMMAR, load_grammar
from identity_search.model.length import MAX_DIMS
from identity_search.model.signature import Sizes
from identity_search.model.target import Mismatch
from identity_search.model.tree import Tree, postorder
from identity_search.modular.field import primes
from identity_search.plan.diagrams import Plan, plan
from identity_search.plan.express import express
from identity_search.plan.program import program_of
from identity_search.run.find.options import Options
from identity_search.run.find.remarks import notes, size_notes, tie_notes
from identity_search.run.find.request import Slow
from identity_search.run.find.verification import verified, with_digit_warnings
from identity_search.search.probes import depends_on_spacing
from identity_search.search.sampler import OutOfEffort
from identity_search.search.scheduler import MAX_RELATIONS, Effort, Problem, Scheduler

QUICK = Effort(candidates=200_000, terms=400, sampling=0.5)
"""What `auto` spends on the search before it derives."""
_MOST_INDICES = 14
_LARGEST_FIT = 64
"""A formula may be stated from a size this large. A fit at much larger sizes would take too long."""


class _Checked(NamedTuple):
    expansion: Expansion
    answer: Answer


def find_answer(slow: Slow, options: Options, budget: Budget, recalled: Answer | None = None) -> Answer:
    """`recalled` comes from a checkpoint. It can spare the search, but nothing that it claims is trusted."""
    answer = _Run(slow, options, budget, recalled).answer()
    return slow.completed(with_digit_warnings(answer, slow.target, options.typical(answer.signature), budget))


class _Run:
    def __init__(self, slow: Slow, options: Options, budget: Budget, recalled: Answer | None) -> None:
        self._slow = slow
        self._recalled = recalled
        self._earlier = Stats()
        self._options = options
        self._budget = budget
        self._started = budget.elapsed
        self._signature = slow.target.signature
        self._typical = options.typical(self._signature)
        self._setting = Setting(self._signature, self._typical, budget, stored=options.stored(self._signature))
        self._primes = primes(options.seed ^ slow.salt)
        self._check_prime = next(self._primes)
        problem = Problem(
            slow.target, options.grammar, options.scorer, self._typical, options.seed, options.is_grammar_named
        )
        self._scheduler = Scheduler(problem, self._primes, self._accept, budget)
        self._shifts = ShiftSearch(problem, self._primes, self._accept_shifted, self._setting)
        related = options.grammar if options.is_grammar_named else load_grammar(RELATIONS_GRAMMAR)
        self._patterns = PatternSearch(related, self._primes, options.seed, options.method == "search")

    def answer(self) -> Answer:
        method, formula = self._options.method, self._slow.formula
        if method == "search" and formula and not is_polynomial(formula):
            return self._finished(self._among_patterns())
        if method == "search" or (method == "auto" and formula is None):
            return self._finished(self._searched())
        found = None
        if method == "auto" and formula and is_polynomial(formula):
            with suppress(OutOfEffort, NotFound):
                found = self._search(QUICK)
            self._budget.tick()
        try:
            derivation = self._chooser.derived()
        except NoNormalForm as error:
            if method == "auto" and formula and is_polynomial(formula):
                return self._finished(found or self._searched())
            advice = (
                "--taylor K gives an approximation" if formula and not is_polynomial(formula) else "Use --method search"
            )
            raise BadInput(f"this target cannot be derived: {error}. {advice}") from None
        if found and found.program is derivation.program and found.evidence == "proved":
            return self._finished(found)
        return self._finished(self._derived(derivation), derivation.ties)

    def _among_patterns(self) -> Answer:
        with suppress(NoNormalForm):
            if (derivation := self._chooser.derived()).is_searched:
                return self._derived(derivation)
        raise NotFound(
            "grammar",
            "the target is not a polynomial over the declared axes, and the search found no sum of trees of "
            f"the grammar {self._patterns.grammar.name} for any comparisons in it. Leave out --method and --grammar",
        )

    def _searched(self) -> Answer:
        if self._options.is_grammar_named:
            self._require_reach()
        is_shortened = any(dim >= MAX_DIMS for dim in self._signature.result)
        if is_shortened or depends_on_spacing(self._slow.target, MAX_RELATIONS, self._budget):
            if answer := self._shifts.run():
                return self._with_proof(answer)
            raise NotFound(
                "grammar",
                "the target depends on exact positions or distances, as x[2 * i] and x[::-1] do, and the grammar "
                f"{self._options.grammar.name} has no shift or short window that gives it. "
                "Pass the shifted or selected part as an input",
            )
        try:
            return self._search(QUICK if self._options.is_brief else Effort())
        except NotFound as miss:
            # The probe's gap is too narrow to show a long shift.
            if miss.reason == "grammar" and (answer := self._shifts.run()):
                return self._with_proof(answer)
            raise

    def _search(self, effort: Effort) -> Answer:
        expansion, answer = self._recall() or self._scheduler.run(effort)
        if form := self._bounded_form:
            if form.expansion != expansion:
                raise InternalError("the search and the normal form disagree about this target")
            answer = replace(answer, minimum=tuple(map(max, answer.minimum, form.minimum)))
        else:
            answer = self._with_proof(answer)
        scorer = type(self._options.scorer).__name__.lower()
        return replace(answer, grammar=self._options.grammar.name, scorer=scorer)

    def _with_proof(self, answer: Answer) -> Answer:
        if formula := self._slow.formula:
            with suppress(NotFound), self._budget.phase("algebra"):
                least = proved_equal(
                    formula, meaning(answer.program, self._signature, True), self._budget, PROOF_EFFORT
                )
                if least is not None:
                    return replace(answer, evidence="proved", minimum=tuple(map(max, answer.minimum, least)))
        return answer

    def _recall(self) -> _Checked | None:
        """An earlier search's terms are planned and checked like a new fit."""
        recalled = self._recalled
        if recalled and recalled.signature == self._signature and max(recalled.minimum, default=0) <= _LARGEST_FIT:
            with suppress(Mismatch, NotFound):
                found = self._accept(list(recalled.terms), tuple(size + 1 for size in recalled.minimum))
                self._earlier = recalled.stats
                return found
        return None

    @cached_property
    def _chooser(self) -> Chooser:
        if self._slow.formula is None:
            raise NoNormalForm("a Python function is known only by its values")
        self._budget.report("expanding the formula into diagrams")
        is_plain = self._options.method == "derive"
        search = None if is_plain else self._patterns
        return Chooser(self._slow.formula, self._typical, self._budget, is_plain, search, self._setting.stored)

    def _derived(self, derivation: Derivation) -> Answer:
        terms, program, minimum = derivation.terms, derivation.program, derivation.minimum
        answer = Answer(self._signature, self._slow.source, terms, program, minimum, "derive", "proved", Check())
        answer = replace(answer, conditions=self._slow.formula.conditions if self._slow.formula else ())
        if derivation.is_searched:
            answer = replace(answer, method="search", grammar=self._patterns.grammar.name, scorer="naive")
        try:
            return verified(answer, self._slow.target, self._check_prime, self._budget)
        except Mismatch as mismatch:
            where = self._signature.describe(mismatch.sizes)
            raise InternalError(f"the derived formula and the target's own values disagree at {where}") from None

    def _accept(self, found: list[Term], fitted: Sizes) -> _Checked:
        with self._budget.phase("plan"):
            expansion = expanded(self._signature.inputs, found)
        planned = self._plan(expansion)
        if self._options.is_grammar_named and not self._is_allowed(planned.terms):
            planned = Plan(tuple(found), program_of(found, self._signature))
        elif not self._options.is_grammar_named:
            planned = planned._replace(program=centred(expansion, self._setting) or planned.program)
        answer = Answer(
            self._signature, self._slow.source, *planned, self._signature.least, "search", "checked", Check()
        )
        if self._bounded_form:
            answer = replace(answer, evidence="proved")
        try:
            return _Checked(expansion, verified(answer, self._slow.target, self._check_prime, self._budget, fitted))
        except Mismatch as mismatch:
            self._refuse_change_of_rule(mismatch.sizes, fitted)
            raise

    def _accept_shifted(self, fit: Derivation, fitted: Sizes) -> Answer:
        answer = Answer(
            self._signature, self._slow.source, fit.terms, fit.program, fit.minimum, "search", "checked", Check()
        )
        conditions = self._slow.formula.conditions if self._slow.formula else ()
        answer = replace(answer, conditions=conditions, grammar=self._options.grammar.name, scorer="naive")
        return verified(answer, self._slow.target, self._check_prime, self._budget, fitted)

    def _refuse_change_of_rule(self, failed: Sizes, fitted: Sizes) -> None:
        """A term that the fit lacks shows just above its sizes. A failure elsewhere is beyond any formula."""
        name, where = self._slow.source.name, self._signature.describe(failed)
        far = max([_MOST_INDICES if self._slow.function else _LARGEST_FIT, *(2 * size for size in fitted)])
        is_far = max(failed, default=0) > far
        if self._slow.formula and is_far:
            cause = f"the target at small sizes, but not at {where}. Look for a condition or a range that ends there"
        elif self._slow.function and is_far:
            cause = f"{name} at small sizes, but not at {where}. Look for a branch on a size, or an overflow, in it"
        elif self._slow.function and failed != fitted and tuple(map(max, failed, fitted)) == fitted:
            cause = f"{name} at larger sizes, but not at {where}. If that is a special case, have it raise there"
        else:
            return
        raise NotFound("grammar", f"a formula fits {cause}")

    def _plan(self, expansion: Expansion) -> Plan:
        self._budget.report(f"choosing the cheapest way to compute {len(expansion):,} terms")
        with self._budget.phase("plan"):
            return plan(expansion, self._signature, self._typical, self._budget, timer=self._setting.timer)

    def _is_allowed(self, planned: Sequence[Term]) -> bool:
        """Whether the grammar's own rules can follow the plan, at no higher order of cost than the plan shows."""

        def peak(trees: Sequence[Tree]) -> int:
            return max(
                (amount(loops, self._typical) for tree in postorder(trees) if tree.rule for loops in step_loops(tree)),
                default=0,
            )

        trees = list(dict.fromkeys(tree for term in planned for tree in term.factors))
        expressed = [tree for tree in (express(tree, self._options.grammar) for tree in trees) if tree]
        return len(expressed) == len(trees) and peak(expressed) <= peak(trees)

    @cached_property
    def _bounded_form(self) -> NormalForm | None:
        """The normal form, if there is one and it does not take long."""
        if self._slow.formula:
            self._budget.report("expanding the formula into diagrams, for a proof")
            with suppress(NoNormalForm, NotFound), self._budget.phase("algebra"):
                return normal_form(self._slow.formula, self._budget, PROOF_EFFORT)
        return None

    def _require_reach(self) -> None:
        grammar, form = self._options.grammar, self._bounded_form
        term = beyond_grammar(form.expansion, self._signature, grammar) if form else None
        if term is not None:
            raise NotFound(
                "grammar",
                f"the grammar {grammar.name} cannot express this target: none of its trees gives the term "
                f"{describe_diagram(term, self._signature)}. Leave out --grammar",
            )

    def _finished(self, answer: Answer, ties: Sequence[Part] = ()) -> Answer:
        options = self._options
        remarks: tuple[str, ...] = ()
        has_sparse = any(each.sparse for each in self._signature.inputs)
        if not (options.is_grammar_named or has_sparse):
            with suppress(NotFound), self._budget.phase("plan"):
                typical = self._typical if options.sizes else None
                remarks = notes(answer.terms, self._signature, typical, self._budget)
        if formula := self._slow.formula:
            answer = replace(answer, gain=self._chooser.gain(answer.program))
            remarks = tie_notes(ties, formula, answer.program) or remarks
        if has_sparse:
            remarks += size_notes(answer.program, self._signature, self._setting.timer)
        candidates = sum(each.candidates for each in (self._earlier, self._scheduler, self._patterns, self._shifts))
        stats = Stats(candidates, self._budget.elapsed - self._started, self._earlier.resumed_samples)
        return replace(answer, stats=stats, notes=remarks, typical=self._typical)
