"""The route by values: each fit of the search is planned and checked, and for a formula the algebra then proves it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from identity_search.algebra.normal_form import PROOF_EFFORT, NoNormalForm, NormalForm, normal_form
from identity_search.algebra.reach import beyond_grammar
from identity_search.algebra.workings import CENTRING, Stage
from identity_search.derive.expanded import centred_program
from identity_search.derive.explain.chains import explain_fit
from identity_search.derive.form import Derivation, Setting
from identity_search.derive.shifts import ShiftSearch
from identity_search.errors import InternalError, NotFound
from identity_search.ir.answer import Answer, Stats, Term
from identity_search.ir.cost import amount
from identity_search.ir.diagram import Expansion, expand_terms
from identity_search.ir.graph import postorder
from identity_search.ir.length import MAX_DIMS
from identity_search.ir.meaning import meaning
from identity_search.ir.signature import Sizes
from identity_search.ir.target import Mismatch
from identity_search.ir.tree import Tree
from identity_search.jobs.find.options import Options
from identity_search.jobs.find.request import Slow
from identity_search.notation.weights import describe_diagram
from identity_search.plan.diagrams import Plan, plan
from identity_search.plan.express import express
from identity_search.plan.program import program_of
from identity_search.search.probes import depends_on_spacing
from identity_search.search.sampler import OutOfEffort
from identity_search.search.scheduler import MAX_RELATIONS, Effort, Problem, Scheduler
from identity_search.verify.answer import Verify
from identity_search.verify.proof.equality import proved_equal

BRIEF = Effort(candidates=200_000, terms=400, sampling=0.5)
"""What the search may spend where another answer is in reach."""
_MOST_INDICES = 14
"""In a term that a function's fit may still lack. A first failure at a larger size is a branch."""
_LARGEST_FIT = 64
"""A formula may be stated from a size this large. A fit at much larger sizes would take too long."""


class SearchRoute:
    def __init__(
        self,
        slow: Slow,
        options: Options,
        setting: Setting,
        primes: Iterator[int],
        verify: Verify,
        recalled: Answer | None,
    ) -> None:
        self._slow, self._options, self._setting, self._verify = slow, options, setting, verify
        self._signature, self._budget = setting.signature, setting.budget
        self._recalled = recalled
        self._earlier = Stats()
        """Of the recalled search, once its answer has passed."""
        problem = Problem(
            slow.target, options.grammar, options.scorer, setting.typical, options.seed, options.is_grammar_named
        )
        self._scheduler = Scheduler(problem, primes, self._accept, self._budget)
        self._shifts = ShiftSearch(problem, primes, self._accept_shifted, setting)

    @property
    def candidates(self) -> int:
        return self._earlier.candidates + self._scheduler.candidates + self._shifts.candidates

    @property
    def resumed_samples(self) -> int:
        return self._earlier.resumed_samples

    def briefly(self) -> Answer | None:
        with suppress(OutOfEffort, NotFound):
            return self._among_trees(BRIEF)
        self._budget.tick()
        return None

    def in_full(self) -> Answer:
        """Among the grammar's trees, or among its shifts where the target reads neighbours. Raises NotFound."""
        if self._options.is_grammar_named:
            self._require_reach()
        is_shortened = any(dim >= MAX_DIMS for dim in self._signature.result)
        if is_shortened or depends_on_spacing(self._slow.target, MAX_RELATIONS, self._budget):
            miss = NotFound(
                "grammar",
                "the target depends on exact positions or distances, as x[2 * i] and x[::-1] do, and the grammar "
                f"{self._options.grammar.name} has no shift or short window that gives it. "
                "Pass the shifted or selected part as an input",
            )
        else:
            try:
                return self._among_trees(BRIEF if self._options.is_brief else Effort())
            except NotFound as error:  # the probe's gap is too narrow to show a long shift
                miss = error
        if miss.reason == "grammar" and not self._options.is_brief and (answer := self._shifts.run()):
            return answer
        raise miss

    def _among_trees(self, effort: Effort) -> Answer:
        with self._budget.meanwhile(lambda: self._expanded, lambda: self._planned_form):
            answer = self._recall() or self._scheduler.run(effort)
        return replace(answer, grammar=self._options.grammar.name, scorer=type(self._options.scorer).__name__.lower())

    def _recall(self) -> Answer | None:
        """An earlier search's terms are planned and checked like a new fit."""
        recalled = self._recalled
        if recalled and recalled.signature == self._signature and max(recalled.minimum, default=0) <= _LARGEST_FIT:
            with suppress(Mismatch, NotFound):
                found = self._accept(list(recalled.terms), tuple(size + 1 for size in recalled.minimum))
                self._earlier = recalled.stats
                is_same = recalled.explanation and found.terms == recalled.terms  # only it has the trees as fitted
                return replace(found, explanation=recalled.explanation) if is_same else found
        return None

    def _accept(self, found: list[Term], fitted: Sizes) -> Answer:
        """Raises Mismatch, which sends the search back to fit at larger sizes."""
        with self._budget.phase("plan"):
            expansion = expand_terms(self._signature.inputs, found)
            terms, program, rules = self._plan_fit(found, expansion)
        answer = self._slow.claim(terms, program, self._signature.least, "search", bool(self._normal_form))
        try:
            answer = self._verify(answer, fitted=fitted)
        except Mismatch as mismatch:
            self._refuse_change_of_rule(mismatch.sizes, fitted)
            raise
        is_centred = CENTRING.name in rules
        if (form := self._normal_form) is None:
            return self._explained(self._with_proof(answer), found, None, is_centred)
        if form.expansion != expansion:
            self._refuse_change_of_rule(form.minimum, fitted)  # it may hold only from a size that no check reaches
            raise InternalError("the search and the normal form disagree about this target")
        return self._explained(_proved_from(answer, form.minimum), found, form.stage, is_centred)

    def _explained(self, answer: Answer, fit: Sequence[Term], proof: Stage | None, is_centred: bool) -> Answer:
        if not self._options.is_explained:
            return answer
        steps = explain_fit(self._slow.formula, self._signature, fit, proof, answer.evidence == "proved")
        return replace(answer, explanation=steps._replace(closing=(*steps.closing, CENTRING)) if is_centred else steps)

    def _accept_shifted(self, fit: Derivation, fitted: Sizes) -> Answer:
        answer = self._slow.claim(fit.terms, fit.program, fit.minimum, "search", is_proved=False)
        answer = replace(answer, grammar=self._options.grammar.name, scorer="naive")
        return self._explained(self._with_proof(self._verify(answer, fitted=fitted)), fit.terms, None, False)

    def _plan_fit(self, found: list[Term], expansion: Expansion) -> Plan:
        """The cheapest way to compute the fit, or the trees as they were found if a named grammar forbids that."""
        is_normal_form = self._normal_form and self._normal_form.expansion == expansion
        self._budget.report(f"choosing the cheapest way to compute {len(expansion):,} terms")
        planned = (is_normal_form and self._planned_form) or self._plan(expansion)
        if not self._options.is_grammar_named:
            centred = centred_program(expansion, self._setting)
            return Plan(planned.terms, centred, (CENTRING.name,)) if centred else planned
        return planned if self._is_allowed(planned.terms) else Plan(tuple(found), program_of(found, self._signature))

    def _plan(self, expansion: Expansion) -> Plan:
        with self._budget.phase("plan"):
            return plan(expansion, self._signature, self._setting.typical, self._budget, timer=self._setting.timer)

    @cached_property
    def _planned_form(self) -> Plan | None:
        """It can be made while the search runs, and serves a fit that has the very same terms."""
        return self._expanded and self._plan(self._expanded.expansion)

    def _is_allowed(self, planned: Sequence[Term]) -> bool:
        """Whether the grammar's own rules can follow the plan, at no higher order of cost than the plan shows."""

        def peak(trees: Sequence[Tree]) -> int:
            loops = (each for tree in postorder(trees) if tree.rule for each in tree.rule.loops(tree))
            return max((amount(each, self._setting.typical) for each in loops), default=0)

        trees = list(dict.fromkeys(tree for term in planned for tree in term.factors))
        expressed = [tree for tree in (express(tree, self._options.grammar) for tree in trees) if tree]
        return len(expressed) == len(trees) and peak(expressed) <= peak(trees)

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

    @cached_property
    def _normal_form(self) -> NormalForm | None:
        """Of a formula, if it has one and that does not take long."""
        if self._slow.formula:
            self._budget.report("expanding the formula into diagrams, for a proof")
        with suppress(NotFound):
            return self._expanded
        return None

    @cached_property
    def _expanded(self) -> NormalForm | None:
        """Raises NotFound, so that a lack of memory while the search runs is not remembered."""
        if self._slow.formula:
            with suppress(NoNormalForm), self._budget.phase("algebra"):
                return normal_form(self._slow.formula, self._budget, PROOF_EFFORT)
        return None

    def _with_proof(self, answer: Answer) -> Answer:
        """For a formula with no normal form, the algebra may still show that it equals what the program means."""
        if formula := self._slow.formula:
            with suppress(NotFound), self._budget.phase("algebra"):
                meant = meaning(answer.program, self._signature, free_centres=True)
                if (least := proved_equal(formula, meant, self._budget, PROOF_EFFORT)) is not None:
                    return _proved_from(answer, least)
        return answer

    def _require_reach(self) -> None:
        grammar, form = self._options.grammar, self._normal_form
        term = beyond_grammar(form.expansion, self._signature, grammar) if form else None
        if term is not None:
            raise NotFound(
                "grammar",
                f"the grammar {grammar.name} cannot express this target: none of its trees gives the term "
                f"{describe_diagram(term, self._signature)}. Leave out --grammar",
            )


def _proved_from(answer: Answer, least: Sizes) -> Answer:
    return replace(answer, evidence="proved", minimum=tuple(map(max, answer.minimum, least)))
